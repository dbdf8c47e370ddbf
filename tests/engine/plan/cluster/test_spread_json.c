#include "engine/plan/cluster/clusters.h"
#include "engine/plan/cluster/spread_json.h"

// A plan of format version 1, with ' for each ".
static const char saved[] =
    "{'schedule': 'fused', 'nodes': 20, 'seconds': 1.5, 'bottleneck': 'a1', 'limit': 'node', 'chains': ["
    "{'period_seconds': 0.01, 'latency_seconds': 0.03, 'legs': ["
    "{'first': 'a0', 'last': 'a1', 'ranks': [0, 1], 'mode': 'sliced'},"
    "{'first': 'a2', 'last': 'a2', 'ranks': [2], 'mode': 'single'},"
    "{'first': 'a3', 'last': 'a4', 'ranks': [3, 4], 'mode': 'replicated'}]},"
    "{'legs': [{'first': 'a0', 'last': 'a2', 'ranks': [4, 5], 'mode': 'replicated'}]}, {'legs': []}]}";

static json_t *edited(const char *old, const char *new) {
  make_cluster(20);
  add_chain(5, MS, 10);
  add_chain(3, MS, 10);
  add_chain(1, MS, 10);
  char source[1000];
  const char *at = strstr(saved, old);
  assert_non_null(at);
  snprintf(source, sizeof source, "%.*s%s%s", (int)(at - saved), saved, new, at + strlen(old));
  for (char *letter = source; (letter = strchr(letter, '\''));) *letter = '"';
  json_t *value = json_loads(source, 0, NULL);
  assert_non_null(value);
  return value;
}

static void test_a_saved_spread_gives_its_legs(void **state) {
  (void)state;
  json_t *value = edited("", "");
  spread read;
  assert_int_equal(spread_from_json(&given, value, &read, NULL), LEVADA_OK);
  json_decref(value);
  const spread_leg *legs = read.routes[0].legs;
  assert_true(read.kind == SPREAD_FUSED && read.routes[0].leg_count == 3 && read.routes[2].leg_count == 0);
  assert_true(legs[0].first == 0 && legs[0].count == 2 && legs[0].nodes == 3 && legs[0].sliced);
  assert_true(legs[2].first == 3 && legs[2].count == 2 && legs[2].nodes == 24 && !legs[2].sliced);
}

static void test_every_plan_comes_back_the_same(void **state) {
  (void)state;
  for (uint64_t seed = 0; seed < 30; seed++) {
    make_random(3 * seed + 1, seed ? 1 + seed % 7 : SPREAD_MAX_NODES, 1 + seed % 3, 2 + seed % 6, 50);
    spread choice = best_of(seed ? seed % SPREAD_SCHEDULES : SPREAD_SCATTER_GATHER), read;
    json_t *value = spread_to_json(&given, &choice);
    const json_t *chain = json_array_get(json_object_get(value, "chains"), 0);
    assert_near(json_number_value(json_object_get(chain, "period_seconds")) * 1e9, choice.routes[0].period_ns, 1e-6);
    assert_near(json_number_value(json_object_get(chain, "latency_seconds")) * 1e9, choice.routes[0].latency_ns, 1e-6);
    assert_int_equal(spread_from_json(&given, value, &read, NULL), LEVADA_OK);
    assert_true(spread_estimate(&given, &read) && read.seconds == choice.seconds);
    json_t *again = spread_to_json(&given, &read);
    assert_true(json_equal(value, again));
    json_decref(value);
    json_decref(again);
  }
}

static void test_a_wrong_spread_is_refused_by_place(void **state) {
  (void)state;
  const char *const cases[][3] = {
      {saved, "[]", "cluster: expected an object"},
      {"'nodes'", "'node'", "cluster: it has no key 'node'; did you mean 'nodes'?"},
      {"'fused'", "'auto'", "schedule is 'auto'"},
      {"'fused'", "4", "expected scatter-gather, pipeline"},
      {"20", "6", "the plan is for 6 nodes, and this job has 20"},
      {"20", "null", "expected a number as 'nodes'"},
      {", {'legs': []}", "", "it has 2 chains, and this job has 3"},
      {"{'legs': []}", "{}", "cluster.chains[2]: expected a list as 'legs'"},
      {"'legs': []", "'legs': [0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0,0]", "21 legs, and there are only 20 ranks"},
      {"'last': 'a1'", "'last': 'fc'", "legs[0]: the plan is for another graph: this chain has no actor 'fc'"},
      {"'last': 'a1'", "'last': 1", "expected an actor's name as 'last'"},
      {"'last': 'a1'", "'last': 'a0'", "legs[1]: it starts at 'a2', and the next actor is 'a1'"},
      {"'last': 'a1'", "'last': 'a4'", "legs[1]: the legs before it already have all the actors"},
      {"'last': 'a4'", "'last': 'a2'", "'a2', comes before its first, 'a3'"},
      {"'last': 'a4'", "'last': 'a3'", "legs[2]: it is the last leg, and leaves out the actors from 'a4' on"},
      {"[2]", "[]", "one rank or more"},
      {"[2]", "[20]", "from 0 to 19 as ranks[0]"},
      {"[2]", "[2, 1.5]", "from 0 to 19 as ranks[1]"},
      {"[2]", "[1]", "rank 1 is listed twice"},
      {"[2]", "[2, 9]", "a single leg has one rank, and this has 2"},
      {"'single'", "'split'", "mode is 'split'"},
      {"[0, 1]", "[0]", "a sliced leg has 2 to 16 ranks, and this has 1"},
      {"[0, 1]", "[0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16]", "and this has 17"},
      {"[4, 5]", "[1, 5]", "chains[1].legs[0]: rank 1 is in a sliced leg"},
      {"[4, 5], 'mode': 'replicated'", "[4, 5], 'mode': 'sliced'", "rank 4 is in a sliced leg"},
  };
  for (size_t i = 0; i < COUNT_OF(cases); i++) {
    json_t *value = edited(cases[i][0], cases[i][1]);
    spread read;
    ASSERT_FAILS(spread_from_json(&given, value, &read, &failure), LEVADA_INVALID, cases[i][2]);
    json_decref(value);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_a_saved_spread_gives_its_legs),
      cmocka_unit_test(test_every_plan_comes_back_the_same),
      cmocka_unit_test(test_a_wrong_spread_is_refused_by_place),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
