#include "linux/descriptors.h"

#include <sys/resource.h>

#include "base/number.h"

enum {
    RESERVE = 256
};

void descriptors_raise_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

uint64_t descriptors_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

/* A new descriptor has the lowest free number, so all below it are in use. */
bool descriptors_can_spare(int fd)
{
    uint64_t limit = descriptors_limit();
    return fd >= 0 && (uint64_t)fd + number_min(RESERVE, limit / 2) < limit;
}
