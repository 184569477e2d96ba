/*
 * What `branches` and `steps` print for an address. Each label is made once and then copied, since
 * a trace has hundreds of millions of lines and few addresses.
 */
#pragma once

#include "recording/model/recording.h"
#include <stdio.h>
#include <string.h>

enum path_column {
    COLUMN_PID = 1 << 0,
    COLUMN_TID = 1 << 1,
    COLUMN_COMMAND = 1 << 2,
    COLUMN_ADDRESS = 1 << 3,
    COLUMN_SYMBOL = 1 << 4,
    COLUMN_FILE = 1 << 5,
    COLUMN_LINE = 1 << 6,
};

/* A range of a label buffer. All zeroes is one that is not made yet. */
struct label {
    size_t start;
    uint32_t size;
    bool made;
    uint64_t shift; /* that its addresses include */
};

/* The label of what was appended to `text` since it had `start` bytes. */
static inline struct label label_since(const struct buffer *text, size_t start)
{
    return (struct label){start, (uint32_t)(text->size - start), true};
}

/* Appends the chosen columns of a thread, each followed by a space. */
void path_append_thread(struct buffer *text, const struct recording *recording, thread_id thread,
                        unsigned columns);

/* Appends visible text, padded with spaces to `width` and followed by one more. */
void path_append_column(struct buffer *text, const char *value, size_t width);

/* Appends "file:line", and tells whether that is known. */
bool path_append_line(struct buffer *text, struct recording *recording, struct trace_place place);

/* A trace's shifts, by process, module and bias. Empty unless `columns` has addresses. */
struct map path_index_shifts(const struct recording *recording, unsigned columns);

/* Makes the addresses of a block's label those that a thread saw. Each line of the label has its
 * 16 digits after `indent` bytes. */
void path_shift_label(struct buffer *text, struct label *label, size_t indent,
                      const struct map *shifts, const struct recording *recording, thread_id thread,
                      block_id block);

/* Lines on their way to a file, gathered so that stdio is called rarely. */
struct line_buffer {
    FILE *file;
    struct buffer pending;
};

static inline void line_buffer_put(struct line_buffer *lines, const struct buffer *text,
                                   struct label label)
{
    struct buffer *pending = &lines->pending;
    if (!label.size)
        return;
    if (UNLIKELY(pending->capacity - pending->size < label.size))
        buffer_room(pending, label.size);
    memcpy(pending->bytes + pending->size, text->bytes + label.start, label.size);
    pending->size += label.size;
}

/* Both are false once the file cannot be written. */
bool line_buffer_flush(struct line_buffer *lines);

static inline bool line_buffer_pass_on(struct line_buffer *lines)
{
    return LIKELY(lines->pending.size < 1 << 16) || line_buffer_flush(lines);
}

/* Flushes too. */
void line_buffer_deinit(struct line_buffer *lines);
