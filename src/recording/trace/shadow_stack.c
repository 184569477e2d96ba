#include "recording/trace/shadow_stack.h"

#include "base/memory.h"

enum {
    /* Pushed arguments and saved registers put a resumed stack pointer this near to its frame. */
    NEAR_FRAME = 512,
    /* A stack pointer that is this far from every frame is on another stack. Frames can be huge,
     * but code rarely jumps through a register right after making one. */
    FAR_FOR_JUMP = 12 << 10,
    FAR_FOR_CALL = 8 << 20,
    PLACE_SHIFT = 8, /* two stacks that are in use do not have their tops within one such unit */
    THUNK_SIZE = 64,
    SEARCHED_FRAMES = 8,
    SUSPENDED_LIMIT_BY_PATH = 256,
    SUSPENDED_LIMIT = 1 << 20,
};

static struct context *context_create(struct shadow_stack *shadow, bool cut)
{
    struct context *context = MEMORY_NEW(struct context);
    context->id = shadow->next_id++;
    context->cut = cut;
    vector_reserve(&context->frames, 16);
    vector_push(&context->frames, (struct live_frame){.address = UINT32_MAX});
    return context;
}

static void context_destroy(struct context *context)
{
    if (context)
        vector_deinit(&context->frames);
    free(context);
}

static uint32_t context_depth(const struct context *context)
{
    return (uint32_t)context->frames.count - 1;
}

/* The frame that has `above` others on top of it. */
static const struct live_frame *context_frame(const struct context *context, uint32_t above)
{
    return &context->frames.items[context_depth(context) - above];
}

void shadow_stack_init(struct shadow_stack *shadow, bool has_stack_pointers)
{
    *shadow = (struct shadow_stack){.has_stack_pointers = has_stack_pointers};
    shadow->current = context_create(shadow, false);
}

static void forget_suspended(struct shadow_stack *shadow)
{
    map_for_each(entry, &shadow->suspended)
        context_destroy(entry->pointer);
    map_clear(&shadow->suspended);
}

void shadow_stack_deinit(struct shadow_stack *shadow)
{
    forget_suspended(shadow);
    map_deinit(&shadow->suspended);
    context_destroy(TAKE(shadow->current));
}

void shadow_stack_push(struct shadow_stack *shadow, struct live_frame frame)
{
    frame.hash = stack_hash_after(vector_last(&shadow->current->frames)->hash, frame.frame);
    shadow->current->handlers += frame_is_interruption(frame.frame);
    vector_push(&shadow->current->frames, frame);
}

void shadow_stack_copy(struct shadow_stack *shadow, const struct shadow_stack *from)
{
    for (size_t i = 1; i < from->current->frames.count; i++)
        shadow_stack_push(shadow, from->current->frames.items[i]);
    shadow->current->cut = from->current->cut;
    shadow->began_inside = from->began_inside;
}

static void pop(struct shadow_stack *shadow, struct stack_edit *edit, uint32_t count)
{
    struct context *context = shadow->current;
    for (uint32_t i = 0; i < count; i++)
        context->handlers -= frame_is_interruption(context_frame(context, i)->frame);
    context->frames.count -= count;
    edit->pops += count;
}

static uint64_t suspended_key(const struct shadow_stack *shadow, const struct context *context)
{
    return shadow->has_stack_pointers ? context_frame(context, 0)->outer >> PLACE_SHIFT
                                      : context->id;
}

static void make_room_for_suspended(struct shadow_stack *shadow)
{
    if (shadow->has_stack_pointers) {
        if (shadow->suspended.count >= SUSPENDED_LIMIT)
            forget_suspended(shadow);
    } else if (shadow->suspended.count >= SUSPENDED_LIMIT_BY_PATH) {
        struct context *oldest = NULL;
        map_for_each(entry, &shadow->suspended) {
            struct context *context = entry->pointer;
            if (!oldest || context->suspended_at < oldest->suspended_at)
                oldest = context;
        }
        if (oldest)
            map_remove(&shadow->suspended, oldest->id);
        context_destroy(oldest);
    }
}

/* Makes a suspended context current, or with NULL a new one. */
static void switch_to(struct shadow_stack *shadow, struct stack_edit *edit, struct context *next)
{
    struct context *old = shadow->current;
    if (next)
        map_remove(&shadow->suspended, suspended_key(shadow, next));
    else
        next = context_create(shadow, shadow->began_inside || !shadow->has_stack_pointers);
    old->suspended_at = ++shadow->switches;
    if (context_depth(old)) {
        make_room_for_suspended(shadow);
        shadow->last_suspended = suspended_key(shadow, old);
        struct map_entry *entry = map_at(&shadow->suspended, shadow->last_suspended);
        context_destroy(entry->pointer);
        entry->pointer = old;
    } else {
        context_destroy(old);
    }
    shadow->current = next;
    *edit = (struct stack_edit){.switched = true};
}

struct stack_edit shadow_stack_lose_track(struct shadow_stack *shadow)
{
    context_destroy(shadow->current);
    shadow->current = context_create(shadow, true);
    shadow->began_inside = true;
    return (struct stack_edit){.switched = true};
}

/* How a stack pointer lies in a context: it has ended `pops` frames, and is `gap` bytes from the
 * last of those, or below the top frame if there are none. */
struct fit {
    uint32_t pops, gap;
};

static struct fit fit_of(const struct context *context, uint32_t pointer)
{
    struct fit best = {.gap = UINT32_MAX};
    uint32_t depth = context_depth(context), handlers = context->handlers;
    if (depth && !stack_is_below(context_frame(context, 0)->slot, pointer))
        best.gap = context_frame(context, 0)->slot - pointer;
    for (uint32_t i = 0; i < depth; i++) {
        const struct live_frame *frame = context_frame(context, i);
        /* A handler may run on a stack of its own, anywhere, so the search goes on beneath it. */
        if (stack_is_below(frame->outer, pointer)) {
            if (pointer - frame->outer <= best.gap)
                best = (struct fit){i + 1, pointer - frame->outer};
        } else if (!handlers) {
            break;
        }
        handlers -= handlers && frame_is_interruption(frame->frame);
    }
    return best;
}

/* The suspended context that a stack pointer fits better than `*best`, or NULL. */
static struct context *find_by_pointer(const struct shadow_stack *shadow, uint32_t pointer,
                                       struct fit *best)
{
    struct context *found = NULL;
    if (!shadow->suspended.count)
        return NULL;
    /* One that was left through longjmp or a handler has its top well below where it resumes. */
    for (int unit = -16; unit <= NEAR_FRAME >> PLACE_SHIFT; unit++) {
        uint32_t key = (pointer + (uint32_t)(unit * (1 << PLACE_SHIFT))) >> PLACE_SHIFT;
        struct context *context = map_pointer(&shadow->suspended, key);
        struct fit fit = context ? fit_of(context, pointer) : *best;
        if (fit.gap < best->gap && fit.gap <= NEAR_FRAME) {
            *best = fit;
            found = context;
        }
    }
    return found;
}

static bool is_on_this_stack(const struct context *context, struct fit fit,
                             const struct transfer *transfer)
{
    enum transfer_kind kind = transfer->kind;
    bool is_return = kind != TRANSFER_CALL && kind != TRANSFER_JUMP;
    if (fit.gap <= NEAR_FRAME)
        return true;
    if (!context_depth(context))
        return !is_return || context->cut;
    if (!fit.pops &&
        (kind == TRANSFER_CALL || context_frame(context, 0)->address == transfer->target))
        return fit.gap < FAR_FOR_CALL;
    if (is_return)
        return false; /* a coroutine begins, and its stack may be an array in one of these frames */
    return (fit.pops && fit.pops < context_depth(context)) || fit.gap < FAR_FOR_JUMP;
}

/* Go copies a stack that has to grow, and goes on in the copy where it left the original. */
static bool resume_moved(struct shadow_stack *shadow, struct stack_edit *edit, uint32_t pointer,
                         uint32_t target)
{
    struct context *context = map_pointer(&shadow->suspended, shadow->last_suspended);
    if (!context || context_frame(context, 0)->address != target)
        return false;
    switch_to(shadow, edit, context);
    uint32_t shift = pointer - sizeof(uint64_t) - context_frame(context, 0)->slot;
    vector_for_each(frame, &context->frames) {
        frame->slot += shift;
        frame->outer += shift;
    }
    pop(shadow, edit, 1);
    return true;
}

static void move_to_pointer(struct shadow_stack *shadow, struct stack_edit *edit, uint32_t pointer,
                            const struct transfer *transfer)
{
    struct fit fit = fit_of(shadow->current, pointer);
    struct context *other = fit.gap > 8 ? find_by_pointer(shadow, pointer, &fit) : NULL;
    if (other)
        switch_to(shadow, edit, other);
    if (other || is_on_this_stack(shadow->current, fit, transfer)) {
        pop(shadow, edit, fit.pops);
    } else if (!resume_moved(shadow, edit, pointer, transfer->target)) {
        switch_to(shadow, edit, NULL);
        shadow->current->cut |= transfer->lands_after_call;
    }
}

static bool returns_to(const struct live_frame *frame, uint32_t target)
{
    return frame->address == target || !frame->address || !target;
}

/* How many frames a return to `target` ends, looking at the top `limit`; 0 if none leads there. */
static uint32_t frames_up_to(const struct context *context, uint32_t target, uint32_t limit)
{
    for (uint32_t i = 0; i < MIN(limit, context_depth(context)); i++)
        if (context_frame(context, i)->address == target)
            return i + 1;
    return 0;
}

/* How many suspended stacks a return to `target` could resume. `*found` is one of them. */
static size_t find_by_path(const struct shadow_stack *shadow, uint32_t target,
                           struct context **found)
{
    size_t count = 0;
    if (shadow->has_stack_pointers)
        return 0;
    map_for_each(entry, &shadow->suspended) {
        if (frames_up_to(entry->pointer, target, SEARCHED_FRAMES)) {
            *found = entry->pointer;
            count++;
        }
    }
    return count;
}

/* Where two stacks were left at the same place, the path cannot tell them apart, then or later. */
static bool resume_by_path(struct shadow_stack *shadow, struct stack_edit *edit, uint32_t target)
{
    struct context *found = NULL;
    if (find_by_path(shadow, target, &found) != 1)
        return false;
    switch_to(shadow, edit, found);
    pop(shadow, edit, frames_up_to(found, target, SEARCHED_FRAMES));
    return true;
}

static uint32_t frames_of_handler(const struct context *context)
{
    for (uint32_t i = 0; context->handlers && i < context_depth(context); i++)
        if (frame_is_interruption(context_frame(context, i)->frame))
            return i + 1;
    return 0;
}

static uint32_t distance(uint32_t first, uint32_t second)
{
    return stack_is_below(first, second) ? second - first : first - second;
}

static void follow_exception_return(struct shadow_stack *shadow, struct stack_edit *edit,
                                    uint32_t target)
{
    uint32_t count = frames_of_handler(shadow->current);
    const struct live_frame *frame = context_frame(shadow->current, count ? count - 1 : 0);
    bool comes_back = count && returns_to(frame, target);
    if (!comes_back && resume_by_path(shadow, edit, target))
        return;
    /* A handler may step over the instruction that trapped. */
    if (comes_back || (count && distance(frame->address, target) <= ARCH_LONGEST_INSTRUCTION))
        pop(shadow, edit, count);
    else if (context_depth(shadow->current)) /* else a new task began with a handler */
        switch_to(shadow, edit, NULL);
}

static void follow_return(struct shadow_stack *shadow, struct stack_edit *edit,
                          const struct transfer *transfer)
{
    struct context *context = shadow->current;
    const struct live_frame *top = context_frame(context, 0);
    if (frame_is_interruption(top->frame)) {
        /* Elsewhere this is a signal handler going to the code that calls sigreturn. */
        if (transfer->thumb)
            follow_exception_return(shadow, edit, transfer->target);
        return;
    }
    /* A retpoline calls a few bytes ahead, and returns to where it wants to jump. */
    if (context_depth(context) &&
        (returns_to(top, transfer->target) || transfer->after - top->address <= THUNK_SIZE)) {
        pop(shadow, edit, 1);
        return;
    }
    /* Where stack pointers are known, the next call ends the frames that were skipped, and a
     * return address that is also far down the stack would only mislead. */
    uint32_t count = frames_up_to(context, transfer->target,
                                  shadow->has_stack_pointers ? 2 : UNWOUND_BY_PATH_LIMIT);
    struct context *suspended;
    if (!count && transfer->frames_above_target &&
        !find_by_path(shadow, transfer->target, &suspended))
        count = transfer->frames_above_target;
    if (count)
        pop(shadow, edit, count);
    else if (!resume_by_path(shadow, edit, transfer->target) && !shadow->has_stack_pointers &&
             context_depth(context))
        switch_to(shadow, edit, NULL);
}

static void follow_call(struct shadow_stack *shadow, struct stack_edit *edit,
                        const struct transfer *transfer, bool loaded)
{
    uint32_t slot = transfer->stack_pointer;
    const struct context *context = shadow->current;
    if (shadow->has_stack_pointers &&
        (loaded || !stack_is_below(slot, context_frame(context, 0)->slot)))
        move_to_pointer(shadow, edit, slot + 1, transfer);
    if (context_depth(shadow->current) >= STACK_DEPTH_LIMIT)
        *edit = shadow_stack_lose_track(shadow);
    edit->push = frame_of_call(transfer->block);
    shadow_stack_push(shadow, (struct live_frame){edit->push, transfer->after, slot, slot});
}

struct stack_edit shadow_stack_transfer(struct shadow_stack *shadow,
                                        const struct transfer *transfer)
{
    struct stack_edit edit = {0};
    bool loaded = shadow->loaded;
    shadow->loaded = false;
    if (transfer->kind == TRANSFER_CALL) {
        follow_call(shadow, &edit, transfer, loaded);
        return edit;
    }
    if (loaded) {
        move_to_pointer(shadow, &edit, shadow->loaded_pointer, transfer);
        /* An exception's handler is reached by popping its address from the slot of the call. */
        if (edit.pops && !edit.switched && context_depth(shadow->current) &&
            context_frame(shadow->current, 0)->slot == shadow->loaded_pointer)
            pop(shadow, &edit, 1);
        if (edit.pops || (edit.switched && !context_depth(shadow->current)))
            return edit;
    }
    if (transfer->kind == TRANSFER_RETURN)
        follow_return(shadow, &edit, transfer);
    else if (transfer->kind == TRANSFER_EXCEPTION_RETURN)
        follow_exception_return(shadow, &edit, transfer->target);
    else if (loaded && context_frame(shadow->current, 0)->address == transfer->target)
        pop(shadow, &edit, MIN(1, context_depth(shadow->current))); /* pop rcx; jmp rcx */
    else
        pop(shadow, &edit, transfer->frames_above_target);
    return edit;
}

struct stack_edit shadow_stack_leave_handler(struct shadow_stack *shadow, uint32_t stack_pointer)
{
    struct stack_edit edit = {0};
    uint32_t count = frames_of_handler(shadow->current);
    pop(shadow, &edit, count);
    /* The handler may have edited the registers, to unwind or to change coroutines. */
    if (stack_pointer && shadow->has_stack_pointers && count &&
        distance(shadow->current->frames.items[shadow->current->frames.count].outer,
                 stack_pointer) > NEAR_FRAME)
        move_to_pointer(shadow, &edit, stack_pointer,
                        &(struct transfer){TRANSFER_JUMP, .lands_after_call = true});
    return edit;
}
