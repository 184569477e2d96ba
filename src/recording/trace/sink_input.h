/* What an engine tells the sink beside its raw logs, and the sink passes on to its workers. */
#pragma once

#include "recording/file/writer.h"
#include "recording/trace/region.h"
#include "recording/trace/trace_log.h"

struct trace_sink_options {
    struct writer *writer; /* NULL: chunks go to memory that recording->file then holds */
    bool counts;           /* --counts */
    uint64_t last;         /* --last, or 0 */
    uint64_t trigger;      /* --trigger in ns, or 0 */
    bool stack_pointers;   /* calls in the log carry them */
    bool tsc_times;        /* LOG_KERNEL's times come from rdtsc, not from the recording's clock */
    struct region *region; /* --inside: all else is left out. Or NULL. */
    struct binaries *binaries; /* for function_keys.h, or NULL */
    size_t worker_limit;       /* 0 is as good as 1 */
    int64_t totals_credit;     /* that each thread begins with: see totals_budget.h */
    uint64_t start_time;       /* the recording's; the sink fills it in */
};

struct trace_arrival {
    enum trace_entry entry; /* ENTRY_NONE moves to another fork at the same address, unseen */
    fork_id fork;
    uint64_t time;
    /* Where known: the stack pointer at `fork`, and for ENTRY_HANDLER the interrupted one. */
    uint64_t stack_pointer, interrupted_stack_pointer;
};
