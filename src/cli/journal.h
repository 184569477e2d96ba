/*
 * The interval that is being recorded, saved as it grows, so that a recorder that is killed loses
 * only its last moments. The file ends in .part, and is locked while its recorder lives. The next
 * run delivers the parts that it finds unlocked.
 */
#pragma once

#include "capture/size_guard.h"
#include "fleet/series.h"

struct journal {
    struct file_series parts; /* their tags tell where they were to be pushed */
    uint64_t tag;
    struct size_guard guard;
    char *path; /* of this interval's part, or NULL */
    struct writer *writer;
    struct error *failure; /* why it is no longer written */
    uint64_t next_flush;
};

/* Deinit the journal whether or not this fails. */
MUST_CHECK struct error *journal_init(struct journal *journal, const char *folder,
                                      const char *prefix, uint64_t tag);
void journal_deinit(struct journal *journal);

/* Tells whether the part is dealt with, and can be deleted. */
typedef bool journal_deliver(void *context, const char *path, const struct series_file *part);
void journal_recover(struct journal *journal, journal_deliver *deliver, void *context);

/* Call it often. After a failure it does nothing until the next interval. */
void journal_tick(struct journal *journal, struct recording *recording);

/* Deletes the part, once its interval was delivered. */
void journal_end_interval(struct journal *journal);
