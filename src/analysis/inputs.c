#include "analysis/inputs.h"

#include "base/destination.h"

struct error *inputs_check_output(const struct recording *recording, const char *output)
{
    if (access(output, F_OK) != 0)
        return NULL;
    AUTO(map_deinit) struct map paths = {0};
    vector_for_each(module, &recording->modules)
        map_at(&paths, module->path);
    vector_for_each(frame, &recording->frames)
        map_at(&paths, frame->file);
    map_for_each(entry, &paths)
        TRY(destination_check(output, recording_string(recording, (string_id)entry->key),
                              "which is part of the recorded program"));
    return NULL;
}
