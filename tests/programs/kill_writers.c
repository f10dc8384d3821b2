/* usage: kill_writers COUNT
 * Kills COUNT children at random moments while two threads of each report, and checks that every
 * report that had returned is in the files. */
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <time.h>

#include "support/child.h"
#include "support/world.h"

static struct world world;
static atomic_uint *acknowledged; /* for each thread; shared with the parent */

static void *report(void *argument)
{
    size_t thread = (uintptr_t)argument;
    for (unsigned i = 0;; i++) {
        char name[32];
        snprintf(name, sizeof name, "%zu %u", thread, i);
        CHILD_REQUIRE(jitscope_add(world.scope, world_code + thread * 65536 + i % 64 * 1024, 1000,
                                   name) == 0);
        acknowledged[thread] = i + 1;
    }
    return NULL;
}

static pid_t start_child(void)
{
    acknowledged[0] = acknowledged[1] = 0;
    pid_t child = fork();
    if (child == 0) {
        pthread_t other;
        world.env[0] = "JITSCOPE=jitdump";
        CHILD_REQUIRE(world_open(&world) == 0 && world.messages == 0);
        pthread_create(&other, NULL, report, (void *)1);
        report(NULL);
    }
    return child;
}

static size_t check_dump(pid_t child)
{
    struct dump dump;
    unsigned long found[2] = {0};
    dump_read(&dump, dump_path_of(child));
    CHILD_REQUIRE(!dump.is_invalid);
    for (size_t i = 0; i < dump.load_count; i++) {
        const char *name = dump.loads[i].name;
        CHILD_REQUIRE(strtoul(name + 2, NULL, 10) == found[name[0] == '1']++);
    }
    CHILD_REQUIRE(found[0] >= acknowledged[0] && found[1] >= acknowledged[1]);
    dump_free(&dump);
    return acknowledged[0] + acknowledged[1];
}

static void remove_dump(pid_t child)
{
    char folder[512], path[600];
    snprintf(folder, sizeof folder, "%s", dump_path_of(child));
    remove(folder);
    *strrchr(folder, '/') = '\0';
    snprintf(path, sizeof path, "%s/staging/jit-%d.dump", folder, (int)child);
    remove(path);
    *strrchr(path, '/') = '\0';
    remove(path);
    remove(folder);
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    uint64_t random = 1;
    size_t total = 0;
    acknowledged = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    for (long i = 0; i < count; i++) {
        pid_t child = start_child();
        while (acknowledged[0] == 0 && waitpid(child, NULL, WNOHANG) == 0)
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        nanosleep(&(struct timespec){.tv_nsec = world_random(&random, 3000000)}, NULL);
        CHILD_REQUIRE(acknowledged[0] > 0 && kill(child, SIGKILL) == 0);
        CHILD_REQUIRE(child_wait(child) == -SIGKILL);
        total += check_dump(child);
        remove_dump(child);
    }
    printf("%ld kills lost none of %zu reports\n", count, total);
    return 0;
}
