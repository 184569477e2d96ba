#include "capture/trace/bts/bts_path.h"

#include "base/memory.h"
#include "binary/binary.h"
#include "capture/process/target_memory.h"

enum {
    PIECE_SIZE_LIMIT = 1024,
    RUN_LIMIT = 4096,
    BOUND_START = 1,
    BOUND_STOP = 2
};

struct bts_thread {
    struct trace_walker *walker;
    uint64_t next; /* the target of its last branch, or 0 */
};

bool bts_parse(const struct perf_event_header *sample, struct bts_record *record)
{
    static const struct perf_layout layout = {PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                              PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_CPU};
    struct perf_fields fields;
    bool is_whole = perf_decode_sample(&layout, perf_record_at(sample), &fields);
    *record = (struct bts_record){fields.origin, fields.ip, fields.address};
    return is_whole;
}

void bts_path_deinit(struct bts_path *path)
{
    map_for_each(entry, &path->threads)
        free(entry->pointer);
    map_deinit(&path->threads);
    map_deinit(&path->pieces);
    map_deinit(&path->bounds);
    vector_deinit(&path->run);
}

void bts_path_forget_code(struct bts_path *path)
{
    map_clear(&path->pieces);
    map_clear(&path->bounds);
}

static uint64_t bounds_at(struct bts_path *path, struct tracked_process *process, uint64_t address)
{
    if (!map_at(&path->bounds, hash_pair(process->id, 0))->value) {
        AUTO(vector_deinit) u64_vector starts = {0};
        AUTO(vector_deinit) u64_vector stops = {0};
        trace_session_find_all_bounds(path->trace, process, &starts, &stops);
        map_at(&path->bounds, hash_pair(process->id, 0))->value = true;
        vector_for_each(start, &starts)
            map_at(&path->bounds, hash_pair(process->id, *start))->value |= BOUND_START;
        vector_for_each(stop, &stops)
            map_at(&path->bounds, hash_pair(process->id, *stop))->value |= BOUND_STOP;
    }
    return map_value(&path->bounds, hash_pair(process->id, address));
}

/* From the file where there is one, since the process may be gone by now. */
static uint32_t piece_at(struct bts_path *path, struct tracked_thread *thread, uint64_t address)
{
    uint64_t key = hash_pair(thread->process->id, address);
    uint32_t piece = (uint32_t)map_value(&path->pieces, key);
    if (piece)
        return piece;
    uint8_t copy[PIECE_SIZE_LIMIT];
    struct piece_code code = {trace_session_place(path->trace, thread->process, address),
                              thread->process->isa ? thread->process->isa : ISA_X86_64};
    struct code_region region;
    if (tracker_find_code(path->trace->session->tracker, thread->process, address, &region) &&
        region.binary)
        code.bytes = binary_bytes_at(region.binary, code.place.address, &code.size);
    if (!code.bytes && (code.size = target_memory_read(thread->tid, address, copy, sizeof(copy))))
        code.bytes = copy;
    code.size = MIN(code.size, PIECE_SIZE_LIMIT);
    piece = trace_builder_piece(path->builder, &code);
    map_at(&path->pieces, key)->value = piece;
    return piece;
}

/* Lists the pieces from `start` up to a branch at `from`. False if the code does not lead there. */
static bool find_run(struct bts_path *path, struct tracked_thread *thread, uint64_t start,
                     uint64_t from)
{
    path->run.count = 0;
    while (start && start <= from && path->run.count < RUN_LIMIT) {
        uint32_t piece = *vector_push(&path->run, piece_at(path, thread, start));
        struct piece_shape shape = trace_builder_shape(path->builder, piece);
        if (shape.last == from)
            return true;
        if (!trace_block_code(path->trace->session->recording, shape.block).bytes ||
            (trace_kind_branches(shape.instruction.kind) && !shape.instruction.conditional))
            break;
        start = shape.end;
    }
    return false;
}

bool bts_path_leads_to(struct bts_path *path, const struct bts_record *record)
{
    const struct bts_thread *state = map_pointer(&path->threads, record->origin.tid);
    struct tracked_thread *thread =
        tracker_find_thread(path->trace->session->tracker, record->origin.tid);
    return state && thread && find_run(path, thread, state->next, record->from);
}

static void leave_off(struct bts_path *path, struct tracked_thread *thread,
                      struct bts_thread *state)
{
    struct trace_place next = trace_session_place(path->trace, thread->process, state->next);
    trace_walker_cut(state->walker, WALKER_WHOLE_PIECE, &next, 0);
}

static void take_branch(struct bts_path *path, struct tracked_thread *thread,
                        struct bts_thread *state, const struct bts_record *record)
{
    trace_walker_set_time(state->walker, record->origin.time);
    if (!find_run(path, thread, state->next, record->from)) {
        if (state->next) {
            recording_add_to_counter(path->trace->session->recording, COUNTER_PATH_BREAKS, 1);
            leave_off(path, thread, state);
        }
        trace_walker_enter(state->walker, ENTRY_GAP);
        path->run.count = 0;
        vector_push(&path->run, piece_at(path, thread, record->from));
    }
    vector_for_each(piece, &path->run) {
        bool is_last = piece == vector_last(&path->run);
        trace_walker_put(state->walker, *piece, is_last);
        if (!is_last &&
            trace_builder_shape(path->builder, *piece).instruction.kind == INSTRUCTION_SYSTEM_CALL)
            trace_walker_enter(state->walker, ENTRY_KERNEL);
    }
}

void bts_path_take(struct bts_path *path, struct tracked_thread *thread,
                   const struct bts_record *record)
{
    if (path->stopped || (int64_t)(record->from | record->to) < 0)
        return; /* older kernels pass on their own addresses */
    struct map_entry *entry = map_at(&path->threads, thread->tid);
    struct bts_thread *state = entry->pointer;
    if (!state)
        state = entry->pointer = MEMORY_NEW(struct bts_thread);
    uint64_t bounds = bounds_at(path, thread->process, record->to);
    if (path->trace->started) {
        if (!state->walker) {
            state->walker = trace_walker_open(path->builder, thread->id);
            trace_walker_enter(state->walker, ENTRY_GAP);
        }
        take_branch(path, thread, state, record);
        path->stopped = bounds & BOUND_STOP;
    }
    path->trace->started |= bounds & BOUND_START;
    state->next = record->to;
}

void bts_path_end_thread(struct bts_path *path, uint32_t tid, uint64_t time)
{
    AUTO_FREE struct bts_thread *state = map_pointer(&path->threads, tid);
    struct tracked_thread *thread = tracker_find_thread(path->trace->session->tracker, tid);
    map_remove(&path->threads, tid);
    if (!state || !state->walker)
        return;
    trace_walker_set_time(state->walker, time);
    if (thread)
        leave_off(path, thread, state);
    trace_walker_close(state->walker);
}

void bts_path_finish(struct bts_path *path, uint64_t time)
{
    AUTO(vector_deinit) u32_vector tids = {0};
    map_for_each(entry, &path->threads)
        vector_push(&tids, (uint32_t)entry->key);
    vector_for_each(tid, &tids)
        bts_path_end_thread(path, *tid, time);
}
