#include "server/launch/plan.h"

#include "arch/registry.h"
#include "server/modules/files.h"
#include "server/source/core.h"
#include "unwind/elf/image.h"

#include <elf.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* False if it does not fit. */
PRINTF_LIKE(2) static bool set_path(char path[PATH_MAX], const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(path, PATH_MAX, format, arguments);
    va_end(arguments);
    return length >= 0 && length < PATH_MAX;
}

static bool is_executable(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

static bool search_path(const char *name, const char *suffix, char found[PATH_MAX])
{
    const char *folders = getenv("PATH");
    if (!folders)
        folders = "/usr/local/bin:/usr/bin:/bin";
    for (;; folders++) {
        int length = (int)strcspn(folders, ":");
        if (set_path(found, "%.*s%s%s%s", length, folders, length ? "/" : "./", name, suffix) &&
            is_executable(found))
            return true;
        folders += length;
        if (!*folders)
            return false;
    }
}

/* A bare name means a file here, as it does to qemu-user, and otherwise one on the PATH. */
static bool find_program(const char *name, struct plan *plan, struct error *error)
{
    if (!strchr(name, '/') && !is_executable(name) && search_path(name, "", plan->program))
        return true;
    return set_path(plan->program, "%s", name) ||
           error_set(error, ERROR_BAD_FILE, "the program's name is too long");
}

static bool find_emulator(const struct arch *arch, struct plan *plan, struct error *error)
{
    char name[64];
    snprintf(name, sizeof name, "qemu-%s", arch->name);
    return search_path(name, "", plan->emulator) || search_path(name, "-static", plan->emulator) ||
           error_set(error, ERROR_UNSUPPORTED,
                     "%s is not on the PATH; install it (the package is qemu-user)", name);
}

/* Several processors give their interpreters one name, such as /lib/ld.so.1. Every test's start
 * pays for this, so only the header is read. */
static bool holds_interpreter(const char *root, const struct image *program)
{
    const struct image_info *info = image_info(program);
    char path[PATH_MAX];
    uint8_t bytes[LARGEST_HEADER];
    int fd = set_path(path, "%s%s", root, info->interpreter)
                 ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
                 : -1;
    if (fd < 0)
        return false;
    bool is_elf =
        read(fd, bytes, sizeof bytes) == sizeof bytes && memcmp(bytes, ELFMAG, SELFMAG) == 0;
    close(fd);
    if (!is_elf)
        return false;
    uint8_t word_size = bytes[EI_CLASS] == ELFCLASS64 ? 8 : 4;
    bool big_endian = bytes[EI_DATA] == ELFDATA2MSB;
    struct core_header header = core_parse_header(bytes, word_size, big_endian);
    return arch_by_elf(header.machine, header.flags, word_size, big_endian) ==
           arch_of_image(program);
}

static bool try_root(const char *root, const struct image *program, struct plan *plan)
{
    return holds_interpreter(root, program) && set_path(plan->sysroot, "%s", root);
}

static bool try_roots(const char *pattern, const struct image *program, struct plan *plan)
{
    glob_t roots = {0};
    bool found = false;
    if (glob(pattern, 0, NULL, &roots) == 0) {
        for (size_t i = 0; !found && i < roots.gl_pathc; i++)
            found = try_root(roots.gl_pathv[i], program, plan);
    }
    globfree(&roots);
    return found;
}

static bool search_sysroots(const struct image *program, struct plan *plan)
{
    static const char *const other_places[] = {
        "/usr/*-linux-*",      "/usr/*-linux-*/sys-root", "/usr/*-linux-*/sys-root/*",
        "/usr/*-linux-*/libc", "/usr/local/*-linux-*",    "/etc/qemu-binfmt/*",
        "/usr/gnemul/qemu-*",
    };
    const char *triplet = arch_of_image(program)->triplet;
    char debian[PATH_MAX];
    if (triplet && set_path(debian, "/usr/%s", triplet) && try_root(debian, program, plan))
        return true;
    if (try_root("", program, plan))
        return true;
    for (size_t i = 0; i < sizeof other_places / sizeof *other_places; i++) {
        if (try_roots(other_places[i], program, plan))
            return true;
    }
    return false;
}

/* qemu-user looks in the host's root for whatever the sysroot lacks. */
static bool accept_sysroot(const char *root, const struct image *program, struct plan *plan,
                           struct error *error)
{
    const char *interpreter = image_info(program)->interpreter;
    struct stat status;
    if (!realpath(root, plan->sysroot) || stat(root, &status) != 0 || !S_ISDIR(status.st_mode))
        return error_set(error, ERROR_BAD_FILE, "the sysroot %s is not a folder; check --sysroot",
                         root);
    return !interpreter || holds_interpreter(root, program) || holds_interpreter("", program) ||
           error_set(error, ERROR_BAD_FILE,
                     "%s holds no %s for %s, which %s needs; give --sysroot a folder that does",
                     root, interpreter, arch_of_image(program)->name, plan->program);
}

static bool find_sysroot(const char *chosen, const struct image *program, struct plan *plan,
                         struct error *error)
{
    const char *interpreter = image_info(program)->interpreter;
    const char *inherited = getenv("QEMU_LD_PREFIX");
    if (chosen)
        return accept_sysroot(chosen, program, plan, error);
    if (inherited && access(inherited, F_OK) == 0 &&
        (!interpreter || holds_interpreter(inherited, program)))
        return accept_sysroot(inherited, program, plan, error);
    return !interpreter || search_sysroots(program, plan) ||
           error_set(error, ERROR_BAD_FILE,
                     "found no %s for %s, which %s needs; install that processor's C library, or "
                     "name the folder that holds it with --sysroot",
                     interpreter, arch_of_image(program)->name, plan->program);
}

/* With QEMU_CPU, qemu-user runs a microcontroller's code that uses semihosting. */
static bool is_firmware(const struct image *program)
{
    const struct image_info *info = image_info(program);
    if (info->interpreter || info->movable)
        return false;
    return (info->for_microcontroller && !getenv("QEMU_CPU")) ||
           arch_needs_no_system(arch_of_image(program), image_contents(program), info->start);
}

static bool refuse_firmware(const struct arch *arch, const char *path, struct error *error)
{
    return error_set(error, ERROR_BAD_FILE,
                     "%s is firmware, not a Linux program; start it with 'qemu-system-%s -M BOARD "
                     "-nographic -kernel %s -gdb tcp:127.0.0.1:1234' (-M help lists the boards), "
                     "and then use 'farstack bt :1234 %s'",
                     path, arch->name, path, path);
}

static bool check_program(const struct image *program, const char *path, struct error *error)
{
    const struct image_info *info = image_info(program);
    if (!arch_of_image(program))
        return error_set(error, ERROR_UNSUPPORTED,
                         "%s is for an unknown processor (%s); 'farstack --version' "
                         "lists the known ones",
                         path, arch_describe_unknown(info->machine, info->word_size).text);
    if (is_firmware(program))
        return refuse_firmware(arch_of_image(program), path, error);
    return is_executable(path) ||
           error_set(error, ERROR_BAD_FILE, "%s is not executable; see chmod +x", path);
}

bool plan_make(const char *program, const char *sysroot, struct plan *plan, struct error *error)
{
    plan->sysroot[0] = '\0';
    if (!find_program(program, plan, error))
        return false;
    struct image_error fault;
    struct image *image =
        image_open(plan->program, &(struct image_search){.find_arch = arch_by_elf}, &fault);
    if (!image)
        return error_set(error, ERROR_BAD_FILE, "%s", fault.message);
    bool made = check_program(image, plan->program, error) &&
                find_emulator(arch_of_image(image), plan, error) &&
                find_sysroot(sysroot, image, plan, error);
    image_release(image);
    return made;
}
