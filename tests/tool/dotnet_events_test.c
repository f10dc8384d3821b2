#include "support/check.h"

#include "runtime/dotnet/events.h"

enum {
    METHOD_LOAD = 143,
    IL_MAP = 190,
    DYNAMIC = 0x01,
    COMPILED = 0x08
};

static void feed(struct event_decoder *decoder, uint32_t id, uint64_t thread, uint64_t time,
                 const void *payload, size_t size)
{
    event_decode(decoder, &(struct nettrace_event){
                              PROVIDER_RUNTIME, id, thread, time, {payload, size, false}});
}

/* The method's id is its thread's. */
static void load(struct event_decoder *decoder, uint64_t thread, uint64_t time, uint32_t flags)
{
    const struct {
        uint64_t method, module, start;
        uint32_t size, token, flags;
        uint16_t empty_names[6];
    } payload = {thread, 1, 0x1000 * time, 64, 0x06000001, flags, {0}};
    feed(decoder, METHOD_LOAD, thread, time, &payload, sizeof payload);
}

static void map(struct event_decoder *decoder, uint64_t thread, uint64_t time)
{
    const struct __attribute__((packed)) {
        uint64_t method, rejit;
        uint8_t extent;
        uint16_t count;
        uint32_t il_offset, native_offset;
    } payload = {thread, 0, 0, 1, 7, 22};
    feed(decoder, IL_MAP, thread, time, &payload, sizeof payload);
}

TEST(a_compiled_method_is_not_due_before_its_map_comes)
{
    struct event_decoder decoder = {0};
    load(&decoder, 1, 100, COMPILED);
    load(&decoder, 2, 200, COMPILED);
    assert_int_equal(event_decoder_whole_until(&decoder), 99);
    map(&decoder, 1, 300);
    assert_int_equal(event_decoder_whole_until(&decoder), 199);
    map(&decoder, 2, 400);
    assert_int_equal(event_decoder_whole_until(&decoder), UINT64_MAX);
    for (size_t i = 0; i < 2; i++) {
        assert_int_equal(decoder.events.items[i]->map.count, 1);
        assert_int_equal(decoder.events.items[i]->map.items[0].native_offset, 22);
    }
    event_decoder_free(&decoder);
}

TEST(methods_that_get_no_map_do_not_wait)
{
    struct event_decoder decoder = {0};
    load(&decoder, 1, 100, COMPILED | DYNAMIC);
    load(&decoder, 1, 200, 0);
    assert_int_equal(decoder.events.count, 2);
    assert_int_equal(event_decoder_whole_until(&decoder), UINT64_MAX);
    event_decoder_free(&decoder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compiled_method_is_not_due_before_its_map_comes),
        cmocka_unit_test(methods_that_get_no_map_do_not_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
