#include "cli/path_columns.h"

#include "view/text/path_labels.h"

static unsigned columns_of_letter(char letter)
{
    switch (letter) {
    case 'p':
        return COLUMN_PID;
    case 't':
        return COLUMN_TID;
    case 'c':
        return COLUMN_COMMAND;
    case 'a':
        return COLUMN_ADDRESS;
    case 's':
        return COLUMN_SYMBOL;
    case 'e':
        return COLUMN_FILE;
    case 'l':
        return COLUMN_LINE;
    case 'A':
        return COLUMN_PID | COLUMN_COMMAND | COLUMN_ADDRESS | COLUMN_SYMBOL | COLUMN_FILE |
               COLUMN_LINE;
    default:
        return 0;
    }
}

unsigned path_columns_given(const struct invocation *invocation)
{
    unsigned columns = 0;
    vector_for_each(given, &invocation->given)
        columns |= columns_of_letter(given->spec->letter);
    return columns;
}
