#include "binary/search/proc_maps.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/sysmacros.h>

/* The kernel's struct procmap_query, which is newer than some systems' headers. */
struct mapping_query {
    uint64_t size, flags, address;
    uint64_t start, end, permissions, page_size, file_offset, inode;
    uint32_t major, minor, name_size, build_id_size;
    uint64_t name, build_id;
};

#define QUERY_MAPPING _IOWR('f', 17, struct mapping_query)

enum {
    IS_READABLE = 1,
    IS_WRITABLE = 2,
    IS_EXECUTABLE = 4,
    IS_SHARED = 8
};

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

bool proc_maps_query(int file, uint64_t address, struct proc_mapping *mapping, char path[PATH_MAX])
{
    struct mapping_query query = {sizeof(query), .address = address, .name_size = PATH_MAX,
                                  .name = (uintptr_t)path};
    path[0] = '\0';
    if (ioctl(file, QUERY_MAPPING, &query) < 0)
        return false;
    *mapping = (struct proc_mapping){
        .start = query.start,
        .end = query.end,
        .file_offset = query.file_offset,
        .device = makedev(query.major, query.minor),
        .inode = query.inode,
        .readable = query.permissions & IS_READABLE,
        .writable = query.permissions & IS_WRITABLE,
        .executable = query.permissions & IS_EXECUTABLE,
        .shared = query.permissions & IS_SHARED,
        .path = path,
    };
    return true;
}
