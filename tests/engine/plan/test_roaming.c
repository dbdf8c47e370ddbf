// The decision to move roaming actors, on made-up times.
#include "engine/base/support.h"
#include "engine/plan/roaming.h"

// An actor that turns words into words, 8192 in a call.
static roaming_case busy_for(double seconds, double ns_a_token) {
  double tokens = seconds * 1e9 / ns_a_token;
  return (roaming_case){{seconds * 1e9, tokens / 8192, tokens, 8 * tokens}};
}

static verdict weigh_one(roaming_case given, double seconds, size_t workers) {
  bool opens = roaming_weigh(&given, 1, seconds * 1e9, workers, ROAMING_OPEN_NS);
  assert_int_equal(opens, given.verdict == VERDICT_PROMISING);
  return given.verdict;
}

static void test_only_a_heavy_actor_in_a_long_job_opens_a_device(void **state) {
  (void)state;
  assert_int_equal(weigh_one(busy_for(0.6, 100), 0.7, 3), VERDICT_PROMISING);
  assert_int_equal(weigh_one(busy_for(0.4, 100), 0.41, 3), VERDICT_SHORT);
  assert_int_equal(weigh_one(busy_for(9, 2), 10, 3), VERDICT_CHEAP);
  assert_int_equal(weigh_one(busy_for(3, 100), 10, 1), VERDICT_MINOR);
  assert_int_equal(weigh_one((roaming_case){0}, 10, 1), VERDICT_UNTIMED);
  roaming_case pinned = busy_for(9, 100), in_a_loop = pinned;
  pinned.verdict = VERDICT_PINNED;
  in_a_loop.on_cpu.calls = in_a_loop.on_cpu.tokens;
  assert_int_equal(weigh_one(pinned, 10, 1), VERDICT_PINNED);
  assert_int_equal(weigh_one(in_a_loop, 10, 1), VERDICT_CHEAP);
}

static void test_actors_add_up_only_where_they_share_workers(void **state) {
  (void)state;
  roaming_case cases[] = {busy_for(3, 50), busy_for(3, 50), busy_for(0.1, 50), busy_for(3, 1)};
  assert_false(roaming_weigh(cases, 4, 10e9, 16, ROAMING_OPEN_NS));
  assert_int_equal(cases[0].verdict, VERDICT_MINOR);
  assert_true(roaming_weigh(cases, 4, 10e9, 1, ROAMING_OPEN_NS));
  const verdict expected[] = {VERDICT_PROMISING, VERDICT_PROMISING, VERDICT_MINOR, VERDICT_CHEAP};
  for (size_t i = 0; i < 4; i++) assert_int_equal(cases[i].verdict, expected[i]);
}

static void test_device_must_win_clearly_on_a_fair_sample(void **state) {
  (void)state;
  usage on_cpu = busy_for(1, 100).on_cpu;
  assert_int_equal(roaming_judge(on_cpu, busy_for(5, 80).on_cpu), VERDICT_FASTER);
  assert_int_equal(roaming_judge(on_cpu, busy_for(0.1, 95).on_cpu), VERDICT_SLOWER);
  assert_int_equal(roaming_judge(on_cpu, (usage){1e6}), VERDICT_UNTIMED);
  assert_false(roaming_has_sample((usage){1e9}));
  assert_false(roaming_has_sample((usage){1e5, 1, 100, 800}));
  assert_true(roaming_has_sample((usage){1e8, 1, 100, 800}));
  assert_true(roaming_has_sample((usage){1e6, 20, 100, 800}));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_only_a_heavy_actor_in_a_long_job_opens_a_device),
      cmocka_unit_test(test_actors_add_up_only_where_they_share_workers),
      cmocka_unit_test(test_device_must_win_clearly_on_a_fair_sample),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
