/* Parses a command's arguments against its description. */
#pragma once

#include "cli/command.h"

/* Fills `given` and the operands of an invocation whose command is set. `arguments` ends with NULL
 * and must outlive it. Parsing stops at --help. */
MUST_CHECK struct error *options_parse(struct invocation *invocation, char **arguments, bool *help);
void options_deinit(struct invocation *invocation);

typedef VECTOR(const struct option_spec *) option_vector;

/* Every option of a command, in the order of its help. */
void options_list(const struct command *command, option_vector *options);

/* These name `what` in their errors, as in "--pid". */
MUST_CHECK struct error *options_parse_pids(const char *what, const string_vector *lists,
                                            u32_vector *pids);
/* The index of `word` in "a|b|c". */
MUST_CHECK struct error *options_parse_choice(const char *what, const char *choices,
                                              const char *word, uint64_t *index);

/* Seconds as nanoseconds, the largest that there are if they do not fit. */
uint64_t options_nanoseconds(double seconds);
