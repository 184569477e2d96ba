/* The source and the disassembly of a function, or all of one source file of a trace. */
#include "analysis/function_names.h"
#include "base/file.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/code_links.h"
#include "view/tui/code_rows.h"
#include <string.h>

struct source {
    struct panel panel;
    struct annotator *annotator;
    struct code_rows code;
    int scrolled;

    const struct covered_file *file; /* else a function: */
    function_id function;
    u32_vector hosts; /* the functions that hold its code: itself, and those it is inlined into */
    size_t host;
    struct annotation annotation;
    bool disassembly;
};

static void deinit(struct panel *panel)
{
    struct source *source = (struct source *)panel;
    code_rows_deinit(&source->code);
    annotation_deinit(&source->annotation);
    vector_deinit(&source->hosts);
}

static struct code_row selected_row(const struct source *source)
{
    const struct code_rows *code = &source->code;
    return code->rows.count ? code->rows.items[source->panel.list.cursor] : (struct code_row){0};
}

/* Puts the cursor on the same line as `near`, or failing that on the hottest. */
static void list_function(struct source *source, bool disassembly, struct code_row near)
{
    const struct function *function =
        &source->panel.browser->scope.recording->functions.items[source->function];
    bool inlined = source->annotation.function != source->function;
    source->disassembly = disassembly;
    if (disassembly)
        code_rows_of_instructions(&source->code, &source->annotation);
    else
        code_rows_of_lines(&source->code, &source->annotation, inlined ? function->name : 0);

    size_t row = code_rows_find(&source->code, near.source, near.line);
    if (row == SIZE_MAX && near.instruction)
        row =
            code_rows_find(&source->code, near.instruction->own_source, near.instruction->own_line);
    if (row == SIZE_MAX)
        row = code_rows_find(&source->code, NULL, 0);
    source->panel.list = (struct list){source->code.rows.count, row == SIZE_MAX ? 0 : row};
}

static void show_host(struct source *source, size_t host)
{
    source->host = host % source->hosts.count;
    annotation_deinit(&source->annotation);
    annotator_annotate(source->annotator, source->hosts.items[source->host], &source->annotation);
    list_function(source, false, (struct code_row){0});
    struct code_row hottest = selected_row(source);
    if (source->annotation.instructions.count && (!hottest.source || !hottest.source->line_count))
        list_function(source, true, hottest);
    const char *problem = source->annotation.problem
                              ?: hottest.source ? hottest.source->problem
                                                : NULL;
    if (problem)
        browser_say(source->panel.browser, "%s", problem);
}

static void follow(struct source *source, const struct annotated_instruction *instruction)
{
    struct browser *browser = source->panel.browser;
    size_t row = code_rows_find_address(&source->code, instruction->target_address);
    function_id callee = code_callee(browser->scope.recording, &source->annotation, instruction);
    if (callee)
        source_panel_push_function(browser, callee);
    else if (instruction->target_address && row != SIZE_MAX)
        list_jump(&source->panel.list, row);
    else if (instruction->target_address)
        browser_say(browser, "the recording has nothing on %s", instruction->target ?: "that");
}

/* In a file, the last function that begins at or above the cursor. */
static function_id selected_function(struct panel *panel)
{
    const struct source *source = (struct source *)panel;
    if (!source->file)
        return source->function;
    const char *name = "";
    vector_for_each(function, &source->file->functions) {
        if (function->line <= selected_row(source).line)
            name = function->name;
    }
    struct recording *recording = panel->browser->scope.recording;
    for (function_id id = 1; id < recording->functions.count; id++) {
        if (function_is_called(recording, id, name))
            return lookup_canonical(recording, id);
    }
    return 0;
}

static bool key(struct panel *panel, int key)
{
    struct source *source = (struct source *)panel;
    struct code_row row = selected_row(source);
    if (key == 't' && row.has_code)
        step_panel_push(panel->browser,
                        (struct path_goal){.source = row.source,
                                           .line = row.line,
                                           .function = row.source ? 0 : source->function});
    else if (source->file || (key != KEY_RETURN && key != 'd' && key != 's' && key != 'x'))
        return code_rows_key(&source->code, &panel->list, &source->scrolled, key);
    else if (key == 'x')
        show_host(source, source->host + 1);
    else if (key == KEY_RETURN && row.kind == CODE_INSTRUCTION)
        follow(source, row.instruction);
    else if (source->annotation.lines.count && !source->annotation.instructions.count)
        browser_say(panel->browser, "the recording has its lines, but no instructions");
    else if (source->annotation.lines.count)
        list_function(source, !source->disassembly, row);
    else
        browser_say(panel->browser, "it has no source lines: its binary has no debug information");
    return true;
}

static void draw_heading(struct panel *panel, struct pen *pen)
{
    const struct source *source = (struct source *)panel;
    const struct scope *scope = &panel->browser->scope;
    code_rows_draw_heading(&source->code, pen);
    if (source->file) {
        const struct coverage_ratio *lines = &source->file->totals.lines;
        pen_printf(pen, PAINT_PLAIN, "%s: %s of %s lines ran", file_base_name(source->file->path),
                   text_count(lines->run).text, text_count(lines->all).text);
        return;
    }
    pen_write(pen, PAINT_PLAIN, function_label(scope->recording, source->function));
    if (source->annotation.function != source->function)
        pen_printf(pen, PAINT_PLAIN, " in %s",
                   function_label(scope->recording, source->annotation.function));
    if (source->hosts.count > 1)
        pen_printf(pen, PAINT_PLAIN, " (copy %zu of %zu; x: next)", source->host + 1,
                   source->hosts.count);
}

static void draw_row(struct panel *panel, size_t row, struct pen *pen)
{
    const struct source *source = (struct source *)panel;
    code_rows_draw(&source->code, row, &panel->browser->search, " ", source->scrolled, pen);
}

static const char *row_text(struct panel *panel, size_t index)
{
    const struct code_row *row = &((struct source *)panel)->code.rows.items[index];
    const char *target = row->kind == CODE_INSTRUCTION ? row->instruction->target : NULL;
    return target && search_matches(&panel->browser->search, target) ? target : code_row_text(row);
}

static const struct panel_type source_panel = {
    .name = "Source",
    .hints = "Enter=go down,d=source/asm,] [=next hot,c=callers,/=search",
    .starts_steps = true,
    .is_whole = true,
    .size = sizeof(struct source),
    .deinit = deinit,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .key = key,
    .row_text = row_text,
    .function = selected_function,
};

static struct source *push(struct browser *browser)
{
    struct source *source = browser_push(browser, &source_panel);
    source->annotator = browser->scope.annotator;
    source->code.heat = annotator_heat(source->annotator);
    return source;
}

void source_panel_push_function(struct browser *browser, function_id function)
{
    struct recording *recording = browser->scope.recording;
    if (browser_failed(browser, scope_need_annotator(&browser->scope)))
        return;
    AUTO(vector_deinit) u32_vector hosts = {0};
    annotator_rank(browser->scope.annotator, function, &hosts);
    if (!hosts.count && recording->functions.items[function].address)
        vector_push(&hosts, function);
    if (!hosts.count) {
        browser_say(browser, "the recording has no addresses for %s",
                    function_label(recording, function));
        return;
    }
    struct source *source = push(browser);
    source->function = function;
    source->hosts = hosts;
    hosts = (u32_vector){0};
    show_host(source, 0);
}

void source_panel_push_file(struct browser *browser, const struct covered_file *file)
{
    if (browser_failed(browser, scope_need_annotator(&browser->scope)))
        return;
    struct source *source = push(browser);
    source->file = file;
    code_rows_of_file(&source->code, scope_text_of(&browser->scope, file), file);
    source->panel.list.count = source->code.rows.count;
}
