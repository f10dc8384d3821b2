/* jitscope for C++17: handles that free themselves, string_view, and sizes filled in.
 * SPDX-License-Identifier: MIT
 *
 * jitscope.h is the reference. A method is the C call of the same name, with the same result, and
 * get() gives the C handle for any call that has no method. Nothing here throws or needs RTTI, and
 * an empty handle ignores every call. Destroy all other handles before their Scope.
 */
#ifndef JITSCOPE_HPP
#define JITSCOPE_HPP

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "jitscope.h"

/* `jitscope` itself is the name of a struct. */
namespace jitscope_cxx
{

/* A struct of the C header, zeroed and with its size set. */
template <class T> T sized() noexcept
{
    T value{};
    value.size = sizeof value;
    return value;
}

/* Borrowed text of any kind. As in C, it ends at its first NUL. */
class Text
{
  public:
    Text() noexcept = default;
    Text(const char *text) noexcept : data_(text)
    {
    }
    Text(const std::string &text) noexcept : data_(text.c_str())
    {
    }
    Text(std::string_view text) noexcept : data_(text.data()), length_(text.size())
    {
    }

    /* The text with a NUL, for the length of a call. Only a string_view is copied, and only a long
     * one to the heap; if that fails, the text is NULL. */
    class Terminated
    {
      public:
        explicit Terminated(Text text) noexcept : text_(text.data_)
        {
            if (!text_ || text.length_ == has_nul)
                return;
            char *copy = small_;
            if (text.length_ >= sizeof small_) {
                large_.reset(new (std::nothrow) char[text.length_ + 1]);
                copy = large_.get();
            }
            if (copy) {
                std::memcpy(copy, text_, text.length_);
                copy[text.length_] = '\0';
            }
            text_ = copy;
        }
        Terminated(const Terminated &) = delete;
        Terminated &operator=(const Terminated &) = delete;

        const char *get() const noexcept
        {
            return text_;
        }

      private:
        const char *text_;
        std::unique_ptr<char[]> large_;
        char small_[256];
    };

    Terminated c() const noexcept
    {
        return Terminated(*this);
    }

  private:
    static constexpr std::size_t has_nul = std::string_view::npos;
    const char *data_ = nullptr;
    std::size_t length_ = has_nul;
};

namespace detail
{

struct Free {
    void operator()(struct jitscope *scope) const noexcept
    {
        jitscope_close(scope);
    }
    void operator()(jitscope_notes *notes) const noexcept
    {
        jitscope_notes_free(notes);
    }
    void operator()(jitscope_counter *counter) const noexcept
    {
        jitscope_counter_release(counter);
    }
};

struct LeaveGuest {
    void operator()(struct jitscope *scope) const noexcept
    {
        jitscope_guest_thread(scope, nullptr);
    }
};

template <class T> class Handle
{
  public:
    Handle() noexcept = default;
    explicit Handle(T *owned) noexcept : owned_(owned)
    {
    }

    T *get() const noexcept
    {
        return owned_.get();
    }
    /* Gives up ownership. Do so with a scope that other threads may still use at exit. */
    T *release() noexcept
    {
        return owned_.release();
    }
    explicit operator bool() const noexcept
    {
        return owned_ != nullptr;
    }

  private:
    std::unique_ptr<T, Free> owned_;
};

} // namespace detail

/* Text is not even copied for a note that nobody wants. */
class Notes : public detail::Handle<jitscope_notes>
{
  public:
    using Handle::Handle;

    void reset() noexcept
    {
        jitscope_notes_reset(get());
    }
    void line(std::size_t offset, Text file, uint32_t number, uint32_t column = 0) noexcept
    {
        if (wants(JITSCOPE_LINES))
            jitscope_notes_line(get(), offset, file.c().get(), number, column);
    }
    uint32_t call(uint32_t parent, Text name, Text file, uint32_t number,
                  uint32_t column = 0) noexcept
    {
        if (!wants(JITSCOPE_LINES))
            return 0;
        return jitscope_notes_call(get(), parent, name.c().get(), file.c().get(), number, column);
    }
    void inlined(std::size_t offset, uint32_t call_number) noexcept
    {
        jitscope_notes_inlined(get(), offset, call_number);
    }
    void ir(std::size_t offset, Text text) noexcept
    {
        if (wants(JITSCOPE_IR))
            jitscope_notes_ir(get(), offset, text.c().get());
    }
    void op(std::size_t offset, uint32_t opcode, Text operands = {}) noexcept
    {
        if (wants(JITSCOPE_IR))
            jitscope_notes_op(get(), offset, opcode, operands.c().get());
    }
    void range(std::size_t offset, Text name) noexcept
    {
        jitscope_notes_range(get(), offset, name.c().get());
    }
    void frame(std::size_t offset, uint32_t reg, int32_t distance) noexcept
    {
        jitscope_notes_frame(get(), offset, reg, distance);
    }
    void saved(std::size_t offset, uint32_t reg, int32_t distance) noexcept
    {
        jitscope_notes_saved(get(), offset, reg, distance);
    }
    void prologue(std::size_t offset) noexcept
    {
        jitscope_notes_prologue(get(), offset);
    }
    void returns(std::size_t offset, std::size_t length) noexcept
    {
        jitscope_notes_return(get(), offset, length);
    }

  private:
    bool wants([[maybe_unused]] uint32_t mask) const noexcept
    {
#ifdef JITSCOPE_DISABLE
        return false;
#else
        return (jitscope_inline_wants(get()) & mask) != 0;
#endif
    }
};

/* A jitscope_code, with the commonest fields first: Code{start, length, "name", "tier"}. */
struct Code {
    const void *start = nullptr;
    std::size_t length = 0;
    Text name = {};
    Text tier = {};
    Text file = {};
    uint32_t line = 0;
    uint32_t column = 0;
    const Notes *notes = nullptr;
    jitscope_kind kind = JITSCOPE_KIND_FUNCTION;
    uint32_t flags = 0;
    uint32_t spare = 0;
    const void *bytes = nullptr;
    const void *eh_frame = nullptr;
    uint32_t eh_frame_size = 0;
    const void *eh_frame_address = nullptr;
    const void *part_of = nullptr;
    const void *notes_address = nullptr;
};

class Counter : public detail::Handle<jitscope_counter>
{
  public:
    using Handle::Handle;

    void add(int64_t amount = 1) const noexcept
    {
        jitscope_counter_add(get(), amount);
    }
    void set(int64_t value) const noexcept
    {
        jitscope_counter_set(get(), value);
    }
    void observe(int64_t value) const noexcept
    {
        jitscope_counter_observe(get(), value);
    }
    std::optional<jitscope_reading> read() const noexcept
    {
        auto reading = sized<jitscope_reading>();
        if (jitscope_counter_read(get(), &reading) < 0)
            return std::nullopt;
        return reading;
    }
};

/* Owns a callback, and unsubscribes it. It must not be destroyed from a callback of its scope. */
class Subscription
{
  public:
    explicit operator bool() const noexcept
    {
        return listener_ != nullptr;
    }

  private:
    friend class Scope;

    struct Listener {
        struct jitscope *scope = nullptr;
        virtual ~Listener() = default;
        virtual void hear(const jitscope_event &event) = 0;
    };
    template <class F> struct ListenerOf final : Listener {
        F callback;
        explicit ListenerOf(F &&given) : callback(std::move(given))
        {
        }
        void hear(const jitscope_event &event) override
        {
            callback(event);
        }
    };
    /* An exception ends the program here, since it would leave the scope locked. */
    static void tell(void *listener, const jitscope_event *event) noexcept
    {
        static_cast<Listener *>(listener)->hear(*event);
    }
    struct Free {
        void operator()(Listener *listener) const noexcept
        {
            if (jitscope_unsubscribe(listener->scope, tell, listener) != -EDEADLK)
                delete listener;
        }
    };

    std::unique_ptr<Listener, Free> listener_;
};

/* A jitscope_compiler_event. */
struct CompilerEvent {
    jitscope_compiler_event_kind kind = JITSCOPE_COMPILED;
    const void *address = nullptr;
    Text reason = {};
    Text name = {};
    Text tier = {};
    Text file = {};
    uint32_t line = 0;
    uint32_t column = 0;
    uint64_t duration = 0;
};

/* A jitscope_guest_function. */
struct GuestFunction {
    const void *id = nullptr;
    Text name = {};
    Text file = {};
    uint32_t line = 0;
    uint32_t column = 0;
    const void *start = nullptr;
    uint32_t length = 0;
    const jitscope_guest_line *lines = nullptr;
    uint32_t line_count = 0;
};

/* While it lasts, the thread that made it has a root. Destroy it on that thread. */
using GuestThread = std::unique_ptr<struct jitscope, detail::LeaveGuest>;

class Scope : public detail::Handle<struct jitscope>
{
  public:
    using Handle::Handle;

    /* On failure the scope is empty, and still safe to use. */
    static Scope open(const jitscope_opts &opts) noexcept
    {
        struct jitscope *scope = nullptr;
        jitscope_open(&opts, &scope);
        return Scope(scope);
    }
    static Scope open(Text name = {}, jitscope_detail kept = JITSCOPE_DETAIL_DEFAULT) noexcept
    {
        const auto c_name = name.c();
        auto opts = sized<jitscope_opts>();
        opts.name = c_name.get();
        opts.detail = kept;
        return open(opts);
    }
    int close() noexcept
    {
        return jitscope_close(release());
    }
    int flush() const noexcept
    {
        return jitscope_flush(get());
    }
    /* Whether any of the detail in the mask, such as JITSCOPE_IR, is wanted. */
    bool wants(uint32_t mask) const noexcept
    {
        return (jitscope_wants(get()) & mask) != 0;
    }
    int set_detail(jitscope_detail level) const noexcept
    {
        return jitscope_set_detail(get(), level);
    }
    int output_open(Text outputs) const noexcept
    {
        return jitscope_output_open(get(), outputs.c().get());
    }
    int output_close(Text name) const noexcept
    {
        return jitscope_output_close(get(), name.c().get());
    }

    int add(const void *start, std::size_t length, Text name) const noexcept
    {
        return jitscope_add(get(), start, length, name.c().get());
    }
    int add(const Code &code) const noexcept
    {
        return jitscope_add_code(get(), CodeInC(code).get());
    }
    uint32_t spare(const Code &code) const noexcept
    {
        return jitscope_spare(get(), CodeInC(code).get());
    }
    int patch(const void *start, std::size_t length) const noexcept
    {
        return jitscope_patch(get(), start, length);
    }
    int move(const void *from, const void *to, std::size_t length = 0) const noexcept
    {
        return jitscope_move(get(), from, to, length);
    }
    int remove(const void *start, std::size_t length = 0) const noexcept
    {
        return jitscope_remove(get(), start, length);
    }
    int add_source(Text name, std::string_view text) const noexcept
    {
        return jitscope_add_source(get(), name.c().get(), text.data(), text.size());
    }
    int add_event(const CompilerEvent &event) const noexcept
    {
        const auto name = event.name.c(), tier = event.tier.c();
        const auto reason = event.reason.c(), file = event.file.c();
        auto plain = sized<jitscope_compiler_event>();
        plain.kind = event.kind;
        plain.address = reinterpret_cast<uintptr_t>(event.address);
        plain.duration = event.duration;
        plain.name = name.get();
        plain.tier = tier.get();
        plain.reason = reason.get();
        plain.file = file.get();
        plain.line = event.line;
        plain.column = event.column;
        return jitscope_add_event(get(), &plain);
    }
    Notes notes() const noexcept
    {
        return Notes(jitscope_notes_new(get()));
    }

    /* Signal-safe. `frames`, if given, gets the inlined calls. */
    std::optional<jitscope_hit> lookup(const void *pc, jitscope_frame *frames = nullptr,
                                       std::size_t frame_capacity = 0) const noexcept
    {
        std::optional<jitscope_hit> hit(std::in_place);
        hit->size = sizeof *hit;
        hit->frames = frames;
        hit->frame_capacity = frame_capacity;
        if (jitscope_lookup(get(), pc, &*hit) < 0)
            hit.reset();
        return hit;
    }

    int guest_declare(jitscope_guest guest) const noexcept
    {
        guest.size = sizeof guest;
        return jitscope_guest_declare(get(), &guest);
    }
    [[nodiscard]] GuestThread guest_thread(const volatile void *root) const noexcept
    {
        return GuestThread(jitscope_guest_thread(get(), root) == 0 ? get() : nullptr);
    }
    int guest_add(const GuestFunction &function) const noexcept
    {
        const auto name = function.name.c(), file = function.file.c();
        auto plain = sized<jitscope_guest_function>();
        plain.line_count = function.line_count;
        plain.id = reinterpret_cast<uintptr_t>(function.id);
        plain.start = reinterpret_cast<uintptr_t>(function.start);
        plain.name = name.get();
        plain.file = file.get();
        plain.lines = function.lines;
        plain.length = function.length;
        plain.line = function.line;
        plain.column = function.column;
        return jitscope_guest_add(get(), &plain);
    }
    int guest_remove(const void *id) const noexcept
    {
        return jitscope_guest_remove(get(), reinterpret_cast<uintptr_t>(id));
    }
    int guest_stack(jitscope_frame *frames, std::size_t capacity) const noexcept
    {
        return jitscope_guest_stack(get(), frames, capacity);
    }

    /* `callback` takes a `const jitscope_event &`. On failure the result is empty. */
    template <class F>
    [[nodiscard]] Subscription subscribe(F callback, uint32_t replay = 0, uint32_t mask = 0) const
    {
        Subscription subscription;
        auto &listener = subscription.listener_;
        listener.reset(new (std::nothrow) Subscription::ListenerOf<F>(std::move(callback)));
        auto subscriber = sized<jitscope_subscriber>();
        subscriber.replay = replay;
        subscriber.wants = mask;
        subscriber.callback = Subscription::tell;
        subscriber.context = listener.get();
        if (listener && get() && jitscope_subscribe(get(), &subscriber) == 0)
            listener->scope = get();
        else
            listener.reset();
        return subscription;
    }

    /* On failure the result is empty, and the log says why. */
    [[nodiscard]] Counter counter(const jitscope_counter_opts &opts) const noexcept
    {
        jitscope_counter *made = nullptr;
        jitscope_counter_new(get(), &opts, &made);
        return Counter(made);
    }
    [[nodiscard]] Counter counter(Text name, jitscope_counter_kind kind = JITSCOPE_COUNTER_GAUGE,
                                  Text unit = {}) const noexcept
    {
        const auto c_name = name.c(), c_unit = unit.c();
        auto opts = sized<jitscope_counter_opts>();
        opts.kind = kind;
        opts.name = c_name.get();
        opts.unit = c_unit.get();
        return counter(opts);
    }

    int export_file(Text format, Text path) const noexcept
    {
        return jitscope_export_file(get(), format.c().get(), path.c().get());
    }

  private:
    struct CodeInC {
        Text::Terminated name, tier, file;
        jitscope_code plain = sized<jitscope_code>();

        explicit CodeInC(const Code &code) noexcept
            : name(code.name), tier(code.tier), file(code.file)
        {
            plain.flags = code.flags;
            plain.start = reinterpret_cast<uintptr_t>(code.start);
            plain.length = code.length;
            plain.bytes = code.bytes;
            plain.name = name.get();
            plain.tier = tier.get();
            plain.file = file.get();
            plain.notes = code.notes ? code.notes->get() : nullptr;
            plain.eh_frame = code.eh_frame;
            plain.eh_frame_size = code.eh_frame_size;
            plain.spare = code.spare;
            plain.line = code.line;
            plain.column = code.column;
            plain.kind = code.kind;
            plain.eh_frame_address = reinterpret_cast<uintptr_t>(code.eh_frame_address);
            plain.part_of = reinterpret_cast<uintptr_t>(code.part_of);
            plain.notes_address = reinterpret_cast<uintptr_t>(code.notes_address);
        }
        const jitscope_code *get() const noexcept
        {
            return &plain;
        }
    };
};

} // namespace jitscope_cxx

#endif
