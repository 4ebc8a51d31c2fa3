#include "server/target/identify.h"

#include "arch/registry.h"
#include "server/warnings.h"

#include <stdio.h>
#include <string.h>

static bool unknown_name(const char *name, struct error *error)
{
    char known[256];
    size_t length = 0;
    for (size_t i = 0; arch_at(i) && length < sizeof known; i++)
        length += (size_t)snprintf(known + length, sizeof known - length, " %s", arch_at(i)->name);
    return error_set(error, ERROR_INVALID_PARAMS, "unknown architecture '%s'; choose from:%s", name,
                     length ? known : "");
}

bool identify_from_files(const struct files *files, const char *name, const struct arch **arch,
                         struct error *error)
{
    *arch = name ? arch_by_name(name) : NULL;
    if (name && !*arch)
        return unknown_name(name, error);
    for (size_t i = 0; i < files->given_count; i++) {
        const struct image_info *info = image_info(files->given[i].image);
        const struct arch *own =
            arch_by_elf(info->machine, info->flags, info->word_size, info->big_endian);
        if (!own)
            return error_set(error, ERROR_ARCH_MISMATCH,
                             "%s is for a processor that farstack does not know (%s); give the "
                             "target's own file",
                             info->path,
                             arch_describe_unknown(info->machine, info->word_size).text);
        if (*arch && strcmp(own->name, (*arch)->name) != 0)
            return error_set(error, ERROR_ARCH_MISMATCH,
                             "%s is for %s, not %s; give the target's own file", info->path,
                             own->name, (*arch)->name);
        if (i == 0)
            *arch = own;
    }
    return true;
}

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
        if (!stub_fetch(stub, error))
            return false;
    }
    return true;
}

/* The type of the auxiliary vector's first entry is a small number, whatever the word size. */
static bool read_byte_order(struct stub *stub, struct evidence *evidence, struct error *error)
{
    struct rsp_bytes auxv;
    enum rsp_datum datum;
    while ((datum = rsp_peek_auxv(stub->rsp, &auxv)) == RSP_MISSING) {
        if (!stub_fetch(stub, error))
            return false;
    }
    evidence->knows_order = datum == RSP_PRESENT && auxv.size > 0;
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

static bool mismatch(const struct stub *stub, const char *source, const char *found,
                     struct error *error)
{
    return error_set(error, ERROR_ARCH_MISMATCH,
                     "%s is for %s, but the target at %s is %s; give the target's own file", source,
                     stub->arch->name, stub->name, found ? found : "another processor");
}

static bool has_stack_pointer(struct stub *stub, int64_t thread, bool *found, struct error *error)
{
    uint64_t value;
    enum reading reading = stub_read_register(stub, thread, stub->arch->sp, &value, error);
    *found = reading == READ_OK;
    return reading != READ_FAILED;
}

static bool is_built_for_microcontroller(const struct files *files)
{
    return files->given_count && image_info(files->given[0].image)->for_microcontroller;
}

/* 0 for another processor, and 1 for another profile of it. */
static int rate_cluster(const struct arch *arch, const struct files *files,
                        const struct rsp_cluster_kind *kind)
{
    if (!arch || !word_list_has(arch->described_as, kind->architecture))
        return 0;
    bool is_small = arch->microcontroller &&
                    strcmp(kind->core_feature, arch->microcontroller->stub_feature) == 0;
    return 1 + (is_small == is_built_for_microcontroller(files));
}

bool identify_cluster(struct stub *stub, const struct files *files, struct rsp_stop *first,
                      json_t *warnings, struct error *error)
{
    struct rsp_cluster_kind kind;
    struct rsp_error failure;
    size_t best = 0;
    int best_rating = 0;
    for (size_t i = 0; rsp_cluster_at(stub->rsp, i, &kind); i++) {
        int rating = rate_cluster(stub->arch, files, &kind);
        best = rating > best_rating ? i : best;
        best_rating = rating > best_rating ? rating : best_rating;
    }
    if (!rsp_choose_cluster(stub->rsp, best, first, &failure))
        return stub_fail(stub, &failure, error);
    for (size_t i = 0; rsp_cluster_at(stub->rsp, i, &kind); i++) {
        if (kind.is_hidden)
            warn(warnings, "otherCluster",
                 "cluster %zu has another architecture (%s), so its CPUs are not shown; "
                 "to see them, give its ELF file or --arch",
                 i + 1, *kind.architecture ? kind.architecture : kind.core_feature);
    }
    return true;
}

static void choose_profile(struct stub *stub, const struct files *files)
{
    const struct arch *small = stub->arch->microcontroller;
    /* Some probes describe every core alike, or not at all. */
    bool by_file = is_built_for_microcontroller(files);
    if (small && !rsp_traits(stub->rsp)->is_process &&
        (by_file || rsp_has_feature(stub->rsp, small->stub_feature)))
        stub->arch = small;
}

bool identify_byte_order(struct stub *stub, int64_t thread, struct error *error)
{
    const struct arch *arch = stub->arch;
    bool big_endian = arch->big_endian;
    while (stub->arch_is_inferred && stub_peek_byte_order(stub, thread, &big_endian) == MISSING) {
        if (!stub_fetch(stub, error))
            return false;
    }
    if (big_endian != arch->big_endian)
        stub->arch = arch_by_elf(arch->elf_machine, arch->elf_flags, arch->word_size, big_endian);
    return true;
}

static bool runs_in_narrow_mode(struct stub *stub, int64_t thread, const struct arch *seen,
                                bool *is_narrow, struct error *error)
{
    const struct register_test *test = &stub->arch->narrow_mode;
    uint64_t status;
    enum reading reading =
        seen && seen == stub->arch->wider && !rsp_traits(stub->rsp)->is_process
            ? stub_read_named_register(stub, thread, test->name, 4, &status, error)
            : READ_ABSENT;
    *is_narrow = reading == READ_OK && (status & test->mask) == test->value;
    return reading != READ_FAILED;
}

bool identify_from_stub(struct stub *stub, const struct files *files, int64_t thread,
                        const char *source, struct error *error)
{
    struct evidence evidence;
    size_t count;
    if (!gather(stub, thread, &evidence, error))
        return false;
    const struct arch *seen = first_fit(&evidence, &count);
    const char *text = rsp_architecture(stub->rsp);
    stub->arch_is_inferred = !stub->arch;
    if (!stub->arch && !(stub->arch = seen))
        return error_set(error, ERROR_UNSUPPORTED,
                         "cannot tell the processor of %s (%s); give its ELF file or --arch",
                         stub->name, text ? text : "the stub does not say");
    bool is_narrow;
    if (!runs_in_narrow_mode(stub, thread, seen, &is_narrow, error))
        return false;
    if (seen && !is_narrow && !fits(stub->arch, &evidence))
        return mismatch(stub, source, seen->name, error);
    choose_profile(stub, files);
    rsp_set_address_size(stub->rsp, stub->arch->word_size);

    if (!rsp_describes_registers(stub->rsp)) {
        const struct register_layout *layout = layout_for(stub->arch, evidence.block_size);
        if (!layout)
            return mismatch(stub, source, text, error);
        return rsp_assume_layout(stub->rsp, layout->names) || error_no_memory(error);
    }
    bool found = seen != NULL;
    return (found || has_stack_pointer(stub, thread, &found, error)) &&
           (found || mismatch(stub, source, text, error)) &&
           identify_byte_order(stub, thread, error);
}
