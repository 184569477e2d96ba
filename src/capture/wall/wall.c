#include "capture/wall/fallback.h"

struct error *fallback_run(struct session *session, const char *reason)
{
    return error_create("cannot sample: %s", reason);
}
