#include "capture/remote/connection.h"

#include "capture/remote/image_check.h"
#include "capture/remote/loader.h"
#include "capture/remote/tracing.h"
#include "recording/remote/overlays.h"
#include "recording/remote/rtos.h"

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

static bool find_symbol(void *images, const char *name, uint64_t *address)
{
    return images_find_variable(images, name, address);
}

static struct error *look_for_tasks(struct remote_target *target)
{
    enum recording_mode mode = target->session->request->mode;
    switch_sites_find(&target->sites, &target->images);
    target->rtos = rtos_find(&target->images);
    /* A server that has the symbols reads every task at every stop, which makes each longer. */
    bool needs_server = mode == MODE_WALL || (mode == MODE_CPU && !target->rtos.current);
    if (!needs_server || target->stub.features.is_qemu)
        return NULL;
    return stub_offer_symbols(&target->stub, find_symbol, &target->images,
                              &target->asked_for_symbols);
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
    TRY(stub_connect(stub, images->arch));
    TRY(check_cpu(target));

    if (!stub->features.is_process)
        overlays_find(images);
    if (session->request->no_halt)
        TRY(stub_run_freely(stub));

    AUTO(vector_deinit) u64_vector threads = {0};
    if (stub->running)
        vector_push(&threads, 0);
    else
        TRY(stub_list_threads(stub, &threads));
    session->recording->info.engine = recording_intern_string(session->recording, "remote");
    bool has_own_ids = stub->features.is_process && !stub->features.is_qemu;
    uint32_t first = remote_tid(threads.items[0]);
    images_attach(images, session->recording, session->tracker, has_own_ids ? first : 0, first);
    TRY(loader_place_images(target));
    if (!stub->features.is_process && !stub->running)
        TRY(look_for_tasks(target));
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
    switch_sites_deinit(&target->sites);
    map_deinit(&target->threads);
    return error;
}
