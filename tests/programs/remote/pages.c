/* Straight Thumb code over two ends of QEMU's pages: with a short instruction last in the first
 * page, and a long one across the end of the second. */
#include "board.h"

void over_pages(void);
__asm__(".text; .balign 1024; .skip 1000; .global over_pages; .type over_pages, %function\n"
        "over_pages: .rept 12 + 511; movs r0, #1; .endr; mov.w r0, #256; bx lr\n"
        ".size over_pages, . - over_pages");

void on_timer(void)
{
}

void on_exception(void)
{
}

int main(void)
{
    over_pages();
    power_off();
}
