/* Ten thousand signals a second, or one every so many microseconds, into code that keeps values
 * everywhere that it can. */
#include "check.h"

extern char torture_start[], torture_end[], __executable_start[], etext[];
long torture(long rounds);
static volatile long inside;

/* Gives 0 if the carry flag, r10, r11, rcx, xmm10 and the red zone all came through. */
__asm__(".intel_syntax noprefix\n"
        ".data\n"
        "far_value: .quad 0x5a5a\n"
        "far_byte: .byte 0x77\n"
        ".text\n"
        "torture: push rbx; sub rsp, 16\n"
        "  mov r10, 0x1010; mov r11, 0x1111; mov ecx, 0xcccc; mov esi, 0x5151\n"
        "  movq xmm10, r10; lea rbx, [rip + 3f]; lea rdx, [rip + 2f]\n"
        "torture_start:\n"
        "1: mov qword ptr [rsp - 120], 0x7777\n"
        "  stc; call 3f; call rbx; jmp rdx\n"
        "2: jnc 9f\n"
        "  mov ah, [rip + far_byte]; cmp ah, 0x77; jne 9f\n"
        "  cmp qword ptr [rip + far_value], 0x5a5a; jne 9f\n"
        "  cmp qword ptr [rsp - 120], 0x7777; jne 9f\n"
        "  movq rax, xmm10; cmp rax, r10; jne 9f\n"
        "  cmp r11, 0x1111; jne 9f\n"
        "  cmp rcx, 0xcccc; jne 9f\n"
        "  cmp rsi, 0x5151; jne 9f\n"
        "  dec rdi; jnz 1b\n"
        "  jmp 9f\n"
        "3: ret\n"
        "torture_end:\n"
        "9: mov rax, rdi; add rsp, 16; pop rbx; ret\n"
        ".att_syntax\n");

static void look(int signal, siginfo_t *details, void *context)
{
    char *pc = (char *)REGISTER(context, RIP);
    CHECK((pc >= __executable_start && pc < etext) || labs(pc - (char *)setitimer) < 1 << 22);
    if (pc >= torture_start && pc < torture_end) {
        CHECK(REGISTER(context, R10) == 0x1010 && REGISTER(context, R11) == 0x1111);
        CHECK(REGISTER(context, RCX) == 0xcccc && REGISTER(context, RSI) == 0x5151);
        inside++;
    }
    __asm__ volatile("pcmpeqd %%xmm10, %%xmm10" : : : "xmm10");
    probe();
}

int main(int count, char **words)
{
    handle(SIGALRM, look, 0);
    alarm_every(count > 1 ? atol(words[1]) : 100);
    while (inside < 1000) {
        CHECK(torture(20000) == 0);
        probe();
    }
    alarm_every(0);
    return report(0);
}
