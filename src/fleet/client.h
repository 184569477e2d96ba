/* Posts request bodies to one server, over a lasting connection. No message holds a secret. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include <stdatomic.h>

/* A secret is given, or is in a file that is read again for each request. Or both are NULL. */
struct secret {
    const char *value, *path;
};

struct client_options {
    const char *url; /* of the server; `path` is added unless it ends in that already */
    const char *path;
    const char *tenant;         /* or NULL */
    const char *ca_file;        /* trusted in place of the system's authorities; or NULL */
    struct secret token, basic; /* the second is USER:PASSWORD */
};

enum post_outcome {
    POST_ACCEPTED,
    POST_RETRY,   /* no answer, 408, 429 or 5xx */
    POST_REFUSED, /* any other answer: the same body would get it again */
};

struct post_result {
    enum post_outcome outcome;
    uint64_t retry_after; /* ns that the server asked for, or 0 */
    char reason[320];     /* unless accepted */
};

struct client;

/* The strings in `options` must outlive the client. */
MUST_CHECK struct error *client_create(const struct client_options *options,
                                       struct client **client);
void client_destroy(struct client *client);

/* Whether credentials would leave this machine unencrypted. */
bool client_exposes_credentials(const struct client *client);

/* Gives up soon after `cancelled` is set. One thread at a time. */
struct post_result client_post(struct client *client, const struct buffer *body,
                               const atomic_bool *cancelled);
