/* Blocked time by cause. A cause opens into who is to blame and where threads waited for it, and
 * each such place into its stack. */
#include "analysis/wait_frames.h"
#include "base/text.h"
#include "recording/model/lookup.h"
#include "view/tui/panel.h"
#include "view/wait_notes.h"

enum {
    OPEN_AT_FIRST = 3, /* causes */
    MOST_CHAINS = 10,
};

struct row {
    char *text;
    int depth;
    const struct wait *wait; /* that the row opens, or NULL */
    frame_id site;           /* that it names, or none */
    uint64_t weight;
    size_t threads;
    bool is_dim;
};

struct waits_tab {
    struct panel panel;
    struct waits waits;
    struct map open; /* the addresses of waits */
    VECTOR(struct row) rows;
};

static const struct subject *subject_of(const struct waits_tab *tab)
{
    return &tab->panel.browser->scope.subject;
}

static void add_row(struct waits_tab *tab, struct buffer *text, struct row row)
{
    row.text = buffer_take_string(text);
    vector_push(&tab->rows, row);
}

/* Tells whether it is open. */
static bool add_wait(struct waits_tab *tab, struct buffer *text, const struct wait *wait, int depth)
{
    const struct subject *subject = subject_of(tab);
    AUTO(wait_notes_deinit) wait_note_vector notes = {0};
    frame_id site = wait_frames_site(subject->recording, wait->stack, subject->filter->no_inline);
    add_row(tab, text,
            (struct row){NULL, depth, wait, site, wait->weight, wait->threads.count,
                         wait_is_idle(wait)});
    if (!map_find(&tab->open, (uintptr_t)wait))
        return false;
    wait_notes_collect(subject, wait, &notes);
    vector_for_each(note, &notes) {
        buffer_append_string(text, note->text);
        add_row(tab, text,
                (struct row){.depth = depth + 1, .site = note->site, .weight = note->weight});
    }
    return true;
}

static void add_place(struct waits_tab *tab, const struct wait *wait)
{
    const struct subject *subject = subject_of(tab);
    struct buffer text = {0};
    AUTO(vector_deinit) u32_vector frames = {0};
    wait_notes_append_place(subject, wait->stack, &text);
    buffer_append_string(&text, text.size ? ": " : MARKER_NOT_OBSERVED ": ");
    wait_notes_append_threads(subject->recording, wait, &text);
    if (!add_wait(tab, &text, wait, 1))
        return;
    wait_frames_list(subject->recording, wait->stack, subject->filter->no_inline, &frames);
    wait_frames_fold(subject->recording, &frames);
    for (size_t i = frames.count; i--;) {
        wait_notes_append_site(subject->recording, frames.items[i], &text);
        add_row(tab, &text, (struct row){.depth = 2, .site = frames.items[i]});
    }
}

static void add_chains(struct waits_tab *tab)
{
    struct buffer text = {0};
    for (size_t i = 0; i < MIN(tab->waits.chains.count, MOST_CHAINS); i++) {
        const struct wait_chain *chain = &tab->waits.chains.items[i];
        for (size_t step = 0; step < chain->steps.count; step++) {
            wait_notes_append_step(subject_of(tab)->recording, chain, step, &text);
            add_row(tab, &text,
                    (struct row){.depth = step > 0,
                                 .site = chain->steps.items[step].place.site,
                                 .weight = step ? 0 : chain->weight,
                                 .is_dim = wait_chain_is_idle(chain)});
        }
    }
}

static void clear_rows(struct waits_tab *tab)
{
    while (tab->rows.count)
        free(tab->rows.items[--tab->rows.count].text);
}

static void list_rows(struct waits_tab *tab)
{
    struct buffer text = {0};
    clear_rows(tab);
    vector_for_each(cause, &tab->waits.by_cause) {
        buffer_append_string(&text, wait_notes_cause(subject_of(tab)->recording, cause->cause));
        if (add_wait(tab, &text, cause, 0))
            vector_for_each(wait, &tab->waits.by_stack)
                if (wait->cause == cause->cause)
                    add_place(tab, wait);
    }
    add_chains(tab);
    tab->panel.list.count = tab->rows.count;
}

static bool applies(const struct scope *scope)
{
    return scope->recording->totals.by_state[STATE_BLOCKED];
}

static void init(struct panel *panel)
{
    struct waits_tab *tab = (struct waits_tab *)panel;
    waits_compute(subject_of(tab)->recording, subject_of(tab)->filter, KERNEL_FRAMES_NONE,
                  &tab->waits);
    for (size_t i = 0; i < MIN(tab->waits.by_cause.count, OPEN_AT_FIRST); i++)
        map_at(&tab->open, (uintptr_t)&tab->waits.by_cause.items[i]);
    list_rows(tab);
}

static void deinit(struct panel *panel)
{
    struct waits_tab *tab = (struct waits_tab *)panel;
    clear_rows(tab);
    vector_deinit(&tab->rows);
    map_deinit(&tab->open);
    waits_deinit(&tab->waits);
}

static bool key(struct panel *panel, int key)
{
    struct waits_tab *tab = (struct waits_tab *)panel;
    const struct row *row = tab->rows.count ? &tab->rows.items[panel->list.cursor] : NULL;
    if (!row || !row->wait || (key != ' ' && (key != KEY_RETURN || row->site)))
        return false;
    if (!map_remove(&tab->open, (uintptr_t)row->wait))
        map_at(&tab->open, (uintptr_t)row->wait);
    list_rows(tab);
    return true;
}

static void draw_heading(struct panel *panel, struct pen *pen)
{
    pen_write(pen, PAINT_PLAIN, " Share   Blocked Threads  Cause, who is to blame, and where");
}

static void draw_row(struct panel *panel, size_t index, struct pen *pen)
{
    const struct waits_tab *tab = (struct waits_tab *)panel;
    const struct row *row = &tab->rows.items[index];
    enum paint paint = row->is_dim ? PAINT_DIM : PAINT_PLAIN;
    pen_percent(pen, row->weight, tab->waits.weight);
    pen_printf(pen, paint, "%9s %7s  %*s", row->weight ? text_duration(row->weight).text : "",
               row->threads ? text_count(row->threads).text : "", 2 * row->depth, "");
    pen_write(pen, PAINT_DIM,
              !row->wait                                   ? "  "
              : map_find(&tab->open, (uintptr_t)row->wait) ? pen_glyph(pen, "▾ ", "- ")
                                                           : pen_glyph(pen, "▸ ", "+ "));
    pen_write(pen, search_matches(&panel->browser->search, row->text) ? PAINT_MATCH : paint,
              row->text);
}

static const char *row_text(struct panel *panel, size_t index)
{
    return ((struct waits_tab *)panel)->rows.items[index].text;
}

static function_id function(struct panel *panel)
{
    const struct waits_tab *tab = (struct waits_tab *)panel;
    struct recording *recording = panel->browser->scope.recording;
    frame_id site = tab->rows.count ? tab->rows.items[panel->list.cursor].site : 0;
    return site ? lookup_canonical(recording, recording->frames.items[site].function) : 0;
}

const struct panel_type waits_panel = {
    .name = "Waits",
    .hints = "Space=open or close,Enter=source,c=callers,/=search",
    .size = sizeof(struct waits_tab),
    .is_whole = true,
    .applies = applies,
    .init = init,
    .deinit = deinit,
    .draw_heading = draw_heading,
    .draw_row = draw_row,
    .key = key,
    .row_text = row_text,
    .function = function,
};
