/* Shared by the guests. A comment "at FUNCTION" or "at FUNCTION.WHICH" marks a line that the tests
 * expect in a stack. */
#ifndef GUEST_H
#define GUEST_H

/* A function that keeps its frame and its name at any level of optimisation. */
#ifdef __clang__
#define FRAME __attribute__((noinline, disable_tail_calls))
#else
#define FRAME __attribute__((noipa, optimize("no-optimize-sibling-calls")))
#endif

#define INLINE static inline __attribute__((always_inline))

/* Keeps a store out of a delay slot, to which gcc for MIPS gives the branch's line. */
#ifdef __mips__
#define KEEP_LINE() __asm__ volatile("nop" ::: "memory")
#else
#define KEEP_LINE() ((void)0)
#endif

/* Yama lets only ancestors attach, and gdbserver is a sibling. Needs sys/prctl.h and unistd.h. */
#define ALLOW_ATTACH() prctl(PR_SET_PTRACER, getppid())

#endif
