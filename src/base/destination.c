#include "base/destination.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/memory.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    LINK_LIMIT = 16,
    NAME_ATTEMPTS = 100
};

static bool is_trusted(const struct stat *status)
{
    return status->st_uid == 0 || status->st_uid == geteuid();
}

/* Follows links for as long as they are the user's or root's. */
static char *resolve_own_links(const char *given)
{
    char *path = string_copy(given);
    for (int i = 0; i < LINK_LIMIT; i++) {
        struct stat status;
        char target[PATH_MAX] = {0};
        if (lstat(path, &status) < 0 || !S_ISLNK(status.st_mode) || !is_trusted(&status) ||
            readlink(path, target, sizeof(target) - 1) <= 0)
            break;
        int folder_length = target[0] == '/' ? 0 : (int)(file_base_name(path) - path);
        char *next = string_format("%.*s%s", folder_length, path, target);
        /* A link in /proc to a pipe or a socket works, though its text names no file. */
        if (lstat(next, &status) < 0 && stat(path, &status) == 0) {
            free(next);
            break;
        }
        free(path);
        path = next;
    }
    return path;
}

static bool is_stream(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && (is_trusted(&status) || S_ISCHR(status.st_mode)) &&
           stat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

static void create_temporary(struct destination *destination, mode_t mode)
{
    const char *path = destination->path;
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        AUTO_FREE char *name =
            string_format("%.*s.footfall-%08x", (int)(file_base_name(path) - path), path,
                          (uint32_t)hash_pair(clock_now(), (uint64_t)getpid()));
        destination->descriptor = open(name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (destination->descriptor >= 0)
            destination->temporary = TAKE(name);
        if (destination->descriptor >= 0 || errno != EEXIST)
            return;
    }
}

struct error *destination_init(struct destination *destination, const char *path, mode_t mode)
{
    *destination = (struct destination){.descriptor = -1, .path = resolve_own_links(path)};
    if (is_stream(destination->path))
        destination->descriptor = open(destination->path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else
        create_temporary(destination, mode);
    if (destination->descriptor >= 0)
        return NULL;
    struct error *error = error_errno(errno, "cannot create %s", path);
    destination_deinit(destination);
    return destination_explain(error_remedy(error, "choose another place with -o"));
}

void destination_deinit(struct destination *destination)
{
    if (destination->path && destination->descriptor >= 0)
        close(destination->descriptor);
    if (destination->temporary)
        unlink(destination->temporary);
    free(destination->path);
    free(destination->temporary);
    *destination = (struct destination){.descriptor = -1};
}

struct error *destination_commit(struct destination *destination, bool keep_old)
{
    if (!destination->temporary)
        return NULL;
    AUTO_FREE char *old = string_format("%s.old", destination->path);
    if (keep_old && rename(destination->path, old) < 0 && errno != ENOENT)
        return error_errno(errno, "cannot rename %s to %s", destination->path, old);
    if (rename(destination->temporary, destination->path) < 0)
        return error_errno(errno, "cannot create %s", destination->path);
    free(TAKE(destination->temporary));
    return NULL;
}

struct error *destination_explain(struct error *error)
{
    if (error && (error->number == ENOSPC || error->number == EDQUOT))
        return error_remedy(error, "free some space, or write to another disk with -o");
    if (error && error->number == EFBIG)
        return error_remedy(error, "raise the limit on file size (ulimit -f)");
    return error;
}
