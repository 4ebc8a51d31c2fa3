/* Where registers lie in the `g` reply: worked out from a description, or told by the caller. */
#include "rsp/session.h"
#include "rsp/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { NAME_LIMIT = 32 };

struct slot {
    struct rsp_entry *entry;
};

static int compare_numbers(const void *left, const void *right)
{
    uint64_t a = ((const struct slot *)left)->entry->number;
    uint64_t b = ((const struct slot *)right)->entry->number;
    return (a > b) - (a < b);
}

/* Registers follow each other by number, and gaps in the numbering take no room. */
bool rsp_description_lay_out(struct rsp_description *description)
{
    struct slot *slots = calloc(description->entry_count + 1, sizeof *slots);
    if (!slots)
        return false;
    size_t count = 0, offset = 0;
    for (struct rsp_entry *entry = description->entries; entry != description->unread;
         entry = entry->next)
        if (entry->kind == RSP_ENTRY_REGISTER)
            slots[count++].entry = entry;
    qsort(slots, count, sizeof *slots, compare_numbers);
    for (size_t i = 0; i < count; i++) {
        struct rsp_entry *entry = slots[i].entry;
        if (!entry->has_offset)
            entry->offset = offset;
        entry->has_offset = true;
        offset = entry->offset + entry->size;
    }
    free(slots);
    description->laid_out = true;
    return true;
}

/* One word of a layout: "cpsr:4", "r0-r15:4" or "-:96". */
struct group {
    const char *name;
    int name_size; /* of a range, without the number */
    bool is_padding, is_range;
    size_t first, last, size;
};

static bool scan_decimal(const char **text, size_t limit, size_t *value)
{
    const char *start = *text;
    for (*value = 0; isdigit((unsigned char)**text) && *value <= limit; ++*text)
        *value = *value * 10 + (size_t)(**text - '0');
    return *text > start && *value <= limit;
}

static bool parse_range(const char **text, struct group *group)
{
    size_t stem = strcspn(*text, "0123456789-");
    group->name_size = (int)stem;
    *text += stem;
    if (!scan_decimal(text, RSP_ENTRY_LIMIT, &group->first) || !rsp_scan_prefix(text, "-") ||
        strncmp(*text, group->name, stem) != 0)
        return false;
    *text += stem;
    return scan_decimal(text, RSP_ENTRY_LIMIT, &group->last) && group->first <= group->last;
}

static bool parse_group(const char *text, size_t size, struct group *group)
{
    const char *end = text + size, *colon = memchr(text, ':', size);
    if (!colon || colon == text || colon - text > NAME_LIMIT)
        return false;
    *group = (struct group){.name = text, .name_size = (int)(colon - text)};
    group->is_padding = group->name_size == 1 && text[0] == '-';
    group->is_range = !group->is_padding && memchr(text, '-', (size_t)group->name_size);
    if (!group->is_range)
        text = colon;
    else if (!parse_range(&text, group))
        return false;
    return rsp_scan_prefix(&text, ":") &&
           scan_decimal(&text, RSP_REGISTER_SIZE_LIMIT, &group->size) && text == end;
}

struct layout {
    struct rsp_entry **place;
    size_t offset;
    uint64_t number;
    bool padded; /* padding hides how many registers it covers, and so the numbers after it */
};

static bool add_group(struct rsp_client *client, struct layout *layout, const struct group *group)
{
    if (group->is_padding) {
        layout->padded = true;
        layout->offset += group->size;
        return true;
    }
    for (size_t i = group->first; i <= group->last; i++) {
        char name[NAME_LIMIT + 24];
        int size = snprintf(name, sizeof name, "%.*s", group->name_size, group->name);
        if (group->is_range)
            snprintf(name + size, sizeof name - (size_t)size, "%zu", i);
        struct rsp_entry *entry =
            rsp_description_insert(client, &layout->place, RSP_ENTRY_REGISTER, name);
        if (!entry)
            return false;
        entry->has_number = !layout->padded;
        entry->number = layout->number++;
        entry->has_offset = true;
        entry->offset = layout->offset;
        entry->size = group->size;
        layout->offset += group->size;
    }
    return true;
}

bool rsp_assume_layout(struct rsp_client *client, const char *names)
{
    struct rsp_entry *entries = NULL;
    struct layout layout = {.place = &entries};
    struct group group;
    const char *word;
    for (size_t size; rsp_scan_item(&names, " ", &word, &size);)
        if (!parse_group(word, size, &group) || !add_group(client, &layout, &group))
            return false;
    for (struct rsp_cluster *cluster = &client->clusters.first; cluster; cluster = cluster->next) {
        if (!cluster->is_hidden) {
            cluster->description.entries = entries;
            cluster->description.unread = NULL;
        }
    }
    rsp_description_drop_wishes(client);
    return true;
}
