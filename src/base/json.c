#include "base/json.h"

#include "base/text.h"
#include <inttypes.h>
#include <math.h>

static void print_string(FILE *output, const char *text)
{
    putc('"', output);
    const char *plain = text; /* where the bytes that are still to be copied begin */
    while (*text) {
        const char *start = text;
        uint32_t character = text_next_character(&text);
        bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
        bool quoted = character == '"' || character == '\\';
        if (!control && !quoted && character != '<' && character != TEXT_INVALID)
            continue;
        fwrite(plain, 1, (size_t)(start - plain), output);
        plain = text;
        if (quoted)
            fprintf(output, "\\%c", (char)character);
        else
            fprintf(output, "\\u%04x", character == TEXT_INVALID ? 0xfffd : character);
    }
    fputs(plain, output);
    putc('"', output);
}

static void begin_value(struct json_writer *json, const char *key)
{
    if (json->needs_comma)
        putc(',', json->output);
    json->needs_comma = true;
    if (key) {
        print_string(json->output, key);
        putc(':', json->output);
    }
}

static void open_bracket(struct json_writer *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc(bracket, json->output);
    json->depth++;
    json->needs_comma = false;
}

static void close_bracket(struct json_writer *json, char bracket)
{
    putc(bracket, json->output);
    json->needs_comma = --json->depth > 0;
    if (!json->depth)
        putc('\n', json->output);
}

void json_begin_object(struct json_writer *json, const char *key)
{
    open_bracket(json, key, '{');
}

void json_end_object(struct json_writer *json)
{
    close_bracket(json, '}');
}

void json_begin_array(struct json_writer *json, const char *key)
{
    open_bracket(json, key, '[');
}

void json_end_array(struct json_writer *json)
{
    close_bracket(json, ']');
}

static void put_literal(struct json_writer *json, const char *key, const char *literal)
{
    begin_value(json, key);
    fputs(literal, json->output);
}

void json_put_string(struct json_writer *json, const char *key, const char *value)
{
    if (!value) {
        json_put_null(json, key);
        return;
    }
    begin_value(json, key);
    print_string(json->output, value);
}

void json_put_visible(struct json_writer *json, const char *key, const char *text)
{
    AUTO(buffer_deinit) struct buffer visible = {0};
    text_append_visible(&visible, text);
    json_put_string(json, key, buffer_string(&visible));
}

void json_put_unsigned(struct json_writer *json, const char *key, uint64_t value)
{
    begin_value(json, key);
    fprintf(json->output, "%" PRIu64, value);
}

void json_put_signed(struct json_writer *json, const char *key, int64_t value)
{
    begin_value(json, key);
    fprintf(json->output, "%" PRId64, value);
}

void json_put_double(struct json_writer *json, const char *key, double value)
{
    char digits[32];
    snprintf(digits, sizeof(digits), "%.15g", value);
    put_literal(json, key, isfinite(value) ? digits : "null");
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
    put_literal(json, key, value ? "true" : "false");
}

void json_put_null(struct json_writer *json, const char *key)
{
    put_literal(json, key, "null");
}

void json_put_address(struct json_writer *json, const char *key, uint64_t address)
{
    begin_value(json, key);
    fprintf(json->output, "\"0x%" PRIx64 "\"", address);
}
