#include "binary/search/proc_maps.h"

#include <string.h>
#include <sys/sysmacros.h>

/* A number, and the one character that follows it. */
static uint64_t next_number(char **text, int base)
{
    uint64_t number = strtoull(*text, text, base);
    *text += **text != '\0';
    return number;
}

/* The kernel writes a newline in a path as \012, and escapes nothing else. */
static void restore_newlines(char *path)
{
    for (char *escape = path; (escape = strstr(escape, "\\012")); escape++) {
        *escape = '\n';
        memmove(escape + 1, escape + 4, strlen(escape + 4) + 1);
    }
}

bool proc_maps_next(char **text, struct proc_mapping *mapping)
{
    char *line = strsep(text, "\n");
    if (!line)
        return false;
    mapping->start = next_number(&line, 16);
    mapping->end = next_number(&line, 16);
    if (strnlen(line, 4) < 4)
        return false;
    mapping->readable = line[0] == 'r';
    mapping->writable = line[1] == 'w';
    mapping->executable = line[2] == 'x';
    mapping->shared = line[3] == 's';
    line += 4;
    mapping->file_offset = next_number(&line, 16);
    unsigned major = (unsigned)next_number(&line, 16), minor = (unsigned)next_number(&line, 16);
    mapping->device = makedev(major, minor);
    mapping->inode = next_number(&line, 10);
    line += strspn(line, " ");
    restore_newlines(line);
    mapping->path = line;
    return true;
}
