#include "capture/capture.h"

#include "base/buffer.h"
#include "base/text.h"
#include <string.h>

bool capture_wants_thread(const struct capture_request *request, const char *name)
{
    return text_is_chosen(name, request->threads, request->exclude_threads);
}

/* Quotes as a shell would need. */
static void append_word(struct buffer *text, const char *word)
{
    if (*word && !word[strcspn(word, " \t\n'\"\\$`*?[]{}()<>|&;#~!")]) {
        buffer_append_string(text, word);
        return;
    }
    buffer_append_byte(text, '\'');
    for (; *word; word++)
        if (*word == '\'')
            buffer_append_string(text, "'\\''");
        else
            buffer_append_byte(text, (uint8_t)*word);
    buffer_append_byte(text, '\'');
}

char *capture_describe_target(const struct capture_request *request)
{
    struct buffer text = {0};
    switch (request->target) {
    case TARGET_COMMAND:
    case TARGET_QEMU:
        for (char *const *word = request->command; *word; word++) {
            buffer_append_string(&text, text.size ? " " : "");
            append_word(&text, *word);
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
