#include "fleet/spool.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/helper_thread.h"
#include "base/memory.h"
#include "base/text.h"
#include "fleet/series.h"
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#define FIRST_DELAY (250 * NS_PER_MS)
#define LONGEST_DELAY (60 * NS_PER_SECOND)
#define FINISH_TIME (15 * NS_PER_SECOND)
#define AGE_LIMIT (3600 * NS_PER_SECOND) /* the server refuses what is older */
#define NOTICE_INTERVAL (60 * NS_PER_SECOND)
enum {
    BODY_LIMIT = 64 << 20,
    LAST_ATTEMPTS = 3
};

struct spool {
    struct client *client;
    struct progress *progress;
    pthread_t thread;
    bool started;
    atomic_bool cancelled;

    pthread_mutex_t lock; /* for all that follows; never held during a request */
    pthread_cond_t changed;
    struct file_series files;
    struct spool_totals totals;
    bool finishing;
    bool is_sending;   /* the oldest file, which must stay meanwhile */
    unsigned failures; /* in a row */
    uint64_t next_attempt;
    uint64_t next_notice[FATE_COUNT];
    VECTOR(char *) notices;
};

const char *spool_fate_description(enum spool_fate fate)
{
    static const char *const descriptions[FATE_COUNT] = {
        [FATE_SENT] = "sent",
        [FATE_WAITING] = "waiting",
        [FATE_REFUSED] = "the server refused them",
        [FATE_OVERFLOWED] = "the spool was full",
        [FATE_EXPIRED] = "they were over an hour old",
        [FATE_UNSAVED] = "the spool could not hold them",
    };
    return descriptions[fate];
}

/* Counts every loss, but speaks of each kind at most once a minute. */
static void count_fate(struct spool *spool, enum spool_fate fate, uint64_t samples,
                       const char *reason)
{
    spool->totals.samples[fate] += samples;
    if (fate == FATE_SENT || clock_now() < spool->next_notice[fate])
        return;
    spool->next_notice[fate] = clock_now() + NOTICE_INTERVAL;
    vector_push(&spool->notices, string_format("dropped %s samples so far because %s%s%s",
                                               text_count(spool->totals.samples[fate]).text,
                                               spool_fate_description(fate), reason ? ": " : "",
                                               reason ? reason : ""));
}

static void retire_oldest(struct spool *spool, enum spool_fate fate, const char *reason)
{
    count_fate(spool, fate, spool->files.files.items->tag, reason);
    file_series_delete_oldest(&spool->files);
}

static void keep_to_limit(struct spool *spool)
{
    struct file_series *series = &spool->files;
    while (file_series_is_over_limit(series) && series->files.count > 1U + spool->is_sending) {
        struct series_file *files = series->files.items;
        if (spool->is_sending) { /* the second oldest goes in its place */
            struct series_file sending = files[0];
            files[0] = files[1];
            files[1] = sending;
        }
        retire_oldest(spool, FATE_OVERFLOWED, NULL);
    }
}

/* Doubles from FIRST_DELAY, with up to half as much again at random so that a fleet spreads out. */
static void back_off(struct spool *spool, const struct post_result *result)
{
    if (!spool->failures)
        vector_push(&spool->notices, string_format("cannot push: %s; keeping profiles in %s",
                                                   result->reason, spool->files.folder));
    uint64_t delay = spool->finishing ? FIRST_DELAY : FIRST_DELAY << MIN(spool->failures, 16U);
    delay = MIN(MAX(delay, result->retry_after), LONGEST_DELAY);
    spool->next_attempt = clock_now() + delay + hash_number(clock_now()) % (delay / 2);
    spool->failures++;
    spool->totals.retries++;
}

/* The file stays locked while it is sent, since another footfall may share the folder. */
static struct error *claim(const struct spool *spool, const char *name, int *descriptor,
                           struct buffer *body)
{
    *descriptor =
        openat(spool->files.descriptor, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (*descriptor < 0 || (flock(*descriptor, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) ||
        faccessat(spool->files.descriptor, name, F_OK, 0) < 0)
        return error_errno(errno, "cannot open %s", name);
    return file_read_descriptor(*descriptor, name, BODY_LIMIT, body);
}

/* Called and returns with the lock held. */
static void send_oldest(struct spool *spool)
{
    struct series_file file = spool->files.files.items[0];
    if (file.date + AGE_LIMIT < clock_read(CLOCK_REALTIME)) {
        retire_oldest(spool, FATE_EXPIRED, NULL);
        return;
    }
    spool->is_sending = true;
    pthread_mutex_unlock(&spool->lock);
    AUTO_CLOSE int descriptor = -1;
    AUTO(buffer_deinit) struct buffer body = {0};
    struct error *error = claim(spool, file.name, &descriptor, &body);
    struct post_result result = {POST_RETRY};
    if (!error)
        result = client_post(spool->client, &body, &spool->cancelled);
    pthread_mutex_lock(&spool->lock);
    spool->is_sending = false;

    if (error && error->number == EWOULDBLOCK) {
        spool->next_attempt = clock_now() + FIRST_DELAY;
    } else if (error) {
        retire_oldest(spool, FATE_UNSAVED, error->message);
    } else if (result.outcome == POST_RETRY) {
        back_off(spool, &result);
    } else {
        if (spool->failures && result.outcome == POST_ACCEPTED)
            vector_push(&spool->notices, string_copy("pushing works again"));
        spool->failures = 0;
        retire_oldest(spool, result.outcome == POST_ACCEPTED ? FATE_SENT : FATE_REFUSED,
                      result.reason);
    }
    error_destroy(error);
    keep_to_limit(spool);
}

static void wait_until(struct spool *spool, uint64_t deadline)
{
    struct timespec time = clock_timespec(deadline);
    pthread_cond_clockwait(&spool->changed, &spool->lock, CLOCK_MONOTONIC, &time);
}

static void *send_files(void *context)
{
    struct spool *spool = context;
    pthread_mutex_lock(&spool->lock);
    while (!atomic_load(&spool->cancelled)) {
        if (!spool->files.files.count) {
            pthread_cond_wait(&spool->changed, &spool->lock);
        } else if (clock_now() < spool->next_attempt) {
            wait_until(spool, spool->next_attempt);
        } else {
            send_oldest(spool);
            pthread_cond_broadcast(&spool->changed);
        }
    }
    pthread_mutex_unlock(&spool->lock);
    return NULL;
}

/* Whoever owns the folder could choose what is sent with these credentials. */
static struct error *open_files(struct spool *spool, const char *folder, const char *prefix,
                                uint64_t size_limit)
{
    TRY(file_series_init(&spool->files, folder, prefix, ".json", size_limit));
    struct stat status;
    if (fstat(spool->files.descriptor, &status) < 0 ||
        (status.st_uid && status.st_uid != geteuid()))
        return error_create("%s belongs to another user", folder);
    return NULL;
}

struct error *spool_create(const char *folder, uint64_t size_limit,
                           const struct client_options *server, struct progress *progress,
                           struct spool **result)
{
    struct spool *spool = MEMORY_NEW(struct spool);
    spool->progress = progress;
    pthread_mutex_init(&spool->lock, NULL);
    pthread_cond_init(&spool->changed, NULL);
    /* What was meant for one server or tenant is never sent to another. */
    AUTO_FREE char *destination =
        string_format("%s %s", server->url, server->tenant ? server->tenant : "");
    AUTO_FREE char *prefix =
        string_format("%016" PRIx64, hash_bytes(destination, strlen(destination)));
    struct error *error = client_create(server, &spool->client);
    if (!error)
        error = error_remedy(open_files(spool, folder, prefix, size_limit),
                             "choose a folder with --spool");
    if (error) {
        spool_destroy(spool);
        return error;
    }
    if (client_exposes_credentials(spool->client))
        progress_notice(progress, "the credentials travel unencrypted; use an https:// URL");
    *result = spool;
    return NULL;
}

static void stop_thread(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    atomic_store(&spool->cancelled, true);
    pthread_cond_broadcast(&spool->changed);
    pthread_mutex_unlock(&spool->lock);
    if (spool->started)
        pthread_join(spool->thread, NULL);
    spool->started = false;
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    stop_thread(spool);
    vector_for_each(notice, &spool->notices)
        free(*notice);
    vector_deinit(&spool->notices);
    file_series_deinit(&spool->files);
    client_destroy(spool->client);
    pthread_cond_destroy(&spool->changed);
    pthread_mutex_destroy(&spool->lock);
    free(spool);
}

static void pass_notices_on(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    vector_for_each(notice, &spool->notices) {
        progress_notice(spool->progress, "%s", *notice);
        free(*notice);
    }
    spool->notices.count = 0;
    pthread_mutex_unlock(&spool->lock);
}

/* The thread starts late so that the command is forked without it. */
struct error *spool_tick(struct spool *spool)
{
    if (!spool->started) {
        int failure = helper_thread_start(&spool->thread, send_files, spool);
        if (failure)
            return error_errno(failure, "cannot start a thread");
        spool->started = true;
    }
    pass_notices_on(spool);
    return NULL;
}

/* The file gets its name only when it is whole. */
static struct error *write_file(const struct spool *spool, const char *name,
                                const struct buffer *body)
{
    int folder = spool->files.descriptor;
    AUTO_FREE char *partial = string_format(".%s.%d", name, getpid());
    AUTO_CLOSE int descriptor =
        openat(folder, partial, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (descriptor < 0)
        return error_errno(errno, "cannot create a file in %s", spool->files.folder);
    struct error *error = file_write_all(descriptor, spool->files.folder, body->bytes, body->size);
    if (!error && renameat(folder, partial, folder, name) < 0)
        error = error_errno(errno, "cannot name a file in %s", spool->files.folder);
    if (error)
        unlinkat(folder, partial, 0);
    return error;
}

void spool_add(struct spool *spool, const struct buffer *body, uint64_t date, uint64_t samples)
{
    pthread_mutex_lock(&spool->lock);
    struct series_file file = file_series_name(&spool->files, date, samples);
    file.size = body->size;
    struct error *error = write_file(spool, file.name, body);
    if (error) {
        count_fate(spool, FATE_UNSAVED, samples, error->message);
        error_destroy(error);
        free(file.name);
    } else {
        file_series_add(&spool->files, file);
        keep_to_limit(spool);
        pthread_cond_broadcast(&spool->changed);
    }
    pthread_mutex_unlock(&spool->lock);
}

void spool_finish(struct spool *spool)
{
    uint64_t deadline = clock_now() + FINISH_TIME;
    pthread_mutex_lock(&spool->lock);
    spool->finishing = true;
    spool->next_attempt = MIN(spool->next_attempt, clock_now() + FIRST_DELAY);
    pthread_cond_broadcast(&spool->changed);
    uint64_t retry_limit = spool->totals.retries + LAST_ATTEMPTS;
    while (spool->started && spool->files.files.count && clock_now() < deadline &&
           spool->totals.retries < retry_limit)
        wait_until(spool, deadline);
    pthread_mutex_unlock(&spool->lock);
    stop_thread(spool);
    pass_notices_on(spool);
}

struct spool_totals spool_totals(struct spool *spool)
{
    pthread_mutex_lock(&spool->lock);
    struct spool_totals totals = spool->totals;
    vector_for_each(file, &spool->files.files)
        totals.samples[FATE_WAITING] += file->tag;
    pthread_mutex_unlock(&spool->lock);
    return totals;
}
