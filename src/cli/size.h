/* Sizes on the command line. */
#pragma once

#include "base/error.h"

/* 500k, 20M, 1.5GB: in powers of 1000, as footfall prints sizes. 20MiB is in powers of 1024. */
MUST_CHECK struct error *size_parse(const char *option, const char *text, uint64_t *size);
