/* Each way of counting, in a program small enough to count by hand: see test_trace.py. */
#define FUNCTION(name) .globl name; .type name, @function; name:
#define END(name) .size name, . - name

    .text
FUNCTION(_start)
    mov $3, %ebx
1:  call leaf
    dec %ebx
    jnz 1b
    jz 2f               /* taken, though it leads to the next instruction */
2:  jnz 3f              /* not taken */
3:  lea buffer(%rip), %rdi
    mov $5, %ecx
    rep stosb           /* once */
    mov $39, %eax       /* getpid */
    syscall
    lea hop(%rip), %rax
    call *%rax
    mov $231, %eax      /* exit_group */
    mov $7, %edi
    syscall
END(_start)

FUNCTION(hop)
    jmp leaf
END(hop)

FUNCTION(leaf)
    nop
    ret
END(leaf)

    .bss
buffer:
    .zero 8
    .section .note.GNU-stack, "", @progbits
