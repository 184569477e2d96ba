#include "unwind/stack_end.h"

static const struct {
    const char *key, *description;
} names[STACK_END_COUNT + 1] = {
    [STACK_COMPLETE] = {"complete", "complete"},
    [STACK_AS_IMPORTED] = {"as_imported", "as another tool recorded them"},
    [STACK_NOT_OBSERVED] = {"not_observed", "could not be observed"},
    [STACK_COPY_ENDED] = {"copy_ended", "deeper than the copy of the stack"},
    [STACK_NO_RULE] = {"no_rule", "code without unwind information"},
    [STACK_NO_CODE] = {"no_code", "a return address outside all known code"},
    [STACK_NO_REGISTER] = {"no_register", "a register that was not available"},
    [STACK_UNREADABLE] = {"unreadable", "stack memory that could not be read"},
    [STACK_BAD_RULE] = {"bad_rule", "unwind information that makes no sense"},
    [STACK_TOO_DEEP] = {"too_deep", "more frames than the limit"},
    [STACK_OTHER_STACK] = {"other_stack", "continued on another stack"},
    [STACK_NO_USER_STATE] = {"no_user_state", "no user stack, as during exec and exit"},
    [STACK_BEGAN_INSIDE] = {"began_inside", "tracing began below unknown callers"},
    [STACK_CUT_BEFORE_IMPORT] = {"cut_before_import", "marked as cut in the imported file"},
    [STACK_END_COUNT] = {"other", "a reason that this version does not know"},
};

const char *stack_end_key(enum stack_end end)
{
    return names[end < STACK_END_COUNT ? end : STACK_END_COUNT].key;
}

const char *stack_end_description(enum stack_end end)
{
    return names[end < STACK_END_COUNT ? end : STACK_END_COUNT].description;
}
