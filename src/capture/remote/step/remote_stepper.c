/*
 * Which thread moves next. One moves at a time, in turns, with the others halted. A thread that
 * does not finish its step, as it waits for an interrupt or for another thread, is taken to be
 * asleep. After each round the sleepers are all given a moment to wake.
 */
#include "capture/remote/step/remote_stepper.h"

#include "base/clock.h"

enum {
    MOVES_PER_TURN = 256
};

#define TICK_INTERVAL (50 * NS_PER_MS)
#define TURN_TIMEOUT (20 * NS_PER_MS)
#define SLEEPER_TIMEOUT (2 * NS_PER_MS)

struct error *remote_stepper_tick(void *context)
{
    struct remote_stepper *stepper = context;
    stepper->next_tick = clock_now() + TICK_INTERVAL;
    vector_for_each(thread, &stepper->threads)
        if ((*thread)->cpu.task)
            flow_advance((*thread)->cpu.task->thread);
    TRY(flow_tick(stepper->flow));
    return session_tick(stepper->target->session);
}

static struct remote_stepped_thread *find_thread(const struct remote_stepper *stepper, uint64_t id)
{
    vector_for_each(thread, &stepper->threads)
        if ((*thread)->id == id && !(*thread)->gone)
            return *thread;
    return NULL;
}

/* Its last instruction counts if it is the system call that ended it. */
static void end_thread(struct remote_stepper *stepper, struct remote_stepped_thread *thread,
                       bool was_moving)
{
    bool called_exit = was_moving && !thread->signal &&
                       instruction_can_fall_through(&thread->at.decoded) &&
                       !thread->at.decoded.undefined;
    if (thread->cpu.task)
        tasks_end(&stepper->switches.tasks, TAKE(thread->cpu.task), called_exit);
    thread->gone = true;
}

/* A probe that knows an RTOS lists its tasks as threads, but steps only the CPU. */
static bool follows_one_thread(const struct remote_target *target, const u64_vector *listed)
{
    const struct stub_features *features = &target->stub.features;
    return remote_target_is_qemu_user(target) || remote_target_lists_tasks(target, listed) ||
           (target->images.is_cortex_m && !features->is_qemu && !features->lists_cores);
}

static struct error *update_threads(struct remote_stepper *stepper)
{
    struct remote_target *target = stepper->target;
    AUTO(vector_deinit) u64_vector listed = {0};
    AUTO(map_deinit) struct map present = {0};
    stepper->threads_may_be_new = false;
    TRY(stub_list_threads(&target->stub, &listed));
    if (follows_one_thread(target, &listed)) {
        if (listed.count > 1 && target->stub.features.is_process) {
            recording_add_note(target->session->recording,
                               "QEMU's user mode does not hold a program's other threads, so one "
                               "was traced; --qemu traces them all");
            stepper->runs_plans = false;
        }
        return stepper->threads.count
                   ? NULL
                   : remote_stepper_adopt(
                         stepper, target->stub.features.is_process ? target->stub.stop.thread : 0);
    }
    vector_for_each(id, &listed) {
        map_at(&present, *id);
        if (!find_thread(stepper, *id))
            TRY(remote_stepper_adopt(stepper, *id));
    }
    vector_for_each(thread, &stepper->threads)
        if (!(*thread)->gone && !map_find(&present, (*thread)->id))
            end_thread(stepper, *thread, true);
    return NULL;
}

static size_t count_threads(const struct remote_stepper *stepper, bool only_awake)
{
    size_t count = 0;
    vector_for_each(thread, &stepper->threads)
        count += !(*thread)->gone && !(only_awake && (*thread)->asleep);
    return count;
}

static bool is_over(const struct remote_stepper *stepper)
{
    const struct stub *stub = &stepper->target->stub;
    return stepper->reached_stop || stub->running || stub_has_exited(stub) ||
           stub->stop.kind == STOP_EXEC || session_should_stop(stepper->target->session) ||
           !count_threads(stepper, false);
}

/* Takes the stop that ended a move of these threads. */
static struct error *take_stop(struct remote_stepper *stepper,
                               struct remote_stepped_thread *const *moved, size_t count,
                               bool by_plan)
{
    const struct stub *stub = &stepper->target->stub;
    const struct stop *stop = &stub->stop;
    bool is_end = stop->kind == STOP_EXITED || stop->kind == STOP_EXEC;
    if (!is_end && !stub->running && stub->features.is_process && count > 1)
        TRY(update_threads(stepper));
    for (size_t i = 0; i < count && !stub->running; i++) {
        struct remote_stepped_thread *thread = moved[i];
        bool is_its_stop = stop->thread == thread->id || !stop->thread || !thread->id;
        if (thread->gone || is_end || (stop->kind == STOP_THREAD_ENDED && is_its_stop)) {
            end_thread(stepper, thread, count == 1 || !is_end);
            continue;
        }
        flow_set_time(thread->cpu.task->thread, clock_now());
        TRY(remote_stepper_observe(stepper, thread, by_plan));
        if (is_its_stop || stop->kind == STOP_HALT)
            thread->asleep = stop->kind == STOP_HALT;
    }
    if (!is_end && !stub->running &&
        (stepper->threads_may_be_new || stop->kind == STOP_THREAD_BEGAN))
        TRY(update_threads(stepper));
    return clock_now() < stepper->next_tick ? NULL : remote_stepper_tick(stepper);
}

/* Halting a thread that is alone shows whether the stub still answers. That would disturb a system
 * call, which may rightly take any time. */
static uint64_t timeout_for(const struct remote_stepper *stepper,
                            const struct remote_stepped_thread *thread)
{
    const struct stub *stub = &stepper->target->stub;
    if (count_threads(stepper, false) > 1 || (stepper->delay.hold && !thread->asleep))
        return TURN_TIMEOUT;
    return stub->features.is_process && thread->at.decoded.kind == INSTRUCTION_SYSTEM_CALL
               ? UINT64_MAX
               : stub->wire.timeout;
}

static struct error *try_plan(struct remote_stepper *stepper, struct remote_stepped_thread *thread,
                              bool *is_running)
{
    struct run_plan *plan = &stepper->plan;
    *is_running = false;
    if (!stepper->runs_plans || thread->signal || thread->asleep)
        return NULL;
    TRY(stub_hold_new_threads(&stepper->target->stub, true));
    TRY(run_plan_make(plan, &stepper->code, &thread->at, &stepper->stops));
    bool is_one_step = plan->step_count <= plan->leaf_count + 1 && !thread->at.decoded.repeats;
    if (is_one_step || plan->step_count == 1)
        return NULL;
    TRY(stub_run_to(&stepper->target->stub, thread->id, plan->leaves, plan->leaf_count,
                    is_running));
    stepper->runs_plans = *is_running;
    return NULL;
}

static struct error *start_steps(struct remote_stepper *stepper,
                                 struct remote_stepped_thread *const *threads, size_t count)
{
    AUTO(vector_deinit) VECTOR(struct resumption) steps = {0};
    bool ends_thread = false;
    for (size_t i = 0; i < count; i++) {
        TRY(remote_stepper_prepare(stepper, threads[i]));
        ends_thread |= threads[i]->thread_call == CALL_ENDS_THREAD;
        /* A server that knows of tasks steps only when it is given the one that runs. */
        uint64_t id = threads[i]->id;
        if (!id && !stepper->target->stub.features.is_process)
            TRY(stub_current_thread(&stepper->target->stub, &id));
        vector_push(&steps, (struct resumption){id, true, threads[i]->signal});
    }
    bool may_wait = threads[0]->asleep;
    TRY(interrupt_delay_apply(&stepper->delay, stepper->target, may_wait));
    struct stub *stub = &stepper->target->stub;
    TRY(stub_hold_new_threads(stub, !ends_thread));
    if (threads[0]->thread_call == CALL_STARTS_PROCESS && stub->features.is_qemu &&
        !threads[0]->signal) {
        /* QEMU's child would go on stepping, and die of it. It does drop its breakpoints. */
        const struct remote_instruction *at = &threads[0]->at;
        struct breakpoint after = {remote_instruction_end(at), breakpoint_size(at->isa, 0)};
        TRY(stub_run_to(stub, threads[0]->id, &after, 1, &(bool){false}));
    }
    return stub->running ? NULL : stub_step(stub, steps.items, count);
}

static struct error *take_turn(struct remote_stepper *stepper, struct remote_stepped_thread *thread)
{
    for (int i = 0; i < MOVES_PER_TURN && !thread->gone && !is_over(stepper); i++) {
        bool by_plan = false;
        TRY(try_plan(stepper, thread, &by_plan));
        if (!by_plan)
            TRY(start_steps(stepper, &thread, 1));
        TRY(remote_target_wait(stepper->target, timeout_for(stepper, thread), remote_stepper_tick,
                               stepper));
        TRY(take_stop(stepper, &thread, 1, by_plan));
        if (thread->asleep)
            break;
    }
    return NULL;
}

static struct error *wake_sleepers(struct remote_stepper *stepper)
{
    AUTO(vector_deinit) VECTOR(struct remote_stepped_thread *) sleepers = {0};
    vector_for_each(thread, &stepper->threads)
        if ((*thread)->asleep && !(*thread)->gone)
            vector_push(&sleepers, *thread);
    if (!sleepers.count || is_over(stepper))
        return NULL;
    const struct stub *stub = &stepper->target->stub;
    if (!stub->features.vcont || count_threads(stepper, false) == 1) {
        vector_for_each(sleeper, &sleepers)
            TRY(take_turn(stepper, *sleeper));
        return NULL;
    }
    uint64_t alone = stub->features.is_process ? UINT64_MAX : stub->wire.timeout;
    TRY(start_steps(stepper, sleepers.items, sleepers.count));
    TRY(remote_target_wait(stepper->target, count_threads(stepper, true) ? SLEEPER_TIMEOUT : alone,
                           remote_stepper_tick, stepper));
    return take_stop(stepper, sleepers.items, sleepers.count, false);
}

static void drop_ended_threads(struct remote_stepper *stepper)
{
    size_t kept = 0;
    vector_for_each(thread, &stepper->threads) {
        if (!(*thread)->gone) {
            stepper->threads.items[kept++] = *thread;
            continue;
        }
        vector_deinit(&(*thread)->interrupted);
        free(*thread);
    }
    stepper->threads.count = kept;
}

/* A signal that a thread has yet to get goes with it when the stub lets go. */
static void hand_back_signal(struct remote_stepper *stepper)
{
    struct stub *stub = &stepper->target->stub;
    vector_for_each(thread, &stepper->threads)
        if ((*thread)->signal && !(*thread)->gone && !stub_has_exited(stub))
            stub->stop = (struct stop){STOP_SIGNAL, (*thread)->signal, (*thread)->id};
}

struct error *remote_stepper_run(struct remote_stepper *stepper)
{
    struct stub *stub = &stepper->target->stub;
    stepper->code = (struct fetcher){stepper->target, stepper->flow, .libraries_may_be_new = true};
    stepper->runs_plans = stub->features.is_process;
    backtrace_init(&stepper->backtrace, stepper->target);

    task_switches_init(&stepper->switches, stepper->target, stepper->flow);
    TRY(stub_step_into_interrupts(stub));

    TRY(update_threads(stepper));
    while (!is_over(stepper)) {
        for (size_t i = 0; i < stepper->threads.count; i++)
            if (!stepper->threads.items[i]->asleep)
                TRY(take_turn(stepper, stepper->threads.items[i]));
        TRY(wake_sleepers(stepper));
        drop_ended_threads(stepper);
    }
    hand_back_signal(stepper);
    tasks_report(&stepper->switches.tasks, stepper->target->session->recording);
    return NULL;
}

void remote_stepper_deinit(struct remote_stepper *stepper)
{
    vector_for_each(thread, &stepper->threads)
        (*thread)->gone = true;
    drop_ended_threads(stepper);
    vector_deinit(&stepper->threads);
    vector_deinit(&stepper->stops);
    task_switches_deinit(&stepper->switches);
    fetcher_deinit(&stepper->code);
    backtrace_deinit(&stepper->backtrace);
}
