#include "capture/runtime/mixed_stack.h"

#include "base/clock.h"
#include "base/memory.h"

struct mixer {
    struct recording *recording;
    struct tracker *tracker;
    const struct thread_state_copy *copy;
    struct runtime_instance *interpreter, *jit; /* either may be NULL */
    /* The interpreter's frames are placed from the last, the outermost. */
    const struct runtime_frame *frames;
    size_t unplaced;
    bool is_exact, has_placed, has_unread;
    struct walked_stack walked;
};

static location_id locate(struct mixer *mixer, struct runtime_instance *instance, module_id module,
                          const struct runtime_function *function, uint32_t position)
{
    struct recording *recording = mixer->recording;
    if (instance->locations_epoch != recording->epoch)
        map_clear(&instance->locations);
    instance->locations_epoch = recording->epoch;
    struct map_entry *entry =
        map_at(&instance->locations, hash_pair(hash_number((uintptr_t)function), position));
    if (entry->value)
        return (location_id)entry->value;
    struct function row = {.name = recording_intern_string(recording, function->name),
                           .module = module,
                           .file = recording_intern_string(recording, function->file),
                           .line = function->line,
                           .flags = function->file ? FUNCTION_LOCAL : FUNCTION_GLOBAL};
    struct frame frame = {recording_intern_function(recording, &row), row.file,
                          instance->kind->line_of ? instance->kind->line_of(function, position)
                                                  : 0};
    entry->value = recording_intern_location(
        recording, module, recording_intern_frame(recording, &frame), LOCATION_NAMED);
    return (location_id)entry->value;
}

static void push(struct mixer *mixer, stack_id *stack, location_id location)
{
    *stack = recording_intern_stack(mixer->recording, *stack, location);
}

static bool holds(struct address_range range, const struct unwind_frame *frame)
{
    return frame->pc - frame->is_return >= range.start && frame->pc - frame->is_return < range.end;
}

/* Places the frames that are anchored at or above an address, and tells whether there were any. */
static bool place_frames(struct mixer *mixer, uint64_t address)
{
    struct runtime_instance *interpreter = mixer->interpreter;
    struct code_region region = {0};
    bool any = mixer->unplaced && mixer->frames[mixer->unplaced - 1].anchor >= address;
    if (any)
        tracker_find_code(mixer->tracker, mixer->copy->thread->process, interpreter->region.start,
                          &region);
    for (; mixer->unplaced && mixer->frames[mixer->unplaced - 1].anchor >= address;
         mixer->unplaced--) {
        const struct runtime_frame *frame = &mixer->frames[mixer->unplaced - 1];
        push(mixer, &mixer->walked.stack,
             locate(mixer, interpreter, region.module, frame->function, frame->position));
    }
    mixer->has_placed |= any;
    return any;
}

static void mark_unread(struct mixer *mixer)
{
    if (mixer->has_unread)
        return;
    mixer->has_unread = true;
    AUTO_FREE char *name = string_format("[%s frames not read]", mixer->interpreter->kind->name);
    push(mixer, &mixer->walked.stack,
         recording_intern_named(mixer->recording, 0, name, FUNCTION_MARKER));
    recording_add_to_counter(mixer->recording, COUNTER_UNREAD_INTERPRETER_STACKS, 1);
}

/* Adds what a native frame of the interpreter runs, and tells whether it is itself left out. */
static bool take_interpreter_frame(struct mixer *mixer, const struct unwind_frame *frame)
{
    const struct runtime_instance *interpreter = mixer->interpreter;
    if (!holds(interpreter->code, frame)) {
        /* The thread had moved on, if frames are anchored where the interpreter was not. */
        if (!mixer->is_exact && mixer->unplaced &&
            mixer->frames[mixer->unplaced - 1].anchor >= frame->stack_pointer)
            mixer->unplaced = 0;
        return false;
    }
    bool runs_frames = place_frames(mixer, frame->stack_pointer);
    if (!runs_frames && !mixer->is_exact && holds(interpreter->loop, frame))
        mark_unread(mixer);
    return runs_frames || interpreter->kind->owns_code(interpreter->region.binary,
                                                       frame->pc - frame->is_return - frame->bias);
}

static location_id locate_native(struct mixer *mixer, const struct unwind_frame *frame)
{
    struct runtime_instance *jit = mixer->jit;
    const struct runtime_function *function =
        jit && mixer->recording->modules.items[frame->tag].kind == MODULE_ANONYMOUS
            ? jit->kind->function_of(jit->runtime, mixer->copy->user, frame)
            : NULL;
    if (function)
        return locate(mixer, jit, frame->tag, function, 0);
    return tracker_locate(mixer->tracker, mixer->copy->thread->process, frame->pc,
                          frame->is_return ? LOCATION_RETURN : LOCATION_EXACT);
}

static void mix(struct mixer *mixer, const unwind_frame_vector *frames)
{
    struct walked_stack *walked = &mixer->walked;
    /* What lies beyond the end of a cut stack is known all the same. */
    if (mixer->interpreter && stack_end_is_cut(walked->end))
        place_frames(mixer, vector_last(frames)->stack_pointer);
    for (size_t i = frames->count; i-- > 0;) {
        location_id location = locate_native(mixer, &frames->items[i]);
        push(mixer, &walked->native_stack, location);
        /* The root stays, which is also that of the stacks without an interpreted frame. */
        bool is_root = i + 1 == frames->count && !stack_end_is_cut(walked->end);
        if (mixer->interpreter && (is_root || !take_interpreter_frame(mixer, &frames->items[i])))
            push(mixer, &walked->stack, location);
    }
    bool is_mixed = mixer->has_placed || mixer->has_unread;
    for (size_t i = mixer->copy->kernel_count; i-- > 0;) {
        location_id location =
            tracker_locate(mixer->tracker, mixer->copy->thread->process, mixer->copy->kernel[i],
                           i ? LOCATION_RETURN : LOCATION_EXACT);
        push(mixer, &walked->native_stack, location);
        if (is_mixed)
            push(mixer, &walked->stack, location);
    }
    walked->is_estimated = mixer->has_placed && !mixer->is_exact;
    if (!is_mixed)
        *walked = (struct walked_stack){walked->native_stack, walked->end};
}

static bool find_rule(void *context, struct frame_state *state, bool is_return,
                      struct frame_rule *rule)
{
    struct runtime_instance *jit = context;
    return jit->kind->find_rule(jit->runtime, state, is_return, rule);
}

struct walked_stack mixed_stack_walk(struct runtime_instances *instances,
                                     struct stack_walker *walker,
                                     const struct thread_state_copy *copy)
{
    struct tracked_process *process = copy->thread->process;
    runtime_instances_update(instances);
    struct mixer mixer = {instances->recording, instances->tracker, copy,
                          runtime_instances_find(instances, &instances->interpreters, process->pid),
                          runtime_instances_find(instances, &instances->jits, process->pid)};
    /* Within exec there is no copy, and the registers are those of the program that has gone. */
    if ((!mixer.interpreter && !mixer.jit) || (!copy->user->stack_size && !copy->user->read))
        return stack_walker_walk(walker, process, copy->user, copy->kernel, copy->kernel_count);
    if (mixer.interpreter && copy->snapshot->serial == mixer.interpreter->serial) {
        mixer.frames = copy->snapshot->stack.frames.items;
        mixer.unplaced = copy->snapshot->stack.frames.count;
        mixer.is_exact = copy->snapshot->is_exact;
    }
    /* Code that a thread was seen in had been generated by then. */
    if (mixer.jit && mixer.jit->refresh_time < copy->time) {
        mixer.jit->refresh_time = clock_now();
        memory_cache_refresh(&mixer.jit->runtime->memory, process->pid);
    }
    struct generated_rules rules = {find_rule, mixer.jit};
    mixer.walked.end = stack_walker_unwind(walker, process, copy->user, mixer.jit ? &rules : NULL);
    mix(&mixer, stack_walker_frames(walker));
    return mixer.walked;
}
