/* Whole walks over arbitrary registers, memory and code. The input is a scene. */
#include "tests/fuzz/support/scene.h"
#include "unwind/row_cache.h"
#include "unwind/walk.h"

#include <string.h>
#include <time.h>

enum { FRAME_LIMIT = 12 };

/* Only under libFuzzer, since the tests measure no time. */
static void check_pace(clock_t start)
{
#ifdef FUZZ_STEP_SECONDS
    require(clock() - start < FUZZ_STEP_SECONDS * CLOCKS_PER_SEC);
#endif
}

static void walk_scene(struct scene *scene, struct row_cache *rows, struct walk *walk)
{
    struct attempt attempt = {.arch = scene->arch, .view = &scene->view, .rows = rows};
    struct registers first;
    registers_of_thread(&first, scene->arch);
    if (scene->options & SCENE_SAVED) {
        registers_keep(&first, 0);
        registers_set(&first, scene->arch->pc, scene->registers[0]);
        registers_set(&first, scene->arch->sp, scene->registers[1]);
    }
    walk_init(walk, &first, false);
    while (!walk->ended && walk->count < FRAME_LIMIT) {
        clock_t start = clock();
        enum walk_status status = walk_advance(walk, &attempt, walk->count + 1);
        check_pace(start);
        /* A miss that asks for nothing new would make the server spin. */
        require(status == WALK_SATISFIED || (status == WALK_MISSED && scene_fetch(scene)));
    }
}

static void compare_frames(const struct frame *a, const struct frame *b)
{
    require(a->pc == b->pc && a->isa == b->isa && a->exact == b->exact && a->module == b->module);
    require(a->has_sp == b->has_sp && (!a->has_sp || a->sp == b->sp));
    require(a->kind == b->kind && a->method == b->method && a->guess == b->guess);
}

static void compare_walks(const struct arch *arch, const struct walk *a, const struct walk *b)
{
    require(a->count == b->count && a->ended == b->ended && a->cause_count == b->cause_count);
    for (size_t i = 0; i < a->count; i++) {
        const struct frame *frame = &a->frames[i];
        require(frame->pc == arch_wrap(arch, frame->pc));
        require(frame->kind == FRAME_CALL || frame->cause < a->cause_count);
        compare_frames(frame, &b->frames[i]);
    }
    for (size_t i = 0; i < a->cause_count; i++)
        require(strcmp(a->causes[i].name, b->causes[i].name) == 0 &&
                strcmp(a->causes[i].message, b->causes[i].message) == 0);
    if (a->ended)
        require(a->end.reason == b->end.reason && strcmp(a->end.message, b->end.message) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct scene scene;
    struct cursor input = cursor_over(bytes, size, false);
    if (!scene_take(&scene, &input))
        return 0;
    struct walk full, empty;
    struct row_cache rows = {0};
    walk_scene(&scene, NULL, &full);
    scene_empty_cache(&scene);
    walk_scene(&scene, &rows, &empty);
    compare_walks(scene.arch, &full, &empty);
    row_cache_clear(&rows);
    walk_free(&full);
    walk_free(&empty);
    scene_free(&scene);
    return 0;
}
