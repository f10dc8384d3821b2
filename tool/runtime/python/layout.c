#include "runtime/python/layout.h"

#include "base/number.h"

enum {
    FIRST_WITH_TABLE = 13,
    TABLE_VERSION = 1, /* these three count words */
    TABLE_FREE_THREADED = 2,
    VERSION_AFTER_FIRST_LINE = 24,
    MAX_STATE_BYTES = 1 << 20
};

/* From 3.13 these are not the offsets, but the places in the table that hold them. */
static const uint16_t offsets[PYTHON_FIELDS][PYTHON_NEWEST - PYTHON_OLDEST + 1] = {
    /* clang-format off */
    /*                         3.9 3.10 3.11 3.12 3.13 3.14 */
    [RUNTIME_INTERPRETERS] = {  32,  32,  40,  40,  40,  40},
    [INTERPRETER_NEXT] =     {   0,   0,   0,   0,  64,  64},
    [INTERPRETER_THREADS] =  {   8,   8,  16,  72,  72,  72},
    [THREAD_NEXT] =          {   8,   8,   8,   8, 168, 192},
    [THREAD_ID] =            { 176, 176, 152, 136, 192, 216},
    [THREAD_FRAME] =         {  24,  24,  56,  56, 184, 208},
    [CFRAME_FRAME] =         {   0,   0,   8,   0,   0,   0},
    [CFRAME_CALLER] =        {   0,   0,  16,   8,   0,   0},
    [FRAME_CALLER] =         {  24,  24,  48,   8, 232, 256},
    [FRAME_CODE] =           {  32,  32,  32,   0, 240, 264},
    [FRAME_INSTRUCTION] =    { 104,  96,  56,  56, 248, 272},
    [FRAME_EDGE] =           {   0,   0,  68,  70, 264, 288},
    [FRAME_COPY] =           {   0,   0,   0,   0,   0, 304},
    [OBJECT_TYPE] =          {   8,   8,   8,   8, 360, 408},
    [CODE_FILE] =            { 104, 104, 112, 112, 280, 320},
    [CODE_NAME] =            { 112, 112, 128, 128, 296, 336},
    [CODE_LINES] =           { 120, 120, 136, 136, 304, 344},
    [CODE_FIRST_LINE] =      {  40,  40,  72,  68, 312, 352},
    [CODE_BYTECODES] =       {   0,   0, 184, 192, 344, 384},
    [CODE_COPIES] =          {   0,   0,   0,   0,   0, 392},
    [BYTES_DATA] =           {  32,  32,  32,  32, 528, 608},
    [STRING_STATE] =         {  32,  32,  32,  32, 544, 624},
    [STRING_ASCII] =         {  48,  48,  48,  40, 560, 640},
    /* clang-format on */
};

int python_version(struct module *module)
{
    if (!module_export(module, "_PyEval_EvalFrameDefault", NULL))
        return 0;
    uint32_t version = 0;
    uint64_t address = module_export(module, "Py_Version", NULL);
    if (address && module_read(module, address, &version, sizeof version))
        return (int)(version >> 16 & 0xff);
    /* Before 3.11 only the functions that each version added tell them apart. */
    if (module_export(module, "PyGC_Enable", NULL))
        return 10;
    return module_export(module, "PyCMethod_New", NULL) ? 9 : PYTHON_OLDEST - 1;
}

bool python_layout_init(struct python_layout *layout, int minor,
                        const uint64_t table[PYTHON_TABLE_WORDS])
{
    bool tabled = minor >= FIRST_WITH_TABLE;
    if (minor < PYTHON_OLDEST || minor > PYTHON_NEWEST)
        return false;
    /* The table changes until a version's first release candidate. */
    if (tabled && (memcmp(table, "xdebugpy", 8) != 0 || (table[TABLE_VERSION] >> 4 & 0xf) < 0xc))
        return false;
    layout->minor = minor;
    layout->kind_shift = minor >= 14 && table[TABLE_FREE_THREADED] ? 8 : 2;
    for (int field = 0; field < PYTHON_FIELDS; field++) {
        uint64_t offset = offsets[field][minor - PYTHON_OLDEST];
        if (tabled && offset)
            offset = table[offset / sizeof *table];
        if (offset > (field < THREAD_NEXT ? MAX_STATE_BYTES : PYTHON_OBJECT_BYTES - 16))
            return false;
        layout->at[field] = (uint32_t)offset;
    }
    if (minor >= 12)
        layout->at[CODE_VERSION] = layout->at[CODE_FIRST_LINE] + VERSION_AFTER_FIRST_LINE;
    layout->at[STRING_WIDE] = layout->at[STRING_ASCII] + (minor >= 12 ? 16 : 24);
    return python_extent(layout, THREAD_NEXT, STRING_WIDE) <= PYTHON_OBJECT_BYTES;
}

size_t python_extent(const struct python_layout *layout, enum python_field first,
                     enum python_field last)
{
    size_t extent = 0;
    for (unsigned field = first; field <= last; field++)
        extent = number_max(extent, layout->at[field] + sizeof(uint64_t));
    return extent;
}
