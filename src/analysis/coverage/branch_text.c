#include "analysis/coverage/branch_text.h"

#include "base/memory.h"
#include "base/text.h"

size_t branches_directions_run(const struct covered_branch *branches, size_t count)
{
    size_t run = 0;
    for (size_t i = 0; i < count; i++)
        run += (branches[i].taken > 0) + (branches[i].not_taken > 0);
    return run;
}

char *branches_describe(const struct covered_branch *branches, size_t count)
{
    size_t run = branches_directions_run(branches, count);
    if (!run)
        return NULL;
    if (count > 1)
        return string_format("%zu of %zu directions ran", run, 2 * count);
    if (branches->sense == SENSE_UNKNOWN)
        return string_format("jumped %s, fell through %s", text_count(branches->taken).text,
                             text_count(branches->not_taken).text);
    return string_format("true %s, false %s", text_count(branch_true_count(branches)).text,
                         text_count(branch_false_count(branches)).text);
}
