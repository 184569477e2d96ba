#include "capture/remote/step/stepping_capture.h"

#include "base/clock.h"
#include "capture/remote/connection.h"
#include "capture/remote/loader.h"
#include "capture/remote/step/remote_stepper.h"
#include "capture/remote/tracing.h"
#include <inttypes.h>

struct stepping {
    const struct stepping_options *options;
    struct remote_target target;
    struct remote_stepper stepper;
    bool started;
};

/* A hardware breakpoint also works in flash and in code that is yet to be loaded, and a child that
 * a process forks does not inherit it. */
static struct error *break_at(struct remote_target *target, const u64_vector *addresses)
{
    AUTO(vector_deinit) VECTOR(struct breakpoint) breakpoints = {0};
    vector_for_each(address, addresses) {
        size_t size = 0;
        const uint8_t *bytes = images_code_at(&target->images, *address, &size);
        const struct arch *arch =
            arch_of_isa(images_isa_at(&target->images, *address)) ?: target->images.arch;
        struct instruction instruction = {0};
        arch->decode(bytes, size, *address, &instruction);
        vector_push(
            &breakpoints,
            (struct breakpoint){*address, breakpoint_size(arch->isa, instruction.length), true});
    }
    bool accepted = false;
    TRY(stub_set_breakpoints(&target->stub, breakpoints.items, breakpoints.count, &accepted));
    vector_for_each(breakpoint, &breakpoints)
        breakpoint->hardware = false;
    if (!accepted)
        TRY(stub_set_breakpoints(&target->stub, breakpoints.items, breakpoints.count, &accepted));
    return accepted ? NULL
                    : error_create("the stub cannot set a breakpoint at 0x%" PRIx64,
                                   addresses->items[0]);
}

static struct error *find_pc(struct stub *stub, uint64_t *pc)
{
    TRY(stub_read_register(stub, stub->stop.thread, ROLE_PC, &stub->stop.registers));
    *pc = stub->stop.registers.values[ROLE_PC];
    return NULL;
}

/* Lets the whole target run until a thread comes to one of the addresses. */
static struct error *run_to(struct stepping *stepping, const u64_vector *addresses, bool *arrived)
{
    struct remote_target *target = &stepping->target;
    struct stub *stub = &target->stub;
    uint64_t pc = 0;
    TRY(find_pc(stub, &pc));
    *arrived = u64_vector_contains(addresses, pc);
    if (*arrived)
        return NULL;
    TRY(break_at(target, addresses));
    if (stepping->options->waits_for_user && stub->features.is_qemu && !stub->features.is_process) {
        progress_notice(target->session->progress,
                        "waiting for `cont` in QEMU's monitor; -c does without");
        stub->running = true;
    }
    while (!*arrived && !session_should_stop(target->session)) {
        if (!stub->running)
            TRY(stub_continue(stub));
        TRY(remote_target_wait(target, UINT64_MAX, remote_stepper_tick, &stepping->stepper));
        if (stub->running || stub_has_exited(stub) || stub->stop.kind == STOP_EXEC)
            return NULL;
        TRY(find_pc(stub, &pc));
        *arrived = u64_vector_contains(addresses, pc) && stub->stop.kind != STOP_SIGNAL;
    }
    return stub_set_breakpoints(stub, NULL, 0, NULL);
}

/* Whether a process stands in its dynamic loader, with no other library loaded. */
static bool is_loading(const struct remote_target *target)
{
    const struct images *images = &target->images;
    const struct target_image *image =
        images_at(images, target->stub.stop.registers.values[ROLE_PC]);
    return target->entry && images->placings <= 2 && image != images->list.items;
}

static struct error *step_off_breakpoint(struct stepping *stepping)
{
    struct stub *stub = &stepping->target.stub;
    TRY(stub_step(stub, &(struct resumption){stub->stop.thread, true}, 1));
    return remote_target_wait(&stepping->target, UINT64_MAX, remote_stepper_tick,
                              &stepping->stepper);
}

/* The symbol may be in a library. Those that a program is linked with are there at its entry. One
 * that the user named may come later, and the loader then calls a function meant for debuggers. */
static struct error *run_to_symbol(struct stepping *stepping, const char *name)
{
    struct remote_target *target = &stepping->target;
    struct stub *stub = &target->stub;
    for (bool is_early = is_loading(target);; is_early = false) {
        AUTO(vector_deinit) u64_vector starts = {0};
        AUTO(vector_deinit) u64_vector halts = {0};
        bool exists = images_find_symbol(&target->images, name, &starts);
        images_find_symbol(&target->images, name, &halts);
        if (is_early)
            vector_push(&halts, target->entry);
        else if (exists && !starts.count)
            images_find_symbol(&target->images, "_dl_debug_state", &halts);
        if (!halts.count)
            return images_unknown_symbol(&target->images, name);
        bool arrived = false;
        TRY(run_to(stepping, &halts, &arrived));
        uint64_t pc = stub->stop.registers.values[ROLE_PC];
        if (arrived)
            TRY(remote_target_select_overlay(target, pc));
        stepping->started = arrived && images_symbol_is_at(&target->images, name, pc);
        if (!arrived || stepping->started)
            return NULL;
        TRY(loader_place_libraries(target));
        if (!is_early)
            TRY(step_off_breakpoint(stepping));
        if (stub->running || stub_has_exited(stub))
            return NULL;
    }
}

static struct error *run_to_start(struct stepping *stepping)
{
    struct remote_target *target = &stepping->target;
    const struct capture_request *request = target->session->request;
    if (request->start_symbol) {
        TRY(run_to_symbol(stepping, request->start_symbol));
    } else if (stepping->options->starts_at_entry) {
        uint64_t entry = images_entry(target->images.list.items);
        TRY(run_to(stepping, &(u64_vector){&entry, 1}, &stepping->started));
    } else {
        stepping->started = true;
    }
    if (!stepping->started)
        return NULL;
    TRY(loader_place_libraries(target));
    return is_loading(target) ? NULL : tracing_check_symbols(request, &target->images);
}

static struct error *record(struct stepping *stepping, struct session *session)
{
    const struct stepping_options *options = stepping->options;
    struct remote_target *target = &stepping->target;
    struct remote_stepper *stepper = &stepping->stepper;
    TRY(remote_target_open(target, session));
    TRY(tracing_begin(session));
    *stepper =
        (struct remote_stepper){.target = target, .stop_symbol = session->request->stop_symbol};
    struct flow_options flow =
        tracing_flow_options(session, &target->images, target->stub.features.is_process);
    flow.stepped = true;
    flow.listen = options->listen;
    flow.context = options->context;
    stepper->flow = flow_create(session->recording, &flow);
    struct error *error = run_to_start(stepping);
    if (!error && stepping->started)
        error = remote_stepper_run(stepper);
    if (target->stub.stop.kind == STOP_EXEC)
        recording_add_note(session->recording,
                           "the trace ends where the process began another program");
    if (!error)
        tracing_note_missed(session, stepping->started, stepper->reached_stop);
    error = error_first(error, flow_finish(stepper->flow));
    if (stepper->reached_stop && options->listen)
        options->listen(options->context, stepper->stop_address);
    return error;
}

struct error *stepping_capture_run(struct session *session, const struct stepping_options *options)
{
    struct stepping stepping = {.options = options};
    struct error *error = remote_target_close(&stepping.target, record(&stepping, session));
    remote_stepper_deinit(&stepping.stepper);
    flow_destroy(stepping.stepper.flow);
    return error;
}

static struct error *run(struct session *session)
{
    return stepping_capture_run(session, &(struct stepping_options){0});
}

static bool accepts(const struct capture_request *request)
{
    return request->target == TARGET_REMOTE && request->mode == MODE_TRACE;
}

static const struct capture remote_stepping_capture = {"remote stepping", accepts, run};
REGISTRY_ADD(capture, remote_stepping_capture);
