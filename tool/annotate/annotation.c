#include "annotate/annotation.h"

#include <elf.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "annotate/patches.h"
#include "native/native.h"

struct builder {
    struct annotator *annotator;
    const struct annotation_target *target;
    struct annotation *annotation;
    const struct address_samples *sampled_addresses; /* those that no row has taken yet */
    size_t sampled_count;
    bool *jumped_to; /* a flag for each byte */
    struct patched_code patched;
    size_t next_other;

    /* What the rows so far have shown; positions are outermost first. */
    struct code_frame shown[ANNOTATION_DEPTH_MAX];
    size_t shown_count;
    uint32_t next_ir;
};

struct annotator *annotator_new(const struct profile *profile, const char *folder,
                                const char *source_path)
{
    struct annotator *annotator = xcalloc(1, sizeof *annotator);
    annotator->profile = profile;
    annotator->sources = source_texts_new(profile, folder, source_path);
    if (profile)
        annotator_count_samples(annotator);
    return annotator;
}

void annotator_free(struct annotator *annotator)
{
    source_texts_free(annotator->sources);
    free(annotator->modules.items);
    free(annotator->sampled_addresses.items);
    free(annotator->target_of_frame);
    free(annotator->targets.items);
    free(annotator);
}

const char *annotator_source_line(struct annotator *annotator,
                                  const struct annotation_target *target, const char *path,
                                  uint32_t line)
{
    return source_texts_line(annotator->sources, target, path, line);
}

const char *annotator_missing_source(const struct annotator *annotator)
{
    return source_texts_missing(annotator->sources);
}

struct annotation_target annotation_target_for(struct code_table *table, const struct code *code)
{
    return (struct annotation_target){.name = code->name,
                                      .symbol = PROFILE_NONE,
                                      .process = PROFILE_NONE,
                                      .address = code->start,
                                      .size = code->length,
                                      .code = code,
                                      .table = table,
                                      .time = code->loaded};
}

/* ---- Naming what an instruction refers to ---- */

struct named_address {
    const char *name; /* NULL if nothing is known there */
    uint64_t offset;
};

static struct named_address in_table(struct code_table *table, uint64_t address, uint64_t time)
{
    struct code_hit hit = table ? code_table_find(table, address, time) : (struct code_hit){0};
    /* A caller is often reported before its callee. */
    const struct code *code = hit.code ? hit.code : hit.later;
    return code ? (struct named_address){code->name, address - code->start}
                : (struct named_address){0};
}

static struct named_address name_address(const struct builder *builder, uint64_t address)
{
    const struct annotator *annotator = builder->annotator;
    const struct annotation_target *target = builder->target;
    struct named_address found = in_table(target->table, address, target->time);
    for (uint32_t id = target->code ? target->process : PROFILE_NONE;
         !found.name && id != PROFILE_NONE;) {
        const struct profile_process *process = &annotator->profile->processes.items[id];
        found = in_table(process->code, address, target->time);
        id = process->parent;
    }
    for (size_t i = 0; !found.name && i < annotator->modules.count; i++) {
        const struct annotation_module *module = &annotator->modules.items[i];
        const struct native_symbol *symbol =
            module->process == target->process
                ? native_symbol_at(module->image, address - module->bias)
                : NULL;
        if (symbol)
            found = (struct named_address){symbol->name, address - module->bias - symbol->offset};
    }
    return found;
}

static const char *name_target(struct builder *builder, const struct instruction *instruction)
{
    uint64_t offset = instruction->target - builder->target->address;
    if (instruction->target == 0)
        return NULL;
    if (offset < builder->target->size && instruction->flow != FLOW_ONWARD) {
        builder->jumped_to[offset] = true;
        if (offset == 0 && instruction->flow == FLOW_CALL)
            return builder->target->name;
        return intern_take(&builder->annotation->texts, xformat("+0x%" PRIx64, offset));
    }
    struct named_address found = name_address(builder, instruction->target);
    if (!found.name || found.offset == 0)
        return found.name;
    /* A constant that points into the middle of a function is probably no address. */
    if (instruction->flow == FLOW_ONWARD)
        return NULL;
    return intern_take(&builder->annotation->texts,
                       xformat("%s+0x%" PRIx64, found.name, found.offset));
}

static const char *name_sampled_callee(struct builder *builder,
                                       const struct address_samples *sampled)
{
    const struct profile *profile = builder->annotator->profile;
    uint32_t function = profile->symbols.items[sampled->callee].function;
    return intern_take(&builder->annotation->texts,
                       xformat("%s%s (sampled)", profile->functions.items[function].name,
                               sampled->many_callees ? " and others" : ""));
}

/* ---- Source and IR ---- */

static struct annotation_row shown_position(const struct builder *builder, size_t depth)
{
    const struct code_frame *frame = &builder->shown[depth];
    return (struct annotation_row){.file = frame->line && frame->file[0] ? frame->file : NULL,
                                   .line = frame->line,
                                   .depth = (uint32_t)depth,
                                   .inlined = frame->name};
}

static bool same_position(const struct code_frame *left, const struct code_frame *right)
{
    return left->line == right->line && strcmp(left->file, right->file) == 0 &&
           strcmp(left->name ? left->name : "", right->name ? right->name : "") == 0;
}

static size_t frames_at(const struct builder *builder, uint64_t offset, struct code_frame *frames)
{
    const struct annotation_target *target = builder->target;
    if (target->code)
        return code_frames(target->code, target->address + offset, frames, ANNOTATION_DEPTH_MAX);
    _Static_assert(NATIVE_INLINE_MAX <= ANNOTATION_DEPTH_MAX, "every level must fit");
    struct native_line lines[NATIVE_INLINE_MAX];
    size_t count =
        target->image ? native_lines_at(target->image, target->offset + offset, lines) : 0;
    for (size_t i = 0; i < count; i++)
        frames[i] = (struct code_frame){.name = i + 1 < count ? lines[i].function : NULL,
                                        .file = lines[i].file ? lines[i].file : "",
                                        .line = lines[i].line,
                                        .column = lines[i].column};
    return count;
}

/* Adds a row for each level of inlining from the first that changed, and for the way back out. */
static void add_source_rows(struct builder *builder, uint64_t offset)
{
    struct code_frame frames[ANNOTATION_DEPTH_MAX];
    size_t count = frames_at(builder, offset, frames), depth = 0;
    while (depth < count && depth < builder->shown_count &&
           same_position(&builder->shown[depth], &frames[count - 1 - depth]))
        depth++;
    if (depth == count && count > 0 && count < builder->shown_count)
        depth--;
    builder->shown_count = count;
    for (; depth < count; depth++) {
        builder->shown[depth] = frames[count - 1 - depth];
        struct annotation_row row = shown_position(builder, depth);
        if (row.line == 0 && !row.inlined)
            continue;
        row.type = ANNOTATION_SOURCE;
        row.address = builder->target->address + offset;
        row.text = "";
        if (row.file)
            row.text =
                annotator_source_line(builder->annotator, builder->target, row.file, row.line);
        *vec_push(&builder->annotation->rows) = row;
    }
}

/* Several IR instructions may share an offset, if some made no code. */
static void add_ir_rows(struct builder *builder, uint64_t end)
{
    if (!builder->target->code)
        return;
    const struct jitscope_record *record = &code_detail(builder->target->code)->record;
    for (; builder->next_ir < record->ir_count; builder->next_ir++) {
        const struct jitscope_ir *ir = &record->ir[builder->next_ir];
        if (ir->offset >= end)
            break;
        if (record->strings[ir->text] != '\0')
            *vec_push(&builder->annotation->rows) =
                (struct annotation_row){.type = ANNOTATION_IR,
                                        .text = record->strings + ir->text,
                                        .address = builder->target->address + ir->offset};
    }
}

/* ---- Instructions ---- */

/* Adds the row for `size` bytes with their samples, after the rows that describe it. */
static struct annotation_row *add_row(struct builder *builder, uint64_t offset, uint32_t size,
                                      bool is_call)
{
    add_source_rows(builder, offset);
    add_ir_rows(builder, offset + size);
    struct annotation_row row = {0};
    if (builder->shown_count > 0)
        row = shown_position(builder, builder->shown_count - 1);
    row.type = ANNOTATION_INSTRUCTION;
    row.text = "";
    row.address = builder->target->address + offset;
    for (; builder->sampled_count > 0 && builder->sampled_addresses->offset <= offset + size - 1;
         builder->sampled_addresses++, builder->sampled_count--) {
        row.self += builder->sampled_addresses->self;
        row.called += builder->sampled_addresses->called;
        if (is_call && builder->sampled_addresses->called > 0 &&
            builder->sampled_addresses->callee != PROFILE_NONE)
            row.target = name_sampled_callee(builder, builder->sampled_addresses);
    }
    struct annotation_row *added = vec_push(&builder->annotation->rows);
    *added = row;
    return added;
}

/* Data among x86 code can put decoding out of step; a sample shows where an instruction starts.
 * Calls are exempt, as a return address minus one lies inside them. */
static void decode(struct builder *builder, struct disassembler *disassembler, uint64_t offset,
                   struct instruction *instruction)
{
    const uint8_t *bytes = builder->annotation->bytes + offset;
    uint64_t address = builder->target->address + offset;
    disassemble(disassembler, bytes, builder->target->size - offset, address, instruction);
    for (size_t i = 0; i < builder->sampled_count && instruction->flow != FLOW_CALL; i++) {
        uint64_t distance = builder->sampled_addresses[i].offset - offset;
        if (distance >= instruction->size)
            break;
        if (distance > 0 && builder->sampled_addresses[i].self > 0)
            disassemble(disassembler, bytes, distance, address, instruction);
    }
}

/* Adds the instructions that were sampled before `end` while the code had other bytes. */
static void add_other_rows(struct builder *builder, struct disassembler *disassembler, uint64_t end)
{
    struct annotation *annotation = builder->annotation;
    struct annotation_row row = annotation->rows.items[annotation->rows.count - 1];
    for (; builder->next_other < builder->patched.others.count; builder->next_other++) {
        const struct other_instruction *other = &builder->patched.others.items[builder->next_other];
        if (other->offset >= end)
            break;
        struct instruction instruction;
        row.address = builder->target->address + other->offset;
        disassemble(disassembler, other->bytes, other->size, row.address, &instruction);
        row.text = intern_take(&annotation->texts, xformat("%s (%s a patch)", instruction.text,
                                                           other->is_later ? "after" : "before"));
        row.target = name_target(builder, &instruction);
        row.bytes = other->bytes;
        row.size = other->size;
        row.self = other->self;
        row.called = other->called;
        *vec_push(&annotation->rows) = row;
    }
}

static void add_instructions(struct builder *builder, struct disassembler *disassembler)
{
    struct annotation *annotation = builder->annotation;
    struct instruction instruction;
    patched_code_read(&builder->patched, builder->annotator, builder->target, disassembler,
                      annotation->bytes);
    annotation->patch_count = builder->patched.patch_count;
    annotation->others = builder->patched.others.items;
    if (annotation->patch_count > 0)
        builder->sampled_addresses = builder->patched.samples.items;
    builder->jumped_to = xcalloc(builder->target->size, sizeof *builder->jumped_to);
    for (uint64_t offset = 0; offset < builder->target->size; offset += instruction.size) {
        decode(builder, disassembler, offset, &instruction);
        struct annotation_row *row =
            add_row(builder, offset, instruction.size, instruction.flow == FLOW_CALL);
        const char *target = name_target(builder, &instruction);
        row->target = target ? target : row->target;
        row->text = intern(&annotation->texts, instruction.text);
        row->bytes = annotation->bytes + offset;
        row->size = instruction.size;
        add_other_rows(builder, disassembler, offset + instruction.size);
    }
    for (size_t i = 0; i < annotation->rows.count; i++) {
        struct annotation_row *row = &annotation->rows.items[i];
        row->is_jump_target =
            row->bytes && builder->jumped_to[row->address - builder->target->address];
    }
    free(builder->jumped_to);
}

/* Gives NULL, or why there are no bytes. */
static const char *load_bytes(struct builder *builder)
{
    const struct annotation_target *target = builder->target;
    if (!target->code && !target->image)
        return "this code has no symbol, so its bounds are unknown; `jitscope report` says why";
    if (target->size == 0 || target->size > ANNOTATION_CODE_MAX)
        return "only code of 1 byte to 4 MiB is disassembled";
    uint8_t *bytes = builder->annotation->bytes = xmalloc(target->size);
    if (target->image) {
        if (native_read(target->image, target->offset, bytes, target->size))
            return NULL;
        return "its code is in no file that can be read";
    }
    if (!code_detail(target->code)->bytes)
        return "its name came without its code, as in a perf map; have the runtime write a jitdump";
    memcpy(bytes, code_detail(target->code)->bytes, target->size);
    return NULL;
}

static struct disassembler *open_disassembler(const struct builder *builder, enum syntax syntax)
{
    const struct annotator *annotator = builder->annotator;
    const struct annotation_target *target = builder->target;
    if (target->image)
        return disassembler_new(native_machine(target->image), syntax);
    /* Some writers leave the dump's machine wrong, and the samples' machine ran this code. */
    uint32_t claimed = target->code->origin ? target->code->origin->machine : EM_NONE;
    uint32_t sampled = annotator->profile ? annotator->profile->machine : EM_NONE;
    bool is_subset =
        (claimed == EM_386 && sampled == EM_X86_64) || (claimed == EM_ARM && sampled == EM_AARCH64);
    return disassembler_new(sampled == EM_NONE || is_subset ? claimed : sampled, syntax);
}

/* Each sampled line gets a source row, and a row that stands for its instructions. */
static void add_lines(struct builder *builder)
{
    const struct annotation_target *target = builder->target;
    const char *file = code_detail(target->code)->record.file;
    for (size_t i = 0; i < builder->sampled_count;) {
        uint32_t line = (uint32_t)builder->sampled_addresses[i].offset;
        struct annotation_row row = {.type = ANNOTATION_SOURCE,
                                     .text = "",
                                     .file = line && *file ? file : NULL,
                                     .line = line};
        for (; i < builder->sampled_count && builder->sampled_addresses[i].offset == line; i++) {
            row.self += builder->sampled_addresses[i].self;
            row.called += builder->sampled_addresses[i].called;
        }
        if (row.file)
            row.text = annotator_source_line(builder->annotator, target, file, line);
        *vec_push(&builder->annotation->rows) = row;
        row.type = ANNOTATION_INSTRUCTION;
        row.text = "";
        *vec_push(&builder->annotation->rows) = row;
    }
}

struct annotation *annotate(struct annotator *annotator, const struct annotation_target *target,
                            enum syntax syntax)
{
    struct annotation *annotation = xcalloc(1, sizeof *annotation);
    struct builder builder = {.annotator = annotator, .target = target, .annotation = annotation};
    builder.sampled_addresses = annotator_samples_of(annotator, target, &builder.sampled_count);
    if (target->is_interpreted) {
        add_lines(&builder);
        return annotation;
    }
    annotation->problem = load_bytes(&builder);
    struct disassembler *disassembler =
        annotation->problem ? NULL : open_disassembler(&builder, syntax);
    if (disassembler)
        add_instructions(&builder, disassembler);
    else if (!annotation->problem)
        annotation->problem = "its file names no CPU that can be disassembled; see `jitscope lint`";
    disassembler_free(disassembler);
    while (builder.sampled_count > 0)
        (void)add_row(&builder, builder.sampled_addresses->offset, 1, true);
    free(builder.patched.samples.items);
    return annotation;
}

void annotation_free(struct annotation *annotation)
{
    interner_free(&annotation->texts);
    free(annotation->rows.items);
    free(annotation->others);
    free(annotation->bytes);
    free(annotation);
}
