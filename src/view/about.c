#include "view/about.h"

#include "base/memory.h"
#include "view/text/info.h"

char *about_text(const struct subject *subject)
{
    char *text = NULL;
    size_t size = 0;
    FILE *file = open_memstream(&text, &size);
    if (!file)
        memory_exhausted();
    info_print(&(struct output){.file = file}, subject);
    if (fclose(file))
        memory_exhausted();
    return text;
}
