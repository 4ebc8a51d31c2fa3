/* Unwinds this program's own stack with farstack's core and with elfutils, which read the same
 * memory. Prints a line for each: its name, the frames, and the nanoseconds and allocations that
 * one warm walk takes. Fails unless both find the return addresses that the calls recorded. */
#define _GNU_SOURCE /* NOLINT: dl_iterate_phdr() */

#include "arch/registry.h"
#include "unwind/elf/image.h"
#include "unwind/row_cache.h"
#include "unwind/walk.h"

#include <elfutils/libdwfl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DEPTH = 1000, ROUNDS = 200 };

#define FRAME __attribute__((noinline))

static struct {
    uint64_t sp, top;
    uint64_t pcs[DEPTH]; /* innermost first */
} stack;

static size_t allocations;

/* NOLINTBEGIN: glibc's own allocator, behind ones that count for every library. */
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);

void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocations++;
    return __libc_calloc(count, size);
}

void *realloc(void *block, size_t size)
{
    allocations++;
    return __libc_realloc(block, size);
}
/* NOLINTEND */

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "core: cannot %s\n", what);
    exit(1);
}

static bool read_stack(uint64_t address, void *bytes, size_t size)
{
    if (address < stack.sp || address + size > stack.top)
        return false;
    memcpy(bytes, (const void *)(uintptr_t)address, size); /* NOLINT */
    return true;
}

/* farstack */

static const struct arch *arch;
static struct module program;
static struct row_cache rows;

static enum presence view_read(void *context, uint64_t address, void *bytes, size_t size,
                               enum memory_use use)
{
    return read_stack(address, bytes, size) ? PRESENT : ABSENT;
}

static enum presence view_register(void *context, const char *names, size_t size, uint64_t *value)
{
    return ABSENT;
}

static enum presence view_module(void *context, uint64_t address, const struct module **module)
{
    *module = &program;
    return address >= program.start && address < program.end ? PRESENT : ABSENT;
}

/* The program comes first. */
static int note_bias(struct dl_phdr_info *info, size_t size, void *unused)
{
    program.bias = info->dlpi_addr;
    return 1;
}

static void open_farstack(void)
{
    struct image_error error;
    struct image *image =
        image_open("/proc/self/exe", &(struct image_search){.find_arch = arch_by_elf}, &error);
    require(image && image_prepare(image, PART_TABLES | PART_DEBUG_FRAME | PART_SYMBOLS | PART_PDR),
            "open the program");
    const struct image_info *info = image_info(image);
    dl_iterate_phdr(note_bias, NULL);
    program.start = info->start + program.bias;
    program.end = info->end + program.bias;
    program.contents = image_contents(image);
    arch = arch_by_elf(info->machine, info->flags, info->word_size, info->big_endian);
    require(arch, "unwind this processor");
}

static void walk_with_farstack(uint64_t *pcs)
{
    struct view view = {.read = view_read,
                        .read_register = view_register,
                        .find_module = view_module,
                        .is_process = true};
    struct attempt attempt = {.arch = arch, .view = &view, .rows = &rows};
    struct registers first = {0};
    registers_set(&first, arch->pc, stack.pcs[0]);
    registers_set(&first, arch->sp, stack.sp);
    struct walk walk;
    walk_init(&walk, &first, false);
    walk_advance(&walk, &attempt, DEPTH);
    for (size_t i = 0; i < walk.count; i++)
        pcs[i] = walk.frames[i].pc;
    walk_free(&walk);
}

/* elfutils */

static Dwfl *dwfl;

static pid_t next_thread(Dwfl *unused, void *context, void **thread)
{
    bool is_first = !*thread;
    *thread = &stack;
    return is_first;
}

static bool read_word(Dwfl *unused, Dwarf_Addr address, Dwarf_Word *word, void *context)
{
    return read_stack(address, word, sizeof *word);
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    dwfl_thread_state_register_pc(thread, stack.pcs[0]);
    return dwfl_thread_state_registers(thread, (int)__builtin_dwarf_sp_column(), 1, &stack.sp);
}

static void open_elfutils(void)
{
    static const Dwfl_Callbacks files = {.find_elf = dwfl_linux_proc_find_elf,
                                         .find_debuginfo = dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    dwfl = dwfl_begin(&files);
    require(dwfl && dwfl_linux_proc_report(dwfl, getpid()) == 0 &&
                dwfl_report_end(dwfl, NULL, NULL) == 0 &&
                dwfl_attach_state(dwfl, NULL, 1, &threads, NULL),
            "start elfutils");
}

struct listing {
    uint64_t *pcs;
    size_t count;
};

static int list_frame(Dwfl_Frame *frame, void *context)
{
    struct listing *listing = context;
    dwfl_frame_pc(frame, &listing->pcs[listing->count++], NULL);
    return listing->count < DEPTH ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static void walk_with_elfutils(uint64_t *pcs)
{
    dwfl_getthread_frames(dwfl, 1, list_frame, &(struct listing){pcs, 0});
}

/* The race */

struct runner {
    const char *name;
    void (*walk)(uint64_t *pcs);
    long best;
    size_t allocations;
};

static void run(struct runner *runner)
{
    uint64_t pcs[DEPTH] = {0};
    struct timespec start, end;
    allocations = 0;
    clock_gettime(CLOCK_MONOTONIC, &start);
    runner->walk(pcs);
    clock_gettime(CLOCK_MONOTONIC, &end);
    runner->allocations = allocations;
    require(memcmp(pcs, stack.pcs, sizeof pcs) == 0, runner->name);
    long taken = (end.tv_sec - start.tv_sec) * 1000000000 + end.tv_nsec - start.tv_nsec;
    if (!runner->best || taken < runner->best)
        runner->best = taken;
}

FRAME static int race(void)
{
    struct runner runners[] = {{"farstack", walk_with_farstack}, {"elfutils", walk_with_elfutils}};
    stack.pcs[0] = (uintptr_t)__builtin_return_address(0);
    stack.sp = (uintptr_t)__builtin_dwarf_cfa();
    open_farstack();
    open_elfutils();
    for (int i = 0; i < 2 * ROUNDS; i++)
        run(&runners[i % 2]);
    for (int i = 0; i < 2; i++)
        printf("%s %d %ld %zu\n", runners[i].name, DEPTH, runners[i].best, runners[i].allocations);
    return 0;
}

/* Four functions that call each other in a ring, with frames of 120 bytes on average. */
#define LEVEL(name, next, words)                                   \
    FRAME static int name(int level)                               \
    {                                                              \
        volatile int locals[words];                                \
        locals[0] = 0;                                             \
        stack.pcs[level] = (uintptr_t)__builtin_return_address(0); \
        return (level > 1 ? next(level - 1) : race()) + locals[0]; \
    }

static int first(int level);
LEVEL(fourth, first, 40)
LEVEL(third, fourth, 8)
LEVEL(second, third, 32)
LEVEL(first, second, 16)

int main(void)
{
    stack.top = (uintptr_t)__builtin_dwarf_cfa();
    volatile int status = first(DEPTH - 1);
    return status;
}
