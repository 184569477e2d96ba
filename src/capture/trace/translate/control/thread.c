#include "capture/trace/translate/control/thread.h"

#include "capture/process/tracee.h"
#include <sys/ptrace.h>

void thread_resume(const struct translated_thread *thread, int signal)
{
    bool stops_at_calls = thread->mode == THREAD_SUPERVISED || thread->mode == THREAD_FINISHING;
    ptrace(stops_at_calls ? PTRACE_SYSCALL : PTRACE_CONT, thread->tid, NULL, signal);
}

void thread_request_stop(struct translated_thread *thread, enum stop_action action)
{
    thread->action = action;
    tracee_interrupt(thread->tid);
}

void thread_force_request(struct translated_thread *thread)
{
    __atomic_store_n(&thread->state->limit, 0, __ATOMIC_SEQ_CST);
}
