/* Finds what a mistyped word was meant to be. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Set `typed`, then offer each word that would have been right. */
struct suggestion {
    const char *typed;
    size_t distance;     /* of those in `words` */
    struct buffer words; /* the nearest so far: "--thread or --threshold" */
};

/* `prefix` goes before the word where it is shown, as the dashes of an option do. */
void suggestion_offer(struct suggestion *suggestion, const char *prefix, const char *word);

/* Gives the error, with a remedy if any word was near, and frees the suggestion's memory. */
struct error *suggestion_finish(struct suggestion *suggestion, struct error *error);
