// A Node addon that passes V8's code events to one scope, which all threads share.
//
// V8 holds a lock while it calls the handler, and takes it again to announce moves. So the handler
// must not start a collection, which rules out reading any JavaScript string there.
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <deque>
#include <exception>
#include <string>
#include <vector>

#include <node.h>

#include <jitscope.h>

#include "names.hpp"

namespace
{

using v8::JitCodeEvent;

// V8 does not say when an eval is dead, so each thread keeps only its latest ones.
constexpr size_t MAX_SOURCES = 1024;
constexpr size_t MAX_SOURCE_BYTES = size_t{16} << 20;

struct Position {
    size_t code_offset;
    int script_offset;
};

struct Source {
    int script;
    size_t size;
};

// Node runs each isolate on a thread of its own. Only moves are announced on other threads.
struct Thread {
    bool started = false;
    bool replaying = false;
    unsigned worker = 0; // 0 for the main thread
    jitscope_notes *notes = nullptr;
    std::vector<Position> positions; // these come just before the code that they describe
    const void *positions_code = nullptr;
    int newest_eval = 0;
    std::deque<Source> sources;
    size_t source_bytes = 0;
};

thread_local Thread thread;

// Never closed, since workers may compile until the process is gone.
jitscope *scope;

int open_scope()
{
    jitscope_opts opts{};
    opts.size = sizeof opts;
    opts.name = "node";
    return jitscope_open(&opts, &scope);
}

// ---- The text of evals ----

// Each isolate numbers its scripts from 1.
std::string eval_name(int script)
{
    std::string worker = thread.worker ? " of worker " + std::to_string(thread.worker) : "";
    return "[eval " + std::to_string(script) + worker + "]";
}

void forget_oldest_source()
{
    Source oldest = thread.sources.front();
    jitscope_add_source(scope, eval_name(oldest.script).c_str(), nullptr, 0);
    thread.source_bytes -= oldest.size;
    thread.sources.pop_front();
}

void add_running_source(v8::Isolate *isolate, void *)
try {
    if (!thread.started)
        return;
    v8::HandleScope handles(isolate);
    v8::Local<v8::StackTrace> stack = v8::StackTrace::CurrentStackTrace(isolate, 1);
    if (stack->GetFrameCount() == 0)
        return;
    v8::Local<v8::StackFrame> frame = stack->GetFrame(isolate, 0);
    if (frame->GetScriptId() != thread.newest_eval)
        return;
    v8::String::Utf8Value text(isolate, frame->GetScriptSource());
    Source source{thread.newest_eval, static_cast<size_t>(text.length())};
    if (!*text || source.size > MAX_SOURCE_BYTES)
        return;
    while (thread.sources.size() >= MAX_SOURCES ||
           thread.source_bytes + source.size > MAX_SOURCE_BYTES)
        forget_oldest_source();
    thread.sources.push_back(source);
    thread.source_bytes += source.size;
    jitscope_add_source(scope, eval_name(source.script).c_str(), *text, source.size);
} catch (const std::exception &) {
    return; // out of memory: the eval goes without its text
}

int script_name_length(v8::Local<v8::UnboundScript> script)
{
    v8::Local<v8::Value> name = script->GetScriptName();
    return !name.IsEmpty() && name->IsString() ? name.As<v8::String>()->Length() : 0;
}

// Only a stack frame gives a script's text. An eval runs as soon as it has bytecode, and V8 serves
// interrupts on entry to a function, so the interrupt finds it at the top of the stack.
void watch_for_eval(const JitCodeEvent &event)
{
    if (thread.replaying || event.script.IsEmpty() || !(jitscope_wants(scope) & JITSCOPE_LINES))
        return;
    v8::HandleScope handles(event.isolate);
    int script = event.script->GetId();
    if (script > thread.newest_eval && script_name_length(event.script) == 0) {
        thread.newest_eval = script;
        event.isolate->RequestInterrupt(add_running_source, nullptr);
    }
}

// ---- Code ----

// V8 has already built the script's table of lines, to name the code, so nothing is allocated.
void note_lines(const JitCodeEvent &event, const jitscope_code &code)
{
    jitscope_notes_line(thread.notes, 0, code.file, code.line, code.column);
    for (const Position &position : thread.positions) {
        int line = event.script->GetLineNumber(position.script_offset);
        int column = -1;
#if V8_MAJOR_VERSION >= 11
        column = event.script->GetColumnNumber(position.script_offset);
#endif
        if (line >= 0 && position.code_offset < code.length)
            jitscope_notes_line(thread.notes, position.code_offset, code.file,
                                static_cast<uint32_t>(line + 1), static_cast<uint32_t>(column + 1));
    }
}

// V8 keeps a frame pointer, but does not say where the prologue is.
void note_frame()
{
#if defined(__x86_64__)
    jitscope_notes_frame(thread.notes, 0, JITSCOPE_X64_RBP, 16);
    jitscope_notes_saved(thread.notes, 0, JITSCOPE_X64_RBP, -16);
#elif defined(__aarch64__)
    jitscope_notes_frame(thread.notes, 0, JITSCOPE_A64_FP, 16);
    jitscope_notes_saved(thread.notes, 0, JITSCOPE_A64_FP, -16);
    jitscope_notes_saved(thread.notes, 0, JITSCOPE_A64_LR, -8);
#endif
}

// A replay lists builtins again for each worker, and under the names of functions that use them.
bool is_known_builtin(const JitCodeEvent &event)
{
    jitscope_hit hit{};
    hit.size = sizeof hit;
    return jitscope_lookup(scope, event.code_start, &hit) == 0 &&
           hit.start == reinterpret_cast<uintptr_t>(event.code_start) &&
           hit.length == event.code_len &&
           (hit.kind == JITSCOPE_KIND_STUB || hit.kind == JITSCOPE_KIND_INTERPRETER);
}

names::Parts split_name(const JitCodeEvent &event)
{
    std::string_view text(event.name.str, event.name.len);
    if (event.code_type == JitCodeEvent::WASM_CODE)
        return names::of_wasm(text);
    if (event.script.IsEmpty())
        return names::of_other(text);
    return names::of_function(text, script_name_length(event.script));
}

void add_code(const JitCodeEvent &event)
{
    if (event.code_len == 0 || (thread.replaying && is_known_builtin(event)))
        return;
    v8::HandleScope handles(event.isolate);
    names::Parts parts = split_name(event);
    std::string name(parts.name);
    std::string file = names::path_of(parts.script);
    if (parts.line > 0 && file.empty())
        file = eval_name(event.script->GetId());

    jitscope_code code{};
    code.size = sizeof code;
    code.start = reinterpret_cast<uintptr_t>(event.code_start);
    code.length = event.code_len;
    code.name = name.c_str();
    code.tier = parts.tier;
    code.kind = parts.kind;
    code.file = file.empty() ? nullptr : file.c_str();
    code.line = parts.line;
    code.column = parts.column;
    code.notes = thread.notes;

    jitscope_notes_reset(thread.notes);
    note_frame();
    if (code.file && thread.positions_code == event.code_start && !thread.positions.empty())
        note_lines(event, code);
    thread.positions_code = nullptr;
    jitscope_add_code(scope, &code);
}

void on_event(const JitCodeEvent *event)
try {
    if (event->code_type == JitCodeEvent::BYTE_CODE) {
        if (event->type == JitCodeEvent::CODE_ADDED)
            watch_for_eval(*event);
        return;
    }
    switch (event->type) {
    case JitCodeEvent::CODE_ADDED:
        add_code(*event);
        break;
    case JitCodeEvent::CODE_MOVED:
        jitscope_move(scope, event->code_start, event->new_code_start, event->code_len);
        break;
    case JitCodeEvent::CODE_REMOVED:
        jitscope_remove(scope, event->code_start, event->code_len);
        break;
    case JitCodeEvent::CODE_START_LINE_INFO_RECORDING:
        thread.positions.clear();
        break;
    case JitCodeEvent::CODE_ADD_LINE_POS_INFO:
        if (jitscope_wants(scope) & JITSCOPE_LINES)
            thread.positions.push_back(
                {event->line_info.offset, static_cast<int>(event->line_info.pos)});
        break;
    case JitCodeEvent::CODE_END_LINE_INFO_RECORDING:
        thread.positions_code = event->code_start;
        break;
    }
} catch (const std::exception &) {
    return; // out of memory: this event is lost, and the program runs on
}

// ---- Threads ----

struct Range {
    void *start;
    size_t length;
};

// Where V8 is built to compress pointers, workers share this range.
std::atomic<void *> main_code_range;

Range code_range(v8::Isolate *isolate)
{
    Range range{};
    isolate->GetCodeRange(&range.start, &range.length);
    return range;
}

// A worker's code goes with its isolate.
void stop_worker(void *context)
{
    auto *isolate = static_cast<v8::Isolate *>(context);
    isolate->SetJitCodeEventHandler(v8::kJitCodeEventDefault, nullptr);
    Range range = code_range(isolate);
    if (range.length > 0 && range.start != main_code_range)
        jitscope_remove(scope, range.start, range.length);
    while (!thread.sources.empty())
        forget_oldest_source();
    jitscope_notes_free(thread.notes);
    thread.notes = nullptr;
    thread.started = false;
}

} // namespace

extern "C" NODE_MODULE_EXPORT void
NODE_MODULE_INITIALIZER(v8::Local<v8::Object>, v8::Local<v8::Value>, v8::Local<v8::Context>)
{
    static const int error = open_scope();
    static std::atomic<unsigned> workers;

    v8::Isolate *isolate = v8::Isolate::GetCurrent();
    if (error < 0) {
        isolate->ThrowError(v8::String::NewFromUtf8(isolate, strerror(-error)).ToLocalChecked());
        return;
    }
    if (thread.started)
        return;
    thread.started = true;
    thread.notes = jitscope_notes_new(scope);
    if (gettid() == getpid()) {
        main_code_range = code_range(isolate).start;
    } else {
        thread.worker = ++workers;
        node::AddEnvironmentCleanupHook(isolate, stop_worker, isolate);
    }
    thread.replaying = true;
    isolate->SetJitCodeEventHandler(v8::kJitCodeEventEnumExisting, on_event);
    thread.replaying = false;
}
