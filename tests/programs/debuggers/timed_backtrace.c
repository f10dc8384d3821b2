/* Preloaded into a JIT that never ends. Prints twenty stacks from backtrace(), with `n` for each
 * native frame and `j` for each other, and then exits. */
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <sys/time.h>
#include <unistd.h>

#define DEPTH 32

static void print_stack(int number)
{
    static int printed;
    void *addresses[DEPTH];
    char line[DEPTH + 1];
    int count = backtrace(addresses, DEPTH);
    for (int i = 0; i < count; i++)
        line[i] = dladdr(addresses[i], &(Dl_info){0}) ? 'n' : 'j';
    line[count] = '\n';
    if (write(STDOUT_FILENO, line, (size_t)count + 1) < 0 || ++printed == 20)
        _exit(0);
    (void)number;
}

/* The first delay outlasts compiling, during which the unwinder's lock may be held. */
__attribute__((constructor)) static void start_timer(void)
{
    void *address;
    backtrace(&address, 1); /* loads the unwinder */
    sigaction(SIGPROF, &(struct sigaction){.sa_handler = print_stack}, NULL);
    setitimer(ITIMER_PROF, &(struct itimerval){{0, 5000}, {0, 300000}}, NULL);
}
