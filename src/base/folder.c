#include "base/folder.h"

#include "base/file.h"
#include "base/memory.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum {
    FOLDER_FLAGS = O_PATH | O_DIRECTORY | O_CLOEXEC,
    LINK_LIMIT = 40 /* the kernel's */
};

struct walk {
    int folder;
    unsigned links;
};

static struct error *walk_along(struct walk *walk, const char *path);

static bool enter(struct walk *walk, const char *name, int flags)
{
    int next = openat(walk->folder, name, FOLDER_FLAGS | flags);
    if (next < 0)
        return false;
    cleanup_close(&walk->folder);
    walk->folder = next;
    return true;
}

static struct error *cannot_enter(int number)
{
    struct error *error = error_create("%s", strerror(number));
    error->number = number;
    return error;
}

static struct error *follow_link(struct walk *walk, const char *name)
{
    AUTO_CLOSE int link = openat(walk->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    char target[PATH_MAX] = {0};
    struct stat status;
    struct statfs system;
    if (link < 0 || fstat(link, &status) < 0 || fstatfs(link, &system) < 0)
        return cannot_enter(errno);
    /* Nobody plants a link in /proc, and only the kernel can follow one such as PID/root. */
    if (system.f_type == PROC_SUPER_MAGIC)
        return enter(walk, name, 0) ? NULL : cannot_enter(errno);
    if (readlinkat(link, "", target, sizeof(target) - 1) < 0)
        return cannot_enter(ENOTDIR);
    if (status.st_uid != 0)
        return error_remedy(error_create("%s is a link that belongs to another user", name),
                            "if you trust it, give the path that it leads to");
    return ++walk->links > LINK_LIMIT ? cannot_enter(ELOOP) : walk_along(walk, target);
}

static struct error *walk_along(struct walk *walk, const char *path)
{
    if (*path == '/' && !enter(walk, "/", 0))
        return cannot_enter(errno);
    AUTO_FREE char *names = string_copy(path);
    for (char *rest = names, *name; (name = strsep(&rest, "/"));)
        if (*name && !enter(walk, name, O_NOFOLLOW))
            TRY(follow_link(walk, name));
    return NULL;
}

struct error *folder_open_parent(const char *path, int *descriptor)
{
    int length = (int)(file_base_name(path) - path);
    AUTO_FREE char *parent = length ? string_format("%.*s", length, path) : string_copy(".");
    if (geteuid() != 0) {
        *descriptor = open(parent, FOLDER_FLAGS);
        return *descriptor < 0 ? cannot_enter(errno) : NULL;
    }
    struct walk walk = {.folder = AT_FDCWD};
    struct error *error = walk_along(&walk, parent);
    if (error)
        cleanup_close(&walk.folder);
    *descriptor = error ? -1 : walk.folder;
    return error;
}
