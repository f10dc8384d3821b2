/* The reader of HotSpot. Random bytes would never pass for a JVM, so this builds the image of a
 * small one, and the input is a script that damages it between samples. The undamaged image must
 * give its true stack. */
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "runtime/jvm/hotspot.h"

enum {
    BASE = 0x100000, /* the image's address */
    MOST_STEPS = 200
};

/* Offsets in the image. */
enum {
    SHAPE = 0x000,
    STATICS = 0x080,
    HEAP = 0x100,
    SEGMENT_MAP = 0x140,
    METHODS = 0x180, /* two of each of these */
    BODIES = 0x1a0,
    POOL = 0x220,
    CLASS = 0x260,
    SYMBOLS = 0x280,
    THREAD = 0x340,
    OBJECTS = 0x380,
    FLAG = 0x400,
    STUB_DESCRIPTION = 0x440,
    CODE = 0x500, /* four blocks of 256 bytes */
    INTERPRETER = CODE + 0x010,
    COMPILED = CODE + 0x110,
    ROUTINES = CODE + 0x210,
    CHUNK = CODE + 0x310,
    STACK = 0x900,
    STACK_BYTES = 0x100,
    TYPES = 0xa00,
    FIELDS = 0xc00,
    TEXTS = 0x1a00,
    IMAGE_BYTES = 0x3000,
    CODE_OFFSET = 0x60 /* in a blob */
};

/* clang-format off */
static const struct row {
    const char *type, *field;
    uint64_t offset; /* from STATICS on, a static field's place in the image */
} rows[] = {
    {"Abstract_VM_Version", "_vm_major_version", STATICS},
    {"StubRoutines", "_call_stub_return_address", STATICS + 8},
    {"CodeCache", "_heaps", STATICS + 16},
    {"Threads", "_thread_list", STATICS + 24},
    {"JVMFlag", "flags", STATICS + 32},
    {"JVMFlag", "numFlags", STATICS + 40},
    {"PerfMemory", "_start", STATICS + 48},
    {"PerfMemory", "_top", STATICS + 56},
    {"JVMFlag", "_name", 0}, {"JVMFlag", "_addr", 8}, {"JVMFlag", "_flags", 16},
    {"GrowableArrayBase", "_len", 40}, {"GrowableArray<int>", "_data", 48},
    {"CodeHeap", "_memory", 0}, {"CodeHeap", "_segmap", 16}, {"CodeHeap", "_log2_segment_size", 32},
    {"VirtualSpace", "_low_boundary", 0}, {"VirtualSpace", "_high_boundary", 8},
    {"HeapBlock::Header", "_used", 8},
    {"CodeBlob", "_name", 0}, {"CodeBlob", "_oop_maps", 8}, {"CodeBlob", "_size", 16},
    {"CodeBlob", "_code_offset", 20}, {"CodeBlob", "_data_offset", 24},
    {"CodeBlob", "_frame_size", 28}, {"CodeBlob", "_frame_complete_offset", 32},
    {"ImmutableOopMapSet", "_count", 0},
    {"nmethod", "_compile_id", 36}, {"nmethod", "_method", 40}, {"nmethod", "_comp_level", 48},
    {"nmethod", "_state", 49}, {"nmethod", "_orig_pc_offset", 52},
    {"nmethod", "_metadata_offset", 56}, {"nmethod", "_scopes_data_offset", 60},
    {"nmethod", "_scopes_pcs_offset", 64}, {"nmethod", "_dependencies_offset", 68},
    {"nmethod", "_deopt_handler_offset", 72},
    {"Method", "_constMethod", 0},
    {"ConstMethod", "_constants", 0}, {"ConstMethod", "_constMethod_size", 8},
    {"ConstMethod", "_flags", 12}, {"ConstMethod", "_code_size", 14},
    {"ConstMethod", "_name_index", 16}, {"ConstMethod", "_signature_index", 18},
    {"ConstantPool", "_pool_holder", 0}, {"ConstantPool", "_length", 8},
    {"ConstantPool", "_source_file_name_index", 12}, {"Klass", "_name", 0},
    {"Symbol", "_length", 0}, {"Symbol", "_body", 2},
    {"JavaThread", "_next", 0}, {"JavaThread", "_threadObj", 8}, {"JavaThread", "_osthread", 16},
    {"OSThread", "_thread_id", 24},
    /* The sizes of types. */
    {"JVMFlag", NULL, 24}, {"HeapBlock", NULL, 16}, {"nmethod", NULL, 80},
    {"ConstMethod", NULL, 24}, {"ConstantPool", NULL, 16},
};
/* clang-format on */

enum {
    TID = 0x7ffffff0 /* which no real thread has */
};

static uint8_t image[IMAGE_BYTES];
static size_t texts_end;
static char named[64];
static bool saw_inlined;

/* ---- The image ---- */

static void put(size_t at, uint64_t value, size_t size)
{
    memcpy(image + at, &value, size);
}

static void point(size_t at, size_t target)
{
    put(at, BASE + target, 8);
}

#define PUT_BYTES(at, literal) memcpy(image + (at), literal, sizeof(literal) - 1)

static void point_to_text(size_t at, const char *text)
{
    point(at, texts_end);
    texts_end = (size_t)((uint8_t *)stpcpy((char *)image + texts_end, text) + 1 - image);
}

/* A row is five words: type, field, its type, whether it is static, and the offset or address. */
static void put_tables(void)
{
    static const uint64_t shape[] = {BASE + FIELDS, BASE + TYPES, 40, 0, 8, 16, 24, 32};
    memcpy(image + SHAPE, shape, sizeof shape);
    size_t next_field = FIELDS, next_type = TYPES;
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        size_t *at = row->field ? &next_field : &next_type;
        bool is_static = row->offset >= STATICS;
        point_to_text(*at, row->type);
        point_to_text(*at + 8, row->field ? row->field : "");
        put(*at + 24, is_static, 4);
        put(*at + 32, is_static ? BASE + row->offset : row->offset, 8);
        *at += 40;
    }
    put(STATICS, 17, 4);
    point(STATICS + 32, FLAG);
    put(STATICS + 40, 1, 8);
    point_to_text(FLAG, "UseCompressedClassPointers");
    point(FLAG + 8, STATICS + 40);
    point(STATICS + 48, texts_end);
    point_to_text(FLAG + 24, "java.cls.unloadedClasses");
    point(STATICS + 56, texts_end += 16);
}

static void put_methods(void)
{
    static const char *const symbols[] = {"p/C+0x1", "outer", "inner", "([JLp/D;)V", "C.java"};
    point(POOL, CLASS);
    put(POOL + 8, COUNT_OF(symbols), 4);
    put(POOL + 12, 4, 2);
    point(CLASS, SYMBOLS);
    for (size_t i = 0; i < COUNT_OF(symbols); i++) {
        point(POOL + 16 + 8 * i, SYMBOLS + 32 * i);
        put(SYMBOLS + 32 * i, strlen(symbols[i]), 2);
        memcpy(image + SYMBOLS + 32 * i + 2, symbols[i], strlen(symbols[i]));
    }
    for (size_t i = 0, body = BODIES; i < 2; i++, body += 64) {
        point(METHODS + 16 * i, body);
        point(body, POOL);
        PUT_BYTES(body + 8, "\5\0\0\0\1\0\10\0");
        put(body + 16, (1 + i) | 3 << 16, 4);
        PUT_BYTES(body + 32, "\xff\0\x14\x21"); /* lines 10 and 11 */
    }
}

static void put_blob(size_t blob, const char *name)
{
    put(blob - 8, 1, 1);
    point_to_text(blob, name);
    put(blob + 16, 0xf0, 4);
    put(blob + 20, CODE_OFFSET, 4);
    put(blob + 24, blob == COMPILED ? 0x90 : 0xf0, 4);
}

static void put_code(void)
{
    point(STATICS + 16, HEAP); /* the array of heaps shares the heap's memory */
    point(HEAP, CODE);
    point(HEAP + 8, CODE + 0x400);
    point(HEAP + 16, SEGMENT_MAP);
    put(HEAP + 32, 7, 4);
    put(HEAP + 40, 1, 4);
    point(HEAP + 48, HEAP + 56);
    point(HEAP + 56, HEAP);
    PUT_BYTES(SEGMENT_MAP, "\0\1\0\1\0\1\0\1");

    put_blob(INTERPRETER, "Interpreter");
    PUT_BYTES(INTERPRETER + CODE_OFFSET,
              "\x58\x50\x55\x48\x8b\xec\x41\x55\xe8\0\0\0\0\xc9\x5e\x48\x8b\xe3\xff\xe6");

    put_blob(COMPILED, "nmethod");
    PUT_BYTES(COMPILED + 28, "\4\0\0\0\5\0\0\0\1\0\0\0"); /* its frame, and its number */
    point(COMPILED + 40, METHODS);
    put(COMPILED + 48, 4, 1);
    PUT_BYTES(COMPILED + 56, "\x90\0\0\0\xa0\0\0\0\xb0\0\0\0\xd0\0\0\0\x80");
    PUT_BYTES(COMPILED + CODE_OFFSET,
              "\x55\x48\x83\xec\x10\x90\xe8\0\0\0\0\x74\x01\x90\x48\x83\xc4\x10\x5d\xc3");
    point(COMPILED + 0x90, METHODS);
    point(COMPILED + 0x98, METHODS + 16);
    PUT_BYTES(COMPILED + 0xa0, "\0\0\1\5\1\2\1"); /* outer, and inner inlined into it */
    PUT_BYTES(COMPILED + 0xb0, "\13\0\0\0\4");
    PUT_BYTES(COMPILED + 0xc0, "\16\0\0\0\1");

    put_blob(ROUTINES, "StubRoutines (1)");
    point(STATICS + 8, ROUTINES + CODE_OFFSET + 8);
    point(STUB_DESCRIPTION, STUB_DESCRIPTION + 8);
    point_to_text(STUB_DESCRIPTION + 24, "call_stub");
    point(STUB_DESCRIPTION + 32, ROUTINES + CODE_OFFSET);
    point(STUB_DESCRIPTION + 40, ROUTINES + CODE_OFFSET + 16);

    put_blob(CHUNK, "vtable chunks");
    PUT_BYTES(CHUNK + CODE_OFFSET + 8, "\1\0\3\0\0\0\1\0\x8b\x46\x08\xff\x63\x40");
}

/* OBJECTS has a handle, three offsets of fields, the Thread, its name, and the name's bytes. */
static void put_thread(void)
{
    point(STATICS + 24, THREAD);
    point(THREAD + 8, OBJECTS);
    point(THREAD + 16, THREAD);
    put(THREAD + 24, TID, 4);
    point(OBJECTS, OBJECTS + 24);
    PUT_BYTES(OBJECTS + 8, "\10\0\0\0\20\0\0\0");
    point(OBJECTS + 32, OBJECTS + 48);
    point(OBJECTS + 40, THREAD);
    point(OBJECTS + 56, OBJECTS + 72);
    PUT_BYTES(OBJECTS + 84, "\4\0\0\0main");
}

/* The dispatch stub was called by compiled code, that by the interpreter, and that by the call
 * stub. */
static void put_stack(void)
{
    point(STACK + 0x08, COMPILED + CODE_OFFSET + 11);
    point(STACK + 0x20, STACK + 0x80);
    point(STACK + 0x28, INTERPRETER + CODE_OFFSET + 13);
    point(STACK + 0x80 - 64, BODIES + 24 + 5);
    point(STACK + 0x80 - 24, METHODS);
    point(STACK + 0x80 - 8, STACK + 0x90);
    point(STACK + 0x80, STACK + 0xa0);
    point(STACK + 0x88, ROUTINES + CODE_OFFSET + 8);
}

static void build_image(void)
{
    memset(image, 0, sizeof image);
    texts_end = TEXTS;
    put_tables();
    put_methods();
    put_code();
    put_thread();
    put_stack();
}

/* ---- The recorder's side ---- */

static bool read_image(const struct memory *memory, uint64_t address, void *bytes, size_t size)
{
    (void)memory;
    if (address - BASE > IMAGE_BYTES || size > IMAGE_BYTES - (address - BASE))
        return false;
    memcpy(bytes, image + (address - BASE), size);
    return true;
}

static void write_log(void *context, const void *bytes, size_t size)
{
    static const char name[] = "p.C.0x1.inner(long[], D)";
    (void)context;
    saw_inlined |= memmem(bytes, size, name, sizeof name) != NULL;
}

static void name_thread(struct reader_process *process, pid_t tid, const char *name)
{
    (void)process, (void)tid;
    snprintf(named, sizeof named, "%s", name);
}

static void give_up(struct reader_process *process, const char *reason)
{
    (void)process, (void)reason;
}

static enum walk_owner owner(const struct walk *walk, uint64_t address)
{
    (void)walk;
    return address < BASE ? WALK_FILE : WALK_ANONYMOUS;
}

/* Gives the number of frames. */
static size_t sample(void *state, size_t pc, size_t sp, size_t fp)
{
    static struct walk walk = {
        .tid = TID, .stack = image + STACK, .stack_start = BASE + STACK, .stack_size = STACK_BYTES};
    walk.owner = owner;
    walk.time = fp % 2 ? 0 : UINT64_MAX;
    walk.count = 0;
    walk.interrupted = true;
    for (size_t i = 0; i < WALK_REGISTERS; i++)
        walk.registers[i] = BASE + STACK + 0x10;
    walk.registers[WALK_PC] = BASE + CODE + pc;
    walk.registers[WALK_SP] = BASE + STACK + sp;
    walk.registers[WALK_FP] = BASE + STACK + fp;
    walk.registers[WALK_RBX] = BASE + METHODS;
    for (int i = 0; i < 16 && hotspot_reader.step(state, &walk) == STEP_CALLER; i++)
        walk.interrupted = false;
    hotspot_reader.finish(state, &walk);
    return walk.count;
}

static size_t true_sample(void *state)
{
    return sample(state, CHUNK - CODE + CODE_OFFSET + 16, 8, 0);
}

static void *open_reader(struct reader_process *process)
{
    enum {
        AT = BASE + SHAPE
    };
    static const struct jvm_symbols symbols = {
        .fields = {AT, AT + 16, AT + 24, AT + 32, AT + 40, AT + 48, AT + 56, AT + 56, 0},
        .types = {AT + 8, AT + 16, AT + 24, .size = AT + 56},
        .private = {BASE + STUB_DESCRIPTION, BASE + OBJECTS + 8, BASE + OBJECTS + 12,
                    BASE + OBJECTS + 8, BASE + OBJECTS + 12}};
    *process = (struct reader_process){
        .memory = {.read = read_image}, .name_thread = name_thread, .give_up = give_up};
    process->log = code_log_new(&process->memory, write_log, NULL);
    return hotspot_open(process, &symbols);
}

static void close_reader(struct reader_process *process, void *state)
{
    hotspot_reader.close(state);
    code_log_free(process->log);
}

int LLVMFuzzerInitialize(const int *argc, char ***argv)
{
    (void)argc, (void)argv;
    struct reader_process process;
    build_image();
    void *state = open_reader(&process);
    size_t frames = true_sample(state);
    close_reader(&process, state);
    if (frames != 5 || !saw_inlined || strcmp(named, "main") != 0)
        abort();
    return 0;
}

/* A step is five bytes: what to do, a place, and a value. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct reader_process process;
    void *state = NULL;
    build_image();
    for (size_t i = 0; i < MOST_STEPS && 5 * i + 5 <= size; i++, data += 5) {
        size_t place = data[1] | (size_t)data[2] << 8, value = data[3] | (size_t)data[4] << 8;
        size_t at = place % (data[0] & 8 ? IMAGE_BYTES - 8 : TYPES);
        if (data[0] % 8 >= 4 && !state)
            state = open_reader(&process);
        if (data[0] % 8 < 2)
            put(at, value, 1 + data[0] % 2);
        else if (data[0] % 8 == 2)
            put(at / 4 * 4, (uint64_t)(int16_t)value, data[0] & 16 ? 8 : 4);
        else if (data[0] % 8 == 3)
            point(at / 8 * 8, value % IMAGE_BYTES);
        else if (data[0] % 8 == 4)
            hotspot_reader.tick(state);
        else if (data[0] % 8 == 5)
            true_sample(state);
        else
            sample(state, place % 0x400, data[3], data[4]);
    }
    if (state)
        close_reader(&process, state);
    return 0;
}
