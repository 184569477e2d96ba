/* The wire format of protocol buffers, and the field numbers of pprof's profile.proto. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/vector.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE = 2,
    PROFILE_MAPPING = 3,
    PROFILE_LOCATION = 4,
    PROFILE_FUNCTION = 5,
    PROFILE_STRING = 6,
    PROFILE_DROP_FRAMES = 7,
    PROFILE_TIME = 9,
    PROFILE_DURATION = 10,
    PROFILE_PERIOD_TYPE = 11,
    PROFILE_PERIOD = 12,
    PROFILE_COMMENT = 13,
    PROFILE_DEFAULT_TYPE = 14,
};
enum {
    VALUE_TYPE_NAME = 1,
    VALUE_TYPE_UNIT
};
enum {
    PPROF_SAMPLE_LOCATIONS = 1,
    PPROF_SAMPLE_VALUES,
    PPROF_SAMPLE_LABEL
};
enum {
    LABEL_KEY = 1,
    LABEL_TEXT,
    LABEL_NUMBER
};
enum {
    MAPPING_ID = 1,
    MAPPING_START,
    MAPPING_LIMIT,
    MAPPING_OFFSET,
    MAPPING_PATH,
    MAPPING_BUILD_ID,
    MAPPING_HAS_FUNCTIONS,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES,
    MAPPING_HAS_INLINED,
};
enum {
    PPROF_LOCATION_ID = 1,
    PPROF_LOCATION_MAPPING,
    PPROF_LOCATION_ADDRESS,
    PPROF_LOCATION_LINE
};
enum {
    LINE_FUNCTION = 1,
    LINE_NUMBER
};
enum {
    PPROF_FUNCTION_ID = 1,
    PPROF_FUNCTION_NAME,
    PPROF_FUNCTION_LINKAGE_NAME,
    PPROF_FUNCTION_FILE,
    PPROF_FUNCTION_LINE,
};

struct protobuf_field {
    uint64_t number;
    bool has_bytes;
    uint64_t value;      /* unless has_bytes */
    struct cursor bytes; /* a string, a message or packed numbers */
};

/* False at the end, and after damage, which sets message->failed. */
bool protobuf_next(struct cursor *message, struct protobuf_field *field);

/* Appends the numbers of a repeated field, packed or not. False if it is damaged. */
bool protobuf_read_repeated(const struct protobuf_field *field, u64_vector *numbers);

/* A message's plain numbers by field number, for messages that have little else. */
enum {
    PROTOBUF_FLAT_FIELDS = 8
};
struct protobuf_flat {
    uint64_t values[PROTOBUF_FLAT_FIELDS];
    bool failed;
};

struct protobuf_flat protobuf_read_flat(struct cursor message);

/* 0 is what an absent field means, so it is left out. */
void protobuf_put_number(struct buffer *message, unsigned field, uint64_t value);
/* Moves `inner` into a field, and leaves it empty for the next use. */
void protobuf_put_message(struct buffer *message, unsigned field, struct buffer *inner);
