#include "formats/perf/data_deferred.h"

#include "base/memory.h"
#include <string.h>

void data_deferred_deinit(struct data_deferred *deferred)
{
    map_for_each(entry, &deferred->by_cookie) {
        for (struct deferred_sample *sample; (sample = entry->pointer); free(sample))
            entry->pointer = sample->next;
    }
    map_deinit(&deferred->by_cookie);
}

void data_deferred_add(struct data_deferred *deferred, uint64_t cookie,
                       const struct perf_record *record, uint64_t time)
{
    size_t size = cursor_remaining(&record->body);
    struct deferred_sample *sample = memory_allocate(1, sizeof(*sample) + size);
    struct map_entry *entry = map_at(&deferred->by_cookie, cookie);
    *sample = (struct deferred_sample){entry->pointer, time, *record};
    memcpy(sample->bytes, record->body.next, size);
    sample->record.body.next = sample->bytes;
    sample->record.body.end = sample->bytes + size;
    entry->pointer = sample;
}

struct deferred_sample *data_deferred_take(struct data_deferred *deferred, uint64_t cookie)
{
    struct deferred_sample *sample = map_pointer(&deferred->by_cookie, cookie);
    if (sample && sample->next)
        map_at(&deferred->by_cookie, cookie)->pointer = sample->next;
    else if (sample)
        map_remove(&deferred->by_cookie, cookie);
    return sample;
}
