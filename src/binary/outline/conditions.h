/* Finds the parts of a file that are compiled only under a condition. */
#pragma once

#include "binary/outline/outline.h"
#include "binary/outline/tokens.h"

/* Adds each arm of an #if, and each item under #[cfg]. Include guards are no conditions. */
void conditions_outline(const struct tokens *tokens, struct outline *outline);
