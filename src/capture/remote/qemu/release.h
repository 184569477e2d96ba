/* QEMU tells a plugin the version of its interface only after it has accepted the plugin's. So both
 * the plugin and `doctor` go by the release, from the text that --version prints. */
#pragma once

#include <stdlib.h>
#include <string.h>

#define QEMU_RELEASE(major, minor, micro) ((major)*10000 + (minor)*100 + (micro))

enum {
    QEMU_FIRST_WITH_API_7 = QEMU_RELEASE(11, 0, 50), /* what leads up to 11.1 */
    QEMU_FIRST_UNKNOWN = QEMU_RELEASE(11, 1, 50),
};

/* From bytes of QEMU's program; 0 if they do not tell. */
static inline int qemu_release_in(const char *bytes, size_t size)
{
    static const char word[] = " version ";
    enum {
        ROOM = 32 /* for the program's name before the word, and for the number after it */
    };
    const char *end = bytes + size;
    for (const char *next = bytes + ROOM;
         size > ROOM && (next = memmem(next, (size_t)(end - next), word, strlen(word))); next++) {
        char text[ROOM + 1] = "";
        const char *start = memrchr(next - ROOM, 0, ROOM);
        if (!start || end - next < ROOM || strncasecmp(start + 1, "qemu", strlen("qemu")) != 0)
            continue;
        char *rest = strncpy(text, next + strlen(word) - 1, ROOM - sizeof(word));
        long parts[3] = {0};
        size_t count = 0;
        while (count < 3 && *rest == (count ? '.' : ' ') && rest[1] >= '0' && rest[1] <= '9')
            parts[count++] = strtol(rest + 1, &rest, 10) % 100;
        if (count == 3)
            return (int)QEMU_RELEASE(parts[0], parts[1], parts[2]);
    }
    return 0;
}
