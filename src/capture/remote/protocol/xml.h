/* The XML documents that stubs serve, read as a flat list of their elements. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

struct xml_element {
    char *name;
    VECTOR(char *) attributes; /* a name, its value, a name... */
    struct buffer text;        /* what stands before its first child or its end */
};

typedef VECTOR(struct xml_element) xml_document;

void xml_document_deinit(xml_document *document);

/* Appends the elements in the order in which they open. `name` is for messages. */
MUST_CHECK struct error *xml_parse(const struct buffer *text, const char *name,
                                   xml_document *document);

/* "" if it is absent. */
const char *xml_attribute(const struct xml_element *element, const char *name);
/* In decimal, or in hexadecimal after 0x. */
uint64_t xml_number(const struct xml_element *element, const char *name, uint64_t fallback);
