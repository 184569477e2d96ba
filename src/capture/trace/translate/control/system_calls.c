/* The system calls that matter to translation: the runtime asks about them before or after. */
#include "base/clock.h"
#include "base/memory.h"
#include "capture/process/target_memory.h"
#include "capture/trace/translate/control/translator.h"
#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

enum {
    ENABLE_SHADOW_STACK = 0x5001, /* for arch_prctl; newer than some systems' headers */
    LARGEST_ERRNO = 4095,
};

static const uint8_t call_classes[CALL_NUMBER_LIMIT] = {
    [SYS_clone] = CALL_ASK_FIRST,
    [SYS_clone3] = CALL_ASK_FIRST,
    [SYS_fork] = CALL_ASK_FIRST,
    [SYS_vfork] = CALL_ASK_FIRST,
    [SYS_execve] = CALL_ASK_FIRST,
    [SYS_execveat] = CALL_ASK_FIRST,
    [SYS_arch_prctl] = CALL_ASK_FIRST,
    [SYS_prctl] = CALL_ASK_FIRST,
    [SYS_seccomp] = CALL_ASK_FIRST,
    [SYS_ptrace] = CALL_ASK_FIRST,
    [SYS_rseq] = CALL_ASK_FIRST,
    [SYS_rt_sigreturn] = CALL_SIGRETURN,
    [SYS_mmap] = CALL_MAPS,
    [SYS_munmap] = CALL_REMAPS,
    [SYS_mprotect] = CALL_REMAPS,
    [SYS_pkey_mprotect] = CALL_REMAPS,
    [SYS_mremap] = CALL_REMAPS,
    [SYS_remap_file_pages] = CALL_REMAPS,
    [SYS_shmat] = CALL_ASK_AFTER,
    [SYS_shmdt] = CALL_ASK_AFTER,
    [SYS_write] = CALL_WRITES,
    [SYS_sendto] = CALL_WRITES,
};

void calls_classify(uint8_t classes[CALL_NUMBER_LIMIT])
{
    memcpy(classes, call_classes, sizeof(call_classes));
}

bool calls_need_asking(uint64_t number)
{
    return number < CALL_NUMBER_LIMIT && call_classes[number] != CALL_PLAIN &&
           call_classes[number] != CALL_WRITES;
}

static void give_up(struct guest *guest, const char *reason)
{
    space_give_up(guest->space, guest, error_create("%s", reason));
}

/* Answers in the kernel's place. */
static void fail_call(struct guest *guest, int number)
{
    guest->state->rax = (uint64_t)-number;
    guest->state->rcx = guest->state->pc + SYSTEM_CALL_LENGTH;
    guest->state->phase = PHASE_RETURNED;
    guest_serve(guest);
}

static void before_exec(struct guest *guest, int folder, uint64_t name_address)
{
    char name[PATH_MAX] = "";
    target_memory_read(guest->tid, name_address, name, sizeof(name) - 1);
    AUTO_FREE char *path = name[0] == '/'       ? string_format("/proc/%u/root%s", guest->tid, name)
                           : folder == AT_FDCWD ? string_format("/proc/%u/cwd/%s", guest->tid, name)
                                                : string_format("/proc/%u/fd/%d%s%s", guest->tid,
                                                                folder, name[0] ? "/" : "", name);
    const char *obstacle = translator_exec_obstacle(guest->tid, path);
    if (obstacle) {
        translator_explain(guest->space->translator, guest, error_create("%s %s", name, obstacle));
        guest->leaving = true;
    }
    guest_send_errand(guest, ERRAND_CALL);
}

static void before_filter(struct guest *guest, uint64_t address)
{
    struct sock_fprog header = {0};
    struct filter_program *filter = &guest->new_filter;
    target_memory_read(guest->tid, address, &header, sizeof(header));
    size_t size = MIN(header.len, BPF_MAXINSNS) * sizeof(*filter->code);
    filter->code = memory_resize(filter->code, size + 1, 1);
    filter->length = target_memory_read(guest->tid, (uintptr_t)header.filter, filter->code, size) /
                     sizeof(*filter->code);
    struct filters alone = {.programs = {.items = filter, .count = 1}};
    /* Libraries probe with filters that are no good, which the kernel refuses. */
    if (filter->length && !filters_allow_runtime(&alone))
        give_up(guest, "its seccomp filter forbids futex or restart_syscall");
    else
        guest_send_errand(guest, ERRAND_CALL);
}

static void before_prctl(struct guest *guest, const struct shared_state *state)
{
    int option = (int)state->rdi;
    if (option == PR_SET_SECCOMP && state->rsi == SECCOMP_MODE_STRICT)
        give_up(guest, "it enters seccomp's strict mode");
    else if (option == PR_SET_SECCOMP)
        before_filter(guest, state->rdx);
    else if (option == PR_SET_TSC && state->rsi == PR_TSC_SIGSEGV)
        give_up(guest, "it forbids rdtsc");
    else if (option == PR_SET_SYSCALL_USER_DISPATCH && state->rsi)
        give_up(guest, "it intercepts its own system calls");
    else if (option == PR_SET_NAME)
        guest_send_errand(guest, ERRAND_CALL);
    else
        guest_answer(guest, PHASE_CALL);
}

static void before_seccomp(struct guest *guest, const struct shared_state *state)
{
    if ((int)state->rdi == SECCOMP_SET_MODE_STRICT && !state->rsi && !state->rdx)
        give_up(guest, "it enters seccomp's strict mode");
    else if ((int)state->rdi == SECCOMP_SET_MODE_FILTER)
        before_filter(guest, state->rdx);
    else
        guest_answer(guest, PHASE_CALL);
}

static void before_arch_prctl(struct guest *guest, int option)
{
    if (option == ARCH_SET_GS)
        give_up(guest, "it uses the %gs register");
    else if (option == ENABLE_SHADOW_STACK)
        give_up(guest, "it uses a shadow stack");
    else if (option == ARCH_GET_GS)
        guest_send_errand(guest, ERRAND_CALL);
    else
        guest_answer(guest, PHASE_CALL);
}

/* A thread has one tracer at most. */
static void before_ptrace(struct guest *guest, uint64_t request)
{
    struct translator *translator = guest->space->translator;
    if (request == PTRACE_TRACEME) {
        give_up(guest, "it uses ptrace itself");
    } else if (request == PTRACE_ATTACH || request == PTRACE_SEIZE) {
        translator_explain(
            translator, guest,
            error_create("it uses ptrace itself, so all the others were let go too"));
        guest->errand = ERRAND_LEAVE_LAST;
        translator_leave(translator, NULL);
    } else {
        guest_answer(guest, PHASE_CALL);
    }
}

/* LeakSanitizer starts its tracer this way, out of sight. */
static void before_clone(struct guest *guest, uint64_t flags)
{
    if (flags & CLONE_UNTRACED) {
        guest->errand = ERRAND_LEAVE_LAST;
        give_up(guest, "it starts a helper that may use ptrace on it, as LeakSanitizer does");
    } else {
        guest_send_errand(guest, ERRAND_CALL);
    }
}

void calls_handle_before(struct guest *guest)
{
    const struct shared_state state = *guest->state;
    uint32_t number = (uint32_t)state.call_number;
    /* It may have asked only because of a respite, even one that is over by now. */
    if (number == SYS_rt_sigreturn || (guest->respite.end && respite_would_show(number)))
        return guest_send_errand(guest, ERRAND_READMIT);
    if (!calls_need_asking(number))
        return guest_answer(guest, PHASE_CALL);
    switch (number) {
    case SYS_clone:
        return before_clone(guest, state.rdi);
    case SYS_execve:
        return before_exec(guest, AT_FDCWD, state.rdi);
    case SYS_execveat:
        return before_exec(guest, (int)state.rdi, state.rsi);
    case SYS_prctl:
        return before_prctl(guest, &state);
    case SYS_seccomp:
        return before_seccomp(guest, &state);
    case SYS_arch_prctl:
        return before_arch_prctl(guest, (int)state.rdi);
    case SYS_ptrace:
        return before_ptrace(guest, state.rdi);
    case SYS_rseq: /* the kernel cannot restart a sequence that runs at another address */
        return guest->space->translation.without_rseq ? fail_call(guest, ENOSYS)
                                                      : guest_answer(guest, PHASE_CALL);
    case SYS_mmap:
        if (!(state.r10 & (MAP_FIXED | MAP_FIXED_NOREPLACE)))
            return guest_answer(guest, PHASE_CALL);
        /* fall through */
    case SYS_munmap:
    case SYS_mprotect:
    case SYS_pkey_mprotect:
    case SYS_mremap:
    case SYS_remap_file_pages:
        if (!space_overlaps(guest->space, state.rdi, state.rsi))
            return guest_answer(guest, PHASE_CALL);
        return give_up(guest, "it changes the mapping that holds footfall's code");
    case SYS_shmat:
    case SYS_shmdt:
        return guest_answer(guest, PHASE_CALL);
    default:
        return guest_send_errand(guest, ERRAND_CALL);
    }
}

static void forget(struct guest *guest, uint64_t start, uint64_t size, bool unmapped)
{
    struct session *session = guest->space->translator->session;
    uint64_t end = start + roundup(size, PAGE_BYTES);
    space_forget(guest->space, start, end, unmapped);
    if (unmapped && start < end)
        tracker_unmap(session->tracker, guest->tracked->process, start, end, clock_now());
}

void calls_note_effects(struct guest *guest, uint64_t number, const struct user_regs_struct *after)
{
    bool failed = after->rax >= (uint64_t)-LARGEST_ERRNO;
    const struct source_region *region;
    switch ((uint32_t)number) {
    case SYS_mprotect:
    case SYS_pkey_mprotect: /* these may have done part of it even if they fail */
        forget(guest, after->rdi & -PAGE_BYTES, after->rsi, false);
        break;
    case SYS_mremap:
        if (!failed)
            forget(guest, after->rax, after->rdx, true);
        /* fall through */
    case SYS_munmap:
    case SYS_remap_file_pages:
        if (!failed)
            forget(guest, after->rdi, after->rsi, true);
        break;
    case SYS_mmap:
        if (!failed && after->r10 & MAP_FIXED)
            forget(guest, after->rax, after->rsi, true);
        break;
    case SYS_shmat:
    case SYS_shmdt: /* they name no size */
        region = source_find(&guest->space->source, number == SYS_shmat ? after->rax : after->rdi);
        if (!failed && region)
            forget(guest, region->start, region->end - region->start, true);
        break;
    default:
        break;
    }
}

void calls_finish_supervised(struct guest *guest, const struct user_regs_struct *after)
{
    struct filter_program *filter = &guest->new_filter;
    if (filter->length && (int64_t)after->rax >= 0)
        filters_add(&guest->space->filters, filter->code, filter->length);
    filter->length = 0;
    if (after->orig_rax == SYS_clone3 && (int64_t)after->rax > 0 && !guest->gave_birth)
        recording_add_note(
            guest->space->translator->session->recording,
            "a child of process %u ran untraced, as it asked for with CLONE_UNTRACED", guest->pid);
    if (after->orig_rax == SYS_prctl)
        guest_refresh_name(guest);
}
