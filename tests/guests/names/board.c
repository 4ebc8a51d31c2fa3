/* Cortex-M firmware that counts for ever in `rest`, which it reaches by a way that macros choose:
 *
 *   MIRROR   through the board's second view of its flash, at this distance; with LEAVES_MIRROR,
 *            `rest` is back at the address where it was linked; with IN_RAM, what is mirrored is
 * RAM ROM      through the routine at this address, which calls back OVERLAY  through the first or
 * the second overlay; with 3, through each in turn GROWN    directly, but a function near the start
 * is longer, and much code follows BALLAST  directly, and much code follows
 *
 * RETUNED changes one constant. */
#include "../guest.h"

#define AT(function, distance) ((void (*)(void))((unsigned long)(function) + (distance)))

#ifdef RETUNED
#define STRIDE 3
#else
#define STRIDE 2
#endif

__attribute__((aligned(8))) unsigned stack[256];
volatile unsigned count;

#ifdef BALLAST
/* The library is far larger than the program, as on most boards, and the pc is in it. */
#define STEP(n) count = count * (n) + ((n) ^ 0x55);
#define STEPS(n) STEP(n) STEP((n) + 3) STEP((n) + 7) STEP((n) + 13)
#define MANY_STEPS(n) STEPS(n) STEPS((n) + 17) STEPS((n) + 41) STEPS((n) + 67)
#define LIBRARY __attribute__((section(".text.library")))
#else
#define MANY_STEPS(n)
#define LIBRARY
#endif

LIBRARY FRAME void prepare(void){MANY_STEPS(3) MANY_STEPS(101) MANY_STEPS(211) MANY_STEPS(307)
                                     MANY_STEPS(401)}

LIBRARY FRAME void rest(void)
{
#if OVERLAY == 3
    for (int i = 0; i < 1000; i++)
#else
    for (;;)
#endif
        count++;
}

LIBRARY FRAME void finish(void)
{
    MANY_STEPS(503) MANY_STEPS(601) MANY_STEPS(701) MANY_STEPS(809) MANY_STEPS(907)
}

#ifdef OVERLAY
__attribute__((section(".sound"))) FRAME void play(void)
{
    volatile unsigned notes[12];
    notes[count & 7] = 1;
    rest(); /* at play */
    count = notes[2];
}

__attribute__((section(".picture"))) FRAME void draw(void)
{
    count = 7;
    rest(); /* at draw */
    count += 2;
}

/* The linker's names, which begin with underscores. */
extern const char sound[] __asm__("__load_start_sound"), sound_end[] __asm__("__load_stop_sound");
extern const char picture[] __asm__("__load_start_picture"), picture_end[] __asm__(
                                                                 "__load_stop_picture");
extern volatile char overlay_area[];

FRAME void load(const char *from, const char *end)
{
    for (volatile char *to = overlay_area; from < end;)
        *to++ = *from++;
}
#endif

#ifdef IN_RAM
__attribute__((section(".ram_code")))
#endif
FRAME void
inner(void)
{
#ifdef LEAVES_MIRROR
    void (*volatile linked)(void) = rest;
    linked();
#else
    rest();
#endif
    count += STRIDE;
}

FRAME void outer(void)
{
#if defined OVERLAY
    for (;;) {
        if (OVERLAY & 1) {
            load(sound, sound_end);
            play();
        }
        if (OVERLAY & 2) {
            load(picture, picture_end);
            draw();
        }
    }
#elif defined MIRROR
    AT(inner, MIRROR)();
#elif defined ROM
    ((void (*)(void (*)(void)))(ROM + 1))(inner);
#else
    inner();
#endif
    count++;
}

FRAME void tune(void)
{
#ifdef GROWN
    count = 1;
    count = 2;
    count = 3;
    __asm__(".balign 4");
#endif
}

FRAME void reset_handler(void)
{
#ifdef IN_RAM
    extern volatile char data_image[], data_start[], data_end[];
    for (int i = 0; i < data_end - data_start; i++)
        data_start[i] = data_image[i];
#endif
    outer();
    count++;
}

__attribute__((used, section(".vectors"))) void *const vectors[] = {stack + 256, reset_handler};
