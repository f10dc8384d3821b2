/* Checks a ready-made .eh_frame (Linux Standard Base, "Exception Frames"), and takes from it the
 * FDEs of one piece of code. Those of other code, as in a whole module's table, are passed over. */
#include <errno.h>
#include <inttypes.h>

#include "base/sort.h"
#include "format/eh_input.h"

#define EH_READ_MAX_CIE 1024u /* it is run again for each FDE */
#define EH_READ_MAX_FACTOR 256

struct eh_read {
    struct jscope_cfi_writer *writer;
    const unsigned char *table, *table_end;
    const unsigned char *record; /* the one being read */
    const unsigned char *cie_at;
    struct jscope_eh_cie cie;
    bool describes_code;
    struct jscope_buf wanted; /* of struct eh_read_place */
};

struct eh_read_place {
    uint64_t start;
    const unsigned char *record;
};

struct eh_read_fde {
    uint64_t start, length, lsda;
    struct jscope_eh_input program;
};

/* Gives a record's contents, which are empty for the terminator. */
static struct jscope_eh_input eh_read_record(const struct eh_read *read, const unsigned char *at)
{
    struct jscope_eh_input in = {at, read->table_end, NULL, read->writer->piece->eh_frame_shift};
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
                               struct eh_read_fde *fde)
{
    *fde = (struct eh_read_fde){0};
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

static bool eh_read_overlaps(const struct eh_read_fde *fde, uint64_t start, uint64_t length)
{
    return fde->length && fde->start < start + length && start < fde->start + fde->length;
}

static bool eh_read_within(const struct eh_read_fde *fde, uint64_t start, uint64_t length)
{
    return fde->start >= start && fde->start + fde->length <= start + length;
}

/* Checks the layout of the whole table, and lists the piece's FDEs. */
static const char *eh_read_scan(struct eh_read *read)
{
    const struct jscope_cfi_piece *piece = read->writer->piece;
    for (read->record = read->table; read->record < read->table_end;) {
        struct jscope_eh_input in = eh_read_record(read, read->record);
        if (!jscope_eh_more(&in))
            return in.fault;
        struct eh_read_fde fde;
        const char *fault = eh_read_fde(read, in, &fde);
        if (fault)
            return fault;
        if (eh_read_overlaps(&fde, piece->code_start, piece->code_length)) {
            if (!eh_read_within(&fde, piece->code_start, piece->code_length))
                return "its range goes outside the code";
            read->describes_code = true;
        }
        if (eh_read_overlaps(&fde, piece->code_start + piece->offset, piece->length)) {
            struct eh_read_place place = {fde.start, read->record};
            jscope_buf_put(&read->wanted, &place, sizeof place);
        }
        read->record = in.end;
    }
    return NULL;
}

/* An address inside the entry is kept as an offset, so that it follows a move. */
static uint32_t eh_read_anchor(const struct jscope_cfi_piece *piece, uint64_t *address,
                               uint32_t flag)
{
    uint64_t offset = *address - (piece->code_start + piece->offset);
    if (*address == 0 || offset >= piece->length)
        return 0;
    *address = offset;
    return flag;
}

static const char *eh_read_convert(struct eh_read *read, const struct eh_read_fde *fde)
{
    const struct jscope_cfi_piece *piece = read->writer->piece;
    struct jscope_frame frame = {.offset = (uint32_t)(fde->start - piece->code_start),
                                 .length = (uint32_t)fde->length,
                                 .flags = read->cie.flags,
                                 .personality = read->cie.personality,
                                 .lsda = fde->lsda};
    if (fde->lsda) {
        /* An LSDA counts from the start of its FDE, which therefore cannot be cut up. */
        if (!eh_read_within(fde, piece->code_start + piece->offset, piece->length))
            return "named ranges split a function with an LSDA; set JITSCOPE_CODE_RANGES_AS_IR";
        frame.flags |= JSCOPE_FRAME_HAS_LSDA;
    }
    frame.flags |= eh_read_anchor(piece, &frame.personality, JSCOPE_FRAME_PERSONALITY_INSIDE);
    frame.flags |= eh_read_anchor(piece, &frame.lsda, JSCOPE_FRAME_LSDA_INSIDE);
    return jscope_eh_run(read->writer, &read->cie, &frame, fde->program);
}

static bool eh_read_is_before(const void *a, const void *b)
{
    return ((const struct eh_read_place *)a)->start < ((const struct eh_read_place *)b)->start;
}

static const char *eh_read_convert_all(struct eh_read *read)
{
    struct eh_read_place *places = (void *)read->wanted.data;
    size_t count = read->wanted.size / sizeof *places;
    if (!read->wanted.error)
        read->wanted.error =
            jscope_sort(read->wanted.heap, places, count, sizeof *places, eh_read_is_before);
    uint64_t covered = 0;
    const char *fault = NULL;
    for (size_t i = 0; i < count && !fault && !read->wanted.error; i++) {
        struct eh_read_fde fde;
        read->record = places[i].record;
        fault = eh_read_fde(read, eh_read_record(read, read->record), &fde);
        if (!fault)
            fault = fde.start < covered ? "it overlaps another FDE" : eh_read_convert(read, &fde);
        covered = fde.start + fde.length;
    }
    return fault;
}

int jscope_cfi_read_eh_frame(struct jscope_cfi_writer *writer, const void *eh_frame, size_t size,
                             struct jscope_reason *reason)
{
    struct eh_read read = {.writer = writer, .table = eh_frame, .wanted.heap = writer->out->heap};
    read.table_end = read.table + size;
    const char *fault = eh_read_scan(&read);
    if (!fault)
        fault = eh_read_convert_all(&read);
    if (read.wanted.error)
        writer->out->error = read.wanted.error;
    jscope_buf_free(&read.wanted);

    if (fault)
        return jscope_reason_set(reason, -EBADMSG,
                                 "the record at byte %" PRIu32 " of its .eh_frame is wrong: %s",
                                 (uint32_t)(read.record - read.table), fault);
    if (!read.describes_code)
        return jscope_reason_set(reason, -EBADMSG,
                                 "its .eh_frame has no FDE for this code; relative pointers count "
                                 "from the address in `eh_frame`, or from `eh_frame_address`");
    return 0;
}
