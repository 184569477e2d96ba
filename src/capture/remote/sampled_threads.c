#include "capture/remote/sampled_threads.h"

#include "base/clock.h"
#include "base/memory.h"
#include "binary/symbols/demangle.h"
#include "capture/remote/cortex_m.h"
#include "capture/remote/loader.h"
#include <string.h>

#define LIBRARY_INTERVAL NS_PER_SECOND

void sampled_threads_init(struct sampled_threads *threads, struct remote_target *target)
{
    *threads = (struct sampled_threads){.target = target};
    backtrace_init(&threads->backtrace, target);
}

void sampled_threads_deinit(struct sampled_threads *threads)
{
    backtrace_deinit(&threads->backtrace);
    vector_deinit(&threads->listed);
    map_deinit(&threads->tasks);
}

/* A new task can get the address of one that has ended, so the name counts too. */
static struct tracked_thread *task_at(struct sampled_threads *threads, uint64_t address,
                                      const char *name)
{
    const struct images *images = &threads->target->images;
    struct map_entry *entry =
        map_at(&threads->tasks, hash_pair(address, hash_bytes(name, strlen(name))));
    if (!entry->pointer) {
        uint32_t id = FIRST_TASK_ID + (uint32_t)threads->tasks.count - 1;
        AUTO_FREE char *numbered = string_format("task %zu", threads->tasks.count);
        entry->pointer = tracker_thread(images->tracker, images->process->pid, id, clock_now());
        tracker_rename(images->tracker, entry->pointer, *name ? name : numbered);
    }
    return entry->pointer;
}

/* Where only a scheduler's code is known, a stack's outermost function tells its task. */
static struct tracked_thread *task_of_stack(struct sampled_threads *threads)
{
    const struct images *images = &threads->target->images;
    const struct unwind_frame *root = vector_last(&threads->backtrace.frames);
    uint64_t start = 0;
    const struct symbol *function = images_function_at(images, root->pc - root->is_return, &start);
    if (!threads->target->sites.has_scheduler || threads->backtrace.end != STACK_COMPLETE ||
        !function || start == images_entry(images_at(images, start)))
        return NULL;
    AUTO_FREE char *name = demangle_without_parameters(function->name);
    return task_at(threads, start, name ?: function->name);
}

static struct error *walk(struct sampled_threads *threads, uint64_t id, uint64_t time)
{
    TRY(backtrace_walk(&threads->backtrace, id));
    if (threads->backtrace.end != STACK_NO_CODE || time < threads->next_library_scan)
        return NULL;
    threads->next_library_scan = time + LIBRARY_INTERVAL;
    TRY(loader_place_libraries(threads->target));
    return backtrace_walk(&threads->backtrace, id);
}

static struct error *keep_raw_state(struct sampled_threads *threads, uint32_t *row)
{
    const struct arch *arch = threads->target->images.arch;
    struct stub *stub = &threads->target->stub;
    struct session *session = threads->target->session;
    size_t size = session->request->raw_stack;
    AUTO(buffer_deinit) struct buffer stack = {0};
    struct raw_state raw = {
        .isa = arch->isa,
        .registers = register_file_general(&threads->backtrace.registers, &stub->layout, arch),
        .stack = buffer_room(&stack, size),
    };
    TRY(stub_read_memory(stub, raw.registers.values[arch->stack_pointer], stack.bytes, size,
                         &raw.stack_size));
    *row = recording_add_raw(session->recording, &raw);
    return NULL;
}

/* Of the last walk. */
static struct error *add_sample(struct sampled_threads *threads,
                                const struct tracked_thread *thread, struct sample sample)
{
    struct session *session = threads->target->session;
    sample.thread = thread->id;
    sample.stack = backtrace_intern(&threads->backtrace, 0);
    sample.end = (uint8_t)threads->backtrace.end;
    if (session->request->raw_stack)
        TRY(keep_raw_state(threads, &sample.raw));
    recording_add_sample(session->recording, &sample);
    return NULL;
}

static struct error *sample_listed(struct sampled_threads *threads, uint64_t id,
                                   struct tracked_thread *thread, struct sample sample)
{
    if (!thread)
        TRY(remote_target_thread(threads->target, id, &thread));
    if (!session_wants_thread(threads->target->session, thread->id))
        return NULL;
    TRY(walk(threads, id, sample.time));
    return add_sample(threads, thread, sample);
}

/* After the walk of what a Cortex-M runs. */
static struct error *watch_for_fault(struct sampled_threads *threads, uint64_t id,
                                     const struct tracked_thread *thread, uint64_t time)
{
    struct remote_target *target = threads->target;
    struct backtrace *backtrace = &threads->backtrace;
    TRY(stub_read_register(&target->stub, id, ROLE_STATUS, &backtrace->registers));
    const char *name =
        cortex_m_fault_name(cortex_m_exception_number(backtrace->registers.values[ROLE_STATUS]));
    if (!name) {
        threads->fault_rounds = thread->id == threads->fault.thread ? 0 : threads->fault_rounds;
        return NULL;
    }
    if (threads->fault_rounds++)
        return NULL;
    struct recording *recording = target->session->recording;
    size_t skipped = backtrace->handler_frames;
    threads->fault = (struct crash){
        .thread = thread->id,
        .name = recording_intern_string(recording, name),
        .stack = skipped ? backtrace_intern(backtrace, skipped) : 0,
        .end = (uint8_t)backtrace->end,
        .time = time,
    };
    if (skipped && !images_at(&target->images, backtrace->interrupted)) {
        threads->fault.cause = recording_intern_string(recording, "outside the images");
        threads->fault.flags = CRASH_HAS_ADDRESS;
        threads->fault.address = backtrace->interrupted;
    }
    return NULL;
}

/* What a machine's CPU runs: a task, if one can be told. */
static struct error *sample_running(struct sampled_threads *threads, uint64_t id, unsigned cpu,
                                    struct sample sample)
{
    struct remote_target *target = threads->target;
    char name[TASK_NAME_SIZE];
    uint64_t task = 0;
    TRY(remote_target_read_task(target, cpu, &task, name));
    TRY(walk(threads, id, sample.time));
    struct tracked_thread *thread = task ? task_at(threads, task, name) : NULL;
    if (!thread && !threads->has_seen_tasks_listed)
        thread = task_of_stack(threads);
    if (!thread)
        TRY(remote_target_thread(target, id, &thread));
    if (target->images.is_cortex_m)
        TRY(watch_for_fault(threads, id, thread, sample.time));
    return session_wants_thread(target->session, thread->id) ? add_sample(threads, thread, sample)
                                                             : NULL;
}

static struct error *sample_waiting(struct sampled_threads *threads, uint64_t id,
                                    struct sample sample)
{
    struct remote_target *target = threads->target;
    struct tracked_thread *thread = NULL;
    bool is_ready = false;
    if (target->rtos.current && remote_id_is_address(id)) {
        char name[TASK_NAME_SIZE];
        TRY(remote_target_describe_task(target, id, name, &is_ready));
        thread = task_at(threads, id, name);
    }
    sample.state = is_ready ? STATE_RUNNABLE : STATE_BLOCKED;
    if (!is_ready)
        sample.cause = recording_intern_string(
            target->session->recording,
            thread && target->rtos.state_size ? "blocked in the RTOS" : "blocked or pre-empted");
    return sample_listed(threads, id, thread, sample);
}

static struct error *sample_tasks(struct sampled_threads *threads, struct sample round)
{
    struct remote_target *target = threads->target;
    uint64_t running = 0, interrupted = 0;
    threads->has_seen_tasks_listed |= threads->listed.items[0] != 0;
    TRY(stub_current_thread(&target->stub, &running));
    TRY(sample_running(threads, running, 0, round));
    if (target->session->request->mode != MODE_WALL)
        return NULL;
    /* pyOCD lists a handler as a thread of its own, but its sample has gone to the task. */
    if (!remote_id_is_address(running))
        TRY(remote_target_read_task(target, 0, &interrupted, (char[TASK_NAME_SIZE]){0}));
    vector_for_each(id, &threads->listed)
        if (*id != running && *id != interrupted)
            TRY(sample_waiting(threads, *id, round));
    return NULL;
}

struct error *sampled_threads_take(struct sampled_threads *threads, struct sample round)
{
    struct stub *stub = &threads->target->stub;
    if (!threads->listed.count || !stub->features.is_qemu) /* which keeps its CPUs */
        TRY(stub_list_threads(stub, &threads->listed));
    if (remote_target_lists_tasks(threads->target, &threads->listed))
        return sample_tasks(threads, round);
    for (unsigned i = 0; i < threads->listed.count; i++)
        TRY(stub->features.is_process
                ? sample_listed(threads, threads->listed.items[i], NULL, round)
                : sample_running(threads, threads->listed.items[i], i, round));
    return NULL;
}

void sampled_threads_finish(struct sampled_threads *threads)
{
    const struct session *session = threads->target->session;
    /* One round can fall into a handler that returns. */
    if (threads->fault_rounds > 1)
        vector_push(&session->recording->crashes, threads->fault);
    if (session->request->mode == MODE_WALL && threads->tasks.count &&
        !threads->has_seen_tasks_listed)
        recording_add_note(session->recording,
                           "the stub lists no tasks, so each was sampled only while it ran; "
                           "OpenOCD lists them with -rtos");
}
