/*
 * Stands between sampling and the network. Each request is written to a file at once, and a thread
 * of its own sends the files, oldest first. So an outage costs disk space up to a limit, never
 * time, and what is left at exit is sent by the next run.
 */
#pragma once

#include "base/progress.h"
#include "fleet/client.h"

enum spool_fate {
    FATE_SENT,
    FATE_WAITING,
    FATE_REFUSED,    /* by the server */
    FATE_OVERFLOWED, /* deleted to keep the spool under its limit */
    FATE_EXPIRED,    /* older than the server accepts */
    FATE_UNSAVED,    /* its file could not be written or read */
    FATE_COUNT,
};

struct spool_totals {
    uint64_t samples[FATE_COUNT];
    uint64_t retries;
};

struct spool;

MUST_CHECK struct error *spool_create(const char *folder, uint64_t size_limit,
                                      const struct client_options *server,
                                      struct progress *progress, struct spool **spool);
void spool_destroy(struct spool *spool);

/* Starts the thread if need be, and passes on what it has to say. Call it often. */
MUST_CHECK struct error *spool_tick(struct spool *spool);

/* `date` is when the profiles in `body` began. */
void spool_add(struct spool *spool, const struct buffer *body, uint64_t date, uint64_t samples);

/* Sends what is waiting, unless that keeps failing or takes too long, and ends the thread. */
void spool_finish(struct spool *spool);

struct spool_totals spool_totals(struct spool *spool);

/* "the server refused them" */
const char *spool_fate_description(enum spool_fate fate);
