#include "capture/trace/translate/control/requests.h"

#include "capture/trace/translate/control/cache_donor.h"
#include "capture/trace/translate/control/call_resumption.h"
#include "capture/trace/translate/control/code_changes.h"
#include "capture/trace/translate/control/dispatch.h"
#include "capture/trace/translate/control/system_calls.h"
#include "capture/trace/translate/control/thread_trace.h"
#include "capture/trace/translate/control/timing.h"
#include <inttypes.h>
#include <x86intrin.h>

/* Answers a thread that goes on where it is, and passes on its log if that is full or due.
 * `unfinished` is the bytes of the route that it is in. */
static void answer_and_drain(struct translated_thread *thread, unsigned unfinished)
{
    struct translated_space *space = thread->space;
    struct thread_log *log = &thread->log;
    uint64_t end = thread->state->log + 1;
    bool is_due = end >= thread->state->limit;
    if (!is_due || (!log_is_borrowed(log) && end < log->own.remote + log->own.size)) {
        if (is_due)
            log_move_home(log, unfinished);
        dispatch_answer(thread, PHASE_RESUME);
        return;
    }
    if (log_pool_would_grow(log->pool))
        thread_trace_reclaim_buffers(space);
    struct log_batch batch = log_swap_buffer(log, unfinished);
    dispatch_answer(thread, PHASE_RESUME);
    if (batch.borrowed && !space->emptying)
        hot_paths_learn(&space->hot_paths, &space->translation, batch.buffer.local, batch.end);
    log_finish_batch(log, &batch);
}

static void settle_and_go_on(struct translated_thread *thread, const struct position *position)
{
    struct trace_arrival arrival = {.entry = thread_trace_settle(thread, position, 0)};
    dispatch_to(thread, position->pc, arrival);
}

/* The log goes on as if the branch had found the translation at once. `linked` is the site that a
 * direct one led to, which may have given way to another by now. */
static void serve_branch(struct translated_thread *thread, const struct position *position,
                         site_id linked)
{
    const struct site *site =
        dispatch_find_site(thread, position->pc, position->standing == STANDING_AFTER_LOOKUP);
    if (site && (!linked || site == &thread->space->cache.sites.items[linked])) {
        dispatch_to_site(thread, site);
    } else if (site || thread->space->emptying) {
        settle_and_go_on(thread, position);
    }
}

static void serve_help(struct translated_thread *thread, enum form form, uint64_t pc)
{
    if (form == FORM_LEGACY_CALL)
        thread_request_stop(thread, ACTION_CALL);
    else if (form == FORM_FAR)
        thread_request_stop(thread, ACTION_FAR_RETURN);
    else
        space_give_up(thread,
                      error_remedy(error_create("the instruction at 0x%" PRIx64 " %s", pc,
                                                form == FORM_USES_GS ? "uses the %gs register"
                                                                     : "cannot be translated"),
                                   "use --engine step"));
}

static void serve_stub(struct translated_thread *thread, uint32_t offset,
                       const struct position *position)
{
    struct code_cache *cache = &thread->space->cache;
    const struct exit_stub *stub = cache_stub_at(cache, offset);
    if (!stub || stub->kind == STUB_LINK) {
        serve_branch(thread, position, stub ? stub->value : 0);
    } else if (stub->kind == STUB_HELP) {
        serve_help(thread, stub->form, position->pc);
    } else if (stub->kind == STUB_STALE) {
        cache_withdraw(cache, cache_superblock_at(cache, stub->value));
        code_changes_follow_names(thread->space, false);
        settle_and_go_on(thread, position);
    } else if (thread->space->emptying) {
        settle_and_go_on(thread, position);
    } else {
        if (stub->kind == STUB_ENTRY)
            timing_serve_entry(thread, position->pc, stub->form);
        thread->state->resume = cache->address + stub->value;
        answer_and_drain(thread, position->logged);
    }
}

static void serve_return(struct translated_thread *thread, const struct shared_state *state,
                         const struct position *position)
{
    if (thread->deferral.end || resumption_is_needed_on_return(thread, state)) {
        thread_request_stop(thread, ACTION_READMIT);
        return;
    }
    code_changes_note_call(thread, state->call_number,
                           &(struct user_regs_struct){.rax = state->rax,
                                                      .rdi = state->rdi,
                                                      .rsi = state->rsi,
                                                      .rdx = state->rdx,
                                                      .r10 = state->r10});
    timing_append_system_call(thread);
    if (dispatch_is_outdated(thread)) {
        struct position after = *position;
        after.log = thread->state->log;
        settle_and_go_on(thread, &after);
        return;
    }
    uint64_t ticks = __rdtsc();
    uint32_t record[] = {LOG_KERNEL, (uint32_t)ticks, (uint32_t)(ticks >> 32)};
    log_append(&thread->log, record, sizeof(record));
    answer_and_drain(thread, 0);
}

/* Tells whether the thread now asks for something else. */
static bool serve(struct translated_thread *thread)
{
    struct position position;
    if (thread->mode != THREAD_IN_CACHE || thread->delivery.under_way || thread->action ||
        thread_is_leaving(thread) || !__atomic_load_n(&thread->state->asking, __ATOMIC_ACQUIRE))
        return false;
    const struct shared_state state = *thread->state;
    if (state.log + 1 < state.limit) {
        thread->space->requests++;
        waiting_note_request(&thread->space->tracer->waiting, !state.asleep);
    }
    if (!position_of_asking(&thread->space->cache, &state, &position))
        thread_request_stop(thread, ACTION_READMIT); /* which will find it lost */
    else if (state.phase == PHASE_STUB)
        serve_stub(thread, state.stub, &position);
    else if (state.phase == PHASE_LOOKUP)
        serve_branch(thread, &position, 0);
    else if (state.phase == PHASE_BEFORE_CALL)
        return calls_handle_before(thread);
    else if (state.phase == PHASE_RETURNED)
        serve_return(thread, &state, &position);
    else
        settle_and_go_on(thread, &position);
    return false;
}

void requests_serve_thread(struct translated_thread *thread)
{
    while (serve(thread))
        continue;
}

bool requests_serve_space(struct translated_space *space)
{
    unsigned requests = space->requests;
    uint64_t *pending = space->memory.control->pending;
    space->seen_requests = __atomic_load_n(&space->memory.control->requests, __ATOMIC_ACQUIRE);
    for (size_t word = 0; word * 64 < space->memory.slots.count; word++) {
        if (!__atomic_load_n(&pending[word], __ATOMIC_RELAXED))
            continue;
        for (uint64_t bits = __atomic_exchange_n(&pending[word], 0, __ATOMIC_ACQUIRE); bits;
             bits &= bits - 1) {
            size_t slot = word * 64 + (size_t)__builtin_ctzll(bits);
            if (slot < space->memory.slots.count && space->memory.slots.items[slot].thread)
                requests_serve_thread(space->memory.slots.items[slot].thread);
        }
    }
    return space->requests != requests;
}

static bool is_clear_of_cache(const struct translated_thread *thread)
{
    return thread->mode != THREAD_IN_CACHE || thread->parked || thread_is_in_kernel(thread);
}

void requests_try_emptying(struct translated_space *space)
{
    vector_for_each(member, &space->threads)
        if (!is_clear_of_cache(*member))
            return;
    if (space->awaits_copy) {
        cache_donor_copy(space);
    } else {
        cache_empty(&space->cache);
        recording_add_to_counter(space_recording(space), "cache_evictions", 1);
    }
    space->emptying = space->awaits_copy = false;
    vector_for_each(member, &space->threads)
        if ((*member)->parked)
            requests_serve_thread(*member);
}
