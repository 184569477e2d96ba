#include "cli/size.h"

#include <ctype.h>
#include <string.h>

struct error *size_parse(const char *option, const char *text, uint64_t *size)
{
    static const char prefixes[] = "KMGT";
    char *rest;
    double value = strtod(text, &rest);
    const char *prefix = *rest ? strchr(prefixes, toupper((unsigned char)*rest)) : NULL;
    bool is_binary = prefix && rest[1] == 'i';
    for (const char *step = prefixes; prefix && step <= prefix; step++)
        value *= is_binary ? 1024 : 1000;
    rest += (prefix != NULL) + is_binary;
    if ((*rest && strcasecmp(rest, "B") != 0) || !(value >= 1 && value < 1e18))
        return error_usage("%s %s: expected a size such as 500M or 2G", option, text);
    *size = (uint64_t)value;
    return NULL;
}
