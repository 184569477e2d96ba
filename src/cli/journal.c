#include "cli/journal.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/memory.h"
#include <fcntl.h>
#include <sys/file.h>

#define FLUSH_INTERVAL (500 * NS_PER_MS)

struct error *journal_init(struct journal *journal, const char *folder, const char *prefix,
                           uint64_t tag)
{
    *journal = (struct journal){.tag = tag, .guard.is_rewritten = true};
    return file_series_init(&journal->parts, folder, prefix, ".part", UINT64_MAX);
}

void journal_deinit(struct journal *journal)
{
    journal_end_interval(journal);
    file_series_deinit(&journal->parts);
}

void journal_recover(struct journal *journal, journal_deliver *deliver, void *context)
{
    int folder = journal->parts.descriptor;
    vector_for_each(part, &journal->parts.files) {
        AUTO_FREE char *path = string_format("%s/%s", journal->parts.folder, part->name);
        AUTO_CLOSE int file = file_open_regular(path);
        if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0 &&
            faccessat(folder, part->name, F_OK, 0) == 0 && deliver(context, path, part))
            unlinkat(folder, part->name, 0);
    }
}

static struct error *begin_part(struct journal *journal, struct recording *recording)
{
    do { /* another recorder may share the folder */
        AUTO_FREE char *name =
            file_series_name(&journal->parts, recording->info.start_date, journal->tag).name;
        free(journal->path);
        journal->path = string_format("%s/%s", journal->parts.folder, name);
    } while (access(journal->path, F_OK) == 0);
    TRY(writer_create(recording, journal->path, WRITER_LEAVES_ROWS, &journal->writer));
    flock(writer_descriptor(journal->writer), LOCK_EX);
    return NULL;
}

static struct error *save(struct journal *journal, struct recording *recording)
{
    TRY(journal->writer ? writer_flush(journal->writer) : begin_part(journal, recording));
    return size_guard_check(&journal->guard, journal->writer, journal->parts.folder);
}

void journal_tick(struct journal *journal, struct recording *recording)
{
    if (journal->failure || clock_now() < journal->next_flush)
        return;
    journal->next_flush = clock_now() + FLUSH_INTERVAL;
    journal->failure = save(journal, recording);
}

void journal_end_interval(struct journal *journal)
{
    if (journal->writer)
        unlinkat(journal->parts.descriptor, file_base_name(journal->path), 0);
    writer_destroy(TAKE(journal->writer));
    free(TAKE(journal->path));
    error_destroy(TAKE(journal->failure));
    /* The interval's own file is written beside the part. */
    journal->guard = (struct size_guard){.is_rewritten = true, .margin = journal->guard.margin};
    journal->next_flush = 0;
}
