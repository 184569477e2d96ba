#include "cli/duration.h"

#include <string.h>

struct error *duration_parse(const char *option, const char *text, uint64_t *duration)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    char *unit;
    double value = strtod(text, &unit);
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (!strcmp(unit, units[i]) && value >= 1 && value < 1e18) {
            *duration = (uint64_t)value;
            return NULL;
        }
        value *= 1000;
    }
    return error_usage("%s %s: expected a time with its unit, such as 500us, 20ms or 1.5s", option,
                       text);
}
