/* Recognises FreeRTOS and Zephyr by their symbols, and finds their layouts in the DWARF. */
#pragma once

#include "recording/remote/images.h"
#include "recording/remote/rtos_layout.h"

struct rtos_layout rtos_find(const struct images *images);
