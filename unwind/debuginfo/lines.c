#include "unwind/debuginfo/lines.h"

#include "unwind/elf/private.h"

#include <dwarf.h>
#include <stdlib.h>

enum { ROWS_PER_CHECKPOINT = 64 };

/* The state machine of DWARF 5, section 6.2.2. */
struct machine {
    size_t offset;   /* of the next opcode */
    size_t sequence; /* the offset of the first */
    uint64_t address;
    struct source_position position;
    bool is_toggled; /* from what the header says of statements */
    bool ends_prologue;
    bool ended; /* the row marks the first byte after a sequence */
};

static struct machine start_sequence(size_t offset)
{
    return (struct machine){
        .offset = offset, .sequence = offset, .position = {.file = 1, .line = 1}};
}

/* Both give true if the opcode makes a row. */
static bool run_extended(struct cursor *program, struct machine *machine)
{
    struct cursor operands = cursor_take(program, cursor_uleb(program));
    uint8_t opcode = cursor_u8(&operands);
    if (opcode == DW_LNE_set_address && cursor_left(&operands) <= sizeof machine->address)
        machine->address = cursor_uint(&operands, cursor_left(&operands));
    machine->ended = opcode == DW_LNE_end_sequence;
    return machine->ended;
}

static bool run_opcode(const struct line_header *header, struct cursor *program,
                       struct machine *machine)
{
    uint8_t opcode = cursor_u8(program);
    if (opcode >= header->opcode_base) {
        int special = opcode - header->opcode_base;
        machine->address += (uint64_t)(special / header->line_range) * header->instruction_size;
        machine->position.line += (unsigned)(header->line_base + special % header->line_range);
        return true;
    }
    switch (opcode) {
    case 0:
        return run_extended(program, machine);
    case DW_LNS_copy:
        return true;
    case DW_LNS_advance_pc:
        machine->address += cursor_uleb(program) * header->instruction_size;
        break;
    case DW_LNS_advance_line:
        machine->position.line += (unsigned)cursor_sleb(program);
        break;
    case DW_LNS_set_file:
        machine->position.file = cursor_uleb(program);
        break;
    case DW_LNS_set_column:
        machine->position.column = (unsigned)cursor_uleb(program);
        break;
    case DW_LNS_negate_stmt:
        machine->is_toggled = !machine->is_toggled;
        break;
    case DW_LNS_set_prologue_end:
        machine->ends_prologue = true;
        break;
    case DW_LNS_const_add_pc:
        machine->address += (uint64_t)((UINT8_MAX - header->opcode_base) / header->line_range) *
                            header->instruction_size;
        break;
    case DW_LNS_fixed_advance_pc:
        machine->address += cursor_u16(program);
        break;
    default:
        for (unsigned i = 0; i < header->operand_counts[opcode - 1]; i++)
            cursor_uleb(program);
    }
    return false;
}

/* False at the program's end. */
static bool next_row(const struct line_header *header, struct machine *machine)
{
    if (machine->ended)
        *machine = start_sequence(machine->offset);
    struct cursor program = header->program;
    program.offset = machine->offset;
    machine->ends_prologue = false;
    bool made = false;
    while (!made && cursor_left(&program))
        made = run_opcode(header, &program, machine);
    machine->offset = program.failed ? program.end : program.offset;
    return made && !program.failed;
}

/* Runs on by up to `limit` rows of one sequence. False if the program breaks off. */
static bool advance(const struct line_header *header, struct machine *machine, size_t limit)
{
    for (size_t i = 0; i < limit && !machine->ended; i++) {
        if (!next_row(header, machine))
            return false;
    }
    return true;
}

/* `machine` goes from a sequence's first row to its last. */
static void index_sequence(struct lines *lines, struct debug_info *info, struct machine *machine)
{
    struct machine last = *machine;
    if (machine->address == 0)
        advance(&lines->header, &last, SIZE_MAX);
    bool live = debug_info_is_live(info, machine->address, last.address);
    struct ranges *ranges = machine->address ? &lines->sure : &lines->from_zero;
    while (!machine->ended) {
        struct machine checkpoint = *machine;
        if (!advance(&lines->header, machine, ROWS_PER_CHECKPOINT)) {
            debug_info_warn_damaged(info);
            return;
        }
        if (live && !debug_info_allocated(
                        info, array_push(&lines->checkpoints, &checkpoint, sizeof checkpoint) &&
                                  ranges_add(ranges, checkpoint.address, machine->address,
                                             lines->checkpoints.count - 1)))
            return;
    }
}

void lines_index(struct lines *lines, struct debug_info *info, Dwarf_Die *root)
{
    if (!line_header_read(&lines->header, info, root))
        return;
    struct machine machine = start_sequence(lines->header.program.offset);
    while (debug_info_step(info) && next_row(&lines->header, &machine))
        index_sequence(lines, info, &machine);
    ranges_sort(&lines->sure);
    ranges_sort(&lines->from_zero);
}

void lines_free(struct lines *lines)
{
    line_header_free(&lines->header);
    free(lines->checkpoints.items);
    ranges_free(&lines->sure);
    ranges_free(&lines->from_zero);
}

static struct machine checkpoint_at(const struct lines *lines, uint64_t index)
{
    return ((const struct machine *)lines->checkpoints.items)[index];
}

/* Of several rows at one address, all but the last describe no instruction. */
static struct source_position run_to(const struct lines *lines, struct machine machine,
                                     uint64_t address)
{
    struct source_position position;
    do
        position = machine.position;
    while (next_row(&lines->header, &machine) && !machine.ended && machine.address <= address);
    return position;
}

bool lines_find(const struct lines *lines, uint64_t address, bool known_live,
                struct source_position *position)
{
    uint64_t index;
    if (!ranges_find(&lines->sure, address, &index) &&
        !(known_live && ranges_find(&lines->from_zero, address, &index)))
        return false;
    *position = run_to(lines, checkpoint_at(lines, index), address);
    return true;
}

/* `positions` start at 0. */
static bool next_checkpoint(const struct lines *lines, uint64_t address, size_t positions[2],
                            struct machine *machine)
{
    uint64_t index;
    bool found = ranges_next(&lines->sure, address, &positions[0], &index) ||
                 ranges_next(&lines->from_zero, address, &positions[1], &index);
    if (found)
        *machine = checkpoint_at(lines, index);
    return found;
}

/* Another file counts against a row, but DWARF 5 may number one file twice. */
static uint64_t distance_at_entry(const struct lines *lines, struct machine machine, uint64_t entry,
                                  struct source_position declared)
{
    uint64_t least = UINT64_MAX;
    do {
        uint64_t distance = 2 * (uint64_t)(machine.position.line - declared.line) +
                            (machine.position.file != declared.file);
        if (machine.address == entry && distance < least)
            least = distance;
    } while (next_row(&lines->header, &machine) && !machine.ended && machine.address <= entry);
    return least;
}

bool lines_find_for(const struct lines *lines, uint64_t entry, struct source_position declared,
                    uint64_t address, struct source_position *position)
{
    enum { LONGEST_HEADING = 32 }; /* lines */
    uint64_t least = 2 * LONGEST_HEADING;
    size_t sequence = SIZE_MAX;
    struct machine machine;
    for (size_t positions[2] = {0}; next_checkpoint(lines, entry, positions, &machine);) {
        uint64_t distance = distance_at_entry(lines, machine, entry, declared);
        sequence = distance < least ? machine.sequence : sequence;
        least = distance < least ? distance : least;
    }
    for (size_t positions[2] = {0}; next_checkpoint(lines, address, positions, &machine);) {
        if (machine.sequence == sequence) {
            *position = run_to(lines, machine, address);
            return true;
        }
    }
    return false;
}

/* From the machine's row to the end of its sequence, or to `end`. */
static void visit_rows(const struct line_header *header, struct machine *machine, uint64_t start,
                       uint64_t end, line_visitor *visit, void *context)
{
    while (!machine->ended && machine->address < end) {
        struct line_row row = {.address = machine->address,
                               .position = machine->position,
                               .is_statement = header->rows_are_statements != machine->is_toggled,
                               .ends_prologue = machine->ends_prologue};
        if (!next_row(header, machine))
            return;
        row.has_code = machine->address != row.address;
        if (row.address >= start && (row.has_code || !machine->ended))
            visit(context, &row);
    }
}

void lines_visit(const struct lines *lines, uint64_t start, uint64_t end, line_visitor *visit,
                 void *context)
{
    uint64_t index;
    if (!ranges_find(&lines->sure, start, &index) && !ranges_find(&lines->from_zero, start, &index))
        return;
    struct machine machine = checkpoint_at(lines, index);
    while (index > 0 && machine.address == start &&
           checkpoint_at(lines, index - 1).sequence == machine.sequence)
        machine = checkpoint_at(lines, --index);
    visit_rows(&lines->header, &machine, start, end, visit, context);
}

/* Discarded code starts at 0 too, but hardly ends where a function of the file does. */
static bool is_live_from_zero(const struct contents *contents, uint64_t end)
{
    const struct symbol *last = end ? contents_symbol_at(contents, end - 1) : NULL;
    return contents_symbol_at(contents, 0) && last && last->address + last->size == end;
}

void lines_visit_all(const struct line_header *header, struct debug_info *info, line_visitor *visit,
                     void *context)
{
    struct machine machine = start_sequence(header->program.offset);
    while (debug_info_step(info) && next_row(header, &machine)) {
        struct machine last = machine;
        if (machine.address == 0)
            advance(header, &last, SIZE_MAX);
        if (debug_info_is_live(info, machine.address, last.address) &&
            (machine.address || is_live_from_zero(&info->image->contents, last.address)))
            visit_rows(header, &machine, 0, UINT64_MAX, visit, context);
        advance(header, &machine, SIZE_MAX);
    }
}
