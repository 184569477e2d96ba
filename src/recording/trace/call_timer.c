#include "recording/trace/call_timer.h"

#include "base/memory.h"

static void open_calls_deinit(open_call_vector *calls)
{
    vector_for_each(call, calls) {
        buffer_deinit(&call->texts);
        buffer_deinit(&call->gaps);
    }
    vector_deinit(calls);
}

void call_timer_deinit(struct call_timer *timer)
{
    open_calls_deinit(&timer->open);
    open_calls_deinit(&timer->dropped);
    map_for_each(entry, &timer->suspended) {
        open_calls_deinit(entry->pointer);
        free(entry->pointer);
    }
    map_deinit(&timer->suspended);
    buffer_deinit(&timer->details);
    buffer_deinit(&timer->output.body);
}

/* On the clock that stops while footfall holds the thread up. */
static uint64_t ticks_between(const struct thread_clocks *first, const struct thread_clocks *second)
{
    return second->ticks - first->ticks - (second->paused - first->paused);
}

static struct cursor details_of(struct call_timer *timer, struct open_call *call,
                                const struct return_stamp *exit)
{
    struct buffer *details = &timer->details;
    unsigned results = exit ? call->results : 0;
    size_t count = call->argument_count;
    if (results & RESULT_INTEGER)
        call->values[count++] = exit->integer;
    if (results & RESULT_FLOAT)
        call->values[count++] = exit->floating;
    details->size = 0;
    call_details_put_values(details, call->values, count, call->text_count);
    if (call->texts.size)
        buffer_append(details, call->texts.bytes, call->texts.size);
    if (call->gaps.size)
        buffer_append(details, call->gaps.bytes, call->gaps.size);
    return cursor_over(details->bytes, details->size);
}

/* `exit` is NULL unless the call was seen to return. */
static void end_call(struct call_timer *timer, struct open_call *call,
                     const struct thread_clocks *end, unsigned flags,
                     const struct return_stamp *exit)
{
    uint64_t duration = scaled_duration(&timer->scale, ticks_between(&call->began, end));
    if (timer->trigger && duration > timer->trigger && !timer->triggered_at &&
        !(flags & TIMING_UNFINISHED)) {
        timer->triggered_at = end->time;
        flags |= TIMING_TRIGGERED;
    }
    uint64_t in_system_calls = MIN(duration, end->in_system_calls - call->began.in_system_calls);
    timings_put(&timer->output,
                &(struct timing){
                    .kind = TIMING_CALL,
                    .flags = (uint8_t)flags,
                    .subject = call->function,
                    .instruction = end->instruction,
                    .time = end->time,
                    .lag = end->lag,
                    .duration = duration,
                    .span = end->instruction - call->began.instruction,
                    .paused = end->lag - call->began.lag,
                    .in_system_calls = in_system_calls,
                    .suspended = MIN(duration - in_system_calls,
                                     scaled_duration(&timer->scale, call->suspended)),
                    .details = details_of(timer, call, exit),
                });
    if (call->texts.bytes || call->gaps.bytes) {
        buffer_deinit(&call->texts);
        buffer_deinit(&call->gaps);
    }
}

static void switch_coroutine(struct call_timer *timer, uint32_t context,
                             const struct thread_clocks *now)
{
    if (timer->open.count) {
        vector_for_each(call, &timer->open)
            call->left = *now;
        map_at(&timer->suspended, timer->context)->pointer =
            memory_copy(&timer->open, sizeof(timer->open));
        timer->open = (open_call_vector){0};
    }
    timer->context = context;
    AUTO_FREE open_call_vector *resumed = map_pointer(&timer->suspended, context);
    if (!resumed)
        return;
    map_remove(&timer->suspended, context);
    vector_deinit(&timer->open);
    timer->open = *resumed;
    vector_for_each(call, &timer->open) {
        buffer_append_uleb(&call->gaps, call->left.instruction - call->resumed_at);
        buffer_append_uleb(&call->gaps, now->instruction - call->left.instruction);
        call->resumed_at = now->instruction;
        call->suspended += ticks_between(&call->left, now);
        call->began.in_system_calls += now->in_system_calls - call->left.in_system_calls;
    }
}

void call_timer_follow_edit(struct call_timer *timer, struct stack_edit edit,
                            const struct context *stack, uint64_t instruction)
{
    struct thread_clocks now = timer->now;
    now.instruction = instruction;
    if (stack->id != timer->context)
        switch_coroutine(timer, stack->id, &now);
    size_t depth = stack->frames.count - (edit.push != 0);
    while (timer->open.count && vector_last(&timer->open)->depth > depth)
        vector_push(&timer->dropped, timer->open.items[--timer->open.count])->left = now;
}

/* Whether the stamp is of the return that ended a call. */
static bool is_return_of(const struct open_call *call, const union stamp *stamp)
{
    return stamp->is.kind == STAMP_RETURN &&
           stamp->at.stack_pointer == (uint32_t)(call->stack_pointer + sizeof(uint64_t));
}

static void end_finished_calls(struct call_timer *timer, const union stamp *stamp, size_t depth)
{
    vector_for_each(call, &timer->dropped) {
        if (call->left.instruction == timer->now.instruction && is_return_of(call, stamp))
            end_call(timer, call, &timer->now, 0, &stamp->exit);
        else
            end_call(timer, call, &call->left, TIMING_UNWOUND, NULL);
    }
    timer->dropped.count = 0;
    /* A signal handler returns without leaving its frame, and Go moves frames. */
    for (; timer->open.count; timer->open.count--) {
        struct open_call *call = vector_last(&timer->open);
        if (call->depth <= depth && !is_return_of(call, stamp))
            return;
        end_call(timer, call, &timer->now, 0, stamp->is.kind == STAMP_RETURN ? &stamp->exit : NULL);
    }
}

/* A thread passes an entry again if a loop begins there, and after a signal that found it there. */
static bool is_open_already(const struct call_timer *timer, uint32_t function, size_t depth)
{
    for (size_t i = timer->open.count; i-- > 0 && timer->open.items[i].depth == depth;)
        if (timer->open.items[i].function == function)
            return true;
    return false;
}

static void begin_call(struct call_timer *timer, const struct entry_stamp *stamp, size_t depth)
{
    size_t size = (stamp->at.is.head + 1) * (size_t)LOG_WORD_SIZE;
    if (is_open_already(timer, stamp->at.is.subject, depth))
        return;
    vector_reserve(&timer->open, timer->open.count + 1);
    struct open_call *call = &timer->open.items[timer->open.count++];
    call->began = timer->now;
    call->resumed_at = timer->now.instruction;
    call->suspended = call->has_text = call->text_count = 0;
    call->function = stamp->at.is.subject;
    call->depth = (uint32_t)depth;
    call->stack_pointer = stamp->at.stack_pointer;
    call->results = stamp->at.is.results & (RESULT_INTEGER | RESULT_FLOAT);
    call->argument_count = (size - offsetof(struct entry_stamp, arguments)) / sizeof(uint64_t);
    call->texts = call->gaps = (struct buffer){0};
    for (size_t i = 0; i < call->argument_count; i++)
        call->values[i] = stamp->arguments[i];
}

static void take_text(struct call_timer *timer, const struct text_stamp *stamp)
{
    uint32_t argument = stamp->is.subject;
    struct open_call *call = timer->open.count ? vector_last(&timer->open) : NULL;
    if (!call || argument >= call->argument_count || call->has_text >> argument & 1)
        return;
    call->has_text |= (uint16_t)(1U << argument);
    call->text_count++;
    call_details_put_text(&call->texts, argument, stamp->ending, stamp->text,
                          MIN(stamp->length, sizeof(stamp->text)));
}

static void take_system_call(struct call_timer *timer, const struct system_call_stamp *stamp)
{
    uint64_t duration = scaled_duration(&timer->scale, stamp->duration);
    timer->now.in_system_calls += duration;
    timings_put(&timer->output, &(struct timing){.kind = TIMING_SYSTEM_CALL,
                                                 .subject = stamp->is.subject,
                                                 .instruction = timer->now.instruction,
                                                 .time = timer->now.time,
                                                 .lag = timer->now.lag,
                                                 .duration = duration,
                                                 .result = (int64_t)stamp->result});
}

void call_timer_take(struct call_timer *timer, const union stamp *stamp, uint64_t time,
                     const struct context *stack, uint64_t instruction)
{
    if (stamp->is.kind == STAMP_TEXT)
        return take_text(timer, &stamp->text);
    uint64_t lag =
        timer->now.lag + scaled_duration(&timer->scale, stamp->at.paused - timer->now.paused);
    timer->now = (struct thread_clocks){
        instruction, stamp->at.time, stamp->at.paused, time, lag, timer->now.in_system_calls};
    if (stack->id != timer->context)
        switch_coroutine(timer, stack->id, &timer->now);
    end_finished_calls(timer, stamp, stack->frames.count);
    if (stamp->is.kind == STAMP_ENTRY)
        begin_call(timer, &stamp->entry, stack->frames.count);
    else if (stamp->is.kind == STAMP_SYSTEM_CALL)
        take_system_call(timer, &stamp->call);
}

static void end_unfinished(struct call_timer *timer, const struct thread_clocks *end)
{
    for (; timer->open.count; timer->open.count--)
        end_call(timer, vector_last(&timer->open), end, TIMING_UNFINISHED, NULL);
}

void call_timer_finish(struct call_timer *timer, uint64_t time, uint64_t instruction)
{
    struct thread_clocks end = timer->now;
    if (time > end.time && timer->scale.ns_per_tick > 0)
        end.ticks += (uint64_t)((double)(time - end.time) / timer->scale.ns_per_tick);
    end.time = MAX(end.time, time);
    end.instruction = instruction;
    vector_for_each(call, &timer->dropped)
        end_call(timer, call, &call->left, TIMING_UNWOUND, NULL);
    timer->dropped.count = 0;
    end_unfinished(timer, &end);
    AUTO(vector_deinit) u32_vector contexts = {0};
    map_for_each(entry, &timer->suspended)
        vector_push(&contexts, (uint32_t)entry->key);
    vector_for_each(context, &contexts) {
        switch_coroutine(timer, *context, &end);
        end_unfinished(timer, &end);
    }
}
