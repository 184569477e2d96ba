#include "capture/trace/step/step_engine.h"

#include "base/clock.h"
#include "base/memory.h"

void step_engine_deinit(struct step_engine *engine)
{
    map_for_each(entry, &engine->threads)
        free(entry->pointer);
    map_deinit(&engine->threads);
    map_for_each(entry, &engine->processes) {
        struct stepped_process *process = entry->pointer;
        vector_deinit(&process->starts);
        vector_deinit(&process->stops);
        free(process);
    }
    map_deinit(&engine->processes);
    trace_builder_destroy(engine->builder);
    trace_session_deinit(&engine->trace);
}

void step_engine_scan(struct step_engine *engine, struct tracked_process *tracked)
{
    struct map_entry *entry = map_at(&engine->processes, tracked->pid);
    if (!entry->pointer)
        entry->pointer = MEMORY_NEW(struct stepped_process);
    struct stepped_process *process = entry->pointer;
    process->names.binaries = engine->session->binaries;
    error_discard(tracker_scan(engine->session->tracker, tracked->pid, clock_now()));
    size_t old_count = process->starts.count;
    process->starts.count = process->stops.count = 0;
    trace_session_find_all_bounds(&engine->trace, tracked, &process->starts, &process->stops);
    process->version = ++engine->versions;
    if (!engine->trace.started && process->starts.count != old_count)
        step_engine_interrupt_all(engine);
}

struct stepped_thread *step_engine_add_thread(struct step_engine *engine,
                                              struct tracked_thread *tracked)
{
    struct stepped_thread *thread = MEMORY_NEW(struct stepped_thread);
    *thread = (struct stepped_thread){.tracked = tracked, .call = -1};
    map_at(&engine->threads, tracked->tid)->pointer = thread;
    return thread;
}

struct trace_place step_engine_place(struct step_engine *engine,
                                     const struct stepped_thread *thread)
{
    struct tracked_process *tracked = thread->tracked->process;
    struct trace_place place = trace_session_place(&engine->trace, tracked, thread->pc);
    struct stepped_process *process = map_pointer(&engine->processes, tracked->pid);
    if (!process || !place.module)
        return place;
    generated_names_follow(&process->names, engine->session->recording, place.module);
    if (place.module == process->names.module)
        generated_names_refresh(&process->names, true);
    return generated_names_place(&process->names, place.module, thread->pc, place.bias, 0);
}

void step_engine_remove_thread(struct step_engine *engine, struct stepped_thread *thread,
                               uint32_t tid)
{
    if (thread->walker) {
        struct trace_place place = step_engine_place(engine, thread);
        trace_walker_set_time(thread->walker, clock_now());
        if (thread->motion != MOTION_IN_CALL)
            trace_walker_cut(thread->walker, WALKER_WHOLE_PIECE, &place, thread->stack_pointer);
        trace_walker_close(thread->walker);
    }
    map_remove(&engine->threads, tid);
    free(thread);
}

void step_engine_interrupt_all(struct step_engine *engine)
{
    map_for_each(entry, &engine->threads) {
        struct stepped_thread *thread = entry->pointer;
        /* One that is in a system call notices --start on its way out. */
        if (engine->releasing || thread->motion == MOTION_FREE)
            tracee_interrupt((uint32_t)entry->key);
    }
}

void step_engine_release(struct step_engine *engine)
{
    if (engine->releasing)
        return;
    engine->releasing = true;
    step_engine_interrupt_all(engine);
}
