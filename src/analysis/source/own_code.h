/* Tells the user's own code from the system's, and applies --include and --exclude. */
#pragma once

#include "analysis/subject.h"

/* False for what the distribution installed, the vDSO, the kernel and code without a file. */
bool own_code_has_module(const struct recording *recording, module_id module);

/* Whether the options let a source file in. `by_default` is the answer without --include. */
bool own_code_accepts(const struct source_options *options, const char *path, bool by_default);

/* False for the headers and sources of the system and of language runtimes. */
bool own_code_has_source(const char *path);
