/* Tells the tracker what a perf.data's records say of processes, threads and mappings. */
#pragma once

#include "formats/perf/data_header.h"
#include "recording/tracker/tracker.h"

struct data_tasks {
    struct data_header *header;
    struct tracker *tracker;
    struct map
        exited; /* tids. Samples follow an exit, so a thread stays until its tid is reused. */
    uint64_t kernel_text; /* the address of _text or _stext, or 0 */
};

void data_tasks_init(struct data_tasks *tasks, struct data_header *header,
                     struct binaries *binaries);
void data_tasks_deinit(struct data_tasks *tasks);

/* False if the record is about something else. */
bool data_tasks_update(struct data_tasks *tasks, struct perf_record record, uint64_t time);

struct tracked_thread *data_tasks_thread(struct data_tasks *tasks, uint32_t pid, uint32_t tid,
                                         uint64_t time);

/* Whether this machine made the file since it last booted, so far as that shows. Its kernel and the
 * perf maps of its JITs can then give names. */
bool data_tasks_are_from_this_boot(const struct data_tasks *tasks);
