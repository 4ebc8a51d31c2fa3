#include "server/cli/option_readers.h"

#include "arch/registry.h"
#include "server/base/json.h"
#include "server/base/quantity.h"
#include "server/cli/options.h"
#include "server/profile/formats.h"
#include "server/profile/recorder.h"

#include <string.h>

const char *read_flag(const char *text, void *field)
{
    (void)text;
    *(bool *)field = true;
    return NULL;
}

const char *read_text(const char *text, void *field)
{
    *(const char **)field = text;
    return *text ? NULL : "a value that is not empty";
}

const char *read_list(const char *text, void *field)
{
    struct word_list *list = field;
    return read_text(text, &list->words[list->count++]);
}

const char *read_arch(const char *text, void *field)
{
    *(const char **)field = text;
    return arch_by_name(text) ? NULL : "a processor that 'farstack --version' lists";
}

const char *read_seconds(const char *text, void *field)
{
    return parse_duration(text, field) ? NULL : DURATION_FORMS;
}

const char *read_frame_count(const char *text, void *field)
{
    uint64_t count;
    if (!parse_address(text, &count) || count < 1 || count > FRAME_LIMIT)
        return "a number from 1 to 1000000";
    *(size_t *)field = (size_t)count;
    return NULL;
}

/* Reads a number that may have a minus sign: kgdb's CPUs are threads -2, -3 and so on. */
const char *read_id(const char *text, void *field)
{
    bool negative = *text == '-';
    uint64_t size;
    if (!parse_address(text + negative, &size) || size > INT64_MAX)
        return "a thread's number";
    *(struct optional_id *)field =
        (struct optional_id){.given = true, .value = negative ? -(int64_t)size : (int64_t)size};
    return NULL;
}

const char *read_baud(const char *text, void *field)
{
    uint64_t baud;
    if (!parse_address(text, &baud) || baud < 1 || baud > INT32_MAX)
        return "bits a second, such as 115200";
    *(unsigned *)field = (unsigned)baud;
    return NULL;
}

const char *read_rate(const char *text, void *field)
{
    uint64_t rate;
    if (!parse_rate(text, &rate) || rate < 1 || rate > RATE_LIMIT)
        return "a whole number from 1 to 10000";
    *(unsigned *)field = (unsigned)rate;
    return NULL;
}

const char *read_profile_path(const char *text, void *field)
{
    *(const char **)field = text;
    return profile_writer_for(text)
               ? NULL
               : "a name that ends in .txt, .svg, .folded or .json, or - for the table";
}

const char *read_range(const char *text, void *field)
{
    struct range_list *list = field;
    struct address_range *range = &list->ranges[list->count++];
    char start[32];
    size_t length = strcspn(text, "-+");
    snprintf(start, sizeof start, "%.*s", (int)length, text);
    bool valid = text[length] && length < sizeof start && parse_size(start, &range->start) &&
                 parse_size(text + length + 1, &range->end);
    if (valid && text[length] == '+')
        range->end += range->start;
    return valid && range->start < range->end
               ? NULL
               : "two rising addresses or a start and a size, as in 0x20000000-0x20010000 or "
                 "0x20000000+64K";
}

/* Gives the value, or NULL if either side is missing. */
static const char *split_pair(const char *text, struct pair_list *list, const char **key)
{
    size_t length = strcspn(text, "=");
    if (length == 0 || !text[length] || !text[length + 1])
        return NULL;
    *key = memcpy(list->keys_end, text, length);
    list->keys_end += length + 1;
    return text + length + 1;
}

const char *read_mapping(const char *text, void *field)
{
    struct pair_list *list = field;
    struct path_mapping *mapping = (struct path_mapping *)list->pairs + list->count++;
    mapping->to = split_pair(text, list, &mapping->from);
    return mapping->to ? NULL : "two directories, as in /build=/home/me/src";
}

const char *read_register(const char *text, void *field)
{
    struct pair_list *list = field;
    struct named_value *named = (struct named_value *)list->pairs + list->count++;
    const char *value = split_pair(text, list, &named->name);
    return value && parse_address(value, &named->value)
               ? NULL
               : "a register and a number, as in psp=0x20001000";
}
