#include "capture/remote/target.h"

#include "base/clock.h"
#include "base/memory.h"
#include "capture/remote/image_check.h"
#include "capture/remote/loader.h"
#include "capture/remote/tracing.h"

#define WAIT_SLICE (50 * NS_PER_MS)

static struct error *check_cpu(struct remote_target *target)
{
    const struct layout *layout = &target->stub.layout;
    struct images *images = &target->images;
    vector_for_each(image, &images->list) {
        const struct binary_info *info = binary_info(image->binary);
        if (!layout_runs(layout, arch_of_isa(info->isa)))
            return error_create("%s is for %s, but the target's CPU is %s", info->path,
                                arch_of_isa(info->isa)->name, layout->arch->name);
    }
    images->arch = images->arch ?: layout->arch;
    images->is_cortex_m |= layout->is_cortex_m;
    return NULL;
}

/* The recording's ids are 32 bits and never 0; an RTOS's are often addresses. */
static uint32_t tid_of(uint64_t id)
{
    return (uint32_t)id ?: 1;
}

struct error *remote_target_open(struct remote_target *target, struct session *session)
{
    struct stub *stub = &target->stub;
    struct images *images = &target->images;
    target->session = session;
    stub->wire = (struct wire){.link.socket = -1, .broken = true};
    TRY(images_open(images, session->binaries, &session->request->images));
    if (session->request->mode == MODE_TRACE && !images_expect_libraries(images))
        TRY(tracing_check_symbols(session->request, images));
    TRY(wire_open(&stub->wire, session->request->remote, session->progress));
    target->is_connected = true;
    TRY(stub_greet(stub, images->arch));
    TRY(check_cpu(target));

    AUTO(vector_deinit) u64_vector threads = {0};
    TRY(stub_list_threads(stub, &threads));
    session->recording->info.engine = recording_intern_string(session->recording, "remote");
    bool has_own_ids = stub->features.is_process && !stub->features.is_qemu;
    uint32_t first = tid_of(threads.items[0]);
    images_attach(images, session->recording, session->tracker, has_own_ids ? first : 0, first);
    TRY(loader_place_images(target));
    return image_check_all(target);
}

struct error *remote_target_close(struct remote_target *target, struct error *error)
{
    if (target->is_connected) {
        bool is_beyond_reach = target->stub.running && remote_target_is_qemu_user(target);
        if (!is_beyond_reach)
            error = error_first(error, stub_release(&target->stub));
        error = error_wrap(error, "%s", target->session->request->remote);
    }
    stub_deinit(&target->stub);
    images_deinit(&target->images);
    map_deinit(&target->threads);
    return error;
}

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
                                                              : tid_of(id) - 1);
    *thread =
        tracker_thread(session->tracker, target->images.process->pid, tid_of(id), clock_now());
    tracker_rename(session->tracker, *thread, name);
    if (!capture_wants_thread(session->request, name))
        *thread = NULL;
    map_add(&target->threads, id)->pointer = *thread;
    return NULL;
}

struct error *remote_target_wait(struct remote_target *target, uint64_t patience,
                                 struct error *(*tick)(void *context), void *context)
{
    struct stub *stub = &target->stub;
    bool can_halt = !remote_target_is_qemu_user(target);
    for (uint64_t start = clock_now();;) {
        TRY(stub_wait(stub, clock_now() + (can_halt ? MIN(patience, WAIT_SLICE) : WAIT_SLICE)));
        if (!stub->running)
            return NULL;
        if (session_should_stop(target->session) || (can_halt && clock_now() - start >= patience))
            return can_halt ? stub_halt(stub) : NULL;
        TRY(tick(context));
    }
}
