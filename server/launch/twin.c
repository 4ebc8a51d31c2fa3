#define _GNU_SOURCE /* NOLINT: for memfd_create() */

#include "server/launch/twin.h"

#include "server/launch/internal.h"
#include "unwind/elf/writer.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PROGRAM_START = 0x10000000, PROGRAM_SIZE = 4096, ENTRY = PROGRAM_START + 256 };

/* One page that never runs, and needs no loader. The guest's flags may choose QEMU's model. */
static void make_program(const struct guest *guest, uint8_t bytes[PROGRAM_SIZE])
{
    const struct arch *arch = guest->arch;
    struct elf_writer out = {bytes, arch};
    elf_put_header(
        &out, (Elf64_Ehdr){
                  .e_type = ET_EXEC, .e_entry = ENTRY, .e_flags = guest->elf_flags, .e_phnum = 1});
    elf_put_segment(&out, (Elf64_Phdr){.p_type = PT_LOAD,
                                       .p_flags = PF_R | PF_X,
                                       .p_vaddr = PROGRAM_START,
                                       .p_paddr = PROGRAM_START,
                                       .p_filesz = PROGRAM_SIZE,
                                       .p_memsz = PROGRAM_SIZE,
                                       .p_align = PROGRAM_SIZE});
}

/* The program is its standard input, so that no file is made. */
static bool open_streams(const struct guest *guest, int streams[3], struct error *error)
{
    uint8_t bytes[PROGRAM_SIZE] = {0};
    make_program(guest, bytes);
    streams[0] = memfd_create("twin", MFD_CLOEXEC);
    streams[1] = streams[2] = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return (streams[0] >= 0 && streams[1] >= 0 &&
            write(streams[0], bytes, sizeof bytes) == sizeof bytes) ||
           error_set(error, ERROR_INTERNAL, "cannot start a second QEMU: %s", strerror(errno));
}

/* Sets `entry` to NAME=VALUE, if the held emulator has that setting. */
static bool copy_setting(pid_t thread, const char *option, const char *name, char entry[PATH_MAX])
{
    size_t length = (size_t)snprintf(entry, PATH_MAX, "%s=", name);
    return proc_emulator_setting(thread, option, name, entry + length, PATH_MAX - length);
}

static bool start(struct launch *twin, pid_t thread, const struct guest *guest, const int *streams,
                  bool verbose, struct error *error)
{
    struct plan *plan = &twin->plan;
    snprintf(plan->emulator, sizeof plan->emulator, "/proc/%d/exe", thread);
    snprintf(plan->program, sizeof plan->program, "/proc/self/fd/0");
    /* A child that has given up our privileges must not get them back through its twin. */
    struct proc_status status;
    struct stat file;
    bool is_ours = proc_status(thread, &status) && status.user == geteuid();
    if (!is_ours && (stat(plan->emulator, &file) != 0 || file.st_uid != 0))
        return error_set(error, ERROR_UNSUPPORTED, "the emulator is another user's");

    /* No other of QEMU's variables, which could have it log, or load a plugin. */
    char model[PATH_MAX], libraries[PATH_MAX];
    const char *environment[3] = {0}, **next = environment;
    if (copy_setting(thread, "cpu", "QEMU_CPU", model))
        *next++ = model;
    if (is_ours && copy_setting(thread, NULL, "LD_LIBRARY_PATH", libraries))
        *next = libraries;
    return launch_start_stub(twin, (const char *[]){"twin", NULL},
                             (struct keeper_job){.streams = streams, .environment = environment},
                             (struct attach_options){.arch = guest->arch->name, .verbose = verbose},
                             error);
}

struct launch *twin_launch(pid_t thread, const struct guest *guest, bool verbose,
                           struct error *error)
{
    int streams[3];
    struct launch *twin = calloc(1, sizeof *twin);
    if (!twin) {
        error_no_memory(error);
        return NULL;
    }
    bool started =
        open_streams(guest, streams, error) && start(twin, thread, guest, streams, verbose, error);
    for (size_t i = 0; i < 2; i++) {
        if (streams[i] >= 0)
            close(streams[i]);
    }
    if (started)
        return twin;
    if (twin->ended && !twin->failure)
        error_set(error, ERROR_UNSUPPORTED,
                  "a second QEMU, which tells the registers, ended at once");
    launch_end(twin);
    return NULL;
}
