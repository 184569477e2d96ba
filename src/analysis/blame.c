#include "analysis/blame.h"

static int compare_wakeups(const void *first, const void *second, void *rows)
{
    const struct wakeup *wakeups = rows;
    const struct wakeup *a = &wakeups[*(const uint32_t *)first];
    const struct wakeup *b = &wakeups[*(const uint32_t *)second];
    return COMPARE(a->since, b->since) ?: COMPARE(a->time, b->time);
}

void blame_index_init(struct blame_index *index, const struct recording *recording)
{
    *index = (struct blame_index){recording};
    vector_resize(&index->threads, recording->threads.count);
    for (uint32_t row = 0; row < recording->samples.count; row++)
        vector_push(&index->threads.items[recording->samples.items[row].thread].samples, row);
    for (uint32_t row = 0; row < recording->wakeups.count; row++)
        vector_push(&index->threads.items[recording->wakeups.items[row].thread].wakeups, row);
    vector_for_each(thread, &index->threads)
        if (thread->wakeups.count)
            qsort_r(thread->wakeups.items, thread->wakeups.count, sizeof(uint32_t), compare_wakeups,
                    recording->wakeups.items);
}

void blame_index_deinit(struct blame_index *index)
{
    vector_for_each(thread, &index->threads) {
        vector_deinit(&thread->samples);
        vector_deinit(&thread->wakeups);
    }
    vector_deinit(&index->threads);
}

typedef uint64_t start_getter(const struct recording *recording, uint32_t row);

static uint64_t start_of_sample(const struct recording *recording, uint32_t row)
{
    return recording->samples.items[row].time;
}

static uint64_t start_of_wakeup(const struct recording *recording, uint32_t row)
{
    return recording->wakeups.items[row].since;
}

/* The last of the rows to start by `time`, or NULL. Lowers *until to the start of the next. */
static const uint32_t *find_row(const struct recording *recording, const u32_vector *rows,
                                start_getter *start_of, uint64_t time, uint64_t *until)
{
    size_t low = 0, high = rows->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (start_of(recording, rows->items[middle]) <= time)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < rows->count)
        *until = MIN(*until, start_of(recording, rows->items[low]));
    return low ? &rows->items[low - 1] : NULL;
}

static const struct sample *sample_at(const struct blame_index *index, thread_id thread,
                                      uint64_t time, uint64_t *until)
{
    const uint32_t *row = find_row(index->recording, &index->threads.items[thread].samples,
                                   start_of_sample, time, until);
    const struct sample *sample = row ? &index->recording->samples.items[*row] : NULL;
    if (!sample || sample->time + sample->weight <= time)
        return NULL;
    *until = MIN(*until, sample->time + sample->weight);
    return sample;
}

/* A running thread's sample stands where its stack was taken, which can leave a gap before it. */
static bool is_amid_rows(const struct blame_index *index, thread_id thread, uint64_t time)
{
    uint64_t next = UINT64_MAX;
    return find_row(index->recording, &index->threads.items[thread].samples, start_of_sample, time,
                    &next) &&
           next != UINT64_MAX;
}

static const struct wakeup *wakeup_of(const struct blame_index *index, const struct sample *wait,
                                      uint64_t time, uint64_t *until)
{
    const uint32_t *row = find_row(index->recording, &index->threads.items[wait->thread].wakeups,
                                   start_of_wakeup, time, until);
    const struct wakeup *wakeup = row ? &index->recording->wakeups.items[*row] : NULL;
    if (!wakeup || wakeup->time < wait->time)
        return NULL;
    uint64_t period = MAX(wait->weight / MAX(wait->count, 1), 1);
    uint64_t end = wakeup->time - (wakeup->time - wait->time) % period + period;
    if (end <= time)
        return NULL;
    *until = MIN(*until, end);
    return wakeup;
}

static bool holds_thread(const struct blame_chain *chain, thread_id thread)
{
    for (size_t i = 0; i < chain->length; i++)
        if (chain->links[i].wait->thread == thread)
            return true;
    return false;
}

void blame_follow(const struct blame_index *index, const struct sample *wait, uint64_t time,
                  struct blame_chain *chain)
{
    chain->length = 0;
    chain->until = UINT64_MAX;
    do {
        struct blame_link *link = &chain->links[chain->length++];
        *link = (struct blame_link){wait, wakeup_of(index, wait, time, &chain->until)};
        thread_id next = wait->held_by ?: link->wakeup ? link->wakeup->waker : 0;
        wait = link->next = next ? sample_at(index, next, time, &chain->until) : NULL;
        link->ran_unobserved = next && !wait && is_amid_rows(index, next, time);
    } while (wait && wait->state == STATE_BLOCKED && chain->length < BLAME_MOST_LINKS &&
             !holds_thread(chain, wait->thread));
}
