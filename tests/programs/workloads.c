/* Shapes of program that are hard for a sampler. Each prints a line when it is ready.
 *
 *     workloads idle N       one busy thread among N that sleep, until it is killed
 *     workloads turns N      the same, but it works for each line of input and prints the ms taken
 *     workloads start N      starts N threads that sleep, prints the ms taken, and exits
 *     workloads late N       N threads sleep, and on SIGUSR1 the first of them works for 0.4 s
 *     workloads relay        each thread works for 1 ms, starts the next, and ends
 *     workloads bursts       works for 0.5 ms and sleeps for 3 ms, 300 times
 *     workloads stream       sends a pattern to a slow child until SIGUSR1; that prints its errors
 *     workloads execs N      starts N threads and executes itself, without end
 */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double milliseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void work(double length);

/* Not static, or the compiler would make copies under other names. */
__attribute__((noinline)) void work(double length)
{
    for (double end = milliseconds(CLOCK_THREAD_CPUTIME_ID) + length;
         milliseconds(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (volatile int i = 0; i < 50000; i++)
            continue;
}

static void say(double number)
{
    printf("%.3f\n", number);
    fflush(stdout);
}

static void start(void *(*body)(void *), long count)
{
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 1 << 17);
    pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
    for (pthread_t thread; count > 0; count--)
        if (pthread_create(&thread, &attr, body, NULL) != 0)
            exit(2);
    pthread_attr_destroy(&attr);
}

static void *sleep_for_ever(void *unused)
{
    for (;;)
        pause();
    return unused;
}

static sigset_t usr1;

static void *work_when_told(void *unused)
{
    int number;
    sigwait(&usr1, &number);
    work(400);
    _exit(0);
    return unused;
}

static void *relay(void *unused)
{
    work(1);
    start(relay, 1);
    return unused;
}

static void take_turns(void)
{
    for (int letter; (letter = getchar()) != EOF;) {
        double began = milliseconds(CLOCK_MONOTONIC);
        for (volatile int i = 0; letter == '\n' && i < 20000000; i++)
            continue;
        say(milliseconds(CLOCK_MONOTONIC) - began);
    }
}

static void stream(void)
{
    static unsigned char data[251 * 4096];
    int ends[2];
    if (pipe(ends) < 0)
        exit(2);
    if (fork() == 0) {
        close(ends[1]);
        size_t total = 0, wrong = 0;
        for (ssize_t size; (size = read(ends[0], data, 16384)) > 0; usleep(100))
            for (ssize_t i = 0; i < size; i++)
                wrong += data[i] != total++ % 251;
        say((double)wrong);
        _exit(0);
    }
    for (size_t i = 0; i < sizeof data; i++)
        data[i] = (unsigned char)(i % 251);
    say(0);
    while (sigtimedwait(&usr1, NULL, &(struct timespec){0}) < 0)
        for (size_t done = 0; done < sizeof data;)
            done += (size_t)write(ends[1], data + done, sizeof data - done);
    close(ends[1]);
    wait(NULL);
}

int main(int argc, char **argv)
{
    const char *shape = argc > 1 ? argv[1] : "";
    long count = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    sigaddset(&usr1, SIGUSR1);
    sigprocmask(SIG_BLOCK, &usr1, NULL);
    if (strcmp(shape, "stream") == 0) {
        stream();
        return 0;
    }
    start(work_when_told, strcmp(shape, "late") == 0);
    start(relay, strcmp(shape, "relay") == 0);
    double began = milliseconds(CLOCK_MONOTONIC);
    start(sleep_for_ever, count);
    say(milliseconds(CLOCK_MONOTONIC) - began);
    if (strcmp(shape, "idle") == 0) {
        work(1e9);
    } else if (strcmp(shape, "turns") == 0) {
        take_turns();
    } else if (strcmp(shape, "bursts") == 0) {
        for (int i = 0; i < 300; i++, usleep(3000))
            work(0.5);
    } else if (strcmp(shape, "execs") == 0) {
        execv(argv[0], argv);
    } else if (strcmp(shape, "start") != 0) {
        sleep_for_ever(NULL);
    }
    return 0;
}
