/* The interrupt controller of QEMU's `virt` board for ARM. */
#pragma once

#include "../board.h"

enum {
    VIRTUAL_TIMER = 27,
    TIMER_COUNTS = TIMER_NS / 16
};

#define GIC_ACKNOWLEDGE DEVICE(0x0801000c)
#define GIC_END DEVICE(0x08010010)

static inline void gic_enable_timer(void)
{
    DEVICE(0x08000000) = 1;
    DEVICE(0x08000100) = 1 << VIRTUAL_TIMER;
    DEVICE(0x08010004) = 0xff;
    DEVICE(0x08010000) = 1;
}
