#include "fleet/series.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/folder.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/lines.h"
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

#define DATE_FORMAT "%Y%m%dT%H%M%S."

static char *format_name(const struct file_series *series, uint64_t date, uint64_t tag)
{
    time_t seconds = (time_t)(date / NS_PER_SECOND);
    struct tm fields;
    char stamp[32] = "";
    strftime(stamp, sizeof(stamp), DATE_FORMAT, gmtime_r(&seconds, &fields));
    char tag_text[24] = "";
    if (tag)
        snprintf(tag_text, sizeof(tag_text), "-%" PRIu64, tag);
    return string_format("%s-%s%03" PRIu64 "Z%s%s", series->prefix, stamp,
                         date % NS_PER_SECOND / NS_PER_MS, tag_text, series->suffix);
}

/* A name belongs to the series only if the series would spell it in just that way. */
static bool parse_name(const struct file_series *series, const char *name, struct series_file *file)
{
    if (!text_starts_with(name, series->prefix))
        return false;
    struct tm fields = {0};
    const char *next = strptime(name + strlen(series->prefix), "-" DATE_FORMAT, &fields);
    uint64_t milliseconds;
    if (!next || !lines_take_number(&next, 10, &milliseconds))
        return false;
    file->date = (uint64_t)timegm(&fields) * NS_PER_SECOND + milliseconds * NS_PER_MS;
    if (text_starts_with(next, "Z-") && (next += 2, !lines_take_number(&next, 10, &file->tag)))
        return false;
    AUTO_FREE char *expected = format_name(series, file->date, file->tag);
    return strcmp(name, expected) == 0;
}

static int compare_dates(const void *left, const void *right)
{
    return COMPARE(((const struct series_file *)left)->date,
                   ((const struct series_file *)right)->date);
}

static struct error *adopt_files(struct file_series *series)
{
    int copy = fcntl(series->descriptor, F_DUPFD_CLOEXEC, 0);
    DIR *folder = copy < 0 ? NULL : fdopendir(copy);
    if (!folder)
        return error_errno(errno, "cannot list %s", series->folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct series_file file = {0};
        struct stat status;
        if (!parse_name(series, entry->d_name, &file) ||
            fstatat(series->descriptor, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
            !S_ISREG(status.st_mode) || status.st_uid != geteuid())
            continue;
        file.name = string_copy(entry->d_name);
        file.size = (uint64_t)status.st_size;
        file_series_add(series, file);
    }
    closedir(folder);
    vector_sort(&series->files, compare_dates);
    return NULL;
}

/* Root follows no link that someone else has put in the folder's place. */
static struct error *open_folder(struct file_series *series)
{
    const char *folder = series->folder;
    struct stat status;
    const char *name = *file_base_name(folder) ? file_base_name(folder) : ".";
    AUTO_CLOSE int parent = -1;
    TRY(error_wrap(folder_open_parent(folder, &parent), "cannot create the folder %s", folder));
    if (mkdirat(parent, name, 0700) < 0 && errno != EEXIST)
        return error_errno(errno, "cannot create the folder %s", folder);
    if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(errno, "cannot open the folder %s", folder);
    bool is_trusted = status.st_uid == geteuid() || status.st_uid == 0;
    if (S_ISLNK(status.st_mode) && !is_trusted)
        return error_create("%s is a link that belongs to another user", folder);
    series->descriptor =
        openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (is_trusted ? 0 : O_NOFOLLOW));
    if (series->descriptor < 0 || faccessat(series->descriptor, ".", W_OK, AT_EACCESS) < 0)
        return error_errno(errno, "cannot write to the folder %s", folder);
    return NULL;
}

struct error *file_series_init(struct file_series *series, const char *folder, const char *prefix,
                               const char *suffix, uint64_t size_limit)
{
    *series = (struct file_series){.folder = string_copy(folder),
                                   .prefix = string_copy(prefix),
                                   .suffix = suffix,
                                   .descriptor = -1,
                                   .size_limit = size_limit};
    for (size_t length = strlen(folder); length > 1 && folder[length - 1] == '/';)
        series->folder[--length] = '\0';
    TRY(open_folder(series));
    return adopt_files(series);
}

void file_series_deinit(struct file_series *series)
{
    if (!series->folder)
        return;
    vector_for_each(file, &series->files)
        free(file->name);
    vector_deinit(&series->files);
    cleanup_close(&series->descriptor);
    free(series->folder);
    free(series->prefix);
}

struct series_file file_series_name(struct file_series *series, uint64_t date, uint64_t tag)
{
    date = series->last_date = MAX(date - date % NS_PER_MS, series->last_date + NS_PER_MS);
    return (struct series_file){.name = format_name(series, date, tag), .date = date, .tag = tag};
}

void file_series_add(struct file_series *series, struct series_file file)
{
    series->size += file.size;
    series->last_date = MAX(series->last_date, file.date);
    vector_push(&series->files, file);
}

void file_series_delete_oldest(struct file_series *series)
{
    struct series_file *files = series->files.items;
    unlinkat(series->descriptor, files->name, 0);
    series->size -= files->size;
    free(files->name);
    memmove(files, files + 1, --series->files.count * sizeof(*files));
}
