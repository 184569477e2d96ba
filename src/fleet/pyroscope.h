/*
 * Turns one interval into requests for Pyroscope's push.v1.PusherService/Push, in Connect's JSON.
 * Each process name in each cgroup is a series, and every request fits the server's default limits.
 *
 * The server takes profiles of one series whose times agree to the millisecond for copies, and
 * keeps one. So each profile of a series is dated at least a millisecond after the one before it.
 */
#pragma once

#include "base/buffer.h"
#include "recording/model/recording.h"

#define PYROSCOPE_PUSH_PATH "/push.v1.PusherService/Push"

enum {
    PYROSCOPE_SAMPLE_LIMIT = 16000,
    PYROSCOPE_DEPTH_LIMIT = 1000,
    /* The server takes profiles of 4 MiB, but its rate limit never lets more than 2 MiB through at
     * once. A request is closed at this size, before compression, which leaves room for
     * one stack. */
    PYROSCOPE_REQUEST_SIZE = 1 << 20,
};

struct pyroscope_options {
    const string_vector *labels; /* KEY=VALUE; they replace footfall's own of the same key */
    const char *service;         /* or NULL for each process's systemd unit, else its name */
    /* Called with each request's body, and how many samples it stands for. */
    void (*send)(void *context, const struct buffer *body, uint64_t samples);
    void *context;
    /* The earliest date that a profile may have. It starts as 0, and each interval moves it on. */
    uint64_t *next_date;
};

/* Refuses what the server would. */
MUST_CHECK struct error *pyroscope_check_labels(const string_vector *labels);

/* The recording must be named. */
MUST_CHECK struct error *pyroscope_encode(struct recording *recording,
                                          const struct pyroscope_options *options);
