#include "unwind/elf/inflater.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    CHUNK = 16 << 10,      /* the window is copied on each call, so smaller steps are slow */
    BOOKMARK_CHUNKS = 256, /* a bookmark is as large as six */
    LARGE = 16 << 20,      /* below this, going back would cost more than keeping it all */
    SKIPPED_PASSES = 2,    /* so it would after skipping this many times the whole */
};

/* A place in the stream, at the start of a chunk. */
struct bookmark {
    struct unpacker *unpacker;
    struct span input; /* what is left */
    size_t chunk;
};

struct inflater {
    struct bookmark now;
    struct bookmark *bookmarks; /* one for each BOOKMARK_CHUNKS; NULL for a small stream */
    size_t bookmark_count;
    size_t size, chunk_count; /* the second leaves out those behind damage */
    size_t filled_prefix;     /* in chunks */
    size_t skips_left;        /* chunks that may yet be passed without being kept */
    bool owes_damage;
    bool *is_filled;
    uint8_t *output;
};

struct inflater *inflater_new(const struct codec *codec, struct span input, size_t size)
{
    struct inflater *inflater = calloc(1, sizeof *inflater);
    if (!inflater)
        return NULL;
    size_t count = (size + CHUNK - 1) / CHUNK;
    bool skips = size >= LARGE && codec_can_copy(codec);
    *inflater = (struct inflater){.now = {unpacker_new(codec), input, 0},
                                  .size = size,
                                  .chunk_count = count,
                                  .skips_left = skips ? SKIPPED_PASSES * count : 0};
    if (inflater->now.unpacker && (inflater->output = calloc(size + 1, 1)) &&
        (inflater->is_filled = calloc(count + 1, sizeof(bool))) &&
        (!skips ||
         (inflater->bookmarks = calloc(count / BOOKMARK_CHUNKS + 1, sizeof(struct bookmark)))))
        return inflater;
    inflater_free(inflater);
    return NULL;
}

static void stop(struct inflater *inflater)
{
    unpacker_free(inflater->now.unpacker);
    inflater->now.unpacker = NULL;
    while (inflater->bookmark_count > 0)
        unpacker_free(inflater->bookmarks[--inflater->bookmark_count].unpacker);
}

void inflater_free(struct inflater *inflater)
{
    if (!inflater)
        return;
    stop(inflater);
    free(inflater->bookmarks);
    free(inflater->is_filled);
    free(inflater->output);
    free(inflater);
}

const uint8_t *inflater_output(const struct inflater *inflater)
{
    return inflater->output;
}

bool inflater_keeps_all(const struct inflater *inflater)
{
    return !inflater->bookmarks;
}

static void advise(const struct inflater *inflater, size_t start, size_t end, int advice)
{
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
    start += -(uintptr_t)(inflater->output + start) % page_size;
    if (end > start)
        madvise(inflater->output + start, (end - start) / page_size * page_size, advice);
}

/* Faulting them in one by one takes a third as long as inflating. */
void inflater_make_room(const struct inflater *inflater, size_t end)
{
    advise(inflater, 0, end, MADV_POPULATE_WRITE);
}

void inflater_forget(struct inflater *inflater, size_t start, size_t end)
{
    size_t first = (start + CHUNK - 1) / CHUNK, last = end / CHUNK;
    if (inflater->skips_left == 0 || !inflater->now.unpacker || first >= last)
        return;
    memset(inflater->is_filled + first, false, last - first);
    inflater->filled_prefix = first < inflater->filled_prefix ? first : inflater->filled_prefix;
    advise(inflater, first * CHUNK, last * CHUNK, MADV_DONTNEED);
}

static bool copy_bookmark(struct bookmark *to, const struct bookmark *from)
{
    struct unpacker *copy = unpacker_copy(from->unpacker);
    if (!copy)
        return false;
    unpacker_free(to->unpacker);
    *to = (struct bookmark){copy, from->input, from->chunk};
    return true;
}

static enum unpacked pass_chunk(struct inflater *inflater, bool is_wanted)
{
    struct bookmark *now = &inflater->now;
    if (inflater->bookmarks && now->chunk == inflater->bookmark_count * BOOKMARK_CHUNKS) {
        if (!copy_bookmark(&inflater->bookmarks[inflater->bookmark_count], now))
            return UNPACKED_NO_MEMORY;
        inflater->bookmark_count++;
    }
    bool skips = !is_wanted && inflater->skips_left > 0;
    bool keeps = !skips && !inflater->is_filled[now->chunk];
    inflater->skips_left -= skips;
    uint8_t scratch[CHUNK];
    size_t start = now->chunk * CHUNK,
           size = inflater->size - start < CHUNK ? inflater->size - start : CHUNK;
    struct unpacking flow = {now->input.bytes, now->input.size,
                             keeps ? inflater->output + start : scratch, size};
    enum unpacked result = UNPACKED_SOME;
    while (result == UNPACKED_SOME && flow.out_left > 0) {
        size_t left = flow.in_left + flow.out_left;
        result = unpacker_run(now->unpacker, &flow);
        if (result == UNPACKED_SOME && flow.in_left + flow.out_left == left)
            result = UNPACKED_DAMAGE;
    }
    inflater->is_filled[now->chunk] |= keeps;
    now->input = (struct span){flow.in, flow.in_left, 0};
    now->chunk++;
    if (result != UNPACKED_SOME)
        inflater->chunk_count = now->chunk - 1;
    return result;
}

static enum unpacked fill_chunk(struct inflater *inflater, size_t chunk)
{
    struct bookmark *now = &inflater->now;
    size_t passed = chunk / BOOKMARK_CHUNKS + 1;
    passed = passed < inflater->bookmark_count ? passed : inflater->bookmark_count;
    const struct bookmark *nearest = passed ? &inflater->bookmarks[passed - 1] : NULL;
    if (nearest && (now->chunk > chunk || now->chunk < nearest->chunk) &&
        !copy_bookmark(now, nearest))
        return UNPACKED_NO_MEMORY;
    enum unpacked result = UNPACKED_SOME;
    while (result == UNPACKED_SOME && now->chunk <= chunk)
        result = pass_chunk(inflater, now->chunk == chunk);
    return result;
}

void inflater_approach(struct inflater *inflater, size_t end)
{
    struct bookmark *now = &inflater->now;
    bool has_been_there = inflater->bookmark_count > end / CHUNK / BOOKMARK_CHUNKS;
    enum unpacked result = UNPACKED_SOME;
    while (result == UNPACKED_SOME && !has_been_there && now->unpacker &&
           now->chunk < inflater->chunk_count && now->chunk < end / CHUNK)
        result = pass_chunk(inflater, false);
    inflater->owes_damage |= result == UNPACKED_DAMAGE;
}

enum unpacked inflater_fill(struct inflater *inflater, size_t start, size_t end)
{
    enum unpacked result = UNPACKED_SOME;
    size_t chunk =
        start / CHUNK > inflater->filled_prefix ? start / CHUNK : inflater->filled_prefix;
    for (; result == UNPACKED_SOME && chunk < inflater->chunk_count && chunk * CHUNK < end;
         chunk++) {
        if (!inflater->is_filled[chunk])
            result = fill_chunk(inflater, chunk);
    }
    while (inflater->is_filled[inflater->filled_prefix])
        inflater->filled_prefix++;
    if (inflater->filled_prefix >= inflater->chunk_count)
        stop(inflater);
    if (result == UNPACKED_SOME && inflater->owes_damage) {
        inflater->owes_damage = false;
        return UNPACKED_DAMAGE;
    }
    return result;
}
