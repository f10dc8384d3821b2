#include "model/finding.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"

static const struct finding_rule rules[FINDING_KINDS] = {
#define FINDING(kind, id, severity, warns, effect, remedy)                                         \
    {id, FINDING_##severity, warns, effect, remedy},
#include "model/finding_rules.h"
#undef FINDING
};

static bool muted;

struct finding *findings_newest(struct findings *findings, enum finding_kind kind)
{
    return findings->newest[kind] ? &findings->list.items[findings->newest[kind] - 1] : NULL;
}

void findings_add(struct findings *findings, enum finding_kind kind, const char *path,
                  uint64_t offset, const char *format, ...)
{
    struct finding *same = findings_newest(findings, kind);
    if (same && strcmp(same->path, path) == 0) {
        same->count++;
        return;
    }
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    *vec_push(&findings->list) =
        (struct finding){&rules[kind], xstrdup(path), offset, xstrdup(message), 1};
    findings->newest[kind] = findings->list.count;
}

size_t findings_count(const struct findings *findings, enum finding_severity severity)
{
    size_t count = 0;
    for (size_t i = 0; i < findings->list.count; i++)
        count += findings->list.items[i].rule->severity == severity;
    return count;
}

void findings_mute(bool mute)
{
    muted = mute;
}

void findings_warn(const struct findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        const struct finding *finding = &findings->list.items[i];
        if (muted || !finding->rule->warns)
            continue;
        char place[40] = "", more[48] = "";
        if (finding->offset != FINDING_NO_OFFSET)
            snprintf(place, sizeof place, ", offset %" PRIu64, finding->offset);
        if (finding->count > 1)
            snprintf(more, sizeof more, " (the first of %" PRIu64 ")", finding->count);
        message_warn("%s%s: %s%s. %s", finding->path, place, finding->message, more,
                     finding->rule->remedy);
    }
}

void findings_free(struct findings *findings)
{
    for (size_t i = 0; i < findings->list.count; i++) {
        free(findings->list.items[i].path);
        free(findings->list.items[i].message);
    }
    for (size_t i = 0; i < findings->files.count; i++)
        free(findings->files.items[i]);
    free(findings->list.items);
    free(findings->files.items);
    *findings = (struct findings){0};
}
