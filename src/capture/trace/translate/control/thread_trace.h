/* Keeps a thread's stream in step with the thread, where its log alone cannot. */
#pragma once

#include "capture/trace/translate/control/space.h"

/* As --start and --threads have it. */
bool thread_should_be_recorded(const struct translated_thread *thread);
void thread_refresh_name(struct translated_thread *thread);

/* Begins or ends the recording of a thread that is stopped with the program's registers. */
void thread_trace_follow_filter(struct translated_thread *thread, struct trace_arrival *arrival);

/* Tells the stream all that the thread did, and where it stands. Gives the way it came there. */
enum trace_entry thread_trace_settle(struct translated_thread *thread,
                                     const struct position *position, uint64_t rsp);
/* Passes on the whole records, and gives the head of the unfinished route. */
uint32_t thread_trace_pass_records(struct translated_thread *thread,
                                   const struct position *position);

/* Says that the thread stands at `pc`, unless the stream knows where it stands. */
void thread_trace_stand(struct translated_thread *thread, uint64_t pc);
/* Says that it came to `pc`, and goes no further for now. */
void thread_trace_arrive(struct translated_thread *thread, struct trace_arrival arrival,
                         uint64_t pc);

/* Passes on what a thread in a system call has logged, or else has it ask. One that is not running
 * translated code gives back its large buffer. */
void thread_trace_collect(struct translated_thread *thread);
/* Takes back the large buffers of the threads that have been blocked for a while. */
void thread_trace_reclaim_buffers(struct translated_space *space);
