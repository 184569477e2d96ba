#include "capture/targets.h"

#include "base/text.h"
#include "capture/process/procfs.h"
#include "capture/signals.h"
#include <errno.h>

struct refusals {
    size_t count;
    struct error *first;
};

static void attach_descendant(uint32_t pid, target_attach *attach, void *context,
                              struct refusals *refusals)
{
    struct thread_status status;
    struct error *error = attach(context, pid);
    if (!error || error->number == ESRCH || !procfs_read_status(pid, &status) ||
        status.state == 'Z') {
        error_destroy(error);
        return;
    }
    refusals->count++;
    refusals->first = error_first(refusals->first, error);
}

struct error *targets_attach(const struct session *session, target_attach *attach, void *context)
{
    AUTO(map_deinit) struct map seen = {0};
    AUTO(vector_deinit) u32_vector parents = {0}, children = {0};
    vector_for_each(pid, &session->request->pids) {
        if (map_at(&seen, *pid)->value++)
            continue;
        TRY(attach(context, *pid));
        vector_push(&parents, *pid);
    }
    map_at(&seen, (uint32_t)getpid())->value++;
    map_at(&seen, (uint32_t)signals_supervisor())->value++;

    struct refusals refusals = {0};
    for (size_t i = 0; i < parents.count && !session->request->no_children; i++) {
        children.count = 0;
        procfs_list_children(parents.items[i], &children);
        vector_for_each(child, &children) {
            if (map_at(&seen, *child)->value++)
                continue;
            attach_descendant(*child, attach, context, &refusals);
            vector_push(&parents, *child);
        }
    }
    if (refusals.count)
        recording_add_note(session->recording, "%s descendant%s could not be recorded: %s",
                           text_count(refusals.count).text, text_plural(refusals.count),
                           refusals.first->message);
    error_destroy(refusals.first);
    return NULL;
}
