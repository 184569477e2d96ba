#include "analysis/trace/call_events.h"

#include "analysis/latency/timing_reader.h"
#include "analysis/trace/choice.h"
#include "analysis/trace/owner.h"
#include "analysis/trace/stacks.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/function_identity.h"
#include "recording/model/lookup.h"

/* What is worked out once for the start of a block, or for a frame. */
struct spot {
    function_id function; /* none until then */
    bool is_stub, is_resolver, is_vague, is_start;
    uint8_t marks; /* of --focus and --ignore */
};

struct activation {
    struct spot spot;
    uint32_t frame; /* where it called the next one from */
    uint64_t began; /* by its nest's clock */
    uint8_t flags;  /* of its beginning */
    uint8_t marks;  /* of `frame` and those outside it, or in the innermost of its last block */
};

/* The functions that have begun on one coroutine. */
struct nest {
    VECTOR(struct activation) open;
    size_t announced; /* how many of them have been given */
    thread_id thread;
    uint32_t context;
    uint64_t clock; /* chosen instructions that have run on it */
};

struct thread_calls {
    struct nest *nest;
    uint32_t kept;            /* the lowest since its last step that was not in a stub */
    uint32_t in_stubs;        /* instructions that belong to the function that comes next */
    uint32_t chosen_in_stubs; /* those of them that count */
    uint8_t last_kind;        /* of the branch that ended that step, or plain */
    uint8_t entry;            /* enum trace_entry since then */
    uint64_t instruction;     /* just after that step */
    uint64_t time;
};

struct call_events {
    struct recording *recording;
    struct replay *replay;
    struct trace_choice choice;
    struct filter unfocused; /* for the replay, which must give every step */
    struct map function_marks;
    struct spot *block_spots, *frame_spots;
    struct thread_calls *threads;
    struct map nests; /* thread and context -> struct nest */
    VECTOR(struct call_event) queue;
    size_t given;
    bool by_thread;
    thread_id last_thread;
    struct timing_reader timings; /* without a recording if system calls are not wanted */
};

struct error *call_events_open(struct recording *recording, const struct filter *filter,
                               thread_id thread, struct progress *progress,
                               struct call_events **result)
{
    TRY(replay_require_instructions(recording));
    AUTO_FREE struct call_events *events = MEMORY_NEW(struct call_events);
    events->recording = recording;
    events->choice = trace_choice_of(recording, filter, thread);
    events->unfocused = *events->choice.filter;
    events->unfocused.focus = events->unfocused.ignore = NULL;
    TRY(replay_open(recording, &events->unfocused, thread, progress, &events->replay));
    events->block_spots = memory_allocate(recording->trace.blocks.count, sizeof(struct spot));
    events->frame_spots = memory_allocate(recording->trace.blocks.count * 2, sizeof(struct spot));
    events->threads = memory_allocate(recording->threads.count, sizeof(struct thread_calls));
    *result = TAKE(events);
    return NULL;
}

static void nest_destroy(struct nest *nest)
{
    vector_deinit(&nest->open);
    free(nest);
}

struct error *call_events_close(struct call_events *events)
{
    if (!events)
        return NULL;
    struct error *error =
        error_first(replay_close(events->replay), timing_reader_close(&events->timings));
    map_for_each(entry, &events->nests)
        nest_destroy(entry->pointer);
    map_deinit(&events->nests);
    map_deinit(&events->function_marks);
    vector_deinit(&events->queue);
    free(events->block_spots);
    free(events->frame_spots);
    free(events->threads);
    free(events);
    return error;
}

void call_events_order_by_thread(struct call_events *events)
{
    events->by_thread = true;
    replay_order_by_thread(events->replay);
}

void call_events_add_system_calls(struct call_events *events)
{
    events->timings.recording = events->recording;
}

void call_events_seek_tail(struct call_events *events, uint64_t branches)
{
    replay_seek_tail(events->replay, branches);
}

static struct spot spot_at(struct call_events *events, module_id module, uint64_t address)
{
    struct owner owner = owner_of_address(events->recording, module, address);
    const char *name = lookup_function_name(events->recording, owner.function);
    return (struct spot){
        owner.function,
        function_is_stub(events->recording, &events->recording->functions.items[owner.function]),
        text_starts_with(name, "_dl_runtime_resolve"),
        owner.is_vague,
        owner.is_start,
        trace_choice_marks(&events->choice, events->recording, &events->function_marks, module,
                           address)};
}

static const struct spot *spot_of_block(struct call_events *events, block_id id)
{
    const struct trace_block *block = &events->recording->trace.blocks.items[id];
    if (UNLIKELY(!events->block_spots[id].function))
        events->block_spots[id] = spot_at(events, block->module, block->address);
    return &events->block_spots[id];
}

static const struct spot *spot_of_frame(struct call_events *events, uint32_t frame)
{
    if (!events->frame_spots[frame].function) {
        struct trace_place place = frame_place(events->recording, frame);
        events->frame_spots[frame] = spot_at(events, place.module, place.address);
    }
    return &events->frame_spots[frame];
}

static struct call_event *announce(struct call_events *events, const struct nest *nest,
                                   enum call_event_kind kind, unsigned flags, size_t depth)
{
    const struct thread_calls *thread = &events->threads[nest->thread];
    const struct spot *spot = &nest->open.items[depth].spot;
    return vector_push(&events->queue,
                       (struct call_event){
                           .kind = (uint8_t)kind,
                           .flags = (uint8_t)(flags | (spot->is_resolver ? CALL_RESOLVER : 0)),
                           .thread = nest->thread,
                           .context = nest->context,
                           .depth = (uint32_t)depth,
                           .function = spot->function,
                           .instruction = thread->instruction,
                           .time = thread->time,
                       });
}

static void begin(struct nest *nest, struct spot spot, unsigned flags)
{
    vector_push(&nest->open,
                (struct activation){.spot = spot, .began = nest->clock, .flags = (uint8_t)flags});
}

/* Once something that is chosen runs in them. */
static void announce_beginnings(struct call_events *events, struct nest *nest)
{
    for (; nest->announced < nest->open.count; nest->announced++) {
        const struct activation *call = &nest->open.items[nest->announced];
        bool is_above = (events->choice.filter->focus && !(call->marks & MARK_FOCUSED)) ||
                        (events->choice.filter->calls && call->flags & CALL_UNDER_WAY);
        announce(events, nest, CALL_BEGIN, call->flags | (is_above ? CALL_ABOVE_FOCUS : 0),
                 nest->announced);
    }
}

static void end(struct call_events *events, struct nest *nest, unsigned flags)
{
    if (nest->announced == nest->open.count)
        announce(events, nest, CALL_END, flags, --nest->announced)->spent =
            nest->clock - vector_last(&nest->open)->began;
    nest->open.count--;
}

static int compare_keys(const void *first, const void *second)
{
    return COMPARE(*(const uint64_t *)first, *(const uint64_t *)second);
}

/* Ends what is open in every nest, the coroutine that each thread was on first. */
static void end_everything(struct call_events *events)
{
    AUTO(vector_deinit) u64_vector keys = {0};
    map_for_each(entry, &events->nests)
        vector_push(&keys, entry->key);
    vector_sort(&keys, compare_keys);
    vector_for_each(key, &keys) {
        struct nest *nest = map_pointer(&events->nests, *key);
        struct nest *current = TAKE(events->threads[nest->thread].nest);
        if (current && current->open.count && events->choice.filter->calls &&
            events->threads[nest->thread].last_kind == INSTRUCTION_RETURN)
            end(events, current, 0);
        while (current && current->open.count)
            end(events, current, CALL_UNFINISHED);
        while (nest->open.count)
            end(events, nest, CALL_UNFINISHED);
        nest_destroy(nest);
    }
    map_clear(&events->nests);
}

static void change_nest(struct call_events *events, thread_id id, const struct replay_stack *stack)
{
    struct thread_calls *thread = &events->threads[id];
    struct map_entry *entry = map_at(&events->nests, map_key(id, stack->context));
    if (!entry->pointer) {
        struct nest *fresh = entry->pointer = MEMORY_NEW(struct nest);
        *fresh = (struct nest){.thread = id, .context = stack->context};
    }
    const struct nest *nest = thread->nest = entry->pointer;
    thread->kept = 0;
    while (thread->kept < stack->depth && thread->kept + 1 < nest->open.count &&
           nest->open.items[thread->kept].frame == stack->frames[thread->kept])
        thread->kept++;
}

static unsigned flags_of_beginning(const struct thread_calls *thread,
                                   const struct replay_stack *stack, uint32_t depth,
                                   const struct spot *spot, bool is_fresh)
{
    if (depth && frame_is_interruption(stack->frames[depth - 1]) && depth == stack->depth &&
        thread->entry == ENTRY_HANDLER)
        return CALL_HANDLER;
    bool was_called =
        (thread->last_kind == INSTRUCTION_CALL || spot->is_start) && depth == stack->depth;
    bool starts = !stack->depth && !stack->cut && thread->entry != ENTRY_GAP;
    return is_fresh && !was_called && !starts ? CALL_UNDER_WAY : 0;
}

/* Makes the open functions those of a stack and the block on top of it. */
static void catch_up(struct call_events *events, struct thread_calls *thread,
                     const struct replay_stack *stack, const struct spot *leaf, bool switched)
{
    struct nest *nest = thread->nest;
    bool is_fresh = !nest->open.count;
    uint32_t kept = is_fresh ? 0 : MIN(thread->kept, (uint32_t)nest->open.count - 1);
    bool returned =
        nest->open.count == kept + 2 && (switched || thread->last_kind != INSTRUCTION_JUMP);
    while (nest->open.count > kept + 1)
        end(events, nest, returned ? 0 : CALL_UNWOUND);
    for (uint32_t depth = kept; depth <= stack->depth; depth++) {
        const struct spot *spot =
            depth == stack->depth ? leaf : spot_of_frame(events, stack->frames[depth]);
        if (depth == nest->open.count) {
            begin(nest, *spot, flags_of_beginning(thread, stack, depth, spot, is_fresh));
        } else if (spot->function != vector_last(&nest->open)->spot.function && !spot->is_vague) {
            /* The loader's jump to a function that it has just bound is still the caller's call. */
            bool jumped = thread->last_kind == INSTRUCTION_JUMP &&
                          !vector_last(&nest->open)->spot.is_resolver;
            unsigned flags = jumped ? CALL_TAIL : 0;
            end(events, nest, flags);
            begin(nest, *spot, flags);
        }
        vector_last(&nest->open)->frame = depth < stack->depth ? stack->frames[depth] : 0;
        vector_last(&nest->open)->marks =
            spot->marks | (depth ? nest->open.items[depth - 1].marks : 0);
    }
}

/* A block goes by its last instruction, as in the other views. */
static uint8_t marks_of_step(struct call_events *events, const struct nest *nest, uint32_t depth,
                             block_id block)
{
    if (!trace_choice_looks_at_stacks(&events->choice))
        return 0;
    uint8_t marks = spot_of_frame(events, frame_of_call(block))->marks;
    depth = MIN(depth, (uint32_t)nest->open.count);
    return depth ? marks | nest->open.items[depth - 1].marks : marks;
}

/* Of the step that has just been counted. */
static void announce_system_calls(struct call_events *events, const struct nest *nest, uint64_t end)
{
    for (const struct timing *timing;
         (timing = timing_reader_next(&events->timings, nest->thread, end - 1, end));) {
        if (timing->kind != TIMING_SYSTEM_CALL)
            continue;
        struct call_event *event = announce(events, nest, CALL_SYSTEM, 0, nest->open.count - 1);
        event->instruction = end;
        event->system.number = timing->subject;
        event->system.result = timing->result;
        event->system.duration = timing->duration;
    }
}

static void take_step(struct call_events *events, const struct replay_step *step)
{
    struct thread_calls *thread = &events->threads[step->thread];
    struct replay_stack stack = replay_stack(events->replay);
    const struct spot *spot = spot_of_block(events, step->block);
    struct trace_code code = trace_block_code(events->recording, step->block);
    thread->kept = MIN(thread->kept, stack.kept);
    thread->entry = step->entry ? step->entry : thread->entry;
    if (thread->nest && spot->is_stub) {
        uint8_t marks = marks_of_step(events, thread->nest, stack.depth, step->block);
        thread->in_stubs += code.count;
        thread->chosen_in_stubs +=
            trace_choice_accepts_marks(&events->choice, marks) ? code.count : 0;
        return;
    }
    thread->instruction = step->instruction - MIN(thread->in_stubs, step->instruction);
    thread->time = step->time;
    bool switched = !thread->nest || thread->nest->context != stack.context;
    if (switched)
        change_nest(events, step->thread, &stack);
    struct nest *nest = thread->nest;
    catch_up(events, thread, &stack, spot, switched);
    vector_last(&nest->open)->marks = marks_of_step(events, nest, stack.depth, step->block);
    if (trace_choice_accepts_marks(&events->choice, vector_last(&nest->open)->marks)) {
        announce_beginnings(events, nest);
        nest->clock += thread->chosen_in_stubs + code.count;
        if (events->timings.recording &&
            events->recording->trace.blocks.items[step->block].last_kind == INSTRUCTION_SYSTEM_CALL)
            announce_system_calls(events, nest, step->instruction + code.count);
    }
    thread->instruction = step->instruction + code.count;
    thread->last_kind = step->taken ? events->recording->trace.blocks.items[step->block].last_kind
                                    : INSTRUCTION_PLAIN;
    thread->kept = stack.depth;
    thread->in_stubs = thread->chosen_in_stubs = thread->entry = 0;
}

const struct call_event *call_events_next(struct call_events *events)
{
    while (events->given == events->queue.count) {
        events->given = events->queue.count = 0;
        const struct replay_step *step = replay_next(events->replay);
        if (!step || (events->by_thread && step->thread != events->last_thread))
            end_everything(events);
        if (!step && !events->queue.count)
            return NULL;
        if (step) {
            events->last_thread = step->thread;
            take_step(events, step);
        }
    }
    return &events->queue.items[events->given++];
}
