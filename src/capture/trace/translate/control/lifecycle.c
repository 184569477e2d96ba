/* Threads and programs begin and end. */
#include "base/clock.h"
#include "base/file.h"
#include "capture/process/target_memory.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/translator.h"
#include <linux/sched.h>
#include <sys/syscall.h>

struct birth {
    uint64_t flags;
    bool own_stack;
};

static struct birth describe_birth(const struct guest *parent)
{
    enum {
        LEGACY_CLONE = 120,
        LEGACY_VFORK = 190
    }; /* by int 0x80 */
    struct user_regs_struct registers = {0};
    struct clone_args arguments = {0};
    ptrace(PTRACE_GETREGS, parent->tid, NULL, &registers);
    switch (registers.orig_rax) {
    case SYS_vfork:
    case LEGACY_VFORK:
        return (struct birth){CLONE_VM};
    case SYS_clone:
        return (struct birth){registers.rdi, registers.rsi != 0};
    case LEGACY_CLONE:
        return (struct birth){registers.rbx, registers.rcx != 0};
    case SYS_clone3:
        target_memory_read(parent->tid, registers.rdi, &arguments, CLONE_ARGS_SIZE_VER0);
        return (struct birth){arguments.flags, arguments.stack != 0};
    default:
        return (struct birth){0};
    }
}

static void adopt(struct guest *parent, uint32_t tid)
{
    struct translator *translator = parent->space->translator;
    struct birth birth = describe_birth(parent);
    struct guest *child =
        guest_create(birth.flags & CLONE_VM ? parent->space : space_fork(parent->space),
                     birth.flags & CLONE_THREAD ? parent->pid : tid, tid);
    child->tracked = tracker_clone(translator->session->tracker, parent->pid, parent->tid,
                                   child->pid, tid, clock_now());
    if (!(birth.flags & CLONE_THREAD))
        space_note_shifts(child->space, child->tracked->process->id, 0);
    parent->lent_memory = birth.flags & CLONE_VM && !(birth.flags & CLONE_THREAD);
    child->fresh = birth.own_stack;
    if (!birth.own_stack && parent->log.recorded) {
        child->log.stream = trace_stream_open(translator->sink, child->tracked->id);
        child->log.recorded = child->log.standing = true;
        trace_stream_inherit(child->log.stream, parent->log.stream);
    }
}

void guest_handle_birth(struct guest *parent)
{
    struct translator *translator = parent->space->translator;
    unsigned long tid = 0;
    if (ptrace(PTRACE_GETEVENTMSG, parent->tid, NULL, &tid))
        return;
    parent->gave_birth = true;
    /* While attaching, it may have been found in /proc already. */
    if (!map_find(&translator->guests, tid))
        adopt(parent, (uint32_t)tid);
    space_review(parent->space);
    /* Any stop uses up an interrupt, and a parent that is not supervised needs one more. */
    if (parent->mode != GUEST_SUPERVISED)
        tracee_interrupt(parent->tid);
    guest_resume(parent, 0);
    int first_stop = (int)map_value(&translator->unclaimed, tid);
    if (map_remove(&translator->unclaimed, tid))
        translator_handle_stop(translator, (uint32_t)tid, first_stop);
}

void guest_refresh_name(struct guest *guest)
{
    AUTO_FREE char *name = file_read_text("/proc/%u/task/%u/comm", guest->pid, guest->tid);
    if (name)
        tracker_rename(guest->space->translator->session->tracker, guest->tracked, name);
}

void translator_handle_exec(struct translator *translator, uint32_t pid)
{
    struct tracker *tracker = translator->session->tracker;
    unsigned long former_tid = pid;
    ptrace(PTRACE_GETEVENTMSG, pid, NULL, &former_tid);
    struct guest *leader = map_pointer(&translator->guests, pid);
    if (leader && former_tid != pid)
        guest_handle_end(leader, 0, false);
    struct guest *old = map_pointer(&translator->guests, former_tid);
    if (!old) {
        tracee_detach(pid, 0);
        return;
    }
    bool launching = old->mode == GUEST_LAUNCHING;
    struct space *old_space = old->space, *space = space_create(translator, pid, old_space);
    space->translation.without_rseq = true;
    guest_destroy(old);
    space_review(old_space);

    uint64_t now = clock_now();
    AUTO_FREE char *name = file_read_text("/proc/%u/comm", pid);
    struct guest *guest = guest_create(space, pid, pid);
    guest->tracked = launching ? tracker_thread(tracker, pid, pid, now)
                               : tracker_exec(tracker, pid, name ? name : "", now);
    guest->fresh = true;
    error_discard(tracker_scan(tracker, pid, now));
    ptrace(PTRACE_SYSCALL, pid, NULL, 0); /* to the end of the call */
}

/* Passes on the last of its log. */
static void settle_ending(struct guest *guest, bool stopped)
{
    struct user_regs_struct registers;
    struct position position;
    struct shared_state state = *guest->state;
    if (guest->delivery.under_way) {
        log_settle(guest, &guest->delivery.position, guest->delivery.native.rsp);
        return;
    }
    if (stopped && !ptrace(PTRACE_GETREGS, guest->tid, NULL, &registers) &&
        guest_locate(guest, &registers, &position)) {
        log_settle(guest, &position, registers.rsp);
        return;
    }
    if (state.in_kernel)
        state.phase = PHASE_RETURNED;
    if ((state.in_kernel || state.asking) &&
        position_of_asking(&guest->space->cache, &state, &position))
        log_settle(guest, &position, 0);
    else if (guest->log.recorded && !stopped)
        recording_add_to_counter(guest->space->translator->session->recording,
                                 "threads_with_lost_ends", 1);
}

static void note_exit(struct guest *guest, int wait_status)
{
    struct translator *translator = guest->space->translator;
    bool last = true;
    vector_for_each(member, &guest->space->guests)
        last &= *member == guest || (*member)->pid != guest->pid;
    if (last && !guest_is_leaving(guest))
        trace_session_note_exit(&translator->trace, guest->tracked->process, wait_status);
    tracker_exit(translator->session->tracker, guest->tracked, clock_now());
}

void guest_handle_end(struct guest *guest, int wait_status, bool stopped)
{
    struct space *space = guest->space;
    unsigned long exit_status = (unsigned long)wait_status;
    uint32_t tid = guest->tid;
    if (guest->mode == GUEST_IN_CACHE)
        settle_ending(guest, stopped);
    if (stopped) {
        ptrace(PTRACE_GETEVENTMSG, tid, NULL, &exit_status);
        if (guest->tracked)
            guest_refresh_name(guest);
        tracee_detach(tid, 0);
    }
    log_close(guest);
    if (guest->tracked)
        note_exit(guest, (int)exit_status);
    guest_destroy(guest);
    space_review(space);
}
