#include "capture/trace/translate/control/system_calls.h"

#include "base/memory.h"
#include "capture/process/call_remainder.h"
#include "capture/process/target_memory.h"
#include "capture/trace/translate/control/call_classes.h"
#include "capture/trace/translate/control/code_changes.h"
#include "capture/trace/translate/control/dispatch.h"
#include "capture/trace/translate/control/exec_check.h"
#include "capture/trace/translate/control/thread_trace.h"
#include "capture/trace/translate/control/tick_deferral.h"
#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

enum {
    OPCODE_INTERRUPT = 0xcd,
    ENABLE_SHADOW_STACK = 0x5001, /* for arch_prctl; newer than some systems' headers */
};

static void give_up(struct translated_thread *thread, const char *reason)
{
    space_give_up(thread, error_create("%s", reason));
}

static void before_exec(struct translated_thread *thread, int folder, uint64_t name_address)
{
    char name[PATH_MAX] = "";
    target_memory_read(thread->tid, name_address, name, sizeof(name) - 1);
    AUTO_FREE char *path =
        name[0] == '/' ? string_format("/proc/%u/root%s", thread->tid, name)
        : folder == AT_FDCWD
            ? string_format("/proc/%u/cwd/%s", thread->tid, name)
            : string_format("/proc/%u/fd/%d%s%s", thread->tid, folder, name[0] ? "/" : "", name);
    const char *obstacle = exec_check_obstacle(thread->tid, path);
    if (obstacle) {
        tracer_explain(thread->space->tracer, thread->tracked->process,
                       error_create("%s %s", name, obstacle));
        thread->leaving = true;
    }
    thread_request_stop(thread, ACTION_CALL);
}

static void before_filter(struct translated_thread *thread, uint64_t address)
{
    struct sock_fprog header = {0};
    struct filter_program *filter = &thread->new_filter;
    target_memory_read(thread->tid, address, &header, sizeof(header));
    size_t size = MIN(header.len, BPF_MAXINSNS) * sizeof(*filter->code);
    filter->code = memory_resize(filter->code, size + 1, 1);
    filter->length = target_memory_read(thread->tid, (uintptr_t)header.filter, filter->code, size) /
                     sizeof(*filter->code);
    struct filters alone = {.programs = {.items = filter, .count = 1}};
    /* Libraries probe with filters that are no good, which the kernel refuses. */
    if (filter->length && !filters_allow_runtime(&alone))
        give_up(thread, "its seccomp filter forbids futex or restart_syscall");
    else
        thread_request_stop(thread, ACTION_CALL);
}

static void before_prctl(struct translated_thread *thread, const struct shared_state *state)
{
    int option = (int)state->rdi;
    if (option == PR_SET_SECCOMP && state->rsi == SECCOMP_MODE_STRICT)
        give_up(thread, "it enters seccomp's strict mode");
    else if (option == PR_SET_SECCOMP)
        before_filter(thread, state->rdx);
    else if (option == PR_SET_TSC && state->rsi == PR_TSC_SIGSEGV)
        give_up(thread, "it forbids rdtsc");
    else if (option == PR_SET_SYSCALL_USER_DISPATCH && state->rsi)
        give_up(thread, "it intercepts its own system calls");
    else if (option == PR_SET_NAME)
        thread_request_stop(thread, ACTION_CALL);
    else
        dispatch_answer(thread, PHASE_CALL);
}

static void before_seccomp(struct translated_thread *thread, const struct shared_state *state)
{
    if ((int)state->rdi == SECCOMP_SET_MODE_STRICT && !state->rsi && !state->rdx)
        give_up(thread, "it enters seccomp's strict mode");
    else if ((int)state->rdi == SECCOMP_SET_MODE_FILTER)
        before_filter(thread, state->rdx);
    else
        dispatch_answer(thread, PHASE_CALL);
}

static void before_arch_prctl(struct translated_thread *thread, int option)
{
    if (option == ARCH_SET_GS)
        give_up(thread, "it uses the %gs register");
    else if (option == ENABLE_SHADOW_STACK)
        give_up(thread, "it uses a shadow stack");
    else if (option == ARCH_GET_GS)
        thread_request_stop(thread, ACTION_CALL);
    else
        dispatch_answer(thread, PHASE_CALL);
}

/* A thread has one tracer at most. */
static void before_ptrace(struct translated_thread *thread, uint64_t request)
{
    struct tracer *tracer = thread->space->tracer;
    if (request == PTRACE_TRACEME) {
        give_up(thread, "it uses ptrace itself");
    } else if (request == PTRACE_ATTACH || request == PTRACE_SEIZE) {
        tracer_explain(tracer, thread->tracked->process,
                       error_create("it uses ptrace itself, so all the others were let go too"));
        thread->action = ACTION_LEAVE_LAST;
        tracer_leave(tracer, NULL);
    } else {
        dispatch_answer(thread, PHASE_CALL);
    }
}

/* LeakSanitizer starts its tracer this way, out of sight. */
static void before_clone(struct translated_thread *thread, uint64_t flags)
{
    if (flags & CLONE_UNTRACED) {
        thread->action = ACTION_LEAVE_LAST;
        give_up(thread, "it starts a helper that may use ptrace on it, as LeakSanitizer does");
    } else {
        thread_request_stop(thread, ACTION_CALL);
    }
}

static void allow_or_stop(struct translated_thread *thread)
{
    const struct shared_state state = *thread->state;
    uint32_t number = (uint32_t)state.call_number;
    /* It may have asked only because of a deferred tick, even one that is over by now. */
    if (number == SYS_rt_sigreturn || (thread->deferral.end && deferral_would_show(number)))
        return thread_request_stop(thread, ACTION_READMIT);
    if (!call_is_checked_first(number))
        return dispatch_answer(thread, PHASE_CALL);
    switch (number) {
    case SYS_clone:
        return before_clone(thread, state.rdi);
    case SYS_execve:
        return before_exec(thread, AT_FDCWD, state.rdi);
    case SYS_execveat:
        return before_exec(thread, (int)state.rdi, state.rsi);
    case SYS_prctl:
        return before_prctl(thread, &state);
    case SYS_seccomp:
        return before_seccomp(thread, &state);
    case SYS_arch_prctl:
        return before_arch_prctl(thread, (int)state.rdi);
    case SYS_ptrace:
        return before_ptrace(thread, state.rdi);
    case SYS_rseq:
        return dispatch_answer(thread, PHASE_CALL);
    case SYS_mmap:
        if (!(state.r10 & (MAP_FIXED | MAP_FIXED_NOREPLACE)))
            return dispatch_answer(thread, PHASE_CALL);
        /* fall through */
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_mremap:
    case SYS_remap_file_pages:
        if (!shared_memory_overlaps(&thread->space->memory, state.rdi, state.rsi))
            return dispatch_answer(thread, PHASE_CALL);
        return give_up(thread, "it changes the mapping that holds footfall's code");
    default:
        return thread_request_stop(thread, ACTION_CALL);
    }
}

bool calls_handle_before(struct translated_thread *thread)
{
    struct shared_state *state = thread->state;
    /* The kernel cannot restart a sequence that runs at another address. */
    if ((uint32_t)state->call_number != SYS_rseq || !thread->space->translation.without_rseq) {
        allow_or_stop(thread);
        return false;
    }
    state->rax = (uint64_t)-ENOSYS;
    state->rcx = state->pc + SYSTEM_CALL_LENGTH;
    state->phase = PHASE_RETURNED;
    return true;
}

/* `int 0x80` has other numbers, so nothing is known of what it did. */
static bool was_legacy_call(const struct translated_thread *thread)
{
    uint8_t opcode = 0;
    source_read(&thread->space->source, thread->call.pc, &opcode, sizeof(opcode));
    return opcode == OPCODE_INTERRUPT;
}

void calls_finish_supervised(struct translated_thread *thread, const struct user_regs_struct *after)
{
    struct filter_program *filter = &thread->new_filter;
    if (filter->length && (int64_t)after->rax >= 0)
        filters_add(&thread->space->filters, filter->code, filter->length);
    filter->length = 0;
    if (was_legacy_call(thread))
        code_changes_check(thread->space);
    if (after->orig_rax == SYS_clone3 && (int64_t)after->rax > 0 && !thread->call.cloned)
        recording_add_note(
            space_recording(thread->space),
            "a child of process %u ran untraced, as it asked for with CLONE_UNTRACED", thread->pid);
    if (after->orig_rax == SYS_prctl)
        thread_refresh_name(thread);
}
