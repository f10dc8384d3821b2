/* Checks a ready-made .eh_frame (Linux Standard Base, "Exception Frames"), and takes from it the
 * FDEs of one piece of code. A whole module's table is indexed once for all its functions. */
#include <errno.h>
#include <inttypes.h>

#include "base/sort.h"
#include "debuginfo/eh_input.h"

#define EH_READ_MAX_CIE 1024u /* it is run again for each FDE */
#define EH_READ_MAX_FACTOR 256

struct eh_read {
    struct jscope_cfi_writer *writer;
    struct jscope_eh_index *index;
    const unsigned char *table, *table_end;
    const unsigned char *record; /* the one being read */
    const unsigned char *cie_at;
    struct jscope_eh_cie cie;
};

/* An entry of the index. */
struct eh_read_place {
    uint64_t start, end;
    uint32_t at;       /* in the table */
    uint32_t farthest; /* of the places up to this one, that with the highest end */
};

/* Gives a record's contents, which are empty for the terminator. */
static struct jscope_eh_input eh_read_record(const struct eh_read *read, const unsigned char *at)
{
    struct jscope_eh_input in = {at, read->table_end, NULL, read->index->shift};
    uint64_t length = jscope_eh_number(&in, 4);
    if (length > (size_t)(in.end - in.at))
        jscope_eh_fail(&in, "its length runs past eh_frame_size");
    return jscope_eh_take(&in, length);
}

static void eh_read_personality(struct jscope_eh_cie *cie, struct jscope_eh_input *data)
{
    uint8_t encoding = (uint8_t)jscope_eh_number(data, 1);
    cie->personality = jscope_eh_pointer(data, encoding);
    if (cie->personality)
        cie->flags |= JSCOPE_FRAME_HAS_PERSONALITY;
    if (cie->personality && encoding & JSCOPE_POINTER_INDIRECT)
        cie->flags |= JSCOPE_FRAME_PERSONALITY_INDIRECT;
}

static const char *eh_read_augmentation(struct jscope_eh_cie *cie, const unsigned char *letters,
                                        struct jscope_eh_input data)
{
    for (; *letters; letters++) {
        if (*letters == 'R')
            cie->code_encoding = (uint8_t)jscope_eh_number(&data, 1);
        else if (*letters == 'L')
            cie->lsda_encoding = (uint8_t)jscope_eh_number(&data, 1);
        else if (*letters == 'P')
            eh_read_personality(cie, &data);
        else if (*letters == 'S')
            cie->flags |= JSCOPE_FRAME_IS_SIGNAL;
        else if (*letters == 'B')
            cie->flags |= JSCOPE_FRAME_KEY_B;
        else
            return "its CIE has an unknown augmentation";
    }
    bool has_lsda = cie->lsda_encoding != JSCOPE_POINTER_OMITTED;
    if ((cie->code_encoding | (has_lsda ? cie->lsda_encoding : 0)) & JSCOPE_POINTER_INDIRECT)
        return "its CIE makes the pointer to the code or to the LSDA indirect";
    return data.fault;
}

static const char *eh_read_cie(struct eh_read *read, const unsigned char *at)
{
    if (at == read->cie_at)
        return NULL;
    struct jscope_eh_cie *cie = &read->cie;
    struct jscope_eh_input in = eh_read_record(read, at);
    if (jscope_eh_number(&in, 4) != 0 || in.fault)
        return "it does not point to a CIE";
    if ((size_t)(in.end - in.at) > EH_READ_MAX_CIE)
        return "its CIE has more than 1024 bytes";
    uint64_t version = jscope_eh_number(&in, 1);
    if (version != 1 && version != 3)
        return "its CIE's version is neither 1 nor 3";
    const unsigned char *letters = in.at;
    while (jscope_eh_number(&in, 1) != 0)
        continue;

    *cie = (struct jscope_eh_cie){.lsda_encoding = JSCOPE_POINTER_OMITTED};
    cie->code_factor = jscope_eh_uleb(&in);
    cie->data_factor = jscope_eh_sleb(&in);
    if (cie->code_factor == 0 || cie->code_factor > EH_READ_MAX_FACTOR || cie->data_factor == 0 ||
        cie->data_factor < -EH_READ_MAX_FACTOR || cie->data_factor > EH_READ_MAX_FACTOR)
        jscope_eh_fail(&in, "its CIE has an impossible alignment factor");
    if (jscope_eh_number(&in, 1) != read->writer->cpu->return_address)
        jscope_eh_fail(&in, "its CIE has the return register of another CPU");
    if (in.fault)
        return in.fault;

    cie->has_data = *letters == 'z';
    if (*letters && !cie->has_data)
        return "its CIE has an unknown augmentation";
    if (cie->has_data) {
        struct jscope_eh_input data = jscope_eh_take(&in, jscope_eh_uleb(&in));
        jscope_eh_fail(&in, eh_read_augmentation(cie, letters + 1, data));
    }
    cie->program = in;
    read->cie_at = at;
    return in.fault;
}

/* Reads the current record, whose contents are `in`. A CIE comes out as an FDE of no code. */
static const char *eh_read_fde(struct eh_read *read, struct jscope_eh_input in,
                               struct jscope_eh_fde *fde)
{
    *fde = (struct jscope_eh_fde){0};
    const unsigned char *from = in.at;
    uint64_t distance = jscope_eh_number(&in, 4);
    if (in.fault)
        return in.fault;
    if (distance > (size_t)(from - read->table))
        return "its CIE lies before the table";
    const char *fault = eh_read_cie(read, distance ? from - distance : read->record);
    if (fault || distance == 0)
        return fault;

    const struct jscope_eh_cie *cie = &read->cie;
    fde->start = jscope_eh_pointer(&in, cie->code_encoding);
    fde->length = jscope_eh_pointer(&in, cie->code_encoding & (uint8_t)~JSCOPE_POINTER_BASE_MASK);
    if (cie->has_data) {
        struct jscope_eh_input data = jscope_eh_take(&in, jscope_eh_uleb(&in));
        if (cie->lsda_encoding != JSCOPE_POINTER_OMITTED && data.at < data.end)
            fde->lsda = jscope_eh_pointer(&data, cie->lsda_encoding);
        jscope_eh_fail(&in, data.fault);
    }
    if (fde->length > UINT64_MAX - fde->start)
        jscope_eh_fail(&in, "its code runs past the last address");
    fde->program = in;
    return in.fault;
}

/* Checks the layout of the whole table, and lists its FDEs. */
static const char *eh_read_scan(struct eh_read *read)
{
    for (read->record = read->table; read->record < read->table_end;) {
        struct jscope_eh_input in = eh_read_record(read, read->record);
        if (!jscope_eh_more(&in))
            return in.fault;
        struct jscope_eh_fde fde;
        const char *fault = eh_read_fde(read, in, &fde);
        if (fault)
            return fault;
        struct eh_read_place place = {fde.start, fde.start + fde.length,
                                      (uint32_t)(read->record - read->table), 0};
        if (fde.length)
            jscope_buf_put(&read->index->fdes, &place, sizeof place);
        read->record = in.end;
    }
    return NULL;
}

static bool eh_read_is_before(const void *a, const void *b)
{
    return ((const struct eh_read_place *)a)->start < ((const struct eh_read_place *)b)->start;
}

static int eh_read_index(struct eh_read *read, const struct jscope_cfi_source *source)
{
    struct jscope_eh_index *index = read->index;
    if (index->eh_frame == source->eh_frame && index->size == source->eh_frame_size &&
        index->shift == source->eh_frame_shift)
        return 0;
    index->eh_frame = NULL;
    index->size = source->eh_frame_size;
    index->shift = source->eh_frame_shift;
    jscope_buf_clear(&index->fdes);
    index->fault = eh_read_scan(read);
    index->faulty_record = read->record;

    struct eh_read_place *places = (void *)index->fdes.data;
    size_t count = index->fdes.size / sizeof *places;
    if (index->fdes.error ||
        jscope_sort(index->fdes.heap, places, count, sizeof *places, eh_read_is_before) != 0)
        return -ENOMEM;
    for (uint32_t i = 0, farthest = 0; i < count; i++) {
        farthest = places[i].end > places[farthest].end ? i : farthest;
        places[i].farthest = farthest;
    }
    index->eh_frame = source->eh_frame;
    return 0;
}

/* How many of the table's FDEs start below `address`. */
static size_t eh_read_count_below(const struct jscope_eh_index *index, uint64_t address)
{
    const struct eh_read_place *places = (const void *)index->fdes.data;
    size_t low = 0, high = index->fdes.size / sizeof *places;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (places[middle].start < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const char *eh_read_convert(struct eh_read *read)
{
    struct jscope_eh_fde fde;
    const char *fault = eh_read_fde(read, eh_read_record(read, read->record), &fde);
    if (!fault && fde.lsda && fde.start < read->writer->range->code_start)
        return "it starts before the code, and has an LSDA, which counts from there";
    return fault ? fault : jscope_eh_run(read->writer, &read->cie, &fde);
}

/* Converts the FDEs that touch the code, and counts them. */
static const char *eh_read_convert_all(struct eh_read *read, size_t *count)
{
    const struct eh_read_place *places = (const void *)read->index->fdes.data;
    uint64_t start = read->writer->range->code_start,
             end = start + read->writer->range->code_length;
    if (end < start) /* the code holds the last address, which no FDE does */
        end = UINT64_MAX;
    size_t first = eh_read_count_below(read->index, start),
           last = eh_read_count_below(read->index, end);
    if (first > 0 && places[places[first - 1].farthest].end > start)
        first = places[first - 1].farthest;
    const char *fault = NULL;
    for (size_t i = first; i < last && !fault; i++) {
        read->record = read->table + places[i].at;
        bool overlaps = i > 0 && places[i].start < places[places[i - 1].farthest].end;
        fault = overlaps ? "it overlaps another FDE" : eh_read_convert(read);
    }
    *count = last - first;
    return fault;
}

int jscope_cfi_read_eh_frame(struct jscope_cfi_writer *writer, struct jscope_eh_index *index,
                             const struct jscope_cfi_source *source, struct jscope_reason *reason)
{
    struct eh_read read = {.writer = writer, .index = index, .table = source->eh_frame};
    read.table_end = read.table + source->eh_frame_size;
    if (eh_read_index(&read, source) != 0)
        return jscope_reason_set(reason, -ENOMEM, "there was no memory for its frames");

    size_t count = 0;
    read.record = index->faulty_record;
    const char *fault = index->fault ? index->fault : eh_read_convert_all(&read, &count);
    if (fault)
        return jscope_reason_set(reason, -EBADMSG,
                                 "the record at byte %" PRIu32 " of its .eh_frame is wrong: %s",
                                 (uint32_t)(read.record - read.table), fault);
    if (count == 0)
        return jscope_reason_set(reason, -EBADMSG,
                                 "its .eh_frame has no FDE for this code; relative pointers count "
                                 "from the address in `eh_frame`, or from `eh_frame_address`");
    return 0;
}
