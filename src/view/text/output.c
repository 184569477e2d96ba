#include "view/text/output.h"

#include <string.h>

bool output_wants_colour(int descriptor)
{
    const char *no_colour = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(descriptor) && !(no_colour && *no_colour) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

const char *output_style(const struct output *output, enum style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\033[0m",  [STYLE_HEADING] = "\033[1m",  [STYLE_DIM] = "\033[2m",
        [STYLE_WARM] = "\033[33m",  [STYLE_HOT] = "\033[1;31m",   [STYLE_BETTER] = "\033[36m",
        [STYLE_WORSE] = "\033[31m", [STYLE_WARNING] = "\033[35m",
    };
    return output->colour ? sequences[style] : "";
}

enum style style_of_percent(double percent)
{
    if (percent >= 5)
        return STYLE_HOT;
    return percent >= 0.5 ? STYLE_WARM : STYLE_PLAIN;
}
