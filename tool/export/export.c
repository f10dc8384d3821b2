#include "export/export.h"

#include <string.h>

const struct export_format export_formats[] = {
    {"html", {".html", ".htm"}, EXPORT_LINES, .write_page = export_html},
    {"pprof", {".pprof", ".pb.gz"}, EXPORT_LINES | EXPORT_BINARY, .write_profile = export_pprof},
    {"firefox", {".firefox.json"}, EXPORT_CHANGES, .write_profile = export_firefox},
    {"speedscope", {".speedscope.json"}, .write_profile = export_speedscope},
    {"folded", {".folded", ".collapsed"}, .write_profile = export_folded},
    {"perfmap", {".map"}, .write_code = export_perfmap},
};

static bool ends_with(const char *text, const char *ending)
{
    size_t length = strlen(text), wanted = strlen(ending);
    return length >= wanted && strcasecmp(text + length - wanted, ending) == 0;
}

const struct export_format *export_format_for(const char *path)
{
    for (size_t i = 0; i < EXPORT_FORMATS; i++)
        for (const char *const *ending = export_formats[i].endings; *ending; ending++)
            if (ends_with(path, *ending))
                return &export_formats[i];
    return NULL;
}
