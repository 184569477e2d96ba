#include "capture/capture.h"

#include "base/buffer.h"
#include "base/text.h"

bool capture_wants_thread(const struct capture_request *request, const char *name)
{
    return text_is_chosen(name, request->threads, request->exclude_threads);
}

char *capture_describe_target(const struct capture_request *request)
{
    struct buffer text = {0};
    switch (request->target) {
    case TARGET_COMMAND:
    case TARGET_QEMU:
        for (char *const *word = request->command; *word; word++) {
            buffer_append_string(&text, text.size ? " " : "");
            text_append_shell_word(&text, *word);
        }
        break;
    case TARGET_PROCESSES:
        vector_for_each(pid, &request->pids)
            buffer_printf(&text, "%s%u", text.size ? "," : "pid ", *pid);
        break;
    case TARGET_CGROUP:
        buffer_printf(&text, "cgroup %s", request->cgroup);
        break;
    case TARGET_MACHINE:
        buffer_append_string(&text, "the whole machine");
        break;
    case TARGET_REMOTE:
        buffer_printf(&text, "remote %s", request->remote);
        break;
    }
    return buffer_take_string(&text);
}
