/*
 * How processes ended, where footfall is neither their parent nor their tracer. From Linux 6.15 on,
 * a pidfd that was opened while its process lived gives the wait status once it has been reaped.
 */
#pragma once

#include "recording/model/recording.h"

struct watched_exit {
    int descriptor;
    process_id process;
};

/* All zeroes is an empty one. */
struct exit_watch {
    struct map living;                 /* pid -> its pidfd */
    VECTOR(struct watched_exit) ended; /* and not yet reaped */
};

void exit_watch_deinit(struct exit_watch *watch);

/* Does nothing once the watch holds its share of footfall's descriptors. */
void exit_watch_add(struct exit_watch *watch, uint32_t pid);

/* The process has ended, and its status belongs in this row. */
void exit_watch_note_end(struct exit_watch *watch, uint32_t pid, process_id process);

/* Stores the statuses that have become known. */
void exit_watch_collect(struct exit_watch *watch, struct recording *recording);

/* For when the rows are gone. */
void exit_watch_forget_ended(struct exit_watch *watch);
