/* Prints what a program can learn of its descriptors, threads and CPU, then closes all. */
#include "check.h"
#include <cpuid.h>
#include <dirent.h>
#include <sys/auxv.h>

static int entries(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

int main(void)
{
    unsigned a, b, c, d;
    unsigned long gs = 1;
    __cpuid_count(7, 0, a, b, c, d);
    syscall(SYS_arch_prctl, 0x1004, &gs);
    dprintf(1, "%d %d %x %x %x %lx %lx\n", entries("/proc/self/fd"), entries("/proc/self/task"), b,
            c, d, getauxval(AT_HWCAP2), gs);
    syscall(SYS_close_range, 2, ~0U, 0);
    probe();
    return report(0);
}
