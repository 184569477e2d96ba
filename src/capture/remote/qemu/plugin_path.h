/* Finds footfall's plugin for QEMU, relative to the running program. */
#pragma once

#include "base/error.h"

/* The caller frees the path. */
MUST_CHECK struct error *plugin_path_find(char **path);
