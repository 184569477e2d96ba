/* Changes one of its own functions before it runs it, in this process alone: patched NUMBER. */
#include "check.h"

__asm__(".text; .balign 16; .type answer, @function; answer: mov $0, %eax; ret; .size answer, 6");
int answer(void);

int main(int count, char **words)
{
    int number = atoi(words[1]);
    uint8_t *operand = (uint8_t *)answer + 1, *page = operand - (uintptr_t)operand % 4096;
    CHECK(!mprotect(page, 4096, PROT_READ | PROT_WRITE | PROT_EXEC));
    memcpy(operand, &number, sizeof(number));
    CHECK(!mprotect(page, 4096, PROT_READ | PROT_EXEC));
    CHECK(answer() == number);
    dprintf(1, "%d %016lx\n", getpid(), (unsigned long)answer);
    return 0;
}
