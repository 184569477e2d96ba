/* Every kind of branch, and operands that must be rewritten. Exits with 0. Needs no C library. */
    .intel_syntax noprefix
    .globl _start
_start:
    mov ebx, 40
round:
    cmp ebx, 20
    .irp condition, o, no, b, ae, e, ne, be, a, s, ns, p, np, l, ge, le, g
    j\condition 1f
    nop
1:  {disp32} j\condition 2f
2:
    .endr
    mov ecx, 3
1:  loop 1b
    mov ecx, 3
    xor eax, eax
1:  loope 1b
    mov ecx, 3
1:  loopne 1b
    mov rcx, 1 << 32
    jrcxz 2f
    jecxz 1f
2:  jmp fail
1:  call leaf
    bnd call leaf
    .byte 0x66, 0x66, 0x48 /* as in a call of __tls_get_addr */
    call leaf
    push rax
    call pops
    call 1f
1:  pop rax
    lea rdx, [rip + 1b]
    cmp rax, rdx
    jne fail
    .irp each, rax, rcx, r10, r11, r12, r13
    lea \each, [rip + leaf]
    call \each
    mov [rip + pointer], \each
    lea \each, [rip + pointer]
    call [\each]
    lea \each, [rip + 1f]
    notrack jmp \each
1:
    .endr
    call [rip + pointer]
    lea r10, [rip + pointer]
    xor r11d, r11d
    call [r10 + r11 * 8]
    push [r10]
    call [rsp]
    pop rax
    lea rax, [rip + 1f]
    push rax
    rep ret
1:  mov r8, rsp /* another stack, and back */
    lea rsp, [rip + stack_top]
    call leaf
    mov rsp, r8
    lea rdi, [rip + bytes]
    mov ecx, 9
    mov al, 7
    rep stosb
    mov ah, [rip + bytes]
    cmp ah, 7
    jne fail
    mov esi, 7
    cmp sil, [rip + bytes]
    jne fail
    movdqu xmm6, [rip + bytes]
    movd r11d, xmm6
    cmp r11d, [rip + bytes]
    jne fail
#ifdef __AVX512F__
    vpaddb zmm10, zmm6, [rip + bytes]
    vmovd r10d, xmm10
    cmp r10d, 0x0e0e0e0e
    jne fail
#endif
    mov eax, 39 /* getpid */
    syscall
1:  lea rax, [rip + 1b]
    cmp rax, rcx
    jne fail
    mov eax, cs
    push rax
    lea rax, [rip + 1f]
    push rax
    retfq
1:  mov rdx, rsp
    mov eax, ss
    push rax
    push rdx
    pushfq
    mov eax, cs
    push rax
    lea rax, [rip + 1f]
    push rax
    iretq
1:  dec ebx
    jnz round
    xor edi, edi
    jmp exit
fail:
    mov edi, 1
exit:
    mov eax, 60
    syscall

leaf:
    ret
pops:
    ret 8

    .bss
pointer:
    .zero 8
bytes:
    .zero 256
stack_top:

    .section .note.GNU-stack, "", @progbits
