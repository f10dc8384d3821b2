// usage: thrower SCENE [ARGUMENT...]
// Throws C++ exceptions through generated code. A frame that no unwinder finds ends the process.
#include <algorithm>
#include <atomic>
#include <cxxabi.h>
#include <numeric>
#include <random>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#include "../toy_code.h"

extern "C" void __gxx_personality_v0();
extern "C" void __register_frame(const void *fde);

namespace
{

void thrower(const toy_link *)
{
    throw 42;
}

void throw_through(const std::vector<const void *> &functions)
{
    std::vector<toy_link> chain;
    chain.reserve(functions.size() + 1);
    for (const void *code : functions)
        chain.push_back(toy_link_to(code));
    chain.push_back({thrower});
    int caught = 0;
    try {
        toy_run(chain.data());
    } catch (int value) {
        caught = value;
    }
    TOY_CHECK(caught == 42);
}

struct Jit {
    jitscope *scope = nullptr;
    jitscope_notes *notes = nullptr;
    uint32_t compiled = 0;

    Jit()
    {
        TOY_CHECK(jitscope_open(nullptr, &scope) == 0);
        notes = jitscope_notes_new(scope);
    }

    ~Jit()
    {
        jitscope_notes_free(notes);
        TOY_CHECK(jitscope_close(scope) == 0);
    }

    // No two functions in a row have the same frame.
    const void *add(unsigned char *at)
    {
        compiled++;
        toy_add(scope,
                compiled % 5 ? toy_bare(notes, at, "f", compiled, 0) : toy_framed(notes, at, "f"));
        return at;
    }

    void remove(const void *code) const
    {
        TOY_CHECK(jitscope_remove(scope, code, 0) == 0);
    }
};

// Upwards, downwards, and shuffled twice, the second time over code that is still there.
void orders(size_t stride)
{
    const size_t count = 1500;
    unsigned char *arena = toy_map(count * stride);
    std::vector<size_t> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::mt19937 random(1);
    Jit jit;
    for (int round = 0; round < 4; round++) {
        std::vector<const void *> live;
        for (size_t slot : order) {
            live.push_back(jit.add(arena + slot * stride));
            if (live.size() % 7 == 0)
                throw_through({live.back(), live[random() % live.size()]});
        }
        throw_through(live);
        std::shuffle(live.begin(), live.end(), random);
        for (; round != 2 && !live.empty(); live.pop_back()) {
            if (live.size() % 7 == 0)
                throw_through({live[random() % live.size()]});
            jit.remove(live.back());
        }
        std::reverse(order.begin(), order.end());
        if (round > 0)
            std::shuffle(order.begin(), order.end(), random);
    }
}

// All functions slide up by one slot, so each lands on its neighbour.
void moves()
{
    const size_t count = 200, size = count * TOY_SLOT;
    unsigned char *arena = toy_map(size + TOY_SLOT);
    Jit jit;
    std::vector<const void *> moved;
    for (size_t i = 0; i < count; i++) {
        jit.add(arena + i * TOY_SLOT);
        moved.push_back(arena + (i + 1) * TOY_SLOT);
    }
    throw_through({arena});
    memmove(arena + TOY_SLOT, arena, size);
    __builtin___clear_cache((char *)arena, (char *)arena + size + TOY_SLOT);
    TOY_CHECK(jitscope_move(jit.scope, arena, arena + TOY_SLOT, size) == 0);
    throw_through(moved);
}

// Every fourth slot stays, and other threads throw through those while the rest come and go.
void threads(size_t changes)
{
    const size_t count = 1200;
    unsigned char *arena = toy_map(count * TOY_SLOT);
    Jit jit;
    std::vector<const void *> lasting;
    for (size_t slot = 0; slot < count; slot += 4)
        lasting.push_back(jit.add(arena + slot * TOY_SLOT));

    std::atomic<bool> done{false};
    std::atomic<size_t> thrown{0};
    auto keep_throwing = [&](unsigned seed) {
        for (std::mt19937 random(seed); !done; thrown++)
            throw_through({lasting[random() % lasting.size()], lasting[random() % lasting.size()]});
    };
    std::thread first(keep_throwing, 1), second(keep_throwing, 2);
    std::mt19937 random(3);
    for (size_t i = 0; i < changes || thrown < changes / 10; i++) {
        unsigned char *at = arena + (random() % (count / 4) * 4 + 1 + random() % 3) * TOY_SLOT;
        if (random() % 2)
            jit.add(at);
        else
            jit.remove(at);
    }
    done = true;
    first.join();
    second.join();
}

// The second JIT fills the gaps between the functions of the first, and closes first.
void two_scopes()
{
    const size_t count = 300;
    unsigned char *arena = toy_map(2 * count * TOY_SLOT);
    Jit outer;
    std::vector<const void *> all;
    for (size_t i = 0; i < count; i++)
        all.push_back(outer.add(arena + 2 * i * TOY_SLOT));
    {
        Jit inner;
        for (size_t i = 0; i < count; i++) {
            all.push_back(inner.add(arena + (2 * i + 1) * TOY_SLOT));
            throw_through({all.back(), all[count - 1], outer.add(arena + 2 * i * TOY_SLOT)});
        }
        throw_through(all);
    }
    all.resize(count);
    throw_through(all);
}

void forked()
{
    unsigned char *arena = toy_map(2 * TOY_SLOT);
    Jit jit;
    const void *inherited = jit.add(arena);
    pid_t child = fork();
    throw_through({inherited});
    throw_through({inherited, jit.add(arena + TOY_SLOT)});
    int status = 0;
    TOY_CHECK(child == 0 || (waitpid(child, &status, 0) == child && status == 0));
}

// Registers one FDE for a whole block of functions that keep a frame pointer, as Luau does.
void register_block(const unsigned char *block, uint64_t length)
{
#ifdef __aarch64__
    const uint8_t frame = JITSCOPE_A64_FP, link = JITSCOPE_A64_LR;
#else
    const uint8_t frame = JITSCOPE_X64_RBP, link = 16;
#endif
    static struct {
        uint32_t cie[2] = {12, 0};
        uint8_t cie_body[8] = {1, 0, 1, 0x78, link};
        uint32_t fde[2] = {28, 20};
        const unsigned char *start = nullptr;
        uint64_t length = 0;
        uint8_t rules[8] = {0x0c, frame, 16, 0x80 | frame, 2, 0x80 | link, 1};
        uint32_t end = 0;
    } table;
    table.start = block;
    table.length = length;
    __register_frame(table.fde);
}

// The host's table covers a function that it describes, and above that a stub that it only names.
// It is registered before or after the first report, and perhaps after much other code.
void own_table(bool is_late, size_t earlier)
{
    const size_t block_size = 4096;
    unsigned char *arena = toy_map(earlier * TOY_SLOT + block_size);
    unsigned char *block = arena + earlier * TOY_SLOT, *stub = block + 2 * TOY_SLOT;
    Jit jit;
    for (size_t i = 0; i < earlier; i++)
        jit.add(arena + i * TOY_SLOT);
    if (!is_late)
        register_block(block, block_size);
    toy_add(jit.scope, toy_framed(jit.notes, block + TOY_SLOT, "described"));
    if (is_late)
        register_block(block, block_size);
    toy_add(jit.scope, toy_framed(nullptr, stub, "named"));
    for (int round = 0; round < 2; round++) // libgcc's first search takes another path
        throw_through({block + TOY_SLOT, stub});
    jit.remove(block + TOY_SLOT);
    TOY_CHECK(jitscope_flush(jit.scope) == 0);
}

[[gnu::noinline]] int catches(const toy_link *chain)
{
    try {
        toy_run(chain);
    } catch (int value) {
        return value;
    }
    return 0;
}

// Frame notes for code of the program itself must not hide its handlers.
void native()
{
    Jit jit;
    jitscope_code code = toy_framed(jit.notes, toy_map(TOY_SLOT), "ahead of time");
    code.start = reinterpret_cast<uintptr_t>(catches);
    code.length = TOY_SLOT;
    const toy_link chain[] = {toy_add(jit.scope, code), {thrower}};
    TOY_CHECK(catches(chain + 1) == 42);
    jit.remove(reinterpret_cast<const void *>(catches));
    throw_through({jit.add(toy_map(TOY_SLOT))});
}

// The host depends on the output, and asks for it although JITSCOPE has.
void asks_too()
{
    Jit jit;
    const void *function = jit.add(toy_map(TOY_SLOT));
    TOY_CHECK(jitscope_output_open(jit.scope, "unwind") == 0);
    TOY_CHECK(jitscope_output_open(jit.scope, "unwind") == -EEXIST);
    throw_through({function});
}

// The words are a flat file of module.ll, the offsets of its personality's slot and its .eh_frame,
// the size of that, and then the offset and size of `catches` and of `passes`.
void module(char **words)
{
    auto number = [&](int index) { return strtoul(words[index], nullptr, 0); };
    unsigned char *base = toy_map(1 << 20);
    FILE *file = fopen(words[0], "rb");
    TOY_CHECK(file && fread(base, 1, 1 << 20, file) > 0 && fclose(file) == 0);
    void (*personality)() = __gxx_personality_v0;
    memcpy(base + number(1), &personality, sizeof personality);

    Jit jit;
    for (int word : {4, 6}) {
        toy function = {base + number(word), number(word + 1), nullptr};
        jitscope_code code = toy_describe(&function, "from LLVM");
        code.eh_frame = base + number(2);
        code.eh_frame_size = static_cast<uint32_t>(number(3));
        toy_add(jit.scope, code);
    }
    memset(base + number(2), 0xff, number(3)); // it has been copied

    const toy_link chain[] = {toy_link_to(base + number(6)), {thrower}};
    using Catches = int (*)(const toy_link *, void *(*)(void *), void (*)());
    auto catches = reinterpret_cast<Catches>(base + number(4));
    TOY_CHECK(catches(chain, abi::__cxa_begin_catch, abi::__cxa_end_catch) == 42);
    throw_through({base + number(6)});
}

} // namespace

int main(int, char **argv)
{
    std::string scene = argv[1];
    if (scene == "orders")
        orders(strtoul(argv[2], nullptr, 10));
    else if (scene == "moves")
        moves();
    else if (scene == "threads")
        threads(strtoul(argv[2], nullptr, 10));
    else if (scene == "two-scopes")
        two_scopes();
    else if (scene == "fork")
        forked();
    else if (scene == "own-table")
        own_table(std::string(argv[2]) == "late", strtoul(argv[3], nullptr, 10));
    else if (scene == "native")
        native();
    else if (scene == "asks-too")
        asks_too();
    else if (scene == "module")
        module(argv + 2);
    else
        return 2;
    return 0;
}
