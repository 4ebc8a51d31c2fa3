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

/* Opening a device may act on it. Those of /proc have no size. */
static FILE *open_source(const char *path, struct stat *status)
{
    if (stat(path, status) != 0 || !S_ISREG(status->st_mode) || status->st_size == 0 ||
        status->st_size > FILE_SIZE_LIMIT)
        return NULL;
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (fd >= 0 && !file)
        close(fd);
    return file;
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

static bool read_line(FILE *file, unsigned number, char *text)
{
    size_t size = 0;
    int next = 1;
    for (size_t read = 0; number > 1 && next > 0 && read < FILE_SIZE_LIMIT; read++)
        number -= (next = getc(file)) == '\n';
    for (size_t read = 0; number == 1 && size <= QUOTED_SIZE && read < FILE_SIZE_LIMIT &&
                          (next = getc(file)) > 0 && next != '\n';
         read++) {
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
    FILE *file = code->file && code->line && is_named_as_source(code->file)
                     ? open_source(code->file, &status)
                     : NULL;
    if (!file)
        return false;
    char raw[QUOTED_SIZE + sizeof "..."];
    bool is_read = read_line(file, code->line, raw);
    utf8_mend(line->text, raw);
    fclose(file);
    line->is_newer = is_newer(&status, code->module, programs);
    return is_read;
}
