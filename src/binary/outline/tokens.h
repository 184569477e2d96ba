/* Source text as words, literals and signs, without comments, and with its brackets paired. */
#pragma once

#include "base/vector.h"

enum language {
    LANGUAGE_OTHER,
    LANGUAGE_C, /* and C++ */
    LANGUAGE_GO,
    LANGUAGE_RUST,
};

enum language language_of_path(const char *path);

enum token_kind {
    TOKEN_SIGN, /* also the semicolon that Go implies at the end of a line */
    TOKEN_WORD,
    TOKEN_LITERAL,
};

struct token {
    const char *text;
    uint32_t length, line;
    uint32_t partner; /* of an opening bracket: the one that closes it. Otherwise its own index. */
    enum token_kind kind;
};

struct tokens {
    enum language language;
    VECTOR(struct token) code;
    VECTOR(struct token) directives; /* the preprocessor's lines, each from its keyword on */
};

/* The tokens point into `text`. */
void tokens_read(const char *text, enum language language, struct tokens *tokens);
void tokens_deinit(struct tokens *tokens);

/* Whether a token is one of `choices`, which are separated by spaces. False past the end. */
bool tokens_match(const struct tokens *tokens, size_t index, const char *choices);

/* The first token in [index, end) that is one of `choices` and in no brackets; or `end`. */
size_t tokens_find(const struct tokens *tokens, size_t index, size_t end, const char *choices);

/* The index that follows a token, and all that it encloses. */
static inline size_t tokens_after(const struct tokens *tokens, size_t index)
{
    return (index < tokens->code.count ? tokens->code.items[index].partner : index) + 1;
}

/* Whether `word` is one of `choices`, which are separated by spaces. */
bool word_is_among(const char *word, size_t length, const char *choices);
