#include "capture/trace/translate/control/call_batch.h"

#include "capture/process/call_remainder.h"
#include "capture/process/code_padding.h"
#include "capture/trace/translate/code/emit.h"
#include <errno.h>

#define STOP_SIGNAL SIGWINCH
#define STOP_SIGNAL_BIT (UINT64_C(1) << (STOP_SIGNAL - 1))

enum {
    CALL_LIMIT = 8,
    BYTES_PER_CALL = 128, /* no call takes more, nor does the ending */
};

static const uint8_t argument_registers[] = {RDI, RSI, RDX, R10, R8, R9};
static const uint8_t result_registers[] = {[FIRST_RESULT] = RBX, [SECOND_RESULT] = RBP};

struct batch_code {
    uint8_t bytes[(CALL_LIMIT + 1) * BYTES_PER_CALL];
    uint64_t address, stop; /* where it begins, and where the signal finds the thread */
    size_t size;
};

/* Leaves rcx zero unless rax is an errno. The program's flags are kept. */
static uint8_t *emit_jump_on_success(struct emitter *out)
{
    emit_sum(out, RCX, RAX, 0);
    emit_keep_top_byte_of_rcx(out);
    return emit_short_jump(out, IF_RCX_ZERO);
}

/* A system call keeps the registers of its arguments. */
static void emit_call(struct emitter *out, const struct batched_call *call,
                      const struct batched_call *previous)
{
    for (size_t i = 0; i < COUNT_OF(argument_registers); i++) {
        if (call->arguments[i] == previous->arguments[i] && call->added[i] == previous->added[i])
            continue;
        if (call->added[i])
            emit_sum(out, argument_registers[i], result_registers[call->added[i]],
                     (int32_t)call->arguments[i]);
        else
            emit_load_number(out, argument_registers[i], call->arguments[i]);
    }
    emit_load_number(out, RAX, (uint64_t)call->number);
    emit_system_call(out);
}

/* The last call's result is left in r8. */
static void emit_stop(struct emitter *out)
{
    emit_sum(out, R8, RAX, 0);
    emit_load_number(out, RAX, SYS_gettid);
    emit_system_call(out);
    emit_sum(out, RDI, RAX, 0);
    emit_load_number(out, RSI, STOP_SIGNAL);
    emit_load_number(out, RAX, SYS_tkill);
    emit_system_call(out);
}

static void write_code(struct batch_code *code, const struct injection *injection,
                       const struct batched_call *calls, size_t count)
{
    code->address = injection->injector->padding.end - PADDING_SIZE - PADDING_BATCH_SIZE;
    struct emitter out = {code->bytes, code->bytes, code->address};
    uint8_t *failures[CALL_LIMIT];
    for (size_t i = 0; i < count; i++) {
        emit_call(&out, &calls[i], i ? &calls[i - 1] : &(struct batched_call){0});
        uint8_t *success = emit_jump_on_success(&out);
        emit_jump(&out, ALWAYS, 0);
        failures[i] = out.next;
        emit_land(&out, success);
        if (FIRST_RESULT + i < BATCH_RESULT_LIMIT)
            emit_sum(&out, result_registers[FIRST_RESULT + i], RAX, 0);
    }
    for (size_t i = 0; i < count; i++)
        emit_land_address(&out, failures[i]);
    emit_stop(&out);
    code->stop = code->address + emit_offset(&out);
    /* A thread that may not signal itself stops at a fault. Only if the recorder has died does it
     * get past that. */
    uint8_t *signalled = emit_jump_on_success(&out);
    EMIT(&out, 0x0f, 0x0b); /* ud2 */
    emit_land(&out, signalled);
    emit_load_number(&out, RBX, injection->registers->rbx);
    emit_load_number(&out, RBP, injection->registers->rbp);
    emit_jump(&out, ALWAYS, (uint32_t)(injection->code + SYSTEM_CALL_LENGTH - code->address));
    code->size = emit_offset(&out);
}

static struct error *run_to_stop(struct injection *injection, const struct batch_code *code,
                                 struct user_regs_struct *registers)
{
    siginfo_t held = {0}; /* the same signal, from elsewhere */
    for (int signal = 0;; injection->needs_interrupt = true) {
        struct tracee_stop stop;
        TRY(injection_resume(injection, PTRACE_CONT, signal, &stop));
        signal = stop.signal == SIGSTOP ? SIGSTOP : 0;
        if (stop.signal == signal)
            continue;
        if (ptrace(PTRACE_GETREGS, injection->tid, NULL, registers))
            continue; /* it was killed */
        if (registers->rip >= code->stop)
            break;
        if (stop.signal != STOP_SIGNAL) {
            injection->broken = true;
            return error_create("footfall's calls raised SIG%s in it", sigabbrev_np(stop.signal));
        }
        ptrace(PTRACE_GETSIGINFO, injection->tid, NULL, &held);
    }
    if (held.si_signo)
        return injection_requeue(injection, &held);
    waiting_take_stop(injection->tid);
    return NULL;
}

static struct error *make_together(struct injection *injection, const struct batch_code *code,
                                   uint64_t results[BATCH_RESULT_LIMIT])
{
    static const uint8_t zeroes[PADDING_BATCH_SIZE];
    const struct code_source *source = injection->injector->source;
    struct user_regs_struct registers = *injection->registers;
    registers.rip = code->address;
    registers.orig_rax = UINT64_MAX;
    registers.rdi = registers.rsi = registers.rdx = registers.r10 = registers.r8 = registers.r9 = 0;
    registers.rbx = registers.rbp = BATCH_NOT_GIVEN;
    if (!source_poke(source, code->address, code->bytes, code->size) ||
        ptrace(PTRACE_SETREGS, injection->tid, NULL, &registers))
        return error_errno(errno, "cannot have it make system calls");
    ptrace(PTRACE_SETSIGMASK, injection->tid, sizeof(uint64_t), &(uint64_t){~STOP_SIGNAL_BIT});
    struct error *error = run_to_stop(injection, code, &registers);
    injection_rest(injection);
    source_poke(source, code->address, zeroes, code->size);
    TRY(error);
    results[FIRST_RESULT] = registers.rbx;
    results[SECOND_RESULT] = registers.rbp;
    return (int64_t)registers.r8 < 0 ? error_errno((int)-registers.r8, "a system call failed in it")
                                     : NULL;
}

static struct error *make_singly(struct injection *injection, const struct batched_call *calls,
                                 size_t count, uint64_t results[BATCH_RESULT_LIMIT])
{
    for (size_t i = 0; i < count; i++) {
        uint64_t arguments[COUNT_OF(argument_registers)];
        for (size_t j = 0; j < COUNT_OF(arguments); j++)
            arguments[j] = calls[i].arguments[j] + results[calls[i].added[j]];
        TRY(injection_call(injection, calls[i].name, calls[i].number, arguments,
                           FIRST_RESULT + i < BATCH_RESULT_LIMIT ? &results[FIRST_RESULT + i]
                                                                 : NULL));
    }
    return NULL;
}

/* A filter must be asked about each call's arguments. A program that blocks the signal may be
 * keeping one for another thread. A container that forbids tkill forbids it here too. */
static bool can_batch(const struct injection *injection)
{
    return !injection->broken && injection->injector->padding.has_room_for_batch &&
           !injection->injector->filters->programs.count &&
           !(injection->signal_mask & STOP_SIGNAL_BIT) && !syscall(SYS_tkill, gettid(), 0);
}

struct error *call_batch_make(struct injection *injection, const struct batched_call *calls,
                              size_t count, uint64_t results[BATCH_RESULT_LIMIT])
{
    results[NO_RESULT] = 0;
    results[FIRST_RESULT] = results[SECOND_RESULT] = BATCH_NOT_GIVEN;
    if (count <= CALL_LIMIT && can_batch(injection)) {
        struct batch_code code;
        write_code(&code, injection, calls, count);
        if (code.size <= PADDING_BATCH_SIZE)
            return make_together(injection, &code, results);
    }
    return make_singly(injection, calls, count, results);
}
