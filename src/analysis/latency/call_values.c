#include "analysis/latency/call_values.h"

#include "base/memory.h"
#include "base/text.h"
#include <float.h>
#include <inttypes.h>
#include <string.h>

static void append_quoted(struct buffer *text, const uint8_t *bytes, size_t size, char quote)
{
    static const char escaped[] = "\n\r\t\\", letters[] = "nrt\\";
    AUTO(buffer_deinit) struct buffer plain = {0};
    for (size_t i = 0; i < size; i++) {
        const char *special = bytes[i] ? strchr(escaped, bytes[i]) : NULL;
        if (special || bytes[i] == (uint8_t)quote)
            buffer_printf(&plain, "\\%c", special ? letters[special - escaped] : quote);
        else if (!bytes[i])
            buffer_append_string(&plain, "\\0");
        else
            buffer_append_byte(&plain, bytes[i]);
    }
    buffer_append_byte(text, (uint8_t)quote);
    text_append_visible(text, buffer_string(&plain));
    buffer_append_byte(text, (uint8_t)quote);
}

/* With the fewest digits that read back as the same number. */
static void append_float(struct buffer *text, uint64_t bits, bool is_single)
{
    union {
        uint64_t bits;
        float single;
        double full;
    } value = {bits};
    double number = is_single ? value.single : value.full;
    char digits[32];
    for (int precision = FLT_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, sizeof(digits), "%.*g", precision, number);
        if ((is_single ? strtof(digits, NULL) : strtod(digits, NULL)) == number)
            break;
    }
    buffer_append_string(text, digits);
}

static bool append_label(struct buffer *text, const char *labels, uint64_t bits, uint64_t mask)
{
    for (const char *line = labels, *end; (end = strchr(line, '\n')); line = end + 1) {
        char *name;
        if (((uint64_t)strtoll(line, &name, 10) & mask) == bits && name < end) {
            AUTO_FREE char *label = memory_copy(name + 1, (size_t)(end - name - 1));
            text_append_visible(text, label);
            return true;
        }
    }
    return false;
}

static void append_pointer(struct buffer *text, uint64_t address, const struct call_text *string)
{
    if (string && string->bytes && (string->length || string->ending != TEXT_UNREADABLE)) {
        append_quoted(text, string->bytes, string->length, '"');
        buffer_append_string(text, string->ending == TEXT_WHOLE ? "" : "...");
    } else if (address) {
        buffer_printf(text, "0x%" PRIx64 "%s", address,
                      string && string->bytes ? " (unreadable)" : "");
    } else {
        buffer_append_string(text, "NULL");
    }
}

static char *format_value(const struct recording *recording, const struct timed_value *type,
                          uint64_t bits, const struct call_text *string)
{
    struct buffer text = {0};
    unsigned unused = type->size ? 64 - 8U * type->size : 0;
    uint64_t mask = UINT64_MAX >> unused;
    int64_t number = (int64_t)(bits << unused) >> unused;
    bits &= mask;
    switch (type->kind) {
    case VALUE_REGISTER:
        buffer_printf(&text, "0x%" PRIx64, bits);
        break;
    case VALUE_UNSIGNED:
        buffer_printf(&text, "%" PRIu64, bits);
        break;
    case VALUE_BOOLEAN:
        buffer_append_string(&text, bits ? "true" : "false");
        break;
    case VALUE_CHARACTER:
        append_quoted(&text, &(uint8_t){(uint8_t)bits}, 1, '\'');
        break;
    case VALUE_FLOAT:
        append_float(&text, bits, type->size == sizeof(float));
        break;
    case VALUE_POINTER:
    case VALUE_STRING:
        append_pointer(&text, bits, string);
        break;
    case VALUE_ENUMERATION:
    case VALUE_SIGNED:
        if (!append_label(&text, recording_string(recording, type->labels), bits, mask))
            buffer_printf(&text, "%" PRId64, number);
        break;
    default:
        buffer_append_string(&text, "?");
    }
    return buffer_take_string(&text);
}

void call_values_init(struct call_values *values, const struct recording *recording,
                      const struct timed_call *call)
{
    const struct timed_function *function = &recording->trace.timed_functions.items[call->function];
    const struct timed_value *types = &recording->trace.timed_values.items[function->first_value];
    struct call_details details = timed_call_facts(call).details;
    *values = (struct call_values){.count = MIN(function->argument_count, details.value_count),
                                   .has_more = function->has_more_arguments};
    for (size_t i = 0; i < values->count; i++) {
        struct buffer name = {0};
        if (types[i].name)
            text_append_visible(&name, recording_string(recording, types[i].name));
        else
            buffer_printf(&name, "arg%zu", i + 1);
        values->arguments[i] = (struct named_value){
            buffer_take_string(&name),
            format_value(recording, &types[i], details.values[i], &details.texts[i])};
    }
    if (function->result_count && details.value_count > values->count)
        values->result =
            format_value(recording, &types[values->count], details.values[values->count], NULL);
}

void call_values_deinit(struct call_values *values)
{
    for (size_t i = 0; i < values->count; i++) {
        free(values->arguments[i].name);
        free(values->arguments[i].text);
    }
    free(values->result);
}

char *call_values_describe(const struct recording *recording, const struct timed_call *call)
{
    AUTO(call_values_deinit) struct call_values values;
    call_values_init(&values, recording, call);
    struct buffer text = {0};
    buffer_append_byte(&text, '(');
    for (size_t i = 0; i < values.count; i++)
        buffer_printf(&text, "%s%s=%s", i ? ", " : "", values.arguments[i].name,
                      values.arguments[i].text);
    buffer_append_string(&text, !values.has_more ? ")" : values.count ? ", ...)" : "...)");
    if (values.result)
        buffer_printf(&text, " = %s", values.result);
    if (call->flags & (TIMING_UNWOUND | TIMING_UNFINISHED))
        buffer_append_string(&text,
                             call->flags & TIMING_UNWOUND ? ", unwound" : ", did not return");
    if (call->flags & TIMING_TRIGGERED)
        buffer_append_string(&text, ", set off --trigger");
    return buffer_take_string(&text);
}
