/* load MILLISECONDS LIBRARY...: runs each plugin in turn, most likely at the same address. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

/* "memory:PATH" is loaded from a copy that has no path. */
static void *open_plugin(const char *path)
{
    if (strncmp(path, "memory:", 7) != 0)
        return dlopen(path, RTLD_NOW);
    int copy = memfd_create("plugin", 0);
    sendfile(copy, open(path + 7, O_RDONLY), NULL, 1 << 30);
    char link[64];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", copy);
    return dlopen(link, RTLD_NOW);
}

int main(int count, char **arguments)
{
    for (int i = 2; i < count; i++) {
        void *library = open_plugin(arguments[i]);
        if (!library)
            return 1;
        void (*run)(long) = dlsym(library, "run");
        printf("%p\n", (void *)run);
        fflush(stdout);
        run(strtol(arguments[1], NULL, 10));
        dlclose(library);
    }
}
