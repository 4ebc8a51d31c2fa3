#include "rsp/habits.h"

#include "rsp/session.h"

/* Each byte costs the stub time, so what was read is widened only to whole lines. */
enum { PAGE = 2048, LINE = 64, STOPS_KEPT = 4 };

static void note_part(struct rsp_habits *habits, uint64_t start, uint64_t end)
{
    struct rsp_habit *habit = habits->items, *last = habit + habits->count;
    while (habit < last && habit->start / PAGE != start / PAGE)
        habit++;
    if (habit == habits->items + RSP_HABIT_LIMIT)
        return;
    if (habit == last)
        habits->items[habits->count++] = (struct rsp_habit){.start = start, .end = end};
    habit->start = start < habit->start ? start : habit->start;
    habit->end = end > habit->end ? end : habit->end;
    habit->stop = habits->stop;
}

void rsp_habits_note(struct rsp_habits *habits, uint64_t address, size_t size)
{
    uint64_t start = address - address % LINE, end = (address + size + LINE - 1) / LINE * LINE;
    for (uint64_t next; habits->stop > 0 && start < end; start = next) {
        next = start - start % PAGE + PAGE;
        note_part(habits, start, next < end ? next : end);
    }
}

void rsp_anticipate_physical(struct rsp_client *client)
{
    struct rsp_habits *habits = &client->physical.habits;
    size_t kept = 0;
    habits->stop++;
    for (size_t i = 0; i < habits->count; i++) {
        struct rsp_habit habit = habits->items[i];
        uint8_t bytes[PAGE];
        if (habits->stop - habit.stop > STOPS_KEPT)
            continue;
        rsp_peek_physical(client, habit.start, bytes, (size_t)(habit.end - habit.start), true);
        habits->items[kept++] = habit;
    }
    habits->count = kept;
}
