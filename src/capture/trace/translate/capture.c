#include "capture/session.h"

#if defined(__x86_64__)
#include "capture/trace/translate/control/loop.h"
#else
static struct error *translate_run(struct session *session)
{
    return error_remedy(error_create("the translate engine runs only on x86-64"),
                        "use --engine step");
}
#endif

static bool accepts(const struct capture_request *request)
{
    return request->mode == MODE_TRACE && request->engine == ENGINE_TRANSLATE &&
           (request->target == TARGET_COMMAND || request->target == TARGET_PROCESSES);
}

static const struct capture translate_capture = {"translate", accepts, translate_run};
REGISTRY_ADD(capture, translate_capture);
