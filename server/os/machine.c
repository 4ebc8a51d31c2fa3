/* The modules of a bare machine. */
#include "server/base/warnings.h"
#include "server/modules/match.h"
#include "server/os/relocation.h"
#include "server/os/systems.h"
#include "unwind/attempt.h"

#include <inttypes.h>

/* More processors than these add little, and each costs packets. */
enum { THREAD_LIMIT = 8 };
enum { FREE_SEARCHES = 8, MIRROR_LIMIT = 16 };

static const char *path_of(const struct given_file *file)
{
    return image_info(file->image)->path;
}

static bool open_given(struct source *source, struct target_module *module, struct error *error)
{
    if (!files_try(source, module, module->given->image, error))
        return false;
    module->permanent = module->match == MATCH_SAME;
    if (module->open)
        return true;
    module_adopt(module, source->arch, NULL);
    warn(&module->warnings, "mismatch",
         "%s is not what the target holds, so its names are not used; give the file from the same "
         "build%s",
         path_of(module->given), module->given->has_bias ? ", and check its bias" : "");
    return true;
}

static struct target_module *expect(const struct given_file *file, uint64_t bias)
{
    struct target_module *module = module_new(path_of(file), bias);
    if (module)
        module->given = file;
    return module;
}

static struct target_module *module_from(const struct module_list *list,
                                         const struct given_file *file)
{
    for (size_t i = list->count; i-- > 0;) {
        if (list->modules[i]->given == file && !list->modules[i]->is_mirror)
            return list->modules[i];
    }
    return NULL;
}

static bool confirm(struct source *source, struct target_module *module, struct error *error)
{
    enum match match;
    if (!match_image(source, module, module->image, &match, error))
        return false;
    module->permanent &= match != MATCH_DIFFERENT;
    module->unconfirmed = false;
    module->audited.count = 0;
    return true;
}

/* What did not match may have been loaded or rebuilt since, and what has moved has left its old
 * place. */
static bool expect_files(struct module_list *list, struct source *source, struct error *error)
{
    for (size_t i = list->count; i-- > 0;) {
        struct target_module *module = list->modules[i];
        if (module->unconfirmed && !confirm(source, module, error))
            return false;
        if (module->permanent || !module->open)
            continue;
        struct given_file *file = &list->files.given[module->given - list->files.given];
        modules_remove(list, i);
        if (!module_from(list, file))
            files_renew(&list->files, file);
    }
    for (size_t i = 0; i < list->files.given_count; i++) {
        const struct given_file *file = &list->files.given[i];
        if (!module_from(list, file) && !modules_add(list, expect(file, file->bias), error))
            return false;
    }
    return true;
}

/* Opens what is expected at `address`, and gives the matching file that accounts for it, or NULL.
 */
static bool account_for(struct module_list *list, struct source *source, uint64_t address,
                        const struct given_file **accounted, struct error *error)
{
    *accounted = NULL;
    for (size_t i = 0; i < list->count && !*accounted; i++) {
        struct target_module *module = list->modules[i];
        if (module->is_mirror ? !module_holds(module, address)
                              : !module_is_expected_at(module, address))
            continue;
        module->running_at = address;
        if (!module->open && !open_given(source, module, error))
            return false;
        *accounted = module->image ? module->given : NULL;
    }
    return true;
}

/* A place that frames of this stop may refer to stays until the next. */
static bool move(struct module_list *list, struct target_module *moved, struct error *error)
{
    for (size_t i = list->count; i-- > 0;) {
        struct target_module *old = list->modules[i];
        if (old->given == moved->given && old->permanent)
            old->permanent = false;
        else if (old->given == moved->given)
            modules_remove(list, i);
    }
    warn(&moved->warnings, "relocated", "%s has moved; its bias is 0x%" PRIx64,
         path_of(moved->given), moved->place.bias);
    return modules_add(list, moved, error);
}

/* The file at the first bias where it matches the target and has code at `address`, or NULL.
 * Once a file has been found, a mirror of one segment needs only that to match. */
static bool find_place(const struct module_list *list, struct source *source,
                       const struct given_file *file, const struct snippet *snippet,
                       enum move_kind kind, uint64_t address, struct target_module **found,
                       struct error *error)
{
    struct relocations candidates;
    relocations_find(file->image, snippet, kind, &candidates);
    *found = NULL;
    for (size_t i = 0; i < candidates.count && !*found; i++) {
        struct target_module *module = expect(file, arch_wrap(source->arch, candidates.biases[i]));
        if (!module)
            return error_no_memory(error);
        module->running_at = address;
        module->is_mirror = kind == MOVE_MIRROR && module_from(list, file)->permanent;
        bool checked = !module_is_expected_at(module, address) || open_given(source, module, error);
        if (checked && module->permanent &&
            module_has_code_at(source->arch, &module->place, address))
            *found = module;
        else
            module_release(module);
        if (!checked)
            return false;
    }
    return true;
}

/* A file that has proved wrong is so everywhere, and one with a bias has to be there first. */
static bool may_have_mirror(const struct module_list *list, const struct given_file *file)
{
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct target_module *module = list->modules[i];
        if (module->given != file)
            continue;
        if (module->replacements || (file->has_bias && module->open && !module->permanent))
            return false;
        count += module->is_mirror;
    }
    return count < MIRROR_LIMIT;
}

/* A bus repeats one memory, so nothing says that the file's other segments are there too. */
static void make_mirror(const struct arch *arch, struct target_module *module)
{
    const struct segment *segment = contents_segment_at(
        module->place.contents, module_file_address(arch, &module->place, module->running_at));
    module->is_mirror = true;
    module->place.start = arch_wrap(arch, segment->address + module->place.bias);
    module->place.end = module->place.start + segment->size;
}

/* Adds a further place of a file, if the code at `address` is a mirror or a copy of it. */
static bool find_mirror(struct module_list *list, struct source *source, uint64_t address,
                        struct error *error)
{
    struct snippet snippet;
    enum reading reading =
        list->files.given_count
            ? snippet_read(source, address - address % SNIPPET_SIZE, &snippet, error)
            : READ_ABSENT;
    for (size_t i = 0; reading == READ_OK && i < list->files.given_count; i++) {
        const struct given_file *file = &list->files.given[i];
        struct target_module *mirror = NULL, *first = module_from(list, file);
        if (first && may_have_mirror(list, file) &&
            !find_place(list, source, file, &snippet, MOVE_MIRROR, address, &mirror, error))
            return false;
        if (!mirror)
            continue;
        /* A file that still runs where it was linked has not moved: we met its mirror first. */
        bool is_home = mirror->place.bias == 0 && first->permanent && !file->has_bias &&
                       module_has_code_at(source->arch, &first->place, first->running_at);
        if (is_home)
            warnings_clear(&first->warnings);
        mirror->is_mirror = false;
        make_mirror(source->arch, is_home ? first : mirror);
        list->program = is_home && list->program == first ? mirror : list->program;
        list->generation++;
        return modules_add(list, mirror, error);
    }
    return reading != READ_FAILED;
}

/* A kernel's processors are often in its modules, and each search reads the whole file. So once a
 * file has been found, searches that fail become rarer. */
static bool is_worth_search(struct module_list *list, const struct given_file *file)
{
    if (file->has_bias || !module_from(list, file)->permanent)
        return !file->has_bias;
    unsigned earlier = list->searches++;
    return earlier < FREE_SEARCHES || (earlier & (earlier - 1)) == 0;
}

struct survey {
    const struct given_file *found[THREAD_LIMIT]; /* for each processor asked; NULL for none */
    size_t asked;
    bool has_found;
};

/* A file that an earlier processor runs has not moved, whatever address a later one has for it. */
static bool look_for(struct module_list *list, struct source *source, const struct given_file *file,
                     const struct snippet *snippet, uint64_t address, struct survey *survey,
                     struct error *error)
{
    struct target_module *module;
    if (!find_place(list, source, file, snippet, MOVE_ANY, address, &module, error))
        return false;
    if (!module)
        return true;
    survey->found[survey->asked] = file;
    for (size_t i = 0; i < survey->asked; i++) {
        if (survey->found[i] == file) {
            make_mirror(source->arch, module);
            list->generation++;
            return modules_add(list, module, error);
        }
    }
    return move(list, module, error);
}

/* Gives READ_ABSENT if there is no code at all in that register's direction. */
static enum reading locate(struct module_list *list, struct source *source, int64_t thread,
                           uint8_t slot, struct survey *survey, struct error *error)
{
    const struct given_file **found = &survey->found[survey->asked];
    uint64_t address;
    struct snippet snippet;
    enum reading reading = source_read_register(source, thread, slot, &address, error);
    if (reading == READ_OK && !account_for(list, source, address, found, error))
        return READ_FAILED;
    /* The first stays inside a page, and the others serve at the ends of an image. */
    const uint64_t starts[] = {address - address % SNIPPET_SIZE, address + 4 - SNIPPET_SIZE,
                               address};
    for (size_t i = 0; reading == READ_OK && i < list->files.given_count && !*found; i++) {
        const struct given_file *file = &list->files.given[i];
        size_t count = is_worth_search(list, file) ? sizeof starts / sizeof *starts : 0;
        for (size_t j = 0; j < count && !*found; j++) {
            enum reading read = snippet_read(source, starts[j], &snippet, error);
            if (read == READ_FAILED || (read == READ_OK && !look_for(list, source, file, &snippet,
                                                                     address, survey, error)))
                return READ_FAILED;
            if (read == READ_ABSENT && j == 0)
                return READ_ABSENT;
        }
    }
    return reading;
}

/* After a wild jump, or in a kernel's module, the link register may still point into the image. */
static bool locate_thread(struct module_list *list, struct source *source, int64_t thread,
                          struct survey *survey, struct error *error)
{
    enum reading reading = locate(list, source, thread, source->arch->pc, survey, error);
    if (reading != READ_FAILED && !survey->found[survey->asked] && source->arch->link != NO_SLOT)
        reading = locate(list, source, thread, source->arch->link, survey, error);
    survey->has_found |= survey->found[survey->asked++] != NULL;
    return reading != READ_FAILED;
}

static bool locate_threads(struct module_list *list, struct source *source, bool in_user_mode,
                           struct survey *survey, struct error *error)
{
    const struct source_thread *threads;
    size_t count;
    if (!source_read_threads(source, &threads, &count, error))
        return false;
    for (size_t i = 0; i < count && survey->asked < THREAD_LIMIT; i++) {
        bool mode;
        if (!source_is_in_user_mode(source, threads[i].id, &mode, error) ||
            (mode == in_user_mode && !locate_thread(list, source, threads[i].id, survey, error)))
            return false;
    }
    return true;
}

/* A file that was linked for another board lies where there is nothing to compare it with. */
static bool open_absent_program(struct target_module *program, struct source *source,
                                struct error *error)
{
    if (!open_given(source, program, error))
        return false;
    if (program->match == MATCH_UNKNOWN)
        warn(&program->warnings, "mismatch",
             "%s was not found in the target, which runs other code; give the file that it runs%s",
             path_of(program->given), program->given->has_bias ? ", and check its bias" : "");
    return true;
}

/* Expects each file that has not been found yet at its link address, and looks for it elsewhere if
 * a processor runs code that no file accounts for. */
static bool refresh(struct module_list *list, struct source *source, struct error *error)
{
    struct survey privileged = {0}, user = {0};
    if (!kernels_update(list, source, error))
        return false;
    /* A kernel has taken its own file, and the others are meant for its processes. */
    if (list->kernel || list->files.given_count == 0)
        return true;
    if (!source_choose_reader(source, error) || !expect_files(list, source, error) ||
        !locate_threads(list, source, false, &privileged, error))
        return false;
    /* Once a kernel is found, the code of its processes is not looked for in it. */
    bool has_kernel =
        list->files.given_count == 1 && module_from(list, list->files.given)->permanent;
    if (!has_kernel && !locate_threads(list, source, true, &user, error))
        return false;
    list->program = module_from(list, &list->files.given[0]);
    /* From user mode nothing tells where a kernel is, so its absence proves no mismatch. */
    return privileged.has_found || privileged.asked == 0 || user.has_found || list->program->open ||
           open_absent_program(list->program, source, error);
}

static bool open_module(struct module_list *list, struct source *source,
                        struct target_module *module, struct error *error)
{
    (void)list;
    return open_given(source, module, error);
}

/* Under a kernel, firmware that it calls is looked for only when a frame lies there. */
static bool find_firmware(struct module_list *list, struct source *source, uint64_t address,
                          struct error *error)
{
    for (size_t i = 0; i < list->files.given_count; i++) {
        const struct given_file *file = &list->files.given[i];
        struct target_module *module = expect(file, file->bias);
        bool checked =
            module ? !module_is_expected_at(module, address) || open_given(source, module, error)
                   : error_no_memory(error);
        if (checked && module->permanent) {
            list->generation++;
            return modules_add(list, module, error);
        }
        module_release(module);
        if (!checked)
            return false;
    }
    return true;
}

static bool explain(struct module_list *list, struct source *source, uint64_t address,
                    struct error *error)
{
    if (!list->kernel)
        return find_mirror(list, source, address, error);
    return address < source->map.lowest ? find_firmware(list, source, address, error)
                                        : kernels_find_modules(list, source, &address, error);
}

static bool complete(struct module_list *list, struct source *source, struct error *error)
{
    return !list->kernel || kernels_find_modules(list, source, NULL, error);
}

const struct operating_system machine_system = {
    .refresh = refresh,
    .open = open_module,
    .explain = explain,
    .complete = complete,
};
