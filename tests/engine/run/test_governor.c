// The governor on simulated machines. No clock is read.
#include "engine/base/support.h"
#include "engine/run/governor.h"

#include <levada/random.h>

// Each thread of a team loses its core for 4 ms, `preemptions` times a second.
typedef struct machine {
  double firing_ns, speedups[17], preemptions;
} machine;

static levada_random dice;

// The rate over `seconds`, as a multiple of one core's.
static double simulate(governor *state, const machine *m, double seconds) {
  double now_ns = 0, firings = 0;
  while (now_ns < seconds * 1e9) {
    size_t size = governor_size(state);
    assert_in_range(size, 1, state->most);
    double time_ns = m->firing_ns / m->speedups[size] * levada_random_uniform(&dice, 0.97, 1.03);
    if (size > 1 && levada_random_uniform(&dice, 0, 1e9) < m->preemptions * time_ns) time_ns += 4e6;
    if (governor_watches(state)) governor_observe(state, (uint64_t)time_ns, 1);
    now_ns += time_ns;
    firings++;
  }
  return firings * m->firing_ns / now_ns;
}

static const double firing_times_ns[] = {12e3, 200e3, 1e6, 5e6};

static void a_losing_team_costs_little(void **state) {
  (void)state;
  for (unsigned seed = 0; seed < 20; seed++)
    for (size_t i = 0; i < COUNT_OF(firing_times_ns); i++) {
      const machine slow_link = {firing_times_ns[i], {0, 1, 0.4}}, busy = {firing_times_ns[i], {0, 1, 1.5}, 250};
      const machine *machines[] = {&slow_link, &busy};
      for (size_t j = 0; j < COUNT_OF(machines); j++) {
        governor g;
        dice = levada_random_start(seed, i);
        governor_init(&g, 1, 2);
        assert_true(simulate(&g, machines[j], 1) > 0.94);
        assert_true(simulate(&g, machines[j], 10) > 0.97);
      }
    }
}

static void a_winning_team_is_found_soon_and_kept(void **state) {
  (void)state;
  for (size_t i = 1; i < COUNT_OF(firing_times_ns); i++) {
    const machine quiet = {firing_times_ns[i], {0, 1, 1.8}, 2};
    governor g;
    dice = levada_random_start(1, i);
    governor_init(&g, 1, 2);
    simulate(&g, &quiet, 0.05);
    assert_int_equal(g.settled, 2);
    assert_true(simulate(&g, &quiet, 5) > 0.97 * 1.8);
  }
}

static void it_climbs_to_the_best_size(void **state) {
  (void)state;
  const machine peaked = {1e6, {[1] = 1, [2] = 1.9, [4] = 3.5, [8] = 2.5, [12] = 2}};
  const machine wide = {1e6, {[1] = 1, [2] = 1.9, [4] = 3.5, [8] = 6, [12] = 8}};
  governor g;
  governor_init(&g, 1, 12);
  simulate(&g, &peaked, 0.2);
  assert_true(simulate(&g, &peaked, 5) > 0.97 * 3.5);
  governor_init(&g, 1, 12);
  simulate(&g, &wide, 0.2);
  assert_true(simulate(&g, &wide, 5) > 0.97 * 8);
}

static void it_follows_a_machine_that_changes(void **state) {
  (void)state;
  const machine quiet = {300e3, {0, 1, 1.8}}, crowded = {300e3, {0, 1, 0.5}};
  governor g;
  governor_init(&g, 1, 2);
  simulate(&g, &quiet, 3);
  simulate(&g, &crowded, 0.04);
  assert_int_equal(g.settled, 1);
  simulate(&g, &crowded, 20);
  simulate(&g, &quiet, 5.1);
  assert_true(simulate(&g, &quiet, 1) > 1.7);
}

static void it_starts_where_it_is_told_and_leaves_if_that_loses(void **state) {
  (void)state;
  const machine wide = {1e6, {[1] = 1, [2] = 1.9, [4] = 3.5, [8] = 6, [11] = 7.5, [16] = 10}};
  const machine tiny = {300, {[1] = 1, [2] = 0.2, [4] = 0.2, [8] = 0.22, [11] = 0.25, [16] = 0.25}};
  const machine crowded = {4e6, {[1] = 1, [2] = 0.9, [4] = 0.7, [8] = 0.5, [11] = 0.4, [16] = 0.3}};
  governor g;
  governor_init(&g, 11, 16);
  assert_true(simulate(&g, &wide, 0.1) > 0.93 * 7.5);
  simulate(&g, &wide, 0.5);
  assert_int_equal(g.settled, 16);
  governor_init(&g, 11, 16);
  simulate(&g, &tiny, 0.002);
  assert_true(g.brief);
  assert_true(simulate(&g, &tiny, 0.1) > 0.99);
  governor_init(&g, 11, 16);
  simulate(&g, &crowded, 0.7); // Forty calls, and then the way down.
  assert_int_equal(g.settled, 1);
}

static void long_calls_are_seldom_risked_on_a_smaller_team(void **state) {
  (void)state;
  const machine slow = {2e9, {0, 1, 1.9}};
  governor g;
  governor_init(&g, 2, 2);
  assert_true(simulate(&g, &slow, 10) > 0.97 * 1.9);
  assert_true(simulate(&g, &slow, 1000) > 0.97 * 1.9);
}

// Whatever it had learnt, and wherever in its cycle of probes the change finds it.
static void it_follows_work_that_changes(void **state) {
  (void)state;
  const machine tiny = {300, {[1] = 1, [2] = 0.2, [4] = 0.2, [8] = 0.2, [16] = 0.2}};
  const machine small = {20e3, {[1] = 1, [2] = 0.8, [4] = 0.7, [8] = 0.6, [16] = 0.5}};
  const machine medium = {200e3, {[1] = 1, [2] = 1.8, [4] = 3, [8] = 2.5, [16] = 2}};
  const machine large = {8e6, {[1] = 1, [2] = 2, [4] = 3.9, [8] = 7.5, [16] = 14}};
  const machine *machines[] = {&tiny, &small, &medium, &large};
  const double best[] = {1, 1, 3, 14};
  for (unsigned seed = 0; seed < 48; seed++) {
    size_t before = seed % 4, after = (before + 1 + seed / 4 % 3) % 4;
    governor g;
    dice = levada_random_start(seed, 0);
    governor_init(&g, 1, 16);
    simulate(&g, machines[before], before ? levada_random_uniform(&dice, 0.3, 8) : 0.01);
    simulate(&g, machines[after], 0.3);
    double rate = simulate(&g, machines[after], after ? 1 : 0.02);
    if (rate < 0.93 * best[after]) fail_msg("seed %u, from %zu to %zu: a rate of %g", seed, before, after, rate);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_losing_team_costs_little),
      cmocka_unit_test(a_winning_team_is_found_soon_and_kept),
      cmocka_unit_test(it_climbs_to_the_best_size),
      cmocka_unit_test(it_follows_a_machine_that_changes),
      cmocka_unit_test(it_starts_where_it_is_told_and_leaves_if_that_loses),
      cmocka_unit_test(long_calls_are_seldom_risked_on_a_smaller_team),
      cmocka_unit_test(it_follows_work_that_changes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
