#include "analysis/trace/replay.h"

#include "analysis/trace/choice.h"
#include "analysis/trace/thread_cursor.h"
#include "base/memory.h"

struct replay {
    struct recording *recording;
    struct trace_choice choice;
    struct progress *progress;
    struct lane_tables tables;
    VECTOR(struct lane) lanes;
    VECTOR(struct lane *) heap; /* by time; the first is playing */
    struct lane *shown;         /* whose step was given last */
    uint64_t skip_before;       /* an instruction, after a seek */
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

static bool plays_before(const struct replay *replay, const struct lane *first,
                         const struct lane *second)
{
    return first->time == second->time || replay->by_thread ? first < second
                                                            : first->time < second->time;
}

static void sift_down(struct replay *replay, size_t position)
{
    struct lane **heap = replay->heap.items;
    for (size_t child; (child = 2 * position + 1) < replay->heap.count; position = child) {
        child +=
            child + 1 < replay->heap.count && plays_before(replay, heap[child + 1], heap[child]);
        if (!plays_before(replay, heap[child], heap[position]))
            return;
        struct lane *moved = heap[position];
        heap[position] = heap[child];
        heap[child] = moved;
    }
}

static void build_heap(struct replay *replay)
{
    replay->heap.count = 0;
    vector_for_each(lane, &replay->lanes)
        vector_push(&replay->heap, lane);
    for (size_t i = replay->heap.count; i-- > 0;)
        sift_down(replay, i);
}

static void make_lanes(struct replay *replay)
{
    vector_for_each(chunk, &replay->tables.catalogue.chunks) {
        if (!replay->lanes.count || chunk[-1].head.thread != chunk->head.thread)
            vector_push(&replay->lanes, (struct lane){.first = chunk});
        vector_last(&replay->lanes)->end = chunk + 1;
    }
    vector_for_each(lane, &replay->lanes)
        lane_rewind(lane, lane->first);
    build_heap(replay);
}

struct error *replay_open(struct recording *recording, const struct filter *filter,
                          thread_id thread, struct progress *progress, struct replay **result)
{
    TRY(replay_require_path(recording));
    struct replay *replay = MEMORY_NEW(struct replay);
    struct lane_tables *tables = &replay->tables;
    tables->error = trace_catalogue_init(&tables->catalogue, recording);
    if (tables->error)
        return replay_close(replay);
    replay->recording = recording;
    replay->progress = progress;
    replay->choice = trace_choice_of(recording, filter, thread);
    replay->is_choosy = replay->choice.filter->has_time;
    trace_choice_narrow(&replay->choice, &tables->catalogue);
    tables->known = decoder_create_routes(&tables->catalogue);
    tables->counts = memory_allocate(recording->trace.blocks.count, sizeof(*tables->counts));
    for (block_id block = 0; block < recording->trace.blocks.count; block++)
        tables->counts[block] = (uint16_t)trace_block_code(recording, block).count;
    if (trace_choice_looks_at_stacks(&replay->choice)) {
        replay->frame_marks = memory_allocate(recording->trace.blocks.count, 2);
        replay->is_choosy = true;
    }
    make_lanes(replay);
    *result = replay;
    return NULL;
}

struct error *replay_close(struct replay *replay)
{
    if (!replay)
        return NULL;
    struct error *error = replay->tables.error;
    vector_for_each(lane, &replay->lanes)
        lane_deinit(lane);
    vector_deinit(&replay->lanes);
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
static bool accepts_stack(struct replay *replay, struct lane *lane)
{
    const u32_vector *frames = &lane->stacks.frames;
    lane->marks.count = MIN(lane->marks.count, lane->stacks.kept);
    for (size_t i = lane->marks.count; i < frames->count; i++)
        vector_push(&lane->marks,
                    marks_of(replay, frames->items[i]) | (i ? lane->marks.items[i - 1] : 0));
    uint8_t marks = frames->count ? *vector_last(&lane->marks) : 0;
    return trace_choice_accepts_marks(&replay->choice,
                                      marks | marks_of(replay, frame_of_call(lane->step.block)));
}

static bool accepts_step(struct replay *replay, struct lane *lane)
{
    bool accepted = lane->instruction > replay->skip_before &&
                    trace_choice_accepts_time(&replay->choice, lane->time) &&
                    (!replay->frame_marks || accepts_stack(replay, lane));
    lane->kept = MIN(lane->kept, lane->stacks.kept);
    if (!accepted && lane->marks.count == lane->stacks.frames.count)
        lane->stacks.kept = (uint32_t)lane->stacks.frames.count;
    return accepted;
}

static void show_progress(const struct replay *replay, const struct lane *lane)
{
    const struct recording_info *info = &replay->recording->info;
    if (lane->time >= info->start_time)
        progress_update(replay->progress, "replaying", lane->time - info->start_time,
                        recording_duration(replay->recording));
}

const struct replay_step *replay_next(struct replay *replay)
{
    if (replay->shown)
        replay->shown->kept = replay->shown->stacks.kept =
            (uint32_t)replay->shown->stacks.frames.count;
    while (replay->heap.count && !replay->tables.error) {
        struct lane *lane = replay->heap.items[0];
        enum lane_news news = lane_advance(lane, &replay->tables);
        if (LIKELY(news == LANE_STEP)) {
            if (UNLIKELY(replay->is_choosy) && !accepts_step(replay, lane))
                continue;
            replay->shown = lane;
            return &lane->step;
        }
        if (!lane->decoder)
            show_progress(replay, lane);
        if (news == LANE_END || lane->time >= replay->choice.to)
            replay->heap.items[0] = replay->heap.items[--replay->heap.count];
        sift_down(replay, 0);
    }
    return NULL;
}

struct replay_stack replay_stack(const struct replay *replay)
{
    const struct lane *lane = replay->shown;
    if (!lane)
        return (struct replay_stack){0};
    const struct stacks *stacks = &lane->stacks;
    return (struct replay_stack){stacks->frames.items, (uint32_t)stacks->frames.count,
                                 MIN(lane->kept, stacks->kept), stacks->context, stacks->cut};
}

void replay_seek(struct replay *replay, uint64_t instruction)
{
    vector_for_each(lane, &replay->lanes) {
        const struct listed_chunk *chunk = lane->first;
        while (chunk + 1 < lane->end && chunk[1].head.first_instruction <= instruction)
            chunk++;
        bool is_on_the_way =
            lane->decoder && lane->next == chunk + 1 && lane->instruction <= instruction;
        if (!is_on_the_way)
            lane_rewind(lane, chunk);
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
    if (replay->frame_marks)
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
    vector_for_each(lane, &replay->lanes) {
        /* A thread's own last N are enough too, which helps where a trace has no times. */
        const struct listed_chunk *chunk = lane->end;
        for (found = 0;
             chunk > lane->first && chunk[-1].head.end_time >= time && found < branches;) {
            chunk--;
            if (chunk->head.end_time < replay->choice.to)
                found += chunk->head.branches;
        }
        lane_rewind(lane, chunk);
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
