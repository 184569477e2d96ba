/* Walks a trace forwards and backwards like a debugger, with the stack below the code. */
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/tui/code_rows.h"
#include <ctype.h>
#include <string.h>

struct stepping {
    struct panel panel;
    struct path_stepper stepper;
    struct path_place place;
    u32_vector frames; /* the place's and its callers', innermost first */
    bool cut;

    bool wants_disassembly;
    const struct source_text *shown; /* NULL while the rows are `annotation`'s instructions */
    struct annotation annotation;
    struct code_rows code;
    size_t current; /* the row of the place, or SIZE_MAX */
    int scrolled;
};

static void deinit(struct panel *panel)
{
    struct stepping *stepping = (struct stepping *)panel;
    browser_failed(panel->browser, path_cursor_close(&stepping->stepper.cursor));
    map_deinit(&stepping->stepper.sources);
    vector_deinit(&stepping->frames);
    annotation_deinit(&stepping->annotation);
    code_rows_deinit(&stepping->code);
}

static bool interrupted(struct path_stepper *stepper)
{
    struct stepping *stepping =
        (struct stepping *)((char *)stepper - offsetof(struct stepping, stepper));
    struct browser *browser = stepping->panel.browser;
    const struct path_cursor *cursor = &stepper->cursor;
    progress_update(&browser->progress, "Esc stops the search; now at",
                    path_cursor_instruction(cursor) - cursor->extent.first,
                    cursor->extent.end - cursor->extent.first);
    int key = terminal_read_key(&browser->terminal, 0);
    if (key > 0 && key < KEY_SPECIAL && key != KEY_ESCAPE)
        unget_wch((wchar_t)key);
    return key == KEY_ESCAPE || key == KEY_CLOSED;
}

static void list_frames(struct stepping *stepping)
{
    struct recording *recording = stepping->stepper.cursor.recording;
    AUTO(vector_deinit) u32_vector callers = {0};
    stepping->cut = path_cursor_callers(&stepping->stepper.cursor, &callers);
    stepping->frames.count = 0;
    for (size_t i = 0; i <= callers.count; i++) {
        frame_id frame =
            i ? lookup_location(recording, callers.items[i - 1]) : stepping->place.frame;
        for (; frame; frame = recording->frames.items[frame].inlined_into)
            vector_push(&stepping->frames, frame);
    }
}

static void list_code(struct stepping *stepping)
{
    struct scope *scope = &stepping->panel.browser->scope;
    struct recording *recording = scope->recording;
    const struct path_place *place = &stepping->place;
    const struct source_text *wanted = stepping->wants_disassembly ? NULL : place->source;
    function_id host = lookup_canonical(
        recording, recording->frames.items[lookup_outermost(recording, place->frame)].function);
    if (wanted && wanted != stepping->shown) {
        code_rows_of_file(&stepping->code, wanted, scope_coverage_of(scope, wanted));
    } else if (!wanted && (stepping->shown || host != stepping->annotation.function)) {
        annotation_deinit(&stepping->annotation);
        annotator_annotate(scope->annotator, host, &stepping->annotation);
        code_rows_of_instructions(&stepping->code, &stepping->annotation);
    }
    stepping->shown = wanted;
    stepping->current = wanted ? code_rows_find(&stepping->code, wanted, place->line)
                               : code_rows_find_address(&stepping->code, place->location.address);
    stepping->panel.list.count = stepping->code.rows.count;
    list_jump(&stepping->panel.list, stepping->current == SIZE_MAX ? 0 : stepping->current);
}

static void arrive(struct stepping *stepping)
{
    stepping->place = path_stepper_place(&stepping->stepper);
    list_frames(stepping);
    list_code(stepping);
}

/* The first thread after `after`, going round, that is chosen and that ran; else none. */
static thread_id next_thread(const struct scope *scope, thread_id after)
{
    size_t count = scope->recording->threads.count;
    for (size_t distance = 1; distance <= count; distance++) {
        thread_id thread = (thread_id)((after + distance) % count);
        struct replay_extent extent = replay_extent(scope->recording, thread);
        if (thread && extent.end > extent.first &&
            (!scope->narrowing.thread || scope->narrowing.thread == thread) &&
            filter_accepts_thread(scope->subject.filter, scope->recording, thread))
            return thread;
    }
    return 0;
}

/* The cursor stays as it was if this fails. */
static bool enter_thread(struct stepping *stepping, thread_id thread)
{
    struct browser *browser = stepping->panel.browser;
    struct path_cursor cursor;
    if (browser_failed(browser, path_cursor_open(&cursor, browser->scope.recording, thread)))
        return false;
    browser_failed(browser, path_cursor_close(&stepping->stepper.cursor));
    stepping->stepper.cursor = cursor;
    return true;
}

static enum step_result run_to_cursor(struct stepping *stepping, int direction)
{
    if (!stepping->code.rows.count)
        return STEP_DONE;
    const struct code_row *row = &stepping->code.rows.items[stepping->panel.list.cursor];
    struct path_goal goal = {row->source, row->line};
    if (row->kind == CODE_INSTRUCTION)
        goal = (struct path_goal){
            .location = {stepping->place.location.module, .address = row->instruction->address}};
    return path_stepper_run(&stepping->stepper, direction, goal, false);
}

static bool key(struct panel *panel, int key)
{
    struct stepping *stepping = (struct stepping *)panel;
    struct path_stepper *stepper = &stepping->stepper;
    int direction = key >= 'A' && key <= 'Z' ? -1 : 1;
    int letter = direction < 0 ? tolower(key) : key;
    enum step_result result = STEP_DONE;
    if (letter == 's' || letter == 'o')
        result = path_stepper_line(stepper, direction, letter == 'o');
    else if (letter == 'i')
        result = path_cursor_move(&stepper->cursor, direction) ? STEP_DONE : STEP_AT_END;
    else if (letter == 'u')
        result = path_stepper_out(stepper, direction);
    else if (letter == 'r')
        result = run_to_cursor(stepping, direction);
    else if (key == '<' || key == '>')
        path_cursor_seek(&stepper->cursor, key == '<' ? 0 : UINT64_MAX);
    else if (letter == 't')
        enter_thread(stepping, next_thread(&panel->browser->scope, stepper->cursor.thread));
    else if (key == 'd')
        stepping->wants_disassembly = !stepping->wants_disassembly;
    else
        return code_rows_key(&stepping->code, &panel->list, &stepping->scrolled, key);

    if (result == STEP_AT_END && letter == 'r')
        browser_say(panel->browser, "this thread does not run that line %s here",
                    direction < 0 ? "before" : "after");
    else if (result == STEP_AT_END)
        browser_say(panel->browser, "this is the %s of the thread's trace",
                    direction < 0 ? "start" : "end");
    if (result == STEP_DONE || letter != 'r')
        arrive(stepping);
    return true;
}

static void draw_heading(struct panel *panel, struct pen *pen)
{
    const struct stepping *stepping = (struct stepping *)panel;
    const struct path_cursor *cursor = &stepping->stepper.cursor;
    const struct thread *thread = &cursor->recording->threads.items[cursor->thread];
    code_rows_draw_heading(&stepping->code, pen);
    pen_printf(pen, PAINT_PLAIN, "Instruction %s of %s in %s %u",
               text_count(path_cursor_instruction(cursor) + 1).text,
               text_count(cursor->extent.end).text,
               recording_string(cursor->recording, thread->name), thread->tid);
}

static void draw_row(struct panel *panel, size_t row, struct pen *pen)
{
    const struct stepping *stepping = (struct stepping *)panel;
    const char *mark = row == stepping->current ? pen_glyph(pen, "▶", ">") : " ";
    code_rows_draw(&stepping->code, row, &panel->browser->search, mark, stepping->scrolled, pen);
}

static void draw(struct panel *panel, int top, int height)
{
    const struct stepping *stepping = (struct stepping *)panel;
    const struct recording *recording = panel->browser->scope.recording;
    int stack_height = height / 4, bottom = top + height;
    panel_draw_rows(panel, top, height - stack_height - (stack_height > 0));
    if (!stack_height)
        return;
    struct pen pen = pen_at(&panel->browser->terminal, bottom - stack_height - 1);
    pen_printf(&pen, PAINT_BAR, " Stack: %zu frame%s%s", stepping->frames.count,
               text_plural(stepping->frames.count),
               stepping->cut ? ", and more that are not known" : "");
    pen_finish(&pen, PAINT_BAR);
    for (size_t i = 0; i < MIN(stepping->frames.count, (size_t)stack_height); i++) {
        const struct frame *frame = &recording->frames.items[stepping->frames.items[i]];
        pen = pen_at(&panel->browser->terminal, bottom - stack_height + (int)i);
        AUTO_FREE char *place =
            string_format("%s:%u%s", file_base_name(recording_string(recording, frame->file)),
                          frame->line, frame->inlined_into ? " inlined" : "");
        pen_printf(&pen, PAINT_DIM, " #%zu ", i);
        panel_draw_function(panel, &pen, frame->function, frame->file ? place : NULL);
    }
}

static const char *row_text(struct panel *panel, size_t row)
{
    return code_row_text(&((struct stepping *)panel)->code.rows.items[row]);
}

static function_id selected_function(struct panel *panel)
{
    struct recording *recording = panel->browser->scope.recording;
    frame_id frame = ((struct stepping *)panel)->place.frame;
    return lookup_canonical(recording, recording->frames.items[frame].function);
}

static const struct panel_type step_panel = {
    .name = "Steps",
    .hints = "s S=step,o O=over,u U=out,r R=run to,i I=instr.,d=disassembly,< >=ends",
    .size = sizeof(struct stepping),
    .deinit = deinit,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .draw = draw,
    .key = key,
    .row_text = row_text,
    .function = selected_function,
};

/* Tries each thread in turn, and failing that is left at the start of the first. */
static void find_goal(struct stepping *stepping, struct path_goal goal)
{
    struct browser *browser = stepping->panel.browser;
    thread_id first = stepping->stepper.cursor.thread;
    enum step_result result;
    while ((result = path_stepper_run(&stepping->stepper, 1, goal, true)) == STEP_AT_END) {
        thread_id thread = next_thread(&browser->scope, stepping->stepper.cursor.thread);
        if (!enter_thread(stepping, thread) || thread == first)
            break;
    }
    if (result != STEP_DONE)
        browser_say(browser, "it was not found on the path; this is the start");
}

/* Past the loader, where the program has a `main` and this thread reaches it. */
static void go_to_main(struct stepping *stepping)
{
    struct recording *recording = stepping->stepper.cursor.recording;
    process_id process = recording->threads.items[stepping->stepper.cursor.thread].process;
    for (function_id id = 1; id < recording->functions.count; id++) {
        const struct function *row = &recording->functions.items[id];
        if (strcmp(lookup_function_name(recording, id), "main") == 0 &&
            lookup_mapping(recording, process, 0, row->module, row->address)) {
            struct path_goal goal = {.function = lookup_canonical(recording, id)};
            path_stepper_run(&stepping->stepper, 1, goal, true);
            return;
        }
    }
}

void step_panel_push(struct browser *browser, struct path_goal goal)
{
    struct scope *scope = &browser->scope;
    struct path_cursor cursor;
    if (browser_failed(browser, replay_require_path(scope->recording)) ||
        browser_failed(browser, scope_need_annotator(scope)) ||
        browser_failed(browser, scope_need_coverage(scope)) ||
        browser_failed(browser, path_cursor_open(&cursor, scope->recording, next_thread(scope, 0))))
        return;
    struct stepping *stepping = browser_push(browser, &step_panel);
    stepping->stepper = (struct path_stepper){cursor, scope->annotator, .interrupted = interrupted};
    stepping->code.heat = annotator_heat(scope->annotator);
    if (scope->coverage.problems.count)
        browser_say(browser, "%s", scope->coverage.problems.items[0]);
    if (goal.source || goal.function)
        find_goal(stepping, goal);
    else
        go_to_main(stepping);
    arrive(stepping);
}
