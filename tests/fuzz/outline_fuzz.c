/* A source file, in each language, as if ctags had found a function on every line. */
#include "binary/outline/outliner.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const paths[] = {"/absent/a.cc", "/absent/a.go", "/absent/src/a.rs"};
    AUTO(buffer_deinit) struct buffer text = {0};
    buffer_append(&text, bytes, size);
    AUTO(vector_deinit) tag_vector tags = {0};
    for (size_t i = 0; i < size; i++)
        if (bytes[i] == '\n')
            vector_push(&tags, (struct tag){0, (uint32_t)tags.count + 1, "", "main"});
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        AUTO(outline_deinit) struct outline outline, copy = {0};
        outliner_read(paths[i], &text, tags.items, tags.count, &outline);
        AUTO(buffer_deinit) struct buffer packed = {0};
        outline_pack(&outline, &packed);
        if (!outline_unpack(packed.bytes, packed.size, &copy))
            abort();
    }
    return 0;
}
