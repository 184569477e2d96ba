/*
 * The one error convention. A function that can fail returns `struct error *`, NULL on success,
 * and the caller owns it. An error says what was being done, to what, and why it failed; the
 * command line prints it once, with its remedy. Messages are lower case, without a full stop.
 */
#pragma once

#include "base/common.h"

enum error_kind {
    ERROR_FAILURE,
    ERROR_USAGE,                  /* the command line is wrong */
    ERROR_COMMAND_NOT_FOUND,      /* of the target; record exits 127 */
    ERROR_COMMAND_NOT_EXECUTABLE, /* of the target; record exits 126 */
};

struct error {
    enum error_kind kind;
    int number;    /* the errno behind it, or 0 */
    char *message; /* "cannot open a.rec: No such file or directory" */
    char *remedy;  /* what the user can do about it, or NULL */
};

#define ERROR_RESULT __attribute__((warn_unused_result, returns_nonnull))

ERROR_RESULT struct error *error_create(const char *format, ...) PRINTF_LIKE(1);
ERROR_RESULT struct error *error_usage(const char *format, ...) PRINTF_LIKE(1);
/* Appends ": " and the text of the errno value `number`. */
ERROR_RESULT struct error *error_errno(int number, const char *format, ...) PRINTF_LIKE(2);
void error_destroy(struct error *error);

/* These two pass NULL through. The first puts "CONTEXT: " in front of the message. */
MUST_CHECK struct error *error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2);
MUST_CHECK struct error *error_remedy(struct error *error, const char *format, ...) PRINTF_LIKE(2);

/* The earlier of two errors, either of which may be NULL. The other is destroyed. */
MUST_CHECK struct error *error_first(struct error *first, struct error *second);

/* Whether a call failed, for callers that have a fallback and no use for the reason. */
bool error_discard(struct error *error);

#define TRY(call) \
    do { \
        struct error *tried_ = (call); \
        if (UNLIKELY(tried_)) \
            return tried_; \
    } while (0)
