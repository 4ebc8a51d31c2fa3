/* The handlers of faults, by the vector table. */
#include "arch/arm/cortex_m/cortex_m.h"
#include "arch/arm/cortex_m/faults.h"
#include "unwind/faults.h"
#include "unwind/frame.h"

#define VTOR UINT32_C(0xe000ed08)

enum { RESET = 1, VECTOR_COUNT = EXCEPTION_SECURE_FAULT + 1, TABLE_ALIGNMENT = 128 };

struct table {
    uint32_t vectors[VECTOR_COUNT];
};

static struct table table_from(const struct arch *arch, const uint8_t *bytes)
{
    struct table table;
    for (size_t i = 0; i < VECTOR_COUNT; i++)
        table.vectors[i] = (uint32_t)bytes_to_uint(bytes + 4 * i, 4, arch->big_endian);
    return table;
}

/* A core without VTOR reads it as 0. */
bool cortex_m_vector_table(struct attempt *attempt, uint64_t *address)
{
    uint8_t bytes[4];
    if (!attempt_read(attempt, VTOR, bytes, sizeof bytes, MEMORY_REGISTER))
        return false;
    *address = bytes_to_uint(bytes, sizeof bytes, false) & ~(uint64_t)(TABLE_ALIGNMENT - 1);
    return true;
}

/* The processor reads it at each exception, so there is memory. */
static bool read_table(struct attempt *attempt, struct table *table)
{
    uint8_t bytes[4 * VECTOR_COUNT];
    uint64_t address;
    if (!cortex_m_vector_table(attempt, &address) ||
        !attempt_read(attempt, address, bytes, sizeof bytes, MEMORY_REQUESTED))
        return false;
    *table = table_from(attempt->arch, bytes);
    return true;
}

/* Others are unused, or erased. Some vendors keep a checksum in the last. */
static bool is_handler(uint32_t vector)
{
    return vector & 1 && vector < cortex_m_devices[1].start;
}

static void add_table(const struct table *table, struct fault_entries *entries)
{
    for (size_t i = EXCEPTION_HARD_FAULT; i <= VECTOR_COUNT; i++) {
        uint32_t vector = table->vectors[i < VECTOR_COUNT ? i : RESET];
        if (is_handler(vector))
            fault_entries_add(entries, i < VECTOR_COUNT ? ENTRY_HANDLER : ENTRY_RESET,
                              (struct code_address){vector - 1, ARM_ISA_THUMB});
    }
}

static void list(struct attempt *attempt, struct fault_entries *entries)
{
    struct table table;
    if (!read_table(attempt, &table))
        return;
    entries->shows_vectors = true;
    add_table(&table, entries);
}

/* An application's table begins a segment, or follows a boot loader's header. */
static void foresee(struct attempt *attempt, const struct module *module,
                    struct fault_entries *entries)
{
    enum { HEADER_LIMIT = 64 << 10 };
    const struct contents *contents = module->contents;
    for (size_t i = 0; i < contents->segment_count; i++) {
        struct span held = contents->segments[i].bytes;
        for (size_t offset = (size_t)(-held.address % TABLE_ALIGNMENT);
             offset <= HEADER_LIMIT && offset + sizeof(struct table) <= held.size;
             offset += TABLE_ALIGNMENT) {
            struct table table = table_from(attempt->arch, held.bytes + offset);
            uint32_t handler = table.vectors[EXCEPTION_HARD_FAULT];
            if (table.vectors[RESET] == contents->entry + 1 && table.vectors[0] % 4 == 0 &&
                is_handler(handler) && module_has_code_at(attempt->arch, module, handler - 1))
                add_table(&table, entries);
        }
    }
}

/* 0 if it is none of them. */
static unsigned active_fault(struct attempt *attempt)
{
    uint64_t status = 0;
    attempt_read_register(attempt, arch_register_names(attempt->arch, ARM_CPSR), 4, &status);
    unsigned number = status & 0x1ff;
    return number >= EXCEPTION_HARD_FAULT && number < VECTOR_COUNT ? number : 0;
}

static bool is_handling(struct attempt *attempt)
{
    return active_fault(attempt);
}

/* Interrupts may share the handler, and one fault's handler may go on to another's. */
static bool is_fault(struct attempt *attempt, uint64_t pc)
{
    unsigned number = active_fault(attempt);
    struct table table;
    if (!number || !read_table(attempt, &table) || table.vectors[number] == pc + 1)
        return number;
    for (size_t i = EXCEPTION_HARD_FAULT; i < VECTOR_COUNT; i++) {
        if (table.vectors[i] == pc + 1)
            return false;
    }
    return true;
}

bool cortex_m_starts_fault_handler(struct attempt *attempt, const struct frame *frame)
{
    struct fault_entries entries = {0};
    if (frame->module)
        foresee(attempt, frame->module, &entries);
    for (size_t i = 0; i < entries.count; i++) {
        if (entries.list[i].kind == ENTRY_HANDLER && entries.list[i].at.address == frame->pc)
            return true;
    }
    return false;
}

static bool find_first_stack(struct attempt *attempt, uint64_t *top)
{
    struct table table;
    if (!read_table(attempt, &table))
        return false;
    *top = table.vectors[0];
    return *top % 4 == 0 && is_handler(table.vectors[RESET]);
}

const struct fault_model cortex_m_faults = {.list = list,
                                            .foresee = foresee,
                                            .is_fault = is_fault,
                                            .is_handling = is_handling,
                                            .find_first_stack = find_first_stack};
