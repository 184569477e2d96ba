/*
 * Until input ends: "reader" waits for a lock that "writer" holds, "request" waits for a queue that
 * "parser" fills after a sleep, and a pool has nothing to do. Then it prints the seconds for which
 * the writer has held the lock in each of two functions.
 */
#include "common.h"

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t queue_filled = PTHREAD_COND_INITIALIZER,
                      job_posted = PTHREAD_COND_INITIALIZER;
static volatile double rebuilding, flushing;
static int queued;

FRAME static void rebuild_index(void)
{
    double start = now();
    spin_until(start + 0.03);
    rebuilding += now() - start;
}

FRAME static void flush_log(void)
{
    double start = now();
    sleep_for(0.06);
    flushing += now() - start;
}

static void *writer(void *unused)
{
    for (;; sleep_for(0.001)) {
        pthread_mutex_lock(&table_lock);
        rebuild_index();
        flush_log();
        pthread_mutex_unlock(&table_lock);
    }
    return unused;
}

static void *reader(void *unused)
{
    for (;; sleep_for(0.001)) {
        pthread_mutex_lock(&table_lock); /* the reader's line */
        pthread_mutex_unlock(&table_lock);
    }
    return unused;
}

FRAME static void load_input(void)
{
    sleep_for(0.05);
    KEEP_FRAME();
}

FRAME static void queue_push(void)
{
    pthread_mutex_lock(&queue_lock);
    queued++;
    pthread_mutex_unlock(&queue_lock);
    pthread_cond_signal(&queue_filled); /* the parser's line */
    KEEP_FRAME();
}

static void *parser(void *unused)
{
    for (;; queue_push())
        load_input();
    return unused;
}

static void *request(void *unused)
{
    for (;; spin_until(now() + 0.005)) {
        pthread_mutex_lock(&queue_lock);
        while (!queued)
            pthread_cond_wait(&queue_filled, &queue_lock);
        queued = 0;
        pthread_mutex_unlock(&queue_lock);
    }
    return unused;
}

static void *idle(void *unused)
{
    static pthread_mutex_t pool_lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&pool_lock);
    for (;;)
        pthread_cond_wait(&job_posted, &pool_lock);
    return unused;
}

int main(void)
{
    for (int i = 0; i < 20; i++)
        start_thread_named("idle", idle, NULL);
    start_thread_named("writer", writer, NULL);
    start_thread_named("reader", reader, NULL);
    start_thread_named("parser", parser, NULL);
    start_thread_named("request", request, NULL);
    say_ready();
    await_end_of_input();
    printf("rebuild_index %f\nflush_log %f\n", rebuilding, flushing);
}
