/* Carries what still exists from one recording over to the next, and lets go of all the rest. */
#include "recording/tracker/tracker_private.h"

#include <errno.h>
#include <signal.h>

/* The survivors wait in a spare recording while the real one is cleared. */
struct carry {
    struct recording *from, *to;
};

static string_id carry_string(const struct carry *carry, string_id id)
{
    const struct blob *blob = &carry->from->strings.items[id];
    return recording_intern_bytes(carry->to, blob->bytes, blob->size);
}

static module_id carry_module(const struct carry *carry, module_id id)
{
    if (!id)
        return 0;
    struct module module = carry->from->modules.items[id];
    module.path = carry_string(carry, module.path);
    module.build_id = carry_string(carry, module.build_id);
    module.image = carry_string(carry, module.image);
    return recording_intern_module(carry->to, &module);
}

static void carry_modules(const struct carry *carry, struct address_space *space)
{
    address_space_for_each(region, space)
        region->code.module = carry_module(carry, region->code.module);
}

static void carry_process(const struct carry *carry, struct process_state *process,
                          process_id parent, uint64_t time)
{
    const struct process *old = &carry->from->processes.items[process->tracked.id];
    struct process row = {
        .pid = old->pid, .parent = parent, .flags = PROCESS_BEGAN_EARLIER, .start_time = time};
    row.name = carry_string(carry, old->name);
    row.command_line = carry_string(carry, old->command_line);
    row.program = carry_string(carry, old->program);
    row.arguments = carry_string(carry, old->arguments);
    row.cgroup = carry_string(carry, old->cgroup);
    process->space.process = process->tracked.id = recording_add_process(carry->to, &row);
    process->jit_module = carry_module(carry, process->jit_module);
    carry_modules(carry, &process->space);
}

static void carry_thread(const struct carry *carry, struct tracked_thread *thread, uint64_t time)
{
    string_id name = carry_string(carry, carry->from->threads.items[thread->id].name);
    thread->id = recording_add_thread(carry->to, &(struct thread){.process = thread->process->id,
                                                                  .tid = thread->tid,
                                                                  .name = name,
                                                                  .start_time = time});
}

/* In the order of their births, so that a parent has its new row before its child needs it. */
static void carry_processes(struct tracker *tracker, const struct carry *carry, uint64_t time)
{
    const struct process *rows = carry->from->processes.items;
    AUTO(vector_deinit) u32_vector births = {0}, new_ids = {0}; /* by old id */
    vector_resize(&births, carry->from->processes.count);
    vector_resize(&new_ids, births.count);
    for (process_id id = 1; id < births.count; id++)
        births.items[id] = rows[id].flags & PROCESS_REPLACED ? births.items[rows[id].parent] : id;
    AUTO(map_deinit) struct map living = {0};
    map_for_each(entry, &tracker->processes) {
        struct process_state *process = entry->pointer;
        map_add(&living, births.items[process->tracked.id])->pointer = process;
    }
    for (process_id id = 1; id < births.count; id++) {
        struct process_state *process = map_pointer(&living, id);
        if (!process)
            continue;
        carry_process(carry, process, new_ids.items[births.items[rows[id].parent]], time);
        new_ids.items[id] = process->tracked.id;
    }
}

static void carry_all(struct tracker *tracker, const struct carry *carry, uint64_t time)
{
    carry_modules(carry, &tracker->kernel);
    carry_processes(tracker, carry, time);
    map_for_each(entry, &tracker->threads)
        carry_thread(carry, entry->pointer, time);
}

/* The kernel can lose the record of an exit. Reports lag, so a process must be missed twice. */
static void end_vanished_processes(struct tracker *tracker, uint64_t time)
{
    AUTO(vector_deinit) u32_vector vanished = {0};
    map_for_each(entry, &tracker->processes) {
        struct process_state *process = entry->pointer;
        pid_t pid = (pid_t)process->tracked.pid;
        bool missed = pid > 0 && kill(pid, 0) < 0 && errno == ESRCH;
        if (missed && process->missed)
            vector_push(&vanished, process->tracked.pid);
        process->missed = missed;
    }
    vector_for_each(pid, &vanished)
        tracker_end_process(tracker, map_pointer(&tracker->processes, *pid), time);
}

void tracker_restart(struct tracker *tracker, uint64_t time)
{
    if (tracker->live)
        end_vanished_processes(tracker, time);
    exit_watch_forget_ended(&tracker->exits);
    AUTO(recording_cleanup) struct recording *survivors = recording_create();
    carry_all(tracker, &(struct carry){tracker->recording, survivors}, time);
    recording_clear(tracker->recording);
    carry_all(tracker, &(struct carry){survivors, tracker->recording}, time);

    address_space_add_rows(&tracker->kernel, time);
    map_for_each(entry, &tracker->processes)
        address_space_add_rows(&((struct process_state *)entry->pointer)->space, time);
    map_clear(&tracker->modules);
    binaries_sweep(tracker->binaries);
}
