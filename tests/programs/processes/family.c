/*
 * A pre-forking server. The parent has a child and a grandchild that work. For each line of input
 * it starts one more child. Each prints its role and pid once it has its title.
 */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static volatile unsigned long sink;

static void announce(const char *role)
{
    printf("%s %d\n", role, getpid());
    fflush(stdout);
}

__attribute__((noipa)) static void serve(void)
{
    for (;;) {
        for (int i = 0; i < 2000000; i++)
            sink += (unsigned long)i;
        usleep(5000);
    }
}

static void become(char *title, const char *role)
{
    strncpy(title, role, strlen(title));
    announce(role);
    serve();
}

int main(int count, char **arguments)
{
    if (fork() == 0)
        become(arguments[0], fork() == 0 ? "grandchild" : "child");
    announce("parent");
    while (getchar() != EOF)
        if (fork() == 0)
            become(arguments[0], "latecomer");
    return 0;
}
