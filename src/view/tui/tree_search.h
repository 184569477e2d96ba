/* What the call tree and the flame graph share: searching their nodes, and turning them over. */
#pragma once

#include "view/tui/panel.h"

/* The match that follows or precedes `from` when all matches are in order of falling total, so that
 * a search shows what matters first. With direction 0, the heaviest. 0 if nothing matches. */
uint32_t tree_search(struct browser *browser, uint32_t from, int direction);

/* Where to start: the heaviest node of the focus, or else the last that holds nearly everything. */
uint32_t tree_starting_node(const struct call_tree *tree, function_id focus);

/* Takes the key that inverts both. */
bool tree_invert_key(struct panel *panel, int key);

bool tree_applies(const struct scope *scope);
