#include "unwind/analysis/code.h"

enum { UNOWNED_REACH = 1 << 20, SMALLEST_PAGE = 1024 };

struct code code_around(struct attempt *attempt, const struct frame *frame)
{
    const struct decoder *decoder = attempt->arch->decoder;
    return (struct code){.attempt = attempt,
                         .module = frame->module,
                         .centre = frame->pc,
                         .frame_pointers = decoder->frame_pointers |
                                           (frame->isa ? decoder->compressed_frame_pointers : 0)};
}

bool code_contains(const struct code *code, uint64_t address)
{
    if (address - code->held.address < code->held.size)
        return true;
    if (code->module)
        return module_has_code_at(code->attempt->arch, code->module, address);
    return address - code->centre + UNOWNED_REACH < 2 * (uint64_t)UNOWNED_REACH;
}

bool code_is_in_file(struct code *code, uint64_t address)
{
    if (address - code->held.address < code->held.size)
        return true;
    if (!code->module || code->from_target)
        return false;
    uint64_t in_file = module_file_address(code->attempt->arch, code->module, address);
    const struct segment *segment = contents_segment_at(code->module->contents, in_file);
    if (!segment || !segment->executable || in_file - segment->bytes.address >= segment->bytes.size)
        return false;
    code->held = segment->bytes;
    code->held.address = address - (in_file - segment->bytes.address);
    return true;
}

static struct span bytes_at(struct code *code, uint64_t address)
{
    if (code_is_in_file(code, address)) {
        size_t skipped = (size_t)(address - code->held.address);
        return (struct span){code->held.bytes + skipped, code->held.size - skipped, address};
    }
    struct span found = {code->fetched, LOOKAHEAD, address};
    size_t in_page = SMALLEST_PAGE - address % SMALLEST_PAGE;
    if (!code_contains(code, address))
        found.size = 0;
    else if (!attempt_read(code->attempt, address, code->fetched, LOOKAHEAD, MEMORY_OTHER))
        found.size = in_page < LOOKAHEAD && attempt_read(code->attempt, address, code->fetched,
                                                         in_page, MEMORY_OTHER)
                         ? in_page
                         : 0;
    return found;
}

void code_decode(struct code *code, struct code_address at, uint8_t state,
                 struct operation *operation)
{
    const struct arch *arch = code->attempt->arch;
    uint8_t isa = arch_isa_in_file(arch, at.isa, code->module ? code->module->contents->flags : 0);
    instruction_decode(arch, bytes_at(code, at.address), isa, state, &operation->main);
    operation->size = operation->main.size;
    if (at.address - code->unconditional.start < code->unconditional.size)
        operation->main.conditional = false;
    if (operation->main.waits && !code->attempt->view->is_process)
        operation->main.flow = FLOW_NEXT;
    if (operation->main.delay == DELAY_NONE)
        return;
    instruction_decode(arch, bytes_at(code, at.address + operation->size), isa, 0,
                       &operation->slot);
    operation->size += operation->slot.size;
}

bool code_literal(struct code *code, uint64_t address, size_t size, int64_t *value)
{
    struct span bytes = bytes_at(code, arch_wrap(code->attempt->arch, address));
    if (size == 0 || size > sizeof *value || bytes.size < size)
        return false;
    *value = sign_extend(bytes_to_uint(bytes.bytes, size, code->attempt->arch->big_endian),
                         8 * (unsigned)size);
    return true;
}

uint32_t code_word_at(struct attempt *attempt, struct code_address at)
{
    const struct arch *arch = attempt->arch;
    uint8_t bytes[4];
    if (!attempt_read_code(attempt, at.address, bytes, sizeof bytes))
        return 0;
    bool big_endian = arch_code_is_big_endian(arch);
    uint32_t word = (uint32_t)bytes_to_uint(bytes, sizeof bytes, big_endian);
    return at.isa && !big_endian ? word << 16 | word >> 16 : word;
}

static bool find_call(struct code *code, struct code_address at, struct operation *call,
                      bool *follows_padding)
{
    const struct decoder *decoder = code->attempt->arch->decoder;
    unsigned indirect_size = 0;
    for (unsigned size = 1; decoder->call_sizes >> size && at.address % decoder->alignment == 0;
         size++) {
        if (!(decoder->call_sizes >> size & 1))
            continue;
        code_decode(code, (struct code_address){at.address - size, at.isa}, 0, call);
        if (call->size != size)
            continue;
        *follows_padding |= call->main.is_padding;
        if (call->main.flow == FLOW_CALL &&
            (!code->module || code_contains(code, call->main.target)))
            return true;
        if (flow_is_call(call->main.flow) && !indirect_size)
            indirect_size = size;
    }
    if (indirect_size)
        code_decode(code, (struct code_address){at.address - indirect_size, at.isa}, 0, call);
    return indirect_size != 0;
}

bool code_call_before(struct code *code, struct code_address at, struct operation *call)
{
    bool follows_padding = false;
    if (find_call(code, at, call, &follows_padding))
        return true;
    /* A kernel leaves no-ops where it may patch in a call. */
    struct code running = {.attempt = code->attempt, .module = code->module, .from_target = true};
    return follows_padding && code->module && !code->attempt->view->is_process &&
           find_call(&running, at, call, &follows_padding);
}

const struct symbol *code_symbol(struct code *code, uint64_t address, uint64_t *start)
{
    const struct symbol *symbol = attempt_symbol(code->attempt, code->module, address);
    if (symbol)
        *start = arch_wrap(code->attempt->arch, symbol->address + code->module->bias);
    return symbol;
}
