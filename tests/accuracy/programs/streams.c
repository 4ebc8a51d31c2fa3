/* Streams, with callbacks from inside stdio, and time. */
#define _GNU_SOURCE
#include "program.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static ssize_t count_bytes(void *total, const char *bytes, size_t size)
{
    touch(bytes);
    *(size_t *)total += size;
    return (ssize_t)size;
}

APART static void write_through_callback(const char *text)
{
    size_t total = 0;
    FILE *stream = fopencookie(&total, "w", (cookie_io_functions_t){.write = count_bytes});
    setvbuf(stream, NULL, _IOLBF, 0);
    fprintf(stream, "%s: %zu\n", text, strlen(text));
    fputs(text, stream);
    fclose(stream);
    keep((long)total);
}

APART static int parse(char *text)
{
    char name[16], *line = NULL;
    size_t size = 0;
    int number = 0;
    float ratio = 0;
    FILE *stream = fmemopen(text, strlen(text), "r");
    keep(fscanf(stream, "%15[a-z]=%i %f ", name, &number, &ratio));
    ungetc(fgetc(stream), stream);
    keep(getline(&line, &size, stream));
    fseek(stream, 2, SEEK_SET);
    keep(ftell(stream));
    free(line);
    fclose(stream);
    return number;
}

APART static void copy_zeros(void)
{
    char block[100];
    FILE *zeros = fopen("/dev/zero", "rb");
    fwrite(block, 1, fread(block, 1, sizeof block, zeros), stdout);
    fclose(zeros);
    fflush(stdout);
}

APART static void show_time(time_t when)
{
    char text[80];
    struct tm parts;
    strftime(text, sizeof text, "%a %e %b %Y %T %Z", localtime_r(&when, &parts));
    parts.tm_mday += 200;
    keep((long)mktime(&parts));
    write_through_callback(text);
}

void workload(void)
{
    char settings[] = "width=0x50 1.25\nthe rest\n";
    keep(parse(settings));
    copy_zeros();
    show_time(1700000000);
}
