#include "arch/x86/x86.h"
#include "tests/unit/support/instruction_text.h"
#include "tests/unit/support/unit.h"

#define X86_64(hex, text) assert_string_equal(decoded_text(&arch_x86_64, 0, 0, hex), text)
#define I386(hex, text) assert_string_equal(decoded_text(&arch_i386, 0, 0, hex), text)

static void frames(void **state)
{
    X86_64("55", "rsp=rsp-8; [rsp]:8=rbp");                               /* push %rbp */
    X86_64("54", "tmp=rsp; rsp=rsp-8; [rsp]:8=tmp");                      /* push %rsp */
    X86_64("6a 01", "tmp=1; rsp=rsp-8; [rsp]:8=tmp");                     /* push $1 */
    X86_64("ff 74 24 08", "tmp=[rsp+8]:8; rsp=rsp-8; [rsp]:8=tmp");       /* push 8(%rsp) */
    X86_64("41 5c", "r12=[rsp]:8; rsp=rsp+8");                            /* pop %r12 */
    X86_64("5c", "rsp=[rsp]:8");                                          /* pop %rsp */
    X86_64("8f 44 24 08", "tmp=[rsp]:8; rsp=rsp+8; [rsp+8]:8=tmp");       /* pop 8(%rsp) */
    X86_64("9c", "rsp=rsp-8; [rsp]:8=?");                                 /* pushf */
    X86_64("48 89 e5", "rbp=rsp");                                        /* mov %rsp,%rbp */
    X86_64("48 83 ec 18", "rsp=rsp-24");                                  /* sub $24,%rsp */
    X86_64("48 29 c4", "rsp=rsp-rax");                                    /* sub %rax,%rsp */
    X86_64("48 83 e4 e0", "rsp=rsp&-32");                                 /* and $-32,%rsp */
    X86_64("48 8d 65 f0", "rsp=rbp-16");                                  /* lea -16(%rbp),%rsp */
    X86_64("48 89 5c 24 08", "[rsp+8]:8=rbx");                            /* mov %rbx,8(%rsp) */
    X86_64("48 8b 5c 24 08", "rbx=[rsp+8]:8");                            /* mov 8(%rsp),%rbx */
    X86_64("c9", "rsp=rbp; rbp=[rsp]:8; rsp=rsp+8");                      /* leave */
    X86_64("c8 20 00 00", "rsp=rsp-8; [rsp]:8=rbp; rbp=rsp; rsp=rsp-32"); /* enter $32,$0 */
    I386("53", "esp=esp-4; [esp]:4=ebx");                                 /* push %ebx */
    I386("ff 71 fc", "tmp=[ecx-4]:4; esp=esp-4; [esp]:4=tmp");            /* push -4(%ecx) */
    I386("8d 4c 24 04", "ecx=esp+4");                                     /* lea 4(%esp),%ecx */
    I386("87 04 24", "tmp=[esp]:4; [esp]:4=eax; eax=tmp");                /* xchg %eax,(%esp) */
    I386("8b 1c 24", "ebx=[esp]:4");                                      /* mov (%esp),%ebx */
    I386("c9", "esp=ebp; ebp=[esp]:4; esp=esp+4");                        /* leave */
}

static void constants_and_probes(void **state)
{
    X86_64("b8 00 00 00 80", "rax=0x80000000");           /* mov $0x80000000,%eax */
    X86_64("48 8d 35 10 00 00 00", "rsi=4119");           /* lea 16(%rip),%rsi */
    X86_64("4c 8d 9c 24 00 00 fe ff", "r11=rsp-0x20000"); /* lea -0x20000(%rsp),%r11 */
    X86_64("4c 39 dc", "compare rsp,r11");                /* cmp %r11,%rsp */
    X86_64("48 83 0c 24 00", "nothing");                  /* orq $0,(%rsp) */
    X86_64("48 83 0c 24 01", "[rsp]:8=?");                /* orq $1,(%rsp) */
}

static void other_results(void **state)
{
    X86_64("89 fb", "clobber rbx");                      /* mov %edi,%ebx */
    X86_64("b7 01", "clobber rbx");                      /* mov $1,%bh */
    X86_64("64 48 8b 04 25 28 00 00 00", "clobber rax"); /* mov %fs:40,%rax */
    X86_64("48 8b 1c c8", "clobber rbx");                /* mov (%rax,%rcx,8),%rbx */
    X86_64("48 0f 44 e8", "clobber rbp");                /* cmove %rax,%rbp */
    X86_64("0f a2", "clobber rax,rdx,rcx,rbx");          /* cpuid */
    X86_64("f3 a4", "clobber rcx,rsi,rdi");              /* rep movsb */
    X86_64("0f 29 44 24 10", "[rsp+16]:16=?");           /* movaps %xmm0,16(%rsp) */
    X86_64("c4 c1 f9 7e c5", "clobber r13");             /* vmovq %xmm0,%r13 */
    X86_64("0f 05", "clobber rax,rcx,r11");              /* syscall */
    X86_64("f3 0f 1e fa", "nothing");                    /* endbr64 */
    I386("cd 80", "clobber eax");                        /* int $0x80 */
}

static void flow(void **state)
{
    X86_64("c3", "rip=[rsp]:8; rsp=rsp+8; return");            /* ret */
    X86_64("f3 c3", "rip=[rsp]:8; rsp=rsp+8; return");         /* repz ret */
    X86_64("e8 1b 00 00 00", "call 0x1020");                   /* call .+32 */
    X86_64("ff 50 08", "rip=[rax+8]:8; call indirect");        /* call *8(%rax) */
    X86_64("eb 0e", "jump 0x1010");                            /* jmp .+16 */
    X86_64("75 ee", "if: jump 0xff0");                         /* jne .-16 */
    X86_64("e2 fe", "if: clobber rcx; jump 0x1000");           /* loop . */
    X86_64("ff e0", "rip=rax; indirect");                      /* jmp *%rax */
    X86_64("3e ff e0", "rip=rax; switch");                     /* notrack jmp *%rax */
    X86_64("f2 ff 25 10 00 00 00", "rip=[4119]:8; tail call"); /* bnd jmp *16(%rip) */
    X86_64("48 cf", "trap return");                            /* iretq */
    X86_64("0f 0b", "stop");                                   /* ud2 */
    X86_64("f4", "stop");                                      /* hlt */
    I386("c2 04 00", "eip=[esp]:4; esp=esp+8; return");        /* ret $4 */
    I386("ff a3 00 01 00 00", "eip=[ebx+256]:4; tail call");   /* jmp *0x100(%ebx) */
    I386("ff 24 85 00 01 00 00", "indirect");                  /* jmp *0x100(,%eax,4) */
    I386("e9 fb df ff ff", "jump 0xfffff000");                 /* jmp .-0x2000 */
}

static void reading_the_pc_is_no_call(void **state)
{
    I386("e8 00 00 00 00 5b", "tmp=4101; esp=esp-4; [esp]:4=tmp; size 5"); /* call .+5; pop %ebx */
    I386("e8 00 00 00 00 55", "call 0x1005; size 5");                      /* call .+5; push %ebp */
}

static void padding(void **state)
{
    X86_64("90", "padding");             /* nop */
    X86_64("66 90", "padding");          /* xchg %ax,%ax */
    X86_64("0f 1f 44 00 01", "padding"); /* nopl 1(%rax,%rax) */
    X86_64("cc", "stop; padding");       /* int3 */
    X86_64("89 f6", "clobber rsi");      /* mov %esi,%esi */
    I386("89 f6", "padding");            /* mov %esi,%esi */
    I386("8d 74 26 00", "padding");      /* lea 0(%esi,%eiz),%esi */
}

static void data_stops(void **state)
{
    X86_64("06", "stop");
    X86_64("00 00", "stop; size 1");
    X86_64("e8 00", "stop; size 1"); /* cut short */
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames),
        cmocka_unit_test(constants_and_probes),
        cmocka_unit_test(other_results),
        cmocka_unit_test(flow),
        cmocka_unit_test(reading_the_pc_is_no_call),
        cmocka_unit_test(padding),
        cmocka_unit_test(data_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
