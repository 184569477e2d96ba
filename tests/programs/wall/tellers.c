/* Numbered threads take one lock by turns, and sleep while they hold it. */
#include "common.h"

static pthread_mutex_t ledger_lock = PTHREAD_MUTEX_INITIALIZER;

static FRAME void write_journal(void)
{
    sleep_for(0.02);
    KEEP_FRAME();
}

static void *teller(void *unused)
{
    for (double end = now() + 1; now() < end; sleep_for(0.002)) {
        pthread_mutex_lock(&ledger_lock);
        write_journal();
        pthread_mutex_unlock(&ledger_lock);
    }
    return unused;
}

int main(void)
{
    pthread_t threads[8];
    for (int i = 0; i < 8; i++) {
        char name[16];
        snprintf(name, sizeof(name), "teller-%d", 5 + i);
        threads[i] = start_thread_named(name, teller, NULL);
    }
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
}
