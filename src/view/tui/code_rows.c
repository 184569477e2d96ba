#include "view/tui/code_rows.h"

#include "analysis/coverage/branch_text.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include <inttypes.h>
#include <string.h>

/* Lines shown around a function's own, and the longest gap in it that is shown whole. */
enum {
    CONTEXT = 3,
    LONGEST_GAP = 200,
    SCROLL_STEP = 8,
    TAKEN_WIDTH = 7
};

typedef VECTOR(struct code_row) row_vector;

void code_rows_deinit(struct code_rows *code)
{
    vector_deinit(&code->rows);
}

static uint64_t heat_of(const struct code_row *row)
{
    return row->count + row->in_callees;
}

static void empty(struct code_rows *code)
{
    code->rows.count = 0;
    code->hottest = 0;
    code->has_instructions = false;
}

static void add(struct code_rows *code, struct code_row row)
{
    vector_push(&code->rows, row);
    code->hottest = MAX(code->hottest, heat_of(&row));
}

static void add_instruction(struct code_row *row, const struct annotated_instruction *instruction)
{
    row->has_code = true;
    row->count += instruction->count;
    row->in_callees += instruction->in_callees;
}

static void set_runs(struct code_row *row, struct line_runs runs)
{
    row->has_code = true;
    row->count = runs.count;
    row->runs = runs;
}

void code_rows_of_instructions(struct code_rows *code, const struct annotation *annotation)
{
    empty(code);
    code->has_instructions = true;
    struct code_row caption = {0};
    vector_for_each(instruction, &annotation->instructions) {
        if (instruction->source && instruction->line &&
            (instruction->source != caption.source || instruction->line != caption.line))
            add(code,
                caption = (struct code_row){CODE_CAPTION, instruction->source, instruction->line});
        struct code_row row = {CODE_INSTRUCTION, instruction->source, instruction->line,
                               instruction};
        add_instruction(&row, instruction);
        add(code, row);
    }
}

/* The lines in [first, end), as far as the text goes. */
static void add_plain_lines(struct code_rows *code, const struct source_text *source,
                            uint64_t first, uint64_t end)
{
    for (uint64_t line = MAX(first, 1); line < MIN(end, source->line_count + 1); line++)
        add(code, (struct code_row){CODE_LINE, source, (uint32_t)line});
}

/* Adds rows with code, which are by file and line, among the text around them. */
static void add_with_context(struct code_rows *code, const row_vector *counted, uint32_t context)
{
    for (size_t i = 0; i < counted->count; i++) {
        const struct code_row *row = &counted->items[i];
        bool follows = i && row[-1].source == row->source &&
                       row->line - row[-1].line <= MAX(context, LONGEST_GAP);
        if (!follows && i)
            add_plain_lines(code, row[-1].source, row[-1].line + 1ULL,
                            row[-1].line + 1ULL + context);
        if (!follows)
            add(code, (struct code_row){CODE_FILE, row->source});
        add_plain_lines(code, row->source,
                        follows ? row[-1].line + 1 : row->line - MIN(row->line, context),
                        row->line);
        add(code, *row);
        if (i + 1 == counted->count)
            add_plain_lines(code, row->source, row->line + 1ULL, row->line + 1ULL + context);
    }
}

static int compare_places(const void *first, const void *second)
{
    const struct code_row *a = first, *b = second;
    return strcmp(a->source->path, b->source->path) ?: COMPARE(a->line, b->line);
}

/* A row for each line of the annotated function itself, or of one that was inlined into it. */
static void sum_lines(const struct code_rows *code, const struct annotation *annotation,
                      string_id inlined, row_vector *counted)
{
    AUTO(map_deinit) struct map rows = {0};
    vector_for_each(instruction, &annotation->instructions) {
        struct code_row row = {CODE_LINE, instruction->own_source, instruction->own_line};
        if (inlined)
            row = (struct code_row){CODE_LINE, instruction->source, instruction->line};
        if (!row.source || (inlined && instruction->inlined != inlined))
            continue;
        struct map_entry *place = map_at(&rows, hash_pair((uintptr_t)row.source, row.line));
        if (!place->value) {
            vector_push(counted, row);
            place->value = counted->count;
        }
        if (code->heat->exact)
            set_runs(&counted->items[place->value - 1],
                     inlined ? instruction->runs : instruction->own_runs);
        else
            add_instruction(&counted->items[place->value - 1], instruction);
    }
    vector_sort(counted, compare_places);
}

void code_rows_of_lines(struct code_rows *code, const struct annotation *annotation,
                        string_id inlined)
{
    AUTO(vector_deinit) row_vector counted = {0};
    sum_lines(code, annotation, inlined, &counted);
    if (inlined && !counted.count) /* all of its code is from calls that were inlined in turn */
        sum_lines(code, annotation, 0, &counted);
    for (size_t i = 0; !annotation->instructions.count && i < annotation->lines.count; i++) {
        const struct annotated_line *line = &annotation->lines.items[i];
        vector_push(&counted, (struct code_row){CODE_LINE, line->source, line->line, NULL, true,
                                                line->count, line->in_callees});
    }
    empty(code);
    add_with_context(code, &counted, CONTEXT);
}

void code_rows_of_file(struct code_rows *code, const struct source_text *source,
                       const struct covered_file *covered)
{
    empty(code);
    if (!covered || !covered->lines.count) {
        add(code, (struct code_row){CODE_FILE, source});
        add_plain_lines(code, source, 1, UINT32_MAX);
        return;
    }
    AUTO(vector_deinit) row_vector counted = {0};
    vector_for_each(line, &covered->lines)
        set_runs(vector_push(&counted, (struct code_row){CODE_LINE, source, line->line}),
                 line_runs_of(covered, line->line));
    vector_for_each(line, &covered->undecided)
        set_runs(vector_push(&counted, (struct code_row){CODE_LINE, source, *line}),
                 line_runs_of(covered, *line));
    vector_sort(&counted, compare_places);
    add_with_context(code, &counted, UINT32_MAX);
}

size_t code_rows_find(const struct code_rows *code, const struct source_text *source, uint32_t line)
{
    size_t best = SIZE_MAX;
    for (size_t index = 0; index < code->rows.count; index++) {
        const struct code_row *row = &code->rows.items[index];
        const struct annotated_instruction *instruction = row->instruction;
        bool own =
            instruction && instruction->own_source == source && instruction->own_line == line;
        bool wanted = source ? own || (row->source == source && row->line == line) : row->has_code;
        if (wanted && row->kind != CODE_CAPTION &&
            (best == SIZE_MAX || heat_of(row) > heat_of(&code->rows.items[best])))
            best = index;
    }
    return best;
}

size_t code_rows_find_address(const struct code_rows *code, uint64_t address)
{
    for (size_t index = 0; index < code->rows.count; index++) {
        const struct code_row *row = &code->rows.items[index];
        if (row->kind == CODE_INSTRUCTION && row->instruction->address == address)
            return index;
    }
    return SIZE_MAX;
}

const char *code_row_text(const struct code_row *row)
{
    if (row->kind == CODE_INSTRUCTION)
        return row->instruction->text;
    if (row->kind == CODE_FILE)
        return row->source->path;
    return row->line && row->line <= row->source->line_count ? row->source->lines[row->line - 1]
                                                             : "";
}

static int runs_width(const struct code_rows *code)
{
    return (int)MAX(strlen(text_count(code->hottest).text), strlen("Runs")) + 1;
}

void code_rows_draw_heading(const struct code_rows *code, struct pen *pen)
{
    if (code->heat->exact)
        pen_printf(pen, PAINT_PLAIN, "%*s %s ", runs_width(code), "Runs",
                   code->has_instructions ? "Taken " : "");
    else
        pen_write(pen, PAINT_PLAIN, " Total   Self   ");
}

/* Only a branch that always or never went one way shows 100% or 0%. */
static void draw_taken(const struct annotated_instruction *instruction, struct pen *pen)
{
    if (!instruction || !instruction->conditional || !instruction->count) {
        pen_field(pen, PAINT_PLAIN, TAKEN_WIDTH, "");
        return;
    }
    bool one_way = !instruction->taken || instruction->taken == instruction->count;
    double percent = percent_of(instruction->taken, instruction->count);
    pen_printf(pen, one_way ? PAINT_WARM : PAINT_ACCENT, "%*.0f%% ", TAKEN_WIDTH - 2,
               one_way ? percent : MIN(MAX(percent, 1), 99));
}

/* They go at the right edge, which the pen then stops short of. */
static void draw_branches(const struct line_runs *runs, struct pen *pen)
{
    AUTO_FREE char *text = branches_describe(runs->branches, runs->branch_count);
    if (!text)
        return;
    struct pen edge = *pen;
    edge.column = pen->end = MAX(pen->column, pen->end - (int)strlen(text) - 2);
    pen_printf(&edge,
               branches_all_ran(runs->branches, runs->branch_count) ? PAINT_ACCENT : PAINT_WARM,
               " %s", text);
}

static void draw_runs(const struct code_rows *code, const struct code_row *row, enum paint paint,
                      struct pen *pen)
{
    bool is_counted = row->instruction || row->runs.known;
    pen_printf(pen, paint, "%*s", runs_width(code),
               is_counted            ? text_count(row->count).text
               : row->runs.undecided ? "?"
                                     : "");
    if (code->has_instructions)
        draw_taken(row->instruction, pen);
    else
        pen_write(pen, PAINT_PLAIN, " ");
    draw_branches(&row->runs, pen);
}

static enum paint paint_of_row(const struct code_rows *code, const struct code_row *row)
{
    if (code->heat->exact)
        return (row->instruction || row->runs.known) && !row->count ? PAINT_DIM : PAINT_PLAIN;
    uint64_t heat = heat_of(row);
    return heat > code->hottest / 2    ? PAINT_HOT
           : heat > code->hottest / 10 ? PAINT_WARM
                                       : PAINT_PLAIN;
}

void code_rows_draw(const struct code_rows *code, size_t index, const struct search *search,
                    const char *mark, int scrolled, struct pen *pen)
{
    const struct code_row *row = &code->rows.items[index];
    const char *text = code_row_text(row);
    if (row->kind == CODE_FILE) {
        if (row->source->problem)
            pen_printf(pen, PAINT_WARNING, " %s ", row->source->problem);
        pen_printf(pen, PAINT_BOLD, " %s", text);
        return;
    }
    enum paint paint = row->kind == CODE_CAPTION ? PAINT_ACCENT : paint_of_row(code, row);
    if (code->heat->exact) {
        draw_runs(code, row, paint, pen);
    } else {
        pen_percent(pen, heat_of(row), code->heat->total);
        pen_percent(pen, row->count, code->heat->total);
    }
    pen_write(pen, PAINT_HOT, mark);
    if (row->kind == CODE_INSTRUCTION)
        pen_printf(pen, PAINT_DIM, "%8" PRIx64 "  ", row->instruction->address);
    else if (row->kind == CODE_CAPTION)
        pen_printf(pen, PAINT_DIM, "%s:%u  ", file_base_name(row->source->path), row->line);
    else
        pen_printf(pen, PAINT_DIM, "%5u  ", row->line);
    pen->skip = scrolled;
    pen_write(pen, search_matches(search, text) ? PAINT_MATCH : paint,
              text + (row->kind == CODE_CAPTION ? strspn(text, " ") : 0));
    if (row->kind == CODE_INSTRUCTION && row->instruction->target)
        pen_printf(pen, PAINT_DIM, " <%s>", row->instruction->target);
}

bool code_rows_key(const struct code_rows *code, struct list *list, int *scrolled, int key)
{
    size_t row = list->cursor;
    if (key == KEY_OF(KEY_LEFT) || key == KEY_OF(KEY_RIGHT)) {
        *scrolled = MAX(0, *scrolled + (key == KEY_OF(KEY_LEFT) ? -SCROLL_STEP : SCROLL_STEP));
    } else if (key == 'H') {
        row = code_rows_find(code, NULL, 0);
    } else if (key == ']' || key == '[') {
        do
            row += key == ']' ? 1 : SIZE_MAX;
        while (row < code->rows.count && !heat_of(&code->rows.items[row]));
    } else {
        return false;
    }
    if (row < code->rows.count)
        list_jump(list, row);
    return true;
}
