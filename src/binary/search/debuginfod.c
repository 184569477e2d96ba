#include "binary/search/debuginfod.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/library.h"
#include "base/memory.h"
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <signal.h>
#include <string.h>

/* Seconds for all files together, and for a server to send its next byte. */
enum {
    DEFAULT_TIME_LIMIT = 60,
    SILENCE_LIMIT = 20
};

struct debuginfod {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_debuginfo) *find_debuginfo;
    __typeof__(debuginfod_set_progressfn) *set_progressfn;
    debuginfod_client *client;
    struct progress *progress;

    uint64_t time_left;
    const char *activity;
    uint64_t deadline, silent_since; /* of the transfer under way */
    long received;
    bool gave_up;
};

/* The library's callback can reach user data only through a function that has to be loaded too. */
static _Thread_local struct debuginfod *fetching;

/* A recorder catches these so as to save its file, and a download must not make it deaf to them. */
static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
static struct sigaction caught_by[NSIG];
static volatile sig_atomic_t interrupted;

static void on_stop_signal(int number)
{
    interrupted = true;
    caught_by[number].sa_handler(number);
}

static void overhear_signals(void)
{
    interrupted = false;
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        sigaction(stop_signals[i], NULL, &caught_by[stop_signals[i]]);
        struct sigaction action = caught_by[stop_signals[i]];
        if (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN ||
            action.sa_flags & SA_SIGINFO)
            continue;
        action.sa_handler = on_stop_signal;
        sigaction(stop_signals[i], &action, NULL);
    }
}

static void restore_signals(void)
{
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++)
        sigaction(stop_signals[i], &caught_by[stop_signals[i]], NULL);
}

const char *debuginfod_servers(void)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")] ? servers : NULL;
}

/* A result other than 0 cancels the transfer. */
static int report_progress(debuginfod_client *unused, long done, long total)
{
    struct debuginfod *client = fetching;
    uint64_t now = clock_now();
    if (total > 0 && done != client->received)
        client->silent_since = now;
    client->received = done;
    progress_update(client->progress, client->activity, total > 0 ? (uint64_t)done : 0,
                    (uint64_t)MAX(total, 0));
    client->gave_up |= interrupted || now > client->deadline ||
                       now - client->silent_since > SILENCE_LIMIT * NS_PER_SECOND;
    return client->gave_up;
}

static uint64_t time_limit(void)
{
    const char *text = getenv("FOOTFALL_DEBUGINFOD_SECONDS");
    double seconds = text ? strtod(text, NULL) : 0;
    return (uint64_t)((seconds > 0 ? MIN(seconds, 1e6) : DEFAULT_TIME_LIMIT) * 1e9);
}

struct error *debuginfod_create(struct progress *progress, struct debuginfod **result)
{
    AUTO_FREE struct debuginfod *client = MEMORY_NEW(struct debuginfod);
    const struct library_symbol symbols[] = {
        {"debuginfod_begin", &client->begin},
        {"debuginfod_end", &client->end},
        {"debuginfod_find_debuginfo", &client->find_debuginfo},
        {"debuginfod_set_progressfn", &client->set_progressfn},
    };
    TRY(library_load("libdebuginfod.so.1", "libdebuginfod1", symbols, COUNT_OF(symbols)));
    client->client = client->begin();
    if (!client->client)
        return error_create("cannot start the debuginfod client");
    client->set_progressfn(client->client, report_progress);
    client->progress = progress;
    client->time_left = time_limit();
    *result = TAKE(client);
    return NULL;
}

void debuginfod_destroy(struct debuginfod *client)
{
    if (client)
        client->end(client->client);
    free(client);
}

char *debuginfod_fetch(struct debuginfod *client, const char *build_id, const char *name)
{
    if (client->gave_up)
        return NULL;
    AUTO_FREE char *activity = string_format("fetching names for %s", file_base_name(name));
    client->activity = activity;
    client->silent_since = clock_now();
    client->deadline = client->silent_since + client->time_left;
    fetching = client;
    char *path = NULL;
    overhear_signals();
    AUTO_CLOSE int descriptor =
        client->find_debuginfo(client->client, (const unsigned char *)build_id, 0, &path);
    restore_signals();
    client->gave_up |= interrupted;
    uint64_t now = clock_now();
    client->time_left = client->deadline - MIN(now, client->deadline);
    if (descriptor >= 0)
        return path;

    if (client->gave_up || descriptor != -ENOENT) {
        const char *cause = client->gave_up ? "out of time" : strerror(-descriptor);
        progress_notice(client->progress,
                        "debuginfod failed on %s (%s), so nothing more is fetched; `footfall "
                        "symbolize` can add the names later",
                        file_base_name(name), interrupted ? "interrupted" : cause);
        client->gave_up = true;
    }
    return NULL;
}
