/* The functions of --timed, and how to show their arguments. Row 0 of each table is a blank. */
#pragma once

#include "recording/model/rows.h"

enum {
    TIMED_ARGUMENT_LIMIT = 11,
    TIMED_RESULT_LIMIT = 2,
    TIMED_TEXT_LIMIT = 100, /* bytes of a string */
};

/* Its values are rows that follow each other: the arguments, then the results. */
struct timed_function {
    module_id module;
    uint64_t address; /* in the module */
    uint32_t first_value;
    uint8_t argument_count, result_count;
    uint8_t has_more_arguments; /* which were not kept */
};

/* Stored: the values never change. */
enum value_kind {
    VALUE_UNKNOWN = 0, /* it was not kept: a structure, or its place is not known */
    VALUE_REGISTER = 1,
    VALUE_SIGNED = 2,
    VALUE_UNSIGNED = 3,
    VALUE_BOOLEAN = 4,
    VALUE_CHARACTER = 5,
    VALUE_FLOAT = 6,
    VALUE_POINTER = 7,
    VALUE_STRING = 8,
    VALUE_ENUMERATION = 9,
    VALUE_KIND_COUNT,
};

struct timed_value {
    string_id name;
    uint8_t kind;     /* enum value_kind */
    uint8_t size;     /* bytes */
    string_id labels; /* of an enumeration: a line for each, such as "-1 FAILED" */
};

/* Why a string ends where it does. Stored. */
enum text_ending {
    TEXT_WHOLE = 0,
    TEXT_TOO_LONG = 1,
    TEXT_UNREADABLE = 2,
};
