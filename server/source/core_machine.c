/* The dump of a machine, whose segments are its RAM. */
#include "arch/registry.h"
#include "server/source/core.h"
#include "unwind/core_layout.h"

static void reverse_registers(const struct arch *arch, struct core_note *status)
{
    size_t word = arch->word_size;
    for (size_t at = status_registers_at(arch); at + word <= status->size; at += word)
        uint_to_bytes(status->bytes + at, word, false,
                      bytes_to_uint(status->bytes + at, word, true));
}

/* QEMU may write a big-endian file of a processor that runs in the other order. */
void core_settle_machine(struct core *core)
{
    struct source *source = &core->source;
    const struct arch *arch = core->arch;
    struct span order;
    source->traits.reads_physically = true;
    if (!arch->order_register || !arch->big_endian ||
        source->methods->peek_register(source, source->stopped_thread, arch->order_register,
                                       &order) != PRESENT ||
        !(order.bytes[order.size - 1] & 1))
        return;
    for (size_t i = 0; i < core->thread_count; i++)
        reverse_registers(arch, &core->threads[i].status);
    source->arch = core->arch =
        arch_by_elf(arch->elf_machine, arch->elf_flags, arch->word_size, false);
}

enum presence core_peek_physical(struct source *source, uint64_t address, void *bytes, size_t size,
                                 bool exactly)
{
    struct core *core = (struct core *)source;
    (void)exactly;
    for (size_t i = 0; i < core->segment_count; i++) {
        size_t index = (core->last_physical + i) % core->segment_count;
        const struct core_segment *segment = &core->segments[index];
        uint64_t within = address - segment->physical;
        if (within >= segment->held || size > segment->held - within)
            continue;
        core->last_physical = index;
        return core_file_read(&core->file, segment->offset + within, bytes, size) ? PRESENT
                                                                                  : ABSENT;
    }
    return ABSENT;
}

bool core_dumped_ram_at(struct source *source, size_t index, struct address_range *ram)
{
    const struct core *core = (const struct core *)source;
    if (index >= core->segment_count)
        return false;
    const struct core_segment *segment = &core->segments[index];
    *ram = (struct address_range){segment->physical, segment->physical + segment->held};
    return true;
}
