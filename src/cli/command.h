/*
 * A command is one file: its options, its help and a function to run, ending in
 * REGISTRY_ADD(command, ...). The same description feeds the parser, --help, the manual pages and
 * shell completion.
 */
#pragma once

#include "base/error.h"
#include "base/progress.h"
#include "base/registry.h"
#include "base/vector.h"

enum option_type {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_PATH,    /* text that completes as a file name */
    OPTION_CHOICE,  /* one of the words in `value`, which is "a|b|c" */
    OPTION_NUMBER,  /* a whole number from `minimum` to `maximum` */
    OPTION_DECIMAL, /* not negative, such as seconds or a percentage */
};

/* An array of these ends with {0}. Any option may be repeated. */
struct option_spec {
    const char *name; /* --name, and how the command asks for it */
    char letter;      /* -x, or 0 */
    enum option_type type;
    const char *value; /* its placeholder in help: "FILE" */
    const char *help;
    uint64_t minimum, maximum; /* a maximum of 0 is none */
};

struct option_group {
    const char *title;
    const struct option_spec *options;
};

struct example {
    const char *command, *explanation;
};

enum command_section {
    SECTION_RECORD,
    SECTION_VIEW,
    SECTION_OTHER,
    SECTION_REPLACED
};

struct invocation;

struct command {
    const char *name;
    const char *alias;            /* another name, or NULL */
    enum command_section section; /* SECTION_REPLACED also runs through a link of that name */
    const char *summary;          /* one line */
    const char *usage;            /* what follows the name: "[OPTION...] [FILE...]" */
    const char *description;      /* paragraphs, which help wraps; or NULL */
    struct option_group groups[6];
    struct example examples[6];
    bool takes_command;    /* the first operand ends the options, as for `env` */
    int failure_exit_code; /* for an error of any kind; 0 means 1, and 2 for wrong usage */
    int help_exit_code;
    bool shows_caveats; /* its output says what is missing, so viewing_run() need not */
    bool shows_events;  /* all of them, so viewing_open() need not say which it chose */
    bool shows_weights; /* beside the counts, which it needs; so --weights changes nothing */
    struct error *(*run)(struct invocation *invocation);
};

REGISTRY_DECLARE(command);

struct given_option {
    const struct option_spec *spec;
    const char *text;
    uint64_t number; /* also the index of a choice */
    double decimal;
};

struct invocation {
    const struct command *command;
    VECTOR(struct given_option) given;
    char **operands; /* ends with NULL */
    size_t operand_count;
    struct progress *progress; /* on standard error */
    int exit_code;             /* for a run that returns no error */
};

/* The last value given, else the fallback, as also for an option that the command lacks. */
bool option_given(const struct invocation *invocation, const char *name);
const char *option_text(const struct invocation *invocation, const char *name,
                        const char *fallback);
uint64_t option_number(const struct invocation *invocation, const char *name, uint64_t fallback);
double option_decimal(const struct invocation *invocation, const char *name, double fallback);
/* Appends every value given. */
void option_all(const struct invocation *invocation, const char *name, string_vector *values);
