/*
 * The parts of the terminal browser. The browser draws the frame, moves the cursor, searches and
 * takes the keys that work everywhere; a panel says what its rows are. Tabs are made when they are
 * first shown and again after the scope changes. Other panels are pushed on top of them.
 */
#pragma once

#include "analysis/caveats.h"
#include "analysis/ending.h"
#include "view/tui/list.h"
#include "view/tui/path_stepper.h"
#include "view/tui/pen.h"
#include "view/tui/scope.h"

enum {
    BROWSER_TAB_LIMIT = 8
};

struct panel;

struct browser {
    struct terminal terminal;
    struct scope scope;
    caveat_vector caveats;
    struct ending ending;
    struct search search;
    struct progress progress; /* shown on the bottom line */
    uint64_t next_progress;

    VECTOR(const struct panel_type *) tab_types;
    struct panel *tabs[BROWSER_TAB_LIMIT];
    size_t tab;
    VECTOR(struct panel *) pushed;

    bool invert;
    bool stale;    /* the scope or `invert` changed, so the panels must be made again */
    char *message; /* until the next key */
};

/* Only `name`, `hints`, `size` and a way to draw are needed. */
struct panel_type {
    const char *name;
    const char *hints; /* for pen_hints() */
    size_t size;       /* of the structure that begins with a struct panel */
    bool starts_steps; /* the key that steps through a trace is worth a hint here */
    bool is_whole;     /* it counts what the command line chose, whatever that is narrowed to */
    bool (*applies)(const struct scope *scope);
    void (*init)(struct panel *panel); /* of a tab */
    void (*deinit)(struct panel *panel);

    void (*draw_heading)(struct panel *panel, struct pen *pen);
    void (*draw_row)(struct panel *panel, size_t row, struct pen *pen);
    /* Instead of the rows, or around panel_draw_rows(). */
    void (*draw)(struct panel *panel, int top, int height);

    /* Sees each key first, and tells whether it took it. */
    bool (*key)(struct panel *panel, int key);
    /* What a search looks at in a row. */
    const char *(*row_text)(struct panel *panel, size_t row);
    /* Instead of that: goes to the next match in a direction, 0 allowing the current one. */
    bool (*find)(struct panel *panel, int direction);
    /* For a list of functions, in place of `row_text` and `function`. */
    function_id (*row_function)(struct panel *panel, size_t row);
    /* The function at the cursor, or none. */
    function_id (*function)(struct panel *panel);
};

struct panel {
    const struct panel_type *type;
    struct browser *browser;
    struct list list;
};

extern const struct panel_type functions_panel, tree_panel, flame_panel, threads_panel, waits_panel,
    latency_panel, files_panel, info_panel;

/* Adds a zeroed panel on top, for the caller to fill in. */
void *browser_push(struct browser *browser, const struct panel_type *type);
/* Every panel is made again before it is next drawn. */
void browser_narrow(struct browser *browser, struct narrowing narrowing);
void browser_say(struct browser *browser, const char *format, ...) PRINTF_LIKE(2);
/* Shows and destroys an error, and tells whether there was one. */
bool browser_failed(struct browser *browser, struct error *error);

void panel_draw_rows(struct panel *panel, int top, int height);
/* A function's name, marked if the search finds it. Its module is at the right if it fits. */
void panel_draw_function(const struct panel *panel, struct pen *pen, function_id function,
                         const char *remark);
/* A count in a column that is wide enough for any, and that column's title. */
void panel_draw_count(const struct panel *panel, struct pen *pen, uint64_t count);
void panel_draw_count_title(const struct panel *panel, struct pen *pen, const char *title);

void help_panel_push(struct browser *browser);
void relatives_panel_push(struct browser *browser, function_id function);
void source_panel_push_function(struct browser *browser, function_id function);
void source_panel_push_file(struct browser *browser, const struct covered_file *file);
/* Steps through a trace, from where it first reaches a line or a function, or from its start. */
void step_panel_push(struct browser *browser, struct path_goal goal);

/* Whether the search matches a function's label or its whole name. */
bool panel_search_finds(const struct browser *browser, function_id function);
