#include "runtime/node/layout.h"

#include <elf.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/node/instructions.h"

/* clang-format off */
const struct v8_version v8_versions[] = {
    {10, 2, /* node 18 */
     .code_data = 16, .code_table = 24, .code_flags = 48, .code_size = 40, .code_header = 128,
     .kind_regexp = 3, .kind_js_to_wasm = 7,
     .deopt_literals = 2, .deopt_function = 6, .bytecode_positions = 32,
     .wasm = {88, 312, 432, 32, 48, 16, 2}},
    {11, 3, /* node 20 */
     .code_data = 16, .code_table = 24, .code_stream = 32, .code_start = 40, .code_flags = 48,
     .code_size = 56, .code_header = 16, .kind_regexp = 3, .kind_js_to_wasm = 7,
     .deopt_literals = 2, .deopt_function = 6, .bytecode_positions = 32,
     .logs_columns = true,
     .wasm = {80, 200, 320, 24, 44, 80, 2}},
    {12, 4, /* node 22 */
     .code_data = 8, .code_table = 16, .code_stream = 32, .code_start = 40, .code_flags = 48,
     .code_size = 52, .code_header = 32, .kind_regexp = 3, .kind_js_to_wasm = 7,
     .deopt_literals = 2, .deopt_function = 6, .bytecode_positions = 24,
     .logs_columns = true,
     .wasm = {80, 200, 408, 24, 44, 80, 2}},
    {13, 6, /* node 24 */
     .code_data = 8, .code_table = 16, .code_stream = 32, .code_start = 40, .code_flags = 52,
     .code_size = 56, .code_header = 32, .kind_regexp = 3, .kind_js_to_wasm = 7,
     .specialized_flag = 0x20,
     .deopt_literals = 3, .deopt_function = 7, .bytecode_positions = 24,
     .logs_columns = true, .regexp_prefix = "RegExp.>",
     .wasm = {48, 240, 328, 32, 56, 96, 2}},
    {14, 6, /* node 26 */
     .code_data = 8, .code_table = 16, .code_stream = 32, .code_start = 40, .code_flags = 52,
     .code_size = 56, .code_header = 32, .kind_regexp = 4, .kind_js_to_wasm = 8,
     .specialized_flag = 0x40,
     .deopt_literals = 3, .deopt_function = 7, .bytecode_positions = 24,
     .positions_have_flags = true,
     .logs_columns = true, .logs_osr = true, .regexp_prefix = "RegExp.<",
     .wasm = {48, 232, 320, 32, 56, 120, 3}},
};
/* clang-format on */
const size_t v8_version_count = COUNT_OF(v8_versions);

/* ---- Versions ---- */

static const char major_symbol[] = "_ZN2v88internal7Version6major_E";
static const char minor_symbol[] = "_ZN2v88internal7Version6minor_E";

static uint32_t number_at(const struct module *module, uint64_t address)
{
    uint32_t number = 0;
    return address && module_read(module, address, &number, sizeof number) ? number : 0;
}

static uint32_t exported_number(struct module *module, const char *name)
{
    return number_at(module, module_export(module, name, NULL));
}

static const struct v8_version *find_version(uint32_t major, uint32_t minor)
{
    for (size_t i = 0; i < v8_version_count; i++)
        if (v8_versions[i].major == major && v8_versions[i].minor == minor)
            return &v8_versions[i];
    return NULL;
}

bool v8_is_in(struct module *module)
{
    return module_export(module, major_symbol, NULL) != 0;
}

char *v8_obstacle(struct module *module)
{
    uint32_t major = exported_number(module, major_symbol);
    uint32_t minor = exported_number(module, minor_symbol);
    uint64_t symbols_size = 0;
    module_section(module, ".symtab", &symbols_size);
    if (module_machine(module) != EM_X86_64)
        return xstrdup("it is not built for x86-64");
    if (!find_version(major, minor))
        return xformat("it has V8 %u.%u, and only that of node 18, 20, 22, 24 and 26 is known",
                       major, minor);
    if (exported_number(module, "v8dbg_TaggedSize") != 8)
        return xstrdup("its V8 compresses pointers, or does not describe itself to debuggers");
    return symbols_size ? NULL : xstrdup("its symbol table was stripped");
}

/* ---- Symbols ---- */

struct reading {
    struct module *module;
    struct v8_layout *layout;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The end of a name is the field's type, which changes between versions. */
static void take_constant(void *context, const char *name, uint64_t address, uint64_t size)
{
    struct reading *reading = context;
    struct v8_layout *layout = reading->layout;
    const struct {
        const char *prefix;
        uint32_t *value;
    } constants[] = {
        {"type_Code__", &layout->type_code},
        {"type_InstructionStream__", &layout->type_stream},
        {"type_SharedFunctionInfo__", &layout->type_shared},
        {"type_ScopeInfo__", &layout->type_scope},
        {"type_Script__", &layout->type_script},
        {"type_BytecodeArray__", &layout->type_bytecode},
        {"CodeKindBaseline", &layout->kind_sparkplug},
        {"class_JSFunction__shared__", &layout->function_shared},
        {"class_SharedFunctionInfo__name_or_scope_info__", &layout->shared_name},
        {"class_SharedFunctionInfo__script_", &layout->shared_script},
        {"scopeinfo_idx_first_vars", &layout->scope_variables},
        {"class_BytecodeArray__data__", &layout->bytecode_data},
    };
    (void)size;
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (starts_with(name + strlen("v8dbg_"), constants[i].prefix))
            *constants[i].value = number_at(reading->module, address);
}

static uint32_t operand_in(const struct module *module, uint64_t address, uint64_t size,
                           uint32_t (*find)(const uint8_t *, size_t))
{
    uint8_t bytes[1024];
    size = size < sizeof bytes ? size : sizeof bytes;
    return module_read(module, address, bytes, size) ? find(bytes, size) : 0;
}

static void take_symbol(void *context, const char *name, uint64_t address, uint64_t size)
{
    const struct reading *reading = context;
    struct module *module = reading->module;
    struct v8_layout *layout = reading->layout;
    if (strchr(name, '.')) /* a part that the compiler split off */
        return;
    if (starts_with(name, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE")) {
        if (size <= sizeof layout->bytecode_sizes &&
            module_read(module, address, layout->bytecode_sizes, size))
            layout->bytecode_count = (uint32_t)(size / 3);
    } else if (starts_with(name, "_ZZN2v88internal29TranslationOpcodeOperandCountE")) {
        if (size == sizeof layout->operand_counts)
            module_read(module, address, layout->operand_counts, size);
    } else if (starts_with(name, "_ZN2v88internal4wasm12_GLOBAL__N_1") &&
               strstr(name, "17global_wasm_stateE")) {
        layout->wasm_state = address;
    } else if (starts_with(name, "_ZN2v88internal20MarkCompactCollector14CollectGarbageEv")) {
        layout->collector = (struct range){address, address + size};
    } else if (starts_with(name, "_ZN2v88internal4Heap11MarkCompactEv")) {
        layout->heap_collections = operand_in(module, address, size, x64_first_counter);
    } else if (starts_with(name, "_ZN2v87Isolate24AddNearHeapLimitCallbackE")) {
        layout->isolate_heap = operand_in(module, address, size, x64_first_addend);
    }
}

bool v8_layout_read(struct v8_layout *layout, struct module *module)
{
    const struct v8_version *version =
        find_version(exported_number(module, major_symbol), exported_number(module, minor_symbol));
    if (!version)
        return false;
    *layout = (struct v8_layout){.version = *version};
    struct reading reading = {module, layout};
    module_visit(module, true, "v8dbg_", take_constant, &reading);
    module_visit(module, false, "_Z", take_symbol, &reading);
    return layout->type_code && layout->type_shared && layout->type_scope && layout->type_script &&
           layout->type_bytecode && layout->kind_sparkplug && layout->function_shared &&
           layout->shared_name && layout->shared_script && layout->bytecode_data &&
           layout->bytecode_count;
}
