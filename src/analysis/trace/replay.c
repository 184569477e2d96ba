#include "analysis/trace/replay.h"

#include "analysis/trace/choice.h"
#include "analysis/trace/thread_cursor.h"
#include "base/memory.h"

struct replay {
    struct recording *recording;
    struct trace_choice choice;
    struct progress *progress;
    struct replay_tables tables;
    VECTOR(struct thread_cursor) cursors;
    VECTOR(struct thread_cursor *) heap; /* by time; the first is playing */
    struct thread_cursor *shown;         /* whose step was given last */
    uint64_t skip_before;                /* an instruction, after a seek */
    bool by_thread;
    bool is_choosy; /* not every step is given */

    struct map function_marks;
    uint8_t *frame_marks;
};

struct error *replay_require_path(const struct recording *recording)
{
    if (recording->info.flags & RECORDING_COUNTS_ONLY)
        return error_remedy(error_create("this recording was made with --counts, which keeps how "
                                         "often code ran but not in what order"),
                            "record with --trace alone, or use `report`, `annotate` or `coverage`");
    if (recording->info.mode == MODE_TRACE)
        return NULL;
    vector_for_each(chunk, &recording->file.chunks)
        if (chunk->kind == CHUNK_TRACE)
            return NULL;
    return error_remedy(
        error_create("this recording holds samples, not the path that the code took"),
        "record the path with `footfall record --trace -- COMMAND`");
}

struct error *replay_require_instructions(const struct recording *recording)
{
    TRY(replay_require_path(recording));
    if (!trace_has_only_branch_records(recording))
        return NULL;
    return error_remedy(
        error_create("this recording holds branch records, but not the instructions between them"),
        "`branches` shows them; for the whole path, use `footfall record --trace`");
}

static bool plays_before(const struct replay *replay, const struct thread_cursor *first,
                         const struct thread_cursor *second)
{
    return first->time == second->time || replay->by_thread ? first < second
                                                            : first->time < second->time;
}

static void sift_down(struct replay *replay, size_t position)
{
    struct thread_cursor **heap = replay->heap.items;
    for (size_t child; (child = 2 * position + 1) < replay->heap.count; position = child) {
        child +=
            child + 1 < replay->heap.count && plays_before(replay, heap[child + 1], heap[child]);
        if (!plays_before(replay, heap[child], heap[position]))
            return;
        struct thread_cursor *moved = heap[position];
        heap[position] = heap[child];
        heap[child] = moved;
    }
}

static void build_heap(struct replay *replay)
{
    replay->heap.count = 0;
    vector_for_each(cursor, &replay->cursors)
        vector_push(&replay->heap, cursor);
    for (size_t i = replay->heap.count; i-- > 0;)
        sift_down(replay, i);
}

static void make_cursors(struct replay *replay)
{
    vector_for_each(chunk, &replay->tables.catalogue.chunks) {
        if (!replay->cursors.count || chunk[-1].head.thread != chunk->head.thread)
            vector_push(&replay->cursors, (struct thread_cursor){.first = chunk});
        vector_last(&replay->cursors)->end = chunk + 1;
    }
    vector_for_each(cursor, &replay->cursors)
        thread_cursor_rewind(cursor, cursor->first);
    build_heap(replay);
}

struct error *replay_open(struct recording *recording, const struct filter *filter,
                          thread_id thread, struct progress *progress, struct replay **result)
{
    TRY(replay_require_path(recording));
    struct replay *replay = MEMORY_NEW(struct replay);
    struct replay_tables *tables = &replay->tables;
    tables->error = trace_catalogue_init(&tables->catalogue, recording);
    if (tables->error)
        return replay_close(replay);
    replay->recording = recording;
    replay->progress = progress;
    replay->choice = trace_choice_of(recording, filter, thread);
    replay->is_choosy = replay->choice.filter->has_time || replay->choice.filter->calls;
    trace_choice_narrow(&replay->choice, &tables->catalogue);
    tables->known = decoder_create_routes(&tables->catalogue);
    tables->counts = memory_allocate(recording->trace.blocks.count, sizeof(*tables->counts));
    for (block_id block = 0; block < recording->trace.blocks.count; block++)
        tables->counts[block] = (uint16_t)trace_block_code(recording, block).count;
    if (trace_choice_looks_at_stacks(&replay->choice)) {
        replay->frame_marks = memory_allocate(recording->trace.blocks.count, 2);
        replay->is_choosy = true;
    }
    make_cursors(replay);
    *result = replay;
    return NULL;
}

struct error *replay_close(struct replay *replay)
{
    if (!replay)
        return NULL;
    struct error *error = replay->tables.error;
    vector_for_each(cursor, &replay->cursors)
        thread_cursor_deinit(cursor);
    vector_deinit(&replay->cursors);
    vector_deinit(&replay->heap);
    trace_catalogue_deinit(&replay->tables.catalogue);
    free(replay->tables.known);
    free(replay->tables.counts);
    map_deinit(&replay->function_marks);
    free(replay->frame_marks);
    free(replay);
    return error;
}

void replay_order_by_thread(struct replay *replay)
{
    replay->by_thread = true;
    build_heap(replay);
}

static uint8_t marks_of(struct replay *replay, uint32_t frame)
{
    if (!replay->frame_marks[frame]) {
        struct trace_place place = frame_place(replay->recording, frame);
        replay->frame_marks[frame] =
            trace_choice_marks(&replay->choice, replay->recording, &replay->function_marks,
                               place.module, place.address);
    }
    return replay->frame_marks[frame];
}

/* A block goes by its last instruction, where inlining makes them differ. */
static bool accepts_stack(struct replay *replay, struct thread_cursor *cursor)
{
    const u32_vector *frames = &cursor->stacks.frames;
    cursor->marks.count = MIN(cursor->marks.count, cursor->stacks.kept);
    for (size_t i = cursor->marks.count; i < frames->count; i++)
        vector_push(&cursor->marks,
                    marks_of(replay, frames->items[i]) | (i ? cursor->marks.items[i - 1] : 0));
    uint8_t marks = frames->count ? *vector_last(&cursor->marks) : 0;
    return trace_choice_accepts_marks(&replay->choice,
                                      marks | marks_of(replay, frame_of_call(cursor->step.block)));
}

static bool accepts_step(struct replay *replay, struct thread_cursor *cursor)
{
    bool accepted = cursor->instruction > replay->skip_before &&
                    trace_choice_accepts_time(&replay->choice, cursor->time) &&
                    trace_choice_accepts_instructions(
                        &replay->choice, cursor->step.thread, cursor->step.instruction,
                        cursor->instruction - cursor->step.instruction) &&
                    (!replay->frame_marks || accepts_stack(replay, cursor));
    cursor->kept = MIN(cursor->kept, cursor->stacks.kept);
    if (!accepted && cursor->marks.count == cursor->stacks.frames.count)
        cursor->stacks.kept = (uint32_t)cursor->stacks.frames.count;
    return accepted;
}

static void show_progress(const struct replay *replay, const struct thread_cursor *cursor)
{
    const struct recording_info *info = &replay->recording->info;
    if (cursor->time >= info->start_time)
        progress_update(replay->progress, "replaying", cursor->time - info->start_time,
                        recording_duration(replay->recording));
}

const struct replay_step *replay_next(struct replay *replay)
{
    if (replay->shown)
        replay->shown->kept = replay->shown->stacks.kept =
            (uint32_t)replay->shown->stacks.frames.count;
    while (replay->heap.count && !replay->tables.error) {
        struct thread_cursor *cursor = replay->heap.items[0];
        enum thread_cursor_status news = thread_cursor_advance(cursor, &replay->tables);
        if (LIKELY(news == CURSOR_STEP)) {
            if (UNLIKELY(replay->is_choosy) && !accepts_step(replay, cursor))
                continue;
            replay->shown = cursor;
            return &cursor->step;
        }
        if (!cursor->decoder)
            show_progress(replay, cursor);
        if (news == CURSOR_END || cursor->time >= replay->choice.to)
            replay->heap.items[0] = replay->heap.items[--replay->heap.count];
        sift_down(replay, 0);
    }
    return NULL;
}

struct replay_stack replay_stack(const struct replay *replay)
{
    const struct thread_cursor *cursor = replay->shown;
    if (!cursor)
        return (struct replay_stack){0};
    const struct stacks *stacks = &cursor->stacks;
    return (struct replay_stack){stacks->frames.items, (uint32_t)stacks->frames.count,
                                 MIN(cursor->kept, stacks->kept), stacks->context, stacks->cut};
}

void replay_seek(struct replay *replay, uint64_t instruction)
{
    vector_for_each(cursor, &replay->cursors) {
        const struct listed_chunk *chunk = cursor->first;
        while (chunk + 1 < cursor->end && chunk[1].head.first_instruction <= instruction)
            chunk++;
        bool is_on_the_way =
            cursor->decoder && cursor->next == chunk + 1 && cursor->instruction <= instruction;
        if (!is_on_the_way)
            thread_cursor_rewind(cursor, chunk);
    }
    replay->skip_before = instruction;
    replay->is_choosy = true;
    build_heap(replay);
}

static int compare_by_start(const void *first, const void *second)
{
    const struct trace_head *a = first, *b = second;
    return a->start_time != b->start_time ? COMPARE(a->start_time, b->start_time)
                                          : COMPARE(a->first_branch, b->first_branch);
}

void replay_seek_tail(struct replay *replay, uint64_t branches)
{
    if (replay->frame_marks || replay->choice.filter->calls)
        return;
    AUTO(vector_deinit) VECTOR(struct trace_head) heads = {0};
    vector_for_each(chunk, &replay->tables.catalogue.chunks)
        if (chunk->head.start_time >= replay->choice.from &&
            chunk->head.end_time < replay->choice.to)
            vector_push(&heads, chunk->head);
    vector_sort(&heads, compare_by_start);
    uint64_t found = 0, time = 0;
    for (size_t i = heads.count; i-- > 0 && found < branches;) {
        found += heads.items[i].branches;
        time = found < branches ? 0 : heads.items[i].start_time;
    }
    vector_for_each(cursor, &replay->cursors) {
        /* A thread's own last N are enough too, which helps where a trace has no times. */
        const struct listed_chunk *chunk = cursor->end;
        for (found = 0;
             chunk > cursor->first && chunk[-1].head.end_time >= time && found < branches;) {
            chunk--;
            if (chunk->head.end_time < replay->choice.to)
                found += chunk->head.branches;
        }
        thread_cursor_rewind(cursor, chunk);
    }
    build_heap(replay);
}

struct replay_extent replay_extent(const struct recording *recording, thread_id thread)
{
    struct replay_extent extent = {0};
    vector_for_each(chunk, &recording->file.chunks) {
        struct trace_head head;
        if (chunk->kind != CHUNK_TRACE || !trace_head_read(chunk, &head) || head.thread != thread)
            continue;
        if (!extent.end)
            extent.first = head.first_instruction;
        extent.end = head.first_instruction + head.instructions;
    }
    return extent;
}

location_id replay_frame_location(struct recording *recording, uint32_t frame)
{
    struct trace_place place = frame_place(recording, frame);
    if (frame_is_interruption(frame))
        return recording_intern_location(recording, place.module, place.address, LOCATION_EXACT);
    return recording_intern_location(recording, place.module, place.address + 1, LOCATION_RETURN);
}
