/*
 * changed_code WAY: calls a function until it is hot, changes its code in that way without a store
 * to it, and calls it again. With "outside" it prints the byte's address and waits for the change.
 */
#include "check.h"

#include <sys/uio.h>

typedef int function(void);

__asm__(".text\n.balign 4096\nanswer: mov $1, %eax\nret\n.balign 4096");
function answer;

static const char one[] = "\xb8\1\0\0\0\xc3", two = 2; /* mov eax, 1; ret */
static const char *way;

static int is(const char *name)
{
    return !strcmp(way, name);
}

static void expect(function *code, int value)
{
    function *volatile call = code;
    for (int i = 0; i < 50000; i++)
        CHECK(call() == value);
    probe();
}

static void patch(const char *path)
{
    int memory = open(path, O_WRONLY);
    CHECK(lseek(memory, (long)answer + 1, SEEK_SET) > 0);
    CHECK(writev(dup(memory), &(struct iovec){(void *)&two, 1}, 1) == 1);
}

static void change_memory(void)
{
    char path[64];
    int early = is("memory_opened_first") ? open("/proc/thread-self/mem", O_RDWR) : -1;
    expect(answer, 1);
    snprintf(path, sizeof(path), "/proc/%d/mem", getpid());
    if (early >= 0) {
        CHECK(pwrite(early, &two, 1, (long)answer + 1) == 1);
    } else if (is("memory")) {
        patch(path);
    } else if (is("outside")) {
        dprintf(1, "%d %ld\n", getpid(), (long)answer + 1);
        for (function *volatile call = answer; call() != 2;)
            usleep(1000);
    } else {
        pid_t child = fork();
        if (!child) {
            patch(path);
            _exit(0);
        }
        CHECK(!status_of(child));
    }
    expect(answer, 2);
}

static void change_file(void)
{
    int file = open("code", O_RDWR | O_CREAT | O_TRUNC, 0600);
    CHECK(write(file, one, sizeof(one)) == sizeof(one));
    char *shared = is("file_mapping") ? mmap(NULL, 1, PROT_WRITE, MAP_SHARED, file, 0) : NULL;
    if (!is("file_kept_open"))
        close(file);
    function *code = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, open("code", O_RDONLY), 0);
    expect(code, 1);
    if (shared)
        shared[1] = two;
    else
        CHECK(pwrite(is("file") ? open("code", O_WRONLY) : file, &two, 1, 1) == 1);
    expect(code, 2);
}

/* The page goes back to what the file holds. */
static void drop_page(void)
{
    CHECK(!mprotect(answer, 1, PROT_READ | PROT_WRITE));
    ((volatile char *)answer)[1] = two;
    CHECK(!mprotect(answer, 1, PROT_READ | PROT_EXEC));
    expect(answer, 2);
    CHECK(!madvise(answer, 1, MADV_DONTNEED));
    expect(answer, 1);
}

int main(int count, char **arguments)
{
    way = arguments[1];
    if (is("madvise"))
        drop_page();
    else if (!strncmp(way, "file", 4))
        change_file();
    else
        change_memory();
    return report(0);
}
