/* What `top` shows: on the full screen, or as plain tables where there is no terminal. */
#pragma once

#include "view/tui/list.h"
#include "view/tui/live_table.h"
#include "view/tui/terminal.h"

struct top_screen {
    struct terminal terminal;
    struct live_table table;
    enum recording_mode mode;
    char *title;  /* the target */
    char *notice; /* the latest that the capture gave, or NULL */
    uint64_t lost, cut;

    enum live_key key;
    bool by_total, since_start, paused, helping;
    struct search search;
    struct list list;
};

void top_screen_deinit(struct top_screen *screen);

void top_screen_draw(struct top_screen *screen);
/* False when the user wants to leave. */
bool top_screen_key(struct top_screen *screen, int key);

void top_screen_print(const struct top_screen *screen, FILE *output, size_t rows);
