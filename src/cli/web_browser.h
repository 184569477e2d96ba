/* Shows a file in the user's web browser. */
#pragma once

#include "base/error.h"

/* $BROWSER is a list of commands with colons between them, in which %s stands for the address.
 * Without it, xdg-open is used where there is a desktop. No shell is involved. */
MUST_CHECK struct error *web_browser_open(const char *path);
