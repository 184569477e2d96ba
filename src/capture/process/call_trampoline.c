#include "capture/process/call_trampoline.h"

#if defined(__x86_64__)

#include "capture/process/code_padding.h"
#include "capture/process/target_memory.h"
#include <asm/processor-flags.h>
#include <errno.h>
#include <string.h>

enum {
    RED_ZONE = 128,
    PLACE_IN_PAGE = PAGE_SIZE - PADDING_SIZE
};

/* What the stack pointer points to in the trampoline, in the order that it pops. */
struct trampoline_frame {
    uint64_t rbx, rdi, rsi, rdx, r10, r8, pc, flags, rsp;
    uint64_t number, began; /* for a tracer that comes later */
};

extern const uint8_t trampoline_start[], trampoline_returned[], trampoline_end[];

/* This is data here. rbx points to the part that is being made. */
static __attribute__((used)) void assemble_trampoline(void)
{
    __asm__(".pushsection .rodata\n"
            "trampoline_start:\n"
            "    add %[size], %%rbx\n"
            "    mov (%%rbx), %%rax\n"
            "    mov 8(%%rbx), %%rdi\n"
            "    mov 16(%%rbx), %%rsi\n"
            "    mov 24(%%rbx), %%rdx\n"
            "    mov 32(%%rbx), %%r10\n"
            "    mov 40(%%rbx), %%r8\n"
            "    syscall\n"
            "trampoline_returned:\n"
            "    cmp %c[whole](%%rbx), %%rax\n"
            "    je trampoline_start\n"
            "    mov %c[done](%%rbx), %%rcx\n"
            "    test %%rax, %%rax\n"
            "    cmovz %c[if_zero](%%rbx), %%rax\n"
            "    jrcxz 2f\n"
            "    jg 1f\n"
            "    xor %%eax, %%eax\n" /* an error after some work gives that work */
            "1:  add %%rcx, %%rax\n"
            "2:  pop %%rbx\n"
            "    pop %%rdi\n"
            "    pop %%rsi\n"
            "    pop %%rdx\n"
            "    pop %%r10\n"
            "    pop %%r8\n"
            "    pop %%rcx\n" /* `syscall` leaves the pc there, and the flags in r11 */
            "    mov (%%rsp), %%r11\n"
            "    popfq\n"
            "    pop %%rsp\n"
            "    jmp *%%rcx\n"
            "trampoline_end:\n"
            ".popsection"
            :
            : [size] "i"(sizeof(struct call_part)), [whole] "i"(offsetof(struct call_part, whole)),
              [done] "i"(offsetof(struct call_part, done)),
              [if_zero] "i"(offsetof(struct call_part, if_zero)));
}

static size_t offset_of(const uint8_t *label)
{
    return (uintptr_t)label - (uintptr_t)trampoline_start;
}

static bool is_installed(uint32_t tid, uint64_t address)
{
    uint8_t code[PADDING_TRAMPOLINE_SIZE];
    size_t size = offset_of(trampoline_end);
    return target_memory_read(tid, address, code, size) == size &&
           !memcmp(code, trampoline_start, size);
}

/* Gives its address, or 0. It stays for good, since a thread may be in it at any later time. */
static uint64_t install(uint32_t tid)
{
    size_t size = offset_of(trampoline_end);
    uint64_t end = code_padding_find(tid, PADDING_SIZE, trampoline_start, size);
    uint64_t address = end - PADDING_SIZE;
    return end && (is_installed(tid, address) ||
                   target_memory_patch(tid, address, trampoline_start, size))
               ? address
               : 0;
}

uint64_t call_trampoline_data_end(const struct user_regs_struct *registers)
{
    return (registers->rsp - RED_ZONE) & -sizeof(uint64_t);
}

bool call_trampoline_enter(uint32_t tid, struct user_regs_struct *registers,
                           const struct call_remainder *remainder, uint64_t began)
{
    const struct trampoline_frame frame = {
        registers->rbx, registers->rdi,
        registers->rsi, registers->rdx,
        registers->r10, registers->r8,
        registers->rip, registers->eflags & ~(uint64_t)X86_EFLAGS_TF,
        registers->rsp, registers->orig_rax,
        began};
    uint8_t bytes[sizeof(frame) + sizeof(remainder->parts) + sizeof(remainder->data)];
    uint8_t *end = mempcpy(bytes, &frame, sizeof(frame));
    end = mempcpy(end, remainder->parts, remainder->part_count * sizeof(struct call_part));
    end = mempcpy(end, remainder->data + sizeof(remainder->data) - remainder->data_size,
                  remainder->data_size);
    uint64_t size = (uint64_t)(end - bytes), stack = remainder->data_end - size;
    uint64_t trampoline = install(tid);
    if (!trampoline || !target_memory_write(tid, stack, bytes, size))
        return false;
    const struct call_part *first = &remainder->parts[0];
    registers->rip = trampoline + offset_of(trampoline_returned);
    registers->rsp = stack;
    registers->rbx = stack + sizeof(frame);
    registers->orig_rax = first->number;
    registers->rax = (uint64_t)-ERESTARTNOHAND;
    registers->rdi = first->arguments[0];
    registers->rsi = first->arguments[1];
    registers->rdx = first->arguments[2];
    registers->r10 = first->arguments[3];
    registers->r8 = first->arguments[4];
    return true;
}

bool call_trampoline_holds(uint32_t tid, uint64_t pc)
{
    uint64_t offset = pc % PAGE_SIZE - PLACE_IN_PAGE;
    return offset && offset <= offset_of(trampoline_returned) && is_installed(tid, pc - offset);
}

static bool read_frame(uint32_t tid, uint64_t pc, uint64_t sp, struct trampoline_frame *frame)
{
    return call_trampoline_holds(tid, pc) &&
           target_memory_read(tid, sp, frame, sizeof(*frame)) == sizeof(*frame);
}

bool call_trampoline_leave(uint32_t tid, struct user_regs_struct *registers, uint64_t *began)
{
    struct trampoline_frame frame;
    struct call_part part;
    if (!read_frame(tid, registers->rip, registers->rsp, &frame) ||
        target_memory_read(tid, registers->rbx, &part, sizeof(part)) != sizeof(part))
        return false;
    bool returned = registers->rip % PAGE_SIZE == PLACE_IN_PAGE + offset_of(trampoline_returned);
    int64_t result = (int64_t)registers->rax;
    bool is_poll = part.number != frame.number;
    if (!returned || call_result_restarts(result) || (is_poll && result > 0))
        result = -EINTR;
    registers->orig_rax = result > 0 || result == -EINTR ? frame.number : UINT64_MAX;
    registers->rax = (uint64_t)(part.done ? part.done + MAX(result, 0)
                                : result  ? result
                                          : part.if_zero);
    registers->rbx = frame.rbx;
    registers->rdi = frame.rdi;
    registers->rsi = frame.rsi;
    registers->rdx = frame.rdx;
    registers->r10 = frame.r10;
    registers->r8 = frame.r8;
    registers->rip = registers->rcx = frame.pc;
    registers->eflags = registers->r11 = frame.flags;
    registers->rsp = frame.rsp;
    *began = frame.began;
    return true;
}

void call_trampoline_find_caller(uint32_t tid, uint64_t *pc, uint64_t *sp)
{
    struct trampoline_frame frame;
    if (read_frame(tid, *pc, *sp, &frame)) {
        *pc = frame.pc;
        *sp = frame.rsp;
    }
}

#endif
