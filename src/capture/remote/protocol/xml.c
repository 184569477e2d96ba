#include "capture/remote/protocol/xml.h"

#include "base/memory.h"
#include <expat.h>
#include <string.h>

struct reading {
    XML_Parser parser;
    xml_document *document;
    bool takes_text;
};

void xml_document_deinit(xml_document *document)
{
    vector_for_each(element, document) {
        vector_for_each(attribute, &element->attributes)
            free(*attribute);
        vector_deinit(&element->attributes);
        buffer_deinit(&element->text);
        free(element->name);
    }
    vector_deinit(document);
}

static void open_element(void *context, const char *name, const char **attributes)
{
    struct reading *reading = context;
    struct xml_element element = {.name = string_copy(name)};
    for (int i = 0; i < XML_GetSpecifiedAttributeCount(reading->parser); i++)
        vector_push(&element.attributes, string_copy(attributes[i]));
    vector_push(reading->document, element);
    reading->takes_text = true;
}

static void close_element(void *context, const char *name)
{
    ((struct reading *)context)->takes_text = false;
}

static void add_text(void *context, const char *text, int size)
{
    struct reading *reading = context;
    if (reading->takes_text)
        buffer_append(&vector_last(reading->document)->text, text, (size_t)size);
}

static void ignore(void *context, const char *text, int size)
{
}

struct error *xml_parse(const struct buffer *text, const char *name, xml_document *document)
{
    struct reading reading = {.parser = XML_ParserCreate(NULL), .document = document};
    if (!reading.parser)
        memory_exhausted();
    XML_SetUserData(reading.parser, &reading);
    XML_SetElementHandler(reading.parser, open_element, close_element);
    XML_SetCharacterDataHandler(reading.parser, add_text);
    XML_SetDefaultHandler(reading.parser, ignore); /* which also keeps entities from expanding */

    /* Some probes count the NUL of their string as part of the document. */
    size_t size = text->size ? strnlen((const char *)text->bytes, text->size) : 0;
    struct error *error = NULL;
    if (XML_Parse(reading.parser, (const char *)text->bytes, (int)size, true) != XML_STATUS_OK)
        error = error_create("cannot read the stub's %s: line %lu: %s", name,
                             XML_GetCurrentLineNumber(reading.parser),
                             XML_ErrorString(XML_GetErrorCode(reading.parser)));
    XML_ParserFree(reading.parser);
    return error;
}

const char *xml_attribute(const struct xml_element *element, const char *name)
{
    for (size_t i = 0; i + 1 < element->attributes.count; i += 2)
        if (!strcmp(element->attributes.items[i], name))
            return element->attributes.items[i + 1];
    return "";
}

uint64_t xml_number(const struct xml_element *element, const char *name, uint64_t fallback)
{
    const char *text = xml_attribute(element, name);
    char *end = NULL;
    uint64_t number = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
    return end == text || *end ? fallback : number;
}
