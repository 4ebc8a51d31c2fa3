/* A small compressor: large tables on the stack, arrays of variable length, and callbacks. */
#include "../program.h"

struct sink {
    void (*put)(struct sink *, unsigned);
    unsigned long long check;
    int count;
};

struct match {
    int distance, length;
};

static void put_checked(struct sink *sink, unsigned value)
{
    sink->check = (sink->check << 5 | sink->check >> 59) ^ value;
    if (__builtin_expect(++sink->count == 7, 0))
        keep((long)sink->check);
}

APART static void put_number(struct sink *sink, unsigned value)
{
    if (value >= 4)
        put_number(sink, value >> 2);
    sink->put(sink, value & 3);
}

APART static struct match longest(const char *text, int at, int size)
{
    struct match best = {0, 0};
    for (int from = at > 8 ? at - 8 : 0; from < at; from++) {
        int length = 0;
        while (at + length < size && text[from + length] == text[at + length])
            length++;
        if (length > best.length)
            best = (struct match){at - from, length};
    }
    return best;
}

APART static void merge_sort(unsigned short *values, int count)
{
    if (count < 2)
        return;
    int half = count >> 1, left = 0, right = half;
    unsigned short merged[count];
    merge_sort(values, half);
    merge_sort(values + half, count - half);
    for (int i = 0; i < count; i++) {
        int is_left = right == count || (left < half && values[left] <= values[right]);
        merged[i] = values[is_left ? left++ : right++];
    }
    for (int i = 0; i < count; i++)
        values[i] = merged[i];
}

APART static void put_pairs(struct sink *sink, const char *text, int size)
{
    _Alignas(32) unsigned short counts[128 * 128];
    unsigned short *found = __builtin_alloca(size * sizeof *found);
    found[0] = 0;
    for (int i = 1; i < size; i++)
        counts[text[i - 1] * 128 + text[i]] = 0;
    for (int i = 1; i < size; i++)
        found[i] = ++counts[text[i - 1] * 128 + text[i]];
    merge_sort(found, size);
    put_number(sink, found[size - 1]);
}

APART static int pack(struct sink *sink, const char *text, int size)
{
    char window[9000];
    if (size == 0)
        return 0;
    for (int i = 0; i < size; i++)
        window[i] = text[i];
    for (int at = 0; at < size;) {
        struct match match = longest(window, at, size);
        put_number(sink, match.length < 2 ? window[at] : match.distance << 4 | match.length);
        at += match.length < 2 ? 1 : match.length;
    }
    put_pairs(sink, window, size);
    return opaque(sink->count);
}

void workload(void)
{
    struct sink sink = {put_checked, 1, 0};
    touch(&sink);
    keep(pack(&sink, "", opaque(0)) + pack(&sink, "abracadabra, abra", opaque(17)));
}
