#include "unwind/elf/unpack.h"

#include "unwind/array.h"

#include <isa-l/igzip_lib.h>
#include <lzma.h>
#include <stdlib.h>
#include <string.h>
#include <zstd.h>
#include <zstd_errors.h>

enum { DICTIONARY_LIMIT = 128 << 20 }; /* xz -9 needs 65 MiB */

struct unpacker {
    const struct codec *codec;
    struct inflate_state *deflate;
    lzma_stream xz;
    ZSTD_DStream *zstd;
};

struct codec {
    bool (*start)(struct unpacker *unpacker);
    enum unpacked (*run)(struct unpacker *unpacker, struct unpacking *flow);
};

/* ISA-L takes half of zlib's time. */
static bool start_deflate(struct unpacker *unpacker, uint32_t wrapper)
{
    if (!(unpacker->deflate = malloc(sizeof *unpacker->deflate)))
        return false;
    isal_inflate_init(unpacker->deflate);
    unpacker->deflate->crc_flag = wrapper;
    return true;
}

static bool start_gzip(struct unpacker *unpacker)
{
    return start_deflate(unpacker, ISAL_GZIP);
}

static bool start_zlib(struct unpacker *unpacker)
{
    return start_deflate(unpacker, ISAL_ZLIB);
}

static uint32_t clamp(size_t size)
{
    return size < INT32_MAX ? (uint32_t)size : INT32_MAX;
}

static enum unpacked run_deflate(struct unpacker *unpacker, struct unpacking *flow)
{
    struct inflate_state *state = unpacker->deflate;
    if (state->block_state == ISAL_BLOCK_FINISH)
        isal_inflate_reset(state);
    state->next_in = (uint8_t *)flow->in;
    state->avail_in = clamp(flow->in_left);
    state->next_out = flow->out;
    state->avail_out = clamp(flow->out_left);
    int status = isal_inflate(state);
    size_t taken = (size_t)(state->next_in - flow->in),
           given = (size_t)(state->next_out - flow->out);
    *flow = (struct unpacking){flow->in + taken, flow->in_left - taken, flow->out + given,
                               flow->out_left - given};
    return status == ISAL_DECOMP_OK ? UNPACKED_SOME : UNPACKED_DAMAGE;
}

static bool start_xz(struct unpacker *unpacker)
{
    return lzma_stream_decoder(&unpacker->xz, DICTIONARY_LIMIT, LZMA_CONCATENATED) == LZMA_OK;
}

static enum unpacked run_xz(struct unpacker *unpacker, struct unpacking *flow)
{
    lzma_stream *stream = &unpacker->xz;
    stream->next_in = flow->in;
    stream->avail_in = flow->in_left;
    stream->next_out = flow->out;
    stream->avail_out = flow->out_left;
    lzma_ret status = lzma_code(stream, LZMA_RUN);
    *flow =
        (struct unpacking){stream->next_in, stream->avail_in, stream->next_out, stream->avail_out};
    if (status == LZMA_OK || status == LZMA_BUF_ERROR)
        return UNPACKED_SOME;
    return status == LZMA_MEM_ERROR ? UNPACKED_NO_MEMORY : UNPACKED_DAMAGE;
}

static bool start_zstd(struct unpacker *unpacker)
{
    unpacker->zstd = ZSTD_createDStream();
    return unpacker->zstd;
}

static enum unpacked run_zstd(struct unpacker *unpacker, struct unpacking *flow)
{
    ZSTD_inBuffer in = {flow->in, flow->in_left, 0};
    ZSTD_outBuffer out = {flow->out, flow->out_left, 0};
    size_t status = ZSTD_decompressStream(unpacker->zstd, &out, &in);
    *flow = (struct unpacking){flow->in + in.pos, in.size - in.pos, flow->out + out.pos,
                               out.size - out.pos};
    if (!ZSTD_isError(status))
        return UNPACKED_SOME;
    return ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation ? UNPACKED_NO_MEMORY
                                                                     : UNPACKED_DAMAGE;
}

const struct codec zlib_codec = {start_zlib, run_deflate}, zstd_codec = {start_zstd, run_zstd},
                   xz_codec = {start_xz, run_xz};

const struct packing *packing_of(struct span start)
{
    static const struct codec gzip = {start_gzip, run_deflate};
    static const struct packing packings[] = {
        {"gzip", "\x1f\x8b", 2, &gzip},
        {"xz", "\xfd\x37\x7a\x58\x5a", 5, &xz_codec},
        {"zstd", "\x28\xb5\x2f\xfd", 4, &zstd_codec},
        {"zstd", "\x50\x2a\x4d\x18", 4, &zstd_codec}, /* a frame to skip, as pzstd writes first */
        {"lz4", "\x04\x22\x4d\x18", 4, NULL},
        {"bzip2", "BZh", 3, NULL},
        {"lzop", "\x89LZO", 4, NULL},
    };
    for (size_t i = 0; i < COUNT_OF(packings); i++) {
        if (start.size >= packings[i].magic_size &&
            memcmp(start.bytes, packings[i].magic, packings[i].magic_size) == 0)
            return &packings[i];
    }
    return NULL;
}

struct unpacker *unpacker_new(const struct codec *codec)
{
    struct unpacker *unpacker = calloc(1, sizeof *unpacker);
    if (!unpacker)
        return NULL;
    unpacker->codec = codec;
    if (codec->start(unpacker))
        return unpacker;
    unpacker_free(unpacker);
    return NULL;
}

/* Each library takes a stream that was never started. */
void unpacker_free(struct unpacker *unpacker)
{
    if (!unpacker)
        return;
    free(unpacker->deflate);
    lzma_end(&unpacker->xz);
    ZSTD_freeDStream(unpacker->zstd);
    free(unpacker);
}

bool codec_can_copy(const struct codec *codec)
{
    return codec->run == run_deflate;
}

struct unpacker *unpacker_copy(const struct unpacker *unpacker)
{
    struct unpacker *copy = unpacker_new(unpacker->codec);
    if (copy)
        *copy->deflate = *unpacker->deflate;
    return copy;
}

enum unpacked unpacker_run(struct unpacker *unpacker, struct unpacking *flow)
{
    return unpacker->codec->run(unpacker, flow);
}

bool unpacker_ends_xz(struct unpacker *unpacker)
{
    return lzma_code(&unpacker->xz, LZMA_FINISH) == LZMA_STREAM_END;
}
