#include "view/text/path_labels.h"

#include "base/text.h"
#include "recording/lookup.h"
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
