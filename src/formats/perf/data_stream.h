/*
 * Hands over the kernel's records in a perf.data in order of time, unpacked where they are
 * compressed. perf saves each CPU's ring in turn, so the file itself is in no such order.
 */
#pragma once

#include "base/progress.h"
#include "formats/perf/data_header.h"

struct data_listener {
    struct error *(*record)(struct data_listener *listener, const struct perf_record *record,
                            uint64_t time);
};

/* perf's own records go to the header. What is not decoded gets a note. */
MUST_CHECK struct error *data_stream_read(struct data_header *header, struct cursor records,
                                          struct progress *progress,
                                          struct data_listener *listener);
