/*
 * Saves a recording while it grows. Each flush appends the rows that are new or were touched, so
 * the file is whole after every one. After a failed write the file is cut back to its last whole
 * chunk, and every later call fails in the same way.
 */
#pragma once

#include "recording/model/recording.h"

struct writer;

enum writer_rows {
    WRITER_TAKES_ROWS, /* samples leave memory as they are saved */
    WRITER_LEAVES_ROWS,
};

/* Creates `path`, with mode 0600. A file that is there stays until the recording holds a sample or
 * an instruction, and then becomes `path`.old. */
MUST_CHECK struct error *writer_create(struct recording *recording, const char *path,
                                       enum writer_rows rows, struct writer **writer);
/* Without writer_finish(), the file reads as cut off. */
void writer_destroy(struct writer *writer);

/* Call from the thread that owns the recording. */
MUST_CHECK struct error *writer_flush(struct writer *writer);

/* Appends a chunk from chunk_pack(). Any thread may call it. Flush first the rows that the chunk
 * refers to, so that a file that is cut off here still makes sense. */
MUST_CHECK struct error *writer_append(struct writer *writer, const struct buffer *packed);

/* For captures that keep a snapshot rather than a log. Between these two calls the writer fills a
 * new file: the first gives it every row but those of the table `renewed`, which are written anew
 * each time, and the second flushes and puts it in the old one's place atomically. */
MUST_CHECK struct error *writer_begin_snapshot(struct writer *writer, unsigned renewed);
MUST_CHECK struct error *writer_commit_snapshot(struct writer *writer);

/* Flushes, and ends the file with its index. */
MUST_CHECK struct error *writer_finish(struct writer *writer);

uint64_t writer_size(struct writer *writer);
/* False while an earlier file keeps the path. */
bool writer_has_name(const struct writer *writer);
/* Only to ask about its disk. */
int writer_descriptor(const struct writer *writer);

/* Writes all of a recording that is in memory, with the chunks of the file that it was read from,
 * and replaces `path` atomically. Nothing is taken out of the recording. */
MUST_CHECK struct error *writer_save(struct recording *recording, const char *path);
