/*
 * What coverage needs to know of a source file beyond its debug information: its functions, even
 * those that left no code, and the test that each line depends on. It holds no text but the names
 * of functions and files, so a recording can keep it.
 *
 * The rows are stored (base/packed_rows.h): fields are only ever added at the end, and enums keep
 * their values. A reference to a guard is its index + 1, or 0 for none.
 */
#pragma once

#include "base/packed_rows.h"

struct outline_function {
    uint32_t name;      /* in `names`; with its class or module */
    uint32_t name_hash; /* outline_hash() of the last part */
    uint32_t first_line, last_line;
    uint32_t on_demand; /* C and C++ compile it only where it is used: inline, or a template */
};

enum guard_kind {
    GUARD_IF = 0,    /* the body runs if the test is true */
    GUARD_ELSE = 1,  /* or if it is false */
    GUARD_LOOP = 2,  /* the test is made again after the body */
    GUARD_ARM = 3,   /* a case or a handler, which may be entered through a table */
    GUARD_REST = 4,  /* what follows a possible return, a label, or an operator such as && */
    GUARD_MACRO = 5, /* what follows a macro, which may hide a return or may not */
};

/* Lines that run only if a test lets them. The statement spans the test and all its arms. */
struct outline_guard {
    uint32_t kind;   /* enum guard_kind */
    uint32_t parent; /* one that must have let this one's test run; always an earlier row */
    uint32_t first_line, test_last_line, last_line;
    uint32_t body_first_line, body_last_line;
};

enum outline_line_flags {
    LINE_HAS_CODE = 1 << 0,    /* it has more than brackets and labels */
    LINE_STATEMENT = 1 << 1,   /* a compiler would list it */
    LINE_DECIDES = 1 << 2,     /* it has a test */
    LINE_ARM = 1 << 3,         /* an arm of a switch begins on it */
    LINE_SKIPS = 1 << 4,       /* part of it may not run although it does */
    LINE_JOINS_TESTS = 1 << 5, /* it has && or || */
};

struct outline_line {
    uint32_t line, flags;
    uint32_t guard;          /* the innermost */
    uint32_t body;           /* the line on which its function or closure begins */
    uint32_t statement_hash; /* of the last simple statement that begins on it, or 0 */
};

/* Lines under #if or #[cfg], which may not have been compiled. */
struct outline_condition {
    uint32_t first_line, last_line;
    uint32_t text_hash;
};

struct outline_call {
    uint32_t line, name_hash;
};

/* A file that is compiled along with this one: the rest of a Go package, or a Rust module. */
struct outline_companion {
    uint32_t path; /* in `names`; from this file's folder */
    uint32_t line; /* that declares it, or 0 */
};

struct outline_summary {
    uint32_t digest[4]; /* the text's MD5 */
    uint32_t generated; /* its first comment says so */
    uint32_t too_deep;  /* the first line whose statements were left out for their nesting, or 0 */
};

struct outline {
    struct buffer names;
    VECTOR(struct outline_summary) summary;    /* one row */
    VECTOR(struct outline_function) functions; /* by first line */
    VECTOR(struct outline_guard) guards;
    VECTOR(struct outline_line) lines; /* those in functions, by line */
    VECTOR(struct outline_condition) conditions;
    VECTOR(struct outline_call) calls; /* by line */
    VECTOR(struct outline_companion) companions;
};

void outline_deinit(struct outline *outline);

void outline_pack(const struct outline *outline, struct buffer *bytes);
/* False if the bytes are damaged. `outline` is to be deinitialised either way. */
bool outline_unpack(const void *bytes, size_t size, struct outline *outline);

uint32_t outline_hash(const char *text, size_t length);

/* These give NULL where there is none. */
const struct outline_line *outline_line_at(const struct outline *outline, uint32_t line);
const struct outline_function *outline_function_at(const struct outline *outline, uint32_t line);

static inline const struct outline_guard *outline_guard(const struct outline *outline,
                                                        uint32_t reference)
{
    return reference ? &outline->guards.items[reference - 1] : NULL;
}

static inline bool guard_has_in_test(const struct outline_guard *guard, uint32_t line)
{
    return line >= guard->first_line && line <= guard->test_last_line;
}

static inline bool guard_has_in_body(const struct outline_guard *guard, uint32_t line)
{
    return line >= guard->body_first_line && line <= guard->body_last_line &&
           !guard_has_in_test(guard, line);
}

static inline bool guard_spans(const struct outline_guard *guard, uint32_t line)
{
    return line >= guard->first_line && line <= guard->last_line;
}
