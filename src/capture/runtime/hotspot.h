/*
 * The frames of the HotSpot JVM on x86-64. All that it generates lies in blobs of its code cache.
 * Compiled methods use the frame pointer as an ordinary register, but their blobs give the size of
 * their frames. The interpreter keeps a frame pointer, with the method and its caller's stack
 * pointer below it.
 */
#pragma once

#include "capture/runtime/hotspot_layout.h"

struct runtime *hotspot_create(memory_gatherer *gather, const struct hotspot_layout *layout);
