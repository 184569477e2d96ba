/* Other code comes in the place of some that has run: replaced_code WAY [LIBRARY LIBRARY]. */
#include "check.h"
#include <dlfcn.h>

enum {
    RX = PROT_READ | PROT_EXEC,
    PAGE = 4096
};

extern char _init[], etext[];

/* As programs do that want huge pages for their code. */
static __attribute__((noipa)) void copy_own_code(void)
{
    char *start = _init - (uintptr_t)_init % PAGE;
    size_t size = (size_t)(etext - start + PAGE - 1) / PAGE * PAGE;
    char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(copy, start, size);
    CHECK(!mprotect(copy, size, RX));
    CHECK(mremap(copy, size, size, MREMAP_FIXED | MREMAP_MAYMOVE, start) == start);
}

/* Generated code calls each library in turn, with one and the same direct call. */
static void call_directly(char **libraries)
{
    uint8_t *code = mmap(NULL, PAGE, RX | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int round = 0; round < 6; round++) {
        void *library = dlopen(libraries[round % 2], RTLD_NOW);
        int32_t distance = (int32_t)((uint8_t *)dlsym(library, "answer") - (code + 5));
        memcpy(code, "\xe8....\xc3", 6);
        memcpy(code + 1, &distance, sizeof(distance));
        for (int i = 0; i < (round % 2 ? 1 : 10); i++)
            CHECK(((int (*)(void))code)() == 1 + round % 2);
        dlclose(library);
    }
}

static void call_plain_files(void)
{
    void *code = NULL;
    for (int round = 0; round < 2; round++) {
        int file = open(round ? "second" : "first", O_RDWR | O_CREAT, 0600);
        CHECK(write(file, "\x90\xc3", 2) == 2);
        code = mmap(code, PAGE, RX, MAP_PRIVATE | (code ? MAP_FIXED : 0), file, 0);
        for (int i = 0; i < (round ? 3 : 30); i++)
            ((void (*)(void))code)();
    }
}

int main(int count, char **words)
{
    if (!strcmp(words[1], "copy"))
        copy_own_code();
    else if (!strcmp(words[1], "direct"))
        call_directly(words + 2);
    else
        call_plain_files();
    return 0;
}
