/* The JSON and protobuf writers, and the steps of counter tracks. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/protobuf.h"
#include "model/tracks.h"
#include "support/check.h"

TEST(json_separates_values_and_keeps_numbers_valid)
{
    char *text = NULL;
    size_t size = 0;
    struct json json = {.out = open_memstream(&text, &size)};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "empty");
    json_end_array(&json);
    json_begin_array(&json, "numbers");
    json_integer(&json, NULL, 0);
    json_integer(&json, NULL, INT64_MIN);
    json_real(&json, NULL, 0.25);
    json_real(&json, NULL, NAN);
    json_real(&json, NULL, -INFINITY);
    json_address(&json, NULL, UINT64_MAX);
    json_end_array(&json);
    json_name(&json, "name", "</a>\n\xff");
    json_end_object(&json);
    fclose(json.out);
    assert_string_equal(text,
                        "{\"empty\":[],"
                        "\"numbers\":[0,-9223372036854775808,0.25,0,0,\"0xffffffffffffffff\"],"
                        "\"name\":\"\\u003c/a>\\\\x0a\\\\xff\"}");
    free(text);
}

TEST(protobuf_nests_messages_whose_length_takes_two_bytes)
{
    char text[201] = {0};
    memset(text, 'a', 200);
    struct protobuf message = {0};
    size_t outer = protobuf_begin(&message, 2);
    protobuf_number(&message, 1, 300);
    protobuf_number(&message, 3, 0);
    protobuf_string(&message, 4, text);
    protobuf_end(&message, outer);
    protobuf_string(&message, 6, "");

    assert_int_equal(message.bytes.count, 211);
    assert_memory_equal(message.bytes.items, "\x12\xce\x01\x08\xac\x02\x22\xc8\x01", 9);
    assert_memory_equal(message.bytes.items + 9, text, 200);
    assert_memory_equal(message.bytes.items + 209, "\x32\x00", 2);
    free(message.bytes.items);
}

TEST(a_total_has_no_rate_until_its_second_reading)
{
    struct tracks tracks = {0};
    struct track like = {
        .kind = TRACK_TOTAL, .scope = "vm", .name = "n", .display_name = "", .unit = ""};
    struct track *track = tracks_find(&tracks, &like);
    assert_int_equal(track_step_count(track), 0);
    *vec_push(&track->points) = (struct track_point){1000000000, 10};
    assert_int_equal(track_step_count(track), 0);
    *vec_push(&track->points) = (struct track_point){1500000000, 13};
    assert_ptr_equal(tracks_find(&tracks, &like), track);
    assert_int_equal(track_step_count(track), 1);
    assert_true(track_step(track, 0).value == 6);
    tracks_free(&tracks);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_separates_values_and_keeps_numbers_valid),
        cmocka_unit_test(protobuf_nests_messages_whose_length_takes_two_bytes),
        cmocka_unit_test(a_total_has_no_rate_until_its_second_reading),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
