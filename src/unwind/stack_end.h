/* Why a walk up a stack ended. Stored with each sample, so the values never change. */
#pragma once

#include <stdbool.h>

enum stack_end {
    STACK_COMPLETE = 0,     /* verified steps reached the entry of a process, thread or coroutine */
    STACK_AS_IMPORTED = 1,  /* another tool walked it, and does not say whether it is whole */
    STACK_NOT_OBSERVED = 2, /* the thread's stack could not be seen at all */
    /* The rest are cut: views put [truncated] at the root. */
    STACK_COPY_ENDED = 3,         /* deeper than the bytes that were copied */
    STACK_NO_RULE = 4,            /* code with no unwind information and no usable frame pointer */
    STACK_NO_CODE = 5,            /* a return address outside every executable mapping */
    STACK_NO_REGISTER = 6,        /* a rule needs a register whose value is not known */
    STACK_UNREADABLE = 7,         /* memory that a rule names could not be read */
    STACK_BAD_RULE = 8,           /* a rule that cannot be evaluated, or that makes no progress */
    STACK_TOO_DEEP = 9,           /* more frames than the limit */
    STACK_OTHER_STACK = 10,       /* it continues on another stack, which was not copied */
    STACK_NO_USER_STATE = 11,     /* the kernel gave no user registers, as during exec and exit */
    STACK_BEGAN_INSIDE = 12,      /* a trace began below callers that are not known */
    STACK_CUT_BEFORE_IMPORT = 13, /* the file that was imported marks it as cut */
    STACK_END_COUNT,
};

static inline bool stack_end_is_cut(enum stack_end end)
{
    return end >= STACK_COPY_ENDED;
}

static inline bool stack_end_is_beyond_copy(enum stack_end end)
{
    return end == STACK_COPY_ENDED || end == STACK_OTHER_STACK;
}

/* A word for JSON, such as "copy_ended", and a phrase for people. */
const char *stack_end_key(enum stack_end end);
const char *stack_end_description(enum stack_end end);
