/*
 * bare_outer(function) -> bare_framed -> function
 *                      -> bare_leaf
 * bare_outer uses the frame pointer as a counter, bare_framed realigns the stack, and bare_leaf has
 * no frame. They are short, so that many samples fall in prologues and epilogues.
 */
#define FUNCTION(name) .globl name; .type name, %function; name:
#define END(name) .size name, . - name

    .text
#if defined(__x86_64__)
FUNCTION(bare_outer)
    push %rbp
    push %rbx
    sub $24, %rsp
    mov %rdi, %rbx
    mov $2, %ebp
1:  mov %rbx, %rdi
    call bare_framed
    call bare_leaf
.Lafter_leaf:
    dec %ebp
    jnz 1b
    add $24, %rsp
    pop %rbx
    pop %rbp
    ret
END(bare_outer)

FUNCTION(bare_framed)
    push %rbp
    mov %rsp, %rbp
    push %r12
    and $-64, %rsp
    call *%rdi
    mov -8(%rbp), %r12
    leave
    ret
END(bare_framed)

FUNCTION(bare_leaf)
    mov $20, %ecx
1:  dec %ecx
    jnz 1b
    ret
END(bare_leaf)

/* Like V8's interpreter, it fills its frame in a loop and leaves by no plain return. What it
 * fills it with looks like a return address in bare_outer. */
FUNCTION(bare_interpreter)
    push %rbp
    mov %rsp, %rbp
    lea .Lafter_leaf(%rip), %rax
    mov $8, %ecx
1:  push %rax
    dec %ecx
    jnz 1b
    call *%rdi
    leave
    pop %rcx
    jmp *%rcx
END(bare_interpreter)

/* Half of this runs before its frame is set up or after it is gone. */
FUNCTION(movable_begin)
    imul %rax, %rax
    imul %rax, %rax
    push %rbp
    mov %rsp, %rbp
    imul %rax, %rax
    imul %rax, %rax
    pop %rbp
    imul %rax, %rax
    ret
FUNCTION(movable_end)

#elif defined(__i386__)
FUNCTION(bare_outer)
    push %ebp
    push %ebx
    sub $20, %esp
    mov 32(%esp), %ebx
    mov $2, %ebp
1:  mov %ebx, %eax
    call bare_framed
    call bare_leaf
    dec %ebp
    jnz 1b
    add $20, %esp
    pop %ebx
    pop %ebp
    ret
END(bare_outer)

FUNCTION(bare_framed)
    push %ebp
    mov %esp, %ebp
    and $-64, %esp
    call *%eax
    leave
    ret
END(bare_framed)

FUNCTION(bare_leaf)
    mov $20, %ecx
1:  dec %ecx
    jnz 1b
    ret
END(bare_leaf)

#elif defined(__aarch64__)
FUNCTION(bare_outer)
    stp x29, x30, [sp, #-48]!
    str x19, [sp, #16]
    mov x19, x0
    mov x29, #2
1:  mov x0, x19
    bl bare_framed
    bl bare_leaf
    subs x29, x29, #1
    b.ne 1b
    ldr x19, [sp, #16]
    ldp x29, x30, [sp], #48
    ret
END(bare_outer)

FUNCTION(bare_framed)
    stp x29, x30, [sp, #-16]!
    mov x29, sp
    mov x9, sp
    and sp, x9, #-64
    blr x0
    mov sp, x29
    ldp x29, x30, [sp], #16
    ret
END(bare_framed)

FUNCTION(bare_leaf)
    mov x9, #100
1:  subs x9, x9, #1
    b.ne 1b
    ret
END(bare_leaf)
#endif

    .section .note.GNU-stack, "", %progbits
