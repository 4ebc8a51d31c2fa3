/* QEMU keeps what it knows of the program in variables of main(). If the first thread ends before
 * the others, the C library writes over those, and at a crash QEMU calls through the remains and is
 * gone before it can be held. So we keep a copy of that frame, and put it back. */
#ifndef SERVER_HELD_MAIN_FRAME_H
#define SERVER_HELD_MAIN_FRAME_H

#include <stdint.h>
#include <sys/types.h>

enum { MAIN_FRAME_LIMIT = 8 << 10 };

/* Starts out zeroed. */
struct main_frame {
    pid_t process; /* 0 unless there is a copy */
    int memory;    /* it stays with that program, and takes no write after an exec */
    uint64_t address;
    size_t size;
    double saved_at, next_look;
    uint8_t bytes[MAIN_FRAME_LIMIT];
};

/* For an emulator that has loaded its program, and waits in a call below main(). `address` is that
 * of one of the call's variables. */
void main_frame_save(struct main_frame *frame, pid_t process, uint64_t address);

/* Puts it back if the first thread has ended. Gives the time of the next look, or FOREVER. */
double main_frame_guard(struct main_frame *frame);

#endif
