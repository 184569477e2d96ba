#include "view/text/path_labels.h"

#include "base/text.h"
#include "recording/model/lookup.h"
#include <inttypes.h>

enum {
    PID_WIDTH = 5,
    COMMAND_WIDTH = 12
};

#define UNKNOWN "(unknown)"

void path_append_column(struct buffer *text, const char *value, size_t width)
{
    size_t start = text->size;
    text_append_visible(text, *value ? value : UNKNOWN);
    while (text->size - start < width)
        buffer_append_byte(text, ' ');
    buffer_append_byte(text, ' ');
}

void path_append_thread(struct buffer *text, const struct recording *recording, thread_id id,
                        unsigned columns)
{
    const struct thread *thread = &recording->threads.items[id];
    const struct process *process = &recording->processes.items[thread->process];
    if (columns & COLUMN_PID)
        buffer_printf(text, "%*" PRIu32 " ", PID_WIDTH, process->pid);
    if (columns & COLUMN_TID)
        buffer_printf(text, "%*" PRIu32 " ", PID_WIDTH, thread->tid);
    if (columns & COLUMN_COMMAND)
        path_append_column(text,
                           recording_string(recording, thread->name ? thread->name : process->name),
                           COMMAND_WIDTH);
}

bool path_append_line(struct buffer *text, struct recording *recording, struct trace_place place)
{
    frame_id id = lookup_address(recording, place.module, place.address);
    const struct frame *frame = &recording->frames.items[id];
    if (!frame->file || !frame->line)
        return false;
    text_append_visible(text, recording_string(recording, frame->file));
    buffer_printf(text, ":%" PRIu32, frame->line);
    return true;
}

bool line_buffer_flush(struct line_buffer *lines)
{
    if (lines->pending.size)
        fwrite(lines->pending.bytes, 1, lines->pending.size, lines->file);
    lines->pending.size = 0;
    return !ferror(lines->file);
}

void line_buffer_deinit(struct line_buffer *lines)
{
    line_buffer_flush(lines);
    buffer_deinit(&lines->pending);
}

static uint64_t shift_key(process_id process, module_id module, uint64_t bias)
{
    return hash_pair(map_key(process, module), bias);
}

struct map path_index_shifts(const struct recording *recording, unsigned columns)
{
    struct map shifts = {0};
    vector_for_each(shift, &recording->trace.shifts)
        if (columns & COLUMN_ADDRESS && shift->distance)
            map_at(&shifts, shift_key(shift->process, shift->module, shift->bias))->value =
                shift->distance;
    return shifts;
}

static void add_to_digits(uint8_t *digits, uint64_t amount)
{
    unsigned carry = 0;
    for (size_t i = 16; i-- > 0; amount >>= 4, carry >>= 4) {
        carry += (digits[i] <= '9' ? digits[i] - '0' : digits[i] - 'a' + 10) + (amount & 15);
        digits[i] = (uint8_t) "0123456789abcdef"[carry & 15];
    }
}

void path_shift_label(struct buffer *text, struct label *label, size_t indent,
                      const struct map *shifts, const struct recording *recording, thread_id thread,
                      block_id block)
{
    const struct trace_block *row = &recording->trace.blocks.items[block];
    uint64_t shift = map_value(
        shifts, shift_key(recording->threads.items[thread].process, row->module, row->bias));
    uint8_t *line = text->bytes + label->start, *end = line + label->size;
    while (block && shift != label->shift && line < end) {
        add_to_digits(line + indent, shift - label->shift);
        line = memchr(line, '\n', (size_t)(end - line));
        line = line ? line + 1 : end;
    }
    label->shift = shift;
}
