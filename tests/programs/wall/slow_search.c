/* Preloaded into footfall, it holds up the first search for new threads, as a busy machine can. */
#include <fcntl.h>
#include <fnmatch.h>
#include <stdbool.h>
#include <sys/stat.h>
#include <unistd.h>

int stat(const char *restrict path, struct stat *restrict status)
{
    static bool has_waited;
    if (!has_waited && !fnmatch("/proc/*/task", path, 0)) {
        has_waited = true;
        usleep(400000);
    }
    return fstatat(AT_FDCWD, path, status, 0);
}
