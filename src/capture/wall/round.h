/* One round of wall-clock sampling: a look at every watched thread. */
#pragma once

#include "capture/wall/roster.h"

enum round_kind {
    ROUND_PLAIN,
    ROUND_SETTLING, /* also writes the samples that are due */
    ROUND_LAST,     /* looks closely at every thread, and starts nothing that takes time */
};

void round_run(struct watch *watch, struct roster *roster, enum round_kind kind);
