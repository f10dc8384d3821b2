/* What can be wrong with a dump, a map or a recording. Readers collect findings; `lint` shows them
 * all, and other commands warn of those that lost data. */
#ifndef TOOL_MODEL_FINDING_H
#define TOOL_MODEL_FINDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/memory.h"

#define FINDING_NO_OFFSET UINT64_MAX

enum finding_severity {
    FINDING_ERROR,   /* perf or samply loses or misnames code */
    FINDING_WARNING, /* some detail is lost, or only some versions are affected */
    FINDING_NOTE     /* a limit of the format, which its writer cannot always avoid */
};

enum finding_kind {
#define FINDING(kind, id, severity, warns, effect, remedy) FINDING_##kind,
#include "model/finding_rules.h"
#undef FINDING
    FINDING_KINDS
};

struct finding_rule {
    const char *id;
    enum finding_severity severity;
    bool warns; /* every command that reads the file mentions it */
    const char *effect, *remedy;
};

/* The first case of its kind in a file, and the number of all. */
struct finding {
    const struct finding_rule *rule;
    char *path;
    uint64_t offset;
    char *message;
    uint64_t count;
};

/* Zero is empty. */
struct findings {
    VEC(struct finding) list;
    VEC(char *) files;            /* a line on what each checked file holds */
    size_t newest[FINDING_KINDS]; /* one more than its place in the list; 0 if there is none */
};

void findings_add(struct findings *findings, enum finding_kind kind, const char *path,
                  uint64_t offset, const char *format, ...) __attribute__((format(printf, 5, 6)));

/* The newest finding of that kind, or NULL. */
struct finding *findings_newest(struct findings *findings, enum finding_kind kind);

size_t findings_count(const struct findings *findings, enum finding_severity severity);

/* Prints those whose rule warns, unless all such printing is muted. */
void findings_warn(const struct findings *findings);
void findings_mute(bool mute);

void findings_free(struct findings *findings);

#endif
