#include "recording/trace/link_numbers.h"

void link_numbers_init(struct link_numbers *links)
{
    *links = (struct link_numbers){0};
    for (size_t i = 0; i < COUNT_OF(links->shards); i++)
        pthread_mutex_init(&links->shards[i].lock, NULL);
    pthread_mutex_init(&links->unsent_lock, NULL);
}

void link_numbers_deinit(struct link_numbers *links)
{
    for (size_t i = 0; i < COUNT_OF(links->shards); i++) {
        pthread_mutex_destroy(&links->shards[i].lock);
        map_deinit(&links->shards[i].numbers);
        map_deinit(&links->shards[i].counts);
    }
    pthread_mutex_destroy(&links->unsent_lock);
    vector_deinit(&links->unsent);
}

uint32_t link_numbers_look_up(struct link_numbers *links, uint32_t site, route_id route)
{
    struct link_shard *shard = &links->shards[site * 0x9e3779b1U >> (32 - LINK_SHARD_BITS)];
    pthread_mutex_lock(&shard->lock);
    struct map_entry *entry = map_at(&shard->numbers, map_key(site, route));
    if (UNLIKELY(!entry->value)) {
        entry->value = ++map_at(&shard->counts, site)->value;
        pthread_mutex_lock(&links->unsent_lock);
        vector_push(&links->unsent,
                    (struct trace_link){.site = site >> 1, .returned = site & 1, .route = route});
        pthread_mutex_unlock(&links->unsent_lock);
    }
    uint32_t number = (uint32_t)entry->value - 1;
    pthread_mutex_unlock(&shard->lock);
    return number;
}

void link_numbers_take_unsent(struct link_numbers *links, link_vector *taken)
{
    pthread_mutex_lock(&links->unsent_lock);
    vector_append(taken, &links->unsent);
    links->unsent.count = 0;
    pthread_mutex_unlock(&links->unsent_lock);
}
