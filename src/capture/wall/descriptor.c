#include "capture/wall/descriptor.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include <arpa/inet.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/xattr.h>

enum {
    MOST_SOCKETS = 1 << 18,
    /* Reading socket tables may take one part in this many of the time, and this long at once. */
    TABLE_TIME_SHARE = 200,
    TABLE_BURST_MS = 50,
    TABLE_COLUMNS = 10,
};

static void forget_sockets(struct descriptor_namer *namer)
{
    map_for_each(entry, &namer->sockets)
        free(entry->pointer);
    map_clear(&namer->sockets);
}

void descriptor_namer_deinit(struct descriptor_namer *namer)
{
    forget_sockets(namer);
    map_deinit(&namer->sockets);
}

static void remember_socket(struct descriptor_namer *namer, const char *inode, struct buffer *text)
{
    struct map_entry *entry = map_at(&namer->sockets, strtoull(inode, NULL, 10));
    free(entry->pointer);
    entry->pointer = string_copy(buffer_string(text));
}

/* From "0100007F:1F90": words in the host's byte order, then the port. Nothing for port 0. */
static void append_endpoint(struct buffer *text, const char *prefix, const char *field)
{
    uint32_t words[4] = {0};
    char address[INET6_ADDRSTRLEN];
    size_t digits = strcspn(field, ":");
    unsigned long port = field[digits] ? strtoul(field + digits + 1, NULL, 16) : 0;
    if (!port || (digits != 8 && digits != 32))
        return;
    for (size_t i = 0; i < digits / 8; i++) {
        char word[9] = "";
        memcpy(word, field + 8 * i, 8);
        words[i] = (uint32_t)strtoul(word, NULL, 16);
    }
    inet_ntop(digits == 8 ? AF_INET : AF_INET6, words, address, sizeof(address));
    buffer_printf(text, digits == 8 ? "%s%s:%lu" : "%s[%s]:%lu", prefix, address, port);
}

/* Splits a line at spaces, leaving the rest of it in the last column. */
static size_t split_columns(char *line, char **columns, size_t limit)
{
    size_t count = 0;
    line[strcspn(line, "\n")] = '\0';
    while (*(line += strspn(line, " "))) {
        columns[count++] = line;
        line += strcspn(line, " ");
        if (count == limit || !*line)
            break;
        *line++ = '\0';
    }
    return count;
}

static void read_socket_line(struct descriptor_namer *namer, const char *kind, char *line)
{
    enum {
        UNIX_INODE = 6,
        UNIX_PATH = 7,
        IP_LOCAL = 1,
        IP_REMOTE = 2,
        IP_INODE = 9
    };
    AUTO(buffer_deinit) struct buffer text = {0};
    char *columns[TABLE_COLUMNS];
    buffer_printf(&text, "%s socket", kind);
    if (!strcmp(kind, "UNIX")) {
        size_t count = split_columns(line, columns, UNIX_PATH + 1);
        if (count <= UNIX_INODE)
            return;
        buffer_printf(&text, " %s", columns[count > UNIX_PATH ? UNIX_PATH : UNIX_INODE]);
        remember_socket(namer, columns[UNIX_INODE], &text);
    } else if (split_columns(line, columns, TABLE_COLUMNS) > IP_INODE) {
        append_endpoint(&text, " ", columns[IP_LOCAL]);
        append_endpoint(&text, " to ", columns[IP_REMOTE]);
        remember_socket(namer, columns[IP_INODE], &text);
    }
}

static void read_socket_table(struct descriptor_namer *namer, uint32_t tid, const char *kind,
                              const char *table)
{
    uint64_t began = clock_now(), work = clock_read(CLOCK_THREAD_CPUTIME_ID);
    if (began < namer->rested_at)
        return;
    AUTO_FREE char *path = string_format("/proc/%u/net/%s", tid, table);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (namer->sockets.count > MOST_SOCKETS)
        forget_sockets(namer);
    for (char line[512]; fgets(line, sizeof(line), file);)
        read_socket_line(namer, kind, line);
    fclose(file);

    work = clock_read(CLOCK_THREAD_CPUTIME_ID) - work;
    uint64_t saved_up = MIN(began, NS_PER_MS * TABLE_BURST_MS * TABLE_TIME_SHARE);
    namer->rested_at = MAX(namer->rested_at, began - saved_up) + work * TABLE_TIME_SHARE;
}

static void describe_socket(struct descriptor_namer *namer, uint32_t tid, const char *path,
                            uint64_t inode, struct buffer *text)
{
    static const struct {
        const char *protocol, *kind, *table;
    } families[] = {
        {"TCP", "TCP", "tcp"},    {"TCPv6", "TCP", "tcp6"}, {"UDP", "UDP", "udp"},
        {"UDPv6", "UDP", "udp6"}, {"UNIX", "UNIX", "unix"}, {"UNIX-STREAM", "UNIX", "unix"},
    };
    char protocol[32] = "";
    if (!map_find(&namer->sockets, inode) &&
        getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1) > 0)
        for (size_t i = 0; i < COUNT_OF(families); i++)
            if (!strcmp(protocol, families[i].protocol))
                read_socket_table(namer, tid, families[i].kind, families[i].table);

    const char *description = map_pointer(&namer->sockets, inode);
    if (description)
        buffer_append_string(text, description);
    else
        buffer_printf(text, "%s%ssocket %" PRIu64, protocol, *protocol ? " " : "", inode);
}

/* Goes by the path: stat() on the file itself could hang, as the thread may be doing. */
static const char *kind_of_path(const char *path)
{
    if (text_starts_with(path, "/dev/pts/") || text_starts_with(path, "/dev/tty"))
        return "terminal";
    return text_starts_with(path, "/dev/") && !text_starts_with(path, "/dev/shm/") ? "device"
                                                                                   : "file";
}

void descriptor_describe(struct descriptor_namer *namer, uint32_t tid, int descriptor,
                         struct buffer *text)
{
    char path[64], target[PATH_MAX];
    snprintf(path, sizeof(path), "/proc/%u/fd/%d", tid, descriptor);
    ssize_t length = readlink(path, target, sizeof(target) - 1);
    target[MAX(length, 0)] = '\0';
    const char *detail = target + strcspn(target, ":");
    detail += strspn(detail, ":[");

    if (*target == '/')
        buffer_printf(text, "%s %s", kind_of_path(target), target);
    else if (text_starts_with(target, "socket:"))
        describe_socket(namer, tid, path, strtoull(detail, NULL, 10), text);
    else if (text_starts_with(target, "pipe:"))
        buffer_printf(text, "pipe %llu", strtoull(detail, NULL, 10));
    else if (text_starts_with(target, "anon_inode:[eventpoll]"))
        buffer_printf(text, "epoll descriptor %d", descriptor);
    else if (*detail)
        buffer_printf(text, "%.*s descriptor %d", (int)strcspn(detail, "]"), detail, descriptor);
    else
        buffer_printf(text, "descriptor %d", descriptor);
}
