/*
 * A machine has crashed when a handler never returns. A trace can also just end inside a handler,
 * so it takes more: a Cortex-M's fault, another CPU's fault that leads to code with no way back, or
 * any handler that ends in a bare loop.
 */
#include "recording/remote/flow_private.h"

#include "recording/remote/return_path.h"

void flow_note_exception(struct flow_thread *thread, unsigned number)
{
    thread->exception = number;
}

static bool has_return_fact(struct flow *flow, const struct flow_block *block,
                            enum address_fact fact)
{
    static const uint8_t facts_of[] = {[RETURN_PATH_NONE] = FACT_NEVER_RETURNS,
                                       [RETURN_PATH_SPINS] = FACT_NEVER_RETURNS | FACT_SPINS};
    const struct trace_place *place = &block->code.place;
    const struct target_image *image = images_of_module(flow->options.images, place->module);
    if (!image || image->overlaps)
        return false;
    uint64_t *facts = &map_at(&flow->blocks.facts, block->start)->value;
    if (!(*facts & FACT_HAS_RETURN_PATH))
        *facts |= FACT_HAS_RETURN_PATH |
                  facts_of[return_path_from(image, block->code.isa, place->address)];
    return *facts & fact;
}

static bool is_in_function(const struct images *images, struct trace_place place)
{
    const struct target_image *image = images_of_module(images, place.module);
    return image && binary_function_at(image->binary, place.address);
}

static void open_trap(struct flow_thread *thread, const struct flow_transition *transition,
                      uint32_t handler)
{
    struct flow *flow = thread->flow;
    const struct images *images = flow->options.images;
    const struct flow_block *held = block_of(thread, thread->held),
                            *entered = block_of(thread, handler);
    bool is_cut = transition->completed < held->code.count;
    bool is_fault = !held->code.bytes || (is_cut && held->instruction.undefined) ||
                    (is_cut && !flow->options.stepped);
    if (images->is_cortex_m)
        is_fault = images_handle_faults(images, entered->start);
    if (images->is_cortex_m ? !is_fault && !has_return_fact(flow, entered, FACT_SPINS)
                            : !is_cut && held->instruction.kind == INSTRUCTION_SYSTEM_CALL)
        return;
    uint64_t address = transition->resume_is_known ? transition->resume : held->last;
    struct trace_place place = flow_locate(thread, address);
    /* Code of no image may run rightly, as in a ROM. Bytes that are no function's may not. */
    bool is_astray = thread->computed_to == held->start && !is_in_function(images, place) &&
                     (!held->code.bytes || place.module || !transition->completed);
    thread->trap = (struct open_trap){
        .handler = handler,
        .is_fault = is_fault,
        .branch = is_astray ? thread->computed_from : 0,
        .place = place,
        .time = thread->time,
    };
}

static const char *name_of_trap(const struct flow_thread *thread)
{
    const struct images *images = thread->flow->options.images;
    if (!images->is_cortex_m || !thread->trap.is_fault)
        return "a trap that never returned";
    if (thread->exception)
        return cortex_m_fault_name(thread->exception) ?: "an interrupt that never returned";
    return images_name_fault(images, block_of(thread, thread->trap.handler)->start);
}

static const char *cause_of_branch(const struct instruction *branch)
{
    if (branch->kind == INSTRUCTION_CALL)
        return "call to an address without code";
    return branch->kind == INSTRUCTION_JUMP ? "jump to an address without code"
                                            : "return to an address without code";
}

/* The trace holds the callers of the one frame that this gives. */
static void add_crash(struct flow_thread *thread)
{
    struct recording *recording = thread->flow->recording;
    const struct open_trap *trap = &thread->trap;
    struct crash crash = {
        .thread = thread->tracked->id,
        .name = recording_intern_string(recording, name_of_trap(thread)),
        .end = STACK_BEGAN_INSIDE,
        .time = trap->time,
    };
    struct trace_place place = trap->place;
    enum location_kind kind = LOCATION_EXACT;
    if (trap->branch) {
        const struct flow_block *branch = block_of(thread, trap->branch);
        crash.cause = recording_intern_string(recording, cause_of_branch(&branch->instruction));
        crash.flags = CRASH_HAS_ADDRESS;
        crash.address = place.address + place.bias;
        place = branch->code.place;
        kind = branch->instruction.kind == INSTRUCTION_CALL ? LOCATION_RETURN : kind;
        place.address += (kind == LOCATION_RETURN ? branch->end : branch->last) - branch->start;
    }
    crash.stack = recording_intern_stack(
        recording, 0, recording_intern_location(recording, place.module, place.address, kind));
    vector_push(&recording->crashes, crash);
}

/* Counts the handlers and calls that an ordinary transition begins or ends. */
static void follow_trap(struct flow_thread *thread, const struct flow_block *next)
{
    struct open_trap *trap = &thread->trap;
    const struct flow_block *held = block_of(thread, thread->held);
    enum instruction_kind kind = held->instruction.kind;
    bool is_cortex_m = thread->flow->options.images->is_cortex_m;
    if (held->instruction.conditional && next->start == held->end)
        return;
    trap->nesting += is_cortex_m && kind == INSTRUCTION_CALL;
    bool returns =
        kind == INSTRUCTION_EXCEPTION_RETURN ||
        (is_cortex_m &&
         (kind == INSTRUCTION_RETURN ||
          (kind == INSTRUCTION_JUMP && held->instruction.indirect &&
           next->start - trap->place.address - trap->place.bias <= ARCH_LONGEST_INSTRUCTION)));
    /* A kernel may return to another task than it came from, so the count is not relied on. */
    if (returns && (!trap->nesting-- || (!is_cortex_m && !trap->cannot_end)))
        *trap = (struct open_trap){0};
}

void flow_watch_traps(struct flow_thread *thread, const struct flow_transition *transition,
                      uint32_t next)
{
    struct flow *flow = thread->flow;
    const struct images *images = flow->options.images;
    struct open_trap *trap = &thread->trap;
    const struct flow_block *held = block_of(thread, thread->held),
                            *entered = block_of(thread, next);
    bool is_whole = transition->completed == held->code.count;
    if (trap->handler && images->list.count && entered->start == images_entry(images->list.items)) {
        trap->cannot_end = true; /* the machine was reset */
        flow_end_traps(thread);
        return;
    }
    if (trap->handler && is_whole)
        follow_trap(thread, entered);
    if (transition->kind == TRANSITION_HANDLER && trap->handler && trap->is_fault)
        trap->nesting++;
    else if (transition->kind == TRANSITION_HANDLER)
        open_trap(thread, transition, next);
    if (trap->is_fault && !trap->cannot_end)
        trap->cannot_end = has_return_fact(flow, entered, FACT_NEVER_RETURNS);

    if (is_whole && instruction_goes_anywhere(&held->instruction)) {
        thread->computed_from = thread->held;
        thread->computed_to = entered->start;
    } else if (thread->computed_to == held->start && entered->start == held->end) {
        thread->computed_to = entered->start;
    }
}

void flow_end_traps(struct flow_thread *thread)
{
    struct flow *flow = thread->flow;
    const struct open_trap *trap = &thread->trap;
    if (!trap->handler)
        return;
    bool is_certain = trap->is_fault && (flow->options.images->is_cortex_m || trap->cannot_end);
    if (is_certain || (!thread->is_suspended && (trap->is_fault || !thread->reached_stop) &&
                       has_return_fact(flow, block_of(thread, thread->held), FACT_SPINS)))
        add_crash(thread);
    thread->trap = (struct open_trap){0};
}
