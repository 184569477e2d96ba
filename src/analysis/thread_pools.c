#include "analysis/thread_pools.h"

#include "base/memory.h"
#include <ctype.h>
#include <string.h>

#define SEVERAL_NAMES UINT64_MAX

static string_id pattern_of(struct recording *recording, string_id id)
{
    const char *name = recording_string(recording, id);
    size_t end = strlen(name);
    while (end && !isdigit((unsigned char)name[end - 1]))
        end--;
    size_t start = end;
    while (start && isdigit((unsigned char)name[start - 1]))
        start--;
    if (!end)
        return id;
    AUTO_FREE char *pattern = string_format("%.*s*%s", (int)start, name, name + end);
    return recording_intern_string(recording, pattern);
}

void thread_pools_name(struct recording *recording, u32_vector *names)
{
    AUTO(map_deinit) struct map members = {0}; /* a pattern -> its one name, or SEVERAL_NAMES */
    vector_for_each(thread, &recording->threads) {
        string_id pattern = *vector_push(names, pattern_of(recording, thread->name));
        struct map_entry *member = map_at(&members, pattern);
        member->value =
            !member->value || member->value == thread->name ? thread->name : SEVERAL_NAMES;
    }
    vector_for_each(name, names)
        if (map_value(&members, *name) != SEVERAL_NAMES)
            *name = (string_id)map_value(&members, *name);
}
