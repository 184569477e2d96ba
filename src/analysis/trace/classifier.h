/*
 * Sorts a trace's instructions into the classes that a view tells apart, each of which one location
 * stands for. It adds rows to the recording, so threads take turns at it with its lock.
 */
#pragma once

#include "analysis/breakdown_rows.h"
#include <pthread.h>

/* Instructions in a row that are of one class. */
struct stretch {
    location_id location;
    uint32_t count;
};

struct block_class {
    uint32_t first_stretch, stretch_count;
    location_id start;  /* also of a block without instructions; none until it is worked out */
    function_id begins; /* the function whose first instruction it begins with, or none */
    function_id ends_in;
};

struct classifier {
    pthread_mutex_t lock;
    struct recording *recording;
    enum breakdown_key key; /* BY_ADDRESS, BY_LINE, or any other for chains of functions */
    bool no_inline;
    struct block_class *blocks;
    VECTOR(struct stretch) stretches;
    struct map by_frame, by_chain; /* -> location_id */
};

void classifier_init(struct classifier *classifier, struct recording *recording,
                     enum breakdown_key key, bool no_inline);
void classifier_deinit(struct classifier *classifier);

const struct block_class *classifier_block(struct classifier *classifier, block_id block);
location_id classifier_frame(struct classifier *classifier, uint32_t frame);
