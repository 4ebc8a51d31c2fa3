#include "rsp/registers.h"

#include "rsp/session.h"
#include "rsp/text.h"

#include <inttypes.h>
#include <string.h>

/* The reply to one `g` or `p`. */
struct value {
    struct value *next;
    struct rsp_bank *bank;
    uint64_t number;
    bool wanted, answered;
    size_t size; /* 0 if the stub gave none */
    uint8_t *bytes;
    uint8_t *unknown; /* nonzero for each byte that came as "xx"; NULL if none did */
};

/* One thread's registers. */
struct rsp_bank {
    struct rsp_bank *next, *next_wish;
    int64_t thread;
    bool wanted;
    bool gone; /* the stub would not select it */
    struct value block, *singles;
    struct value signal_info; /* it too is the selected thread's */
};

static struct rsp_bank *bank_of(struct rsp_client *client, int64_t thread)
{
    struct rsp_bank **bucket = &client->registers.banks[(uint64_t)thread % RSP_THREAD_BUCKETS];
    struct rsp_bank *bank = *bucket;
    while (bank && bank->thread != thread)
        bank = bank->next;
    if (!bank && (bank = arena_array(&client->this_stop, 1, sizeof *bank))) {
        *bank = (struct rsp_bank){
            .next = *bucket, .thread = thread, .block.bank = bank, .signal_info.bank = bank};
        *bucket = bank;
    }
    return bank;
}

static struct value *find_single(const struct rsp_bank *bank, uint64_t number)
{
    struct value *value = bank->singles;
    while (value && value->number != number)
        value = value->next;
    return value;
}

static struct value *add_single(struct rsp_client *client, struct rsp_bank *bank, uint64_t number)
{
    struct value *value = arena_array(&client->this_stop, 1, sizeof *value);
    if (value) {
        *value = (struct value){.next = bank->singles, .bank = bank, .number = number};
        bank->singles = value;
    }
    return value;
}

static bool store(struct rsp_client *client, struct value *value, const char *hex, size_t digits)
{
    size_t size = digits / 2;
    value->bytes = arena_array(&client->this_stop, 1, size);
    if (!value->bytes)
        return false;
    value->unknown = NULL;
    if (!rsp_decode_hex(hex, value->bytes, size) &&
        !(value->unknown = arena_array(&client->this_stop, 1, size)))
        return false;
    for (size_t i = 0; value->unknown && i < size; i++)
        value->unknown[i] = !rsp_decode_hex(hex + 2 * i, &value->bytes[i], 1);
    value->size = size;
    value->answered = true;
    return true;
}

bool rsp_registers_note_value(struct rsp_client *client, int64_t thread, uint64_t number,
                              const char *hex, size_t digits)
{
    struct rsp_bank *bank = bank_of(client, thread);
    struct value *value = bank ? add_single(client, bank, number) : NULL;
    return value && store(client, value, hex, digits);
}

bool rsp_registers_note_selected(struct rsp_client *client, int64_t thread)
{
    client->registers.selected = bank_of(client, thread);
    client->registers.stray_stops = client->exchange.stray_stops;
    return client->registers.selected;
}

bool rsp_read_through(struct rsp_client *client, int64_t thread)
{
    client->registers.reader = bank_of(client, thread);
    return client->registers.reader;
}

void rsp_registers_doubt_selection(struct rsp_registers *registers)
{
    registers->selected = NULL;
}

static enum rsp_datum wish(struct rsp_client *client, struct value *value)
{
    struct rsp_registers *registers = &client->registers;
    struct rsp_bank *bank = value->bank;
    if (bank->gone)
        return RSP_UNAVAILABLE;
    value->wanted = true;
    if (!bank->wanted) {
        bank->wanted = true;
        *(registers->wishes ? &registers->last_wish->next_wish : &registers->wishes) = bank;
        registers->last_wish = bank;
    }
    return RSP_MISSING;
}

static bool covers(const struct value *value, size_t offset, size_t size)
{
    return offset < value->size && size <= value->size - offset;
}

static enum rsp_datum extract(const struct value *value, size_t offset, size_t size,
                              struct rsp_bytes *bytes)
{
    if (!covers(value, offset, size) ||
        (value->unknown && memchr(value->unknown + offset, true, size)))
        return RSP_UNAVAILABLE;
    *bytes = (struct rsp_bytes){value->bytes + offset, size};
    return RSP_PRESENT;
}

enum rsp_datum rsp_peek_register(struct rsp_client *client, int64_t thread, const char *names,
                                 struct rsp_bytes *value)
{
    const struct rsp_entry *entry;
    enum rsp_datum described = rsp_description_find(client, thread, names, &entry);
    if (described == RSP_UNAVAILABLE)
        return rsp_monitor_registers_peek(client, names, value);
    if (described != RSP_PRESENT)
        return described;
    struct rsp_bank *bank = bank_of(client, thread);
    if (!bank)
        return rsp_wish_lacks_memory(client);

    /* A value of another size than described belongs to some other register. */
    struct value *single = entry->has_number ? find_single(bank, entry->number) : NULL;
    if (single && single->answered && single->size == entry->size)
        return extract(single, 0, entry->size, value);
    if (entry->has_offset && !bank->block.answered)
        return wish(client, &bank->block);
    if (entry->has_offset && covers(&bank->block, entry->offset, entry->size))
        return extract(&bank->block, entry->offset, entry->size, value);
    if (!entry->has_number || client->registers.lacks_p || (single && single->answered))
        return RSP_UNAVAILABLE;
    if (!single && !(single = add_single(client, bank, entry->number)))
        return rsp_wish_lacks_memory(client);
    return wish(client, single);
}

enum rsp_datum rsp_peek_register_block_size(struct rsp_client *client, int64_t thread, size_t *size)
{
    struct rsp_bank *bank = bank_of(client, thread);
    if (!bank)
        return rsp_wish_lacks_memory(client);
    if (!bank->block.answered)
        return wish(client, &bank->block);
    *size = bank->block.size;
    return *size ? RSP_PRESENT : RSP_UNAVAILABLE;
}

enum rsp_datum rsp_peek_signal_info(struct rsp_client *client, int64_t thread,
                                    struct rsp_bytes *info)
{
    /* qemu-user keeps one for all threads, and each that stops overwrites it. */
    if (!rsp_supports(client, "qXfer:siginfo:read+") || client->exchange.stray_stops > 0)
        return RSP_UNAVAILABLE;
    struct rsp_bank *bank = bank_of(client, thread);
    if (!bank)
        return rsp_wish_lacks_memory(client);
    if (!bank->signal_info.answered)
        return wish(client, &bank->signal_info);
    *info = (struct rsp_bytes){bank->signal_info.bytes, bank->signal_info.size};
    return info->size ? RSP_PRESENT : RSP_UNAVAILABLE;
}

enum rsp_datum rsp_registers_peek_selected_block(struct rsp_client *client, int64_t thread,
                                                 struct rsp_bytes *block)
{
    const struct rsp_registers *registers = &client->registers;
    struct rsp_bank *bank = bank_of(client, thread);
    if (!bank)
        return rsp_wish_lacks_memory(client);
    bool is_selected =
        client->threads.has_none ||
        (registers->selected == bank && registers->stray_stops == client->exchange.stray_stops);
    if (!is_selected || !bank->block.answered)
        return wish(client, &bank->block);
    return extract(&bank->block, 0, bank->block.size, block);
}

void rsp_registers_forget_thread(struct rsp_client *client, int64_t thread)
{
    struct rsp_bank *bank = bank_of(client, thread);
    if (bank) {
        bank->block = (struct value){.bank = bank};
        bank->singles = NULL;
    }
}

static bool take_selection(struct rsp_client *client, const struct rsp_request *request,
                           struct rsp_packet reply, struct rsp_error *error)
{
    struct rsp_bank *bank = request->subject;
    bank->gone = !rsp_is_ok(reply);
    /* A stub that cannot switch threads still shows the one that stopped. */
    if (reply.size == 0 && bank->thread == client->run.stop.thread)
        bank->gone = false;
    client->registers.selected = bank->gone ? NULL : bank;
    return !bank->gone || reply.size == 0 || rsp_is_error(reply) ||
           rsp_fail_reply(error, request->text, reply);
}

static bool take_value(struct rsp_client *client, const struct rsp_request *request,
                       struct rsp_packet reply, struct rsp_error *error)
{
    struct value *value = request->subject;
    if (value->bank->gone || client->registers.stray_stops != client->exchange.stray_stops)
        return true; /* these may be another thread's */
    if (reply.size == 0 && value != &value->bank->block)
        client->registers.lacks_p = true;
    if (rsp_is_error(reply))
        reply.size = 0;
    else if (reply.size % 2 || strspn(reply.text, "0123456789abcdefABCDEFx") != reply.size)
        return rsp_fail_reply(error, request->text, reply);
    return store(client, value, reply.text, reply.size) || rsp_fail_no_memory(error);
}

static bool take_signal_info(struct rsp_client *client, const struct rsp_request *request,
                             struct rsp_packet reply, struct rsp_error *error)
{
    struct value *value = request->subject;
    if (!value->bank->gone && (reply.text[0] == 'l' || reply.text[0] == 'm') &&
        rsp_unescape(&reply) && reply.size > 0) {
        value->bytes = (uint8_t *)arena_copy(&client->this_stop, reply.text + 1, reply.size - 1);
        if (!value->bytes)
            return rsp_fail_no_memory(error);
        value->size = reply.size - 1;
    }
    value->answered = true;
    return true;
}

static bool take_stopped(struct rsp_client *client, const struct rsp_request *request,
                         struct rsp_packet reply, struct rsp_error *error)
{
    struct rsp_bank *bank = client->registers.selected;
    if (!bank || rsp_is_error(reply))
        return true;
    struct rsp_request own = {.text = request->text, .subject = &bank->block};
    return take_value(client, &own, reply, error);
}

void rsp_registers_plan_stopped(struct rsp_batch *batch)
{
    rsp_batch_add(batch, take_stopped, NULL, "g");
}

static void plan_bank(struct rsp_bank *bank, struct rsp_batch *batch)
{
    if (bank->block.wanted)
        rsp_batch_add(batch, take_value, &bank->block, "g");
    if (bank->signal_info.wanted)
        rsp_batch_add(batch, take_signal_info, &bank->signal_info, RSP_SIGNAL_INFO_REQUEST);
    for (struct value *value = bank->singles; value; value = value->next)
        if (value->wanted)
            rsp_batch_add(batch, take_value, value, "p%" PRIx64, value->number);
}

static void plan_selection(struct rsp_client *client, struct rsp_bank *bank,
                           struct rsp_batch *batch)
{
    if (!client->threads.has_none)
        rsp_batch_add(batch, take_selection, bank, "Hg%s",
                      rsp_spell_thread(client, bank->thread).text);
}

void rsp_registers_plan_reader(struct rsp_client *client, const struct rsp_cluster *cluster,
                               struct rsp_batch *batch)
{
    struct rsp_bank *reader = client->registers.reader;
    if (!rsp_has_clusters(&client->clusters))
        return;
    if (!reader || rsp_cluster_of(client, reader->thread) != cluster)
        reader = bank_of(client, cluster->first_thread);
    rsp_registers_doubt_selection(&client->registers);
    if (reader)
        plan_selection(client, reader, batch);
    else
        batch->out_of_memory = true;
}

void rsp_registers_plan(struct rsp_client *client, struct rsp_batch *batch)
{
    struct rsp_registers *registers = &client->registers;
    if (registers->stray_stops != client->exchange.stray_stops)
        rsp_registers_doubt_selection(registers);
    registers->stray_stops = client->exchange.stray_stops;
    if (registers->selected)
        plan_bank(registers->selected, batch);
    const struct rsp_bank *last = registers->selected;
    for (struct rsp_bank *bank = registers->wishes; bank; bank = bank->next_wish) {
        if (bank == registers->selected)
            continue;
        plan_selection(client, bank, batch);
        plan_bank(bank, batch);
        last = bank;
    }
    if (client->memory.wishes && registers->reader && registers->reader != last &&
        !rsp_has_clusters(&client->clusters))
        plan_selection(client, registers->reader, batch);
}

void rsp_registers_drop_wishes(struct rsp_registers *registers)
{
    registers->of_monitor.wanted = false;
    while (registers->wishes) {
        struct rsp_bank *bank = registers->wishes;
        registers->wishes = bank->next_wish;
        bank->next_wish = NULL;
        bank->wanted = bank->block.wanted = bank->signal_info.wanted = false;
        for (struct value *value = bank->singles; value; value = value->next)
            value->wanted = false;
    }
}
