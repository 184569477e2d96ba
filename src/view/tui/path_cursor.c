#include "view/tui/path_cursor.h"

/* In instructions. A window reaches a little the other way too, for a user who turns round. */
enum {
    WINDOW_AHEAD = 2000000,
    WINDOW_BEHIND = 50000
};

static uint32_t block_length(const struct path_cursor *cursor, block_id block)
{
    return trace_block_code(cursor->recording, block).count;
}

/* Loads the steps around an instruction, and stands on it or as near as there is a step. */
static void load_window(struct path_cursor *cursor, uint64_t instruction, int direction)
{
    uint64_t before = direction < 0 ? WINDOW_AHEAD : WINDOW_BEHIND;
    uint64_t after = direction < 0 ? WINDOW_BEHIND : WINDOW_AHEAD;
    replay_seek(cursor->replay, instruction - MIN(before, instruction - cursor->extent.first));
    size_t count = 0;
    for (const struct replay_step *step; (step = replay_next(cursor->replay));) {
        if (!block_length(cursor, step->block))
            continue;
        cursor->window.count = count++; /* a replay that gives nothing leaves the old window */
        vector_push(&cursor->window, (struct path_step){step->instruction, step->block,
                                                        replay_stack(cursor->replay).depth});
        if (count == 1 || step->instruction <= instruction)
            cursor->step = count - 1;
        if (step->instruction > instruction + after || count > WINDOW_AHEAD + WINDOW_BEHIND)
            break;
    }
    if (!count)
        return;
    const struct path_step *step = path_cursor_step(cursor);
    cursor->offset = (uint32_t)MIN(instruction - MIN(instruction, step->instruction),
                                   block_length(cursor, step->block) - 1);
}

struct error *path_cursor_open(struct path_cursor *cursor, struct recording *recording,
                               thread_id thread)
{
    *cursor = (struct path_cursor){recording, thread, .extent = replay_extent(recording, thread)};
    TRY(replay_open(recording, NULL, thread, NULL, &cursor->replay));
    load_window(cursor, cursor->extent.first, 1);
    if (cursor->window.count)
        return NULL;
    return error_first(path_cursor_close(cursor),
                       error_create("the trace holds no instructions of that thread"));
}

struct error *path_cursor_close(struct path_cursor *cursor)
{
    struct error *error = cursor->replay ? replay_close(cursor->replay) : NULL;
    vector_deinit(&cursor->window);
    *cursor = (struct path_cursor){0};
    return error;
}

void path_cursor_seek(struct path_cursor *cursor, uint64_t instruction)
{
    load_window(cursor, MAX(cursor->extent.first, MIN(instruction, cursor->extent.end - 1)), 1);
}

static bool at_edge(const struct path_cursor *cursor, int direction)
{
    return direction < 0 ? !cursor->step : cursor->step + 1 == cursor->window.count;
}

bool path_cursor_leave_block(struct path_cursor *cursor, int direction)
{
    if (at_edge(cursor, direction))
        load_window(cursor, path_cursor_instruction(cursor), direction);
    if (at_edge(cursor, direction))
        return false;
    cursor->step += (size_t)direction;
    cursor->offset = direction < 0 ? block_length(cursor, path_cursor_step(cursor)->block) - 1 : 0;
    return true;
}

bool path_cursor_move(struct path_cursor *cursor, int direction)
{
    uint32_t next = cursor->offset + (uint32_t)direction;
    if (next >= block_length(cursor, path_cursor_step(cursor)->block))
        return path_cursor_leave_block(cursor, direction);
    cursor->offset = next;
    return true;
}

struct location path_location(const struct recording *recording, block_id block, uint32_t offset)
{
    const struct trace_block *row = &recording->trace.blocks.items[block];
    struct trace_code code = trace_block_code(recording, block);
    struct location location = {.module = row->module, .address = row->address};
    for (uint32_t i = 0; i < offset; i++)
        location.address += code.lengths[i];
    return location;
}

bool path_cursor_callers(struct path_cursor *cursor, u32_vector *callers)
{
    callers->count = 0;
    replay_seek(cursor->replay, path_cursor_instruction(cursor));
    if (!replay_next(cursor->replay))
        return true;
    struct replay_stack stack = replay_stack(cursor->replay);
    for (uint32_t depth = stack.depth; depth--;)
        vector_push(callers, replay_frame_location(cursor->recording, stack.frames[depth]));
    return stack.cut;
}
