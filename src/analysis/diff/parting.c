#include "analysis/diff/parting.h"

#include "analysis/function_match.h"
#include "analysis/function_names.h"
#include "analysis/source/own_code.h"
#include "analysis/trace/replay.h"
#include "recording/model/function_identity.h"
#include "recording/model/lookup.h"

/* A place is known by its function and its offset there, which survive address
 * randomisation, and a rebuild that leaves the function as it was. */
struct block_keys {
    uint64_t first, last; /* of its first and last instructions */
    bool known, own;
};

struct walker {
    const struct subject *subject;
    struct replay *replay;
    bool own_code;
    const u32_vector *new_of_old;   /* NULL on the new side */
    VECTOR(struct block_keys) keys; /* by block_id */
    uint64_t first_instruction;
    const struct replay_step *step; /* NULL at the end */
};

static function_id function_at(struct recording *recording, module_id module, uint64_t address)
{
    frame_id frame = lookup_outermost(recording, lookup_address(recording, module, address));
    return recording->frames.items[frame].function;
}

/* Functions go by their number on the new side. */
static uint64_t place_key(const struct walker *walker, module_id module, uint64_t address)
{
    struct recording *recording = walker->subject->recording;
    function_id id = function_at(recording, module, address);
    function_id key = lookup_canonical(recording, id);
    if (walker->new_of_old)
        key = walker->new_of_old->items[key];
    const struct function *function = &recording->functions.items[id];
    return hash_pair(map_key(key, function_stem(recording, function).copy),
                     address - function->address);
}

/* Code without symbols gets its functions when it is first looked up. */
static void look_up_blocks(struct recording *recording)
{
    for (block_id id = 1; id < recording->trace.blocks.count; id++) {
        const struct trace_block *block = &recording->trace.blocks.items[id];
        function_at(recording, block->module, block->address);
        function_at(recording, block->module, trace_block_last_address(recording, id));
    }
}

static struct block_keys keys_of(struct walker *walker, block_id id)
{
    struct recording *recording = walker->subject->recording;
    struct block_keys *keys = &walker->keys.items[id];
    const struct trace_block *block = &recording->trace.blocks.items[id];
    if (id && !keys->known)
        *keys = (struct block_keys){
            place_key(walker, block->module, block->address),
            place_key(walker, block->module, trace_block_last_address(recording, id)), true,
            own_code_has_module(recording, block->module)};
    return *keys;
}

/* Finds the thread that first enters the function, and how far it had come by then. */
static struct error *find_start(const struct subject *subject, const char *start,
                                struct replay_step *found)
{
    struct recording *recording = subject->recording;
    AUTO(vector_deinit) VECTOR(bool) enters = {0};
    vector_for_each(block, &recording->trace.blocks) {
        function_id id = function_at(recording, block->module, block->address);
        vector_push(&enters, recording->functions.items[id].address == block->address &&
                                 function_is_called(recording, id, start));
    }
    struct replay *replay;
    TRY(replay_open(recording, subject->filter, 0, subject->progress, &replay));
    const struct replay_step *step;
    while ((step = replay_next(replay)) && !enters.items[step->block])
        continue;
    *found = step ? *step : (struct replay_step){0};
    TRY(replay_close(replay));
    if (!found->thread)
        return error_remedy(
            error_create("%s never enters a function named %s", subject->name, start),
            "name one that both runs enter with --start");
    return NULL;
}

static struct error *walker_open(struct walker *walker, const char *start,
                                 struct parting_side *side)
{
    struct recording *recording = walker->subject->recording;
    TRY(replay_require_path(recording));
    struct replay_step first;
    TRY(find_start(walker->subject, start, &first));
    side->thread = first.thread;
    walker->first_instruction = first.instruction;
    vector_resize(&walker->keys, recording->trace.blocks.count);
    TRY(replay_open(recording, NULL, first.thread, walker->subject->progress, &walker->replay));
    replay_seek(walker->replay, first.instruction);
    return NULL;
}

/* Moves to the next branch instruction, and gives a hash of it and of the way it went; 0 at the
 * end. */
static uint64_t next_decision(struct walker *walker)
{
    const struct trace_block *blocks = walker->subject->recording->trace.blocks.items;
    while ((walker->step = replay_next(walker->replay))) {
        const struct replay_step *step = walker->step;
        if (!trace_kind_branches(blocks[step->block].last_kind))
            continue;
        struct block_keys from = keys_of(walker, step->block);
        if (walker->own_code && !from.own)
            continue;
        /* The system's choice of a routine, or lazy binding, is no decision of the program's. */
        struct block_keys to = keys_of(walker, step->next);
        bool target_counts = step->taken && (to.own || !walker->own_code);
        return hash_pair(from.last + step->taken, target_counts ? to.first : 0) | 1;
    }
    return 0;
}

static void describe_side(const struct walker *walker, struct parting_side *side)
{
    struct recording *recording = walker->subject->recording;
    const struct replay_step *step = walker->step;
    if (!step)
        return;
    struct trace_block block = recording->trace.blocks.items[step->block];
    struct trace_block next = recording->trace.blocks.items[step->next];
    side->instruction = step->instruction - walker->first_instruction +
                        trace_block_code(recording, step->block).count - 1;
    side->from = recording_intern_location(
        recording, block.module, trace_block_last_address(recording, step->block), LOCATION_EXACT);
    if (step->next)
        side->to = recording_intern_location(recording, next.module, next.address, LOCATION_EXACT);
    side->conditional = block.last_conditional;
    side->taken = step->taken;
    struct replay_stack stack = replay_stack(walker->replay);
    for (uint32_t i = stack.depth; i--;)
        vector_push(&side->callers, replay_frame_location(recording, stack.frames[i]));
    if (stack.cut)
        vector_push(&side->callers,
                    recording_intern_named(recording, 0, MARKER_TRUNCATED, FUNCTION_MARKER));
}

static void compare_paths(struct walker walkers[2], struct parting *parting)
{
    for (;; parting->common++) {
        uint64_t old = next_decision(&walkers[OLD]);
        parting->found = old != next_decision(&walkers[NEW]);
        if (parting->found || !old)
            break;
    }
    for (int side = OLD; side <= NEW; side++)
        describe_side(&walkers[side], &parting->sides[side]);
}

struct error *parting_find(const struct subject *old, const struct subject *new, const char *start,
                           bool own_code, struct parting *parting)
{
    *parting = (struct parting){0};
    look_up_blocks(old->recording);
    look_up_blocks(new->recording);
    AUTO(vector_deinit) u32_vector new_of_old = {0};
    function_match(old->recording, new->recording, &new_of_old);
    struct walker walkers[2] = {{.subject = old, .own_code = own_code, .new_of_old = &new_of_old},
                                {.subject = new, .own_code = own_code}};
    struct error *error = NULL;
    for (int side = OLD; side <= NEW && !error; side++)
        error = walker_open(&walkers[side], start, &parting->sides[side]);
    if (!error)
        compare_paths(walkers, parting);
    for (int side = OLD; side <= NEW; side++) {
        if (walkers[side].replay)
            error = error_first(error, replay_close(walkers[side].replay));
        vector_deinit(&walkers[side].keys);
    }
    return error;
}

void parting_deinit(struct parting *parting)
{
    vector_deinit(&parting->sides[OLD].callers);
    vector_deinit(&parting->sides[NEW].callers);
}
