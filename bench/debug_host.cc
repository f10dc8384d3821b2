// usage: debug_host ours|each gdb|unwind COUNT run|wait|throw
// The workload of debug_bench.py: reports COUNT functions one by one, and then calls the last.
// "each" is the baseline, which registers the same tables as one object for each function.
#include <chrono>
#include <string>
#include <sys/prctl.h>
#include <unistd.h>

#include "../tests/programs/toy_code.h"

extern "C" {
#include "format/eh_write.h"
#include "format/elf_image.h"
#include "os/debugger.h"

uint32_t jscope_os_elf_machine(); // its header is not C++
void __register_frame(void *eh_frame);

__attribute__((noinline)) void leaf(const toy_link *)
{
    __asm__ volatile("");
}
}

namespace
{

const jscope_heap heap = {};

void register_image(void *, const jitscope_event *event)
{
    jscope_buf encoded = {&heap, nullptr, 0, 0, 0};
    jscope_unit_encode(&encoded, event->record);
    const auto *unit = reinterpret_cast<const jscope_unit *>(encoded.data);
    struct jscope_elf_plan plan;
    TOY_CHECK(jscope_elf_plan(&plan, &heap, &unit, 1) == 0);
    void *image = malloc(plan.size);
    jscope_elf_write(image, &plan, jscope_os_elf_machine());
    auto *entry = new jscope_debugger_entry{nullptr, nullptr, image, plan.size};
    jscope_debugger_link(entry);
    jscope_debugger_tell(entry, true);
    jscope_elf_plan_free(&plan);
    jscope_buf_free(&encoded);
}

void register_frame(void *, const jitscope_event *event)
{
    jscope_buf table = {&heap, nullptr, 0, 0, 0};
    jscope_eh_write(&table, event->record, JSCOPE_EH_UNWINDER);
    jscope_buf_put_u32(&table, 0);
    __register_frame(table.data);
}

void wait_for_debugger(const toy_link *)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    TOY_CHECK(write(STDOUT_FILENO, "ready\n", 6) == 6);
    (void)getchar();
}

void thrower(const toy_link *)
{
    throw 1;
}

__attribute__((noinline)) void native_link(const toy_link *rest)
{
    toy_run(rest);
    __asm__ volatile(""); // not a tail call
}

// The mean time of `count` exceptions through one frame, in microseconds.
double time_throws(toy_link through, int count)
{
    const toy_link chain[] = {through, {thrower}};
    auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < count; i++) {
        try {
            toy_run(chain);
        } catch (int) {
            continue;
        }
        abort();
    }
    std::chrono::duration<double, std::micro> taken = std::chrono::steady_clock::now() - start;
    return taken.count() / count;
}

double best_of_rounds(toy_link through)
{
    double best = time_throws(through, 20);
    for (int round = 0; round < 20; round++)
        best = std::min(best, time_throws(through, 20));
    return best;
}

} // namespace

int main(int, char **argv)
{
    std::string who = argv[1], output = argv[2], action = argv[4];
    size_t count = strtoul(argv[3], nullptr, 10);
    double without_jit = action == "throw" ? best_of_rounds({native_link}) : 0;

    jitscope *scope = nullptr;
    TOY_CHECK(jitscope_open(nullptr, &scope) == 0);
    jitscope_subscriber each = {sizeof each,
                                0,
                                JITSCOPE_LINES | JITSCOPE_FRAMES,
                                0,
                                output == "gdb" ? register_image : register_frame,
                                nullptr};
    TOY_CHECK((who == "ours" ? jitscope_output_open(scope, output.c_str())
                             : jitscope_subscribe(scope, &each)) == 0);
    jitscope_notes *notes = jitscope_notes_new(scope);
    unsigned char *arena = toy_map(count * TOY_SLOT);
    toy_link last = {};
    for (size_t i = 0; i < count; i++) {
        std::string name = "jit_" + std::to_string(i);
        last = toy_add(scope, toy_bare(notes, arena + i * TOY_SLOT, name.c_str(), 10 + 4 * i, 0));
    }

    if (action == "throw") {
        double first = time_throws(last, 1);
        double later = 0;
        if (who == "ours")
            later = std::max(best_of_rounds(toy_link_to(arena)), best_of_rounds({native_link}));
        printf("%f %f %f\n", first, later, without_jit);
    } else {
        const toy_link chain[] = {last, {action == "wait" ? wait_for_debugger : leaf}};
        toy_run(chain);
    }
    fflush(stdout);
    _exit(0);
}
