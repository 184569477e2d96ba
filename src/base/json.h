/*
 * Writes JSON as it goes, so that output of any size needs no tree in memory. Strings may hold any
 * bytes: invalid UTF-8 becomes U+FFFD, and `<` is escaped so that the text is safe inside a page.
 * `key` is NULL for the items of an array and for the outermost value.
 */
#pragma once

#include "base/common.h"
#include <stdio.h>

struct json_writer {
    FILE *output;
    unsigned depth;
    bool needs_comma;
};

void json_begin_object(struct json_writer *json, const char *key);
void json_end_object(struct json_writer *json);
void json_begin_array(struct json_writer *json, const char *key);
void json_end_array(struct json_writer *json);

void json_put_string(struct json_writer *json, const char *key, const char *value); /* or NULL */
/* With control characters and invalid bytes spelled out, as the text views do. */
void json_put_visible(struct json_writer *json, const char *key, const char *text);
void json_put_unsigned(struct json_writer *json, const char *key, uint64_t value);
void json_put_signed(struct json_writer *json, const char *key, int64_t value);
void json_put_double(struct json_writer *json, const char *key, double value);
void json_put_bool(struct json_writer *json, const char *key, bool value);
void json_put_null(struct json_writer *json, const char *key);
/* As the string "0x...", since many readers round numbers above 2^53. */
void json_put_address(struct json_writer *json, const char *key, uint64_t address);
