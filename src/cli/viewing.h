/* What the commands that read a recording share: opening the files, and the pager. */
#pragma once

#include "analysis/subject.h"
#include "cli/view_options.h"
#include "view/text/output.h"

#define DEFAULT_RECORDING "footfall.rec"

enum {
    EXIT_LIMIT_CROSSED = 3 /* of a --fail-* option */
};

/* A subject and what it points to. It must not be moved. */
struct opened_subject {
    struct subject subject;
    struct filter filter;
    struct call_selection call;
    struct source_options sources;
    struct binaries_options binaries_options;
    bool functions_only; /* set before opening, by a view that shows no lines */
    bool shows_weights;  /* likewise, by an export that has both counts and weights */
};

/* Opens the files as one recording, footfall.rec if there are none, and applies whichever common
 * options the command has. `opened` starts zeroed, and is closed whether or not this fails. */
MUST_CHECK struct error *viewing_open(struct invocation *invocation, char *const *paths,
                                      size_t count, struct opened_subject *opened);
void viewing_close(struct opened_subject *opened);

struct opened_subjects {
    struct opened_subject *opened;
    const struct subject **subjects;
    size_t count;
};

/* Opens each operand apart, footfall.rec if there are none, and tells its caveats. As above,
 * `opened` starts zeroed and is always closed. */
MUST_CHECK struct error *viewing_open_each(struct invocation *invocation,
                                           struct opened_subjects *opened);
void viewing_close_each(struct opened_subjects *opened);

/* Says on standard error what is missing from the recording. */
void viewing_tell_caveats(const struct subject *subject);

/* Standard output, through a pager if it is a terminal. Begin it while there is only one thread. */
void viewing_begin_output(struct invocation *invocation, struct output *output);
MUST_CHECK struct error *viewing_end_output(struct output *output);

typedef struct error *view_function(struct invocation *invocation, const struct subject *subject,
                                    const struct output *output);

/* All of the above, for a view of the files that its operands name. */
MUST_CHECK struct error *viewing_run(struct invocation *invocation, view_function *view);
