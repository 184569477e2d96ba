#include "formats/json_file.h"

#include "formats/lines.h"
#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    EXACT_DIGITS = 12,  /* before the point, with which a double still holds three after it */
    INTEGER_DIGITS = 18 /* that the parser's integers always hold */
};

static const uint8_t *skip_spaces(const uint8_t *next, const uint8_t *end)
{
    while (next < end && isspace(*next))
        next++;
    return next;
}

bool json_file_has_key(const uint8_t *bytes, size_t size, const char *key)
{
    const uint8_t *end = bytes + size, *next = skip_spaces(bytes, end);
    if (next == end || (*next != '{' && *next != '['))
        return false;
    char quoted[64];
    size_t length = (size_t)snprintf(quoted, sizeof(quoted), "\"%s\"", key);
    while ((next = memmem(next, (size_t)(end - next), quoted, length)))
        if ((next = skip_spaces(next + length, end)) < end && *next == ':')
            return true;
    return false;
}

/* The parser keeps no number's text. But a time in microseconds since 1970 loses its decimals in a
 * double, and a 64-bit id may not fit its integers. Leaves `quoted` empty if there is none such. */
static void quote_long_numbers(const uint8_t *bytes, size_t size, struct buffer *quoted)
{
    size_t copied = 0;
    for (size_t i = 0; i < size;) {
        size_t start = i++;
        if (bytes[start] == '"') {
            while (i < size && bytes[i++] != '"')
                i += bytes[i - 1] == '\\';
        } else if (isdigit(bytes[start]) || bytes[start] == '-') {
            while (i < size && isdigit(bytes[i]))
                i++;
            size_t whole = i - start;
            while (i < size && bytes[i] && strchr("0123456789.eE+-", bytes[i]))
                i++;
            if (whole <= (i - start > whole ? EXACT_DIGITS : INTEGER_DIGITS))
                continue;
            buffer_append(quoted, bytes + copied, start - copied);
            buffer_printf(quoted, "\"%.*s\"", (int)(i - start), bytes + start);
            copied = i;
        }
    }
    if (copied)
        buffer_append(quoted, bytes + copied, size - copied);
}

struct error *json_file_check_size(size_t size)
{
    if (size > JSON_FILE_LIMIT)
        return error_create("it is larger than %d MiB, the limit for JSON", JSON_FILE_LIMIT >> 20);
    return NULL;
}

struct error *json_file_parse(const struct import_request *request, json_t **root)
{
    TRY(json_file_check_size(request->size));
    AUTO(buffer_deinit) struct buffer quoted = {0};
    quote_long_numbers(request->bytes, request->size, &quoted);
    json_error_t failure = {0};
    *root = json_loadb((const char *)(quoted.bytes ?: request->bytes), quoted.size ?: request->size,
                       JSON_ALLOW_NUL, &failure);
    if (*root)
        return NULL;
    if (!failure.text[0] || json_error_code(&failure) == json_error_out_of_memory)
        return error_create("there is not enough memory to parse it");
    if (quoted.size) /* the quotes have moved the columns */
        return error_create("line %d: %s", failure.line, failure.text);
    return error_create("line %d, column %d: %s", failure.line, failure.column, failure.text);
}

const char *json_file_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

bool json_file_number(const json_t *value, long double *number)
{
    const char *text = json_string_value(value);
    if (text)
        return lines_take_decimal(&text, number) && !*text;
    *number =
        json_is_integer(value) ? (long double)json_integer_value(value) : json_real_value(value);
    return json_is_number(value);
}

uint64_t json_file_scaled(const json_t *value, uint64_t scale)
{
    long double number;
    if (!json_file_number(value, &number))
        return 0;
    number *= scale;
    return number > 0 && number < 0x1p63L ? (uint64_t)llrintl(number) : 0;
}

uint64_t json_file_moment(const json_t *value, uint64_t scale)
{
    const uint64_t zero = UINT64_C(1) << 62;
    long double number;
    if (!json_file_number(value, &number))
        return zero;
    return zero + (uint64_t)llrintl(fmaxl(fminl(number * scale, 0x1p63L - 1), -0x1p62L));
}

size_t json_file_index(const json_t *value)
{
    if (json_is_integer(value))
        return json_integer_value(value) >= 0 ? (size_t)json_integer_value(value) : SIZE_MAX;
    long double number;
    return json_file_number(value, &number) && number >= 0 && number < 0x1p63L ? (size_t)number
                                                                               : SIZE_MAX;
}

uint32_t json_file_id(const json_t *object, const char *key)
{
    uint64_t id = json_file_scaled(json_object_get(object, key), 1);
    return id <= UINT32_MAX ? (uint32_t)id : 0;
}

const char *json_file_spell(const json_t *value, struct number_text *room)
{
    if (json_is_integer(value))
        snprintf(room->text, sizeof(room->text), "%" JSON_INTEGER_FORMAT,
                 json_integer_value(value));
    else if (json_is_real(value))
        snprintf(room->text, sizeof(room->text), "%.15g", json_real_value(value));
    return json_is_number(value) ? room->text : json_string_value(value) ?: "";
}

uint64_t json_file_key(const json_t *value)
{
    struct number_text room;
    const char *text = json_file_spell(value, &room);
    return hash_bytes(text, strlen(text));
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

const char *json_file_read_origin(const json_t *parent, struct recording *recording)
{
    const json_t *origin = json_object_get(parent, "footfall");
    const char *mode = json_file_text(origin, "mode");
    const char *unit = json_file_text(origin, "unit");
    if (!mode || !unit)
        return NULL;
    if (strcmp(mode, recording_mode_name(MODE_WALL)) == 0)
        recording->info.mode = MODE_WALL;
    if (!json_is_true(json_object_get(origin, "has_times")))
        recording->info.flags |= RECORDING_NO_TIMES;
    return unit;
}
