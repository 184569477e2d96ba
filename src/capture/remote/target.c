#include "capture/remote/target.h"

#include "base/clock.h"
#include "base/memory.h"
#include "recording/remote/overlays.h"

#define WAIT_SLICE (50 * NS_PER_MS)

struct error *remote_target_thread(struct remote_target *target, uint64_t id,
                                   struct tracked_thread **thread)
{
    const struct map_entry *known = map_find(&target->threads, id);
    if (known) {
        *thread = known->pointer;
        return NULL;
    }
    struct session *session = target->session;
    AUTO_FREE char *name = NULL;
    TRY(stub_thread_name(&target->stub, id, &name));
    if (!name)
        name = string_format("%s %u", target->stub.features.is_process ? "thread" : "CPU",
                             target->stub.features.is_process ? (uint32_t)target->threads.count
                                                              : remote_tid(id) - 1);
    *thread =
        tracker_thread(session->tracker, target->images.process->pid, remote_tid(id), clock_now());
    tracker_rename(session->tracker, *thread, name);
    map_add(&target->threads, id)->pointer = *thread;
    return NULL;
}

struct reading {
    struct stub *stub;
    struct error *error;
};

static bool read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    struct reading *reading = context;
    size_t read = 0;
    if (!reading->error)
        reading->error = stub_read_memory(reading->stub, address, bytes, size, &read);
    return read == size;
}

struct error *remote_target_read_task(struct remote_target *target, unsigned cpu, uint64_t *task,
                                      char name[TASK_NAME_SIZE])
{
    struct reading reading = {&target->stub};
    *task = rtos_read_task(&target->rtos, cpu, read_memory, &reading, name);
    return reading.error;
}

struct error *remote_target_describe_task(struct remote_target *target, uint64_t task,
                                          char name[TASK_NAME_SIZE], bool *is_ready)
{
    const struct rtos_layout *rtos = &target->rtos;
    struct reading reading = {&target->stub};
    uint64_t state = 0;
    rtos_read_name(rtos, task, read_memory, &reading, name);
    *is_ready = read_memory(&reading, task + rtos->state_offset, &state, rtos->state_size) &&
                state >= rtos->ready_start && state < rtos->ready_end;
    return reading.error;
}

bool remote_target_lists_tasks(const struct remote_target *target, const u64_vector *threads)
{
    /* A server remembers the symbols that an earlier client gave it. */
    vector_for_each(id, threads)
        if (remote_id_is_address(*id) && !target->stub.features.is_process)
            return true;
    return target->asked_for_symbols;
}

struct error *remote_target_select_overlay(struct remote_target *target, uint64_t address)
{
    if (!overlays_cover(&target->images, address))
        return NULL;
    uint8_t page[1024]; /* the smallest that any CPU has */
    uint64_t start = address - address % sizeof(page);
    size_t size = 0;
    TRY(stub_read_memory(&target->stub, start, page, sizeof(page), &size));
    overlays_select(&target->images, address, start, page, size);
    return NULL;
}

struct error *remote_target_wait(struct remote_target *target, uint64_t timeout,
                                 struct error *(*tick)(void *context), void *context)
{
    struct stub *stub = &target->stub;
    bool can_halt = !remote_target_is_qemu_user(target);
    for (uint64_t start = clock_now();;) {
        TRY(stub_wait(stub, clock_now() + (can_halt ? MIN(timeout, WAIT_SLICE) : WAIT_SLICE)));
        if (!stub->running)
            return NULL;
        if (session_should_stop(target->session) || (can_halt && clock_now() - start >= timeout))
            return can_halt ? stub_halt(stub) : NULL;
        TRY(tick(context));
    }
}
