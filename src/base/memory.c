#include "base/memory.h"

#include <stdio.h>
#include <string.h>

__attribute__((weak)) _Noreturn void memory_exhausted(void)
{
    abort();
}

static void *checked(void *pointer)
{
    if (!pointer)
        memory_exhausted();
    return pointer;
}

void *memory_allocate(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *old, size_t count, size_t size)
{
    return checked(reallocarray(old, count ? count : 1, size ? size : 1));
}

void *memory_allocate_table(size_t count, size_t size)
{
    return memset(memory_resize(NULL, count, size), 0, count * size);
}

void *memory_copy(const void *bytes, size_t size)
{
    char *copy = checked(malloc(size + 1));
    if (size)
        memcpy(copy, bytes, size);
    copy[size] = '\0';
    return copy;
}

char *string_copy(const char *string)
{
    return memory_copy(string, strlen(string));
}

char *string_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *string = string_format_list(format, arguments);
    va_end(arguments);
    return string;
}

char *string_format_list(const char *format, va_list arguments)
{
    char *string = NULL;
    if (vasprintf(&string, format, arguments) < 0)
        memory_exhausted();
    return string;
}
