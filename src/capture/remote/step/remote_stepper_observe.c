/* What a thread did, from where it is found after a step. */
#include "capture/remote/step/remote_stepper.h"

#include "base/clock.h"
#include "base/memory.h"
#include "capture/remote/cortex_m.h"
#include <inttypes.h>

enum {
    IDLE_STEP_LIMIT = 1000,
    SMALLEST_SIGNAL_FRAME = 256, /* no instruction that jumps moves the stack so far */
    SIGNAL_DEPTH_LIMIT = 64,
};

/* The stop symbol may be in a library that has just come. */
static struct error *update_stops(struct remote_stepper *stepper, uint64_t address)
{
    const struct remote_target *target = stepper->target;
    if (!stepper->stop_symbol)
        return NULL;
    if (stepper->images_searched != target->images.placings) {
        stepper->images_searched = target->images.placings;
        stepper->stops.count = 0;
        stepper->has_stop_symbol =
            images_find_symbol(&target->images, stepper->stop_symbol, &stepper->stops);
        if (!stepper->has_stop_symbol && target->entry)
            vector_push(&stepper->stops, target->entry);
    }
    if (!stepper->has_stop_symbol && address == target->entry)
        return images_unknown_symbol(&target->images, stepper->stop_symbol);
    return NULL;
}

static struct error *arrive(struct remote_stepper *stepper, struct remote_stepped_thread *thread,
                            const struct remote_instruction *instruction)
{
    if (thread->at.decoded.kind == INSTRUCTION_SYSTEM_CALL &&
        stepper->target->stub.features.is_process)
        stepper->code.libraries_may_be_new = stepper->threads_may_be_new = true;
    stepper->has_moved = true;
    thread->at = *instruction;
    thread->idle_steps = 0;
    if (!stepper->reached_stop)
        flow_begin(thread->cpu.task->thread, instruction->block);
    TRY(update_stops(stepper, instruction->address));
    if (stepper->has_stop_symbol && u64_vector_contains(&stepper->stops, instruction->address) &&
        images_symbol_is_at(&stepper->target->images, stepper->stop_symbol, instruction->address)) {
        stepper->reached_stop = true;
        stepper->stop_address = instruction->address;
    }
    return NULL;
}

static void seed(struct remote_stepper *stepper, struct remote_stepped_thread *thread)
{
    const unwind_frame_vector *frames = &stepper->backtrace.frames;
    const struct remote_target *target = stepper->target;
    AUTO(vector_deinit) VECTOR(struct trace_caller) callers = {0};
    for (size_t i = 1; i < frames->count; i++) {
        const struct unwind_frame *frame = &frames->items[i];
        vector_push(&callers, (struct trace_caller){
                                  .place = {frame->tag, frame->pc - frame->bias, frame->bias},
                                  .interrupted = !frame->is_return,
                              });
    }
    /* A machine that stands in its boot ROM has nothing to return to. */
    bool is_booting = !target->stub.features.is_process && !thread->at.is_in_image;
    bool is_new = target->stub.features.is_process && stepper->has_moved;
    flow_seed(thread->cpu.task->thread, callers.items, is_new ? 0 : callers.count,
              stepper->backtrace.end == STACK_COMPLETE || is_booting || is_new);
}

struct error *remote_stepper_adopt(struct remote_stepper *stepper, uint64_t id)
{
    struct remote_stepped_thread *thread =
        *vector_push(&stepper->threads, MEMORY_NEW(struct remote_stepped_thread));
    struct tracked_thread *tracked = NULL;
    thread->id = id;
    TRY(remote_target_thread(stepper->target, id, &tracked));
    TRY(backtrace_walk(&stepper->backtrace, id));
    TRY(fetcher_fetch_at(&stepper->code, id, &stepper->backtrace.registers, &thread->at));
    struct flow_thread *flow = flow_open_thread(stepper->flow, tracked, clock_now());
    TRY(task_switches_add_cpu(&stepper->switches, &thread->cpu, flow,
                              &stepper->backtrace.registers));
    seed(stepper, thread);
    flow_begin(flow, thread->at.block);
    return update_stops(stepper, 0);
}

static struct register_file registers_at_hand(const struct stub *stub, uint64_t thread)
{
    return stub->stop.thread == thread || !thread ? stub->stop.registers
                                                  : (struct register_file){0};
}

struct error *remote_stepper_prepare(struct remote_stepper *stepper,
                                     struct remote_stepped_thread *thread)
{
    /* A return that follows a call may return to itself, and so seem not to have moved. */
    bool may_return_here = thread->at.decoded.kind == INSTRUCTION_RETURN &&
                           fetcher_follows_call(&stepper->code, &thread->at);
    thread->knows_stack_pointer = thread->signal || may_return_here;
    struct stub *stub = &stepper->target->stub;
    struct register_file registers = registers_at_hand(stub, thread->id);
    thread->thread_call = CALL_OTHER;
    if (stub->features.is_process && thread->at.decoded.kind == INSTRUCTION_SYSTEM_CALL) {
        const struct arch *arch = stepper->target->images.arch;
        TRY(stub_read_registers(stub, thread->id, &registers));
        struct registers general = register_file_general(&registers, &stub->layout, arch);
        thread->thread_call = thread_call_of(arch, &general);
    }
    if (!thread->knows_stack_pointer)
        return NULL;
    TRY(stub_read_register(stub, thread->id, stub->layout.arch->stack_pointer, &registers));
    thread->stack_pointer = registers.values[stub->layout.arch->stack_pointer];
    return NULL;
}

/* How far the step moved the stack pointer, either way; 0 if that was not watched. */
static struct error *measure_stack(struct stub *stub, const struct remote_stepped_thread *thread,
                                   struct register_file *registers, uint64_t *distance)
{
    *distance = 0;
    if (!thread->knows_stack_pointer)
        return NULL;
    TRY(stub_read_register(stub, thread->id, stub->layout.arch->stack_pointer, registers));
    uint64_t now = registers->values[stub->layout.arch->stack_pointer];
    *distance = MAX(now, thread->stack_pointer) - MIN(now, thread->stack_pointer);
    return NULL;
}

/* The thread stands where it stood. QEMU now and then reports a step that it did not take. */
static struct error *observe_no_move(struct remote_stepper *stepper,
                                     struct remote_stepped_thread *thread, bool has_stepped,
                                     bool stack_moved)
{
    const struct remote_instruction at = thread->at;
    if (!has_stepped || at.decoded.repeats)
        return NULL;
    if (remote_instruction_leads_to(&at, at.address) || stack_moved)
        return arrive(stepper, thread, &at);
    if (++thread->idle_steps < IDLE_STEP_LIMIT)
        return NULL;
    return error_create("the target does not step past 0x%" PRIx64 "%s", at.address,
                        at.decoded.kind == INSTRUCTION_TRAP ? ", which is a breakpoint instruction"
                                                            : "");
}

/* Some steps take one instruction more: in QEMU, those that wait, or that it serves itself. This
 * arrives at the one at `address` if the step that ended at `next` can have gone through it. */
static struct error *recover_skipped(struct remote_stepper *stepper,
                                     struct remote_stepped_thread *thread, uint64_t address,
                                     const struct remote_instruction *next, bool *recovered)
{
    struct remote_instruction skipped;
    TRY(fetcher_fetch(&stepper->code, address, next->isa, &skipped));
    *recovered = skipped.decoded.length && (remote_instruction_leads_to(&skipped, next->address) ||
                                            (skipped.decoded.kind == INSTRUCTION_RETURN &&
                                             thread->at.decoded.kind != INSTRUCTION_PLAIN &&
                                             fetcher_follows_call(&stepper->code, next)));
    return *recovered ? arrive(stepper, thread, &skipped) : NULL;
}

static struct error *observe_signal_handler(struct remote_stepper *stepper,
                                            struct remote_stepped_thread *thread,
                                            const struct remote_instruction *next)
{
    flow_cut(thread->cpu.task->thread, 0);
    if (thread->interrupted.count == SIGNAL_DEPTH_LIMIT) /* handlers need not return */
        thread->interrupted.count = 0;
    vector_push(&thread->interrupted, thread->at.address);
    uint64_t start = 0;
    if (!images_function_at(&stepper->target->images, next->address, &start) ||
        start == next->address)
        return NULL;
    return recover_skipped(stepper, thread, start, next, &(bool){false});
}

/* The thread is not where its instruction leads. Usually a handler has begun. */
static struct error *observe_unexpected(struct remote_stepper *stepper,
                                        struct remote_stepped_thread *thread,
                                        const struct remote_instruction *next)
{
    const struct remote_instruction at = thread->at;
    bool recovered = false;
    fetcher_invalidate(&stepper->code, at.address);
    if (at.decoded.length && !trace_kind_branches(at.decoded.kind))
        TRY(recover_skipped(stepper, thread, remote_instruction_end(&at), next, &recovered));
    if (recovered || at.decoded.kind != INSTRUCTION_SYSTEM_CALL || !thread->interrupted.count)
        return NULL;
    uint64_t resumed = thread->interrupted.items[--thread->interrupted.count];
    return resumed == next->address || !stepper->target->stub.features.is_qemu
               ? NULL
               : recover_skipped(stepper, thread, resumed, next, &recovered);
}

static bool could_not_be_fetched(const struct remote_stepper *stepper,
                                 const struct remote_instruction *at,
                                 const struct remote_instruction *next)
{
    const struct images *images = &stepper->target->images;
    if (at->decoded.length || at->is_in_image || !next->is_in_image ||
        stepper->target->stub.features.is_process)
        return false;
    /* Code that cannot be read may also have run, and returned. */
    return images_function_starting(images, images_locate(images, next->address)) ||
           !fetcher_follows_call(&stepper->code, next);
}

static struct error *observe_step(struct remote_stepper *stepper,
                                  struct remote_stepped_thread *thread,
                                  struct register_file *registers, bool has_stepped)
{
    uint64_t distance = 0;
    TRY(measure_stack(&stepper->target->stub, thread, registers, &distance));
    const struct instruction decoded = thread->at.decoded;
    bool goes_anywhere = instruction_goes_anywhere(&decoded);
    if (goes_anywhere)
        fetcher_invalidate(&stepper->code, 0);
    struct remote_instruction next;
    TRY(fetcher_fetch_at(&stepper->code, thread->id, registers, &next));

    bool is_expected = remote_instruction_leads_to(&thread->at, next.address);
    bool follows_tasks = stepper->target->sites.has_scheduler;
    if (next.address == thread->at.address &&
        (!follows_tasks || decoded.repeats ||
         registers->values[stepper->target->stub.layout.arch->stack_pointer] ==
             thread->cpu.stack_pointer))
        return observe_no_move(stepper, thread, has_stepped, distance);
    interrupt_delay_watch(&stepper->delay, &stepper->code, &thread->at, &next);
    if (thread->signal && distance >= SMALLEST_SIGNAL_FRAME && !is_expected)
        TRY(observe_signal_handler(stepper, thread, &next));
    else if (!is_expected && !goes_anywhere)
        TRY(observe_unexpected(stepper, thread, &next));
    if (could_not_be_fetched(stepper, &thread->at, &next))
        flow_cut(thread->cpu.task->thread, 0);
    if (images_handle_faults(&stepper->target->images, next.address)) {
        TRY(stub_read_register(&stepper->target->stub, thread->id, ROLE_STATUS, registers));
        flow_note_exception(thread->cpu.task->thread,
                            cortex_m_exception_number(registers->values[ROLE_STATUS]));
    }
    if (follows_tasks)
        TRY(task_switches_observe(&stepper->switches, &thread->cpu, thread->id, &thread->at, &next,
                                  registers));
    return arrive(stepper, thread, &next);
}

static struct error *observe_run(struct remote_stepper *stepper,
                                 struct remote_stepped_thread *thread, uint64_t pc)
{
    uint32_t path[PLAN_STEP_LIMIT];
    size_t length = 0;
    if (!run_plan_path(&stepper->plan, pc, path, &length))
        return error_create("the target ran from 0x%" PRIx64 " to 0x%" PRIx64
                            ", which its code does not lead to",
                            thread->at.address, pc);
    for (size_t i = 0; i < length; i++)
        TRY(arrive(stepper, thread, &stepper->plan.steps[path[i]].instruction));
    stepper->runs_plans = length || stepper->target->stub.stop.kind != STOP_TRAP;
    return NULL;
}

struct error *remote_stepper_observe(struct remote_stepper *stepper,
                                     struct remote_stepped_thread *thread, bool by_plan)
{
    struct stub *stub = &stepper->target->stub;
    const struct stop *stop = &stub->stop;
    bool is_its_stop = stop->thread == thread->id || !stop->thread || !thread->id;
    struct register_file registers = registers_at_hand(stub, thread->id);
    if (stepper->target->sites.has_scheduler)
        TRY(stub_read_registers(stub, thread->id, &registers));
    if (stepper->target->sites.has_scheduler && stepper->target->images.is_cortex_m)
        TRY(stub_read_register(stub, thread->id, ROLE_STATUS, &registers));
    TRY(stub_read_register(stub, thread->id, ROLE_PC, &registers));
    uint64_t pc = registers.values[ROLE_PC];
    /* A process's own breakpoint instruction raises the signal that also ends a step. */
    bool has_trapped = stub->features.is_process && !by_plan && !thread->signal &&
                       thread->at.decoded.kind == INSTRUCTION_TRAP;

    if (by_plan)
        TRY(observe_run(stepper, thread, pc));
    else if (!stepper->target->images.is_cortex_m || !cortex_m_is_exception_return(pc))
        TRY(observe_step(stepper, thread, &registers, is_its_stop && stop->kind == STOP_TRAP));
    bool is_signalled =
        is_its_stop && (stop->kind == STOP_SIGNAL || (stop->kind == STOP_TRAP && has_trapped));
    thread->signal = is_signalled ? stop->signal : 0;
    return NULL;
}
