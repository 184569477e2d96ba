#include "base/clock.h"
#include "base/memory.h"
#include "capture/process/tracee.h"
#include "capture/trace/translate/control/translator.h"
#include <errno.h>
#include <sys/stat.h>

enum {
    NAMED_REFUSAL_LIMIT = 10
};

#define COUNTER_RELEASED "released_processes"

static struct space *add_space(struct translator *translator, struct program_history *history,
                               const struct space *earlier)
{
    struct space *space = MEMORY_NEW(struct space);
    space->translator = translator;
    space->translation = (struct translation){
        .cache = &space->cache,
        .context = {&space->source, translator->trace.started ? &space->stops : &space->starts},
        .history = history,
        .describer = &translator->describer,
        .plan = &translator->plan,
    };
    if (earlier) {
        filters_copy(&space->filters, &earlier->filters);
        space->filters_known = earlier->filters_known;
        space->translation.without_rseq = earlier->translation.without_rseq;
    }
    vector_push(&translator->spaces, space);
    return space;
}

/* Programs that are taken for one another only share what they happen to have in common. */
static struct program_history *history_of(struct translator *translator, uint32_t pid)
{
    struct stat program = {0};
    AUTO_FREE char *path = string_format("/proc/%u/exe", pid);
    stat(path, &program);
    struct map_entry *known =
        map_at(&translator->histories, hash_pair(program.st_dev, program.st_ino));
    if (!known->pointer)
        known->pointer = program_history_create();
    return known->pointer;
}

struct space *space_create(struct translator *translator, uint32_t pid, const struct space *earlier)
{
    struct space *space = add_space(translator, history_of(translator, pid), earlier);
    source_init(&space->source, &translator->placements, NULL);
    return space;
}

struct space *space_fork(const struct space *parent)
{
    struct space *space = add_space(parent->translator, parent->translation.history, parent);
    source_init(&space->source, &parent->translator->placements, &parent->source);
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

void space_note_shifts(const struct space *space, process_id process, size_t first)
{
    const struct placer *placer = &space->source.placer;
    for (size_t i = first; i < placer->placed.count; i++) {
        struct shifted_placement placed = placer->placed.items[i];
        const struct placement *placement = placer_placement(placer, placed.placement);
        if (placed.shift)
            vector_push(
                &space->translator->session->recording->trace.shifts,
                (struct trace_shift){process, placement->module, placement->bias, placed.shift});
    }
}

static void note_shifts_for_all(const struct space *space, size_t first)
{
    AUTO(map_deinit) struct map noted = {0};
    vector_for_each(member, &space->guests) {
        process_id process = (*member)->tracked->process->id;
        if (!map_at(&noted, process)->value++)
            space_note_shifts(space, process, first);
    }
}

bool space_discover(struct space *space, const struct guest *guest, uint64_t address)
{
    struct translator *translator = space->translator;
    struct code_region region;
    size_t placed = space->source.placer.placed.count;
    if (source_find(&space->source, address) ||
        !source_discover(&space->source, translator->session->tracker, guest->tracked, address,
                         &region))
        return false;
    if (space->source.placer.placed.count > placed)
        note_shifts_for_all(space, placed);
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

void space_forget(struct space *space, uint64_t start, uint64_t end, bool unmapped)
{
    if (start >= end || !source_forget(&space->source, start, end))
        return;
    cache_withdraw_range(&space->cache, start, end, unmapped);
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
    return region ? (struct trace_place){region->module, address - region->bias,
                                         region->bias - region->shift}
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
