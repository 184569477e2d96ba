#include "base/progress.h"

#include "base/memory.h"

void progress_notice(struct progress *progress, const char *format, ...)
{
    if (!progress)
        return;
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = string_format_list(format, arguments);
    va_end(arguments);
    progress->notice(progress, text);
}
