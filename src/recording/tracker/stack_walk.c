#include "recording/tracker/stack_walk.h"

#include "base/memory.h"

enum {
    REMEMBERED_STACKS = 16
};

struct known_frame {
    struct unwind_frame frame;
    stack_id stack; /* from the root down to this frame */
};

typedef VECTOR(struct known_frame) known_frame_vector;

struct stack_walker {
    struct recording *recording;
    struct tracker *tracker;
    struct unwinder *unwinder;
    struct tracked_process *process; /* of the walk in progress */
    size_t (*read)(uint32_t pid, uint64_t address, void *bytes, size_t size);
    stack_extender *extend;
    void *extend_context;
    bool was_extended;
    unwind_frame_vector frames, spare_frames;
    /* Recent stacks, root first. A thread's next stack mostly begins as its last one did, and that
     * part need not be interned again. */
    known_frame_vector recent[REMEMBERED_STACKS];
    uint32_t epoch;
};

struct stack_walker *stack_walker_create(struct recording *recording, struct tracker *tracker)
{
    struct stack_walker *walker = MEMORY_NEW(struct stack_walker);
    walker->recording = recording;
    walker->tracker = tracker;
    walker->unwinder = unwinder_create();
    return walker;
}

void stack_walker_destroy(struct stack_walker *walker)
{
    if (!walker)
        return;
    for (size_t i = 0; i < REMEMBERED_STACKS; i++)
        vector_deinit(&walker->recent[i]);
    vector_deinit(&walker->frames);
    vector_deinit(&walker->spare_frames);
    unwinder_destroy(walker->unwinder);
    free(walker);
}

void stack_walker_read_code(struct stack_walker *walker,
                            size_t (*read)(uint32_t pid, uint64_t address, void *bytes,
                                           size_t size))
{
    walker->read = read;
}

void stack_walker_extend(struct stack_walker *walker, stack_extender *extend, void *context)
{
    walker->extend = extend;
    walker->extend_context = context;
}

bool stack_walker_was_extended(const struct stack_walker *walker)
{
    return walker->was_extended;
}

static size_t read_code(void *context, uint64_t address, void *bytes, size_t size)
{
    const struct stack_walker *walker = context;
    return walker->read ? walker->read(walker->process->pid, address, bytes, size) : 0;
}

static bool find_code(void *context, uint64_t address, struct unwind_code *code)
{
    struct stack_walker *walker = context;
    struct code_region region;
    if (!tracker_find_code(walker->tracker, walker->process, address, &region))
        return false;
    *code =
        (struct unwind_code){region.start, region.end, region.bias, region.binary, region.module};
    return true;
}

static stack_id add_frame(struct stack_walker *walker, stack_id caller, uint64_t pc, bool is_return)
{
    location_id location = tracker_locate(walker->tracker, walker->process, pc,
                                          is_return ? LOCATION_RETURN : LOCATION_EXACT);
    return recording_intern_stack(walker->recording, caller, location);
}

/* A JIT may have put other code at the same address since. */
static bool same_frame(const struct recording *recording, const struct unwind_frame *a,
                       const struct unwind_frame *b)
{
    return a->pc == b->pc && a->bias == b->bias && a->tag == b->tag &&
           a->is_return == b->is_return &&
           recording->modules.items[a->tag].kind != MODULE_ANONYMOUS;
}

/* The stack pointer's high bits tell threads apart well enough: a clash only costs time. */
static known_frame_vector *recent_stack(struct stack_walker *walker, uint64_t stack_pointer)
{
    if (walker->epoch != walker->recording->epoch) {
        walker->epoch = walker->recording->epoch;
        for (size_t i = 0; i < REMEMBERED_STACKS; i++)
            walker->recent[i].count = 0;
    }
    return &walker->recent[hash_number(stack_pointer >> 21) % REMEMBERED_STACKS];
}

static stack_id intern_user_frames(struct stack_walker *walker, known_frame_vector *recent)
{
    const struct unwind_frame *root = vector_last(&walker->frames);
    size_t shared = 0, most = MIN(recent->count, walker->frames.count);
    while (shared < most &&
           same_frame(walker->recording, &recent->items[shared].frame, root - shared))
        shared++;
    recent->count = shared;
    stack_id stack = shared ? vector_last(recent)->stack : 0;
    for (size_t depth = shared; depth < walker->frames.count; depth++) {
        const struct unwind_frame *frame = root - depth;
        stack = add_frame(walker, stack, frame->pc, frame->is_return);
        vector_push(recent, (struct known_frame){*frame, stack});
    }
    return stack;
}

enum stack_end stack_walker_unwind(struct stack_walker *walker, struct tracked_process *process,
                                   const struct unwind_input *user,
                                   const struct generated_rules *generated)
{
    walker->process = process;
    struct code_finder finder = {find_code, walker, read_code, generated};
    enum stack_end end = unwinder_walk(walker->unwinder, user, &finder, &walker->frames);
    struct unwind_input whole = *user;
    walker->was_extended =
        stack_end_is_beyond_copy(end) && walker->extend &&
        walker->extend(walker->extend_context, &walker->frames, &whole) &&
        unwinder_walk(walker->unwinder, &whole, &finder, &walker->spare_frames) == STACK_COMPLETE;
    if (!walker->was_extended)
        return end;
    unwind_frame_vector cut = walker->frames;
    walker->frames = walker->spare_frames;
    walker->spare_frames = cut;
    return STACK_COMPLETE;
}

struct walked_stack stack_walker_walk(struct stack_walker *walker, struct tracked_process *process,
                                      const struct unwind_input *user, const uint64_t *kernel,
                                      size_t kernel_count)
{
    struct walked_stack walked = {.end = STACK_NO_USER_STATE};
    walker->process = process;
    walker->frames.count = 0;
    if (user) {
        uint64_t stack_pointer = user->registers.values[user->arch->stack_pointer];
        walked.end = stack_walker_unwind(walker, process, user, NULL);
        /* Within exec, the registers are still those of the program that has gone. */
        if (kernel_count && walked.end == STACK_NO_CODE && walker->frames.count == 1 &&
            !user->stack_size && !user->read)
            walked.end = STACK_NO_USER_STATE;
        else
            walked.stack = intern_user_frames(walker, recent_stack(walker, stack_pointer));
    }
    for (size_t i = kernel_count; i-- > 0;)
        walked.stack = add_frame(walker, walked.stack, kernel[i], i > 0);
    return walked;
}

const unwind_frame_vector *stack_walker_frames(const struct stack_walker *walker)
{
    return &walker->frames;
}
