#include "runtime/dotnet/pdb.h"

#include <limits.h>

enum {
    HIDDEN_LINE = 0xfeefee,
    MOST_POINTS = 1 << 18
};

/* A name is a separator, then the blobs of its parts. */
static const char *document_name(const struct metadata *pdb, uint32_t row, struct interner *files)
{
    struct bytes in = metadata_blob(pdb, metadata_value(pdb, TABLE_DOCUMENT, row, 0));
    char name[PATH_MAX], separator = (char)bytes_u8(&in);
    size_t length = 0;
    for (size_t parts = 0; in.size; parts++) {
        struct bytes part = metadata_blob(pdb, metadata_unsigned(&in));
        if (part.failed || length + part.size + 1 >= sizeof name || parts == sizeof name)
            return NULL;
        if (separator && parts)
            name[length++] = separator;
        memcpy(name + length, part.data, part.size);
        length += part.size;
    }
    return length ? intern_n(files, name, length) : NULL;
}

/* Takes a point's span, whose start is a step from the last visible one's. False if it is hidden.
 */
static bool take_span(struct bytes *in, uint32_t *line, uint32_t *column)
{
    uint32_t lines = metadata_unsigned(in);
    int32_t columns = lines ? metadata_signed(in) : (int32_t)metadata_unsigned(in);
    if (lines == 0 && columns == 0)
        return false;
    bool is_first = *line == 0;
    *line += is_first ? metadata_unsigned(in) : (uint32_t)metadata_signed(in);
    *column += is_first ? metadata_unsigned(in) : (uint32_t)metadata_signed(in);
    return *line != HIDDEN_LINE;
}

sequence_points pdb_read_points(const struct metadata *pdb, uint32_t token, struct interner *files)
{
    uint32_t row = token & 0xffffff, document = metadata_value(pdb, TABLE_METHOD_DEBUG, row, 0);
    struct bytes in = metadata_blob(pdb, metadata_value(pdb, TABLE_METHOD_DEBUG, row, 1));
    metadata_unsigned(&in); /* the signature of its locals */
    const char *file = document_name(pdb, document ? document : metadata_unsigned(&in), files);

    sequence_points points = {0};
    uint32_t offset = 0, line = 0, column = 0;
    for (size_t records = 0; in.size && records < MOST_POINTS; records++) {
        uint32_t step = metadata_unsigned(&in);
        if (step == 0 && points.count) {
            file = document_name(pdb, metadata_unsigned(&in), files);
            continue;
        }
        offset += step;
        bool is_known = take_span(&in, &line, &column) && file;
        *vec_push(&points) = is_known ? (struct sequence_point){offset, line, column, file}
                                      : (struct sequence_point){.il_offset = offset};
    }
    if (in.failed || in.size)
        points.count = 0;
    return points;
}

const struct sequence_point *pdb_find_point(const sequence_points *points, uint32_t il_offset)
{
    size_t low = 0, high = points->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (points->items[middle].il_offset <= il_offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &points->items[low - 1] : NULL;
}
