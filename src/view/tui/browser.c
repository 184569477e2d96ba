#include "view/tui/browser.h"

#include "analysis/function_names.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/text/heading.h"
#include "view/tui/panel.h"
#include <inttypes.h>
#include <string.h>

static struct panel *panel_create(struct browser *browser, const struct panel_type *type)
{
    struct panel *panel = memory_allocate(1, type->size);
    *panel = (struct panel){.type = type, .browser = browser};
    return panel;
}

static void panel_destroy(struct panel *panel)
{
    if (panel && panel->type->deinit)
        panel->type->deinit(panel);
    free(panel);
}

void *browser_push(struct browser *browser, const struct panel_type *type)
{
    return *vector_push(&browser->pushed, panel_create(browser, type));
}

static void pop_down_to(struct browser *browser, size_t count)
{
    while (browser->pushed.count > count)
        panel_destroy(browser->pushed.items[--browser->pushed.count]);
}

static void drop_panels(struct browser *browser)
{
    pop_down_to(browser, 0);
    for (size_t tab = 0; tab < BROWSER_TAB_LIMIT; tab++)
        panel_destroy(TAKE(browser->tabs[tab]));
    browser->stale = false;
}

static struct panel *current_panel(struct browser *browser)
{
    if (browser->stale)
        drop_panels(browser);
    if (browser->pushed.count)
        return *vector_last(&browser->pushed);
    struct panel **tab = &browser->tabs[browser->tab];
    if (!*tab) {
        *tab = panel_create(browser, browser->tab_types.items[browser->tab]);
        (*tab)->type->init(*tab);
    }
    return *tab;
}

void browser_say(struct browser *browser, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(browser->message);
    browser->message = string_format_list(format, arguments);
    va_end(arguments);
}

bool browser_failed(struct browser *browser, struct error *error)
{
    if (error)
        browser_say(browser, "%s%s%s", error->message, error->remedy ? "; " : "",
                    error->remedy ?: "");
    return error_discard(error);
}

static struct browser *browser_of_progress(struct progress *progress)
{
    return (struct browser *)((char *)progress - offsetof(struct browser, progress));
}

static void show_progress(struct progress *progress, const char *activity, uint64_t done,
                          uint64_t total)
{
    struct browser *browser = browser_of_progress(progress);
    uint64_t now = clock_now();
    if (now < browser->next_progress)
        return;
    browser->next_progress = now + 100 * NS_PER_MS;
    struct pen pen = pen_at(&browser->terminal, LINES - 1);
    pen_printf(&pen, PAINT_BAR, " %s", activity);
    if (total)
        pen_printf(&pen, PAINT_BAR, " %.0f%%", percent_of(done, total));
    pen_finish(&pen, PAINT_BAR);
    refresh();
}

static void show_notice(struct progress *progress, const char *text)
{
    browser_say(browser_of_progress(progress), "%s", text);
}

static void draw_tabs(const struct browser *browser)
{
    struct pen pen = pen_at(&browser->terminal, 0);
    for (size_t tab = 0; tab < browser->tab_types.count; tab++) {
        pen.fill = tab == browser->tab ? PAINT_SELECTED : PAINT_PLAIN;
        pen_printf(&pen, PAINT_BAR_KEY, " %zu", tab + 1);
        pen_printf(&pen, PAINT_BAR, " %s ", browser->tab_types.items[tab]->name);
    }
    pen.fill = PAINT_PLAIN;
    pen_field(&pen, PAINT_BAR, pen_room(&pen) - (int)strlen("footfall "), "");
    pen_write(&pen, PAINT_BAR, "footfall");
    pen_finish(&pen, PAINT_BAR);
}

static void draw_crash(const struct browser *browser, int row)
{
    const struct ending *ending = &browser->ending;
    struct pen pen = pen_at(&browser->terminal, row);
    pen_printf(&pen, PAINT_HOT, " %s", ending->crashes.items[0].summary);
    if (ending->crash_count > 1)
        pen_printf(&pen, PAINT_HOT, ", and %s more", text_count(ending->crash_count - 1).text);
    pen_write(&pen, PAINT_DIM, "  see Info");
}

/* What is counted, what it has been narrowed to, and what it lacks. */
static void draw_scope(const struct browser *browser, const struct panel *panel, int row)
{
    const struct scope *scope = &browser->scope;
    const struct recording *recording = scope->recording;
    struct pen pen = pen_at(&browser->terminal, row);
    AUTO_FREE char *amount = heading_amount(scope->profile.count, recording_unit(recording));
    pen_printf(&pen, PAINT_BOLD, " %s", amount);
    if (scope_is_narrowed(scope))
        pen_printf(&pen, PAINT_DIM, " of %s", text_count(scope->whole.count).text);
    else
        pen_printf(&pen, PAINT_DIM, "  %s", recording_mode_name(recording->info.mode));
    if (scope_is_narrowed(scope) && panel->type->is_whole)
        pen_write(&pen, PAINT_WARM, "  (panel not narrowed)");
    if (scope->narrowing.thread) {
        const struct thread *thread = &recording->threads.items[scope->narrowing.thread];
        pen_printf(&pen, PAINT_ACCENT, "  thread: %s %u", recording_string(recording, thread->name),
                   thread->tid);
    }
    if (scope->narrowing.states)
        pen_printf(&pen, PAINT_ACCENT, "  only %s",
                   thread_state_name(__builtin_ctz(scope->narrowing.states)));
    if (scope->narrowing.call_count == 1)
        pen_printf(&pen, PAINT_BOLD, ", in call %" PRIu64,
                   timed_call_number(&scope->latency.calls, *scope->narrowing.calls));
    else if (scope->narrowing.calls)
        pen_printf(&pen, PAINT_BOLD, ", in %s timed calls",
                   text_count(scope->narrowing.call_count).text);
    if (scope->narrowing.focus)
        pen_printf(&pen, PAINT_ACCENT, "  focus: %s",
                   function_label(scope->recording, scope->narrowing.focus));
    if (browser->search.text[0] && !browser->search.typing)
        pen_printf(&pen, PAINT_ACCENT, "  /%s", browser->search.text);
    if (browser->caveats.count)
        pen_printf(&pen, PAINT_WARM, "  ! %s%s", browser->caveats.count > 1 ? "see Info: " : "",
                   browser->caveats.items[0]);
    const char *target = recording_string(recording, recording->info.target);
    pen_printf(&pen, PAINT_DIM, "  %s", *target ? target : scope->subject.name);
}

static void draw_footer(const struct browser *browser, const struct panel *panel)
{
    struct pen pen = pen_at(&browser->terminal, LINES - 1);
    if (browser->search.typing) {
        pen_printf(&pen, PAINT_BOLD, "/%s", browser->search.text);
        pen_write(&pen, PAINT_SELECTED, " ");
        pen_printf(&pen, PAINT_DIM, "  %s", browser->message ?: "");
    } else if (browser->message) {
        pen_printf(&pen, PAINT_WARNING, " %s", browser->message);
        pen_finish(&pen, PAINT_WARNING);
    } else {
        const char *always = browser->pushed.count ? "?=help,q=back" : "?=help,q=quit";
        struct pen own = pen_split(&pen, pen_room(&pen) - (int)strlen(always) - 3);
        const struct recording_info *info = &browser->scope.recording->info;
        if (panel->type->starts_steps && info->mode == MODE_TRACE &&
            !(info->flags & RECORDING_COUNTS_ONLY))
            pen_hints(&own, "t=step");
        if (info->mode == MODE_WALL && !browser->pushed.count)
            pen_hints(&own, "w=state");
        pen_hints(&own, panel->type->hints);
        pen_finish(&own, PAINT_BAR);
        pen_hints(&pen, always);
        pen_finish(&pen, PAINT_BAR);
    }
}

static void draw(struct browser *browser)
{
    struct panel *panel = current_panel(browser);
    attrset(A_NORMAL);
    erase();
    draw_tabs(browser);
    int top = 1;
    if (browser->ending.crash_count)
        draw_crash(browser, top++);
    draw_scope(browser, panel, top++);
    if (panel->type->draw_heading) {
        struct pen pen = pen_at(&browser->terminal, top++);
        pen.fill = PAINT_HEADING;
        panel->type->draw_heading(panel, &pen);
        pen_finish(&pen, PAINT_HEADING);
    }
    if (top < LINES - 1)
        (panel->type->draw ?: panel_draw_rows)(panel, top, LINES - 1 - top);
    draw_footer(browser, panel);
}

static bool row_is_found(struct panel *panel, size_t row)
{
    if (panel->type->row_function)
        return panel_search_finds(panel->browser, panel->type->row_function(panel, row));
    return search_matches(&panel->browser->search, panel->type->row_text(panel, row));
}

static function_id selected_function(struct panel *panel)
{
    if (panel->type->row_function && panel->list.count)
        return panel->type->row_function(panel, panel->list.cursor);
    return panel->type->function ? panel->type->function(panel) : 0;
}

static bool find_row(struct panel *panel, int direction)
{
    size_t count = panel->type->row_text || panel->type->row_function ? panel->list.count : 0;
    for (size_t tried = 0; tried < count; tried++) {
        size_t distance = tried + (direction != 0);
        size_t row = (panel->list.cursor + (direction < 0 ? count - distance : distance)) % count;
        if (row_is_found(panel, row)) {
            list_jump(&panel->list, row);
            return true;
        }
    }
    return false;
}

static void find(struct panel *panel, int direction)
{
    const char *text = panel->browser->search.text;
    if (*text && !(panel->type->find ?: find_row)(panel, direction))
        browser_say(panel->browser, "no match for %s", text);
}

void browser_narrow(struct browser *browser, struct narrowing narrowing)
{
    browser_failed(browser, scope_narrow(&browser->scope, narrowing));
    browser->stale = true;
}

static void show_tab(struct browser *browser, size_t tab)
{
    pop_down_to(browser, 0);
    browser->tab = tab % browser->tab_types.count;
}

/* The keys that act on the function at the cursor. */
static void function_key(struct browser *browser, struct panel *panel, int key)
{
    function_id function = selected_function(panel);
    struct narrowing narrowing = browser->scope.narrowing;
    if (key == 't') {
        step_panel_push(browser, (struct path_goal){.function = function});
    } else if (!function) {
        return;
    } else if (key == 'c') {
        relatives_panel_push(browser, function);
    } else if (key == 'f') {
        narrowing.focus = narrowing.focus == function ? 0 : function;
        browser_narrow(browser, narrowing);
    } else if (key == KEY_RETURN || key == 's') {
        source_panel_push_function(browser, function);
    }
}

/* Undoes one thing at a time: the panel on top, the search, the narrowing. */
static void go_back(struct browser *browser)
{
    if (browser->pushed.count)
        pop_down_to(browser, browser->pushed.count - 1);
    else if (browser->search.text[0])
        browser->search = (struct search){0};
    else if (scope_is_narrowed(&browser->scope))
        browser_narrow(browser, (struct narrowing){0});
}

static void common_key(struct browser *browser, struct panel *panel, int key)
{
    size_t tabs = browser->tab_types.count;
    struct narrowing narrowing = browser->scope.narrowing;
    if (key >= '1' && key < '1' + (int)tabs) {
        show_tab(browser, (size_t)(key - '1'));
    } else if (key == '\t' || key == KEY_OF(KEY_BTAB)) {
        show_tab(browser, browser->tab + (key == '\t' ? 1 : tabs - 1));
    } else if (key == '/') {
        browser->search = (struct search){.typing = true};
    } else if (key == 'n' || key == 'N') {
        find(panel, key == 'n' ? 1 : -1);
    } else if (key == '?' || key == KEY_OF(KEY_F(1))) {
        help_panel_push(browser);
    } else if (key == 'w' && browser->scope.recording->info.mode == MODE_WALL) {
        narrowing.states = (narrowing.states << 1 ?: 1) & ((1 << STATE_COUNT) - 1);
        browser_narrow(browser, narrowing);
    } else if (key == KEY_ESCAPE || key == KEY_ERASE || key == 'q') {
        go_back(browser);
    } else {
        function_key(browser, panel, key);
    }
}

/* False when it is time to leave. */
static bool take_key(struct browser *browser, int key)
{
    struct panel *panel = current_panel(browser);
    if (key == KEY_NONE || key == KEY_OF(KEY_RESIZE))
        return true;
    free(TAKE(browser->message));
    browser->next_progress = clock_now() + 100 * NS_PER_MS;
    if (browser->search.typing && key != KEY_CLOSED) {
        search_key(&browser->search, key);
        find(panel, 0);
        return true;
    }
    if (key == KEY_CLOSED || key == 'Q' || (key == 'q' && !browser->pushed.count))
        return false;
    key = terminal_arrow_of(key);
    if (!(panel->type->key && panel->type->key(panel, key)) && !list_key(&panel->list, key))
        common_key(browser, panel, key);
    return true;
}

static void browser_deinit(struct browser *browser)
{
    terminal_close(&browser->terminal);
    drop_panels(browser);
    vector_deinit(&browser->pushed);
    vector_deinit(&browser->tab_types);
    scope_deinit(&browser->scope);
    caveats_deinit(&browser->caveats);
    ending_deinit(&browser->ending);
    free(browser->message);
}

struct error *browser_run(const struct subject *subject)
{
    static const struct panel_type *const types[] = {&functions_panel, &tree_panel,  &flame_panel,
                                                     &threads_panel,   &waits_panel, &latency_panel,
                                                     &files_panel,     &info_panel};
    AUTO(browser_deinit) struct browser browser = {.progress = {show_progress, show_notice}};
    TRY(scope_init(&browser.scope, subject));
    browser.scope.subject.progress = &browser.progress;
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (!types[i]->applies || types[i]->applies(&browser.scope))
            vector_push(&browser.tab_types, types[i]);
    }
    caveats_collect(subject->recording, &browser.caveats);
    ending_find(subject->recording, &browser.ending);
    progress_end(subject->progress);
    AUTO_CLOSE int device = -1;
    TRY(terminal_find_device(&device));
    TRY(terminal_open(&browser.terminal, device));
    do
        draw(&browser);
    while (take_key(&browser, terminal_read_key(&browser.terminal, -1)));
    return NULL;
}
