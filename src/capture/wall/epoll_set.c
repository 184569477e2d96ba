#include "capture/wall/epoll_set.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/sorted.h"
#include "base/vector.h"
#include <ctype.h>
#include <string.h>

#define SHORTEST_LIFETIME (100 * NS_PER_MS)

enum {
    MOST_KNOWN_SETS = 1 << 14,
    MOST_EXAMINED = 256, /* the lowest descriptors, among which a server's own usually are */
    MOST_NAMED = 5,
    TIME_SHARE = 200, /* examining a set takes one part in this many of the time */
};

struct known_set {
    uint64_t good_until;
    char *text;
};

/* A watched descriptor: "pipe 4711", and the words for several of its kind: "pipes". */
struct member {
    char *name, *kind;
};

static void forget_sets(struct epoll_sets *sets)
{
    map_for_each(entry, &sets->known) {
        free(((struct known_set *)entry->pointer)->text);
        free(entry->pointer);
    }
    map_clear(&sets->known);
}

void epoll_sets_deinit(struct epoll_sets *sets)
{
    forget_sets(sets);
    map_deinit(&sets->known);
}

static int compare_members(const void *first, const void *second)
{
    return strcmp(((const struct member *)first)->kind, ((const struct member *)second)->kind);
}

/* The kernel gives a line for each: "tfd:        5 events:       19 data: ..." */
static void list_watched(uint32_t tid, int descriptor, u32_vector *watched)
{
    static const char key[] = "\ntfd:";
    AUTO_FREE char *text = file_read_text("/proc/%u/fdinfo/%d", tid, descriptor);
    for (char *rest = text; rest && (rest = strstr(rest, key));)
        vector_push(watched, (uint32_t)strtoul(rest + strlen(key), &rest, 10));
    vector_sort(watched, compare_u32);
}

/* A listening socket or a file is a kind of its own. */
static char *kind_of(const char *name)
{
    const char *last = strrchr(name, ' ');
    if (strstr(name, "P socket ") == name + 2 && strstr(name, " to "))
        return string_format("%.3s connections", name);
    if (last && isdigit((unsigned char)last[1]) && !last[1 + strspn(last + 1, "0123456789")])
        return string_format("%.*ss", (int)(last - name), name);
    return string_copy(name);
}

/* Gives no counts, which would split one wait into many as connections come and go. */
static char *examine(struct descriptor_namer *namer, uint32_t tid, int descriptor)
{
    AUTO(vector_deinit) u32_vector watched = {0};
    AUTO(vector_deinit) VECTOR(struct member) members = {0};
    AUTO(buffer_deinit) struct buffer text = {0};
    list_watched(tid, descriptor, &watched);
    for (size_t i = 0; i < MIN(watched.count, MOST_EXAMINED); i++) {
        struct buffer name = {0};
        descriptor_describe(namer, tid, (int)watched.items[i], &name);
        char *kind = kind_of(buffer_string(&name));
        vector_push(&members, (struct member){buffer_take_string(&name), kind});
    }
    vector_sort(&members, compare_members);
    size_t named = 0;
    for (size_t first = 0, end = 0; first < members.count; first = end, named++) {
        const struct member *member = &members.items[first];
        while (end < members.count && !compare_members(member, &members.items[end]))
            end++;
        if (named < MOST_NAMED)
            buffer_printf(&text, "%s%s", named ? ", " : " on ",
                          end - first > 1 ? member->kind : member->name);
    }
    if (named > MOST_NAMED || watched.count > MOST_EXAMINED)
        buffer_append_string(&text, " and more");
    vector_for_each(member, &members) {
        free(member->name);
        free(member->kind);
    }
    return buffer_take_string(&text);
}

void epoll_set_describe(struct epoll_sets *sets, struct descriptor_namer *namer, uint32_t tid,
                        int descriptor, uint32_t site, struct buffer *text)
{
    if (sets->known.count > MOST_KNOWN_SETS)
        forget_sets(sets);
    struct map_entry *entry =
        map_at(&sets->known, hash_pair(map_key(tid, (uint32_t)descriptor), site));
    struct known_set *set = entry->pointer ?: (entry->pointer = MEMORY_NEW(struct known_set));
    uint64_t now = clock_now();
    if (now >= set->good_until) {
        uint64_t work = clock_read(CLOCK_THREAD_CPUTIME_ID);
        free(set->text);
        set->text = examine(namer, tid, descriptor);
        work = clock_read(CLOCK_THREAD_CPUTIME_ID) - work;
        set->good_until = now + MAX(work * TIME_SHARE, SHORTEST_LIFETIME);
    }
    buffer_append_string(text, set->text);
}
