#include "base/clock.h"
#include "base/memory.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/translator.h"
#include <errno.h>

enum {
    NAMED_REFUSAL_LIMIT = 10
};

#define COUNTER_RELEASED "released_processes"

struct space *space_create(struct translator *translator, const struct space *parent)
{
    struct space *space = MEMORY_NEW(struct space);
    space->translator = translator;
    space->source.memory = space->source.maps = -1;
    space->translation = (struct translation){
        .cache = &space->cache,
        .context = {&space->source, translator->trace.started ? &space->stops : &space->starts},
        .describer = &translator->describer,
        .plan = &translator->plan,
    };
    if (parent) {
        filters_copy(&space->filters, &parent->filters);
        space->filters_known = parent->filters_known;
        space->translation.without_rseq = parent->translation.without_rseq;
    }
    vector_push(&translator->spaces, space);
    return space;
}

void space_destroy(struct space *space)
{
    space_unmap_here(space);
    hot_paths_deinit(&space->hot_paths);
    source_deinit(&space->source);
    filters_deinit(&space->filters);
    vector_deinit(&space->guests);
    vector_deinit(&space->starts);
    vector_deinit(&space->stops);
    map_deinit(&space->place_forks);
    free(space);
}

static void explain_release(struct translator *translator, const struct guest *guest,
                            const struct error *reason)
{
    struct recording *recording = translator->session->recording;
    const struct process *process = &recording->processes.items[guest->tracked->process->id];
    recording_add_to_counter(recording, COUNTER_RELEASED, 1);
    if (recording_counter(recording, COUNTER_RELEASED) > NAMED_REFUSAL_LIMIT) {
        recording_add_note(recording, "more processes ran on untraced; see " COUNTER_RELEASED);
        return;
    }
    recording_add_note(recording, "process %u (%s) ran on untraced: %s%s%s", guest->pid,
                       recording_string(recording, process->name), reason->message,
                       reason->remedy ? "; " : "", reason->remedy ? reason->remedy : "");
}

void translator_explain(struct translator *translator, const struct guest *guest,
                        struct error *reason)
{
    const char *path = translator->session->command.path;
    if (translator->session->begun) {
        explain_release(translator, guest, reason);
        error_destroy(reason);
    } else if (translator->session->request->target == TARGET_COMMAND) {
        kill((pid_t)guest->pid, SIGKILL); /* it has not run an instruction yet */
        translator_leave(translator, error_wrap(reason, "cannot trace %s", path));
    } else {
        translator_leave(translator, error_wrap(reason, "cannot trace process %u", guest->pid));
    }
}

void space_give_up(struct space *space, const struct guest *guest, struct error *reason)
{
    if (space->leaving) {
        error_destroy(reason);
        return;
    }
    translator_explain(space->translator, guest, reason);
    space->leaving = true;
    vector_for_each(member, &space->guests)
        tracee_interrupt((*member)->tid);
}

bool space_discover(struct space *space, const struct guest *guest, uint64_t address)
{
    struct translator *translator = space->translator;
    struct code_region region;
    if (source_find(&space->source, address) ||
        !source_discover(&space->source, translator->session->tracker, guest->tracked, address,
                         &region))
        return false;
    trace_session_find_bounds(&translator->trace, &region, &space->starts, &space->stops);
    return true;
}

static void remove_within(u64_vector *addresses, uint64_t start, uint64_t end)
{
    size_t kept = 0;
    vector_for_each(address, addresses)
        if (*address < start || *address >= end)
            addresses->items[kept++] = *address;
    addresses->count = kept;
}

void space_forget(struct space *space, uint64_t start, uint64_t end)
{
    if (start >= end || !source_forget(&space->source, start, end))
        return;
    cache_withdraw_range(&space->cache, start, end);
    remove_within(&space->starts, start, end);
    remove_within(&space->stops, start, end);
    map_clear(&space->place_forks);
}

void space_begin_emptying(struct space *space)
{
    space->emptying = true;
    vector_for_each(member, &space->guests)
        if ((*member)->state)
            guest_summon(*member);
}

static bool is_clear_of_cache(const struct guest *guest)
{
    return guest->mode != GUEST_IN_CACHE || guest->parked ||
           __atomic_load_n(&guest->state->in_kernel, __ATOMIC_SEQ_CST);
}

void space_try_emptying(struct space *space)
{
    vector_for_each(member, &space->guests)
        if (!is_clear_of_cache(*member))
            return;
    cache_empty(&space->cache);
    space->emptying = false;
    recording_add_to_counter(space->translator->session->recording, "cache_evictions", 1);
    vector_for_each(member, &space->guests)
        if ((*member)->parked)
            guest_serve(*member);
}

struct trace_place space_place(struct space *space, const struct guest *guest, uint64_t address)
{
    space_discover(space, guest, address);
    const struct source_region *region = source_find(&space->source, address);
    return region ? (struct trace_place){region->module, address - region->bias, region->bias}
                  : (struct trace_place){.address = address};
}

fork_id space_place_fork(struct space *space, const struct guest *guest, uint64_t address)
{
    struct recording *recording = space->translator->session->recording;
    struct trace_place place = space_place(space, guest, address);
    if (!place.module) /* code may be mapped there later */
        return trace_add_place_fork(recording, place);
    struct map_entry *known = map_at(&space->place_forks, address);
    if (!known->value)
        known->value = trace_add_place_fork(recording, place);
    return (fork_id)known->value;
}
