#include "runtime/guest/interpreter.h"

#include <fcntl.h>
#include <stdlib.h>

#include "base/message.h"

enum {
    MOST_INTERPRETERS = 64,
    TRIES = 4 /* the record of its file's mapping may still be on its way */
};

struct search {
    struct guest_interpreters *interpreters;
    uint64_t address;
    const char *name;
};

static void note_name(void *context, const char *name, uint64_t address, uint64_t size)
{
    struct search *search = context;
    if (search->address - address < size)
        search->name = name;
}

static void note_part(void *context, const char *name, uint64_t address, uint64_t size)
{
    struct search *search = context;
    char next = name[strlen(search->name)];
    if (next == '\0' || next == '.')
        *vec_push(&search->interpreters->parts) = (struct guest_span){address, size};
}

static bool add_by_symbols(struct guest_interpreters *interpreters, struct module *module,
                           uint64_t address)
{
    struct search search = {interpreters, address, NULL};
    module_visit(module, false, "", note_name, &search);
    if (search.name)
        module_visit(module, false, search.name, note_part, &search);
    return search.name != NULL;
}

/* Even a stripped file has a sorted table of where its functions start. */
static bool add_by_unwinding_table(struct guest_interpreters *interpreters, struct module *module,
                                   uint64_t address)
{
    static const uint8_t usual_encodings[] = {1, 0x1b, 0x03, 0x3b};
    struct {
        uint8_t encodings[4];
        uint32_t eh_frame, count;
    } header;
    uint64_t size, table = module_section(module, ".eh_frame_hdr", &size);
    if (!table || !module_read(module, table, &header, sizeof header) ||
        memcmp(header.encodings, usual_encodings, sizeof usual_encodings) != 0)
        return false;
    uint64_t start = 0, end = module_section(module, ".text", &size);
    end += end ? size : 0;
    for (uint64_t low = 0, high = header.count; low < high;) {
        uint64_t middle = (low + high) / 2;
        int32_t offset;
        if (!module_read(module, table + sizeof header + 8 * middle, &offset, sizeof offset))
            return false;
        uint64_t function = table + (uint64_t)(int64_t)offset;
        if (function <= address) {
            start = function;
            low = middle + 1;
        } else {
            end = function;
            high = middle;
        }
    }
    if (start != address || end <= start)
        return false;
    *vec_push(&interpreters->parts) = (struct guest_span){start, end - start};
    return true;
}

static bool add_function(struct guest_interpreters *interpreters, struct reader_process *process,
                         uint64_t address)
{
    uint64_t offset;
    const char *path = process->file_at(process, address, &offset);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY) : -1;
    struct module *module = fd < 0 ? NULL : module_open(fd, path, address, offset);
    bool found = module && (add_by_symbols(interpreters, module, address) ||
                            add_by_unwinding_table(interpreters, module, address));
    module_close(module);
    return found;
}

void guest_interpreters_add(struct guest_interpreters *interpreters, struct reader_process *process,
                            const struct jitscope_guest *guest)
{
    uint64_t address = guest->interpreter, tries = number_map_get(&interpreters->tries, address);
    if (!address || tries == TRIES || interpreters->tries.items.count == MOST_INTERPRETERS)
        return;
    if (guest->interpreter_length)
        *vec_push(&interpreters->parts) = (struct guest_span){address, guest->interpreter_length};
    bool found = guest->interpreter_length || add_function(interpreters, process, address);
    number_map_set(&interpreters->tries, address, found ? TRIES : ++tries);
    if (tries == TRIES)
        message_warn("process %d: no native function starts at its guest's `interpreter`, so "
                     "guest frames are not placed among native ones; set `interpreter_length`",
                     process->pid);
}

bool guest_interpreters_hold(const struct guest_interpreters *interpreters, uint64_t address)
{
    for (size_t i = 0; i < interpreters->parts.count; i++)
        if (address - interpreters->parts.items[i].start < interpreters->parts.items[i].size)
            return true;
    return false;
}

void guest_interpreters_free(struct guest_interpreters *interpreters)
{
    free(interpreters->parts.items);
    number_map_free(&interpreters->tries);
}
