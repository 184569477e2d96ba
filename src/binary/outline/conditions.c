#include "binary/outline/conditions.h"

#include "base/text.h"
#include <string.h>

static bool is_include_guard(const struct tokens *tokens, const struct token *directive)
{
    return directive == tokens->directives.items && tokens->directives.count > 1 &&
           text_starts_with(directive->text, "ifndef") &&
           text_starts_with(directive[1].text, "define");
}

static void add_preprocessor_arms(const struct tokens *tokens, struct outline *outline)
{
    AUTO(vector_deinit) VECTOR(struct outline_condition) open = {0};
    vector_for_each(directive, &tokens->directives) {
        struct outline_condition arm = {directive->line, 0,
                                        outline_hash(directive->text, directive->length)};
        bool is_else = text_starts_with(directive->text, "el");
        if (open.count && (is_else || text_starts_with(directive->text, "endif"))) {
            struct outline_condition ended = open.items[--open.count];
            ended.last_line = directive->line;
            vector_push(&outline->conditions, ended);
            arm.text_hash ^= ended.text_hash * 31;
        }
        if (is_else ||
            (text_starts_with(directive->text, "if") && !is_include_guard(tokens, directive)))
            vector_push(&open, arm);
    }
}

/* `open` is the attribute's bracket. Gives "" if it sets no condition, or one that Linux meets. */
static const char *condition_of(const struct tokens *tokens, size_t open, struct buffer *text)
{
    static const char always[] = "unix not(windows) target_os=\"linux\" target_family=\"unix\"";
    size_t close = tokens_after(tokens, open) - 1;
    if (tokens_match(tokens, close - 1, "test bench"))
        return "test";
    for (size_t i = open + 3; tokens_match(tokens, open + 1, "cfg") && i + 1 < close; i++)
        buffer_append(text, tokens->code.items[i].text, tokens->code.items[i].length);
    return word_is_among(buffer_string(text), text->size, always) ? "" : buffer_string(text);
}

static void add_attributes(const struct tokens *tokens, struct outline *outline)
{
    size_t count = tokens->code.count;
    for (size_t index = 0; index < count; index++) {
        bool is_inner = tokens_match(tokens, index + 1, "!");
        size_t open = index + 1 + is_inner;
        if (!tokens_match(tokens, index, "#") || !tokens_match(tokens, open, "["))
            continue;
        AUTO(buffer_deinit) struct buffer text = {0};
        const char *condition = condition_of(tokens, open, &text);
        if (!*condition)
            continue;
        size_t last =
            tokens_after(tokens, tokens_find(tokens, open, count, is_inner ? "}" : "; { }"));
        vector_push(&outline->conditions,
                    (struct outline_condition){tokens->code.items[index].line,
                                               tokens->code.items[MIN(last, count) - 1].line,
                                               outline_hash(condition, strlen(condition))});
    }
}

void conditions_outline(const struct tokens *tokens, struct outline *outline)
{
    if (tokens->language == LANGUAGE_RUST)
        add_attributes(tokens, outline);
    else
        add_preprocessor_arms(tokens, outline);
}
