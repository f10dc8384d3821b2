/* Writes a jitdump of the code that samples met in one process, as a runtime's reader describes it.
 *
 * A frame that has no machine code, such as an interpreted one, gets a made-up address with a load
 * of two bytes there. Stacks then stay lists of addresses, which stock perf can name too. */
#ifndef TOOL_JITFILES_CODE_LOG_H
#define TOOL_JITFILES_CODE_LOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "jitscope.h"
#include "linux/memory.h"
#include "source/keeper.h"

/* Texts are UTF-8, and NULL means "". All tiers of a function, and its inlined copies, must agree
 * in name, file, line and column, since that is how a report merges them. */
struct logged_function {
    const char *symbol;      /* as the runtime's own dump would spell it */
    const char *name, *tier; /* with neither tier nor file, a report splits the symbol instead */
    const char *file;
    uint32_t line, column; /* where it is defined; 0 if unknown */
    enum jitscope_kind kind;
    struct script *script; /* from code_log_script; NULL if its text is the file's */
};

/* An inlined call. Calls count from 1, and call 0 is the code's own function. */
struct logged_call {
    uint32_t parent;               /* lower than its own number */
    struct logged_function callee; /* its tier and kind are not used */
    uint32_t line, column;         /* of the call, in the parent's file */
};

/* Holds from its offset until the next row's. */
struct logged_row {
    uint32_t offset, call;
    uint32_t line, column; /* in the file of the call's callee; a line of 0 is unknown */
};

struct logged_code {
    uint64_t start, length;
    struct logged_function function;
    const struct logged_call *calls;
    const struct logged_row *rows; /* sorted by offset */
    size_t call_count, row_count;
    /* Why lines are missing here and what to do, as a clause that follows "N samples have no
     * line: "; or NULL. A report counts the samples whose own address has no line. It
     * tells of them in every view if this has the word "approximate", for a doubtful function. */
    const char *no_line_reason;
    const char *const *row_files; /* if not NULL, each row's own file */
    uint64_t since;               /* when it was loaded, if that is learnt late; 0 for now */
};

/* A deoptimisation or the like. */
struct logged_event {
    enum jitscope_compiler_event_kind kind;
    uint32_t tid; /* 0 if unknown */
    uint64_t time;
    struct logged_function function; /* its symbol and kind are not used */
    struct source_place place;       /* where it happened, */
    struct script *script;           /* and that file's script, or NULL */
    const char *reason;
};

struct code_log;

/* Takes the next bytes of the dump. */
typedef void code_log_write_fn(void *context, const void *bytes, size_t size);

/* Code bytes are read from `memory`. With no `write`, as in a fuzzer, all is dropped. */
struct code_log *code_log_new(const struct memory *memory, code_log_write_fn *write, void *context);
void code_log_free(struct code_log *log);

/* From now on sources are stored, and places are logged as their source maps give them. */
void code_log_keep_sources(struct code_log *log, struct source_keeper *keeper);

/* Takes the text that a script has in the runtime. It may give NULL. The places in a script that
 * has a map need their columns. */
struct script *code_log_script(struct code_log *log, const char *name, const char *text,
                               size_t length);

/* What is logged from now on holds from this time, which never goes back. */
void code_log_set_time(struct code_log *log, uint64_t time);
uint64_t code_log_time(const struct code_log *log);

/* Writes what is pending. */
void code_log_flush(struct code_log *log);

/* Whether nothing has ever been logged. */
bool code_log_is_empty(const struct code_log *log);

/* Replaces what it overlaps. Rows and calls that break the rules above are dropped. */
void code_log_add(struct code_log *log, const struct logged_code *code);

/* The range no longer holds what was logged. */
void code_log_remove(struct code_log *log, uint64_t start, uint64_t length);
void code_log_remove_since(struct code_log *log, uint64_t start, uint64_t length, uint64_t time);

/* The made-up address of a line (or 0) of a function. It stays valid for good, so it may be kept.
 * `no_line_reason` is as above. */
uint64_t code_log_position(struct code_log *log, const struct logged_function *function,
                           uint32_t line, const char *no_line_reason);

/* The same for a place in a script that may have a source map. */
uint64_t code_log_place(struct code_log *log, const struct logged_function *function, uint32_t line,
                        uint32_t column, const char *no_line_reason);

void code_log_event(struct code_log *log, const struct logged_event *event);

/* The text of a source that has no file, such as an `eval`'s. */
void code_log_source(struct code_log *log, const char *name, const char *text, size_t length);

#endif
