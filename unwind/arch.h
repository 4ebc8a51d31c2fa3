/* What the unwinder needs to know of a processor.
 *
 * docs/extending.md tells how to add one. Shared code never asks which processor it has; if it
 * would need to, this interface lacks a field. */
#ifndef UNWIND_ARCH_H
#define UNWIND_ARCH_H

#include "unwind/row.h"

struct address_range;
struct attempt;
struct boundary;
struct core_layout;
struct decoder;
struct fault_model;
struct elf_abi;
struct frame;
struct kernel_abi;
struct position;
struct registers;
struct signal_abi;
struct switch_model;
struct value_abi;

enum { NO_DWARF_NUMBER = -1 };

struct register_info {
    const char *name;       /* as GDB spells it, in lower case */
    int16_t dwarf;          /* its column, or NO_DWARF_NUMBER */
    uint8_t size;           /* bytes; 0 for the word size. A wider register gives its low part */
    const char *stub_names; /* where stubs differ, their spellings, with spaces between */
};

/* The registers of a stub that has no target description. */
struct register_layout {
    size_t size;       /* of the `g` reply, in bytes; the largest that fits is taken */
    const char *names; /* in the form that rsp_assume_layout() reads */
};

/* What the vendor's CFA instruction 0x2d does. */
enum cfa_vendor_op { CFA_VENDOR_NONE, CFA_VENDOR_TOGGLE_SIGNED, CFA_VENDOR_SAVE_WINDOW };

/* An address of code, with the bits that are no part of it taken out. */
struct code_address {
    uint64_t address;
    uint8_t isa; /* the instruction set, where there are several; otherwise 0 */
};

enum { WINDOW_REGISTERS = 16 };

/* Each call gets fresh registers, and those of old calls are spilled to their frames' CFA. */
struct register_windows {
    uint8_t count;
    uint8_t first;         /* the slot of the first that is spilled; the others follow */
    uint8_t frame_pointer; /* the slot that holds the caller's SP */
    const char *selector;  /* the stub's register that numbers the current window; calls count up */
    uint8_t selector_mask;
};

/* It holds if the stub's register of that name, masked, has the value. */
struct register_test {
    const char *name; /* NULL if there is no such test */
    uint32_t mask, value;
};

struct arch {
    /* Identity. */
    const char *name;         /* as QEMU names it, and so the suffix of its qemu-user */
    const char *triplet;      /* Debian's, which names the cross sysroot; may be NULL */
    const char *described_as; /* the <architecture> texts of stubs, with spaces between */
    uint16_t elf_machine;
    uint32_t elf_flags_mask, elf_flags; /* it fits only files whose e_flags have these bits */
    const struct elf_abi *elf;
    uint8_t word_size;
    bool big_endian;
    bool code_is_little_endian;            /* even though the data is not */
    const struct register_layout *layouts; /* ends with a size of 0; may be NULL */
    /* Optional: the descriptor that takes this one's place on a bare machine whose stub has that
     * one's `stub_feature`, or whose file was built for one. */
    const struct arch *microcontroller;
    const char *stub_feature;
    /* Optional: a bare machine with that processor runs this one's code while the test holds. */
    const struct arch *wider;
    struct register_test narrow_mode;

    /* Registers. A slot is an index into `registers`. */
    const struct register_info *registers;
    uint8_t register_count; /* less than SLOT_LIMIT */
    uint8_t pc, sp;
    uint8_t link;       /* NO_SLOT where a call pushes the return address */
    uint64_t preserved; /* SLOT_BIT of each callee-saved register */
    uint64_t ambient; /* those of them that tell the processor's state, and that no call changes */

    /* Frames. */
    int16_t cfa_bias;      /* CFA less the caller's SP */
    uint8_t return_offset; /* from a saved return address to where the caller goes on */
    uint8_t delay_slot;    /* bytes between a call and where the caller goes on */
    enum cfa_vendor_op cfa_vendor_op;
    bool chain_is_mandatory; /* the ABI makes every function that calls keep the chain */

    const struct register_windows *windows; /* may be NULL */
    const struct value_abi *values;

    /* Linux. */
    const struct signal_abi *signals;
    const struct core_layout *core;
    const struct kernel_abi *kernel; /* optional: for a guest's tasks and page tables */
    /* Where the dynamic section is read-only, the tags that take DT_DEBUG's place: each gives the
     * address of a word that points to r_debug, the second as a distance from its own entry. */
    uint32_t debug_pointer_tag, relative_debug_pointer_tag;
    /* The bytes in which a runtime saves the link as it injects a call, if more than a word. */
    uint8_t injected_link_area;

    /* The low bits of a code pointer that choose the instruction set. */
    uint8_t isa_mask;
    /* Optional, where those bits mean different sets in different files: the number by which the
     * decoder and choose_breakpoint_kind know the set. */
    uint8_t (*isa_in_file)(uint8_t isa, uint32_t elf_flags);
    uint8_t trap_advance; /* bytes by which a trap instruction leaves pc past itself */
    /* The kind for a Z0 packet. Where it depends on the instruction, give the function instead. */
    uint8_t breakpoint_kind;
    unsigned (*choose_breakpoint_kind)(uint8_t isa, const uint8_t *code);

    /* Optional: for instruction analysis. */
    const struct decoder *decoder;

    /* Optional, on bare machines: where only MEMORY_REGISTER reads go. Ends with an `end` of 0. */
    const struct address_range *device_ranges;
    /* Optional, on bare machines: whether an exception entered this frame, rather than a call. It
     * is asked of every frame. `boundary` comes zeroed, but for its kind. */
    bool (*find_trap)(struct attempt *attempt, const struct position *position,
                      struct boundary *boundary);
    const struct fault_model *faults;    /* optional, on bare machines: for catching them */
    const struct switch_model *switches; /* optional: for the saved contexts of an RTOS's tasks */
    /* Optional: registers without a slot that find_trap asks for, with spaces between. The user may
     * give these even where the stub lacks them. */
    const char *trap_registers;
    /* Optional: the addresses of those in memory that tell a fault's cause. Ends with 0. */
    const uint32_t *fault_registers;
    /* Optional, on bare machines: whether the processor runs without privileges. */
    struct register_test user_mode;
    /* Optional, on bare machines: a register whose lowest bit is set while the processor is
     * little-endian, and whose bit 56 never is. Stubs send all registers in the order of the
     * moment.
     */
    const char *order_register;
    /* Optional: whether a return address is a value that tells the processor to leave a handler. */
    bool (*is_magic_address)(uint64_t pointer);

    /* Optional: the instruction set of a frame that was stopped rather than called. */
    uint8_t (*stopped_isa)(struct attempt *attempt, const struct registers *registers);
    /* Optional: removes an authentication code from a return address. */
    uint64_t (*strip_return)(struct attempt *attempt, uint64_t address);
    /* Optional: the row that the frame-pointer or back chain implies; false if there is none. */
    bool (*chain_row)(struct attempt *attempt, const struct frame *frame,
                      const struct registers *registers, struct row *row);
};

/* Cuts an address or a register's value to the target's word. */
static inline uint64_t arch_wrap(const struct arch *arch, uint64_t value)
{
    return arch->word_size == 4 ? (uint32_t)value : value;
}

static inline bool arch_code_is_big_endian(const struct arch *arch)
{
    return arch->big_endian && !arch->code_is_little_endian;
}

/* Its spellings among stubs, with spaces between. */
static inline const char *arch_register_names(const struct arch *arch, uint8_t slot)
{
    const struct register_info *info = &arch->registers[slot];
    return info->stub_names ? info->stub_names : info->name;
}

static inline size_t arch_register_size(const struct arch *arch, uint8_t slot)
{
    return arch->registers[slot].size ? arch->registers[slot].size : arch->word_size;
}

/* The slot that an ordinary call's return address is found through. */
static inline uint8_t arch_return_slot(const struct arch *arch)
{
    return arch->link == NO_SLOT ? arch->pc : arch->link;
}

/* Whether the row returns through another register than ordinary calls do. */
static inline bool row_has_own_link(const struct arch *arch, const struct row *row)
{
    return row->return_slot != arch->link && row->return_slot != arch->pc;
}

static inline uint8_t arch_isa_in_file(const struct arch *arch, uint8_t isa, uint32_t elf_flags)
{
    return arch->isa_in_file ? arch->isa_in_file(isa, elf_flags) : isa;
}

/* `code` is the instruction's first two bytes, or NULL if they are not known. */
static inline unsigned arch_breakpoint_kind(const struct arch *arch, uint8_t isa,
                                            const uint8_t *code)
{
    return arch->choose_breakpoint_kind ? arch->choose_breakpoint_kind(isa, code)
                                        : arch->breakpoint_kind;
}

/* Both give NO_SLOT for a register that is not tracked. */
uint8_t arch_slot_of_dwarf(const struct arch *arch, uint64_t column);
uint8_t arch_slot_of_name(const struct arch *arch, const char *name);

/* Splits a code pointer, such as a return address or a function symbol's value. */
struct code_address arch_code_address(const struct arch *arch, uint64_t pointer);

/* The row at a function's first instruction. */
void arch_entry_row(const struct arch *arch, struct row *row);

/* Whether `list`, words with single spaces between, holds `word`. `list` may be NULL. */
bool word_list_has(const char *list, const char *word);
/* Copies the list's first word, and gives the rest; or NULL if there is none. */
const char *word_list_next(const char *list, char *word, size_t size);

#endif
