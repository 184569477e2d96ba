#include "analysis/short_name.h"

#include "base/memory.h"
#include "base/text.h"
#include <ctype.h>
#include <string.h>

enum {
    BRIEF_ARGUMENTS = 8,   /* no more than this between < and > always stay */
    TELLING_ARGUMENTS = 40 /* brackets that tell names apart stay whole up to this */
};

#define ANONYMOUS "(anonymous namespace)::"

struct shortener {
    const char *name;
    struct short_name_options options;
    struct buffer text;
    u32_vector parts; /* where each part of the path begins in `text` */
};

static bool is_word_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '#' ||
           character == '$' || (unsigned char)character >= 0x80;
}

/* The length of what begins here and holds no bracket, although it may seem to: `operator<`. */
static size_t token_length(const char *at)
{
    static const char *const operators[] = {"()", "[]", "<=>", "<<", "<", ">>", ">", "->"};
    size_t length = 0;
    while (is_word_character(at[length]))
        length++;
    bool is_operator = length == strlen("operator") && text_starts_with(at, "operator");
    for (size_t i = 0; is_operator && i < COUNT_OF(operators); i++)
        if (text_starts_with(at + length, operators[i]))
            return length + strlen(operators[i]);
    return length ?: text_starts_with(at, "->") || text_starts_with(at, "::") ? 2 : 1;
}

/* The bracket that closes the one at `open`, or NULL. In parentheses, < and > may be operators. */
static const char *closing_bracket(const char *open)
{
    size_t angles = 0, parentheses = 0;
    for (const char *at = open; *at; at += token_length(at)) {
        if (*at == '(')
            parentheses++;
        else if (*at == ')' && parentheses)
            parentheses--;
        else if (*at == '<' && !parentheses)
            angles++;
        else if (*at == '>' && !parentheses)
            angles--;
        if (!angles && !parentheses)
            return at;
    }
    return NULL;
}

static const char *after_qualifiers(const char *at)
{
    static const char *const qualifiers[] = {" const", " volatile", " &&", " &"};
    for (size_t i = 0; i < COUNT_OF(qualifiers); i++)
        at += text_starts_with(at, qualifiers[i]) ? strlen(qualifiers[i]) : 0;
    return at;
}

static void append_range(struct shortener *shortener, const char *start, const char *end)
{
    buffer_append(&shortener->text, start, (size_t)(end - start));
}

static bool differs_within(const struct shortener *shortener, const char *start, const char *end)
{
    for (size_t i = 0; i < shortener->options.difference_count; i++) {
        const char *at = shortener->name + shortener->options.differences[i];
        if (at >= start && at <= end)
            return true;
    }
    return false;
}

/* As in ...Key...Value..., for what lies between `start` and `end`. */
static void append_telling_words(struct shortener *shortener, const char *start, const char *end)
{
    const char *done = start;
    for (size_t i = 0; i < shortener->options.difference_count; i++) {
        const char *word = shortener->name + shortener->options.differences[i];
        if (word < done || word > end)
            continue;
        while (word > done && is_word_character(word[-1]))
            word--;
        while (word < end && !is_word_character(*word))
            word++;
        const char *after = word;
        while (after < end && (is_word_character(*after) || *after == ':'))
            after++;
        if (word == after)
            continue;
        buffer_append_string(&shortener->text, word == done ? "" : "...");
        buffer_append_string(&shortener->text, *word == '#' ? "lambda" : "");
        append_range(shortener, word, after);
        done = after;
    }
    buffer_append_string(&shortener->text, done == end ? "" : "...");
}

/* Gives what follows the brackets. */
static const char *append_brackets(struct shortener *shortener, const char *open, const char *close)
{
    const char *end = *open == '(' ? after_qualifiers(close + 1) : close + 1;
    bool tells = differs_within(shortener, open + 1, *open == '(' ? end : close);
    if (*open == '(' && !tells)
        return end;
    append_range(shortener, open, open + 1);
    if (close - open - 1 <= (tells ? TELLING_ARGUMENTS : BRIEF_ARGUMENTS))
        append_range(shortener, open + 1, close);
    else
        append_telling_words(shortener, open + 1, close);
    append_range(shortener, close, end);
    return end;
}

static void append_path(struct shortener *shortener, const char *at, const char *end)
{
    bool brief = !shortener->options.whole_paths;
    while (at < end) {
        const char *close = *at == '<' || *at == '(' ? closing_bracket(at) : NULL;
        if (text_starts_with(at, ANONYMOUS)) {
            buffer_append_string(&shortener->text, brief ? "" : ANONYMOUS);
            at += strlen(ANONYMOUS);
        } else if (brief && text_starts_with(at, "[abi:") && strchr(at, ']')) {
            at = strchr(at, ']') + 1;
        } else if (shortener->options.is_rust && !brief && *at == '<' &&
                   (at == shortener->name || text_starts_with(at, "<impl "))) {
            buffer_append_byte(&shortener->text, *at++); /* its type and trait are path too */
        } else if (close && *at == '(' && shortener->options.is_rust) { /* a tuple type */
            append_range(shortener, at, close + 1);
            at = close + 1;
        } else if (close) {
            at = append_brackets(shortener, at, close);
        } else if (*at == '<' || *at == '(') { /* never closed */
            append_range(shortener, at, end);
            at = end;
        } else {
            size_t length = token_length(at);
            buffer_append(&shortener->text, at, length);
            if (*at == ':' && length == 2 && is_word_character(at[2]))
                vector_push(&shortener->parts, (uint32_t)shortener->text.size);
            at += length;
        }
    }
}

/* Finds a word such as " as " between `at` and `close`, outside brackets. Else gives `close`. */
static const char *find_keyword(const char *at, const char *close, const char *keyword)
{
    while (at < close && !text_starts_with(at, keyword))
        at = *at == '<' ? closing_bracket(at) ?: close : at + token_length(at);
    return MIN(at, close);
}

/* Rust writes <Type as Trait>::f, <Type>::f and module::<impl Trait for Type>::f for what is
 * Type::f to its readers. Appends the type, and gives what follows; else gives the whole name. */
static const char *append_self_type(struct shortener *shortener)
{
    const char *name = shortener->name;
    const char *open = find_keyword(name, name + strlen(name), "<impl ");
    open = *name == '<' ? name : open;
    const char *close = *open ? closing_bracket(open) : NULL;
    if (!close)
        return name;
    const char *type = open + (text_starts_with(open, "<impl ") ? strlen("<impl ") : 1);
    const char *keyword = find_keyword(type, close, " for ");
    type = keyword < close ? keyword + strlen(" for ") : type;
    append_path(shortener, type, find_keyword(type, close, " as "));
    return close + 1;
}

char *short_name(const char *name, struct short_name_options options)
{
    struct shortener shortener = {name, options};
    bool cuts_path = options.is_rust && !options.whole_paths;
    const char *rest = cuts_path ? append_self_type(&shortener) : name;
    append_path(&shortener, rest, name + strlen(name));
    AUTO(vector_deinit) u32_vector parts = shortener.parts;
    AUTO_FREE char *text = buffer_take_string(&shortener.text);
    return string_copy(text + (cuts_path && parts.count >= 2 ? parts.items[parts.count - 2] : 0));
}
