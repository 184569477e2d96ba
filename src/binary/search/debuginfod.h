/* Fetches debug files from the servers that DEBUGINFOD_URLS names. Without it, nothing is asked. */
#pragma once

#include "base/error.h"
#include "base/progress.h"

struct debuginfod;

/* NULL unless DEBUGINFOD_URLS names a server. */
const char *debuginfod_servers(void);

MUST_CHECK struct error *debuginfod_create(struct progress *progress, struct debuginfod **client);
void debuginfod_destroy(struct debuginfod *client);

/* The path of the file in the local cache, which the caller frees; NULL if no server has it, or
 * once the time for fetching is used up. `name` is for messages. */
char *debuginfod_fetch(struct debuginfod *client, const char *build_id, const char *name);
