/* Which system calls the runtime asks the recorder about: see CALL_* in layout.h. */
#pragma once

#include "capture/trace/translate/code/layout.h"

void call_classes_copy(uint8_t classes[CALL_NUMBER_LIMIT]);

/* Whether the recorder may have to see the call before it is made. */
bool call_is_checked_first(uint64_t number);

/* Whether it can change which memory is mapped, or how. */
bool call_changes_mappings(uint64_t number);
