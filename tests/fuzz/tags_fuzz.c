/* What ctags prints, and the outline that is made of a small source file with those tags. */
#include "binary/outline/outliner.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char path[] = "/absent/a.cc";
    AUTO(vector_deinit) string_vector paths = {0};
    vector_push(&paths, path);
    AUTO(buffer_deinit) struct buffer output = {0}, text = {0};
    buffer_append(&output, bytes, size);
    AUTO(tags_deinit) tag_vector tags = {0};
    tags_parse(buffer_string(&output), &paths, &tags);
    buffer_printf(&text, "struct a {\n  int f() { return 1; }\n};\nint main()\n{\n  g();\n}\n");
    AUTO(outline_deinit) struct outline outline;
    outliner_read(path, &text, tags.items, tags.count, &outline);
    return 0;
}
