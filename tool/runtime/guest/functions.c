#include "runtime/guest/functions.h"

#include <stdlib.h>

enum {
    MOST_BYTES = 64 << 20,
    MOST_BYTES_A_STACK = 4 << 20 /* its thread is waiting; the next stop reads on */
};

void guest_functions_free(struct guest_functions *functions)
{
    for (size_t i = 0; i < functions->all.count; i++)
        free(functions->all.items[i].record);
    free(functions->all.items);
    number_map_free(&functions->places);
    *functions = (struct guest_functions){0};
}

void guest_functions_begin(struct guest_functions *functions)
{
    if (functions->bytes > MOST_BYTES)
        guest_functions_free(functions);
    functions->bytes_before_stack = functions->bytes;
}

static bool has_sound_sizes(const struct jscope_guest_record *head)
{
    return head->line_count <= JITSCOPE_MAX_NOTES && head->name_size - 1 <= JITSCOPE_MAX_NAME &&
           head->file_size - 1 <= JITSCOPE_MAX_NAME;
}

static struct jscope_guest_record *copy_record(const struct memory *memory, uint64_t address,
                                               size_t size, uint64_t id)
{
    struct jscope_guest_record *record = memory_copy(memory, address, size);
    if (record && record->id == id && has_sound_sizes(record) &&
        jscope_guest_record_size(record) == size &&
        jscope_guest_record_check(record) == record->check &&
        !jscope_guest_name(record)[record->name_size - 1] &&
        !jscope_guest_file(record)[record->file_size - 1])
        return record;
    free(record);
    return NULL;
}

const struct jscope_guest_record *guest_functions_get(struct guest_functions *functions,
                                                      const struct memory *memory,
                                                      const struct jscope_live_guest *guest,
                                                      uint64_t id)
{
    /* Forks share these copies, and may have gone different ways. */
    uint64_t epoch = hash_word(hash_word(0, jscope_word_get(&guest->epoch)), (uint64_t)memory->pid);
    uint64_t place = number_map_get(&functions->places, id);
    if (place && functions->all.items[place - 1].epoch == epoch)
        return functions->all.items[place - 1].record;

    struct jscope_guest_record head;
    uint64_t address = guest_table_get(memory, &guest->functions, id);
    if (!address || !memory_read(memory, address, &head, sizeof head) || head.id != id ||
        !has_sound_sizes(&head))
        return NULL;
    if (!place) {
        *vec_push(&functions->all) = (struct guest_function){0};
        number_map_set(&functions->places, id, place = functions->all.count);
    }
    struct guest_function *function = &functions->all.items[place - 1];
    if (!function->record || function->record->check != head.check) {
        if (functions->bytes - functions->bytes_before_stack > MOST_BYTES_A_STACK)
            return NULL;
        size_t size = (size_t)jscope_guest_record_size(&head);
        free(function->record);
        function->record = copy_record(memory, address, size, id);
        functions->bytes += size;
    }
    function->epoch = epoch;
    return function->record;
}
