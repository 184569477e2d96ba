/*
 * JsonSlabs (.jslb), the Firefox Profiler's binary container: a table of slabs, each JSON or a list
 * of numbers. In JSON, {"$s": N} stands for slab N.
 */
#pragma once

#include "formats/json_file.h"

bool slabs_recognise(const uint8_t *bytes, size_t size);

/* Gives the JSON that the file stands for. For a json_auto_t variable. */
MUST_CHECK struct error *slabs_parse(const struct import_request *request, json_t **root);
