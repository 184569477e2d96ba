#include "capture/remote/target.h"

#include "base/clock.h"
#include "base/memory.h"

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
    if (!capture_wants_thread(session->request, name))
        *thread = NULL;
    map_add(&target->threads, id)->pointer = *thread;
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
