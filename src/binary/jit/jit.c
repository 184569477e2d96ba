#include "binary/jit/jit.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "binary/jit/jit_formats.h"
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
    READ_SIZE = 1 << 18,
    TAIL_SIZE = 64,
    START_TIME_FIELD = 22
};

struct followed_file {
    int descriptor; /* -1 until it is found */
    uint64_t offset;
    uint64_t tail_hash; /* of the bytes before `offset`, to notice when the file is written anew */
    struct buffer unparsed;
};

struct jit {
    struct jit_table table;
    int map_folder; /* the process's /tmp, which stays in reach after its namespace has gone */
    char *map_name;
    uid_t owner;         /* who else may write in /tmp is not to be believed */
    bool any_owner;      /* unless the user chose the folder */
    time_t started_date; /* an older map is from another process that had the same pid */
    struct followed_file map, dump;
    struct jitdump_parser dump_parser;
    uint64_t read_time;
    bool ended;
};

static void close_file(struct followed_file *file)
{
    cleanup_close(&file->descriptor);
    buffer_deinit(&file->unparsed);
    *file = (struct followed_file){.descriptor = -1};
}

static void close_files(struct jit *jit)
{
    close_file(&jit->map);
    close_file(&jit->dump);
    cleanup_close(&jit->map_folder);
    jit->map_folder = -1;
}

static void jit_destroy(struct jit *jit)
{
    close_files(jit);
    jitdump_parser_deinit(&jit->dump_parser);
    jit_table_deinit(&jit->table);
    free(jit->map_name);
    free(jit);
}

struct jit *jit_registry_add(struct jit_registry *registry, uint64_t key)
{
    struct map_entry *entry = map_at(&registry->by_key, key);
    if (!entry->pointer) {
        struct jit *jit = entry->pointer = MEMORY_NEW(struct jit);
        jit->map_folder = jit->map.descriptor = jit->dump.descriptor = -1;
        jit->owner = geteuid();
    }
    return entry->pointer;
}

struct jit *jit_registry_find(const struct jit_registry *registry, uint64_t key)
{
    return map_pointer(&registry->by_key, key);
}

void jit_registry_sweep(struct jit_registry *registry)
{
    struct map kept = {0};
    map_for_each(entry, &registry->by_key) {
        struct jit *jit = entry->pointer;
        if (jit->ended)
            jit_destroy(jit);
        else
            map_add(&kept, entry->key)->pointer = jit;
    }
    map_deinit(&registry->by_key);
    registry->by_key = kept;
}

void jit_registry_deinit(struct jit_registry *registry)
{
    map_for_each(entry, &registry->by_key)
        jit_destroy(entry->pointer);
    map_deinit(&registry->by_key);
}

/* The last number on a line of /proc/PID/status: the innermost pid, or the uid for files. */
static uint32_t last_number(const char *status, const char *label, uint32_t fallback)
{
    const char *line = status ? strstr(status, label) : NULL;
    const char *tab = line ? memrchr(line + 1, '\t', strcspn(line + 1, "\n")) : NULL;
    return tab ? (uint32_t)strtoul(tab, NULL, 10) : fallback;
}

/* A little early, and for a process that has gone already, a generous guess. */
static time_t start_date(uint32_t pid)
{
    AUTO_FREE char *stat = file_read_text("/proc/%" PRIu32 "/stat", pid);
    const char *field = stat ? strrchr(stat, ')') : NULL;
    for (int i = 2; field && i < START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    time_t now = time(NULL), uptime = (time_t)(clock_read(CLOCK_BOOTTIME) / NS_PER_SECOND);
    return field ? now - uptime + strtol(field, NULL, 10) / sysconf(_SC_CLK_TCK) - 2 : now - 60;
}

static void watch_map(struct jit *jit, const char *folder, uint32_t pid)
{
    cleanup_close(&jit->map_folder);
    jit->map_folder = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    free(jit->map_name);
    jit->map_name = string_format("perf-%" PRIu32 ".map", pid);
}

void jit_follow_process(struct jit *jit, uint32_t pid)
{
    AUTO_FREE char *status = file_read_text("/proc/%" PRIu32 "/status", pid);
    AUTO_FREE char *folder = string_format("/proc/%" PRIu32 "/root/tmp", pid);
    jit->owner = last_number(status, "\nUid:", geteuid());
    jit->started_date = start_date(pid);
    watch_map(jit, folder, last_number(status, "\nNSpid:", pid));
    if (jit->map_folder < 0)
        watch_map(jit, "/tmp", pid);
}

/* Anyone might have given a file of root's a second name. */
static bool is_of_process(const struct jit *jit, const struct stat *status)
{
    return status->st_nlink == 1 && (status->st_uid == jit->owner || status->st_uid == 0);
}

static int open_checked(const struct jit *jit, int folder, const char *name)
{
    struct stat before, after;
    if (fstatat(folder, name, &before, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISREG(before.st_mode) ||
        before.st_mtime < jit->started_date || (!jit->any_owner && !is_of_process(jit, &before)))
        return -1;
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (file < 0 || (fstat(file, &after) == 0 && after.st_ino == before.st_ino &&
                     after.st_dev == before.st_dev))
        return file;
    close(file);
    return -1;
}

bool jit_is_dump_path(const char *path)
{
    return text_starts_with(file_base_name(path), "jit-") && text_ends_with(path, ".dump");
}

void jit_follow_dump(struct jit *jit, uint32_t pid, const char *path)
{
    AUTO_FREE char *in_root = string_format("/proc/%" PRIu32 "/root%s", pid, path);
    if (jit->dump.descriptor < 0)
        jit->dump.descriptor = open_checked(jit, AT_FDCWD, in_root);
    if (jit->dump.descriptor < 0)
        jit->dump.descriptor = open_checked(jit, AT_FDCWD, path);
}

void jit_read_folder(struct jit *jit, const char *folder, uint32_t pid, bool trusted)
{
    AUTO_FREE char *dump_name = string_format("jit-%" PRIu32 ".dump", pid);
    jit->any_owner = trusted;
    watch_map(jit, folder, pid);
    jit->dump.descriptor = open_checked(jit, jit->map_folder, dump_name);
    jit_end(jit);
}

static uint64_t hash_tail(const struct followed_file *file)
{
    char tail[TAIL_SIZE];
    size_t size = MIN(file->offset, sizeof(tail));
    ssize_t count = pread(file->descriptor, tail, size, (off_t)(file->offset - size));
    return count > 0 ? hash_bytes(tail, (size_t)count) : 0;
}

static bool read_more(struct followed_file *file)
{
    ssize_t count = pread(file->descriptor, buffer_room(&file->unparsed, READ_SIZE), READ_SIZE,
                          (off_t)file->offset);
    if (count <= 0)
        return false;
    file->unparsed.size += (size_t)count;
    file->offset += (uint64_t)count;
    return true;
}

static void drop_parsed(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    memmove(buffer->bytes, buffer->bytes + size, buffer->size);
}

/* A map has no times. What is new in it was written after the last read. */
static void read_map(struct jit *jit)
{
    struct followed_file *map = &jit->map;
    if (map->descriptor < 0 && jit->map_folder >= 0)
        map->descriptor = open_checked(jit, jit->map_folder, jit->map_name);
    if (map->descriptor < 0)
        return;
    if (hash_tail(map) != map->tail_hash)
        map->offset = map->unparsed.size = 0;
    while (!jit->table.full && read_more(map))
        drop_parsed(&map->unparsed, perf_map_parse(&jit->table, map->unparsed.bytes,
                                                   map->unparsed.size, jit->read_time));
    map->tail_hash = hash_tail(map);
}

static void read_dump(struct jit *jit)
{
    struct followed_file *dump = &jit->dump;
    while (!jit->table.full && !jit->dump_parser.failed && read_more(dump))
        drop_parsed(&dump->unparsed,
                    jitdump_parse(&jit->dump_parser, &jit->table, dump->unparsed.bytes,
                                  dump->unparsed.size, jit->read_time));
}

const struct jit_table *jit_read_until(struct jit *jit, uint64_t time)
{
    if (time < jit->read_time)
        return &jit->table;
    uint64_t now = clock_now();
    /* A JIT that writes both says all that is in the map, and more, in the dump. */
    if (jit->dump.descriptor >= 0)
        read_dump(jit);
    if (jit->dump.descriptor < 0 || jit->dump_parser.failed)
        read_map(jit);
    jit->read_time = now;
    return &jit->table;
}

void jit_end(struct jit *jit)
{
    jit_read_until(jit, UINT64_MAX);
    if (jit->map.unparsed.size) { /* a last line without a newline */
        buffer_append_byte(&jit->map.unparsed, '\n');
        perf_map_parse(&jit->table, jit->map.unparsed.bytes, jit->map.unparsed.size,
                       jit->read_time);
    }
    close_files(jit);
    jit->ended = true;
}
