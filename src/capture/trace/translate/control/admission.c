/* A thread's life in the recorder, and its way into the cache. */
#include "base/memory.h"
#include "capture/process/target_memory.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/translator.h"
#include <errno.h>
#include <sys/syscall.h>
#include <x86intrin.h>

enum {
    POSTPONEMENT_LIMIT = 40
};

struct guest *guest_create(struct space *space, uint32_t pid, uint32_t tid)
{
    struct guest *guest = MEMORY_NEW(struct guest);
    *guest = (struct guest){.tid = tid, .pid = pid, .mode = GUEST_OUTSIDE};
    map_at(&space->translator->guests, guest->tid)->pointer = guest;
    guest_move(guest, space);
    return guest;
}

void guest_destroy(struct guest *guest)
{
    log_close(guest);
    map_remove(&guest->space->translator->guests, guest->tid);
    guest_move(guest, NULL);
    free(guest->new_filter.code);
    free(guest);
}

void guest_move(struct guest *guest, struct space *space)
{
    struct space *old = guest->space;
    guest->space = space;
    if (space)
        vector_push(&space->guests, guest);
    if (!old)
        return;
    space_take_slot(old, guest);
    struct guest **member = vector_last(&old->guests);
    while (*member != guest)
        member--;
    *member = old->guests.items[--old->guests.count];
    if (old->held == guest)
        old->held = NULL;
}

bool guest_should_be_recorded(const struct guest *guest)
{
    const struct translator *translator = guest->space->translator;
    const struct recording *recording = translator->session->recording;
    const struct thread *thread = &recording->threads.items[guest->tracked->id];
    return translator->trace.started &&
           capture_wants_thread(translator->session->request,
                                recording_string(recording, thread->name));
}

void guest_send_errand(struct guest *guest, enum errand errand)
{
    guest->errand = errand;
    tracee_interrupt(guest->tid);
}

void guest_summon(struct guest *guest)
{
    __atomic_store_n(&guest->state->limit, 0, __ATOMIC_SEQ_CST);
}

struct error *translator_rseq_error(void)
{
    return error_create("it uses restartable sequences, which footfall can refuse only to "
                        "programs that it starts");
}

static bool is_in_rseq(const struct guest *guest)
{
    enum {
        GET_RSEQ_CONFIGURATION = 0x420f,
        CURRENT_SEQUENCE_OFFSET = 8
    };
    uint64_t configuration[3] = {0}, sequence = 0; /* first comes the address of its rseq area */
    if (syscall(SYS_ptrace, GET_RSEQ_CONFIGURATION, guest->tid, sizeof(configuration),
                configuration) > 0)
        target_memory_read(guest->tid, configuration[0] + CURRENT_SEQUENCE_OFFSET, &sequence,
                           sizeof(sequence));
    return sequence;
}

static struct error *prepare(struct guest *guest, const struct user_regs_struct *registers)
{
    struct space *space = guest->space;
    if (registers->cs != CODE_SEGMENT_64)
        return error_remedy(error_create("it is a 32-bit program"), "use --engine step");
    if (registers->gs_base || registers->gs)
        return error_remedy(error_create("it uses the %%gs register"), "use --engine step");
    if (guest->state)
        return NULL;
    if (!space->translation.without_rseq && is_in_rseq(guest))
        return translator_rseq_error();
    if (space->source.memory < 0)
        TRY(source_open(&space->source, guest->tid));
    if (!space->filters_known) {
        TRY(filters_read(&space->filters, guest->tid));
        space->filters_known = true;
        if (!filters_allow_runtime(&space->filters))
            return error_create("its seccomp filter forbids futex or restart_syscall");
    }
    TRY(space_give_slot(space, guest, registers));
    log_reset(guest);
    guest->state->call_time = __rdtsc();
    return NULL;
}

/* A thread that was killed meanwhile is no cause to give up on the others. */
static void check_and_prepare(struct guest *guest, const struct user_regs_struct *registers)
{
    struct translator *translator = guest->space->translator;
    struct error *error = prepare(guest, registers);
    if (error && error->number == ESRCH) {
        error_destroy(error);
    } else if (error) {
        space_give_up(guest->space, guest, error);
    } else if (!translator->session->begun) {
        error = translator_begin(translator);
        if (error && translator->session->request->target == TARGET_COMMAND)
            kill((pid_t)guest->pid, SIGKILL);
        if (error)
            translator_leave(translator, error);
    }
}

/* The kernel will restart the call from the runtime, or fail it there if a handler runs first. */
static bool admit_in_call(struct guest *guest, struct user_regs_struct *registers,
                          struct trace_arrival arrival)
{
    struct shared_state *state = guest->state;
    if (!guest_enter_call(guest, registers->rip - SYSTEM_CALL_LENGTH, registers->orig_rax, arrival))
        return false;
    state->rax = state->call_number = registers->orig_rax;
    state->call_rsi = registers->rsi;
    state->call_rdx = registers->rdx;
    state->call_r10 = registers->r10;
    registers->rip = guest->space->cache.address + runtime_offset(runtime_returned);
    return true;
}

void guest_admit(struct guest *guest, struct user_regs_struct *registers,
                 struct trace_arrival arrival)
{
    guest->mode = GUEST_OUTSIDE;
    guest->errand = ERRAND_NONE;
    guest->parked = false;
    if (!guest_is_leaving(guest) && !guest->state && !leftovers_remove(guest, registers) &&
        guest->postponements++ < POSTPONEMENT_LIMIT) {
        guest->errand = ERRAND_READMIT;
        guest_resume(guest, 0);
        return;
    }
    if (!guest_is_leaving(guest))
        check_and_prepare(guest, registers);
    if (guest_is_leaving(guest)) {
        if (guest->log.recorded &&
            (arrival.entry == ENTRY_HANDLER || arrival.entry == ENTRY_SIGRETURN))
            log_enter(guest, arrival, space_place_fork(guest->space, guest, registers->rip));
        guest_release(guest, registers);
        return;
    }
    if (!guest->state)
        return; /* its end will be reported next */
    log_follow_filter(guest, &arrival);
    arrival.stack_pointer = registers->rsp;
    guest->mode = GUEST_IN_CACHE;
    guest->state->in_kernel = guest->state->asleep = 0;
    guest->state->written = 0;
    position_save_registers(guest->state, registers);
    bool in_call = restart_is_pending(registers);
    if (!in_call || !admit_in_call(guest, registers, arrival)) {
        if (in_call) {
            restart_rewind(registers);
            guest->state->rax = registers->rax;
        }
        guest->state->asking = 1;
        guest_go_to(guest, registers->rip, arrival);
        registers->rip = guest->space->cache.address + runtime_offset(runtime_wait);
        registers->orig_rax = UINT64_MAX;
    }
    registers->gs_base = guest->space->slots.items[guest->slot].remote;
    ptrace(PTRACE_SETREGS, guest->tid, NULL, registers);
    guest_resume(guest, 0);
}
