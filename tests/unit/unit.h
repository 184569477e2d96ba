/* cmocka with the headers that it needs, and assertions for footfall's error convention. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/hash.h"

#define assert_ok(call) \
    do { \
        struct error *error_ = (call); \
        if (error_) \
            fail_msg("%s", error_->message); \
    } while (0)

/* The call fails with a message that contains `text`. */
#define assert_fails(call, text) \
    do { \
        struct error *error_ = (call); \
        if (!error_ || !strstr(error_->message, text)) \
            fail_msg("expected \"%s\", got: %s", text, error_ ? error_->message : "success"); \
        error_destroy(error_); \
    } while (0)

/* The next number of a seeded sequence, for property tests. */
static inline uint64_t unit_random(uint64_t *seed)
{
    return hash_number(++*seed);
}
