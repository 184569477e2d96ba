/* The part of a recording that the browser shows, and its analyses, each made when first needed. */
#pragma once

#include "analysis/breakdown.h"
#include "analysis/call_tree.h"
#include "analysis/coverage/coverage.h"
#include "analysis/inverted_tree.h"
#include "analysis/latency/explanation.h"
#include "analysis/source/annotation.h"

/* What the user has narrowed the command line's choice to. All zeroes is all of it. */
struct narrowing {
    function_id focus;
    thread_id thread;
    uint8_t states;                        /* as in struct filter */
    const struct timed_call *const *calls; /* some of the scope's `latency` */
    size_t call_count;
};

struct scope {
    struct subject subject;
    struct recording *recording;
    struct narrowing narrowing;
    struct profile whole;   /* before narrowing */
    struct profile profile; /* borrows the entries of `whole` while nothing is narrowed */
    struct call_tree tree;
    struct inverted_tree inverted;

    /* These are of the whole, and last as long as the scope. */
    struct annotator *annotator;
    struct coverage coverage;
    bool has_coverage;
    struct latency latency;
    struct map explanations; /* the address of one of its functions -> struct explanation */
};

MUST_CHECK struct error *scope_init(struct scope *scope, const struct subject *subject);
void scope_deinit(struct scope *scope);

MUST_CHECK struct error *scope_narrow(struct scope *scope, struct narrowing narrowing);
bool scope_is_narrowed(const struct scope *scope);

/* It lasts until the next scope_narrow(). */
const struct call_tree *scope_tree(struct scope *scope, bool invert);
/* Ask this rather than the node, which may not have its children yet. It may move the nodes. */
uint32_t scope_first_child(struct scope *scope, const struct call_tree *tree, uint32_t node);

MUST_CHECK struct error *scope_need_annotator(struct scope *scope);
MUST_CHECK struct error *scope_need_coverage(struct scope *scope);
MUST_CHECK struct error *scope_need_latency(struct scope *scope);
MUST_CHECK struct error *scope_explain(struct scope *scope, const struct function_latency *function,
                                       const struct explanation **explanation);

/* Once both are there: from a covered file to its text, and back, which may give NULL. */
const struct source_text *scope_text_of(struct scope *scope, const struct covered_file *file);
const struct covered_file *scope_coverage_of(struct scope *scope, const struct source_text *text);
