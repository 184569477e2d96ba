#include "recording/trace/encoder.h"

#include "base/memory.h"

void encoder_deinit(struct encoder *encoder)
{
    buffer_deinit(&encoder->body);
    encoder->body = (struct buffer){0};
    free(TAKE(encoder->sites));
}

void encoder_open(struct encoder *encoder, struct context *context, uint64_t time)
{
    encoder->sites = memory_allocate(PREDICTOR_SIZE + PREDICTOR_PUSHES, sizeof(uint32_t));
    encoder->top = PREDICTOR_SIZE / 2;
    encoder->successor = SUCCESSOR_UNKNOWN;
    encoder->chunk_number++;
    encoder->head.start_time = encoder->head.end_time = time;
    encoder_put_edit(encoder, EDIT_NOW, (struct stack_edit){.switched = true}, context);
}

struct trace_head encoder_close(struct encoder *encoder, struct chunk_packer *packer,
                                struct buffer *packed)
{
    struct trace_head head = encoder->head;
    AUTO(buffer_deinit) struct buffer bytes = {0};
    trace_head_write(&head, &bytes);
    chunk_pack(packer, CHUNK_TRACE, bytes.bytes, bytes.size, encoder->body.bytes,
               encoder->body.size, packed);
    encoder->body.size = 0;
    free(TAKE(encoder->sites));
    encoder->head = (struct trace_head){
        .thread = head.thread,
        .first_instruction = head.first_instruction + head.instructions,
        .first_branch = head.first_branch + head.branches,
    };
    return head;
}

void encoder_put(struct encoder *encoder, enum stored_code code, uint64_t number)
{
    buffer_append_byte(&encoder->body, (uint8_t)code);
    buffer_append_uleb(&encoder->body, number);
}

void encoder_put_time(struct encoder *encoder, uint64_t time)
{
    if (time <= encoder->head.end_time)
        return;
    encoder_put(encoder, STORED_TIME, time - encoder->head.end_time);
    encoder->head.end_time = time;
}

void encoder_put_edit(struct encoder *encoder, uint32_t when, struct stack_edit edit,
                      struct context *context)
{
    struct buffer *body = &encoder->body;
    bool has_frames = context->mentioned_in != encoder->chunk_number;
    context->mentioned_in = encoder->chunk_number;
    encoder_put(encoder, STORED_EDIT, when);
    buffer_append_byte(body, (uint8_t)((edit.switched ? EDIT_SWITCHES : 0) |
                                       (has_frames ? EDIT_HAS_FRAMES : 0) |
                                       (context->cut ? EDIT_CUT : 0)));
    if (edit.switched)
        buffer_append_uleb(body, context->id);
    if (has_frames) {
        buffer_append_uleb(body, context->frames.count - 1);
        for (size_t i = 1; i < context->frames.count; i++)
            buffer_append_uleb(body, context->frames.items[i].frame);
    } else {
        buffer_append_uleb(body, edit.pops);
        buffer_append_uleb(body, edit.push);
    }
}
