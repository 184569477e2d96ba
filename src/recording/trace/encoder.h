/* Writes one thread's stored log, a chunk at a time. */
#pragma once

#include "recording/trace/shadow_stack.h"

enum {
    RECENT_LINK_BITS = 15
};

struct recent_link {
    uint32_t site;
    route_id route;
    uint32_t number;
};

/* The links of all threads. All zeroes is an empty table. */
struct link_table {
    struct recent_link recent[1 << RECENT_LINK_BITS];
    struct map numbers;               /* site and route -> its number at that site, plus one */
    struct map counts;                /* site -> how many it has */
    VECTOR(struct trace_link) unsent; /* in the order that gives them their numbers */
};

void link_table_deinit(struct link_table *links);
uint32_t link_table_look_up(struct link_table *links, uint32_t site, route_id route);

static inline uint32_t link_table_number(struct link_table *links, uint32_t site, route_id route)
{
    struct recent_link *recent =
        &links->recent[(site * 0x9e3779b1U + route * 0x85ebca6bU) >> (32 - RECENT_LINK_BITS)];
    if (UNLIKELY(recent->site != site || recent->route != route))
        *recent = (struct recent_link){site, route, link_table_look_up(links, site, route)};
    return recent->number;
}

/* All zeroes is an encoder with no chunk open. */
struct encoder {
    struct buffer body;
    struct trace_head head; /* the counts and the end time go up as the chunk grows */
    uint64_t chunk_number;
    uint8_t successor; /* enum successor of the last route; unknown calls for STORED_ROUTE */
    bool needs_stop;   /* where the last route led is not said yet */
    uint32_t site, top;
    uint32_t *sites; /* the predictor, while a chunk is open */
};

void encoder_deinit(struct encoder *encoder);

static inline bool encoder_is_open(const struct encoder *encoder)
{
    return encoder->sites != NULL;
}

void encoder_open(struct encoder *encoder, struct context *context, uint64_t time);
/* Packs the chunk, and gives its head. */
struct trace_head encoder_close(struct encoder *encoder, struct chunk_packer *packer,
                                struct buffer *packed);

void encoder_put(struct encoder *encoder, enum stored_code code, uint64_t number);
void encoder_put_time(struct encoder *encoder, uint64_t time);

enum {
    EDIT_NOW = 0
};

/* `when` is EDIT_NOW, or one more than the leg of the next route whose own effect it replaces.
 * `context` is the current one, after the edit. */
void encoder_put_edit(struct encoder *encoder, uint32_t when, struct stack_edit edit,
                      struct context *context);
