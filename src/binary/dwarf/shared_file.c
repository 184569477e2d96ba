#include "binary/dwarf/shared_file.h"

#include "base/file.h"
#include "base/memory.h"
#include "binary/search/debug_file.h"

/* Gives the shared file's path, and sets the build id that it must have. */
static const char *read_shared_link(struct binary *holder, char **build_id)
{
    struct section section;
    bool standard = !binary_section(holder, ".gnu_debugaltlink", &section) &&
                    binary_section(holder, ".debug_sup", &section);
    struct cursor cursor = binary_cursor(holder, &section, standard ? 3 : 0);
    const char *path = cursor_string(&cursor);
    *build_id = build_id_format(cursor.next, standard ? 0 : MIN(cursor_remaining(&cursor), 64));
    return path;
}

struct dwarf_file *dwarf_shared_file(struct dwarf *dwarf)
{
    if (dwarf->sought_shared)
        return dwarf->shared;
    dwarf->sought_shared = true;
    struct binary *holder = dwarf->main->binary;
    struct binaries *binaries = dwarf->binary->owner;
    AUTO_FREE char *build_id = NULL;
    const char *path = read_shared_link(holder, &build_id);
    AUTO_FREE char *real = holder->opened_path ? realpath(holder->opened_path, NULL) : NULL;
    AUTO_FREE char *folder = file_folder(real ? real : holder->info.path);
    struct binary *found = *path == '/'
                               ? debug_file_open(binaries, build_id, "%s", path)
                               : debug_file_open(binaries, build_id, "%s/%s", folder, path);
    if (!found)
        found = debug_file_by_build_id(binaries, build_id, path, SEARCHED_SERVERS);
    if (found)
        dwarf->shared = dwarf_add_file(dwarf, found, false);
    else
        binary_warn(dwarf->binary, "%s lacks some inlined frames: its dwz file %s was not found",
                    dwarf->binary->info.path, path);
    return dwarf->shared;
}
