#include "format/perfmap.h"

void jscope_perfmap_put_line(struct jscope_buf *out, uint64_t start, uint64_t length,
                             const char *name, size_t name_length)
{
    jscope_buf_put_hex(out, start);
    jscope_buf_put_u8(out, ' ');
    jscope_buf_put_hex(out, length);
    jscope_buf_put_u8(out, ' ');
    /* A newline would forge an entry, and samply ignores a whole map that is not UTF-8. */
    jscope_buf_put_escaped(out, name, name_length);
    for (; name_length < 3; name_length++) /* perf drops a line with a shorter name */
        jscope_buf_put_u8(out, ' ');
    jscope_buf_put_u8(out, '\n');
}

void jscope_perfmap_put_image(struct jscope_buf *out, const struct jitscope_image *image)
{
    jscope_buf_put_text(out, "ImageLoad;");
    jscope_buf_put_escaped(out, image->path, strlen(image->path));
    jscope_buf_put_u8(out, ';');
    jscope_buf_put_text(out, image->signature);
    jscope_buf_put_u8(out, ';');
    jscope_buf_put_hex(out, image->base);
    jscope_buf_put_text(out, ";\n");
}
