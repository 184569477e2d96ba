/*
 * The only hand-written code that runs in the target: how a thread makes a system call, asks the
 * recorder for something, and goes back to the program's own code if the recorder has died.
 *
 * It uses no stack and raises no signal. A thread can be stopped at any instruction, so each `mark`
 * says where the program stands and where its registers are from there on; see position.c.
 */
#include "capture/trace/translate/code/layout.h"
#include "src/capture/trace/translate/runtime_offsets.h"
#include <asm/errno.h>
#include <asm/unistd.h>

#define LOG_KERNEL_SIZE 12

#define REGISTERS (HELD_LOG_SAVED | HELD_RAX_SAVED | HELD_RCX_SAVED | HELD_ARGUMENTS_SAVED)
#define EVERYTHING (REGISTERS | HELD_FLAGS_SAVED)

    .intel_syntax noprefix

.macro export name
    .globl \name
    .hidden \name
\name:
.endm

.macro mark phase, held
.Lmark\@:
    .pushsection .rodata.runtime_marks, "a"
    .short .Lmark\@ - runtime_start
    .byte \phase, \held
    .popsection
.endm

.macro save phase
    mov gs:[STATE_RAX], rax
    mov gs:[STATE_RCX], rcx
    mov gs:[STATE_RDX], rdx
    mov gs:[STATE_RSI], rsi
    mov gs:[STATE_RDI], rdi
    mark \phase, REGISTERS
    lahf
    seto al
    mov gs:[STATE_FLAGS], rax
    mark \phase, EVERYTHING
.endm

.macro restore
    mov rax, gs:[STATE_FLAGS]
    add al, 0x7f /* overflows if it is 1 */
    sahf
    mov rax, gs:[STATE_RAX]
    mov rcx, gs:[STATE_RCX]
    mov rdx, gs:[STATE_RDX]
    mov rsi, gs:[STATE_RSI]
    mov rdi, gs:[STATE_RDI]
.endm

.macro read_clock
    rdtsc
    shl rdx, 32
    or rax, rdx
.endm

    .section .rodata.runtime_marks, "a"
    .balign 2
export runtime_marks

    .section .rodata
export runtime_start

/* r10 is the target of an indirect branch. A branch that often needs a lookup has its own copy. */
export runtime_lookup
    mark PHASE_LOOKUP_IN_R10, HELD_RCX_SAVED
    mov rcx, gs:[STATE_TABLE]
    mov cx, r10w
    jmp qword ptr [rcx * 8]

export runtime_miss
    mov rcx, gs:[STATE_RCX]
    mov gs:[STATE_PC], r10
    mov dword ptr gs:[STATE_PHASE], PHASE_LOOKUP
    jmp .Lsave_log_and_ask

/* A comparison with memory has failed. Its mark says that rax and the flags are in the state. */
export runtime_stale
    mark PHASE_STUB_IN_R10, 0
    mov rax, gs:[STATE_FLAGS]
    add al, 0x7f
    sahf
    mov rax, gs:[STATE_RAX]
export runtime_stub
    mov gs:[STATE_STUB], r10d
    mov dword ptr gs:[STATE_PHASE], PHASE_STUB
.Lsave_log_and_ask:
    mark PHASE_AS_STORED, 0
    mov gs:[STATE_LOG], r11
.Lsave_and_ask:
    mark PHASE_AS_STORED, HELD_LOG_SAVED
    save PHASE_AS_STORED
.Lask:
    read_clock
    mov qword ptr gs:[STATE_ENDS_PAUSE], 1
    mov gs:[STATE_PAUSE_BEGAN], rax
    mov dword ptr gs:[STATE_ASKING], 1
    mov rdi, gs:[STATE_CONTROL]
    mov eax, gs:[STATE_SLOT]
    lock bts [rdi + CONTROL_PENDING], eax
    lock inc dword ptr [rdi + CONTROL_REQUESTS]
    cmp dword ptr [rdi + CONTROL_ASLEEP], 0
    je runtime_wait
    add rdi, CONTROL_REQUESTS
    mov esi, FUTEX_WAKE
    mov edx, 1
    mov eax, __NR_futex
    syscall

/* The recorder also starts threads here, having filled in their state. */
export runtime_wait
    lea r11, [rip + .Lfirst_patience]
    mov gs:[STATE_BORROWED], r11
    mov rdi, gs:[STATE_CONTROL]
    mov ecx, [rdi + CONTROL_SPINS]
.Lspin:
    cmp dword ptr gs:[STATE_ASKING], 0
    je .Lanswered
    pause
    dec ecx
    jg .Lspin
    mov rdi, gs:[STATE_CONTROL]
    test dword ptr [rdi + CONTROL_OWNER], FUTEX_OWNER_DIED
    jnz .Lgo_native
    mov edx, 1
    mov gs:[STATE_ASLEEP], edx
    mfence
    mov rdi, gs:[STATE_SELF]
    add rdi, STATE_ASKING
    mov esi, FUTEX_WAIT
    mov r10, gs:[STATE_BORROWED]
    lea r11, [rip + .Lpatience]
    mov gs:[STATE_BORROWED], r11
    mov eax, __NR_futex
    syscall
    xor ecx, ecx
    mov gs:[STATE_ASLEEP], ecx
    jmp .Lspin

.Lanswered:
    mov rcx, gs:[STATE_COLD_COUNT]
    jrcxz .Lend_pause
    dec rcx
    mov gs:[STATE_COLD_COUNT], rcx
    shl ecx, 4
    mov rsi, gs:[STATE_COLD + rcx]
1:  mov al, [rsi]
    or rsi, 0xfff
    inc rsi
    cmp rsi, gs:[STATE_COLD + rcx + 8]
    jb 1b
    jmp .Lanswered
.Lend_pause:
    read_clock
    mov rdx, gs:[STATE_PAUSE_BEGAN]
    mov gs:[STATE_PAUSE_BEGAN], rcx
    mov gs:[STATE_ENDS_PAUSE], rcx
    sub rax, rdx
    test rdx, rdx
    cmovz rax, rcx
    add gs:[STATE_PAUSED], rax
    cmp dword ptr gs:[STATE_PHASE], PHASE_CALL
    je .Lmake_call
.Lresume:
    mark PHASE_RESUME, EVERYTHING
    restore
    mov r11, gs:[STATE_LOG]
    mov r10, gs:[STATE_PC] /* for the entry of a site that is looked up */
    jmp qword ptr gs:[STATE_RESUME]

/* Nobody will answer. Nobody is looking either, so this needs no exact marks. */
.Lgo_native:
    mark PHASE_AS_STORED, EVERYTHING
    mov rdx, gs:[STATE_PC]
    mov eax, gs:[STATE_PHASE]
    cmp eax, PHASE_SIGRETURNED
    cmove rdx, gs:[STATE_FRAME_PC]
    cmp eax, PHASE_RETURNED
    cmove rdx, gs:[STATE_RCX]
    cmp eax, PHASE_STUB
    jne 1f
    mov ecx, gs:[STATE_STUB]
    lea rax, [rip + runtime_start]
    mov rdx, [rax + rcx + STUB_PC]
    cmp word ptr [rax + rcx + STUB_PC + 6], PORTABLE_TAG
    jne 1f
    movzx ecx, byte ptr [rax + rcx + STUB_PC + 4]
    mov edx, edx
    add rdx, [rax + rcx * 8 + MODULE_STARTS]
1:  mov gs:[STATE_BORROWED], rdx
    or qword ptr gs:[STATE_SELF], STATE_ABANDONED
    restore
    mov r10, gs:[STATE_R10]
    mov r11, gs:[STATE_R11]
    jmp qword ptr gs:[STATE_BORROWED]

/* The program's `syscall` at `pc`, whose route is the log's last word. Goes on at `resume`. Every
 * call is made from here, so a thread that blocks does not keep the cache from being emptied. */
export runtime_system_call
    mark PHASE_BEFORE_CALL, 0
    mov gs:[STATE_LOG], r11
    mov gs:[STATE_CALL_LOG], r11
    mov gs:[STATE_CALL_NUMBER], rax
    mov dword ptr gs:[STATE_PHASE], PHASE_BEFORE_CALL
    save PHASE_BEFORE_CALL
    read_clock
    mov gs:[STATE_CALL_TIME], rax
    sub rax, gs:[STATE_PAUSED]
    mov gs:[STATE_CALL_BEGAN], rax
    mov rdx, gs:[STATE_CONTROL]
    test dword ptr [rdx + CONTROL_OWNER], FUTEX_OWNER_DIED
    jnz .Lgo_native
    cmp qword ptr gs:[STATE_ASKS_ALWAYS], 0
    jne .Lask
    mov eax, gs:[STATE_CALL_NUMBER]
    cmp eax, CALL_NUMBER_LIMIT
    jae .Lmake_call
    movzx eax, byte ptr [rdx + CONTROL_CALL_CLASSES + rax]
    cmp eax, CALL_ASK_FIRST
    jb .Lmake_call
    je .Lask
    cmp eax, CALL_SIGRETURN
    je .Lsigreturn
    cmp eax, CALL_ASK_AFTER
    jae .Lmake_call
    /* It must not take the cache away from under the thread. */
    cmp rdi, [rdx + CONTROL_END]
    jae .Lmake_call
    add rsi, rdi
    cmp rsi, [rdx + CONTROL_START]
    ja .Lask

.Lmake_call:
    mov dword ptr gs:[STATE_IN_KERNEL], 1
    restore
    mov r10, gs:[STATE_R10]
    syscall
export runtime_returned
    mark PHASE_RETURNED, (EVERYTHING & ~HELD_RAX_SAVED | HELD_R11_LIVE)
    mov gs:[STATE_RAX], rax
    mov gs:[STATE_R11], r11
    mark PHASE_RETURNED, EVERYTHING
    mov rcx, gs:[STATE_PC]
    add rcx, SYSTEM_CALL_LENGTH
    mov gs:[STATE_RCX], rcx
    mov dword ptr gs:[STATE_PHASE], PHASE_RETURNED
    xor ecx, ecx
    xchg gs:[STATE_IN_KERNEL], ecx /* a fence as well, before `limit` is read */
    cmp rax, -EINTR
    je .Lask
    mov rdx, gs:[STATE_CONTROL]
    test dword ptr [rdx + CONTROL_OWNER], FUTEX_OWNER_DIED
    jnz .Lgo_native
    mov r11, gs:[STATE_LOG]
    cmp r11, gs:[STATE_LIMIT]
    jae .Lask
    mov eax, gs:[STATE_CALL_NUMBER]
    cmp eax, CALL_NUMBER_LIMIT
    jae .Llog_return
    movzx eax, byte ptr [rdx + CONTROL_CALL_CLASSES + rax]
    cmp eax, CALL_MAPS
    jb .Llog_return
    ja .Lcheck_result
    test byte ptr gs:[STATE_R10], MAP_FIXED
    jnz .Lask
.Llog_return:
    read_clock
    mov dword ptr [r11 + 1], LOG_KERNEL
    mov [r11 + 5], rax
    lea rdi, [r11 + 1 + LOG_KERNEL_SIZE]
    mov [rdi + CALL_STAMP_TIME], rax
    mov rdx, gs:[STATE_PAUSED]
    mov [rdi + CALL_STAMP_PAUSED], rdx
    sub rax, rdx
    sub rax, gs:[STATE_CALL_BEGAN]
    mov [rdi + CALL_STAMP_DURATION], rax
    mov rax, gs:[STATE_RAX]
    mov [rdi + CALL_STAMP_RESULT], rax
    mov dword ptr [rdi], CALL_STAMP_SIZE / 4 - 1
    mov eax, gs:[STATE_CALL_NUMBER]
    shl eax, STAMP_SUBJECT_SHIFT
    or eax, STAMP_SYSTEM_CALL
    mov [rdi + 4], eax
    add qword ptr gs:[STATE_LOG], LOG_KERNEL_SIZE + CALL_STAMP_SIZE
    mark PHASE_RESUME, EVERYTHING
    mov qword ptr gs:[STATE_CALL_BEGAN], 0
    jmp .Lresume

/* Whether the recorder must hear of a call of class eax. */
.Lcheck_result:
    mark PHASE_RETURNED, EVERYTHING
    cmp eax, CALL_ASK_AFTER
    jbe .Lask
    mov rcx, gs:[STATE_RAX]
    test rcx, rcx
    js .Llog_return
    mov rsi, gs:[STATE_RSI]
    mov rdx, gs:[STATE_RDX]
    cmp eax, CALL_OPENS_AT
    ja .Lcheck_transfer
    cmovb edx, esi
    test edx, O_ACCMODE
    jnz .Lask
    jmp .Llog_return
.Lcheck_transfer:
    cmp eax, CALL_WRITES
    ja .Lcheck_message
    je 1f
    test dword ptr gs:[STATE_R10], MSG_WAITALL
    jz .Llog_return
1:  cmp rcx, rdx
    jb .Lask
    jmp .Llog_return
.Lcheck_message:
    cmp eax, CALL_SENDS_MESSAGE
    ja .Lcheck_vector
    je 1f
    test edx, MSG_WAITALL
    jz .Llog_return
1:  mov rdx, [rsi + MESSAGE_VECTOR_COUNT]
    mov rsi, [rsi + MESSAGE_VECTOR]
.Lcheck_vector: /* which the kernel has just read */
    sub edx, 1
    jb .Llog_return
    sub rcx, [rsi + IOVEC_LENGTH]
    jb .Lask
    add rsi, IOVEC_SIZE
    jmp .Lcheck_vector

/* The frame holds the program's own pc, as its handler must see it. Come back here instead. */
.Lsigreturn:
    mark PHASE_BEFORE_CALL, EVERYTHING
    mov rax, [rsp + SIGNAL_FRAME_PC]
    mov gs:[STATE_FRAME_PC], rax
    lea rax, [rip + .Lsigreturned]
    mov [rsp + SIGNAL_FRAME_PC], rax
    mark PHASE_BEFORE_CALL, (EVERYTHING | HELD_FRAME_PATCHED)
    mov eax, __NR_rt_sigreturn
    syscall
    ud2 /* the frame was bad, and SIGSEGV is on its way */
.Lsigreturned:
    mark PHASE_SIGRETURNED, (HELD_LOG_SAVED | HELD_R10_LIVE | HELD_R11_LIVE)
    mov gs:[STATE_R10], r10
    mov gs:[STATE_R11], r11
    mov dword ptr gs:[STATE_PHASE], PHASE_SIGRETURNED
    jmp .Lsave_and_ask

/* Two of struct timespec: how long a thread sleeps before it looks whether the recorder still
 * lives. Thousands of threads that kept looking would leave it no time to answer. */
.Lfirst_patience:
    .quad 0, 100000000
.Lpatience:
    .quad 2, 0
export runtime_end
    .org runtime_start + MODULE_STARTS /* fails if the runtime has grown into that table */

    .section .rodata.runtime_marks, "a"
export runtime_marks_end

    .section .note.GNU-stack, "", @progbits
