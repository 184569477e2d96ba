/* A record of a perf.data, read by the layout of the event that wrote it. */
#pragma once

#include "formats/perf/data_header.h"

struct data_sample {
    const struct data_event *event;
    struct perf_fields fields; /* with the event's period, if the record has none */
    struct cursor deferred;    /* the user's part of the chain, once it has come */
};

/* False if the record is damaged, or its event is not known. */
bool data_sample_parse(const struct data_header *header, const struct perf_record *record,
                       struct data_sample *sample);

/* Of any record of the kernel's. False if it has none. */
bool data_record_time(const struct data_header *header, const struct perf_record *record,
                      uint64_t *time);
