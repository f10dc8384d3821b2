/* The entries of the debug directory are in dotnet/runtime's docs/design/specs/PE-COFF.md. */
#include "runtime/dotnet/assembly.h"

#include <stdlib.h>
#include <zlib.h>

#include "base/path.h"
#include "runtime/dotnet/pe.h"

enum {
    DIRECTORY_CLI = 14,
    CLI_METADATA = 8,
    CLI_READY_TO_RUN = 64,
    ASSEMBLY_NAME = 7,
    DEBUG_CODE_VIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
    LARGEST_EMBEDDED_PDB = 64 << 20
};

struct assembly_pdb {
    struct input *file;
    uint8_t *inflated;
    struct metadata metadata;
    const char *missing; /* why, or NULL */
};

/* What an address and a size, at this offset of the CLI header, point to. */
static struct bytes cli_part(const struct input *image, unsigned offset)
{
    struct bytes header = pe_directory(image, DIRECTORY_CLI);
    return bytes_part(pe_bytes_at(image, bytes_u32_at(header, offset)), 0,
                      bytes_u32_at(header, offset + 4));
}

/* Takes the PDB's id, and gives the path that the compiler wrote it to. */
static struct bytes read_code_view(const struct input *image, uint8_t id[GUID_SIZE])
{
    struct bytes entry = pe_debug_data(image, DEBUG_CODE_VIEW);
    if (!bytes_accept(&entry, "RSDS", 4) || entry.size < GUID_SIZE)
        return BYTES_FAILED;
    memcpy(id, entry.data, GUID_SIZE);
    entry = bytes_from(entry, GUID_SIZE + 4);
    return bytes_text(&entry);
}

struct assembly *assembly_open(const struct file_opener *opener, const char *path)
{
    struct input *image = opener->open(opener, path);
    if (!image)
        return NULL;
    struct assembly *assembly = xcalloc(1, sizeof *assembly);
    assembly->image = image;
    const struct metadata *metadata = &assembly->metadata;
    metadata_open(&assembly->metadata, cli_part(image, CLI_METADATA));
    struct bytes name =
        metadata_text(metadata, metadata_value(metadata, TABLE_ASSEMBLY, 1, ASSEMBLY_NAME));
    if (name.size == 0) {
        assembly_close(assembly);
        return NULL;
    }
    assembly->path = xstrdup(path);
    assembly->name = xstrndup((const char *)name.data, name.size);
    assembly->precompiled = precompiled_open(image, cli_part(image, CLI_READY_TO_RUN));
    read_code_view(image, assembly->pdb_id);
    return assembly;
}

void assembly_close(struct assembly *assembly)
{
    if (!assembly)
        return;
    if (assembly->pdb) {
        input_close(assembly->pdb->file);
        free(assembly->pdb->inflated);
    }
    input_close(assembly->image);
    number_map_free(&assembly->tokens);
    free(assembly->pdb);
    free(assembly->path);
    free(assembly->name);
    free(assembly);
}

uint32_t assembly_token_at(struct assembly *assembly, uint64_t address)
{
    if (assembly->tokens.items.count == 0) {
        assembly->tokens = precompiled_tokens(&assembly->precompiled,
                                              assembly->metadata.tables[TABLE_METHOD].count);
        number_map_set(&assembly->tokens, UINT64_MAX, 1); /* so that it is not read again */
    }
    return (uint32_t)number_map_get(&assembly->tokens, address);
}

/* ---- The PDB ---- */

static bool accept_pdb(struct assembly *assembly, const uint8_t *data, size_t size)
{
    struct assembly_pdb *pdb = assembly->pdb;
    if (!metadata_open(&pdb->metadata, (struct bytes){data, size, false}))
        pdb->missing = "their .NET assembly's PDB is damaged or not a portable one; build with "
                       "DebugType set to portable";
    else if (!bytes_equal(bytes_part(pdb->metadata.pdb, 0, GUID_SIZE), assembly->pdb_id, GUID_SIZE))
        pdb->missing = "their .NET assembly's PDB is of another build; put the right one beside it";
    else
        pdb->missing = NULL;
    return !pdb->missing;
}

static bool try_embedded(struct assembly *assembly)
{
    struct bytes packed = pe_debug_data(assembly->image, DEBUG_EMBEDDED_PDB);
    uint32_t size = bytes_accept(&packed, "MPDB", 4) ? bytes_u32(&packed) : 0;
    z_stream stream = {.next_in = (Bytef *)packed.data, .avail_in = (uInt)packed.size};
    if (size == 0 || size > LARGEST_EMBEDDED_PDB || inflateInit2(&stream, -MAX_WBITS) != Z_OK)
        return false;
    stream.next_out = assembly->pdb->inflated = xmalloc(size);
    stream.avail_out = size;
    bool is_whole = inflate(&stream, Z_FINISH) == Z_STREAM_END;
    inflateEnd(&stream);
    return accept_pdb(assembly, assembly->pdb->inflated, is_whole ? stream.total_out : 0);
}

/* Frees the path. */
static bool try_file(struct assembly *assembly, const struct file_opener *opener, char *path)
{
    input_close(assembly->pdb->file);
    const struct input *file = assembly->pdb->file = opener->open(opener, path);
    free(path);
    return file && accept_pdb(assembly, file->data, file->size);
}

static void find_pdb(struct assembly *assembly, const struct file_opener *opener)
{
    const char *path = assembly->path, *dot = strrchr(path_base_name(path), '.');
    int stem = (int)(dot ? (size_t)(dot - path) : strlen(path));
    if (try_embedded(assembly) || try_file(assembly, opener, xformat("%.*s.pdb", stem, path)))
        return;
    uint8_t id[GUID_SIZE];
    struct bytes built = read_code_view(assembly->image, id);
    if (built.size && built.data[0] == '/')
        try_file(assembly, opener, xstrndup((const char *)built.data, built.size));
}

const struct metadata *assembly_pdb(struct assembly *assembly, const struct file_opener *opener,
                                    const char **reason)
{
    if (!assembly->pdb) {
        assembly->pdb = xcalloc(1, sizeof *assembly->pdb);
        assembly->pdb->missing = "their .NET assembly has no PDB, beside it or embedded; the "
                                 "framework's own come with none";
        find_pdb(assembly, opener);
    }
    if (!assembly->pdb->missing)
        return &assembly->pdb->metadata;
    *reason = assembly->pdb->missing;
    return NULL;
}
