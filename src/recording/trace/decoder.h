/* Reads stored logs, which are not trusted: whatever it gives refers to rows that exist. */
#pragma once

#include "base/cursor.h"
#include "recording/model/recording.h"
#include "recording/trace/stored.h"

struct listed_chunk {
    struct trace_head head;
    const struct chunk *chunk;
    bool is_last; /* of its thread */
    /* Unless it is NULL, the totals of this chunk and the next ones, `totals_count` in all. */
    const struct chunk *totals;
    size_t totals_count;
    const struct chunk *totals_last;
    uint64_t totals_origin;
};

/* What all decoders of one recording share, and only read. */
struct trace_catalogue {
    const struct recording *recording;
    VECTOR(struct listed_chunk) chunks; /* by thread, and within one in order */
    uint8_t *kinds;                     /* each block's last_kind */
    uint32_t *first_links;              /* site -> where its links begin in `links` */
    route_id *links;
    size_t link_count;
};

MUST_CHECK struct error *trace_catalogue_init(struct trace_catalogue *catalogue,
                                              const struct recording *recording);
void trace_catalogue_deinit(struct trace_catalogue *catalogue);

/* The facts of a route that has been met. Each site is replaced by where its successors begin. */
struct known_route {
    struct route_facts facts;
    /* What ran a few and some more routes after it last time. Each route names the next, so without
     * such a guess a large program's would be fetched from memory one at a time. */
    route_id soon, later;
};

/* One table for each thread that decodes. Release it with free(). */
struct known_route *decoder_create_routes(const struct trace_catalogue *catalogue);

/* As struct stack_edit; with `has_frames` the context becomes those frames instead. */
struct stored_edit {
    uint32_t when; /* 0 for now, or one more than the leg whose own effect it replaces */
    bool switches, has_frames, cut;
    uint32_t context, pops, push, frame_count;
    struct cursor frames; /* checked, outermost first */
};

enum {
    DECODER_BATCH = 1024
};

enum decoded_kind {
    DECODED_END,
    DECODED_ROUTES, /* `routes`; if there are `edits`, it is one route and they are its legs' */
    DECODED_ENTRY,
    DECODED_TIME,
    DECODED_STOP,
    DECODED_EDIT,
};

struct decoder {
    /* What decoder_next() found. */
    route_id routes[DECODER_BATCH];
    uint32_t route_count;
    VECTOR(struct stored_edit) edits; /* by leg */
    struct stored_edit edit;
    uint8_t entry;
    uint64_t time;
    block_id stop;

    const struct trace_catalogue *catalogue;
    struct known_route *known;
    struct buffer body;
    struct cursor log;
    uint8_t successor;
    uint32_t base, top;
    uint32_t bases[PREDICTOR_SIZE + PREDICTOR_PUSHES];
};

struct decoder *decoder_create(const struct trace_catalogue *catalogue, struct known_route *known);
void decoder_destroy(struct decoder *decoder);

MUST_CHECK struct error *decoder_load(struct decoder *decoder, const struct listed_chunk *chunk);
enum decoded_kind decoder_next(struct decoder *decoder);
/* After DECODED_END: whether that was damage rather than the end. */
MUST_CHECK struct error *decoder_check(const struct decoder *decoder);

/* The block that the last of `routes` led to, or none. */
block_id decoder_peek(const struct decoder *decoder);
