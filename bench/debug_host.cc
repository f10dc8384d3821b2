// usage: debug_host ours|each gdb|unwind COUNT run|wait|throw [SECONDS]
//        debug_host ours gdb|unwind COUNT falling|scattered|churn
// The workload of debug_bench.py: reports COUNT functions one by one, and then calls the last.
// "each" is the baseline, which registers the same tables as one object for each function.
// SECONDS of CPU time cut off the first exception, by SIGPROF.
#include <algorithm>
#include <ctime>
#include <fstream>
#include <random>
#include <string>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "../tests/programs/toy_code.h"

extern "C" {
#include "debuginfo/eh_write.h"
#include "debuginfo/elf_image.h"
#include "debuginfo/function.h"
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
    jscope_function_encode(&encoded, event->record);
    const auto *fragment = reinterpret_cast<const jscope_fragment *>(encoded.data);
    struct jscope_elf_plan plan;
    TOY_CHECK(jscope_elf_plan(&plan, &heap, &fragment, 1) == 0);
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

double cpu_microseconds()
{
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

// The mean time of `count` exceptions through one frame, in microseconds.
double time_throws(toy_link through, int count)
{
    const toy_link chain[] = {through, {thrower}};
    double start = cpu_microseconds();
    for (int i = 0; i < count; i++) {
        try {
            toy_run(chain);
        } catch (int) {
            continue;
        }
        abort();
    }
    return (cpu_microseconds() - start) / count;
}

double best_of_rounds(toy_link through)
{
    double best = time_throws(through, 20);
    for (int round = 0; round < 20; round++)
        best = std::min(best, time_throws(through, 20));
    return best;
}

struct jit {
    jitscope *scope;
    jitscope_notes *notes;
    unsigned char *arena;

    toy_link add(size_t slot) const
    {
        std::string name = "jit_" + std::to_string(slot);
        auto line = (uint32_t)(10 + 4 * slot);
        return toy_add(scope, toy_bare(notes, arena + slot * TOY_SLOT, name.c_str(), line, 0));
    }
};

// getrusage would count the peak of the parent too.
long peak_bytes()
{
    std::ifstream status("/proc/self/status");
    std::string word;
    while (status >> word && word != "VmHWM:")
        continue;
    long kilobytes = 0;
    TOY_CHECK(status >> kilobytes);
    return kilobytes * 1024;
}

// Prints the CPU time, and the bytes that the process grew by at its peak.
void report_awkwardly(const jit &jit, const std::string &pattern, size_t count)
{
    long before = peak_bytes();
    double start = cpu_microseconds();
    std::mt19937_64 dice;
    const size_t prime = 2654435761;
    for (size_t i = 0; i < count; i++) {
        jit.add(pattern == "falling" ? count - 1 - i : pattern == "churn" ? i : i * prime % count);
        if (pattern == "churn" && i % 2)
            TOY_CHECK(jitscope_remove(jit.scope, jit.arena + dice() % i * TOY_SLOT, 0) == 0);
    }
    printf("%f %ld\n", cpu_microseconds() - start, peak_bytes() - before);
}

} // namespace

int main(int argc, char **argv)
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
    const jit jit = {scope, jitscope_notes_new(scope), toy_map(count * TOY_SLOT)};
    setvbuf(stdout, nullptr, _IONBF, 0);
    if (action == "falling" || action == "scattered" || action == "churn") {
        report_awkwardly(jit, action, count);
        _exit(0);
    }

    toy_link last = {};
    for (size_t i = 0; i < count; i++)
        last = jit.add(i);
    if (action == "throw") {
        const itimerval cut_off = {{}, {argc > 5 ? strtol(argv[5], nullptr, 10) : 0, 0}};
        setitimer(ITIMER_PROF, &cut_off, nullptr);
        printf("%f\n", time_throws(last, 1));
        if (who == "ours")
            printf("%f %f\n",
                   std::max(best_of_rounds(toy_link_to(jit.arena)), best_of_rounds({native_link})),
                   without_jit);
    } else {
        const toy_link chain[] = {last, {action == "wait" ? wait_for_debugger : leaf}};
        toy_run(chain);
    }
    _exit(0);
}
