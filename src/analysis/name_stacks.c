#include "analysis/name_stacks.h"

#include "arch/arch.h"

enum {
    DEPTH_LIMIT = 4096
};

/* A place's behaviour: bit N, from 1, if it went on N bytes further; and this one. */
#define LEAVES_FUNCTION UINT64_C(1)

void name_stacks_deinit(struct name_stacks *stacks)
{
    map_deinit(&stacks->behaviour);
    map_deinit(&stacks->returning);
    map_deinit(&stacks->open);
    vector_deinit(&stacks->frames);
}

static uint64_t key_of(struct named_place place)
{
    return map_key(place.function, place.offset);
}

void name_stacks_learn(struct name_stacks *stacks, struct named_place place)
{
    struct named_place previous = stacks->previous;
    stacks->previous = place;
    map_at(&stacks->behaviour, key_of(place));
    uint32_t distance = place.offset - previous.offset;
    if (!previous.function || !place.offset)
        return;
    if (previous.function != place.function) {
        map_at(&stacks->behaviour, key_of(previous))->value |= LEAVES_FUNCTION;
        map_at(&stacks->returning, previous.function);
    } else if (distance && distance <= ARCH_LONGEST_INSTRUCTION) {
        map_at(&stacks->behaviour, key_of(previous))->value |= UINT64_C(1) << distance;
    }
}

/* The distance to the next instruction that ever ran, or 0 if the one just after did not. */
static uint32_t length_of(const struct name_stacks *stacks, struct named_place place)
{
    for (uint32_t length = 1; length <= ARCH_LONGEST_INSTRUCTION; length++)
        if (map_find(&stacks->behaviour, key_of(place) + length))
            return length;
    return 0;
}

static bool ever_falls_through(const struct name_stacks *stacks, struct named_place place)
{
    uint32_t length = length_of(stacks, place);
    return length && map_value(&stacks->behaviour, key_of(place)) >> length & 1;
}

static bool is_just_after(const struct name_stacks *stacks, struct named_place call,
                          struct named_place place)
{
    return call.function == place.function && place.offset > call.offset &&
           place.offset - call.offset <= ARCH_LONGEST_INSTRUCTION &&
           place.offset - call.offset == length_of(stacks, call);
}

/* Whether going back to the start of the same function is a loop. */
static bool loops(const struct name_stacks *stacks, struct named_place from)
{
    bool never_comes_back = !length_of(stacks, from) && map_find(&stacks->returning, from.function);
    return !from.offset || ever_falls_through(stacks, from) || never_comes_back;
}

/* How many frames there are up to the innermost, below the top, that a return to `place` fits. */
static size_t depth_of_return(const struct name_stacks *stacks, struct named_place place)
{
    size_t nearest = 0;
    for (size_t depth = stacks->frames.count - 1; depth; depth--) {
        struct named_place frame = stacks->frames.items[depth - 1];
        if (is_just_after(stacks, frame, place))
            return depth;
        if (frame.function == place.function && !nearest)
            nearest = depth;
    }
    return nearest;
}

size_t name_stacks_judge(const struct name_stacks *stacks, struct named_place place, bool is_part,
                         bool *adds)
{
    size_t depth = stacks->frames.count;
    struct named_place top = depth ? *vector_last(&stacks->frames) : (struct named_place){0};
    bool is_same = top.function == place.function;
    bool is_open = map_value(&stacks->open, place.function);
    *adds = place.offset ? !is_open : !is_same || !(is_part || loops(stacks, top));
    if (*adds) /* into the middle of a function that has no frame, by a jump or an unseen call */
        return depth - (depth == DEPTH_LIMIT || (depth && place.offset && !is_part));
    if (!is_same)
        return depth_of_return(stacks, place);
    bool returns = depth > 1 && is_just_after(stacks, stacks->frames.items[depth - 2], place) &&
                   (map_value(&stacks->behaviour, key_of(top)) & LEAVES_FUNCTION ||
                    !ever_falls_through(stacks, top));
    return depth - returns;
}

void name_stacks_apply(struct name_stacks *stacks, struct named_place place, size_t kept, bool adds)
{
    while (stacks->frames.count > kept)
        map_at(&stacks->open, stacks->frames.items[--stacks->frames.count].function)->value--;
    if (adds) {
        vector_push(&stacks->frames, place);
        map_at(&stacks->open, place.function)->value++;
    }
    *vector_last(&stacks->frames) = place;
}
