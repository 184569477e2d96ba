/* Until the trace starts, only each thread's callers are followed. */
#include "recording/remote/flow_private.h"

enum {
    CALLER_LIMIT = 4096,
    CALLER_SEARCH_LIMIT = 256,
};

void flow_seed(struct flow_thread *thread, const struct trace_caller *callers, size_t count,
               bool complete)
{
    while (count--) {
        vector_push(&thread->callers, callers[count]);
        if (callers[count].interrupted) {
            thread->open_handlers++;
            map_at(&thread->flow->interrupted,
                   callers[count].place.address + callers[count].place.bias)
                ->value++;
        }
    }
    thread->callers_are_complete = complete;
}

static void push_caller(struct flow_thread *thread, struct trace_place place, bool interrupted)
{
    if (thread->callers.count == CALLER_LIMIT) {
        thread->callers.count = 0;
        thread->callers_are_complete = false;
    }
    vector_push(&thread->callers, (struct trace_caller){place, interrupted});
}

static void return_to(struct flow_thread *thread, uint64_t address, bool from_handler)
{
    caller_vector *callers = &thread->callers;
    /* A Cortex-M's handler returns as a function does. */
    from_handler |= thread->flow->options.images->is_cortex_m && callers->count &&
                    vector_last(callers)->interrupted;
    for (size_t i = callers->count; i-- && callers->count - i < CALLER_SEARCH_LIMIT;) {
        const struct trace_caller *caller = &callers->items[i];
        uint64_t expected = caller->place.address + caller->place.bias;
        bool is_skipping = from_handler && address - expected <= ARCH_LONGEST_INSTRUCTION;
        if (caller->interrupted ? expected == address || is_skipping : expected == address) {
            callers->count = i;
            return;
        }
    }
    /* A signal handler returns to a trampoline. Otherwise this is a stack that was not seen. */
    if (thread->flow->options.is_process && callers->count && vector_last(callers)->interrupted)
        return;
    callers->count = 0;
    thread->callers_are_complete = false;
}

void flow_follow_callers(struct flow_thread *thread, const struct flow_transition *transition,
                         uint64_t next)
{
    const struct flow_block *held = block_of(thread, thread->held);
    enum instruction_kind kind = held->instruction.kind;
    uint64_t target = transition->kind == TRANSITION_HANDLER ? transition->resume : next;
    if (transition->completed == held->code.count && target != held->end) {
        struct trace_place after = held->code.place;
        after.address += held->end - held->start;
        bool leaves =
            kind == INSTRUCTION_EXCEPTION_RETURN || transition->kind == TRANSITION_SIGNAL_RETURN;
        if (kind == INSTRUCTION_CALL)
            push_caller(thread, after, false);
        else if (kind == INSTRUCTION_RETURN || leaves)
            return_to(thread, target, leaves);
    }
    const struct images *images = thread->flow->options.images;
    if (transition->kind == TRANSITION_HANDLER && transition->resume_is_known)
        push_caller(thread, flow_locate(thread, target), true);
    if (images->list.count &&
        next == images_entry(images->list.items)) { /* a boot loader is done */
        thread->callers.count = thread->open_handlers = 0;
        thread->callers_are_complete = true;
    }
}
