#include "formats/pprof/protobuf.h"

enum {
    WIRE_VARINT = 0,
    WIRE_FIXED_64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED_32 = 5,
    WIRE_TYPE_BITS = 3
};

bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
    if (!cursor_remaining(message))
        return false;
    uint64_t tag = cursor_uleb(message);
    *field = (struct protobuf_field){.number = tag >> WIRE_TYPE_BITS};
    switch (tag & ((1U << WIRE_TYPE_BITS) - 1)) {
    case WIRE_VARINT:
        field->value = cursor_uleb(message);
        break;
    case WIRE_FIXED_64:
        field->value = cursor_u64(message);
        break;
    case WIRE_FIXED_32:
        field->value = cursor_u32(message);
        break;
    case WIRE_BYTES:
        field->has_bytes = true;
        field->bytes = cursor_split(message, cursor_uleb(message));
        break;
    default:
        cursor_fail(message);
    }
    if (!field->number)
        cursor_fail(message);
    return !message->failed;
}

bool protobuf_read_repeated(const struct protobuf_field *field, u64_vector *numbers)
{
    struct cursor packed = field->bytes;
    if (!field->has_bytes)
        vector_push(numbers, field->value);
    while (cursor_remaining(&packed))
        vector_push(numbers, cursor_uleb(&packed));
    return !packed.failed;
}

struct protobuf_flat protobuf_read_flat(struct cursor message)
{
    struct protobuf_flat flat = {0};
    for (struct protobuf_field field; protobuf_next(&message, &field);)
        if (field.number < PROTOBUF_FLAT_FIELDS)
            flat.values[field.number] = field.value;
    flat.failed = message.failed;
    return flat;
}

void protobuf_put_number(struct buffer *message, unsigned field, uint64_t value)
{
    if (!value)
        return;
    buffer_append_uleb(message, field << WIRE_TYPE_BITS | WIRE_VARINT);
    buffer_append_uleb(message, value);
}

static void protobuf_put_bytes(struct buffer *message, unsigned field, const void *bytes,
                               size_t size)
{
    buffer_append_uleb(message, field << WIRE_TYPE_BITS | WIRE_BYTES);
    buffer_append_uleb(message, size);
    buffer_append(message, bytes, size);
}

void protobuf_put_message(struct buffer *message, unsigned field, struct buffer *inner)
{
    protobuf_put_bytes(message, field, inner->bytes, inner->size);
    inner->size = 0;
}
