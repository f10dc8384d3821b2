/* Makes the system calls that a ptrace stop can disturb, and prints how many it saw disturbed. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    SIZE = 251 * 8192, /* a whole number of the pattern's periods */
    ROUNDS = 10
};

static unsigned char data[SIZE];

static int count_failed_waits(void)
{
    int queue = epoll_create1(0), failed = 0;
    sigset_t none;
    sigemptyset(&none);
    struct epoll_event event;
    for (int i = 0; i < 2000; i++)
        failed += sigtimedwait(&none, NULL, &(struct timespec){0, 20000}) < 0 && errno == EINTR;
    /* SIGCHLD is ignored, but would reach a traced process. */
    if (fork() == 0)
        _exit(usleep(10000));
    failed += epoll_wait(queue, &event, 1, 100) != 0;
    wait(NULL);
    return failed;
}

static int count_short_reads(void)
{
    int zero = open("/dev/zero", O_RDONLY), failed = 0;
    for (int i = 0; i < ROUNDS; i++) {
        failed += read(zero, data, SIZE) != SIZE;
        failed += getrandom(data, SIZE, 0) != SIZE;
    }
    return failed;
}

static _Noreturn void check_stream(int fd)
{
    size_t total = 0;
    int wrong = 0;
    for (ssize_t size; (size = read(fd, data, SIZE)) > 0;)
        for (ssize_t i = 0; i < size; i++)
            wrong |= data[i] != total++ % 251;
    _exit(wrong || total != (size_t)4 * ROUNDS * SIZE);
}

static int count_short_writes(void)
{
    int ends[2], failed = 0, status = 0;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    if (fork() == 0) {
        close(ends[0]);
        check_stream(ends[1]);
    }
    for (size_t i = 0; i < SIZE; i++)
        data[i] = (unsigned char)(i % 251);
    struct iovec pieces[] = {{data, SIZE / 2}, {data, 0}, {data + SIZE / 2, SIZE / 2}};
    struct msghdr message = {.msg_iov = pieces, .msg_iovlen = 3};
    for (int i = 0; i < ROUNDS; i++) {
        failed += write(ends[0], data, SIZE) != SIZE;
        failed += send(ends[0], data, SIZE, 0) != SIZE;
        failed += writev(ends[0], pieces, 3) != SIZE;
        failed += sendmsg(ends[0], &message, 0) != SIZE;
    }
    close(ends[0]);
    wait(&status);
    return failed + (status != 0);
}

static void do_nothing(int number)
{
    (void)number;
}

/* A signal with a handler must still end a wait. */
static int count_missed_interruptions(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    ualarm(10000, 10000);
    struct epoll_event event;
    int missed = epoll_wait(epoll_create1(0), &event, 1, 20000) != -1;
    ualarm(0, 0);
    return missed;
}

int main(void)
{
    int waits = count_failed_waits(), reads = count_short_reads(), writes = count_short_writes();
    printf("waits %d reads %d writes %d signals %d\n", waits, reads, writes,
           count_missed_interruptions());
    return 0;
}
