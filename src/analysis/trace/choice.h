/* How the common filters apply to a trace. */
#pragma once

#include "analysis/filter.h"
#include "recording/trace/decoder.h"

/* A filter with its times on the recording's clock. */
struct trace_choice {
    const struct filter *filter; /* never NULL */
    thread_id thread;            /* or none for all */
    uint64_t from, to;
};

struct trace_choice trace_choice_of(const struct recording *recording, const struct filter *filter,
                                    thread_id thread);

bool trace_choice_accepts_thread(const struct trace_choice *choice,
                                 const struct recording *recording, thread_id thread);

/* Drops the chunks that hold nothing that is chosen. */
void trace_choice_narrow(const struct trace_choice *choice, struct trace_catalogue *catalogue);

static inline bool trace_choice_accepts_time(const struct trace_choice *choice, uint64_t time)
{
    return time >= choice->from && time < choice->to;
}

/* Whether --call lets in any of `count` instructions of a thread. */
static inline bool trace_choice_accepts_instructions(const struct trace_choice *choice,
                                                     thread_id thread, uint64_t first,
                                                     uint64_t count)
{
    return !choice->filter->calls ||
           call_selection_overlaps(choice->filter->calls,
                                   (struct path_range){thread, first, first + count});
}

/* Whether all is chosen from the start of one chunk of a thread to the end of a later one. */
static inline bool trace_choice_accepts_chunks(const struct trace_choice *choice,
                                               const struct listed_chunk *first,
                                               const struct listed_chunk *last)
{
    return !choice->filter->calls && first->head.start_time >= choice->from &&
           last->head.end_time < choice->to;
}

static inline bool trace_choice_looks_at_stacks(const struct trace_choice *choice)
{
    return choice->filter->focus || choice->filter->ignore;
}

/* Refuses the filters that need the order or the stacks that --counts does not keep. */
MUST_CHECK struct error *trace_choice_check_for_counts(const struct trace_choice *choice);

enum {
    MARK_FOCUSED = 1,
    MARK_IGNORED = 2,
    MARK_KNOWN = 4
};

/* Which of --focus and --ignore the functions at an address match. `functions` remembers them. */
uint8_t trace_choice_marks(const struct trace_choice *choice, struct recording *recording,
                           struct map *functions, module_id module, uint64_t address);

static inline bool trace_choice_accepts_marks(const struct trace_choice *choice, uint8_t marks)
{
    return !(marks & MARK_IGNORED) && (!choice->filter->focus || (marks & MARK_FOCUSED));
}
