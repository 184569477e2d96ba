/* Each thread's share, and what it did over time. Enter narrows every panel to one. */
#include "analysis/moments.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/tui/panel.h"

enum {
    SLICES = 512,
    NAME_WIDTH = 16
};

/* The share of each slice of the recording that a thread spent in each state. */
struct activity {
    float shares[SLICES][STATE_COUNT];
};

struct threads {
    struct panel panel;
    struct breakdown breakdown;
    struct map activities; /* by thread */
    uint64_t duration;
};

static void add_activity(struct activity *activity, enum thread_state state, double from, double to)
{
    for (int slice = (int)MIN(from, SLICES); slice < SLICES && slice < to; slice++)
        activity->shares[slice][state] += (float)(MIN(to, slice + 1) - MAX(from, slice));
}

static void collect_activities(struct threads *threads)
{
    struct browser *browser = threads->panel.browser;
    AUTO(moments_deinit) struct moments moments = {0};
    if (browser_failed(browser, moments_collect(&browser->scope.subject, &moments)) ||
        !moments.has_times)
        return;
    threads->duration = moments.duration;
    double scale = (double)SLICES / (double)moments.duration;
    vector_for_each(moment, &moments.rows) {
        struct map_entry *entry = map_at(&threads->activities, moment->thread);
        if (!entry->pointer)
            entry->pointer = MEMORY_NEW(struct activity);
        double from = (double)moment->time * scale;
        double length = moment->span ? (double)moment->span * scale : 1;
        add_activity(entry->pointer, moment->state, from, from + length);
    }
}

static int compare_rows(const void *first, const void *second)
{
    const struct breakdown_row *a = first, *b = second;
    return COMPARE(b->by_state[STATE_RUNNING], a->by_state[STATE_RUNNING])
               ?: COMPARE(b->self, a->self) ?: COMPARE(a->id, b->id);
}

static void init(struct panel *panel)
{
    struct threads *threads = (struct threads *)panel;
    const struct scope *scope = &panel->browser->scope;
    breakdown_of_profile(&scope->whole, BY_THREAD, &threads->breakdown);
    vector_sort(&threads->breakdown.rows, compare_rows);
    collect_activities(threads);
    panel->list.count = threads->breakdown.rows.count;
    for (size_t row = 0; row < panel->list.count; row++) {
        if (threads->breakdown.rows.items[row].id == scope->narrowing.thread)
            panel->list.cursor = row;
    }
}

static void deinit(struct panel *panel)
{
    struct threads *threads = (struct threads *)panel;
    map_for_each(entry, &threads->activities)
        free(entry->pointer);
    map_deinit(&threads->activities);
    breakdown_deinit(&threads->breakdown);
}

static bool key(struct panel *panel, int key)
{
    struct browser *browser = panel->browser;
    if ((key != KEY_RETURN && key != 'f') || !panel->list.count)
        return false;
    struct narrowing narrowing = browser->scope.narrowing;
    thread_id thread = ((struct threads *)panel)->breakdown.rows.items[panel->list.cursor].id;
    narrowing.thread = narrowing.thread == thread ? 0 : thread;
    browser_narrow(browser, narrowing);
    browser->search = (struct search){0};
    if (narrowing.thread)
        browser->tab = 0;
    return true;
}

/* Height is the share that was spent running; a thread that mostly waited gets a line instead. */
static void draw_activity(struct pen *pen, const struct activity *activity)
{
    static const char *const heights[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const plain_heights[] = {".", ".", "o", "o", "o", "#", "#", "#"};
    for (int width = MIN(pen_room(pen), SLICES), column = 0; column < width; column++) {
        int first = column * SLICES / width, end = (column + 1) * SLICES / width;
        float shares[STATE_COUNT] = {0};
        for (int slice = first; slice < end; slice++) {
            for (int state = 0; state < STATE_COUNT; state++)
                shares[state] += activity->shares[slice][state] / (float)(end - first);
        }
        int height = (int)MIN(shares[STATE_RUNNING] * 8, 7);
        if (shares[STATE_RUNNABLE] > MAX(shares[STATE_RUNNING], shares[STATE_BLOCKED]))
            pen_write(pen, PAINT_RUNNABLE, pen_glyph(pen, "▒", "+"));
        else if (shares[STATE_BLOCKED] > 8 * shares[STATE_RUNNING])
            pen_write(pen, PAINT_BLOCKED, pen_glyph(pen, "─", "-"));
        else if (shares[STATE_RUNNING] > 0)
            pen_write(pen, PAINT_RUNNING, pen_glyph(pen, heights[height], plain_heights[height]));
        else
            pen_write(pen, PAINT_PLAIN, " ");
    }
}

static void draw_heading(struct panel *panel, struct pen *pen)
{
    const struct recording *recording = panel->browser->scope.recording;
    pen_printf(pen, PAINT_PLAIN, " %-*s     TID ", NAME_WIDTH, "Thread");
    if (recording->info.mode == MODE_WALL) {
        pen_printf(pen, PAINT_PLAIN, " %sRun %sQueue %sBlock ", pen_glyph(pen, "█ ", "# "),
                   pen_glyph(pen, "▒", "+"), pen_glyph(pen, "─", "-"));
    } else {
        pen_write(pen, PAINT_PLAIN, " Share ");
        panel_draw_count_title(panel, pen, NULL);
    }
    uint64_t duration = ((struct threads *)panel)->duration;
    if (duration)
        pen_printf(pen, PAINT_PLAIN, " 0%*s", MAX(pen_room(pen) - 2, 0),
                   text_duration(duration).text);
}

static const char *row_text(struct panel *panel, size_t index)
{
    const struct recording *recording = panel->browser->scope.recording;
    thread_id thread = ((struct threads *)panel)->breakdown.rows.items[index].id;
    return recording_string(recording, recording->threads.items[thread].name);
}

static void draw_row(struct panel *panel, size_t index, struct pen *pen)
{
    const struct threads *threads = (struct threads *)panel;
    const struct scope *scope = &panel->browser->scope;
    const struct breakdown_row *row = &threads->breakdown.rows.items[index];
    const char *name = row_text(panel, index);
    pen_write(pen, PAINT_ACCENT, row->id && row->id == scope->narrowing.thread ? "*" : " ");
    pen_field(pen, search_matches(&panel->browser->search, name) ? PAINT_MATCH : PAINT_PLAIN,
              NAME_WIDTH, name);
    pen_printf(pen, PAINT_DIM, " %7u ", scope->recording->threads.items[row->id].tid);
    if (scope->recording->info.mode == MODE_WALL) {
        for (int state = 0; state < STATE_COUNT; state++)
            pen_printf(pen, row->by_state[state] ? PAINT_RUNNING + state : PAINT_DIM, "%6s ",
                       text_percent(percent_of(row->by_state[state], row->self), 1).text);
    } else {
        pen_percent(pen, row->self, threads->breakdown.count);
        panel_draw_count(panel, pen, row->self);
    }
    pen_write(pen, PAINT_PLAIN, " ");
    pen->fill = PAINT_PLAIN;
    const struct activity *activity = map_pointer(&threads->activities, row->id);
    if (activity)
        draw_activity(pen, activity);
    else
        pen_bar(pen, PAINT_RUNNING, pen_room(pen), row->self, threads->breakdown.count);
}

const struct panel_type threads_panel = {
    .name = "Threads",
    .hints = "Enter=only this thread,Esc=all threads,/=search",
    .is_whole = true,
    .size = sizeof(struct threads),
    .init = init,
    .deinit = deinit,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .key = key,
    .row_text = row_text,
};
