#include "base/error.h"

#include "base/memory.h"
#include <string.h>

#define FORMAT_ARGUMENTS(format) \
    ({ \
        va_list arguments_; \
        va_start(arguments_, format); \
        char *text_ = string_format_list(format, arguments_); \
        va_end(arguments_); \
        text_; \
    })

static struct error *error_adopt(enum error_kind kind, int number, char *message)
{
    struct error *error = MEMORY_NEW(struct error);
    error->kind = kind;
    error->number = number;
    error->message = message;
    return error;
}

struct error *error_create(const char *format, ...)
{
    return error_adopt(ERROR_FAILURE, 0, FORMAT_ARGUMENTS(format));
}

struct error *error_usage(const char *format, ...)
{
    return error_adopt(ERROR_USAGE, 0, FORMAT_ARGUMENTS(format));
}

struct error *error_errno(int number, const char *format, ...)
{
    AUTO_FREE char *action = FORMAT_ARGUMENTS(format);
    return error_adopt(ERROR_FAILURE, number, string_format("%s: %s", action, strerror(number)));
}

void error_destroy(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->remedy);
    free(error);
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    AUTO_FREE char *context = FORMAT_ARGUMENTS(format);
    AUTO_FREE char *cause = error->message;
    error->message = string_format("%s: %s", context, cause);
    return error;
}

struct error *error_remedy(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    char *remedy = FORMAT_ARGUMENTS(format);
    free(error->remedy);
    error->remedy = remedy;
    return error;
}

struct error *error_first(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_destroy(second);
    return first;
}

bool error_discard(struct error *error)
{
    bool failed = error != NULL;
    error_destroy(error);
    return failed;
}
