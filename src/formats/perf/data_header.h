/*
 * What a perf.data says of itself: its events, its machine and its binaries. A file has this before
 * and after its records; a pipe has the same things as records among the others.
 */
#pragma once

#include "formats/perf/records.h"

#define DATA_KERNEL_PATH "[kernel.kallsyms]"

/* perf's own kinds of record, beside the kernel's PERF_RECORD_*. */
enum {
    DATA_RECORD_ATTRIBUTE = 64,
    DATA_RECORD_TRACING_DATA = 66,
    DATA_RECORD_BUILD_ID = 67,
    DATA_RECORD_FINISHED_ROUND = 68,
    DATA_RECORD_AUXTRACE_INFO = 70,
    DATA_RECORD_AUXTRACE = 71,
    DATA_RECORD_EVENT_UPDATE = 78,
    DATA_RECORD_FEATURE = 80,
    DATA_RECORD_COMPRESSED = 81,
    DATA_RECORD_COMPRESSED_2 = 83,
    DATA_RECORD_LAST_KNOWN = 84,
};

/* The parts of a perf_event_attr that give samples their meaning. */
struct data_event {
    uint32_t type;
    uint64_t config, period; /* or the frequency */
    struct perf_layout layout;
    uint16_t depth_limit;
    bool has_frequency, inherits, excludes_kernel, has_trailers;
    string_id name;
    uint16_t row; /* of recording->events */
};

struct data_header {
    struct recording *recording;
    VECTOR(struct data_event) events;
    uint16_t row_count;
    struct map event_ids; /* -> an index in `events` */
    struct map build_ids; /* path -> the bytes, both as strings of the recording */
    bool has_date;
    uint64_t date_offset; /* a time's date, less the time */
};

void data_header_deinit(struct data_header *header);

bool data_header_recognises(const uint8_t *bytes, size_t size);

/* Reads all that is not a record, and gives the records. */
MUST_CHECK struct error *data_header_read(struct data_header *header, const uint8_t *bytes,
                                          size_t size, struct cursor *records);

/* Takes in one of perf's own records. */
MUST_CHECK struct error *data_header_update(struct data_header *header, struct perf_record record);

/* NULL if the id is not known. */
struct data_event *data_header_find_event(const struct data_header *header, uint64_t id);

/* Adds the recording's events, once their names have all arrived. */
void data_header_add_events(const struct data_header *header);
