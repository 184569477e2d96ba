/* Writes one thread's stored log, a chunk at a time. */
#pragma once

#include "recording/trace/shadow_stack.h"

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
