#include "cli/suggestion.h"

#include "base/text.h"
#include <string.h>

enum {
    LONGEST_WORD = 32
};

/* How many letters must be added, dropped, changed, or swapped with the next. */
static size_t edit_distance(const char *from, const char *to)
{
    size_t rows = strlen(from), columns = strlen(to);
    if (rows > LONGEST_WORD || columns > LONGEST_WORD)
        return SIZE_MAX;
    size_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            size_t least = MAX(i, j);
            if (i && j)
                least = MIN(MIN(edits[i - 1][j], edits[i][j - 1]) + 1,
                            edits[i - 1][j - 1] + (from[i - 1] != to[j - 1]));
            if (i > 1 && j > 1 && from[i - 1] == to[j - 2] && from[i - 2] == to[j - 1])
                least = MIN(least, edits[i - 2][j - 2] + 1);
            edits[i][j] = least;
        }
    }
    return edits[rows][columns];
}

void suggestion_offer(struct suggestion *suggestion, const char *prefix, const char *word)
{
    const char *typed = suggestion->typed;
    size_t distance = *typed && text_starts_with(word, typed) ? 0 : edit_distance(typed, word);
    bool has_any = suggestion->words.size;
    if (distance > MIN(strlen(typed) / 3, (size_t)2) ||
        (has_any && distance > suggestion->distance))
        return;
    if (distance < suggestion->distance)
        suggestion->words.size = 0;
    suggestion->distance = distance;
    buffer_printf(&suggestion->words, "%s%s%s", suggestion->words.size ? " or " : "", prefix, word);
}

struct error *suggestion_finish(struct suggestion *suggestion, struct error *error)
{
    if (suggestion->words.size)
        error = error_remedy(error, "did you mean %s?", buffer_string(&suggestion->words));
    buffer_deinit(&suggestion->words);
    return error;
}
