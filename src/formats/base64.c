#include "formats/base64.h"

void base64_append(struct buffer *text, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t i = 0; i < size; i += 3) {
        size_t count = MIN(size - i, (size_t)3);
        uint32_t bits = 0;
        for (size_t j = 0; j < count; j++)
            bits |= (uint32_t)bytes[i + j] << (16 - 8 * j);
        for (size_t j = 0; j < 4; j++)
            buffer_append_byte(text, j <= count ? (uint8_t)digits[bits >> (18 - 6 * j) & 63] : '=');
    }
}
