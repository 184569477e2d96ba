/* What translated code asks for through shared memory, and the answers. */
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/translator.h"
#include <inttypes.h>
#include <x86intrin.h>

#define VSYSCALL_PAGE UINT64_C(0xffffffffff600000)

enum {
    SPINS = 1000
}; /* some tens of microseconds */

/* A crowd that asks for the same code at once would spin away the recorder's time. */
enum {
    MOST_SPINNING_THREADS = 128
};

static bool must_leave_cache(const struct guest *guest)
{
    return guest->space->emptying || guest->generation != guest->space->cache.generation;
}

static void set_limit(struct guest *guest)
{
    guest->state->limit =
        must_leave_cache(guest) || guest->deadline || guest->state->written ? 0 : log_limit(guest);
}

void guest_answer(struct guest *guest, unsigned phase)
{
    struct shared_state *state = guest->state;
    set_limit(guest);
    if (phase == PHASE_CALL && guest->respite.end)
        state->limit = 0;
    state->phase = phase;
    __atomic_store_n(&state->asking, 0, __ATOMIC_SEQ_CST);
    if (__atomic_load_n(&state->asleep, __ATOMIC_SEQ_CST))
        futex_wake_one(&state->asking);
    bool spinning = guest->space->translator->waiting.spinning &&
                    guest->space->guests.count <= MOST_SPINNING_THREADS;
    uint32_t spins = spinning ? SPINS : 0;
    if (guest->space->control->spins != spins)
        guest->space->control->spins = spins;
}

static void start_recording(struct translator *translator)
{
    translator->trace.started = true;
    vector_for_each(each, &translator->spaces) {
        struct space *space = *each;
        space->translation.context.barriers = &space->stops;
        vector_for_each(stop, &space->stops)
            cache_withdraw_range(&space->cache, *stop, *stop + 1, false);
        vector_for_each(member, &space->guests)
            tracee_interrupt((*member)->tid);
    }
}

/* A barrier is never translated, so the thread that reaches one asks for it. */
static bool trips_barrier(struct guest *guest, uint64_t address)
{
    struct translator *translator = guest->space->translator;
    if (!plan_is_barrier(&guest->space->translation.context, address))
        return false;
    guest->errand = ERRAND_READMIT;
    if (translator->trace.started)
        translator_leave(translator, NULL);
    else
        start_recording(translator);
    return true;
}

/* NULL if the thread must wait: for the cache to be emptied, or for an errand. */
static const struct site *site_for(struct guest *guest, uint64_t address, bool looked_up)
{
    struct space *space = guest->space;
    site_id site = 0;
    if (space->emptying)
        return NULL;
    space_discover(space, guest, address);
    if (trips_barrier(guest, address))
        return NULL;
    enum translated outcome = translate_site(&space->translation, address, looked_up, &site);
    /* Its first instruction may run on into a region that is not known yet. */
    if (outcome == TRANSLATED_NO_CODE &&
        space_discover(space, guest, address + ARCH_LONGEST_INSTRUCTION - 1))
        outcome = translate_site(&space->translation, address, looked_up, &site);
    if (outcome == TRANSLATED)
        return &space->cache.sites.items[site];
    if (outcome == TRANSLATED_NO_ROOM)
        space_begin_emptying(space);
    else if (outcome == TRANSLATED_RSEQ)
        space_give_up(space, guest, translator_rseq_error());
    else if (address >> PAGE_SHIFT_BITS == VSYSCALL_PAGE >> PAGE_SHIFT_BITS)
        space_give_up(space, guest, error_create("it calls the legacy vsyscall page"));
    else
        guest_send_errand(guest, ERRAND_FAULT);
    return NULL;
}

static void aim_at(struct guest *guest, const struct site *site)
{
    guest->state->resume = guest->space->cache.address + site->entry;
    guest->generation = guest->space->cache.generation;
}

void guest_go_to(struct guest *guest, uint64_t pc, struct trace_arrival arrival)
{
    guest->state->pc = pc;
    guest->state->phase = PHASE_PARKED;
    const struct site *site = site_for(guest, pc, false);
    guest->parked = !site;
    if (site) {
        log_enter(guest, arrival, site->fork);
        aim_at(guest, site);
        guest_answer(guest, PHASE_RESUME);
    } else if (arrival.entry != ENTRY_NONE && guest->log.recorded) {
        log_enter(guest, arrival, space_place_fork(guest->space, guest, pc));
    }
}

bool guest_enter_call(struct guest *guest, uint64_t pc, uint64_t number,
                      struct trace_arrival arrival)
{
    struct space *space = guest->space;
    const struct code_cache *cache = &space->cache;
    site_id id = 0;
    space_discover(space, guest, pc);
    if (space->emptying || calls_need_asking(number) ||
        translate_site(&space->translation, pc, false, &id) != TRANSLATED)
        return false;
    const struct site *site = &cache->sites.items[id];
    const struct superblock *superblock = &cache->superblocks.items[site->superblock];
    if (!superblock->after_call)
        return false;
    uint32_t head = log_head(superblock->first_route, 0);
    log_enter(guest, arrival, site->current_fork);
    log_append(guest, &head, sizeof(head));
    guest->generation = cache->generation;
    guest->state->pc = pc;
    guest->state->resume = cache->address + superblock->after_call;
    guest->state->phase = PHASE_CALL;
    guest->state->asking = 0;
    guest->state->in_kernel = 1;
    set_limit(guest);
    return true;
}

static void settle_and_go_on(struct guest *guest, const struct position *position)
{
    struct trace_arrival arrival = {.entry = log_settle(guest, position, 0)};
    guest_go_to(guest, position->pc, arrival);
}

/* The log goes on as if the branch had found the translation at once. `linked` is the site that a
 * direct one led to, which may have given way to another by now. */
static void serve_branch(struct guest *guest, const struct position *position, site_id linked)
{
    const struct site *site =
        site_for(guest, position->pc, position->standing == STANDING_AFTER_LOOKUP);
    if (site && (!linked || site == &guest->space->cache.sites.items[linked])) {
        waiting_note_answer(&guest->space->translator->waiting, !guest->state->asleep);
        aim_at(guest, site);
        guest_answer(guest, PHASE_RESUME);
    } else if (site || guest->space->emptying) {
        settle_and_go_on(guest, position);
    }
}

static void serve_help(struct guest *guest, enum form form, uint64_t pc)
{
    if (form == FORM_LEGACY_CALL)
        guest_send_errand(guest, ERRAND_CALL);
    else if (form == FORM_FAR)
        guest_send_errand(guest, ERRAND_FAR_RETURN);
    else
        space_give_up(guest->space, guest,
                      error_remedy(error_create("the instruction at 0x%" PRIx64 " %s", pc,
                                                form == FORM_USES_GS ? "uses the %gs register"
                                                                     : "cannot be translated"),
                                   "use --engine step"));
}

static void serve_stub(struct guest *guest, uint32_t offset, const struct position *position)
{
    struct code_cache *cache = &guest->space->cache;
    const struct stub *stub = cache_stub_at(cache, offset);
    if (!stub || stub->kind == STUB_LINK) {
        serve_branch(guest, position, stub ? stub->value : 0);
    } else if (stub->kind == STUB_HELP) {
        serve_help(guest, stub->form, position->pc);
    } else if (stub->kind == STUB_STALE) {
        cache_withdraw(cache, cache_superblock_at(cache, stub->value));
        settle_and_go_on(guest, position);
    } else if (guest->space->emptying) {
        settle_and_go_on(guest, position);
    } else {
        guest->state->resume = cache->address + stub->value;
        log_answer_and_drain(guest, position->logged);
    }
}

static void serve_return(struct guest *guest, const struct shared_state *state,
                         const struct position *position)
{
    if (restart_if_unwanted(guest))
        return;
    if (guest->respite.end) {
        guest_send_errand(guest, ERRAND_READMIT);
        return;
    }
    calls_note_effects(guest, state->call_number,
                       &(struct user_regs_struct){.rax = state->rax,
                                                  .rdi = state->rdi,
                                                  .rsi = state->rsi,
                                                  .rdx = state->rdx,
                                                  .r10 = state->r10});
    if (must_leave_cache(guest)) {
        settle_and_go_on(guest, position);
        return;
    }
    uint64_t ticks = __rdtsc();
    uint32_t record[] = {LOG_KERNEL, (uint32_t)ticks, (uint32_t)(ticks >> 32)};
    log_append(guest, record, sizeof(record));
    log_answer_and_drain(guest, 0);
}

void guest_serve(struct guest *guest)
{
    struct position position;
    if (guest->mode != GUEST_IN_CACHE || guest->delivery.under_way || guest->errand ||
        guest_is_leaving(guest) || !__atomic_load_n(&guest->state->asking, __ATOMIC_ACQUIRE))
        return;
    const struct shared_state state = *guest->state;
    guest->space->requests += state.log + 1 < state.limit;
    if (!position_of_asking(&guest->space->cache, &state, &position))
        guest_send_errand(guest, ERRAND_READMIT); /* which will find it lost */
    else if (state.phase == PHASE_STUB)
        serve_stub(guest, state.stub, &position);
    else if (state.phase == PHASE_LOOKUP)
        serve_branch(guest, &position, 0);
    else if (state.phase == PHASE_BEFORE_CALL)
        calls_handle_before(guest);
    else if (state.phase == PHASE_RETURNED)
        serve_return(guest, &state, &position);
    else
        settle_and_go_on(guest, &position);
}

bool space_serve(struct space *space)
{
    unsigned requests = space->requests;
    uint64_t *pending = space->control->pending;
    space->heard = __atomic_load_n(&space->control->bell, __ATOMIC_ACQUIRE);
    for (size_t word = 0; word * 64 < space->slots.count; word++) {
        if (!__atomic_load_n(&pending[word], __ATOMIC_RELAXED))
            continue;
        for (uint64_t bits = __atomic_exchange_n(&pending[word], 0, __ATOMIC_ACQUIRE); bits;
             bits &= bits - 1) {
            size_t slot = word * 64 + (size_t)__builtin_ctzll(bits);
            if (slot < space->slots.count && space->slots.items[slot].guest)
                guest_serve(space->slots.items[slot].guest);
        }
    }
    return space->requests != requests;
}
