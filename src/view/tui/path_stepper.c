#include "view/tui/path_stepper.h"

#include "analysis/library_code.h"
#include "base/memory.h"
#include "recording/model/lookup.h"

enum {
    MOVES_BETWEEN_CHECKS = 1 << 18
};

enum goal_status {
    UNKNOWN,
    ELSEWHERE,
    HOLDS_GOAL
};

static const struct source_text *source_of(struct path_stepper *stepper, frame_id frame)
{
    const struct recording *recording = stepper->cursor.recording;
    string_id file = recording->frames.items[frame].file;
    if (!file)
        return NULL;
    struct map_entry *known = map_find(&stepper->sources, frame);
    if (!known) {
        known = map_add(&stepper->sources, frame);
        known->pointer =
            (void *)annotator_source(stepper->annotator, lookup_function(recording, frame)->module,
                                     recording_string(recording, file));
    }
    return known->pointer;
}

struct path_place path_stepper_place(struct path_stepper *stepper)
{
    struct recording *recording = stepper->cursor.recording;
    const struct path_step *step = path_cursor_step(&stepper->cursor);
    struct path_place place = {path_location(recording, step->block, stepper->cursor.offset)};
    place.frame = lookup_address(recording, place.location.module, place.location.address);
    place.frame = frame_outside_standard(recording, place.frame);
    place.is_library =
        function_is_library(recording, recording->frames.items[place.frame].function);
    place.line = recording->frames.items[place.frame].line;
    place.depth = step->depth;
    const struct source_text *source = source_of(stepper, place.frame);
    place.source = source && source->line_count && place.line ? source : NULL;
    return place;
}

/* One instruction, or with `by_block` to the next block. */
static enum step_result advance(struct path_stepper *stepper, int direction, bool by_block)
{
    if (++stepper->moves % MOVES_BETWEEN_CHECKS == 0 && stepper->interrupted(stepper))
        return STEP_INTERRUPTED;
    bool moved =
        (by_block ? path_cursor_leave_block : path_cursor_move)(&stepper->cursor, direction);
    return moved ? STEP_DONE : STEP_AT_END;
}

static bool same_line(struct path_place a, struct path_place b)
{
    return a.source == b.source && a.line == b.line && a.depth == b.depth;
}

static uint32_t depth_of(const struct path_stepper *stepper)
{
    return path_cursor_step(&stepper->cursor)->depth;
}

/* Goes back to where the path came onto the line that it is on. */
static void rewind_line(struct path_stepper *stepper, bool over_calls)
{
    struct path_place line = path_stepper_place(stepper);
    uint64_t start = path_cursor_instruction(&stepper->cursor);
    while (advance(stepper, -1, depth_of(stepper) > line.depth && over_calls) == STEP_DONE) {
        struct path_place place = path_stepper_place(stepper);
        if (same_line(place, line))
            start = path_cursor_instruction(&stepper->cursor);
        else if (place.depth <= line.depth ||
                 (place.source && !over_calls && (!place.is_library || line.is_library)))
            break;
    }
    path_cursor_seek(&stepper->cursor, start);
}

enum step_result path_stepper_line(struct path_stepper *stepper, int direction, bool over_calls)
{
    struct path_place start = path_stepper_place(stepper);
    uint32_t floor = start.depth;
    for (bool in_call = false;;) {
        enum step_result result = advance(stepper, direction, in_call || !start.source);
        if (result != STEP_DONE)
            return result;
        floor = MIN(floor, depth_of(stepper));
        in_call = over_calls && depth_of(stepper) > floor;
        if (in_call)
            continue;
        struct path_place place = path_stepper_place(stepper);
        if (place.is_library && !(start.is_library && start.source))
            continue;
        if (!start.source)
            return STEP_DONE;
        if (!place.source || same_line(place, start))
            continue;
        if (direction < 0)
            rewind_line(stepper, over_calls);
        return STEP_DONE;
    }
}

enum step_result path_stepper_out(struct path_stepper *stepper, int direction)
{
    enum step_result result = STEP_DONE;
    for (uint32_t depth = depth_of(stepper); result == STEP_DONE && depth_of(stepper) >= depth;)
        result = advance(stepper, direction, true);
    return result;
}

static bool is_goal(struct path_stepper *stepper, struct path_goal goal, block_id block,
                    uint32_t offset)
{
    struct recording *recording = stepper->cursor.recording;
    struct location location = path_location(recording, block, offset);
    if (!goal.source && !goal.function)
        return location.module == goal.location.module && location.address == goal.location.address;
    frame_id frame = lookup_address(recording, location.module, location.address);
    for (; frame; frame = recording->frames.items[frame].inlined_into) {
        const struct frame row = recording->frames.items[frame];
        if (goal.function ? lookup_canonical(recording, row.function) == goal.function
                          : row.line == goal.line && source_of(stepper, frame) == goal.source)
            return true;
    }
    return false;
}

static enum goal_status judge_block(struct path_stepper *stepper, struct path_goal goal,
                                    block_id block)
{
    uint32_t count = trace_block_code(stepper->cursor.recording, block).count;
    for (uint32_t offset = 0; offset < count; offset++) {
        if (is_goal(stepper, goal, block, offset))
            return HOLDS_GOAL;
    }
    return ELSEWHERE;
}

enum step_result path_stepper_run(struct path_stepper *stepper, int direction,
                                  struct path_goal goal, bool from_here)
{
    struct path_cursor *cursor = &stepper->cursor;
    uint64_t start = path_cursor_instruction(cursor);
    AUTO_FREE uint8_t *verdicts = memory_allocate(cursor->recording->trace.blocks.count, 1);
    enum step_result result = STEP_DONE;
    for (bool has_left = from_here; result == STEP_DONE;) {
        block_id block = path_cursor_step(cursor)->block;
        if (verdicts[block] == UNKNOWN)
            verdicts[block] = judge_block(stepper, goal, block);
        bool there = verdicts[block] == HOLDS_GOAL && is_goal(stepper, goal, block, cursor->offset);
        if (there && has_left)
            break;
        has_left |= !there;
        result = advance(stepper, direction, verdicts[block] == ELSEWHERE);
    }
    if (result != STEP_DONE)
        path_cursor_seek(cursor, start);
    else if (direction < 0 && goal.source)
        rewind_line(stepper, true);
    return result;
}
