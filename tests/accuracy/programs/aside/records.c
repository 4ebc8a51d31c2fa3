/* A table of records: hashing, obstacks, memory streams, addresses, and recovery by longjmp. */
#define _GNU_SOURCE
#include "../program.h"

#include <arpa/inet.h>
#include <obstack.h>
#include <search.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define obstack_chunk_alloc malloc
#define obstack_chunk_free free

struct record {
    char name[24];
    unsigned char address[16];
    long weight;
};

static jmp_buf bad_line;

APART static struct record read_record(const char *line)
{
    struct record record;
    char address[48];
    if (sscanf(line, "%23s %47s", record.name, address) != 2)
        longjmp(bad_line, 1);
    if (inet_pton(AF_INET6, address, record.address) != 1)
        longjmp(bad_line, 2);
    record.weight = random() % 100;
    return record;
}

APART static int load(struct obstack *store, const char *line)
{
    if (setjmp(bad_line))
        return 0;
    struct record record = read_record(line);
    struct record *kept = obstack_copy(store, &record, sizeof record);
    return hsearch((ENTRY){kept->name, kept}, ENTER) != NULL;
}

static int by_version(const void *left, const void *right, void *count)
{
    ++*(int *)count;
    return strverscmp(((const struct record *)left)->name, ((const struct record *)right)->name);
}

APART static void list(struct record *records, size_t count)
{
    char *text, address[48];
    size_t size;
    int comparisons = 0;
    FILE *stream = open_memstream(&text, &size);
    qsort_r(records, count, sizeof *records, by_version, &comparisons);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%-10s%s %lo\n", records[i].name,
                inet_ntop(AF_INET6, records[i].address, address, sizeof address),
                records[i].weight);
    fclose(stream);
    keep((long)size + comparisons);
    free(text);
}

void workload(void)
{
    static const char *const lines[] = {"node10 2001:db8::1", "lonely", "node9 ::ffff:192.0.2.7",
                                        "node2 nonsense"};
    struct obstack store;
    struct record copies[2];
    obstack_init(&store);
    hcreate(8);
    for (size_t i = 0; i < COUNT(lines); i++)
        keep(load(&store, lines[i]));
    for (int i = 0; i < 2; i++)
        copies[i] = *(struct record *)hsearch((ENTRY){i ? "node9" : "node10", NULL}, FIND)->data;
    list(copies, COUNT(copies));
    hdestroy();
    obstack_free(&store, NULL);
}
