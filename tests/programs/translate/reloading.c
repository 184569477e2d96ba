/* Two libraries take turns at one address: reloading LIBRARY LIBRARY. */
#include "check.h"
#include <dlfcn.h>

int main(int count, char **words)
{
    void *first = NULL;
    for (int round = 0; round < 6; round++) {
        void *library = dlopen(words[1 + round % 2], RTLD_NOW);
        int (*answer)(void) = (int (*)(void))dlsym(library, "answer");
        CHECK(answer && (!first || (void *)answer == first));
        first = (void *)answer;
        for (int i = 0; i < 200000; i++)
            CHECK(answer() == 1 + round % 2);
        dlclose(library);
        probe();
    }
    return report(0);
}
