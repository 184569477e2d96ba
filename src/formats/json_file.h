/* What the formats that are JSON share. The getters accept NULL and values of the wrong type. */
#pragma once

#include "base/json.h"
#include "formats/importer.h"
#include <jansson.h>

enum {
    JSON_FILE_LIMIT = 256 << 20
}; /* it is parsed whole, into ten times as much memory */

/* Whether the text begins as JSON does, and has `signature` somewhere. */
bool json_file_has(const uint8_t *bytes, size_t size, const char *signature);

/* For a json_auto_t variable. */
MUST_CHECK struct error *json_file_parse(const struct import_request *request, json_t **root);

/* NULL unless it is a string. */
const char *json_file_text(const json_t *object, const char *key);

/* A number, even in quotes, times `scale`, rounded; 0 for anything else, and for what is negative
 * or beyond 2^63. */
uint64_t json_file_scaled(const json_t *value, uint64_t scale);

/* The same for a time of which only differences count, and which may be negative. */
uint64_t json_file_moment(const json_t *value, uint64_t scale);

/* The same for a sample's weight. What would be lost is refused, and rounding gets a note. */
MUST_CHECK struct error *json_file_weight(const json_t *value, uint64_t scale,
                                          struct recording *recording, uint64_t *weight);

/* SIZE_MAX, which no table reaches, for what is no index. */
size_t json_file_index(const json_t *value);

/* Ids are numbers in some files and strings of digits in others. */
uint32_t json_file_id(const json_t *object, const char *key);

/* The member "footfall" carries what these formats have no place for: the mode and the unit. The
 * second function applies it, and tells whether it was there. */
void json_file_put_origin(struct json_writer *json, const struct recording *recording,
                          bool has_times);
bool json_file_read_origin(const json_t *parent, struct recording *recording);
