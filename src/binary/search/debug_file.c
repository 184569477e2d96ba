#include "binary/search/debug_file.h"

#include "base/file.h"
#include "base/memory.h"
#include "binary/search/binaries_private.h"
#include <libdeflate.h>
#include <string.h>

#define SYSTEM_FOLDER "/usr/lib/debug"

struct binary *debug_file_open(struct binaries *binaries, const char *build_id,
                               const char *path_format, ...)
{
    va_list arguments;
    va_start(arguments, path_format);
    AUTO_FREE char *path = string_format_list(path_format, arguments);
    va_end(arguments);

    struct binary *file = NULL;
    if (error_discard(binary_create_from_file(binaries, path, false, &file)))
        return NULL;
    if (!*build_id || !strcmp(file->info.build_id, build_id))
        return file;
    binary_destroy(file);
    return NULL;
}

/* 2 for DWARF, 1 for only a symbol table, 0 for neither. */
static int richness(const struct binary *file)
{
    if (!file)
        return 0;
    return binary_has_dwarf(file) ? 2 : binary_section_header(file, ".symtab") != NULL;
}

/* Keeps the richer of two files, and tells whether the search can end. */
static bool consider(struct binary **best, struct binary *candidate)
{
    /* The file that dwz shares between binaries may hold nothing but strings. */
    bool better = candidate && (richness(candidate) > richness(*best) ||
                                (!*best && binary_section_header(candidate, ".debug_str")));
    binary_destroy(better ? *best : candidate);
    if (better)
        *best = candidate;
    return richness(*best) == 2;
}

static struct binary *open_in_tree(struct binaries *binaries, const char *root, const char *folder,
                                   const char *build_id)
{
    return debug_file_open(binaries, build_id, "%s%s/.build-id/%.2s/%s.debug", root, folder,
                           build_id, build_id + 2);
}

static bool search_locally(struct binaries *binaries, const char *build_id, struct binary **best)
{
    if (strlen(build_id) < 4 || build_id[strspn(build_id, "0123456789abcdef")])
        return false;
    vector_for_each(folder, &binaries_options(binaries)->symbol_directories)
        if (consider(best, open_in_tree(binaries, "", *folder, build_id)))
            return true;
    AUTO(vector_deinit) string_vector paths = {0};
    binaries_search_folders(binaries, build_id, &paths);
    vector_for_each(path, &paths)
        if (consider(best, debug_file_open(binaries, build_id, "%s", *path)))
            return true;
    return consider(best, open_in_tree(binaries, "", SYSTEM_FOLDER, build_id));
}

static void search_servers(struct binaries *binaries, const char *build_id, const char *name,
                           struct binary **best)
{
    AUTO_FREE char *path = binaries_fetch(binaries, build_id, name);
    if (path)
        consider(best, debug_file_open(binaries, build_id, "%s", path));
}

struct binary *debug_file_by_build_id(struct binaries *binaries, const char *build_id,
                                      const char *name, enum debug_search reach)
{
    struct binary *best = NULL;
    if (!search_locally(binaries, build_id, &best) && reach == SEARCHED_SERVERS)
        search_servers(binaries, build_id, name, &best);
    return best;
}

struct debug_link {
    const char *name;
    uint32_t checksum;
};

static bool read_link(struct binary *binary, struct debug_link *link)
{
    struct section section;
    if (!binary_section(binary, ".gnu_debuglink", &section))
        return false;
    struct cursor cursor = binary_cursor(binary, &section, 0);
    link->name = cursor_string(&cursor);
    cursor_bytes(&cursor, -(strlen(link->name) + 1) % 4);
    link->checksum = cursor_u32(&cursor);
    return !cursor.failed;
}

/* The build id settles whether it is the right file. Without one, the link's checksum does. */
static bool follow_link(struct binary *binary, const struct debug_link *link, const char *prefix,
                        const char *folder, const char *suffix)
{
    struct binary *file =
        debug_file_open(binary->owner, "", "%s%s%s/%s", prefix, folder, suffix, link->name);
    if (!file)
        return false;
    bool matches = *binary->info.build_id ? !strcmp(file->info.build_id, binary->info.build_id)
                                          : libdeflate_crc32(0, file->contents.bytes,
                                                             file->contents.size) == link->checksum;
    if (matches)
        return consider(&binary->debug, file);
    if (file->inode != binary->inode)
        binary_warn(binary, "%s is not used: it is from another build of %s", file->info.path,
                    binary->info.path);
    binary_destroy(file);
    return false;
}

static bool search_by_link(struct binary *binary, const char *root)
{
    struct debug_link link;
    if (!read_link(binary, &link))
        return false;
    AUTO_FREE char *folder = file_folder(binary->info.path);
    AUTO_FREE char *system = string_format("%s%s", root, SYSTEM_FOLDER);
    vector_for_each(given, &binaries_options(binary->owner)->symbol_directories)
        if (follow_link(binary, &link, *given, "", "") ||
            follow_link(binary, &link, *given, folder, ""))
            return true;
    return follow_link(binary, &link, root, folder, "") ||
           follow_link(binary, &link, root, folder, "/.debug") ||
           follow_link(binary, &link, system, folder, "");
}

void binary_find_debug_file_under(struct binary *binary, const char *root)
{
    const char *build_id = binary->info.build_id;
    if (binary->searched || binary->debug || binary_has_dwarf(binary))
        return;
    if (!*build_id ||
        !consider(&binary->debug, open_in_tree(binary->owner, root, SYSTEM_FOLDER, build_id)))
        search_by_link(binary, root);
}

struct binary *binary_debug_file(struct binary *binary, enum debug_search reach)
{
    const char *build_id = binary->info.build_id;
    bool done =
        binary->searched >= reach || binary_has_dwarf(binary) || richness(binary->debug) == 2;
    if (!done && binary->searched < SEARCHED_LOCALLY)
        done =
            search_locally(binary->owner, build_id, &binary->debug) || search_by_link(binary, "");
    /* A file that was handed out stays: the unwinder may hold its sections. */
    if (!done && reach == SEARCHED_SERVERS && !(binary->searched && binary->debug))
        search_servers(binary->owner, build_id, binary->info.path, &binary->debug);
    binary->searched = MAX(binary->searched, reach);
    return binary->debug ? binary->debug : binary;
}

bool binary_debug_section(struct binary *binary, const char *name, struct section *section)
{
    return binary_section(binary, name, section) ||
           binary_section(binary_debug_file(binary, SEARCHED_LOCALLY), name, section);
}

void binary_prefetch_dwarf(struct binary *binary)
{
    static const char *const largest[] = {".debug_info", ".debug_line", ".debug_str"};
    if (binary->is_prefetched)
        return;
    binary->is_prefetched = true;
    if (!binary->debug && !binary->searched && !binary_has_dwarf(binary) &&
        !search_locally(binary->owner, binary->info.build_id, &binary->debug))
        binary_destroy(TAKE(binary->debug)); /* a server may have a better one */
    for (size_t i = 0; i < COUNT_OF(largest); i++)
        binary_prefetch_section(binary->debug ? binary->debug : binary, largest[i]);
}
