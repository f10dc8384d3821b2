#include <pthread.h>

#include "base/map.h"
#include "support/check.h"

#define KEYS 500u

static const struct jscope_heap heap;

static void put(struct jscope_map *map, uint64_t key, void *value)
{
    assert_int_equal(jscope_map_reserve(map), 0);
    jscope_map_put(map, key, value);
}

TEST(agrees_with_an_array)
{
    struct jscope_map map = {.heap = &heap};
    void *model[KEYS] = {0};
    uint64_t random = 1;
    for (uintptr_t step = 1; step < 50000; step++) {
        random = random * 6364136223846793005u + 1;
        uint64_t key = (random >> 33) % KEYS;
        assert_ptr_equal(jscope_map_get(&map, key << 12), model[key]);
        model[key] = random >> 63 ? (void *)step : NULL;
        if (model[key])
            put(&map, key << 12, model[key]);
        else
            jscope_map_remove(&map, key << 12);
    }
    size_t count = 0;
    for (size_t i = 0; i < KEYS; i++)
        count += model[i] != NULL;
    assert_int_equal(map.count, count);
    jscope_map_free(&map);
}

struct watch {
    struct jscope_map map;
    atomic_uintptr_t first; /* keys from here to KEYS further on are in the map */
    atomic_bool done;
    size_t misses;
};

static void *peek(void *context)
{
    struct watch *watch = context;
    for (uintptr_t step = 0; !watch->done; step++) {
        uintptr_t key = watch->first + step % KEYS;
        void *value = jscope_map_peek(&watch->map, (uint64_t)key * key);
        watch->misses += value != (void *)key && watch->first <= key;
    }
    return NULL;
}

TEST(a_peek_finds_every_key_that_stays)
{
    struct watch watch = {.map = {.heap = &heap, .shared = true}, .first = 1};
    for (uintptr_t key = 1; key <= KEYS; key++)
        put(&watch.map, (uint64_t)key * key, (void *)key);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, peek, &watch), 0);
    for (uintptr_t key = 1; key < 200000; key++) {
        put(&watch.map, (uint64_t)(key + KEYS) * (key + KEYS), (void *)(key + KEYS));
        watch.first++;
        jscope_map_remove(&watch.map, (uint64_t)key * key);
    }
    watch.done = true;
    pthread_join(thread, NULL);
    assert_int_equal(watch.misses, 0);
    jscope_map_free(&watch.map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(agrees_with_an_array),
        cmocka_unit_test(a_peek_finds_every_key_that_stays),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
