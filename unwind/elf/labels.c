#include "unwind/elf/labels.h"

#include "unwind/analysis/instruction.h"
#include "unwind/elf/private.h"
#include "unwind/tables/dwarf/cfi.h"

enum { BRANCH_LIMIT = 256, INSTRUCTION_BUDGET = 1 << 20 };

struct survey {
    const struct image *image;
    const struct arch *arch;
    bool names_all;
    size_t budget;

    struct span code; /* of the label at hand, up to the next symbol */
    uint8_t isa;
    size_t branches[BRANCH_LIMIT]; /* where those that lead forward go, as offsets */
    size_t branch_count;
};

static bool decode_at(struct survey *survey, size_t offset, uint8_t state, struct instruction *out)
{
    struct span code = survey->code;
    if (offset >= code.size || survey->budget == 0)
        return false;
    survey->budget--;
    instruction_decode(
        survey->arch, (struct span){code.bytes + offset, code.size - offset, code.address + offset},
        survey->isa, state, out);
    return true;
}

static bool starts_table_entry(const struct survey *survey, size_t offset)
{
    const struct contents *contents = &survey->image->contents;
    uint64_t address = survey->code.address + offset, start, end;
    return contents_ready(contents, PART_TABLES) && contents->eh_frame &&
           cfi_find_range(contents->eh_frame, address, &start, &end) && start == address;
}

/* The nearest place from `offset` on that a branch leads to, or SIZE_MAX. */
static size_t next_branch(struct survey *survey, size_t offset)
{
    size_t nearest = SIZE_MAX, kept = 0;
    for (size_t i = 0; i < survey->branch_count; i++) {
        size_t target = survey->branches[i];
        if (target >= offset)
            survey->branches[kept++] = target;
        nearest = target >= offset && target < nearest ? target : nearest;
    }
    survey->branch_count = kept;
    return nearest;
}

/* Where a symbol is missing, a plain jump may be a tail call to the function that had it. */
static void note_branch(struct survey *survey, const struct instruction *instruction, size_t offset)
{
    uint64_t target = instruction->target - survey->code.address;
    if (instruction->flow != FLOW_JUMP || target <= offset || target >= survey->code.size ||
        (!instruction->conditional && (!survey->names_all || starts_table_entry(survey, target))))
        return;
    if (survey->branch_count == BRANCH_LIMIT)
        next_branch(survey, offset);
    if (survey->branch_count < BRANCH_LIMIT)
        survey->branches[survey->branch_count++] = (size_t)target;
}

static bool goes_on(const struct survey *survey, const struct instruction *instruction)
{
    enum flow flow = instruction->flow;
    return instruction->conditional || flow == FLOW_NEXT || flow == FLOW_CALL ||
           flow == FLOW_CALL_INDIRECT || flow == FLOW_SWITCH ||
           (flow == FLOW_INDIRECT && survey->names_all);
}

/* The end of what runs from the label on. A call may never return, so the tables can end it too. */
static size_t end_of_flow(struct survey *survey)
{
    struct instruction instruction = {0};
    size_t offset = 0, end = 0;
    bool follows_call = false;
    survey->branch_count = 0;
    while (decode_at(survey, offset, instruction.next_state, &instruction)) {
        if (follows_call && starts_table_entry(survey, offset))
            break;
        note_branch(survey, &instruction, offset);
        follows_call = instruction.flow == FLOW_CALL || instruction.flow == FLOW_CALL_INDIRECT ||
                       (follows_call && (instruction.is_padding || survey->arch->delay_slot));
        end = offset += instruction.size;
        if (goes_on(survey, &instruction))
            continue;
        end += instruction.delay == DELAY_NONE ? 0 : survey->arch->delay_slot;
        offset = next_branch(survey, offset);
        instruction.next_state = 0;
    }
    return end < survey->code.size ? end : survey->code.size;
}

/* A table of vectors is many pieces of code under one label, but none of them returns as a function
 * does. */
static bool holds_function(struct survey *survey, size_t offset)
{
    for (struct instruction instruction; decode_at(survey, offset, 0, &instruction);
         offset += instruction.size) {
        if (instruction.flow == FLOW_RETURN || starts_table_entry(survey, offset))
            return true;
    }
    return false;
}

static void trim(struct survey *survey, struct symbol *label)
{
    survey->code = contents_bytes_at(&survey->image->contents, label->address);
    survey->code.size = label->size < survey->code.size ? (size_t)label->size : survey->code.size;
    survey->isa = label->isa;
    size_t end = end_of_flow(survey);
    bool ends = !survey->names_all;
    for (survey->isa = 0; !ends && survey->isa <= survey->image->abi->isa_mask; survey->isa++)
        ends = holds_function(survey, end);
    if (ends)
        label->size = end ? end : 1;
}

void labels_trim(const struct image *image, struct symbol *symbols, size_t count, bool names_all)
{
    struct survey survey = {image, image->arch, names_all, .budget = INSTRUCTION_BUDGET};
    for (size_t i = 0; survey.arch && survey.arch->decoder && i < count; i++) {
        if (!symbols[i].sized && !symbols[i].is_stub)
            trim(&survey, &symbols[i]);
    }
}
