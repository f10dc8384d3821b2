/* A collector built on Intel's own header. It prints each event as a line of JSON. */
#include <jitprofiling.h>
#include <stdint.h>
#include <stdio.h>

static int print(const char *type, unsigned id, unsigned parent, const char *name, void *start,
                 unsigned size, const char *file, const LineNumberInfo *lines, unsigned count)
{
    printf("[\"%s\", %u, %u, \"%s\", %u, %u, \"%s\", [", type, id, parent, name,
           (unsigned)(uintptr_t)start, size, file ? file : "");
    for (unsigned i = 0; i < count; i++)
        printf("%s[%u, %u]", i ? ", " : "", lines[i].Offset, lines[i].LineNumber);
    printf("]]\n");
    return fflush(stdout) == 0;
}

unsigned Initialize(void)
{
    return iJIT_SAMPLING_ON;
}

int NotifyEvent(iJIT_JVM_EVENT type, void *data)
{
    const iJIT_Method_Load *load = data;
    const iJIT_Method_Inline_Load *call = data;
    switch (type) {
    case iJVM_EVENT_TYPE_METHOD_LOAD_FINISHED:
    case iJVM_EVENT_TYPE_METHOD_UNLOAD_START:
        return print(type == iJVM_EVENT_TYPE_METHOD_UNLOAD_START ? "unload" : "load",
                     load->method_id, 0, load->method_name, load->method_load_address,
                     load->method_size, load->source_file_name, load->line_number_table,
                     load->line_number_size);
    case iJVM_EVENT_TYPE_METHOD_INLINE_LOAD_FINISHED:
        return print("inline", call->method_id, call->parent_method_id, call->method_name,
                     call->method_load_address, call->method_size, call->source_file_name,
                     call->line_number_table, call->line_number_size);
    default:
        return print("other", type, 0, "", NULL, 0, NULL, NULL, 0);
    }
}
