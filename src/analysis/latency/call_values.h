/* A timed call's arguments and result as text. Strings are quoted and escaped as in C. */
#pragma once

#include "analysis/latency/timed_calls.h"

struct call_values {
    struct named_value {
        char *name, *text;
    } arguments[TIMED_ARGUMENT_LIMIT];
    size_t count;
    bool has_more; /* arguments that were not kept */
    char *result;  /* or NULL */
};

void call_values_init(struct call_values *values, const struct recording *recording,
                      const struct timed_call *call);
void call_values_deinit(struct call_values *values);

/* (key=7, name="a") = 0, and how it ended if it did not return. The caller frees it. */
char *call_values_describe(const struct recording *recording, const struct timed_call *call);
