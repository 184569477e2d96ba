#include "base/destination.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/hash.h"
#include "base/memory.h"
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    LINK_LIMIT = 16,
    NAME_ATTEMPTS = 100
};

static bool is_trusted(const struct stat *status)
{
    return status->st_uid == 0 || status->st_uid == geteuid();
}

static const char *name_in_folder(const struct destination *destination)
{
    const char *name = file_base_name(destination->path);
    return *name ? name : ".";
}

/* Where the name leads if it is a link of the user's or root's, or else NULL. */
static char *target_of_own_link(const struct destination *destination)
{
    const char *path = destination->path, *name = name_in_folder(destination);
    AUTO_CLOSE int link = openat(destination->folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    char target[PATH_MAX] = {0};
    struct stat status;
    if (link < 0 || fstat(link, &status) < 0 || !is_trusted(&status) ||
        readlinkat(link, "", target, sizeof(target) - 1) <= 0)
        return NULL;
    /* A link in /proc to a pipe or a socket works, though its text names no file. */
    if (fstatat(destination->folder, target, &status, AT_SYMLINK_NOFOLLOW) < 0 &&
        fstatat(destination->folder, name, &status, 0) == 0)
        return NULL;
    int folder_length = target[0] == '/' ? 0 : (int)(file_base_name(path) - path);
    return string_format("%.*s%s", folder_length, path, target);
}

static struct error *find_folder(struct destination *destination)
{
    for (int links = 0; links < LINK_LIMIT; links++) {
        TRY(folder_open_parent(destination->path, &destination->folder));
        char *target = target_of_own_link(destination);
        if (!target)
            return NULL;
        close(destination->folder);
        destination->folder = -1;
        free(destination->path);
        destination->path = target;
    }
    return error_create("%s", strerror(ELOOP));
}

static bool is_stream(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           (is_trusted(&status) || S_ISCHR(status.st_mode)) &&
           fstatat(folder, name, &status, 0) == 0 && !S_ISREG(status.st_mode);
}

static void create_temporary(struct destination *destination, mode_t mode)
{
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        AUTO_FREE char *name =
            string_format(".footfall-%08x", (uint32_t)hash_pair(clock_now(), (uint64_t)getpid()));
        destination->descriptor =
            openat(destination->folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (destination->descriptor >= 0)
            destination->temporary = TAKE(name);
        if (destination->descriptor >= 0 || errno != EEXIST)
            return;
    }
}

static struct error *open_file(struct destination *destination, const char *given, mode_t mode)
{
    TRY(error_wrap(find_folder(destination), "cannot create %s", given));
    const char *name = name_in_folder(destination);
    if (is_stream(destination->folder, name))
        destination->descriptor =
            openat(destination->folder, name, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    else
        create_temporary(destination, mode);
    return destination->descriptor < 0 ? error_errno(errno, "cannot create %s", given) : NULL;
}

struct error *destination_init(struct destination *destination, const char *path, mode_t mode)
{
    *destination = (struct destination){.descriptor = -1, .folder = -1, .path = string_copy(path)};
    struct error *error = open_file(destination, path, mode);
    if (!error)
        return NULL;
    destination_deinit(destination);
    return destination_explain(error->remedy ? error
                                             : error_remedy(error, "choose another place with -o"));
}

void destination_deinit(struct destination *destination)
{
    if (destination->temporary)
        unlinkat(destination->folder, destination->temporary, 0);
    if (destination->path) {
        cleanup_close(&destination->descriptor);
        cleanup_close(&destination->folder);
    }
    free(destination->path);
    free(destination->temporary);
    *destination = (struct destination){.descriptor = -1, .folder = -1};
}

struct error *destination_commit(struct destination *destination, bool keep_old)
{
    if (!destination->temporary)
        return NULL;
    const char *path = destination->path, *name = name_in_folder(destination);
    int folder = destination->folder;
    AUTO_FREE char *old = string_format("%s.old", name);
    if (keep_old && renameat(folder, name, folder, old) < 0 && errno != ENOENT)
        return error_errno(errno, "cannot rename %s to %s.old", path, path);
    if (renameat(folder, destination->temporary, folder, name) < 0)
        return error_errno(errno, "cannot create %s", path);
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
