/* Writes nonsense over the memory that it shares with the recorder: scribble SEED. */
#include "check.h"

int main(int count, char **words)
{
    uint32_t *state, *control;
    srandom(atoi(words[1]));
    alarm(1); /* it may well have lost its way */
    char line[512];
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof(line), maps) && !(strstr(line, "footfall") && strstr(line, " rw-s")))
        continue;
    CHECK(sscanf(line, "%p", (void **)&control) == 1 && strstr(line, "footfall"));
    state = control + (4096 + 704) / 4;
    dprintf(1, "found\n");
    for (int round = 0; round < 3000; round++) {
        uint32_t *place = random() % 50  ? state + 64 + random() % 60000
                          : random() % 2 ? state + random() % 60
                                         : control + random() % 1024;
        *place = random() % 2 ? *place ^ 1U << random() % 32 : (uint32_t)random() >> random() % 32;
        if (round % 100 == 0)
            getppid();
    }
    return 0;
}
