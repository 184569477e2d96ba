/*
 * What views call a function. Each of these takes any of its rows, and gives text that lasts as
 * long as the recording. No two functions of one module have the same label, in any view.
 */
#pragma once

#include "recording/model/recording.h"
#include <regex.h>

/* Whole, but without a compiler's suffix such as .part.0. For JSON, which gives the file apart. */
const char *function_name(struct recording *recording, function_id function);

/* Whole, with what tells it from another of that name: "helper (b.c)". For exports. */
const char *function_full_label(struct recording *recording, function_id function);

/* With only as much of its templates, parameters and path as tells it from the others. */
const char *function_short_label(struct recording *recording, function_id function);

/* For text: the short label, or with --full-names the full one. */
static inline const char *function_label(struct recording *recording, function_id function)
{
    return (recording->full_names ? function_full_label : function_short_label)(recording,
                                                                                function);
}

/* For an offset in one copy: the label with that copy's suffix, as in parse.cold. */
const char *function_copy_label(struct recording *recording, function_id function);

/* Whether an expression matches the name, with or without its suffix, or the short label. */
bool function_matches(struct recording *recording, function_id function, const regex_t *pattern);

/* Whether a user means this function by a name: mangled, whole, without parameters, or a label. */
bool function_is_called(struct recording *recording, function_id function, const char *wanted);

/* A module's file name, with as many folders as tell it from the others. */
const char *module_label(struct recording *recording, module_id module);
