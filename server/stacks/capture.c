/* The threads are walked again with nothing known, as the snapshot's reader will walk them, and all
 * that this reads is kept. A stub's cache serves most of it. */
#include "server/stacks/capture.h"

#include "server/base/warnings.h"
#include "server/source/recording.h"
#include "server/source/snapshot.h"
#include "server/stacks/review.h"
#include "server/stacks/roll.h"
#include "server/stacks/values.h"
#include "unwind/array.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct capture {
    struct source *source;
    struct stacks *stacks;
    struct recording recording;
    struct module_list list;
    struct walks walks;
    struct snapshot_thread *threads;
    struct snapshot_module *modules;
    struct elf_operand *operands; /* their paths are ours */
    struct registers *interrupted;
    struct snapshot_contents contents;
};

/* They come first, so that they stand. */
static void record_overrides(struct capture *capture)
{
    const struct overrides *overrides = &capture->walks.overrides;
    for (size_t i = overrides->count; i-- > 0;) {
        uint8_t bytes[sizeof(uint64_t)];
        uint_to_bytes(bytes, sizeof bytes, capture->source->arch->big_endian,
                      overrides->values[i].value);
        recording_note_register(&capture->recording, capture->source->stopped_thread,
                                overrides->values[i].name,
                                (struct span){.bytes = bytes, .size = sizeof bytes});
    }
}

/* Before any walk, which may turn the register windows. */
static bool record_threads(struct capture *capture, struct error *error)
{
    const struct source_thread *threads;
    size_t count;
    record_overrides(capture);
    if (!source_read_threads(capture->source, &threads, &count, error))
        return false;
    for (size_t i = 0; i < count; i++)
        source_anticipate_registers(capture->source, threads[i].id);
    for (size_t i = 0; i < count; i++) {
        if (!capture_registers(capture->source, threads[i].id, error))
            return false;
    }
    return true;
}

/* Frames that were found before a failure are no whole snapshot. */
static bool walk(struct capture *capture, struct backtrace_options options, struct error *error)
{
    size_t frames = options.start + options.max_frames + 1;
    frames = frames > DEFAULT_MAX_FRAMES ? frames : DEFAULT_MAX_FRAMES + 1;
    options.registers = true;
    options.main_suffices = false;
    if (options.tasks != TASKS_ALL)
        options.tasks = options.process ? TASKS_ALL : TASKS_IF_FEW;
    options.thread = NULL;
    options.process = NULL;
    struct walks *walks = &capture->walks;
    for (bool stand = false; !stand;) {
        if (!walks_begin(walks, &options, error) || !roll_choose(walks, &options, error) ||
            !walks_advance(walks, frames, error) || !walks_review(walks, &stand, error))
            return false;
    }
    return walks_fetch_registers(walks, frames, error);
}

static bool walk_all(struct capture *capture, struct backtrace_options options, struct error *error)
{
    if (options.from_count && !walk(capture, options, error))
        return false;
    options.from_count = 0;
    return walk(capture, options, error);
}

/* The windows that only the processor holds go where a flush would have put them. */
static bool flush_windows(struct capture *capture)
{
    const struct walks *walks = &capture->walks;
    struct excerpt *recorded = &capture->recording.excerpt;
    for (size_t i = 0; i < walks->count; i++) {
        for (size_t j = 0; j < walks->threads[i].windows.count; j++) {
            if (!excerpt_replace_memory(
                    recorded, windows_area(&walks->threads[i].windows, walks->source->arch, j)))
                return false;
        }
    }
    return true;
}

static bool list_threads(struct capture *capture, struct error *error)
{
    const struct source_thread *threads;
    size_t count;
    if (!source_read_threads(capture->source, &threads, &count, error))
        return false;
    if (!(capture->threads = calloc(count, sizeof *capture->threads)) || !flush_windows(capture))
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        capture->threads[i] = (struct snapshot_thread){
            threads[i], capture->source->arch->windows &&
                            capture->walks.threads[i].windows.state == WINDOWS_KNOWN};
    }
    capture->contents.threads = capture->threads;
    capture->contents.thread_count = count;
    return true;
}

/* GDB seldom crosses an exception, and a core has no place for a second stack pointer. */
static bool list_interrupted(struct capture *capture)
{
    size_t *count = &capture->contents.interrupted_count, capacity = 0;
    for (size_t i = 0; i < capture->walks.count; i++) {
        const struct walk *walk = &capture->walks.threads[i].walk;
        for (size_t j = 1; j < walk->count; j++) {
            if (walk->frames[j - 1].kind != FRAME_EXCEPTION || walk->frames[j].guess)
                continue;
            struct registers *all =
                array_with_room(capture->interrupted, *count, &capacity, sizeof *all);
            if (!all)
                return false;
            capture->contents.interrupted = capture->interrupted = all;
            register_log_take(&walk->registers, j, &all[(*count)++]);
        }
    }
    return true;
}

static bool list_modules(struct capture *capture)
{
    const struct module_list *list = &capture->list;
    struct snapshot_contents *contents = &capture->contents;
    if (!(contents->modules = capture->modules = calloc(list->count + 1, sizeof *capture->modules)))
        return false;
    for (size_t i = 0; i < list->count; i++) {
        const struct target_module *module = list->modules[i];
        struct snapshot_module *entry = &capture->modules[contents->module_count++];
        *entry = (struct snapshot_module){.path = module->target_path, .bias = module->place.bias};
        if (!module->image)
            continue;
        entry->start = module->place.start;
        entry->end = module->place.end;
        if (module->is_identified || module->match == MATCH_SAME)
            entry->build_id = image_info(module->image)->build_id;
    }
    const struct image *program = list->program ? list->program->image : NULL;
    contents->elf_flags = program ? image_info(program)->flags : capture->source->arch->elf_flags;
    contents->executable = capture->source->traits.is_process ? list->modules[0]->target_path : "";
    return true;
}

static char *absolute_path(const char *path)
{
    char folder[PATH_MAX], joined[2 * PATH_MAX];
    if (*path == '/' || !getcwd(folder, sizeof folder))
        return strdup(path);
    snprintf(joined, sizeof joined, "%s/%s", folder, path);
    return strdup(joined);
}

static bool list_operands(struct capture *capture)
{
    const struct files *files = &capture->list.files;
    struct snapshot_contents *contents = &capture->contents;
    size_t count = files->given_count + files->paired_count;
    if (!(capture->operands = calloc(count + 1, sizeof *capture->operands)))
        return false;
    contents->operands = capture->operands;
    for (size_t i = 0; i < count; i++) {
        const struct given_file *file = &files->given[i];
        char *path = absolute_path(image_info(file->image)->path);
        if (!path)
            return false;
        capture->operands[contents->operand_count++] =
            (struct elf_operand){path, file->has_bias, file->bias};
    }
    return !files->sysroot || (contents->sysroot = absolute_path(files->sysroot));
}

static bool gather(struct capture *capture, const struct backtrace_options *options,
                   struct error *error)
{
    struct source *source = capture->source;
    struct snapshot_contents *contents = &capture->contents;
    if (!record_threads(capture, error) || !walk_all(capture, *options, error) ||
        !capture_memory(&capture->walks, capture->stacks, error) || !list_threads(capture, error))
        return false;
    /* Those that matter have been fetched for the list of modules. */
    if (!source->traits.is_process || source_peek_auxv(source, &contents->auxv) != PRESENT)
        contents->auxv.size = 0;
    if (!source->traits.is_process ||
        source_peek_libraries(source, &contents->libraries, &contents->library_count) != PRESENT)
        contents->library_count = 0;
    return (list_interrupted(capture) && list_modules(capture) && list_operands(capture) &&
            !capture->recording.lacks_memory) ||
           error_no_memory(error);
}

static void free_capture(struct capture *capture)
{
    for (size_t i = 0; i < capture->contents.operand_count; i++)
        free((void *)capture->operands[i].path);
    free(capture->operands);
    free((void *)capture->contents.sysroot);
    free(capture->threads);
    free(capture->modules);
    free(capture->interrupted);
    capture->walks.overrides = (struct overrides){0};
    capture->list.files = (struct files){0};
    walks_free(&capture->walks);
    modules_free(&capture->list);
    excerpt_free(&capture->recording.excerpt);
    excerpt_free(&capture->recording.physical);
}

bool capture_snapshot(struct stacks *stacks, struct walks *walks,
                      const struct backtrace_options *options, struct error *error)
{
    struct source *source = walks->source;
    struct capture capture = {
        .source = source,
        .stacks = stacks,
        .list = {.system_of = walks->modules->system_of,
                 .follows_exec = walks->modules->follows_exec},
        .walks = {.source = source,
                  .modules = &capture.list,
                  .overrides = walks->overrides,
                  .allows_writes = walks->allows_writes},
        .contents = {.source = source,
                     .excerpt = &capture.recording.excerpt,
                     .physical = &capture.recording.physical},
    };
    capture.contents.signal = stacks->fault.has_info ? &stacks->fault.info : NULL;
    source->recording = &capture.recording;
    bool has_values = stacks_read_values(stacks, walks, options, error);
    capture.list.files = walks->modules->files;
    source->policy.images = &capture.list;
    struct kernel_map map = source->map;
    source->map = (struct kernel_map){0};
    if (has_values && gather(&capture, options, error))
        stacks->snapshot = snapshot_encode(&capture.contents, &stacks->snapshot_size, error);
    source->recording = NULL;
    source->policy.images = walks->modules;
    source->map = map;
    walks->modules->files = capture.list.files;

    if (!stacks->snapshot)
        warn(&stacks->warnings, "noSnapshot", "no snapshot could be taken: %s", error->message);
    else if (capture.recording.is_ambiguous)
        warn(&stacks->warnings, "otherCluster",
             "the processors see different memory at one address, and a snapshot holds only the "
             "first view; its other stacks may be wrong");
    free_capture(&capture);
    return has_values && (stacks->snapshot || error->kind != ERROR_CANCELLED);
}
