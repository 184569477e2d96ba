/* Numbers the routes that follow each site, for all workers: see "links" in trace-format.md. */
#pragma once

#include "base/map.h"
#include "recording/model/trace_tables.h"
#include <pthread.h>

enum {
    LINK_SHARD_BITS = 4,
    RECENT_LINK_BITS = 15
};

typedef VECTOR(struct trace_link) link_vector;

/* Some of the sites. */
struct link_shard {
    pthread_mutex_t lock;
    struct map numbers; /* site and route -> its number at that site, plus one */
    struct map counts;  /* site -> how many it has */
};

struct link_numbers {
    struct link_shard shards[1 << LINK_SHARD_BITS];
    pthread_mutex_t unsent_lock;
    link_vector unsent; /* in the order that gives them their numbers */
};

void link_numbers_init(struct link_numbers *links);
void link_numbers_deinit(struct link_numbers *links);

/* Any thread may call these two. */
uint32_t link_numbers_look_up(struct link_numbers *links, uint32_t site, route_id route);
void link_numbers_take_unsent(struct link_numbers *links, link_vector *taken);

/* What one worker has looked up lately. */
struct recent_links {
    struct link_numbers *all;
    struct recent_link {
        uint32_t site;
        route_id route;
        uint32_t number;
    } slots[1 << RECENT_LINK_BITS];
};

static inline uint32_t recent_links_number(struct recent_links *links, uint32_t site,
                                           route_id route)
{
    struct recent_link *recent =
        &links->slots[(site * 0x9e3779b1U + route * 0x85ebca6bU) >> (32 - RECENT_LINK_BITS)];
    if (UNLIKELY(recent->site != site || recent->route != route))
        *recent = (struct recent_link){site, route, link_numbers_look_up(links->all, site, route)};
    return recent->number;
}
