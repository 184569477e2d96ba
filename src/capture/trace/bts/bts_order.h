/*
 * Puts the records around an exec back in the order in which things happened. The CPU keeps
 * branches in a buffer, and the kernel passes them on, under one time, only when that is full or
 * the thread is switched out. So a program's last branches arrive after the records of the exec
 * that ended it. Those records, and all that the new program causes, are held back here until its
 * first branch.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "capture/trace/bts/bts_path.h"

/* Set the first three fields and zero the rest. */
struct bts_order {
    void (*deliver)(void *context, const struct perf_event_header *record);
    /* Whether the code that the thread is known to run leads to this branch. */
    bool (*follows)(void *context, const struct bts_record *branch);
    void *context;
    struct map held; /* by pid: the struct held_exec that the process waits for */
};

void bts_order_take(struct bts_order *order, const struct perf_event_header *record);

/* Delivers all that is held, and frees the rest. */
void bts_order_finish(struct bts_order *order);
