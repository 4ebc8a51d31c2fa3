/* Images from files, and the registry through which they are shared. */
#include "unwind/elf/failure.h"
#include "unwind/elf/generated.h"
#include "unwind/elf/overlays.h"
#include "unwind/elf/private.h"
#include "unwind/tables/dwarf/cfi.h"
#include "unwind/tables/sframe.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

static pthread_mutex_t registry_lock = PTHREAD_MUTEX_INITIALIZER;
static struct image *registry;

static struct span fetch_from_file(void *context, uint64_t address, uint64_t size)
{
    struct span span = contents_bytes_at(context, address);
    if (span.size > size)
        span.size = (size_t)size;
    return span;
}

/* Sections give exact sizes, but they may have been stripped. */
static struct span find_table(const struct elf_file *file, const Elf64_Shdr *section,
                              uint32_t segment_type)
{
    return section ? elf_file_section_bytes(file, section)
                   : elf_file_segment_bytes(file, elf_file_segment(file, segment_type));
}

static void locate_tables(struct image *image)
{
    const struct elf_file *file = &image->file;
    image->eh_frame_header =
        find_table(file, elf_file_section(file, ".eh_frame_hdr"), PT_GNU_EH_FRAME);
    image->eh_frame = elf_file_section_bytes(file, elf_file_section(file, ".eh_frame"));
    uint64_t address;
    if (!image->eh_frame.size && !file->section_names.size &&
        cfi_frames_address(image->eh_frame_header, file->word_size, file->big_endian, &address))
        image->eh_frame = contents_bytes_at(&image->contents, address);
    uint32_t exidx = image->abi->exidx_type;
    if (exidx)
        image->contents.exidx = find_table(file, elf_file_section_of_type(file, exidx), exidx);
    image->contents.sframe =
        find_table(file, elf_file_section(file, ".sframe"), SFRAME_SEGMENT_TYPE);
    if (image->abi->pdr)
        image->pdr = elf_file_section_bytes(file, elf_file_section(file, ".pdr"));

    image->dynamic_symbols = symbol_table_by_section(file, SHT_DYNSYM);
    if (!image->dynamic_symbols.entries.size)
        image->dynamic_symbols =
            symbol_table_by_segment(file, 0, UINT64_MAX, fetch_from_file, &image->contents);
}

/* These are copied so that they say what was opened, whatever becomes of the file. */
static bool copy_identity(struct image *image)
{
    const struct elf_file *file = &image->file;
    struct span id = elf_file_build_id(file, &image->info.build_id_loaded);
    if (id.size) {
        uint8_t *copy = image_allocate(image, id.size);
        if (!copy)
            return false;
        image->info.build_id = (struct span){memcpy(copy, id.bytes, id.size), id.size, id.address};
    }
    const char *interpreter =
        string_at(elf_file_segment_bytes(file, elf_file_segment(file, PT_INTERP)), 0);
    if (!*interpreter)
        return true;
    image->info.interpreter = image_copy_string(image, interpreter, strlen(interpreter));
    return image->info.interpreter != NULL;
}

static void survey_code(struct image *image)
{
    const struct elf_file *file = &image->file;
    struct span *first = &image->info.first_code;
    for (size_t i = 0; i < file->section_count; i++) {
        struct span code = elf_file_section_bytes(file, &file->sections[i]);
        if (file->sections[i].sh_flags & SHF_EXECINSTR && code.size &&
            contents_segment_at(&image->contents, code.address) ==
                contents_segment_at(&image->contents, image->contents.entry) &&
            (!first->size || code.address < first->address))
            *first = code;
    }
    const Elf64_Shdr *constants = elf_file_section(file, ".rodata");
    if (constants && !(constants->sh_flags & SHF_EXECINSTR))
        image->contents.constants = elf_file_section_bytes(file, constants);
    image->may_drop_twins = elf_file_section(file, ".note.gnu.gold-version") != NULL;
    struct span dynamic = elf_file_segment_bytes(file, elf_file_segment(file, PT_DYNAMIC));
    struct cursor entries = cursor_over(dynamic.bytes, dynamic.size, file->big_endian);
    for (uint64_t tag; (tag = cursor_uint(&entries, file->word_size)) != DT_NULL;) {
        uint64_t value = cursor_uint(&entries, file->word_size);
        image->info.relocates_code |= tag == DT_TEXTREL || (tag == DT_FLAGS && value & DF_TEXTREL);
    }
}

/* The sections and segments of a debug file are all there, but empty. */
static void survey_kind(struct image *image)
{
    const struct elf_file *file = &image->file;
    bool has_code = false, lacks_code = false, is_run = false, defines_versions = false;
    for (size_t i = 0; i < file->section_count; i++) {
        const Elf64_Shdr *each = &file->sections[i];
        if (each->sh_flags & SHF_EXECINSTR && each->sh_size)
            *(each->sh_type == SHT_NOBITS ? &lacks_code : &has_code) = true;
        defines_versions |=
            strcmp(string_at(file->section_names, each->sh_name), ".gnu.version_d") == 0;
    }
    for (size_t i = 0; i < file->segment_count; i++)
        is_run |= file->segments[i].p_type == PT_INTERP;
    image->info.is_debug_only = lacks_code && !has_code;
    /* The C library can be run too. */
    image->info.is_program = !image->info.movable || (is_run && !defines_versions);
}

static bool load(struct image *image, const char *path, struct image_error *error)
{
    if (!image_lay_out(image, path, error))
        return false;
    if (!copy_identity(image) || (!image->is_generated && !overlays_separate(image)))
        return fail_no_memory(error);
    if (elf_file_cut_short(&image->file))
        image_warn(image, "%s is truncated or damaged; copy or build it again", path);
    struct symbol entry;
    if (image_code_address(image, image->info.header_entry, &entry))
        image->contents.entry = entry.address;
    locate_tables(image);
    survey_code(image);
    survey_kind(image);
    return true;
}

static bool same_time(struct timespec a, struct timespec b)
{
    return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

static bool same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           same_time(a->st_mtim, b->st_mtim) && same_time(a->st_ctim, b->st_ctim);
}

static bool same_search(const struct image_search *a, const struct image_search *b)
{
    if (a->find_arch != b->find_arch || a->debug_dir_count != b->debug_dir_count ||
        strcmp(a->sysroot ? a->sysroot : "", b->sysroot ? b->sysroot : "") != 0)
        return false;
    for (size_t i = 0; i < a->debug_dir_count; i++) {
        if (strcmp(a->debug_dirs[i], b->debug_dirs[i]) != 0)
            return false;
    }
    return true;
}

bool image_is_for(const struct image *image, const char *path, const struct image_search *search)
{
    return image->info.path && strcmp(image->info.path, path) == 0 &&
           same_search(&image->search, search);
}

/* File times move in ticks, so a file changed this recently may change again and look the same. */
static bool is_settled(const struct stat *status)
{
    const double tick_seconds = status->st_ctim.tv_nsec ? 0.02 : 2;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double age = difftime(now.tv_sec, status->st_ctim.tv_sec) +
                 (double)(now.tv_nsec - status->st_ctim.tv_nsec) / 1e9;
    return age > tick_seconds || age < -tick_seconds;
}

/* Gives a reference to the registered image that fits. If none does, `fresh` (which may be NULL)
 * becomes that image. */
static struct image *share(const char *path, const struct stat *status,
                           const struct image_search *search, struct image *fresh)
{
    pthread_mutex_lock(&registry_lock);
    struct image *image = registry;
    while (image && (image->rewritten || !same_file(&image->file.mapping.status, status) ||
                     !image_is_for(image, path, search)))
        image = image->next;
    if (image) {
        image->references++;
    } else if (fresh) {
        fresh->next = registry;
        image = registry = fresh;
    }
    pthread_mutex_unlock(&registry_lock);
    return image;
}

struct image *image_open(const char *path, const struct image_search *search,
                         struct image_error *error)
{
    static const struct image_search usual_places;
    search = search ? search : &usual_places;
    struct stat status;
    if (!mapping_stat(path, &status, error))
        return NULL;
    struct image *image = share(path, &status, search, NULL);
    if (image && image_intact(image))
        return image;
    image_release(image);

    bool settled = is_settled(&status);
    struct image *fresh = image_new(search);
    if (!fresh) {
        fail_no_memory(error);
        return NULL;
    }
    if (!elf_file_open(&fresh->file, path, error) || !load(fresh, path, error)) {
        image_free(fresh);
        return NULL;
    }
    image = settled ? share(path, &status, search, fresh) : fresh;
    if (image != fresh)
        image_free(fresh);
    return image;
}

static struct image *adopt(const char *name, uint8_t *bytes, size_t size, bool is_generated,
                           const struct image_search *search, struct image_error *error)
{
    struct image *image = image_new(search);
    if (!image) {
        free(bytes);
        fail_no_memory(error);
        return NULL;
    }
    image->is_generated = is_generated;
    if (elf_file_adopt(&image->file, name, bytes, size, error) &&
        (!is_generated || generated_link(image) || fail_no_memory(error)) &&
        load(image, name, error))
        return image;
    image_free(image);
    return NULL;
}

struct image *image_from_bytes(const char *name, uint8_t *bytes, size_t size,
                               const struct image_search *search, struct image_error *error)
{
    return adopt(name, bytes, size, false, search, error);
}

struct image *image_from_generated(uint8_t *bytes, size_t size, const struct image_search *search,
                                   struct image_error *error)
{
    return adopt("a JIT compiler's object", bytes, size, true, search, error);
}

struct image *image_retain(struct image *image)
{
    pthread_mutex_lock(&registry_lock);
    image->references++;
    pthread_mutex_unlock(&registry_lock);
    return image;
}

void image_release(struct image *image)
{
    if (!image)
        return;
    pthread_mutex_lock(&registry_lock);
    bool last = --image->references == 0;
    for (struct image **link = &registry; last && *link; link = &(*link)->next) {
        if (*link == image) {
            *link = image->next;
            break;
        }
    }
    pthread_mutex_unlock(&registry_lock);
    if (last)
        image_free(image);
}
