#include "server/stub/identify.h"

#include "arch/registry.h"
#include "server/base/warnings.h"

#include <string.h>

/* What the stub tells of its processor. */
struct evidence {
    const char *described_as; /* NULL unless some descriptor knows the text */
    size_t block_size;        /* of `g`; 0 where the stub describes its registers */
    bool knows_order, big_endian;
};

static const struct register_layout *layout_for(const struct arch *arch, size_t size)
{
    const struct register_layout *best = NULL;
    for (const struct register_layout *each = arch->layouts; each && each->size; each++) {
        if (each->size <= size && (!best || each->size > best->size))
            best = each;
    }
    return best;
}

static bool fits(const struct arch *arch, const struct evidence *evidence)
{
    if (evidence->knows_order && evidence->big_endian != arch->big_endian)
        return false;
    if (evidence->described_as)
        return word_list_has(arch->described_as, evidence->described_as);
    const struct register_layout *layout = layout_for(arch, evidence->block_size);
    return layout && layout->size == evidence->block_size;
}

/* Gives the first that fits, and counts them. */
static const struct arch *first_fit(const struct evidence *evidence, size_t *count)
{
    const struct arch *first = NULL;
    *count = 0;
    for (size_t i = 0; arch_at(i); i++) {
        if (fits(arch_at(i), evidence) && (*count)++ == 0)
            first = arch_at(i);
    }
    return first;
}

static bool read_block_size(struct stub *stub, int64_t thread, size_t *size, struct error *error)
{
    while (rsp_peek_register_block_size(stub->rsp, thread, size) == RSP_MISSING) {
        if (!source_fetch(&stub->source, error))
            return false;
    }
    return true;
}

/* The type of the auxiliary vector's first entry is a small number, whatever the word size. */
static bool read_byte_order(struct stub *stub, struct evidence *evidence, struct error *error)
{
    struct span auxv;
    enum reading reading = source_read_whole_auxv(&stub->source, &auxv, error);
    if (reading == READ_FAILED)
        return false;
    evidence->knows_order = reading == READ_OK && auxv.size > 0;
    evidence->big_endian = evidence->knows_order && auxv.bytes[0] == 0;
    return true;
}

static bool gather(struct stub *stub, int64_t thread, struct evidence *evidence,
                   struct error *error)
{
    size_t count;
    *evidence = (struct evidence){.described_as = rsp_architecture(stub->rsp)};
    if (evidence->described_as && !first_fit(evidence, &count))
        evidence->described_as = NULL;
    if (!rsp_describes_registers(stub->rsp) &&
        !read_block_size(stub, thread, &evidence->block_size, error))
        return false;
    first_fit(evidence, &count);
    return count < 2 || !rsp_traits(stub->rsp)->is_process ||
           read_byte_order(stub, evidence, error);
}

static bool mismatch(const struct stub *stub, const char *origin, const char *found,
                     struct error *error)
{
    return error_set(error, ERROR_ARCH_MISMATCH,
                     "%s is for %s, but the target at %s is %s; give the target's own file", origin,
                     stub->source.arch->name, stub->source.name,
                     found ? found : "another processor");
}

static bool has_stack_pointer(struct stub *stub, int64_t thread, bool *found, struct error *error)
{
    uint64_t value;
    enum reading reading =
        source_read_register(&stub->source, thread, stub->source.arch->sp, &value, error);
    *found = reading == READ_OK;
    return reading != READ_FAILED;
}

/* 0 for another processor, and 1 for another profile of it. */
static int rate_cluster(const struct arch *arch, struct expectation expected,
                        const struct rsp_cluster_kind *kind)
{
    if (!arch || !word_list_has(arch->described_as, kind->architecture))
        return 0;
    bool is_small = arch->microcontroller &&
                    strcmp(kind->core_feature, arch->microcontroller->stub_feature) == 0;
    return 1 + (is_small == expected.is_microcontroller);
}

bool identify_cluster(struct stub *stub, struct expectation expected, struct rsp_stop *first,
                      struct error *error)
{
    struct rsp_cluster_kind kind;
    struct rsp_error failure;
    size_t best = 0;
    int best_rating = 0;
    for (size_t i = 0; rsp_cluster_at(stub->rsp, i, &kind); i++) {
        int rating = rate_cluster(stub->source.arch, expected, &kind);
        best = rating > best_rating ? i : best;
        best_rating = rating > best_rating ? rating : best_rating;
    }
    if (!rsp_choose_cluster(stub->rsp, best, first, &failure))
        return stub_fail(stub, &failure, error);
    for (size_t i = 0; rsp_cluster_at(stub->rsp, i, &kind); i++) {
        if (kind.is_hidden)
            warn(&stub->source.lasting_warnings, "otherCluster",
                 "cluster %zu has another architecture (%s), so its CPUs are not shown; "
                 "to see them, give its ELF file or --arch",
                 i + 1, *kind.architecture ? kind.architecture : kind.core_feature);
    }
    return true;
}

static void choose_profile(struct stub *stub, struct expectation expected)
{
    const struct arch *small = stub->source.arch->microcontroller;
    /* Some probes describe every core alike, or not at all. */
    if (small && !rsp_traits(stub->rsp)->is_process &&
        (expected.is_microcontroller || rsp_has_feature(stub->rsp, small->stub_feature)))
        stub->source.arch = small;
}

static bool runs_in_narrow_mode(struct stub *stub, int64_t thread, const struct arch *seen,
                                bool *is_narrow, struct error *error)
{
    const struct register_test *test = &stub->source.arch->narrow_mode;
    uint64_t status;
    enum reading reading =
        seen && seen == stub->source.arch->wider && !rsp_traits(stub->rsp)->is_process
            ? source_read_named_register(&stub->source, thread, test->name, 4, &status, error)
            : READ_ABSENT;
    *is_narrow = reading == READ_OK && (status & test->mask) == test->value;
    return reading != READ_FAILED;
}

bool identify_processor(struct stub *stub, struct expectation expected, struct error *error)
{
    int64_t thread = stub->source.stopped_thread;
    struct evidence evidence;
    size_t count;
    if (!gather(stub, thread, &evidence, error))
        return false;
    const struct arch *seen = first_fit(&evidence, &count);
    const char *text = rsp_architecture(stub->rsp);
    stub->source.arch_is_inferred = !stub->source.arch;
    if (!stub->source.arch && !(stub->source.arch = seen))
        return error_set(error, ERROR_UNSUPPORTED,
                         "cannot tell the processor of %s (%s); give its ELF file or --arch",
                         stub->source.name, text ? text : "the stub does not say");
    bool is_narrow;
    if (!runs_in_narrow_mode(stub, thread, seen, &is_narrow, error))
        return false;
    if (seen && !is_narrow && !fits(stub->source.arch, &evidence))
        return mismatch(stub, expected.origin, seen->name, error);
    choose_profile(stub, expected);
    rsp_set_address_size(stub->rsp, stub->source.arch->word_size);

    if (!rsp_describes_registers(stub->rsp)) {
        const struct register_layout *layout = layout_for(stub->source.arch, evidence.block_size);
        if (!layout)
            return mismatch(stub, expected.origin, text, error);
        return rsp_assume_layout(stub->rsp, layout->names) || error_no_memory(error);
    }
    bool found = seen != NULL;
    return (found || has_stack_pointer(stub, thread, &found, error)) &&
           (found || mismatch(stub, expected.origin, text, error)) &&
           source_follow_byte_order(&stub->source, error);
}
