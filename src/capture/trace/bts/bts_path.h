/*
 * From the records of Intel's Branch Trace Store to a path. A record is one taken branch; what ran
 * between one's target and the next one's source is read from the code. The kernel leaves out the
 * ways into and out of itself, so a signal shows only as a source that the code does not lead to.
 * The trace then goes on from there with its callers unknown, and the break is counted.
 */
#pragma once

#include "capture/perf/record.h"
#include "capture/trace/trace_session.h"
#include "recording/trace/trace_builder.h"

#define COUNTER_PATH_BREAKS "path_breaks"

struct bts_record {
    struct perf_origin origin;
    uint64_t from, to;
};

/* A sample with IP, TID, TIME, ADDR, ID and CPU. False if it is too short. */
bool bts_parse(const struct perf_event_header *sample, struct bts_record *record);

/* Set the first two fields and zero the rest. */
struct bts_path {
    struct trace_session *trace;
    struct trace_builder *builder;
    bool stopped; /* --stop was reached */

    struct map threads; /* tid -> struct bts_thread */
    struct map pieces;  /* hash of a process and an address -> piece */
    struct map bounds;  /* the same -> BOUND_*; and with address 0, that the process is known */
    u32_vector run;
};

void bts_path_deinit(struct bts_path *path);

void bts_path_take(struct bts_path *path, struct tracked_thread *thread,
                   const struct bts_record *record);
/* Whether the code leads from the last branch of its thread to this one. */
bool bts_path_leads_to(struct bts_path *path, const struct bts_record *record);
/* At its exit or exec. */
void bts_path_end_thread(struct bts_path *path, uint32_t tid, uint64_t time);
void bts_path_finish(struct bts_path *path, uint64_t time);
/* After any change to mappings. */
void bts_path_forget_code(struct bts_path *path);
