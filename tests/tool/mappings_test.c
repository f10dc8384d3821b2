#include <stdlib.h>
#include <string.h>

#include "model/mappings.h"
#include "support/check.h"

enum {
    ADDRESSES = 64,
    SPACES = 6
};

/* An address space beside its model: what each address holds. */
struct space {
    struct mappings mappings;
    uint32_t files[ADDRESSES]; /* 0 for nothing */
    uint64_t offsets[ADDRESSES];
};

static uint32_t below(uint32_t limit)
{
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 33) % limit;
}

static void check(const struct mapping_pool *pool, const struct space *space)
{
    for (uint64_t address = 0; address < ADDRESSES; address++) {
        const struct mapping *found = mappings_find(pool, space->mappings, address);
        assert_int_equal(found ? found->file : 0, space->files[address]);
        if (found)
            assert_int_equal(address - found->start + found->offset, space->offsets[address]);
    }
}

TEST(random_maps_and_forks_agree_with_a_model)
{
    struct mapping_pool pool = {0};
    struct space spaces[SPACES] = {0};
    for (uint32_t step = 1; step < 3000; step++) {
        struct space *space = &spaces[below(SPACES)], *parent = &spaces[below(SPACES)];
        if (below(8) == 0 && parent != space) {
            *space = *parent;
            space->mappings = mappings_fork(&parent->mappings);
        }
        uint64_t start = below(ADDRESSES - 12);
        struct mapping mapping = {start, start + below(12), below(1000), step};
        mappings_add(&pool, &space->mappings, mapping);
        for (uint64_t address = start; address < mapping.end; address++) {
            space->files[address] = step;
            space->offsets[address] = mapping.offset + address - start;
        }
        for (size_t i = 0; i < SPACES; i++)
            check(&pool, &spaces[i]);
    }
    free(pool.nodes.items);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_maps_and_forks_agree_with_a_model)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
