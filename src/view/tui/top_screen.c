#include "view/tui/top_screen.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "view/tui/pen.h"
#include <string.h>

enum {
    BAR_WIDTH = 10,
    HEADER_ROWS = 4
};

static const char *const key_names[LIVE_KEY_COUNT] = {"Function", "Module", "Thread"};

struct shown_row {
    const struct live_row *row;
    const struct live_sums *sums;
    uint64_t rank;
};

typedef VECTOR(struct shown_row) shown_vector;

void top_screen_deinit(struct top_screen *screen)
{
    terminal_close(&screen->terminal);
    live_table_deinit(&screen->table);
    free(screen->title);
    free(screen->notice);
}

static const struct live_sums *sums_of(const struct top_screen *screen, const struct live_row *row)
{
    return screen->since_start ? &row->ever : &row->recent;
}

static int compare_shown(const void *first, const void *second)
{
    const struct shown_row *a = first, *b = second;
    return COMPARE(b->rank, a->rank)
               ?: COMPARE(b->sums->total, a->sums->total) ?: strcmp(a->row->name, b->row->name);
}

static void choose_rows(const struct top_screen *screen, shown_vector *shown)
{
    const struct search *search = &screen->search;
    vector_for_each(row, &screen->table.by_key[screen->key].rows) {
        const struct live_sums *sums = sums_of(screen, row);
        if (sums->total && (!search->text[0] || search_matches(search, row->name) ||
                            search_matches(search, row->detail)))
            vector_push(shown,
                        (struct shown_row){row, sums, screen->by_total ? sums->total : sums->self});
    }
    vector_sort(shown, compare_shown);
}

/* "4,995 samples in the last 5.0 s". The caller frees it. */
static char *describe(const struct top_screen *screen)
{
    const struct live_table *table = &screen->table;
    uint64_t count = sums_of(screen, &table->all)->self;
    uint64_t duration = screen->since_start ? table->whole_duration : table->recent_duration;
    return string_format("%s %s sample%s in %s%.1f s", text_count(count).text,
                         recording_mode_name(screen->mode), text_plural(count),
                         screen->since_start ? "" : "the last ", clock_seconds(duration));
}

/* A bar that is divided among the states. */
static void draw_states(struct pen *pen, int width, const struct live_sums *sums, uint64_t whole)
{
    static const char *const glyphs[STATE_COUNT][2] = {{"█", "#"}, {"▒", "+"}, {"░", "-"}};
    struct pen bar = pen_split(pen, width);
    uint64_t sum = 0;
    for (int state = 0, drawn = 0; state < STATE_COUNT; state++) {
        sum += sums->by_state[state];
        for (; drawn < (int)(percent_of(sum, whole) * width / 100 + 0.5); drawn++)
            pen_write(&bar, PAINT_RUNNING + state,
                      pen_glyph(pen, glyphs[state][0], glyphs[state][1]));
    }
}

static void draw_header(const struct top_screen *screen)
{
    const struct live_sums *all = sums_of(screen, &screen->table.all);
    struct pen pen = pen_at(&screen->terminal, 0);
    pen_write(&pen, PAINT_BAR_KEY, " footfall top ");
    pen_printf(&pen, PAINT_BAR, " %s", screen->title);
    pen_finish(&pen, PAINT_BAR);

    pen = pen_at(&screen->terminal, 1);
    AUTO_FREE char *description = describe(screen);
    pen_printf(&pen, PAINT_BOLD, " %s ", description);
    if (screen->paused)
        pen_write(&pen, PAINT_SELECTED, " paused ");
    if (screen->lost || screen->cut)
        pen_printf(&pen, PAINT_WARNING, " so far %s lost, %s cut ", text_count(screen->lost).text,
                   text_count(screen->cut).text);

    pen = pen_at(&screen->terminal, 2);
    for (int state = 0; screen->mode == MODE_WALL && state < STATE_COUNT; state++)
        pen_printf(&pen, PAINT_RUNNING + state, " %.1f%% %s ",
                   percent_of(all->by_state[state], all->self), thread_state_name(state));
    pen_printf(&pen, PAINT_DIM, " %s", screen->notice ?: "");

    pen = pen_at(&screen->terminal, 3);
    const char *mark = pen_glyph(&pen, "▾", "v");
    pen_printf(&pen, PAINT_HEADING, "  Self%s%*s  Total%s %s", screen->by_total ? " " : mark,
               BAR_WIDTH, "", screen->by_total ? mark : " ", key_names[screen->key]);
    pen_finish(&pen, PAINT_HEADING);
}

static void draw_rows(struct top_screen *screen, int height)
{
    AUTO(vector_deinit) shown_vector shown = {0};
    choose_rows(screen, &shown);
    uint64_t whole = sums_of(screen, &screen->table.all)->self;
    uint64_t most = 0;
    vector_for_each(row, &shown)
        most = MAX(most, row->sums->self);
    struct list *list = &screen->list; /* its cursor is the first row in sight */
    list->height = height;
    list->count = shown.count;
    list->cursor = MIN(list->cursor, shown.count - MIN(shown.count, (size_t)height));
    for (int line = 0; line < height && list->cursor + (size_t)line < shown.count; line++) {
        const struct shown_row *row = &shown.items[list->cursor + (size_t)line];
        struct pen pen = pen_at(&screen->terminal, HEADER_ROWS + line);
        pen_percent(&pen, row->sums->self, whole);
        if (screen->mode == MODE_WALL)
            draw_states(&pen, BAR_WIDTH, row->sums, most);
        else
            pen_bar(&pen, PAINT_RUNNING, BAR_WIDTH, row->sums->self, most);
        pen_write(&pen, PAINT_PLAIN, " ");
        pen_percent(&pen, row->sums->total, whole);
        pen_printf(&pen, PAINT_PLAIN, " %s", row->row->name);
        pen_aside(&pen, row->row->detail);
    }
}

static void draw_help(const struct top_screen *screen)
{
    static const char *const lines[][2] = {
        {"arrows, j k", "scroll"},
        {"o", "order by self or by total"},
        {"b", "by function, module or thread"},
        {"/", "only the rows that hold some text; Esc shows all"},
        {"a", "all since the start, or only the last five updates"},
        {"z", "start again from zero"},
        {"Space", "hold the screen still; sampling goes on"},
        {"q", "quit"},
    };
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        struct pen pen = pen_at(&screen->terminal, HEADER_ROWS + (int)i);
        pen_printf(&pen, PAINT_ACCENT, " %-14s", lines[i][0]);
        pen_write(&pen, PAINT_PLAIN, lines[i][1]);
    }
}

void top_screen_draw(struct top_screen *screen)
{
    attrset(A_NORMAL);
    erase();
    draw_header(screen);
    if (screen->helping)
        draw_help(screen);
    else
        draw_rows(screen, MAX(LINES - HEADER_ROWS - 1, 0));
    struct pen pen = pen_at(&screen->terminal, LINES - 1);
    if (screen->search.typing || screen->search.text[0])
        pen_printf(&pen, PAINT_SELECTED, "/%s ", screen->search.text);
    if (!screen->search.typing)
        pen_hints(&pen, "q=quit,?=help,o=order,b=by,/=filter,a=all time,z=zero,Space=pause");
    pen_finish(&pen, PAINT_BAR);
}

bool top_screen_key(struct top_screen *screen, int key)
{
    bool was_helping = screen->helping;
    screen->helping &= key == KEY_OF(KEY_RESIZE);
    if (key == KEY_CLOSED || (key == 'q' && !screen->search.typing && !was_helping))
        return false;
    if (screen->search.typing || key == KEY_ESCAPE)
        search_key(&screen->search, key);
    else if (key == '/')
        screen->search = (struct search){.typing = true};
    else if (key == 'o')
        screen->by_total = !screen->by_total;
    else if (key == 'b')
        screen->key = (screen->key + 1) % LIVE_KEY_COUNT;
    else if (key == 'a')
        screen->since_start = !screen->since_start;
    else if (key == 'z')
        live_table_deinit(&screen->table);
    else if (key == ' ')
        screen->paused = !screen->paused;
    else if (key == '?')
        screen->helping = !was_helping;
    else
        list_key(&screen->list, terminal_arrow_of(key));
    return true;
}

void top_screen_print(const struct top_screen *screen, FILE *output, size_t rows)
{
    AUTO(vector_deinit) shown_vector shown = {0};
    choose_rows(screen, &shown);
    uint64_t whole = sums_of(screen, &screen->table.all)->self;
    AUTO_FREE char *description = describe(screen);
    fputs(description, output);
    if (screen->lost || screen->cut)
        fprintf(output, "; so far %s lost, %s cut", text_count(screen->lost).text,
                text_count(screen->cut).text);
    fprintf(output, "\n  Self  Total  %s\n", key_names[screen->key]);
    for (size_t i = 0; i < MIN(rows, shown.count); i++) {
        const struct shown_row *row = &shown.items[i];
        fprintf(output, "%5.1f%% %5.1f%%  ", percent_of(row->sums->self, whole),
                percent_of(row->sums->total, whole));
        text_print_visible(output, row->row->name);
        fputs(*row->row->detail ? "  " : "", output);
        text_print_visible(output, row->row->detail);
        putc('\n', output);
    }
    fflush(output);
}
