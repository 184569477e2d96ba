#include "analysis/trace/parallel_replay.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct crew {
    struct trace_catalogue catalogue;
    crew_job *job;
    void *context;
    atomic_size_t next;
};

struct member {
    struct crew *crew;
    unsigned number;
    struct progress *progress; /* only the caller's own thread has it */
    pthread_t thread;
    struct error *error;
};

static void *work(void *argument)
{
    struct member *member = argument;
    struct crew *crew = member->crew;
    size_t count = crew->catalogue.chunks.count;
    AUTO_FREE struct known_route *known = decoder_create_routes(&crew->catalogue);
    struct decoder *decoder = decoder_create(&crew->catalogue, known);
    for (size_t index; !member->error && (index = crew->next++) < count;) {
        const struct listed_chunk *chunk = &crew->catalogue.chunks.items[index];
        progress_update(member->progress, "replaying", index, count);
        member->error = decoder_load(decoder, chunk);
        if (member->error)
            break;
        crew->job(crew->context, member->number, decoder, chunk);
        member->error = decoder_check(decoder);
    }
    if (member->error)
        crew->next = count;
    decoder_destroy(decoder);
    return NULL;
}

static unsigned useful_members(size_t chunk_count)
{
    cpu_set_t cpus;
    size_t count = sched_getaffinity(0, sizeof(cpus), &cpus) ? 1 : (size_t)CPU_COUNT(&cpus);
    return (unsigned)MIN(MIN(count, chunk_count), CREW_LIMIT);
}

struct error *crew_run(const struct recording *recording, const struct trace_choice *choice,
                       struct progress *progress, crew_job *job, void *context)
{
    struct crew crew = {.job = job, .context = context};
    struct member members[CREW_LIMIT] = {{&crew, 0, progress}};
    struct error *error = trace_catalogue_init(&crew.catalogue, recording);
    if (!error) {
        trace_choice_narrow(choice, &crew.catalogue);
        unsigned count = 1;
        for (; count < useful_members(crew.catalogue.chunks.count); count++) {
            members[count] = (struct member){&crew, count};
            if (pthread_create(&members[count].thread, NULL, work, &members[count]))
                break;
        }
        work(&members[0]);
        error = members[0].error;
        for (unsigned i = 1; i < count; i++) {
            pthread_join(members[i].thread, NULL);
            error = error_first(error, members[i].error);
        }
    }
    trace_catalogue_deinit(&crew.catalogue);
    return error;
}
