/* One function's instructions and source lines, each with its samples or exact count. */
#pragma once

#include "analysis/source/line_runs.h"

struct annotated_instruction {
    uint64_t address; /* in the module */
    uint8_t length;
    uint8_t bytes[ARCH_LONGEST_INSTRUCTION];
    bool conditional; /* a conditional branch; in a trace, `taken` of its `count` runs branched */
    bool follows_gap; /* it is not straight after the one before it */
    char *text;       /* "jne    0x1149" */
    char *target;     /* the name of where it jumps, calls or reads: "main+0x20"; or NULL */
    uint64_t target_address; /* of a direct jump or call, or 0 */
    uint64_t count, taken, in_callees;

    /* Its line in the innermost inlined function, and in the annotated function itself. */
    const struct source_text *source, *own_source; /* or NULL */
    uint32_t line, own_line;
    struct line_runs runs, own_runs; /* traces: of those two lines */
    string_id inlined;               /* the name of that innermost function, or none */
};

/* A line of the function itself, with all that was inlined into it. */
struct annotated_line {
    const struct source_text *source;
    uint32_t line;
    uint64_t count;        /* samples, or instructions run */
    uint64_t in_callees;   /* samples below its calls */
    struct line_runs runs; /* traces */
};

struct annotation {
    function_id function; /* canonical, and not inlined */
    uint64_t count, in_callees;
    char *problem;                                     /* why code is missing, or NULL */
    VECTOR(struct annotated_instruction) instructions; /* by address; none in interpreted code */
    VECTOR(struct annotated_line) lines;               /* those that have code, by file and line */
};

/* What annotations of one subject share. */
struct annotator;

MUST_CHECK struct error *annotator_create(const struct subject *subject,
                                          struct annotator **annotator);
void annotator_destroy(struct annotator *annotator);

/* Fails if an --include or an --exclude matches none of the recording's source files. */
MUST_CHECK struct error *annotator_check_patterns(const struct annotator *annotator);

const struct heat *annotator_heat(const struct annotator *annotator);
struct source_cache *annotator_sources(struct annotator *annotator);

/* The text of a file that a frame of that module names. */
const struct source_text *annotator_source(struct annotator *annotator, module_id module,
                                           const char *path);

/* Appends the functions that have heat on their code, hottest first. With `function`,
 * only it and those that it was inlined into. */
void annotator_rank(struct annotator *annotator, function_id function, u32_vector *functions);

/* `function` is one from annotator_rank(), or any other that has an address. Whatever is missing,
 * it shows what it can. The result lasts no longer than the annotator. */
void annotator_annotate(struct annotator *annotator, function_id function,
                        struct annotation *annotation);
void annotation_deinit(struct annotation *annotation);
