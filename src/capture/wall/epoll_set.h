/* Says what an epoll descriptor watches, from /proc alone. */
#pragma once

#include "capture/wall/descriptor.h"

/* Remembers descriptions for a while, since a set can be large. All zeroes is ready for use. */
struct epoll_sets {
    struct map known; /* a hash of the thread, the descriptor and the site -> what was found */
};

void epoll_sets_deinit(struct epoll_sets *sets);

/* Appends " on TCP connections, TCP socket 0.0.0.0:80, pipe 4711", or nothing for an empty set.
 * `site` tells apart the sets that one thread makes under one number in different places. */
void epoll_set_describe(struct epoll_sets *sets, struct descriptor_namer *namer, uint32_t tid,
                        int descriptor, uint32_t site, struct buffer *text);
