#include "server/os/jit.h"

#include "server/base/warnings.h"
#include "server/loop/pool.h"
#include "server/modules/match.h"

#include <stdlib.h>

enum {
    OBJECT_LIMIT = 4096,
    SIZE_LIMIT = 64 << 20, /* of all the files that one look at the list reads */
    RECHECKED_COUNT = 64,  /* of the newest, whose memory may have been used for another */
};

/* The words of struct jit_code_entry, which a 64-bit size follows. */
enum { ENTRY_NEXT, ENTRY_PREVIOUS, ENTRY_FILE, ENTRY_WORDS };
/* In struct jit_descriptor, two 32-bit numbers and a pointer come before the first entry. */
enum { DESCRIPTOR_NUMBERS = 8 };

struct entry {
    uint64_t words[ENTRY_WORDS];
    struct announcement announced;
};

/* `entry` comes with its own address, the descriptor's and the offset of the size. */
static enum reading read_entry(struct source *source, struct entry *entry, struct error *error)
{
    struct announcement *announced = &entry->announced;
    uint8_t size[8];
    enum reading reading =
        source_read_words(source, announced->entry, entry->words, ENTRY_WORDS, error);
    if (reading == READ_OK)
        reading = source_read(source, announced->entry + announced->size_offset, size, sizeof size,
                              error);
    if (reading == READ_OK) {
        announced->file = entry->words[ENTRY_FILE];
        announced->size = bytes_to_uint(size, sizeof size, source->arch->big_endian);
    }
    return reading;
}

/* Sets the hash, which is FNV-1a. The caller frees `bytes` whatever happens. */
static enum reading read_file(struct source *source, struct announcement *announced,
                              uint8_t **bytes, struct error *error)
{
    enum { STRIDE = 1 << 20 }; /* well within the cache */
    size_t size = (size_t)announced->size;
    if (!(*bytes = malloc(size + 1))) {
        error_no_memory(error);
        return READ_FAILED;
    }
    enum reading reading = READ_OK;
    for (size_t done = 0; reading == READ_OK && done < size; done += STRIDE)
        reading = source_read(source, announced->file + done, *bytes + done,
                              size - done < STRIDE ? size - done : STRIDE, error);
    announced->hash = 0xcbf29ce484222325;
    for (size_t i = 0; reading == READ_OK && i < size; i++)
        announced->hash = (announced->hash ^ (*bytes)[i]) * 0x100000001b3;
    return reading;
}

static bool is_same_file(const struct announcement *a, const struct announcement *b)
{
    return a->entry == b->entry && a->file == b->file && a->size == b->size;
}

bool jit_confirm(struct module_list *list, struct source *source, struct target_module *module,
                 struct error *error)
{
    struct entry entry = {.announced = module->announced};
    uint8_t *bytes = NULL;
    uint64_t link = 0;
    enum reading reading = read_entry(source, &entry, error);
    if (reading == READ_OK)
        reading = source_read_words(source,
                                    entry.words[ENTRY_PREVIOUS] ? entry.words[ENTRY_PREVIOUS]
                                                                : entry.announced.head,
                                    &link, 1, error);
    bool is_listed = reading == READ_OK && link == entry.announced.entry &&
                     is_same_file(&entry.announced, &module->announced);
    if (is_listed)
        reading = read_file(source, &entry.announced, &bytes, error);
    free(bytes);
    if (reading == READ_FAILED)
        return false;
    module->unconfirmed = false;
    if (!is_listed || reading != READ_OK || entry.announced.hash != module->announced.hash)
        modules_remove(list, modules_index_of(list, module));
    return true;
}

struct opening {
    uint8_t *bytes;
    size_t size;
    struct image_search search;
    struct image *image;
    struct image_error failure;
};

static void open_image(void *argument)
{
    struct opening *job = argument;
    job->image = image_from_generated(job->bytes, job->size, &job->search, &job->failure);
}

/* A file that is no use still gets a module, so that it is read only once. */
static bool add_object(struct module_list *list, struct source *source,
                       struct announcement announced, struct error *error)
{
    struct opening job = {.size = (size_t)announced.size, .search = files_search(&list->files)};
    enum reading reading = read_file(source, &announced, &job.bytes, error);
    if (reading != READ_OK) {
        free(job.bytes);
        return reading == READ_ABSENT;
    }
    pool_run(open_image, &job);
    if (!job.image && job.failure.kind == IMAGE_NO_MEMORY)
        return error_no_memory(error);
    struct target_module *module = module_new("jit", 0);
    if (!modules_add(list, module, error)) {
        image_release(job.image);
        return false;
    }
    module->announced = announced;
    module->has_no_file = true;
    if (job.image && !image_suits(job.image, source->arch)) {
        image_release(job.image);
        job.image = NULL;
    }
    module_adopt(module, source->arch, job.image);
    if (!job.image)
        warn(&module->warnings, "badFile",
             "a JIT compiler describes its code in a form other than ELF for this processor, so "
             "that code has no names");
    return true;
}

static struct target_module *find_object(const struct module_list *list,
                                         const struct announcement *announced, size_t *count)
{
    struct target_module *found = NULL;
    *count = 0;
    for (size_t i = 0; i < list->count; i++) {
        *count += list->modules[i]->announced.entry != 0;
        if (is_same_file(&list->modules[i]->announced, announced))
            found = list->modules[i];
    }
    return found;
}

static bool walk_entries(struct module_list *list, struct source *source, struct announcement where,
                         struct error *error)
{
    uint64_t previous = 0, budget = SIZE_LIMIT;
    enum reading reading = source_read_words(source, where.head, &where.entry, 1, error);
    for (size_t i = 0, held; reading == READ_OK && where.entry; i++) {
        struct entry entry = {.announced = where};
        reading = read_entry(source, &entry, error);
        /* No circle can keep the backward links right. */
        if (reading != READ_OK || entry.words[ENTRY_PREVIOUS] != previous)
            break;
        struct target_module *known = find_object(list, &entry.announced, &held);
        if (known && known->unconfirmed && i < RECHECKED_COUNT) {
            if (!jit_confirm(list, source, known, error))
                return false;
            known = find_object(list, &entry.announced, &held);
        }
        if (!known && (held >= OBJECT_LIMIT || entry.announced.size > budget)) {
            warn(&list->program->warnings, "limit",
                 "a JIT compiler announces more than %d objects or %d MiB; the older ones have no "
                 "names",
                 OBJECT_LIMIT, SIZE_LIMIT >> 20);
            break;
        }
        budget -= known ? 0 : entry.announced.size;
        if (!known && !add_object(list, source, entry.announced, error))
            return false;
        previous = where.entry;
        where.entry = i < OBJECT_LIMIT ? entry.words[ENTRY_NEXT] : 0;
    }
    return reading != READ_FAILED;
}

bool jit_list(struct module_list *list, struct source *source, struct error *error)
{
    for (size_t i = 0; i < list->count; i++) {
        struct target_module *module = list->modules[i];
        if (!module->image || module->has_no_file)
            continue;
        if (!module->has_sought_jit)
            module->jit_descriptor =
                module_find_symbol(module, source->arch, "__jit_debug_descriptor");
        module->has_sought_jit = true;
        size_t word = source->arch->word_size,
               alignment = image_info(module->image)->int64_alignment;
        struct announcement where = {.head = module->jit_descriptor + DESCRIPTOR_NUMBERS + word,
                                     .size_offset = (ENTRY_WORDS * word + alignment - 1) /
                                                    alignment * alignment};
        if (module->jit_descriptor && !walk_entries(list, source, where, error))
            return false;
        i = modules_index_of(list, module);
    }
    return true;
}
