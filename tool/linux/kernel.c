#include "linux/kernel.h"

#include <ctype.h>
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

size_t kernel_build_id(uint8_t *id, size_t room)
{
    uint8_t notes[4096];
    FILE *file = fopen("/sys/kernel/notes", "re");
    if (!file)
        return 0;
    size_t size = fread(notes, 1, sizeof notes, file);
    (void)fclose(file);

    Elf32_Nhdr note;
    for (size_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        size_t name = at + sizeof note, body = name + ((size_t)note.n_namesz + 3) / 4 * 4;
        at = body + ((size_t)note.n_descsz + 3) / 4 * 4;
        if (at <= size && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == 4 &&
            memcmp(notes + name, "GNU", 4) == 0 && note.n_descsz <= room) {
            memcpy(id, notes + body, note.n_descsz);
            return note.n_descsz;
        }
    }
    return 0;
}

cpu_numbers kernel_online_cpus(void)
{
    cpu_numbers cpus = {0};
    FILE *list = fopen("/sys/devices/system/cpu/online", "re");
    char text[4096], *next = list ? fgets(text, sizeof text, list) : NULL;
    while (next && isdigit((unsigned char)*next)) { /* such as 0-3,8 */
        long first = strtol(next, &next, 10);
        long last = *next == '-' ? strtol(next + 1, &next, 10) : first;
        for (long cpu = first; cpu <= last; cpu++)
            *vec_push(&cpus) = (int)cpu;
        next += *next == ',';
    }
    if (list)
        fclose(list);
    if (!cpus.count) /* a container without /sys */
        for (int cpu = 0; cpu < sysconf(_SC_NPROCESSORS_ONLN); cpu++)
            *vec_push(&cpus) = cpu;
    return cpus;
}
