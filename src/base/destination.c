#include "base/destination.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/hash.h"
#include "base/memory.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

enum {
    LINK_LIMIT = 16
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

/* Signals wait while a file has a hidden name, so that none can leave it behind. */
static sigset_t hold_signals(void)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    return before;
}

static void release_signals(const sigset_t *before)
{
    pthread_sigmask(SIG_SETMASK, before, NULL);
}

static char *hidden_name(void)
{
    return string_format(".footfall-%016" PRIx64, hash_pair(clock_now(), (uint64_t)gettid()));
}

static int create_named(const struct destination *destination, const char *name)
{
    return openat(destination->folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC,
                  destination->mode);
}

/* NFS and FAT, among others, have no O_TMPFILE. */
static int create_unnamed(const struct destination *destination)
{
    int file = openat(destination->folder, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, destination->mode);
    if (file >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return file;
    AUTO(release_signals) __attribute__((unused)) sigset_t before = hold_signals();
    AUTO_FREE char *name = hidden_name();
    file = create_named(destination, name);
    if (file >= 0)
        unlinkat(destination->folder, name, 0);
    return file;
}

/* Only a file from O_TMPFILE can be linked. Another is copied, and the descriptor then stands for
 * the copy. Sets errno on failure. */
static bool give_name(const struct destination *destination, const char *name)
{
    AUTO_FREE char *link = string_format("/proc/self/fd/%d", destination->descriptor);
    if (linkat(AT_FDCWD, link, destination->folder, name, AT_SYMLINK_FOLLOW) == 0)
        return true;
    AUTO_CLOSE int copy = create_named(destination, name);
    ssize_t copied = copy < 0 ? -1 : 1;
    for (off_t offset = 0; copied > 0;)
        copied = sendfile(copy, destination->descriptor, &offset, INT32_MAX);
    return copied == 0 && fsync(copy) == 0 && dup3(copy, destination->descriptor, O_CLOEXEC) >= 0;
}

static struct error *open_file(struct destination *destination, const char *given)
{
    TRY(error_wrap(find_folder(destination), "cannot create %s", given));
    const char *name = name_in_folder(destination);
    destination->is_unnamed = !is_stream(destination->folder, name);
    destination->descriptor = destination->is_unnamed ? create_unnamed(destination)
                                                      : openat(destination->folder, name,
                                                               O_WRONLY | O_CLOEXEC | O_NOCTTY);
    return destination->descriptor < 0 ? error_errno(errno, "cannot create %s", given) : NULL;
}

struct error *destination_init(struct destination *destination, const char *path, mode_t mode)
{
    *destination = (struct destination){
        .descriptor = -1, .folder = -1, .path = string_copy(path), .mode = mode};
    struct error *error = open_file(destination, path);
    if (!error)
        return NULL;
    destination_deinit(destination);
    return destination_explain(error->remedy ? error
                                             : error_remedy(error, "choose another place with -o"));
}

void destination_deinit(struct destination *destination)
{
    if (destination->path) {
        cleanup_close(&destination->descriptor);
        cleanup_close(&destination->folder);
    }
    free(destination->path);
    *destination = (struct destination){.descriptor = -1, .folder = -1};
}

static struct error *take_name(const struct destination *destination, const char *hidden,
                               bool keep_old)
{
    const char *path = destination->path, *name = name_in_folder(destination);
    int folder = destination->folder;
    if (!give_name(destination, hidden))
        return destination_explain(error_errno(errno, "cannot write %s", path));
    AUTO_FREE char *old = string_format("%s.old", name);
    if (keep_old && renameat(folder, name, folder, old) < 0 && errno != ENOENT)
        return error_errno(errno, "cannot rename %s to %s.old", path, path);
    if (renameat(folder, hidden, folder, name) < 0)
        return error_errno(errno, "cannot create %s", path);
    return NULL;
}

struct error *destination_commit(struct destination *destination, bool keep_old)
{
    if (!destination->is_unnamed)
        return NULL;
    AUTO(release_signals) __attribute__((unused)) sigset_t before = hold_signals();
    AUTO_FREE char *hidden = hidden_name();
    struct error *error = take_name(destination, hidden, keep_old);
    if (error)
        unlinkat(destination->folder, hidden, 0);
    destination->is_unnamed = error != NULL;
    return error;
}

bool destination_is_taken(const struct destination *destination)
{
    struct stat status;
    return destination->is_unnamed && fstatat(destination->folder, name_in_folder(destination),
                                              &status, AT_SYMLINK_NOFOLLOW) == 0;
}

static bool is_same_file(const struct stat *first, const struct stat *second)
{
    return first->st_dev == second->st_dev && first->st_ino == second->st_ino;
}

static bool locate(struct destination *destination, const char *path, struct stat *folder)
{
    *destination = (struct destination){.descriptor = -1, .folder = -1, .path = string_copy(path)};
    return !error_discard(find_folder(destination)) && fstat(destination->folder, folder) == 0;
}

static bool collides(const char *output, const char *other)
{
    struct stat first, second;
    if (stat(output, &first) == 0)
        return S_ISREG(first.st_mode) && stat(other, &second) == 0 && is_same_file(&first, &second);
    AUTO(destination_deinit) struct destination ours = {0}, theirs = {0};
    return locate(&ours, output, &first) && locate(&theirs, other, &second) &&
           is_same_file(&first, &second) &&
           strcmp(name_in_folder(&ours), name_in_folder(&theirs)) == 0;
}

struct error *destination_check(const char *output, const char *other, const char *role)
{
    if (!collides(output, other))
        return NULL;
    return error_remedy(error_usage("the output would replace %s, %s", other, role),
                        "choose another name than %s", output);
}

struct error *destination_explain(struct error *error)
{
    if (error && (error->number == ENOSPC || error->number == EDQUOT))
        return error_remedy(error, "free some space, or write to another disk with -o");
    if (error && error->number == EFBIG)
        return error_remedy(error, "raise the limit on file size (ulimit -f)");
    return error;
}
