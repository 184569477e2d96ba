/* Questions about a descriptor of another process. */
#pragma once

#include "base/common.h"

struct target_descriptor {
    uint32_t tid;
    int number;
    int copy; /* footfall's own, once it has been needed, or -1 */
};

enum descriptor_kind {
    DESCRIPTOR_OTHER,
    DESCRIPTOR_PIPE,
    DESCRIPTOR_TERMINAL,
    DESCRIPTOR_STREAM_SOCKET,
    DESCRIPTOR_DATAGRAM_SOCKET,
    DESCRIPTOR_ENDLESS, /* /dev/zero, /dev/urandom and the like */
};

void descriptor_init(struct target_descriptor *descriptor, uint32_t tid, int number);
void descriptor_deinit(struct target_descriptor *descriptor);

enum descriptor_kind descriptor_kind(struct target_descriptor *descriptor);
bool descriptor_blocks(const struct target_descriptor *descriptor);

/* The questions below take pidfd_getfd, which containers may forbid. Then they give 0. */
bool descriptor_can_be_asked(struct target_descriptor *descriptor);
/* Which of `events`, POLLERR and POLLHUP hold now. */
int descriptor_poll(struct target_descriptor *descriptor, short events);
/* SO_RCVTIMEO or SO_SNDTIMEO, in ns. */
uint64_t descriptor_timeout(struct target_descriptor *descriptor, int option);
/* SO_ERROR. This one does change the socket: it clears the error. */
int descriptor_take_error(struct target_descriptor *descriptor);
