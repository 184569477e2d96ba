/* A debugger's moves along a recorded path, each of which also goes backwards. */
#pragma once

#include "analysis/source/annotation.h"
#include "view/tui/path_cursor.h"

/* Where to run to: the one that is set of a line, an address and a function. */
struct path_goal {
    const struct source_text *source;
    uint32_t line;
    struct location location;
    function_id function;
};

struct path_place {
    struct location location;
    frame_id frame; /* inlined standard-library code counts as the line that calls it */
    const struct source_text *source; /* NULL unless its text is at hand */
    uint32_t line, depth;
    bool is_library;
};

enum step_result {
    STEP_DONE,
    STEP_AT_END,
    STEP_INTERRUPTED
};

struct path_stepper {
    struct path_cursor cursor;
    struct annotator *annotator;
    struct map sources; /* frame_id -> the text of its file */
    /* Asked now and then during a long move. */
    bool (*interrupted)(struct path_stepper *stepper);
    uint64_t moves;
};

struct path_place path_stepper_place(struct path_stepper *stepper);

/* To the start of another line, through code that has no source; from such code, to another block.
 * It passes over libraries, unless it begins on a line of one. */
enum step_result path_stepper_line(struct path_stepper *stepper, int direction, bool over_calls);
/* To the caller: after the return, or on the call. */
enum step_result path_stepper_out(struct path_stepper *stepper, int direction);
/* Stays where it was if it does not get there. With `from_here`, it may already be there. */
enum step_result path_stepper_run(struct path_stepper *stepper, int direction,
                                  struct path_goal goal, bool from_here);
