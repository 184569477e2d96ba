/*
 * The events of a raw log that time things. Each begins with a head that is its length, 3 to 31
 * words, and a word that says what it is. Times are as in LOG_KERNEL.
 */
#pragma once

#include "recording/model/timed_rows.h"
#include "recording/trace/trace_log.h"

enum stamp_kind {
    STAMP_ENTRY,       /* a timed function begins; its arguments follow */
    STAMP_RETURN,      /* the thread is at an address that a timed call returns to */
    STAMP_MOMENT,      /* only the time: it may be about to leave its frames some other way */
    STAMP_TEXT,        /* what an argument of the last entry points to */
    STAMP_SYSTEM_CALL, /* one has just returned */
};

/* Which registers of a return stamp are a function's result. */
enum stamp_result {
    RESULT_INTEGER = 1,
    RESULT_FLOAT = 2
};

#define STAMP_LAYOUT __attribute__((may_alias, packed, aligned(LOG_WORD_SIZE)))

struct STAMP_LAYOUT stamp_head {
    uint32_t head;
    uint32_t kind : 4, results : 4;
    uint32_t subject : 24; /* a timed function's row, an argument's index, or a call's number */
};

enum {
    STAMP_SUBJECT_SHIFT = 8
};

struct STAMP_LAYOUT time_stamp {
    struct stamp_head is;
    uint64_t time;
    uint64_t paused; /* how long footfall has held the thread up, in all */
    uint32_t stack_pointer;
};

struct STAMP_LAYOUT entry_stamp {
    struct time_stamp at;
    uint64_t return_address;
    uint64_t arguments[TIMED_ARGUMENT_LIMIT]; /* as many as the function has */
};

struct STAMP_LAYOUT return_stamp {
    struct time_stamp at;
    uint64_t integer, floating;
};

struct STAMP_LAYOUT text_stamp {
    struct stamp_head is;
    uint16_t length, ending; /* enum text_ending */
    char text[TIMED_TEXT_LIMIT];
};

struct STAMP_LAYOUT system_call_stamp {
    struct stamp_head is;
    uint64_t time, paused;
    uint64_t duration; /* without footfall's pauses */
    uint64_t result;
};

union STAMP_LAYOUT stamp {
    struct stamp_head is;
    struct time_stamp at;
    struct entry_stamp entry;
    struct return_stamp exit;
    struct text_stamp text;
    struct system_call_stamp call;
    uint32_t words[1 << LOG_LENGTH_BITS];
};

_Static_assert(sizeof(union stamp) == LOG_WORD_SIZE << LOG_LENGTH_BITS, "a head gives the length");

static inline bool log_head_is_stamp(uint32_t head)
{
    return head > LOG_KERNEL && !log_head_route(head);
}

/* Whether it is long enough for its kind. */
static inline bool stamp_is_whole(const union stamp *stamp)
{
    static const uint8_t sizes[] = {[STAMP_ENTRY] = offsetof(struct entry_stamp, arguments),
                                    [STAMP_RETURN] = sizeof(struct return_stamp),
                                    [STAMP_MOMENT] = sizeof(struct time_stamp),
                                    [STAMP_TEXT] = sizeof(struct text_stamp),
                                    [STAMP_SYSTEM_CALL] = sizeof(struct system_call_stamp)};
    return stamp->is.kind < COUNT_OF(sizes) &&
           (stamp->is.head + 1) * LOG_WORD_SIZE >= sizes[stamp->is.kind];
}

/* `size` is the stamp's, in bytes. */
static inline struct stamp_head stamp_head(enum stamp_kind kind, uint32_t subject, size_t size)
{
    return (struct stamp_head){(uint32_t)(size / LOG_WORD_SIZE - 1), kind, 0, subject};
}
