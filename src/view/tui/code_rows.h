/* Source lines and instructions with their heat, as rows for the source and the stepping panels. */
#pragma once

#include "analysis/coverage/coverage.h"
#include "analysis/source/annotation.h"
#include "view/tui/panel.h"

enum code_kind {
    CODE_FILE, /* the name of the file whose lines follow */
    CODE_LINE,
    CODE_CAPTION, /* a line of source among instructions */
    CODE_INSTRUCTION,
};

struct code_row {
    enum code_kind kind;
    const struct source_text *source;
    uint32_t line;
    const struct annotated_instruction *instruction;
    bool has_code;
    uint64_t count; /* samples, or how often it ran */
    uint64_t in_callees;
    struct line_runs runs; /* of a line in a trace */
};

struct code_rows {
    VECTOR(struct code_row) rows;
    const struct heat *heat;
    uint64_t hottest;
    bool has_instructions;
};

void code_rows_deinit(struct code_rows *code);

/* Each replaces the rows, which borrow from the arguments. With `inlined`, the lines are those of
 * the function of that name wherever it was inlined into the annotated one. `covered` may
 * be NULL. */
void code_rows_of_instructions(struct code_rows *code, const struct annotation *annotation);
void code_rows_of_lines(struct code_rows *code, const struct annotation *annotation,
                        string_id inlined);
void code_rows_of_file(struct code_rows *code, const struct source_text *source,
                       const struct covered_file *covered);

/* The hottest row with code: of one line, or with no source of all. SIZE_MAX if there is none. */
size_t code_rows_find(const struct code_rows *code, const struct source_text *source,
                      uint32_t line);
size_t code_rows_find_address(const struct code_rows *code, uint64_t address);

const char *code_row_text(const struct code_row *row);
void code_rows_draw_heading(const struct code_rows *code, struct pen *pen);
/* `mark` is one column, and `scrolled` is how many columns of text lie out of sight on the left. */
void code_rows_draw(const struct code_rows *code, size_t index, const struct search *search,
                    const char *mark, int scrolled, struct pen *pen);

/* Takes the keys that move among hot rows and that scroll sideways. */
bool code_rows_key(const struct code_rows *code, struct list *list, int *scrolled, int key);
