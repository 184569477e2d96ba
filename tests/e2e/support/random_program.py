"""Seeded x86-64 programs of tangled loops, calls and indirect branches, with no C library."""

import random

REGISTERS = ("rax", "rcx", "rdx", "rsi", "rdi", "r8", "r10", "r11")
CONDITIONS = ("o", "b", "ae", "e", "ne", "be", "a", "s", "ns", "p", "l", "ge", "le", "g")
FUNCTIONS = 8
BLOCKS = 8


def _work(chance):
    first, second = chance.choice(REGISTERS), chance.choice(REGISTERS)
    cell = f"qword ptr [rip + cells + {8 * chance.randrange(8)}]"
    return chance.choice((
        f"add {first}, {second}", f"adc {first}, {second}", f"sub {first}, {cell}",
        f"sbb {cell}, {first}", f"lea {first}, [{first} + {second} * 4 + 77]",
        f"cmp {first}, {second}", f"not {first}", f"xchg {first}, {second}", f"bswap {first}",
        f"cmov{chance.choice(CONDITIONS)} {first}, {second}", f"push {first}; pop {second}",
        "mov ah, byte ptr [rip + cells]", "cmc",
    ))


def _branch(chance, function, block):
    """Only the fuel in r15 lets a branch go backwards, and calls go to later functions."""
    def ahead():
        return f"f{function}_{chance.randint(block + 1, BLOCKS)}"

    pointer = chance.choice(("r10", "r11", "rcx"))
    choices = [
        f"j{chance.choice(CONDITIONS)} {ahead()}", f"j{chance.choice(CONDITIONS)} {ahead()}",
        f"xchg rcx, r15; jrcxz 1f; lea rcx, [rcx - 1]; xchg rcx, r15;"
        f" j{chance.choice(CONDITIONS)} f{function}_{chance.randint(0, block)}; jmp 2f;"
        f" 1: xchg rcx, r15; 2:",
        f"lea r9, [rip + {ahead()}]; lea r12, [rip + {ahead()}];"
        f" cmov{chance.choice(CONDITIONS)} r9, r12; jmp r9", "",
    ]
    if function + 1 < FUNCTIONS:
        callee = f"f{chance.randint(function + 1, FUNCTIONS - 1)}_0"
        choices += [f"call {callee}",
                    f"lea {pointer}, [rip + {callee}]; call {pointer}; mov {pointer}, r15"]
    return chance.choice(choices)


def source(seed, rounds):
    """The program writes its data as it ends. Link it at a fixed address."""
    chance = random.Random(seed)
    lines = [".intel_syntax noprefix", ".globl _start", "_start:", f"mov ebx, {rounds}"]
    lines += [f"mov {register}, {chance.getrandbits(63)}" for register in REGISTERS]
    lines += ["cmp rax, rcx", "3: mov r15d, 6", "call f0_0", "dec ebx", "jnz 3b"]
    lines += [f"add [rip + cells], {register}" for register in REGISTERS]
    lines += ["mov eax, 1; mov edi, 1; lea rsi, [rip + cells]; mov edx, 64; syscall",
              "mov eax, 60; xor edi, edi; syscall"]
    for function in range(FUNCTIONS):
        for block in range(BLOCKS):
            lines.append(f"f{function}_{block}:")
            lines += [_work(chance) for _ in range(chance.randrange(4))]
            lines.append(_branch(chance, function, block))
        lines.append(f"f{function}_{BLOCKS}: ret")
    lines += [".data", "cells: .fill 64, 1, 0x35", '.section .note.GNU-stack, "", @progbits']
    return "\n".join(lines) + "\n"
