#include "unwind/elf/compare.h"

#include "unwind/analysis/instruction.h"
#include "unwind/elf/private.h"

#include <string.h>

enum { WORD = 4, UNNAMED_PIECE = 64, FREE_PATCHES = 2 };

/* The part of `whole` that holds `address`, if it is cut every `size` bytes. */
static struct span slice(struct span whole, uint64_t address, size_t size)
{
    if (address - whole.address >= whole.size)
        return (struct span){0};
    size_t start = (size_t)(address - whole.address) / size * size, left = whole.size - start;
    return (struct span){whole.bytes + start, left < size ? left : size, whole.address + start};
}

static struct span held(const struct image *image, uint64_t address, uint64_t size)
{
    struct span bytes = contents_bytes_at(&image->contents, address);
    bytes.size = size < bytes.size ? (size_t)size : bytes.size;
    return bytes;
}

struct piece piece_of(const struct image *image, struct span bytes)
{
    return (struct piece){slice(bytes, bytes.address, PIECE_LIMIT),
                          (uint8_t)(image->info.header_entry & image->abi->isa_mask), false};
}

struct piece piece_at(const struct image *image, uint64_t address)
{
    const struct segment *segment = contents_segment_at(&image->contents, address);
    const struct symbol *symbol = contents_symbol_at(&image->contents, address);
    if (!image->info.path || !segment || !segment->executable || (symbol && symbol->is_stub))
        return (struct piece){0};
    if (symbol && symbol->sized)
        return (struct piece){
            slice(held(image, symbol->address, symbol->size), address, PIECE_LIMIT), symbol->isa,
            true};
    const Elf64_Shdr *section = elf_file_code_section_at(&image->file, address);
    struct span code = segment->writable ? (struct span){0} : segment->bytes;
    if (image->file.section_count)
        code = section ? held(image, section->sh_addr, section->sh_size) : (struct span){0};
    struct piece piece = piece_of(image, slice(code, address, UNNAMED_PIECE));
    piece.isa = symbol ? symbol->isa : piece.isa;
    return piece;
}

struct comparison {
    const struct elf_abi *abi;
    const struct arch *arch;
    struct span linked;
    const uint8_t *found;
    uint64_t bias;
    uint8_t isa;
    size_t settled; /* the bytes before this have been judged */
    size_t differing, patched;
};

static size_t breakpoint_size(const struct comparison *work, size_t offset)
{
    for (const struct breakpoint_form *form = work->abi->breakpoints; form && form->size; form++) {
        if (form->size <= work->linked.size - offset &&
            (bytes_to_uint(work->found + offset, form->size, arch_code_is_big_endian(work->arch)) &
             ~form->operand) == form->code)
            return form->size;
    }
    return 0;
}

/* As if it lay where the target has it. */
static void decode(const struct comparison *work, const uint8_t *bytes, size_t offset,
                   struct instruction *instruction)
{
    uint64_t address = arch_wrap(work->arch, work->linked.address + offset + work->bias);
    instruction_decode(work->arch,
                       (struct span){bytes + offset, work->linked.size - offset, address},
                       work->isa, 0, instruction);
}

/* Tracers and feature switches swap no-ops with other instructions, and hooks jump elsewhere. */
static bool is_patch(const struct comparison *work, const struct instruction *linked,
                     const struct instruction *found)
{
    bool leaves = arch_wrap(work->arch, found->target - work->bias - work->linked.address) >=
                  work->linked.size;
    return linked->is_padding || found->is_padding ||
           (found->flow == FLOW_JUMP && !found->conditional && leaves && linked->flow != FLOW_JUMP);
}

/* Half of an address, in an instruction that builds it from two. */
static bool is_relocated_half(uint32_t linked, uint32_t found, uint32_t bias)
{
    uint16_t change = (uint16_t)(found - linked);
    return bias && (linked ^ found) >> 16 == 0 &&
           (change == (uint16_t)bias || (uint16_t)(change - (bias >> 16)) <= 1);
}

static uint32_t word_at(const struct comparison *work, const uint8_t *bytes, size_t offset)
{
    return (uint32_t)bytes_to_uint(bytes + offset, WORD, work->arch->big_endian);
}

/* Judges the word that holds a byte which differs. */
static void judge_word(struct comparison *work, size_t offset)
{
    uint32_t low = (uint32_t)work->bias, high = (uint32_t)(work->bias >> 32);
    size_t skew = (size_t)((work->linked.address + offset) % WORD);
    for (size_t back = 0; back < WORD && back <= offset; back++) {
        size_t start = offset - back;
        if (start + WORD > work->linked.size ||
            (back != skew && work->arch->decoder->alignment > 1))
            continue;
        uint32_t linked = word_at(work, work->linked.bytes, start);
        uint32_t found = word_at(work, work->found, start);
        bool relocated = found == linked + low || (high && found - linked - high <= 1) ||
                         (back == skew && is_relocated_half(linked, found, low));
        /* What the linker leaves blank is for a loader, or a tool that signs the image. */
        if (relocated || (linked == 0 && back == skew)) {
            work->patched += !relocated;
            work->settled = start + WORD;
            return;
        }
    }
    work->differing++;
    work->settled = offset - skew + WORD;
}

static void judge_instruction(struct comparison *work, size_t offset, size_t size,
                              const struct instruction *linked)
{
    struct instruction found;
    decode(work, work->found, offset, &found);
    size_t excused = offset < work->settled ? 0 : breakpoint_size(work, offset);
    if (!excused && offset >= work->settled && is_patch(work, linked, &found)) {
        excused = size > found.size ? size : found.size;
        work->patched++;
    }
    if (excused)
        work->settled = offset + excused;
    for (size_t i = offset; i < offset + size; i++) {
        if (i >= work->settled && work->linked.bytes[i] != work->found[i])
            judge_word(work, i);
    }
}

size_t piece_differences(const struct image *image, const struct arch *arch, struct piece piece,
                         const uint8_t *found, uint64_t bias)
{
    struct comparison work = {image->abi, arch, piece.code, found, bias, .isa = piece.isa};
    const uint8_t *bytes = piece.code.bytes;
    if (piece.code.size == 0 || memcmp(bytes, found, piece.code.size) == 0)
        return 0;
    for (size_t offset = 0, size; offset < piece.code.size; offset += size) {
        struct instruction linked;
        decode(&work, bytes, offset, &linked);
        size = linked.size < piece.code.size - offset ? linked.size : piece.code.size - offset;
        if (memcmp(bytes + offset, found + offset, size) != 0)
            judge_instruction(&work, offset, size, &linked);
    }
    bool is_replaced = work.patched > FREE_PATCHES && work.patched > piece_words(piece) / 2;
    return work.differing + (is_replaced ? work.patched : 0);
}
