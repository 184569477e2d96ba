/* What the formats that are JSON share. The getters accept NULL and values of the wrong type. */
#pragma once

#include "base/json.h"
#include "base/text.h"
#include "formats/importer.h"
#include <jansson.h>

enum {
    JSON_FILE_LIMIT = 256 << 20 /* it is parsed whole, into ten times as much memory */
};

/* Whether the text begins as JSON does, and some object in it has this key. */
bool json_file_has_key(const uint8_t *bytes, size_t size, const char *key);

MUST_CHECK struct error *json_file_check_size(size_t size);

/* For a json_auto_t variable. A number that is too long for a double becomes a string. */
MUST_CHECK struct error *json_file_parse(const struct import_request *request, json_t **root);

/* NULL unless it is a string. */
const char *json_file_text(const json_t *object, const char *key);

/* False unless it is a number, which may be in quotes. The functions below take those too. */
bool json_file_number(const json_t *value, long double *number);

/* A number times `scale`, rounded; 0 for anything else, and for what is negative or beyond 2^63. */
uint64_t json_file_scaled(const json_t *value, uint64_t scale);

/* The same for a time of which only differences count, and which may be negative. */
uint64_t json_file_moment(const json_t *value, uint64_t scale);

/* SIZE_MAX, which no table reaches, for what is no index. */
size_t json_file_index(const json_t *value);

/* A member that is a line, a pid or the like; 0 if it is none. */
uint32_t json_file_id(const json_t *object, const char *key);

/* An id of any form as text, so that 7, 7.0 and "7" are the same; "" if there is none. */
const char *json_file_spell(const json_t *value, struct number_text *room);

/* A hash of that text. */
uint64_t json_file_key(const json_t *value);

/* The member "footfall" carries what these formats have no place for: the mode and the unit. The
 * second function applies the mode and gives the unit, or NULL if the file is another tool's. */
void json_file_put_origin(struct json_writer *json, const struct recording *recording,
                          bool has_times);
const char *json_file_read_origin(const json_t *parent, struct recording *recording);
