/* Tells a program that qemu-user can run from firmware, which never calls on a system. */
#define _GNU_SOURCE /* NOLINT: for memmem() */

#include "arch/registry.h"

#include "unwind/array.h"
#include "unwind/contents.h"

#include <elf.h>
#include <string.h>

enum { PAGE = 4096, LLD_START = 0x200000 };

/* A system call, or the trap of semihosting, which qemu-user serves too. */
struct call {
    uint32_t code;
    uint8_t size; /* 0 ends the list */
};

static const struct {
    uint16_t machine;
    uint64_t usual_start; /* where GNU ld puts a Linux program */
    struct call calls[7];
} rows[] = {
    /* clang-format off */
    /* svc 0, svc 0x123456 and hlt 0xf000; and Thumb's svc 0, svc 0xab and hlt 0x3c. */
    {EM_ARM, 0x10000, {{0xef000000, 4}, {0xef123456, 4}, {0xe10f0070, 4},
                       {0xdf00, 2}, {0xdfab, 2}, {0xbabc, 2}}},
    {EM_AARCH64, 0x400000, {{0xd4000001, 4}, {0xd45e0000, 4}}}, /* svc 0, hlt 0xf000 */
    {EM_PPC, 0x10000000, {{0x44000002, 4}}},                    /* sc */
    {EM_PPC64, 0x10000000, {{0x44000002, 4}, {0x44000001, 4}}}, /* sc, scv 0 */
    {EM_RISCV, 0x10000, {{0x00000073, 4}, {0x01f01013, 4}}},    /* ecall; slli x0, x0, 31 */
    {EM_386, 0x8048000, {{0x80cd, 2}, {0x340f, 2}}},            /* int 0x80, sysenter */
    {EM_X86_64, 0x400000, {{0x050f, 2}, {0x80cd, 2}}},          /* syscall, int 0x80 */
    /* clang-format on */
};

static bool holds_call(const struct arch *arch, struct span code, const struct call *calls)
{
    for (const struct call *call = calls; code.size > 0 && call->size; call++) {
        uint8_t bytes[sizeof call->code];
        uint_to_bytes(bytes, call->size, arch_code_is_big_endian(arch), call->code);
        if (memmem(code.bytes, code.size, bytes, call->size))
            return true;
    }
    return false;
}

bool arch_needs_no_system(const struct arch *arch, const struct contents *contents, uint64_t start)
{
    size_t row = 0;
    while (row < COUNT_OF(rows) && rows[row].machine != arch->elf_machine)
        row++;
    if (row == COUNT_OF(rows) || start - rows[row].usual_start < PAGE || start - LLD_START < PAGE)
        return false;
    for (size_t i = 0; i < contents->segment_count; i++) {
        const struct segment *segment = &contents->segments[i];
        if (segment->executable && holds_call(arch, segment->bytes, rows[row].calls))
            return false;
    }
    return true;
}
