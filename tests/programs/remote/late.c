/* With -DLIBRARY a library; otherwise a program that loads the one named, and then calls exec. */
#include <dlfcn.h>
#include <unistd.h>

#ifdef LIBRARY
int late(int number)
{
    return number + 1;
}
#else
int main(int count, char **arguments)
{
    int (*late)(int) = dlsym(dlopen(arguments[1], RTLD_NOW), "late");
    char *const command[] = {"/bin/true", NULL};
    if (late(1) == 2)
        execv(command[0], command);
    return 1;
}
#endif
