#include "binary/outline/tokens.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include <ctype.h>
#include <string.h>

/* An #if that has not met its #endif. */
struct open_condition {
    size_t depth; /* of brackets where it began */
    bool skips;   /* an earlier arm left brackets open, and this one would do so again */
};

struct lexer {
    struct tokens *tokens;
    const char *next;
    uint32_t line;
    bool starts_line;
    u32_vector brackets; /* those that are open */
    VECTOR(struct open_condition) conditions;
    size_t skipping; /* how many of `conditions` skip */
};

bool word_is_among(const char *word, size_t length, const char *choices)
{
    while (*choices) {
        size_t same = 0;
        while (same < length && choices[same] != ' ' && choices[same] &&
               choices[same] == word[same])
            same++;
        if (same == length && (choices[same] == ' ' || !choices[same]))
            return true;
        for (choices += same; *choices && *choices++ != ' ';)
            continue;
    }
    return false;
}

enum language language_of_path(const char *path)
{
    const char *dot = strrchr(file_base_name(path), '.');
    const char *suffix = dot ? dot + 1 : "";
    if (word_is_among(suffix, strlen(suffix),
                      "c h C H cc cp cpp cxx c++ hh hpp hxx h++ ipp tpp tcc inl ino"))
        return LANGUAGE_C;
    if (strcmp(suffix, "go") == 0)
        return LANGUAGE_GO;
    return strcmp(suffix, "rs") == 0 ? LANGUAGE_RUST : LANGUAGE_OTHER;
}

bool tokens_match(const struct tokens *tokens, size_t index, const char *choices)
{
    return index < tokens->code.count &&
           word_is_among(tokens->code.items[index].text, tokens->code.items[index].length, choices);
}

size_t tokens_find(const struct tokens *tokens, size_t index, size_t end, const char *choices)
{
    while (index < end && !tokens_match(tokens, index, choices))
        index = tokens_after(tokens, index);
    return MIN(index, end);
}

static bool is_word_byte(char byte)
{
    return isalnum((uint8_t)byte) || byte == '_' || byte == '$' || (uint8_t)byte >= 0x80;
}

static const char *past(const char *text, const char *ending)
{
    const char *found = strstr(text, ending);
    return found ? found + strlen(ending) : text + strlen(text);
}

/* Gives `text` itself if no comment begins there. */
static const char *past_comment(const char *text, enum language language)
{
    if (text[0] != '/' || (text[1] != '/' && text[1] != '*'))
        return text;
    if (text[1] == '/')
        return text + strcspn(text, "\r\n");
    if (language != LANGUAGE_RUST)
        return past(text + 2, "*/");
    size_t depth = 0;
    do {
        bool opens = text_starts_with(text, "/*"), closes = text_starts_with(text, "*/");
        depth = depth + opens - closes;
        text += opens || closes ? 2 : 1;
    } while (*text && depth);
    return text;
}

/* Only Rust's strings go on past a line, so a stray quote under #if 0 does little harm. */
static const char *past_quoted(const char *text, enum language language)
{
    char quote = *text++;
    for (; *text && *text != quote && (*text != '\n' || language == LANGUAGE_RUST); text++)
        if (*text == '\\' && text[1])
            text += text_starts_with(text + 1, "\r\n") ? 2 : 1;
    return text + (*text == quote);
}

/* R"x(...)x" and r#"..."#, given the word in front. NULL if it is neither. */
static const char *past_raw_string(const char *word, const char *text, enum language language)
{
    size_t length = (size_t)(text - word);
    if (language == LANGUAGE_C && *text == '"' && word_is_among(word, length, "R LR uR UR u8R")) {
        AUTO_FREE char *ending = string_format(")%.*s\"", (int)strcspn(text + 1, "(\n"), text + 1);
        return past(text + 1, ending);
    }
    size_t hashes = strspn(text, "#");
    if (language != LANGUAGE_RUST || text[hashes] != '"' || !word_is_among(word, length, "r br cr"))
        return NULL;
    AUTO_FREE char *ending = string_format("\"%.*s", (int)hashes, text);
    return past(text + hashes + 1, ending);
}

static bool is_rust_lifetime(const char *text)
{
    const char *end = text + 1;
    while (is_word_byte(*end))
        end++;
    return end > text + 1 && *end != '\'';
}

static const char *past_token(const char *text, enum language language, enum token_kind *kind)
{
    *kind = TOKEN_LITERAL;
    if (*text == '`' && language == LANGUAGE_GO)
        return past(text + 1, "`");
    if (*text == '"' || (*text == '\'' && (language != LANGUAGE_RUST || !is_rust_lifetime(text))))
        return past_quoted(text, language);
    if (is_word_byte(*text) || *text == '\'') {
        bool is_number = isdigit((uint8_t)*text);
        const char *end = text + 1;
        while (is_word_byte(*end) || (is_number && *end == '\'' && language == LANGUAGE_C))
            end++;
        const char *raw_end = past_raw_string(text, end, language);
        *kind = is_number || raw_end ? TOKEN_LITERAL : TOKEN_WORD;
        return raw_end ? raw_end : end;
    }
    *kind = TOKEN_SIGN;
    return text + (text[1] && word_is_among(text, 2, "&& || => :: -> ++ --") ? 2 : 1);
}

static void add_token(struct lexer *lexer, const char *text, size_t length, enum token_kind kind)
{
    if (lexer->skipping)
        return;
    uint32_t index = (uint32_t)lexer->tokens->code.count;
    vector_push(&lexer->tokens->code,
                (struct token){text, (uint32_t)length, lexer->line, index, kind});
    if (kind == TOKEN_SIGN && strchr("([{", *text))
        vector_push(&lexer->brackets, index);
    else if (kind == TOKEN_SIGN && strchr(")]}", *text) && lexer->brackets.count)
        lexer->tokens->code.items[lexer->brackets.items[--lexer->brackets.count]].partner = index;
}

static void follow_condition(struct lexer *lexer, const char *keyword)
{
    struct open_condition *open = lexer->conditions.count ? vector_last(&lexer->conditions) : NULL;
    if (text_starts_with(keyword, "if")) {
        vector_push(&lexer->conditions, (struct open_condition){lexer->brackets.count});
    } else if (open && text_starts_with(keyword, "el") && !open->skips) {
        open->skips = open->depth != lexer->brackets.count;
        lexer->skipping += open->skips;
    } else if (open && text_starts_with(keyword, "endif")) {
        lexer->skipping -= open->skips;
        lexer->conditions.count--;
    }
}

static const char *read_directive(struct lexer *lexer)
{
    const char *keyword = lexer->next + 1 + strspn(lexer->next + 1, " \t");
    const char *end = keyword, *text_end = keyword;
    while (*end && *end != '\n' && *end != '\r') {
        enum token_kind kind;
        if (*end == '\\' && end[1])
            end += text_starts_with(end + 1, "\r\n") ? 3 : 2;
        else if (past_comment(end, LANGUAGE_C) != end)
            end = past_comment(end, LANGUAGE_C);
        else if (isspace((uint8_t)*end))
            end++;
        else
            text_end = end = past_token(end, LANGUAGE_C, &kind);
    }
    vector_push(&lexer->tokens->directives,
                (struct token){keyword, (uint32_t)(text_end - keyword), lexer->line});
    follow_condition(lexer, keyword);
    return end;
}

static void end_line(struct lexer *lexer)
{
    const struct tokens *tokens = lexer->tokens;
    if (tokens->language == LANGUAGE_GO && tokens->code.count &&
        (vector_last(&tokens->code)->kind != TOKEN_SIGN ||
         tokens_match(tokens, tokens->code.count - 1, ") ] } ++ --")))
        add_token(lexer, ";", 1, TOKEN_SIGN);
    lexer->starts_line = true;
}

static const char *read_next(struct lexer *lexer)
{
    const char *text = lexer->next;
    enum language language = lexer->tokens->language;
    if (*text == '\n' || *text == '\r')
        end_line(lexer);
    if (isspace((uint8_t)*text))
        return text + 1;
    const char *end = past_comment(text, language);
    if (end != text)
        return end;
    if (*text == '#' && lexer->starts_line && language == LANGUAGE_C)
        return read_directive(lexer);
    enum token_kind kind;
    end = past_token(text, language, &kind);
    add_token(lexer, text, (size_t)(end - text), kind);
    lexer->starts_line = false;
    return end;
}

void tokens_read(const char *text, enum language language, struct tokens *tokens)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    *tokens = (struct tokens){.language = language};
    text += text_starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    struct lexer lexer = {tokens, text, .line = 1, .starts_line = true};
    while (*lexer.next)
        for (const char *end = read_next(&lexer); lexer.next < end; lexer.next++)
            lexer.line += *lexer.next == '\n' || (*lexer.next == '\r' && lexer.next[1] != '\n');
    vector_deinit(&lexer.brackets);
    vector_deinit(&lexer.conditions);
}

void tokens_deinit(struct tokens *tokens)
{
    vector_deinit(&tokens->code);
    vector_deinit(&tokens->directives);
}
