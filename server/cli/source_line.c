#include "server/cli/source_line.h"

#include "server/base/path.h"
#include "server/base/utf8.h"
#include "unwind/arch.h"

#include <ctype.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FILE_SIZE_LIMIT = 64 << 20 };

/* Unlike a FILE it allocates nothing, so a lack of memory cannot change the report. */
struct reader {
    int fd;
    size_t at, size, total;
    unsigned char bytes[4096];
};

/* EOF at the end, and past the limit. */
static int next_byte(struct reader *reader)
{
    if (reader->at == reader->size) {
        ssize_t size = read(reader->fd, reader->bytes, sizeof reader->bytes);
        if (size <= 0 || (reader->total += (size_t)size) > FILE_SIZE_LIMIT)
            return EOF;
        reader->size = (size_t)size;
        reader->at = 0;
    }
    return reader->bytes[reader->at++];
}

/* Opening a device may act on it. The files of /proc have no size. */
static int open_source(const char *path, struct stat *status)
{
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && status->st_size > 0
               ? open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)
               : -1;
}

/* A file names the path, so it may lead to a key or to passwords. */
static bool is_named_as_source(const char *path)
{
    static const char endings[] =
        "c h cc cp cpp cxx c++ hh hpp hxx h++ inc inl ipp tcc tpp def s sx asm "
        "rs go d zig adb ads f f90 f95 f03 for m mm cu ino y l nim pas swift";
    char ending[8] = "";
    const char *dot = strrchr(path_base_name(path), '.');
    for (size_t i = 0; dot && dot[i + 1] && i + 1 < sizeof ending; i++)
        ending[i] = (char)tolower((unsigned char)dot[i + 1]);
    return word_list_has(endings, ending);
}

static bool read_line(struct reader *reader, unsigned number, char *text)
{
    size_t size = 0;
    int next = 1;
    while (number > 1 && next > 0)
        number -= (next = next_byte(reader)) == '\n';
    while (number == 1 && size <= QUOTED_SIZE && (next = next_byte(reader)) > 0 && next != '\n') {
        if (size > 0 || !isspace(next))
            text[size++] = (char)(next == '\t' ? ' ' : next);
    }
    if (size > QUOTED_SIZE) {
        while (--size > 0 && (text[size] & 0xc0) == 0x80)
            continue; /* to the start of a character */
        memcpy(text + size, "...", strlen("..."));
        size += strlen("...");
    }
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    text[size] = '\0';
    return size > 0 && next != '\0';
}

static bool is_newer(const struct stat *source, const char *module, const char *const *programs)
{
    struct stat built;
    for (; module && *programs; programs++) {
        if (strcmp(path_base_name(*programs), module) == 0 && stat(*programs, &built) == 0)
            return source->st_mtime > built.st_mtime;
    }
    return false;
}

bool source_line_read(const struct named_code *code, const char *const *programs,
                      struct source_line *line)
{
    struct stat status;
    bool is_known = code->file && code->line && is_named_as_source(code->file);
    struct reader reader = {.fd = is_known ? open_source(code->file, &status) : -1};
    if (reader.fd < 0)
        return false;
    char raw[QUOTED_SIZE + sizeof "..."];
    bool is_read = read_line(&reader, code->line, raw);
    utf8_mend(line->text, raw);
    close(reader.fd);
    line->is_newer = is_newer(&status, code->module, programs);
    return is_read;
}
