/* Follows the statements of a function's body, to learn which test each line depends on. */
#pragma once

#include "binary/outline/outline.h"
#include "binary/outline/tokens.h"

/* Adds the guards, lines and calls of the function that is named on `first_line` and whose body
 * opens at token `body`. Functions must come in order, and none may lie in an earlier one. */
void statements_outline(const struct tokens *tokens, uint32_t first_line, size_t body,
                        struct outline *outline);
