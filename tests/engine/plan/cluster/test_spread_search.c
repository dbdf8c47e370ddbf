#include "engine/plan/cluster/clusters.h"

#define MARGIN 1.04

static const double item_counts[] = {1, 3, 20, 100000};

static void check_route(const spread_chain *chain, const spread_route *route, spread_schedule kind, double *held) {
  uint64_t seen = 0;
  size_t next = 0;
  for (const spread_leg *leg = route->legs; leg < route->legs + route->leg_count; leg++) {
    size_t count = count_of(leg->nodes);
    assert_true(leg->first == next && leg->count > 0 && count > 0 && !(seen & leg->nodes));
    assert_true(given.node_count == 64 || leg->nodes >> given.node_count == 0);
    if (leg->sliced) assert_true(count > 1 && count <= SPREAD_MAX_SLICES && kind >= SPREAD_CORE_ASSIGNMENT);
    if (!leg->sliced && count > 1) assert_true(kind == SPREAD_SCATTER_GATHER || kind == SPREAD_FUSED);
    for (; next < leg->first + leg->count; next++)
      for (size_t n = 0; n < given.node_count; n++) held[n] += leg->nodes >> n & 1 ? chain->actors[next].held_bytes : 0;
    seen |= leg->nodes;
  }
  for (; route->leg_count == 0 && next < chain->count; next++) held[0] += chain->actors[next].held_bytes;
  assert_int_equal(next, chain->count);
  assert_true(kind != SPREAD_SCATTER_GATHER || route->leg_count <= 1);
}

static void check_legal(const spread *choice) {
  double held[SPREAD_MAX_NODES] = {0};
  uint64_t taken = 0;
  assert_true(choice->kind > SPREAD_AUTO && choice->kind < SPREAD_SCHEDULES);
  for (size_t c = 0; c < given.chain_count; c++) {
    const spread_route *route = &choice->routes[c];
    check_route(&given.chains[c], route, choice->kind, held);
    assert_true(route->period_ns > 0 && route->latency_ns / 1e9 <= choice->seconds * (1 + 1e-9));
    if (route->leg_count == 0 || choice->kind == SPREAD_SCATTER_GATHER) continue;
    assert_false(taken & nodes_of(route));
    taken |= nodes_of(route);
  }
  for (size_t n = 0; n < given.node_count; n++) assert_true(held[n] <= given.nodes[n].memory_bytes);
  assert_true(isfinite(choice->seconds) && *choice->bottleneck);
}

// The least seconds of every route there is, by schedule and number of nodes.
static double least[SPREAD_SCHEDULES][SPREAD_MAX_NODES + 1];

static void note_route(spread *choice) {
  const spread_route *route = choice->routes;
  bool sliced = false, replicated = false;
  for (const spread_leg *leg = route->legs; leg < route->legs + route->leg_count; leg++) {
    sliced |= leg->sliced;
    replicated |= !leg->sliced && count_of(leg->nodes) > 1;
  }
  if (!spread_estimate(&given, choice)) return;
  const bool fits[SPREAD_SCHEDULES] = {true, route->leg_count <= 1 && !sliced, !sliced && !replicated, !replicated,
                                       route->leg_count > 1};
  size_t count = count_of(nodes_of(route));
  for (size_t kind = 0; kind < SPREAD_SCHEDULES; kind++)
    if (fits[kind] && (kind == SPREAD_AUTO || route->leg_count > 0))
      least[kind][count] = fmin(least[kind][count], choice->seconds);
}

static void try_every_leg(spread *choice, size_t first, uint64_t unspent) {
  const spread_chain *chain = given.chains;
  spread_route *route = choice->routes;
  if (first == chain->count) note_route(choice);
  bool sliceable = false;
  for (size_t end = first + 1; end <= chain->count; end++) {
    sliceable |= chain->actors[end - 1].share[2] < 1;
    for (uint64_t nodes = unspent; nodes; nodes = (nodes - 1) & unspent) {
      for (int sliced = 0; sliced <= (sliceable && count_of(nodes) > 1); sliced++) {
        route->legs[route->leg_count++] = (spread_leg){first, end - first, nodes, sliced};
        try_every_leg(choice, end, unspent - nodes);
        route->leg_count--;
      }
    }
  }
}

static void try_every_route(void) {
  for (size_t kind = 0; kind < SPREAD_SCHEDULES; kind++)
    for (size_t count = 0; count <= SPREAD_MAX_NODES; count++) least[kind][count] = INFINITY;
  spread choice = {0};
  note_route(&choice);
  try_every_leg(&choice, 0, (1u << given.node_count) - 1);
}

static void test_each_schedule_matches_brute_force(void **state) {
  (void)state;
  static spread_list list;
  size_t tried = 0, missed = 0;
  for (uint64_t seed = 0; seed < 400; seed++) {
    double items = item_counts[seed % 4];
    make_random(seed, 2 + seed / 4 % 3, 1, 2 + seed % 5, items);
    try_every_route();
    for (spread_schedule kind = SPREAD_AUTO; kind < SPREAD_SCHEDULES; kind++) {
      if (kind == SPREAD_CORE_ASSIGNMENT && items > 1) continue;
      size_t most = given.node_count;
      double best = INFINITY;
      while (most > 0 && isinf(least[kind][most])) most--;
      for (size_t count = kind == SPREAD_AUTO ? 0 : most; count <= most; count++) best = fmin(best, least[kind][count]);
      levada_status status = spread_search(&given, kind, &list, NULL);
      if (isinf(best) && kind != SPREAD_AUTO) continue; // It may settle for fewer legs.
      assert_int_equal(status, isinf(best) ? LEVADA_NO_MEMORY : LEVADA_OK);
      if (isinf(best)) continue;
      for (size_t i = 0; i < list.count; i++) check_legal(&list.choices[i]);
      if (kind != SPREAD_AUTO) assert_int_equal(count_of(nodes_of(list.choices[0].routes)), most);
      double ratio = list.choices[0].seconds / best;
      assert_true(ratio > 0.99); // A leg on node 0 alone becomes a chain at home, which is a little faster.
      assert_true(ratio < (kind == SPREAD_AUTO ? MARGIN * MARGIN : kind == SPREAD_FUSED ? 1.15 : 1.01));
      missed += ratio > (kind == SPREAD_AUTO ? MARGIN : 1.000001);
      tried++;
    }
  }
  assert_true(tried > 1500 && missed < tried / 100);
}

static void test_plans_of_any_size_are_legal(void **state) {
  (void)state;
  static spread_list list;
  size_t planned = 0;
  for (uint64_t seed = 0; seed < 44; seed++) {
    make_random(seed, 1 + seed % 11, 1 + seed / 3 % 3, 1 + seed * 7 % 17, item_counts[seed % 4]);
    given.for_latency = seed % 5 == 0;
    if (seed % 7 == 0) cost_of(0, given.node_count / 2, 0)->whole_ns = INFINITY;
    for (spread_schedule kind = SPREAD_AUTO; kind < SPREAD_SCHEDULES; kind++) {
      if (spread_search(&given, kind, &list, NULL) != LEVADA_OK) {
        assert_true(seed % 3 == 0 || seed % 7 == 0);
        continue;
      }
      for (size_t i = 0; i < list.count; i++) check_legal(&list.choices[i]);
      assert_true(kind == SPREAD_AUTO || (list.count == 1 && list.choices[0].kind == kind));
      planned++;
    }
  }
  assert_true(planned > 170);
}

static void test_more_nodes_hardly_ever_hurt(void **state) {
  (void)state;
  for (uint64_t seed = 1; seed < 24; seed += 3) {
    make_random(seed, 9, 1 + seed % 5 / 4, 8, item_counts[seed % 4]);
    double best = INFINITY;
    for (given.node_count = 1; given.node_count <= 9; given.node_count++) {
      double seconds = best_of(SPREAD_AUTO).seconds;
      // One margin is for the nodes and one for the schedule. On over five nodes, chains try only some divisions.
      bool every_division = given.chain_count == 1 || given.node_count <= 5;
      assert_true(seconds < best * (every_division ? MARGIN * MARGIN : 1.15));
      best = fmin(best, seconds);
    }
  }
}

static void test_a_slow_node_or_link_is_left_out_unless_a_schedule_is_named(void **state) {
  (void)state;
  make_cluster(5);
  add_chain(8, MS, 1e5);
  slow_down(1, 50);
  given.nodes[3].link.bytes_per_ns = 0.001;
  assert_int_equal(nodes_of(best_of(SPREAD_AUTO).routes), 1 | 4 | 16);
  for (spread_schedule kind = SPREAD_SCATTER_GATHER; kind < SPREAD_SCHEDULES; kind++)
    assert_int_equal(nodes_of(best_of(kind).routes), 31);
}

static void test_one_fast_node_stays_alone(void **state) {
  (void)state;
  static spread_list list;
  for (size_t fast = 0; fast < 4; fast++) {
    make_cluster(4);
    add_chain(20, MS, 1e5);
    slow_down(fast, 0.01);
    assert_int_equal(spread_search(&given, SPREAD_AUTO, &list, NULL), LEVADA_OK);
    assert_int_equal(nodes_of(list.choices[0].routes), 1u << fast);
    assert_int_equal(list.choices[0].kind, SPREAD_SCATTER_GATHER);
    assert_int_equal(list.choices[fast ? list.count - 1 : 0].routes[0].leg_count, 0);
  }
}

static void test_the_goal_decides_between_replicas_and_slices(void **state) {
  (void)state;
  make_cluster(4);
  spread_chain *chain = add_chain(6, 10 * MS, 1e4);
  for (size_t a = 0; a < 6; a++) offer_slices(&chain->actors[a], 1);
  for (size_t n = 0; n < 4; n++) given.nodes[n].link.latency_ns = 0.5 * MS;
  assert_int_equal(best_of(SPREAD_AUTO).kind, SPREAD_SCATTER_GATHER);
  given.for_latency = true;
  spread choice = best_of(SPREAD_AUTO);
  assert_int_equal(choice.kind, SPREAD_CORE_ASSIGNMENT);
  assert_near(choice.routes[0].latency_ns, (15 + 7 * 0.5) * MS, 1e-6);
  assert_near(choice.seconds, 1e4 * 0.0185, 1e-6);
}

static void test_core_assignment_with_nothing_to_slice_cuts_evenly(void **state) {
  (void)state;
  make_cluster(3);
  add_chain(9, MS, 1000);
  spread choice = best_of(SPREAD_CORE_ASSIGNMENT);
  assert_int_equal(choice.routes[0].leg_count, 3);
  assert_near(choice.routes[0].period_ns, 3 * MS, 1e-6);
}

static void test_a_chain_too_large_for_a_node_is_cut_or_refused(void **state) {
  (void)state;
  static spread_list list;
  make_cluster(4);
  spread_chain *chain = add_chain(4, MS, 1000);
  for (size_t i = 0; i < 4; i++) chain->actors[i].held_bytes = 100 * MB, given.nodes[i].memory_bytes = 250 * MB;
  assert_near(best_of(SPREAD_AUTO).routes[0].period_ns, MS, 1e-6);
  ASSERT_FAILS(spread_search(&given, SPREAD_SCATTER_GATHER, &list, &failure), LEVADA_NO_MEMORY,
               "try --schedule pipeline");
  given.node_count = 1;
  ASSERT_FAILS(spread_search(&given, SPREAD_AUTO, &list, &failure), LEVADA_NO_MEMORY, "hold 381.5 MiB");
  chain->actors[2].held_bytes = 300 * MB;
  ASSERT_FAILS(spread_search(&given, SPREAD_AUTO, &list, &failure), LEVADA_NO_MEMORY, "'a2' holds 286.1 MiB");
  cost_of(0, 0, 1)->whole_ns = INFINITY;
  ASSERT_FAILS(spread_search(&given, SPREAD_AUTO, &list, &failure), LEVADA_INVALID, "can run 'a1'");
}

static void test_two_chains_divide_the_nodes_by_their_work(void **state) {
  (void)state;
  for (size_t nodes = 4; nodes <= 12; nodes += 4) {
    make_cluster(nodes);
    add_chain(18, MS, 3e4);
    add_chain(18, MS, 1e4);
    double ideal = 18 * 40 / (double)nodes;
    for (spread_schedule kind = SPREAD_AUTO; kind < SPREAD_SCHEDULES; kind++) {
      spread choice = best_of(kind);
      check_legal(&choice);
      assert_near(choice.seconds, ideal, 0.01);
      if (kind > SPREAD_SCATTER_GATHER) assert_int_equal(count_of(nodes_of(&choice.routes[1])), nodes / 4);
    }
  }
}

static void test_long_chains_on_many_nodes_are_cut_nearly_evenly(void **state) {
  (void)state;
  const size_t sizes[][2] = {{600, 6}, {600, 12}, {4000, 64}};
  for (size_t i = 0; i < COUNT_OF(sizes); i++) {
    size_t actors = sizes[i][0], nodes = sizes[i][1];
    make_cluster(nodes);
    levada_random random = levada_random_start(i + 2, 0);
    add_random_chain(&random, actors, 1e6);
    double all_ns = given.chains[0].home_ns, speeds = 0;
    for (size_t a = 0; a < actors; a++) {
      all_ns += cost_of(0, 0, a)->whole_ns;
      for (size_t n = 1; n < nodes; n++) *cost_of(0, n, a) = *cost_of(0, 0, a);
    }
    for (size_t n = 0; n < nodes; n++) {
      slow_down(n, (double)(1 + n % 3));
      speeds += 1 / (double)(1 + n % 3);
    }
    for (spread_schedule kind = SPREAD_AUTO; kind < SPREAD_SCHEDULES; kind++) {
      spread choice = best_of(kind);
      check_legal(&choice);
      double excess = choice.routes[0].period_ns * speeds / all_ns;
      if (kind != SPREAD_CORE_ASSIGNMENT) assert_true(excess < (kind == SPREAD_PIPELINE && nodes > 12 ? 1.15 : MARGIN));
      // A quarter of the work or so offers no slices.
      if (kind == SPREAD_CORE_ASSIGNMENT) assert_true(choice.routes[0].latency_ns < 0.7 * all_ns);
    }
  }
}

static void test_schedules_are_found_by_name(void **state) {
  (void)state;
  spread_schedule found = SPREAD_AUTO;
  assert_int_equal(spread_schedule_parse("core-assignment", &found, NULL), LEVADA_OK);
  assert_int_equal(found, SPREAD_CORE_ASSIGNMENT);
  ASSERT_FAILS(spread_schedule_parse("ring", &found, &failure), LEVADA_INVALID,
               "'ring': expected auto, scatter-gather");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_each_schedule_matches_brute_force),
      cmocka_unit_test(test_plans_of_any_size_are_legal),
      cmocka_unit_test(test_more_nodes_hardly_ever_hurt),
      cmocka_unit_test(test_a_slow_node_or_link_is_left_out_unless_a_schedule_is_named),
      cmocka_unit_test(test_one_fast_node_stays_alone),
      cmocka_unit_test(test_the_goal_decides_between_replicas_and_slices),
      cmocka_unit_test(test_core_assignment_with_nothing_to_slice_cuts_evenly),
      cmocka_unit_test(test_a_chain_too_large_for_a_node_is_cut_or_refused),
      cmocka_unit_test(test_two_chains_divide_the_nodes_by_their_work),
      cmocka_unit_test(test_long_chains_on_many_nodes_are_cut_nearly_evenly),
      cmocka_unit_test(test_schedules_are_found_by_name),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
