#include "capture/trace/translate/control/injection.h"

#include "capture/process/code_padding.h"
#include "capture/process/interrupted_call.h"
#include "capture/trace/translate/code/emit.h"
#include <errno.h>

enum {
    SYSTEM_CALL_STOP = SIGTRAP | 0x80,
    SCRATCH_SIZE = PADDING_INJECTION_SIZE,
    MASK_OFFSET = 0,
    STRING_OFFSET = 8,
    CODE_OFFSET = 36, /* the code takes up to 139 bytes */
    LARGEST_ERRNO = 4095,
};

static void emit_way_back(struct emitter *out, struct user_regs_struct registers)
{
    if (interrupted_call_will_restart(&registers))
        interrupted_call_rewind(&registers);
    emit_load_number(out, RAX, SYS_rt_sigprocmask);
    emit_load_number(out, RDI, SIG_SETMASK);
    emit_load_number(out, RSI, out->address + MASK_OFFSET);
    emit_load_number(out, RDX, 0);
    emit_load_number(out, R10, sizeof(uint64_t));
    emit_system_call(out);
    emit_load_number(out, RAX, registers.rax);
    emit_load_number(out, RCX, registers.rcx);
    emit_load_number(out, RDX, registers.rdx);
    emit_load_number(out, RSI, registers.rsi);
    emit_load_number(out, RDI, registers.rdi);
    emit_load_number(out, R8, registers.r8);
    emit_load_number(out, R9, registers.r9);
    emit_load_number(out, R10, registers.r10);
    emit_load_number(out, R11, registers.r11);
    emit_jump_anywhere(out, registers.rip);
}

static bool set_call(const struct injection *injection, long number, const uint64_t arguments[6])
{
    struct user_regs_struct registers = *injection->registers;
    registers.rip = injection->code;
    registers.orig_rax = UINT64_MAX;
    registers.rax = (uint64_t)number;
    registers.rdi = arguments[0];
    registers.rsi = arguments[1];
    registers.rdx = arguments[2];
    registers.r10 = arguments[3];
    registers.r8 = arguments[4];
    registers.r9 = arguments[5];
    return !ptrace(PTRACE_SETREGS, injection->tid, NULL, &registers);
}

void injection_rest(const struct injection *injection)
{
    /* In this order the thread can be let go at any moment. */
    set_call(injection, SYS_getpid, (uint64_t[6]){0});
    ptrace(PTRACE_SETSIGMASK, injection->tid, sizeof(uint64_t), &(uint64_t){UINT64_MAX});
}

struct error *injection_begin(struct injection *injection, struct injector *injector, uint32_t tid,
                              const struct user_regs_struct *registers)
{
    if (!injector->padding.end) {
        injector->padding.end = code_padding_find(tid, SCRATCH_SIZE, NULL, SCRATCH_SIZE);
        if (!injector->padding.end)
            return error_create("it has no code with room to spare at its end");
        injector->padding.has_room_for_batch =
            code_padding_has_room_for_batch(tid, injector->padding.end);
    }
    uint64_t scratch = injector->padding.end - SCRATCH_SIZE;
    *injection = (struct injection){injector, tid, registers, scratch + CODE_OFFSET};
    if (ptrace(PTRACE_GETSIGMASK, injection->tid, sizeof(uint64_t), &injection->signal_mask))
        return error_errno(errno, "cannot read its signal mask");

    uint8_t bytes[SCRATCH_SIZE] = {0};
    struct emitter out = {bytes, bytes, scratch};
    emit_u64(&out, injection->signal_mask);
    out.next = bytes + CODE_OFFSET;
    emit_system_call(&out);
    emit_way_back(&out, *registers);
    if (!source_poke(injector->source, scratch, bytes, sizeof(bytes)))
        return error_errno(errno, "cannot write to its memory");
    injection_rest(injection);
    return NULL;
}

void injection_end(struct injection *injection)
{
    static const uint8_t zeroes[SCRATCH_SIZE];
    if (injection->unfiltered)
        ptrace(PTRACE_SETOPTIONS, injection->tid, NULL, SEIZE_OPTIONS);
    ptrace(PTRACE_SETSIGMASK, injection->tid, sizeof(uint64_t), &injection->signal_mask);
    ptrace(PTRACE_SETREGS, injection->tid, NULL, injection->registers);
    source_poke(injection->injector->source, injection->injector->padding.end - SCRATCH_SIZE,
                zeroes, sizeof(zeroes));
    /* This passes through the kernel's signal code, which restarts calls and obeys job control. */
    if (injection->needs_interrupt)
        tracee_interrupt(injection->tid);
}

uint64_t injection_string(const struct injection *injection, const char *string)
{
    uint64_t address = injection->code - CODE_OFFSET + STRING_OFFSET;
    size_t size = strlen(string) + 1;
    return size <= CODE_OFFSET - STRING_OFFSET &&
                   source_poke(injection->injector->source, address, string, size)
               ? address
               : 0;
}

static struct error *get_past_filters(struct injection *injection, const char *name, long number,
                                      const uint64_t arguments[6])
{
    if (injection->unfiltered || filters_allow(injection->injector->filters, number, arguments))
        return NULL;
    if (ptrace(PTRACE_SETOPTIONS, injection->tid, NULL, SEIZE_OPTIONS | PTRACE_O_SUSPEND_SECCOMP))
        return error_remedy(error_create("its seccomp filter forbids %s", name),
                            "run footfall as root, which may suspend the filter for a moment");
    injection->unfiltered = true;
    return NULL;
}

struct error *injection_resume(struct injection *injection, int request, int signal,
                               struct tracee_stop *stop)
{
    int wait_status = 0;
    injection->broken =
        ptrace(request, injection->tid, NULL, signal) ||
        !waiting_for_stop(injection->injector->waiting, injection->tid, UINT64_MAX, &wait_status);
    *stop = tracee_stop_of_status(wait_status);
    injection->broken |= stop->event == PTRACE_EVENT_EXIT;
    return injection->broken ? error_errno(ESRCH, "it ended") : NULL;
}

static struct error *run_through_call(struct injection *injection, const char *name, int signal)
{
    injection->needs_interrupt = true;
    for (int stops = 0; stops < 2;) {
        struct tracee_stop stop;
        TRY(injection_resume(injection, PTRACE_SYSCALL, signal, &stop));
        signal = stop.signal;
        if (signal && signal != SIGSTOP) {
            injection->broken = true;
            return error_create("%s raised SIG%s in it", name, sigabbrev_np(signal));
        }
        stops += WSTOPSIG(stop.wait_status) == SYSTEM_CALL_STOP;
    }
    return NULL;
}

struct error *injection_requeue(struct injection *injection, const siginfo_t *details)
{
    ptrace(PTRACE_SETSIGINFO, injection->tid, NULL, details);
    injection_rest(injection);
    return run_through_call(injection, "getpid", details->si_signo);
}

struct error *injection_call(struct injection *injection, const char *name, long number,
                             const uint64_t arguments[6], uint64_t *result)
{
    struct user_regs_struct after;
    if (injection->broken)
        return error_errno(ESRCH, "it ended");
    TRY(get_past_filters(injection, name, number, arguments));
    if (!set_call(injection, number, arguments))
        return error_errno(errno, "cannot set its registers");
    TRY(run_through_call(injection, name, 0));
    if (ptrace(PTRACE_GETREGS, injection->tid, NULL, &after))
        return error_errno(errno, "cannot read its registers");
    if (after.rax >= (uint64_t)-LARGEST_ERRNO)
        return error_errno((int)-after.rax, "%s failed in it", name);
    if (result)
        *result = after.rax;
    return NULL;
}
