#include "formats/json_file.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

bool json_file_has(const uint8_t *bytes, size_t size, const char *signature)
{
    size_t start = 0;
    while (start < size && isspace(bytes[start]))
        start++;
    return start < size && (bytes[start] == '{' || bytes[start] == '[') &&
           memmem(bytes, size, signature, strlen(signature));
}

/* A 64-bit id beside the data is beyond the parser's integers, and is no reason to refuse it. */
static json_t *load(const char *text, size_t size, json_error_t *failure)
{
    json_t *root = json_loadb(text, size, JSON_ALLOW_NUL, failure);
    if (root || json_error_code(failure) != json_error_numeric_overflow)
        return root;
    *failure = (json_error_t){0};
    return json_loadb(text, size, JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL, failure);
}

struct error *json_file_parse(const struct import_request *request, json_t **root)
{
    if (request->size > JSON_FILE_LIMIT)
        return error_create("it is larger than %d MiB, the limit for JSON", JSON_FILE_LIMIT >> 20);
    json_error_t failure = {0};
    *root = load((const char *)request->bytes, request->size, &failure);
    if (*root)
        return NULL;
    if (!failure.text[0] || json_error_code(&failure) == json_error_out_of_memory)
        return error_create("there is not enough memory to parse it");
    return error_create("line %d, column %d: %s", failure.line, failure.column, failure.text);
}

const char *json_file_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* Some tracers write their times as strings, which Perfetto accepts. */
static double number_of(const json_t *value)
{
    return json_is_string(value) ? strtod(json_string_value(value), NULL)
                                 : json_number_value(value);
}

uint64_t json_file_scaled(const json_t *value, uint64_t scale)
{
    int64_t product;
    if (json_is_integer(value))
        return __builtin_mul_overflow(json_integer_value(value), scale, &product)
                   ? 0
                   : (uint64_t)MAX(product, 0);
    double scaled = number_of(value) * (double)scale;
    return scaled > 0 && scaled < 0x1p63 ? (uint64_t)llround(scaled) : 0;
}

uint64_t json_file_moment(const json_t *value, uint64_t scale)
{
    const uint64_t zero = UINT64_C(1) << 62;
    double scaled = number_of(value) * (double)scale;
    if (scaled >= 0)
        return zero + json_file_scaled(value, scale);
    return scaled > -0x1p62 ? zero - (uint64_t)llround(-scaled) : 0;
}

struct error *json_file_weight(const json_t *value, uint64_t scale, struct recording *recording,
                               uint64_t *weight)
{
    double number = json_number_value(value);
    if (number < 0)
        return import_refuse_difference();
    if (!json_is_number(value) || number * (double)scale >= 0x1p63)
        return error_create("a weight is no number, or is beyond 2^63");
    if (scale == 1 && number != round(number))
        recording_add_note(recording, "weights were rounded to whole numbers");
    *weight = json_file_scaled(value, scale);
    return NULL;
}

size_t json_file_index(const json_t *value)
{
    return json_is_number(value) && json_number_value(value) >= 0 ? json_file_scaled(value, 1)
                                                                  : SIZE_MAX;
}

uint32_t json_file_id(const json_t *object, const char *key)
{
    const char *text = json_file_text(object, key);
    return (uint32_t)(text ? strtoul(text, NULL, 10)
                           : json_file_scaled(json_object_get(object, key), 1));
}

void json_file_put_origin(struct json_writer *json, const struct recording *recording,
                          bool has_times)
{
    json_begin_object(json, "footfall");
    json_put_string(json, "mode", recording_mode_name(recording->info.mode));
    json_put_string(json, "unit", recording_unit(recording));
    json_put_bool(json, "has_times", has_times);
    json_end_object(json);
}

bool json_file_read_origin(const json_t *parent, struct recording *recording)
{
    const json_t *origin = json_object_get(parent, "footfall");
    const char *mode = json_file_text(origin, "mode");
    const char *unit = json_file_text(origin, "unit");
    if (!mode || !unit)
        return false;
    if (strcmp(mode, recording_mode_name(MODE_WALL)) == 0)
        recording->info.mode = MODE_WALL;
    if (!json_is_true(json_object_get(origin, "has_times")))
        recording->info.flags |= RECORDING_NO_TIMES;
    import_set_unit(recording, unit);
    return true;
}
