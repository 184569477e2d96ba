/*
 * A thermostat for a Cortex-M3, as on QEMU's board mps2-an385. A timer interrupt takes a reading
 * each millisecond. The main loop smooths the latest readings and switches a heater.
 */
#include <stdint.h>

#define SYSTICK_CONTROL (*(volatile uint32_t *)0xe000e010)
#define SYSTICK_RELOAD (*(volatile uint32_t *)0xe000e014)
#define HEATER (*(volatile uint32_t *)0x40028000) /* an LED, on this board */

enum {
    CLOCK_HZ = 25000000,
    WINDOW = 32,
    WANTED_TEMPERATURE = 210,
    TICKS_PER_REPORT = 100
};

static volatile uint32_t ticks;
static volatile int readings[WINDOW];

/* Tenths of a degree. The board has no sensor, so this makes up a noisy one. */
static int read_sensor(void)
{
    return 190 + (int)(ticks * 2654435761U >> 27);
}

void on_tick(void)
{
    readings[ticks % WINDOW] = read_sensor();
    ticks++;
}

static void sort(int *values, int count)
{
    for (int pass = 1; pass < count; pass++)
        for (int i = 0; i < count - pass; i++)
            if (values[i] > values[i + 1]) {
                int larger = values[i];
                values[i] = values[i + 1];
                values[i + 1] = larger;
            }
}

static int median(void)
{
    int values[WINDOW];
    for (int i = 0; i < WINDOW; i++)
        values[i] = readings[i];
    sort(values, WINDOW);
    return values[WINDOW / 2];
}

void regulate(void)
{
    HEATER = median() < WANTED_TEMPERATURE;
}

void report(void)
{
    HEATER |= 2;
}

void reset(void)
{
    SYSTICK_RELOAD = CLOCK_HZ / 1000 - 1;
    SYSTICK_CONTROL = 7;
    for (uint32_t due = TICKS_PER_REPORT;; due += TICKS_PER_REPORT) {
        while (ticks < due)
            regulate();
        report();
    }
}

extern char stack_top[];

__attribute__((section(".vectors"), used)) static void *const vectors[16] = {
    stack_top,
    reset,
    [15] = on_tick,
};
