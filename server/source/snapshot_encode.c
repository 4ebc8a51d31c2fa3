#include "server/source/snapshot.h"

#include "server/base/text_stream.h"
#include "server/source/core.h"
#include "unwind/core_layout.h"
#include "unwind/elf/writer.h"
#include "unwind/registers.h"
#include "unwind/signal_cause.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#define NOTE_GDB_DESCRIPTION 0xff000000

enum { LARGEST_STATUS = 1024, LAST_SIGNAL = 64, NOTE_ALIGNMENT = 4 };

/* A failure stays with the stream until it is closed. */
struct writer {
    const struct arch *arch;
    struct text_stream stream;
    size_t size;
    size_t note_start, note_body; /* of the note at hand */
};

static void put_bytes(struct writer *writer, const void *bytes, size_t size)
{
    if (size > 0)
        fwrite(bytes, 1, size, writer->stream.file);
    writer->size += size;
}

static void put_uint(struct writer *writer, size_t size, uint64_t value)
{
    uint8_t bytes[sizeof value];
    uint_to_bytes(bytes, size, writer->arch->big_endian, value);
    put_bytes(writer, bytes, size);
}

static void put_number(struct writer *writer, uint64_t value)
{
    put_uint(writer, SNAPSHOT_NUMBER_SIZE, value);
}

static void put_text(struct writer *writer, const char *text)
{
    put_bytes(writer, text, strlen(text) + 1);
}

static void put_counted(struct writer *writer, struct span span)
{
    put_number(writer, span.size);
    put_bytes(writer, span.bytes, span.size);
}

static void align(struct writer *writer)
{
    put_uint(writer, -writer->size % NOTE_ALIGNMENT, 0);
}

static void begin_note(struct writer *writer, const char *owner, uint32_t type)
{
    writer->note_start = writer->size;
    put_uint(writer, 4, strlen(owner) + 1);
    put_uint(writer, 4, 0);
    put_uint(writer, 4, type);
    put_text(writer, owner);
    align(writer);
    writer->note_body = writer->size;
}

static void end_note(struct writer *writer)
{
    if (fflush(writer->stream.file) == 0 && writer->stream.text.size == writer->size)
        uint_to_bytes((uint8_t *)writer->stream.text.data + writer->note_start + 4, 4,
                      writer->arch->big_endian, writer->size - writer->note_body);
    align(writer);
}

static void put_header_note(struct writer *writer, const struct snapshot_contents *contents)
{
    const struct source *source = contents->source;
    const char *reason = stop_reason_name(source->stop.reason);
    begin_note(writer, CORE_OWN_NOTES, NOTE_HEADER);
    put_number(writer, SNAPSHOT_VERSION);
    put_text(writer, FARSTACK_VERSION);
    put_number(writer, (source->traits.is_process ? HEADER_PROCESS : 0U) |
                           (source->traits.emulates_kernel ? HEADER_EMULATED_KERNEL : 0U) |
                           (source->traits.stops_one_thread ? HEADER_ONE_THREAD_STOPPED : 0U) |
                           (source->arch->stub_feature ? HEADER_MICROCONTROLLER : 0U));
    put_number(writer, (uint64_t)source->stopped_thread);
    put_text(writer, reason ? reason : "");
    put_text(writer, source->stop.signal);
    put_text(writer, contents->executable);
    end_note(writer);
}

static void put_threads(struct writer *writer, const struct snapshot_contents *contents)
{
    for (size_t i = 0; i < contents->thread_count; i++) {
        const struct snapshot_thread *each = &contents->threads[i];
        begin_note(writer, CORE_OWN_NOTES, NOTE_THREAD);
        put_number(writer, (uint64_t)each->thread.id);
        put_number(writer, (each->thread.name ? THREAD_NAMED : 0U) |
                               (each->has_flushed_windows ? THREAD_WINDOWS_FLUSHED : 0U));
        put_text(writer, each->thread.name ? each->thread.name : "");
        end_note(writer);
    }
    for (size_t i = 0; i < contents->excerpt->registers.count; i++) {
        const struct held_register *each = excerpt_register(contents->excerpt, i);
        begin_note(writer, CORE_OWN_NOTES, NOTE_REGISTER);
        put_number(writer, (uint64_t)each->thread);
        put_text(writer, each->names);
        put_counted(writer, each->value);
        end_note(writer);
    }
}

static void put_files(struct writer *writer, const struct snapshot_contents *contents)
{
    for (size_t i = 0; i < contents->module_count; i++) {
        const struct snapshot_module *each = &contents->modules[i];
        begin_note(writer, CORE_OWN_NOTES, NOTE_MODULE);
        put_number(writer, each->bias);
        put_number(writer, each->start);
        put_number(writer, each->end);
        put_text(writer, each->path);
        put_counted(writer, each->build_id);
        end_note(writer);
    }
    for (size_t i = 0; i < contents->operand_count; i++) {
        begin_note(writer, CORE_OWN_NOTES, NOTE_OPERAND);
        put_number(writer, contents->operands[i].has_bias ? OPERAND_BIASED : 0);
        put_number(writer, contents->operands[i].bias);
        put_text(writer, contents->operands[i].path);
        end_note(writer);
    }
    if (contents->sysroot) {
        begin_note(writer, CORE_OWN_NOTES, NOTE_SYSROOT);
        put_text(writer, contents->sysroot);
        end_note(writer);
    }
    for (size_t i = 0; i < contents->library_count; i++) {
        begin_note(writer, CORE_OWN_NOTES, NOTE_LIBRARY);
        put_number(writer, contents->libraries[i].bias);
        put_number(writer, contents->libraries[i].dynamic_address);
        put_text(writer, contents->libraries[i].path);
        end_note(writer);
    }
}

static void put_ram(struct writer *writer, const struct memory_policy *policy)
{
    for (size_t i = 0; i < policy->ram_count; i++) {
        begin_note(writer, CORE_OWN_NOTES, NOTE_RAM);
        put_number(writer, policy->ram[i].start);
        put_number(writer, policy->ram[i].end);
        end_note(writer);
    }
}

static void put_physical(struct writer *writer, const struct excerpt *physical)
{
    for (size_t i = 0; physical && i < physical->pieces.count; i++) {
        begin_note(writer, CORE_OWN_NOTES, NOTE_PHYSICAL);
        put_number(writer, excerpt_piece(physical, i)->address);
        put_counted(writer, *excerpt_piece(physical, i));
        end_note(writer);
    }
}

static void put_signal(struct writer *writer, const struct signal_info *signal)
{
    begin_note(writer, CORE_OWN_NOTES, NOTE_SIGNAL);
    put_number(writer, (uint64_t)signal->code);
    put_number(writer, signal->address);
    end_note(writer);
}

static void put_status(struct writer *writer, uint32_t id, unsigned signal,
                       const struct registers *registers)
{
    const struct arch *arch = writer->arch;
    uint8_t status[LARGEST_STATUS] = {0};
    uint_to_bytes(status + STATUS_SIGNAL_AT, 2, arch->big_endian, signal);
    uint_to_bytes(status + status_thread_at(arch), 4, arch->big_endian, id);
    for (const struct saved_run *run = arch->core->status; run->count; run++) {
        for (size_t i = 0; i < run->count; i++) {
            size_t at = status_registers_at(arch) + (run->cell + i * run->step) * arch->word_size;
            if (registers->known & SLOT_BIT(run->slot + i))
                uint_to_bytes(status + at, arch->word_size, arch->big_endian,
                              registers->values[run->slot + i]);
        }
    }
    begin_note(writer, "CORE", NT_PRSTATUS);
    put_bytes(writer, status, arch->core->status_size);
    end_note(writer);
}

static void put_thread_status(struct writer *writer, const struct snapshot_contents *contents,
                              int64_t thread, uint32_t id, unsigned signal)
{
    const struct arch *arch = writer->arch;
    struct registers registers = {0};
    for (uint8_t slot = 0; slot < arch->register_count; slot++) {
        struct span held;
        if (excerpt_peek_register(contents->excerpt, thread, arch_register_names(arch, slot),
                                  &held) != PRESENT)
            continue;
        size_t size = held.size < arch->word_size ? held.size : arch->word_size;
        const uint8_t *low = held.bytes + (arch->big_endian ? held.size - size : 0);
        registers_set(&registers, slot, bytes_to_uint(low, size, arch->big_endian));
    }
    put_status(writer, id, signal, &registers);
}

static unsigned signal_number(const struct source *source)
{
    struct cause cause;
    for (unsigned number = 1; number <= LAST_SIGNAL; number++) {
        if (signal_name(source->arch->signals, number, &cause) &&
            strcmp(cause.name, source->stop.signal) == 0)
            return number;
    }
    return 0;
}

/* GDB selects the first, and needs ids that are positive. */
static void put_statuses(struct writer *writer, const struct snapshot_contents *contents)
{
    const struct source *source = contents->source;
    uint32_t spare_id = 1;
    for (size_t i = 0; i < contents->thread_count; i++) {
        int64_t id = contents->threads[i].thread.id;
        spare_id = id >= spare_id && id <= INT32_MAX ? (uint32_t)id + 1 : spare_id;
    }
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < contents->thread_count; i++) {
            int64_t id = contents->threads[i].thread.id;
            if ((id == source->stopped_thread) == (pass == 0))
                put_thread_status(writer, contents, id,
                                  id > 0 && id <= INT32_MAX ? (uint32_t)id : spare_id++,
                                  pass == 0 ? signal_number(source) : 0);
        }
    }
    for (size_t i = 0; i < contents->interrupted_count; i++)
        put_status(writer, spare_id++, 0, &contents->interrupted[i]);
}

/* Without it, GDB takes a microcontroller for its larger relative. */
static void put_description(struct writer *writer)
{
    const struct arch *arch = writer->arch;
    char text[256];
    begin_note(writer, "GDB", NOTE_GDB_DESCRIPTION);
    snprintf(text, sizeof text, "<target><architecture>%.*s</architecture><feature name=\"%s\">",
             (int)strcspn(arch->described_as, " "), arch->described_as, arch->stub_feature);
    put_bytes(writer, text, strlen(text));
    for (const struct saved_run *run = arch->core->status; run->count; run++) {
        for (size_t slot = run->slot; slot < (size_t)run->slot + run->count; slot++) {
            const char *type = slot == arch->sp ? "data_ptr" : "int";
            snprintf(text, sizeof text, "<reg name=\"%s\" bitsize=\"%u\" type=\"%s\"/>",
                     arch->registers[slot].name, 8U * arch->word_size,
                     slot == arch->pc ? "code_ptr" : type);
            put_bytes(writer, text, strlen(text));
        }
    }
    put_text(writer, "</feature></target>");
    end_note(writer);
}

static void put_notes(struct writer *writer, const struct snapshot_contents *contents)
{
    put_header_note(writer, contents);
    put_threads(writer, contents);
    put_files(writer, contents);
    put_ram(writer, &contents->source->policy);
    put_physical(writer, contents->physical);
    if (contents->signal)
        put_signal(writer, contents->signal);
    put_statuses(writer, contents);
    if (contents->auxv.size > 0) {
        begin_note(writer, "CORE", NT_AUXV);
        put_bytes(writer, contents->auxv.bytes, contents->auxv.size);
        end_note(writer);
    }
    if (writer->arch->stub_feature)
        put_description(writer);
}

/* The size of the pieces that touch, from `*index` on, which goes past them. */
static size_t next_stretch(const struct excerpt *excerpt, size_t *index)
{
    uint64_t address = excerpt_piece(excerpt, *index)->address;
    size_t size = 0;
    while (*index < excerpt->pieces.count &&
           excerpt_piece(excerpt, *index)->address == address + size)
        size += excerpt_piece(excerpt, (*index)++)->size;
    return size;
}

/* NULL when out of memory. */
static uint8_t *make_file(const struct snapshot_contents *contents, struct span notes,
                          size_t segment_count, size_t *size)
{
    const struct arch *arch = contents->source->arch;
    const struct excerpt *excerpt = contents->excerpt;
    size_t offset = elf_header_size(arch) + segment_count * elf_segment_size(arch);
    *size = offset + notes.size;
    for (size_t i = 0; i < excerpt->pieces.count; i++)
        *size += excerpt_piece(excerpt, i)->size;
    uint8_t *bytes = calloc(*size, 1);
    if (!bytes)
        return NULL;
    struct elf_writer out = {bytes, arch};
    elf_put_header(&out, (Elf64_Ehdr){.e_type = ET_CORE,
                                      .e_flags = contents->elf_flags,
                                      .e_phnum = (Elf64_Half)segment_count});
    elf_put_segment(&out, (Elf64_Phdr){.p_type = PT_NOTE,
                                       .p_offset = offset,
                                       .p_filesz = notes.size,
                                       .p_align = NOTE_ALIGNMENT});
    memcpy(bytes + offset, notes.bytes, notes.size);
    offset += notes.size;
    for (size_t i = 0; i < excerpt->pieces.count;) {
        uint64_t address = excerpt_piece(excerpt, i)->address;
        size_t length = excerpt_read(excerpt, address, bytes + offset, next_stretch(excerpt, &i));
        elf_put_segment(&out, (Elf64_Phdr){.p_type = PT_LOAD,
                                           .p_flags = PF_R | PF_W,
                                           .p_offset = offset,
                                           .p_vaddr = address,
                                           .p_filesz = length,
                                           .p_memsz = length,
                                           .p_align = 1});
        offset += length;
    }
    return bytes;
}

uint8_t *snapshot_encode(const struct snapshot_contents *contents, size_t *size,
                         struct error *error)
{
    size_t segment_count = 1;
    for (size_t i = 0; i < contents->excerpt->pieces.count; segment_count++)
        next_stretch(contents->excerpt, &i);
    if (segment_count >= PN_XNUM) {
        error_set(error, ERROR_LIMIT, "the memory is in more than %d pieces", PN_XNUM - 2);
        return NULL;
    }
    struct writer notes = {.arch = contents->source->arch};
    uint8_t *note_bytes = NULL;
    if (text_stream_open(&notes.stream)) {
        put_notes(&notes, contents);
        note_bytes = (uint8_t *)text_stream_close(&notes.stream, true);
    }
    struct span held = {.bytes = note_bytes, .size = notes.size};
    uint8_t *bytes = note_bytes ? make_file(contents, held, segment_count, size) : NULL;
    free(note_bytes);
    if (!bytes)
        error_no_memory(error);
    return bytes;
}
