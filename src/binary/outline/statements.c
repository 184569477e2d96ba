/*
 * C, C++, Go and Rust nest their statements alike, and nothing here needs types or precedence.
 * Where the text is not understood, the worst result is a guard too many, whose lines are then left
 * out of the coverage of optimised code.
 */
#include "binary/outline/statements.h"

enum {
    NESTING_LIMIT = 512
};

/* The ways in which a statement can be left other than at its end. */
enum exits {
    EXIT_FUNCTION = 1 << 0,
    EXIT_BREAK = 1 << 1,
    EXIT_CONTINUE = 1 << 2,
};

struct parser {
    const struct tokens *tokens;
    struct outline *outline;
    uint32_t body; /* the first line of the function or closure */
    unsigned depth;
    unsigned exits; /* met so far, and not caught by a loop or a function */
};

/* Tokens [first, end), and the guard that they are under. */
struct token_span {
    size_t first, end;
    uint32_t guard;
};

static size_t parse_statement(struct parser *parser, struct token_span span);
static void parse_expression(struct parser *parser, struct token_span span);
static void parse_block(struct parser *parser, size_t open, uint32_t guard, size_t switch_first);

#define NO_SWITCH SIZE_MAX

static bool is(const struct parser *parser, size_t index, const char *choices)
{
    return tokens_match(parser->tokens, index, choices);
}

static bool speaks(const struct parser *parser, enum language language)
{
    return parser->tokens->language == language;
}

static const struct token *token_at(const struct parser *parser, size_t index)
{
    return &parser->tokens->code.items[MIN(index, parser->tokens->code.count - 1)];
}

static size_t after(const struct parser *parser, size_t index)
{
    return tokens_after(parser->tokens, index);
}

/* The first code on a line decides its guard. */
static void mark_line(struct parser *parser, uint32_t line, uint32_t guard, uint32_t flags)
{
    struct outline *outline = parser->outline;
    if (!outline->lines.count || vector_last(&outline->lines)->line < line)
        vector_push(&outline->lines, (struct outline_line){line});
    struct outline_line *last = vector_last(&outline->lines);
    if (!(last->flags & LINE_HAS_CODE))
        *last = (struct outline_line){last->line, last->flags, guard, parser->body};
    else if (last->guard != guard || last->body != parser->body)
        flags |= LINE_SKIPS;
    last->flags |= flags;
}

static void mark(struct parser *parser, size_t index, uint32_t guard, uint32_t flags)
{
    mark_line(parser, token_at(parser, index)->line, guard, flags);
}

/* Until end_body() and end_statement() say otherwise, both reach to the end of `body`. */
static uint32_t add_guard(struct parser *parser, enum guard_kind kind, struct token_span test,
                          struct token_span body)
{
    uint32_t last_line = token_at(parser, body.end - 1)->line;
    vector_push(&parser->outline->guards,
                (struct outline_guard){kind, test.guard, token_at(parser, test.first)->line,
                                       token_at(parser, test.end - 1)->line, last_line,
                                       token_at(parser, body.first)->line, last_line});
    return (uint32_t)parser->outline->guards.count;
}

static void end_body(struct parser *parser, uint32_t guard, size_t end)
{
    while (end > 1 && is(parser, end - 1, "} ; ,"))
        end--;
    parser->outline->guards.items[guard - 1].body_last_line = token_at(parser, end - 1)->line;
}

static void end_statement(struct parser *parser, uint32_t guard, size_t end)
{
    struct outline_guard *row = &parser->outline->guards.items[guard - 1];
    uint32_t line = token_at(parser, end - 1)->line;
    /* Compilers file the code that follows under a closing brace. */
    row->last_line = is(parser, end - 1, "}") ? MAX(line - 1, row->body_last_line) : line;
}

/* Gives the end of the body, which is one statement. */
static size_t parse_guarded(struct parser *parser, enum guard_kind kind, struct token_span test,
                            struct token_span body)
{
    body.guard = add_guard(parser, kind, test, body);
    size_t end = parse_statement(parser, body);
    end_body(parser, body.guard, end);
    end_statement(parser, body.guard, end);
    return end;
}

/* Where the body of an `if`, a loop or a switch begins. */
static size_t find_body(const struct parser *parser, struct token_span span)
{
    if (speaks(parser, LANGUAGE_C))
        return MIN(after(parser, tokens_find(parser->tokens, span.first, span.end, "(")), span.end);
    for (size_t index = span.first;; index = after(parser, index)) {
        index = tokens_find(parser->tokens, index, span.end, "{");
        size_t next = after(parser, index);
        /* Other braces belong to a literal or a pattern. */
        if (next >= span.end || (speaks(parser, LANGUAGE_GO) ? is(parser, next, "; else")
                                                             : !is(parser, next, "= in | {")))
            return index;
    }
}

static struct token_span parse_test(struct parser *parser, struct token_span span)
{
    struct token_span test = {span.first, find_body(parser, span), span.guard};
    mark(parser, test.first, test.guard, LINE_HAS_CODE | LINE_STATEMENT | LINE_DECIDES);
    parse_expression(parser, (struct token_span){test.first + 1, test.end, test.guard});
    return test;
}

static size_t parse_if(struct parser *parser, struct token_span span)
{
    struct token_span test = parse_test(parser, span);
    uint32_t first_arm = (uint32_t)parser->outline->guards.count + 1;
    size_t end = parse_guarded(parser, GUARD_IF, test, (struct token_span){test.end, span.end});
    if (end < span.end && is(parser, end, "else")) {
        end = parse_guarded(parser, GUARD_ELSE, test, (struct token_span){end + 1, span.end});
        end_statement(parser, first_arm, end);
    }
    return end;
}

static bool is_endless(const struct parser *parser, struct token_span test)
{
    size_t first = test.first + 1 + speaks(parser, LANGUAGE_C);
    size_t end = test.end - speaks(parser, LANGUAGE_C);
    size_t semicolon = tokens_find(parser->tokens, first, end, ";");
    return first >= end || (first + 1 == end && is(parser, first, "1 true")) ||
           (semicolon < end && is(parser, semicolon + 1, ";"));
}

static size_t parse_loop(struct parser *parser, struct token_span span)
{
    struct token_span test = parse_test(parser, span);
    struct token_span body = {test.end, span.end, span.guard};
    unsigned outer = parser->exits;
    size_t end = is_endless(parser, test) ? parse_statement(parser, body)
                                          : parse_guarded(parser, GUARD_LOOP, test, body);
    parser->exits = outer | (parser->exits & EXIT_FUNCTION);
    return end;
}

static size_t parse_do(struct parser *parser, struct token_span span)
{
    unsigned outer = parser->exits;
    parser->exits = 0;
    struct token_span body = {span.first + 1, span.end, span.guard};
    body.end = parse_statement(parser, body);
    struct token_span test = {body.end, tokens_find(parser->tokens, body.end, span.end, ";"),
                              span.guard};
    if (parser->exits)
        test.guard = add_guard(parser, GUARD_REST, body, test);
    parse_expression(parser, test);
    parser->exits = outer | (parser->exits & EXIT_FUNCTION);
    return MIN(test.end + 1, span.end);
}

static void parse_match_arms(struct parser *parser, struct token_span test, size_t end)
{
    for (size_t index = test.end + 1; index < end;) {
        size_t arrow = tokens_find(parser->tokens, index, end, "=>");
        if (arrow == end)
            break;
        mark(parser, index, test.guard, LINE_ARM | LINE_DECIDES);
        struct token_span body = {arrow + 1, is(parser, arrow + 1, "{")
                                                 ? MIN(after(parser, arrow + 1), end)
                                                 : tokens_find(parser->tokens, arrow, end, ",")};
        uint32_t arm = (uint32_t)parser->outline->guards.count + 1;
        index = parse_guarded(parser, GUARD_ARM, test, body);
        index += is(parser, index, ",");
        end_statement(parser, arm, end + 1);
    }
}

static size_t parse_switch(struct parser *parser, struct token_span span)
{
    struct token_span test = parse_test(parser, span);
    size_t end = MIN(after(parser, test.end), span.end);
    unsigned outer = parser->exits;
    if (speaks(parser, LANGUAGE_RUST)) {
        parse_match_arms(parser, test, end - 1);
    } else if (test.end < span.end) {
        parse_block(parser, test.end, span.guard, span.first);
        parser->exits = outer | (parser->exits & ~(unsigned)EXIT_BREAK);
    }
    return end;
}

static size_t parse_try(struct parser *parser, struct token_span span)
{
    size_t end = parse_statement(parser, (struct token_span){span.first + 1, span.end, span.guard});
    struct token_span tried = {span.first, end, span.guard};
    while (end < span.end && is(parser, end, "catch"))
        end = parse_guarded(parser, GUARD_ARM, tried,
                            (struct token_span){MIN(after(parser, end + 1), span.end), span.end});
    return end;
}

/* Gives its end, or span.first if no statement that holds others begins there. */
static size_t parse_compound(struct parser *parser, struct token_span span)
{
    bool is_c = speaks(parser, LANGUAGE_C), is_go = speaks(parser, LANGUAGE_GO);
    if (token_at(parser, span.first)->kind != TOKEN_WORD)
        return span.first;
    if (is(parser, span.first, "if"))
        return parse_if(parser, span);
    if (is(parser, span.first,
           is_c    ? "for while"
           : is_go ? "for"
                   : "for while loop") &&
        !is(parser, span.first + 1, "<"))
        return parse_loop(parser, span);
    if (is(parser, span.first, is_c ? "switch" : is_go ? "switch select" : "match"))
        return parse_switch(parser, span);
    if (is_c && is(parser, span.first, "do"))
        return parse_do(parser, span);
    if (is_c && is(parser, span.first, "try"))
        return parse_try(parser, span);
    return span.first;
}

static bool begins_closure(const struct parser *parser, size_t index)
{
    if (speaks(parser, LANGUAGE_C))
        return is(parser, index, "[") && is(parser, index - 1, "= ( , { ; return");
    if (speaks(parser, LANGUAGE_GO))
        return is(parser, index, "func");
    return is(parser, index, "fn") ||
           (is(parser, index, "| || async") && is(parser, index + 1, "{"));
}

static void note_exit(struct parser *parser, size_t index)
{
    bool is_c = speaks(parser, LANGUAGE_C),
         labelled = token_at(parser, index + 1)->kind == TOKEN_WORD;
    if (is(parser, index, "break continue") && !labelled)
        parser->exits |= is(parser, index, "break") ? EXIT_BREAK : EXIT_CONTINUE;
    else if (is(parser, index, "return goto break continue") ||
             is(parser, index, is_c ? "throw co_return exit _exit abort longjmp" : "panic ?"))
        parser->exits |= EXIT_FUNCTION;
}

/* Gives the flags that a token earns its line. */
static uint32_t note_token(struct parser *parser, size_t index)
{
    const struct token *token = token_at(parser, index);
    note_exit(parser, index);
    if (is(parser, index, "&& ||"))
        return LINE_DECIDES | LINE_SKIPS | LINE_JOINS_TESTS;
    if (token->kind == TOKEN_SIGN)
        return is(parser, index, "?") ? LINE_DECIDES | LINE_SKIPS : 0;
    if (token->kind != TOKEN_WORD || !is(parser, index + 1, "("))
        return LINE_HAS_CODE;
    bool is_built_in =
        speaks(parser, LANGUAGE_GO) && !is(parser, index - 1, ".") &&
        is(parser, index,
           "append cap clear close copy delete len make max min new panic print println recover");
    if (!is_built_in)
        vector_push(&parser->outline->calls,
                    (struct outline_call){token->line, outline_hash(token->text, token->length)});
    return LINE_HAS_CODE | LINE_STATEMENT;
}

static void parse_closure(struct parser *parser, size_t open)
{
    struct parser inner = {parser->tokens, parser->outline, token_at(parser, open)->line,
                           parser->depth};
    parse_block(&inner, open, 0, NO_SWITCH);
}

static bool is_too_deep(const struct parser *parser, struct token_span span)
{
    struct outline_summary *summary = parser->outline->summary.items;
    if (parser->depth == NESTING_LIMIT && !summary->too_deep)
        summary->too_deep = token_at(parser, span.first)->line;
    return parser->depth == NESTING_LIMIT;
}

static void parse_expression(struct parser *parser, struct token_span span)
{
    if (is_too_deep(parser, span))
        return;
    parser->depth++;
    uint32_t guard = span.guard;
    bool may_skip = false, closure_follows = false;
    for (size_t index = span.first; index < span.end;) {
        struct token_span so_far = {span.first, index, span.guard}, rest = {index, span.end, guard};
        if (may_skip && token_at(parser, index)->line > token_at(parser, index - 1)->line)
            rest.guard = guard = add_guard(parser, GUARD_REST, so_far, rest);
        size_t end = parse_compound(parser, rest);
        if (end == index && is(parser, index, "{") && closure_follows) {
            parse_closure(parser, index);
            closure_follows = false;
            end = after(parser, index);
        } else if (end == index && is(parser, index, "{")) {
            end = is(parser, index - 1, "else") ? parse_guarded(parser, GUARD_ELSE, so_far, rest)
                                                : parse_statement(parser, rest);
        } else if (end == index) {
            uint32_t flags = note_token(parser, end++);
            mark(parser, index, guard, flags);
            may_skip |= is(parser, index, "&& || ? ;") ||
                        (is(parser, end, "&& || ?") &&
                         token_at(parser, end)->line > token_at(parser, index)->line);
            closure_follows |= begins_closure(parser, index);
        }
        index = MAX(end, index + 1);
    }
    parser->depth--;
}

/* A declaration that sets nothing has no code. */
static bool does_something(const struct parser *parser, struct token_span span)
{
    if (speaks(parser, LANGUAGE_C))
        return !is(parser, span.first, "static typedef using extern") &&
               tokens_find(parser->tokens, span.first, span.end,
                           "= ( ++ -- < return goto break continue throw delete") < span.end;
    return !is(parser, span.first, "const type use static struct enum impl");
}

/* In any order, since a * b and b * a are the same code. */
static uint32_t hash_of(const struct parser *parser, struct token_span span)
{
    uint32_t hash = 0;
    for (size_t i = span.first; i < span.end; i++)
        hash += outline_hash(token_at(parser, i)->text, token_at(parser, i)->length);
    return hash;
}

static size_t parse_simple(struct parser *parser, struct token_span span)
{
    const char *endings = speaks(parser, LANGUAGE_C) ? "; if for while switch do else case" : ";";
    struct token_span simple = {
        span.first, tokens_find(parser->tokens, span.first + 1, span.end, endings), span.guard};
    if (speaks(parser, LANGUAGE_RUST) && is(parser, span.first, "fn impl unsafe"))
        simple.end = MIN(after(parser, tokens_find(parser->tokens, span.first, simple.end, "{")),
                         simple.end);
    if (does_something(parser, simple)) {
        mark(parser, span.first, span.guard, LINE_HAS_CODE | LINE_STATEMENT);
        vector_last(&parser->outline->lines)->statement_hash = hash_of(parser, simple);
    }
    parse_expression(parser, simple);
    return simple.end + (simple.end < span.end && is(parser, simple.end, ";"));
}

/* list_for_each(item, list) { ... } */
static bool is_loop_macro(const struct parser *parser, size_t index)
{
    size_t next = after(parser, index + 1);
    return speaks(parser, LANGUAGE_C) && token_at(parser, index)->kind == TOKEN_WORD &&
           !is(parser, index, "return") && is(parser, index + 1, "(") &&
           (is(parser, next, "{") || token_at(parser, next)->kind == TOKEN_WORD);
}

static size_t parse_statement(struct parser *parser, struct token_span span)
{
    if (span.first >= span.end || is_too_deep(parser, span))
        return span.end;
    parser->depth++;
    size_t end = parse_compound(parser, span);
    if (end == span.first) {
        if (is(parser, span.first, "{"))
            parse_block(parser, span.first, span.guard, NO_SWITCH);
        if (is(parser, span.first, "{ ;"))
            end = after(parser, span.first);
        else if (is(parser, span.first, "#"))
            end = after(parser, span.first + 1);
        else if (is_loop_macro(parser, span.first))
            end = parse_loop(parser, span);
        else
            end = parse_simple(parser, span);
    }
    parser->depth--;
    return MIN(end, span.end);
}

/* In C, any call may be one. */
static bool is_macro_call(const struct parser *parser, size_t index)
{
    return !speaks(parser, LANGUAGE_GO) && !is(parser, index, "if for while switch") &&
           is(parser, index + 1, speaks(parser, LANGUAGE_C) ? "(" : "!");
}

static bool is_label(const struct parser *parser, size_t index)
{
    return !speaks(parser, LANGUAGE_RUST) && token_at(parser, index)->kind == TOKEN_WORD &&
           is(parser, index + 1, ":") && !is(parser, index + 2, "=") &&
           (speaks(parser, LANGUAGE_C) || is(parser, index - 1, ";"));
}

/* Gives the index after `case ...:`, or after several of them. */
static size_t past_case(struct parser *parser, struct token_span span)
{
    while (span.first < span.end && is(parser, span.first, "case default")) {
        mark(parser, span.first, span.guard, LINE_ARM | LINE_DECIDES);
        do
            span.first = tokens_find(parser->tokens, span.first, span.end, ":") + 1;
        while (span.first < span.end && is(parser, span.first, "="));
    }
    return MIN(span.first, span.end);
}

/* `switch_first` is the keyword of the switch whose body this is. */
static void parse_block(struct parser *parser, size_t open, uint32_t guard, size_t switch_first)
{
    struct token_span rest = {open + 1, after(parser, open) - 1, guard};
    size_t arm_end = switch_first == NO_SWITCH ? rest.end : rest.first;
    unsigned exits = parser->exits;
    while (rest.first < rest.end) {
        if (rest.first >= arm_end) {
            rest.first = past_case(parser, rest);
            arm_end = tokens_find(parser->tokens, rest.first, rest.end, "case default");
            rest.guard =
                add_guard(parser, GUARD_ARM, (struct token_span){switch_first, open, guard}, rest);
            end_body(parser, rest.guard, arm_end);
            continue;
        }
        struct token_span done = {rest.first, arm_end, rest.guard};
        enum guard_kind kind = GUARD_REST;
        parser->exits = 0;
        if (is_label(parser, rest.first)) {
            for (uint32_t open_guard = rest.guard; open_guard > guard;
                 open_guard = outline_guard(parser->outline, open_guard)->parent)
                end_body(parser, open_guard, rest.first);
            done = (struct token_span){open + 1, rest.first + 2, guard};
        } else if (switch_first != NO_SWITCH && is(parser, rest.first, "break") &&
                   is(parser, rest.first + 1, ";")) {
            /* It closes the arm, and as with a brace, other code is filed under it. */
            mark(parser, rest.first, rest.guard, LINE_STATEMENT);
            done.end = rest.first + 2;
        } else {
            done.end = parse_statement(parser, done);
            kind = parser->exits ? GUARD_REST : GUARD_MACRO;
        }
        exits |= parser->exits;
        rest.first = done.end;
        if (rest.first < arm_end && (kind == GUARD_REST || is_macro_call(parser, done.first)))
            rest.guard = add_guard(parser, kind, done, (struct token_span){rest.first, arm_end});
    }
    parser->exits = exits;
}

void statements_outline(const struct tokens *tokens, uint32_t first_line, size_t body,
                        struct outline *outline)
{
    struct parser parser = {tokens, outline, first_line};
    mark_line(&parser, first_line, 0, LINE_HAS_CODE | LINE_STATEMENT);
    for (uint32_t line = first_line; line <= token_at(&parser, body)->line; line++)
        mark_line(&parser, line, 0, LINE_HAS_CODE);
    parse_block(&parser, body, 0, NO_SWITCH);
}
