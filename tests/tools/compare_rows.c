/* compare_rows [-v] [-s STRIDE] FILE: compares the analyser's rows with the compiler's CFI at every
 * instruction of every STRIDEth function, with no emulator and with the symbols hidden. Each
 * direction is judged on its first answer, before any check against a stack. -v lists the first
 * difference in each function. */
#include "arch/registry.h"
#include "tests/unit/support/row_text.h"
#include "unwind/analysis/entry.h"
#include "unwind/analysis/exits.h"
#include "unwind/elf/image.h"
#include "unwind/tables/dwarf/cfi.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum verdict { AGREES, OTHER_BASE, NO_ROW, REGISTER_DIFFERS, FRAME_DIFFERS, VERDICT_COUNT };
enum { FROM_ENTRY, TO_EXIT, DIRECTION_COUNT };

static const struct arch *arch;
static const struct contents *contents;
static struct contents without_symbols;
static struct module module;
static bool verbose;
static unsigned long counts[DIRECTION_COUNT][VERDICT_COUNT];

static enum presence read_nothing(void *context, uint64_t address, void *bytes, size_t size,
                                  enum memory_use use)
{
    (void)context, (void)address, (void)bytes, (void)size, (void)use;
    return ABSENT;
}

static struct rule plain_rule(const struct row *row, uint8_t slot)
{
    const struct rule *found = row_find(row, slot);
    struct rule rule = found ? *found : (struct rule){.kind = RULE_SAME};
    if (rule.kind == RULE_AT_REGISTER && row->cfa.kind == RULE_REGISTER_PLUS &&
        rule.base == row->cfa.base)
        return (struct rule){.kind = RULE_AT_CFA, .offset = rule.offset - row->cfa.offset};
    return rule;
}

/* Around a save or a restore a register is rightly in two places, so only like is compared. */
static bool contradicts(struct rule ours, struct rule theirs)
{
    if (ours.kind == RULE_UNDEFINED)
        return theirs.kind != RULE_UNDEFINED;
    return ours.kind == RULE_AT_CFA && theirs.kind == RULE_AT_CFA && ours.offset != theirs.offset;
}

static enum verdict compare(const struct row *ours, const struct row *theirs)
{
    if (ours->cfa.kind != theirs->cfa.kind || ours->cfa.base != theirs->cfa.base)
        return OTHER_BASE;
    if (ours->cfa.offset != theirs->cfa.offset ||
        contradicts(plain_rule(ours, ours->return_slot), plain_rule(theirs, theirs->return_slot)))
        return FRAME_DIFFERS;
    for (uint8_t slot = 0; slot < arch->register_count; slot++) {
        if (arch->preserved & SLOT_BIT(slot) && row_find(theirs, slot) &&
            contradicts(plain_rule(ours, slot), plain_rule(theirs, slot)))
            return REGISTER_DIFFERS;
    }
    return AGREES;
}

static bool analyse(int direction, struct code *code, const struct frame *frame,
                    const struct entry *entry, struct row *row)
{
    if (direction == FROM_ENTRY)
        return entry_analyse(code, frame, entry, row) >= REACH_BY_CALLS;
    struct exits exits;
    exits_init(&exits, code, frame);
    enum exit_kind kind = exits_next(&exits, EXIT_BY_CALLS, row);
    exits_free(&exits);
    return kind <= EXIT_BY_CALLS;
}

static void show(int direction, uint64_t address, const struct row *ours, const struct row *theirs)
{
    const struct symbol *symbol = contents_symbol_at(contents, address);
    printf("%s %" PRIx64 " %s\n", direction == FROM_ENTRY ? "entry" : "exit", address,
           symbol ? symbol->name : "");
    printf("    ours   %s\n", lookup_text(LOOKUP_FOUND, arch, ours, NULL));
    printf("    theirs %s\n", lookup_text(LOOKUP_FOUND, arch, theirs, NULL));
}

/* Only what the entry leads to is taken for instructions, which leaves out literal pools. */
static void compare_function(struct attempt *attempt, const struct cfi_table *table, uint64_t start,
                             uint64_t end)
{
    const struct symbol *symbol = contents_symbol_at(contents, start);
    struct frame frame = {.pc = start, .module = &module, .exact = true};
    frame.isa = symbol ? symbol->isa : arch->isa_mask;
    struct code code = code_around(attempt, &frame);
    struct entry entry = {{start, frame.isa}, arch->link, {{start, end - start}}};
    struct row first, ours, theirs;
    struct damage damage;
    arch_entry_row(arch, &first);
    bool is_entry = cfi_find_row(table, arch, start, &theirs, &damage) == LOOKUP_FOUND &&
                    compare(&first, &theirs) == AGREES;
    bool shown[DIRECTION_COUNT] = {false};

    struct graph graph;
    graph_init(&graph, &code, entry.at);
    graph.ranges[0] = entry.ranges[0];
    graph_explore(&graph, NODE_LIMIT);
    for (uint32_t i = 0; i < graph.count; i++) {
        const struct node *node = &graph.nodes[i];
        frame.pc = node->address;
        if (node->cost >= COST_OF_JOIN || node->is_padding || frame.pc - start >= end - start ||
            cfi_find_row(table, arch, frame.pc, &theirs, &damage) != LOOKUP_FOUND ||
            plain_rule(&theirs, theirs.return_slot).kind == RULE_UNDEFINED)
            continue;
        for (int direction = is_entry ? FROM_ENTRY : TO_EXIT; direction <= TO_EXIT; direction++) {
            enum verdict verdict =
                analyse(direction, &code, &frame, &entry, &ours) ? compare(&ours, &theirs) : NO_ROW;
            counts[direction][verdict]++;
            if (verbose && verdict >= REGISTER_DIFFERS && !shown[direction]) {
                shown[direction] = true;
                show(direction, frame.pc, &ours, &theirs);
            }
        }
    }
    graph_free(&graph);
}

static void compare_table(const struct cfi_table *table, unsigned long stride)
{
    struct view view = {.read = read_nothing, .is_process = true};
    struct attempt attempt = {.arch = arch, .view = &view};
    unsigned long functions = 0;
    for (size_t i = 0; table && i < contents->segment_count; i++) {
        const struct segment *segment = &contents->segments[i];
        uint64_t address = segment->address, start, end;
        while (segment->executable && address - segment->address < segment->size) {
            if (!cfi_find_range(table, address, &start, &end)) {
                address += arch->decoder->alignment;
                continue;
            }
            if (functions++ % stride == 0)
                compare_function(&attempt, table, start, end);
            address = end;
        }
    }
}

static void compare_file(struct image *image, unsigned long stride)
{
    contents = image_contents(image);
    without_symbols.segments = contents->segments;
    without_symbols.segment_count = contents->segment_count;
    without_symbols.ready = ~0u;
    module = (struct module){image_info(image)->start, image_info(image)->end, 0, &without_symbols};
    compare_table(contents->eh_frame, stride);
    compare_table(contents->debug_frame, stride);
    for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
        const unsigned long *count = counts[direction];
        printf("%s agree=%lu other-base=%lu no-row=%lu register-differs=%lu frame-differs=%lu\n",
               direction == FROM_ENTRY ? "from-entry" : "to-exit", count[AGREES], count[OTHER_BASE],
               count[NO_ROW], count[REGISTER_DIFFERS], count[FRAME_DIFFERS]);
    }
}

int main(int argc, char **argv)
{
    unsigned long stride = 1;
    for (int option; (option = getopt(argc, argv, "vs:")) != -1;) {
        verbose |= option == 'v';
        stride = option == 's' ? strtoul(optarg, NULL, 10) : option == 'v' ? stride : 0;
    }
    if (optind + 1 != argc || stride == 0) {
        fputs("usage: compare_rows [-v] [-s STRIDE] FILE\n", stderr);
        return 2;
    }
    struct image_error error = {.message = "unknown processor, or out of memory"};
    struct image *image =
        image_open(argv[optind], &(struct image_search){.find_arch = arch_by_elf}, &error);
    const struct image_info *info = image ? image_info(image) : NULL;
    arch = info ? arch_by_elf(info->machine, info->flags, info->word_size, info->big_endian) : NULL;
    bool ready = arch && image_prepare(image, PART_TABLES | PART_DEBUG_FRAME | PART_SYMBOLS);
    if (ready)
        compare_file(image, stride);
    else
        fprintf(stderr, "%s\n", error.message);
    image_release(image);
    return ready ? 0 : 1;
}
