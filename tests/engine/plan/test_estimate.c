#include "engine/plan/model.h"
#include "engine/plan/passage.h"
#include "engine/plan/problems.h"

static estimate guess;

static double period_ns(placement choice) {
  for (size_t a = 0; a < chain->actor_count; a++) choice.teams[a] = choice.teams[a] ? choice.teams[a] : 1;
  estimate_placement(&given, &choice, &guess);
  return guess.seconds * 1e9 / given.outlook.iterations[0];
}

static transfer scheme_of(const placement *choice, const graph_channel *channel) {
  routing routes;
  routing_init(&routes, &given, choice);
  return routes.transfers[channel->id];
}

// Plays every firing at the earliest moment at which its tokens and its worker are ready.
static double simulate(size_t count, const double *costs_ns, const feedback *loops, const uint8_t *workers) {
  enum { ROUNDS = 1200, MOST = 8 };
  static double ends[ROUNDS][MOST];
  double free_at[MOST] = {0};
  for (size_t i = 0; i < ROUNDS; i++)
    for (size_t a = 0; a < count; a++) {
      double start = fmax(free_at[workers[a]], a ? ends[i][a - 1] : 0);
      if (loops[a].tokens && i >= loops[a].tokens) start = fmax(start, ends[i - loops[a].tokens][loops[a].from]);
      free_at[workers[a]] = ends[i][a] = start + costs_ns[a];
    }
  return ends[ROUNDS - 1][count - 1] / ROUNDS;
}

static void test_random_chains_match_a_simulation(void **state) {
  (void)state;
  levada_random random = levada_random_start(1, 0);
  size_t by_loop = 0;
  for (size_t trial = 0; trial < 400; trial++) {
    size_t count = 2 + draw_below(&random, 7);
    double costs_ns[8];
    feedback loops[8];
    placement choice = {0};
    draw_chain(&random, count, costs_ns, loops);
    for (size_t a = 1; a < count; a++) choice.workers[a] = (uint8_t)(choice.workers[a - 1] + draw_below(&random, 2));
    pose_chain(count, costs_ns, loops, 4, 8);
    double predicted = period_ns(choice) / JITTER(choice.workers[count - 1] + 1);
    ASSERT_NEAR(predicted, simulate(count, costs_ns, loops, choice.workers), 0.01);
    by_loop += guess.limit == LIMIT_LOOP;
  }
  assert_in_range(by_loop, 40, 360);
}

static void test_a_stage_that_surrounds_another_waits_for_it(void **state) {
  (void)state;
  pose_chain(3, (double[]){1e3, 50e3, 40e3}, (feedback[]){{2, 2}, {0}, {0}}, 4, 2);
  ASSERT_NEAR(period_ns((placement){.workers = {0, 0, 1}}), 51e3 * JITTER(2), 1e-4);
  assert_int_equal(guess.limit, LIMIT_WORKER);
  assert_int_equal(guess.bottleneck, 1);
  ASSERT_NEAR(period_ns((placement){.workers = {0, 1, 0}}), 91e3 * JITTER(2), 1e-4);
  assert_int_equal(guess.limit, LIMIT_LOOP);
}

static void test_short_runs_overlap_nothing(void **state) {
  (void)state;
  pose_chain(2, (double[]){50e3, 40e3}, NULL, 4, 2);
  given.outlook.run_iterations[0] = 1;
  ASSERT_NEAR(period_ns((placement){.workers = {0, 1}}), 90e3, 0.02);
  given.outlook.run_iterations[0] = 10;
  ASSERT_NEAR(period_ns((placement){.workers = {0, 1}}), 54e3, 0.03);
}

static void test_teams_cannot_exceed_the_cores(void **state) {
  (void)state;
  pose_chain(2, (double[]){100e3, 100e3}, NULL, 4, 2);
  given.teams[1] = (cost_row){2, {{60e3, 60e3}}, UINT64_MAX};
  ASSERT_NEAR(period_ns((placement){.workers = {0, 1}, .teams = {2, 2}}), 120e3 * JITTER(2), 1e-4);
  assert_int_equal(guess.limit, LIMIT_CORES);
  assert_true(isinf(period_ns((placement){.teams = {4, 1}})));
}

static void test_a_round_trip_costs_its_latency_and_bytes(void **state) {
  (void)state;
  const placement split = {.devices = {0, GPU}};
  pose_chain(2, (double[]){1e3, 90e3}, (feedback[]){{1, 1}, {0}}, 64, 1);
  add_gpu(2, (double[]){-1, 2e3});
  ASSERT_NEAR(period_ns(split), 1e3 + 2e3 + 2 * 5e3, 0.01);
  assert_int_equal(scheme_of(&split, chain->actors[0]->ports[0].channel), TRANSFER_SHARED);
  ASSERT_NEAR(guess.startup_seconds, 0.5, 1e-9);

  pose_chain(2, (double[]){1e3, 90e3}, (feedback[]){{1, 1}, {0}}, 1000000, 1);
  add_gpu(2, (double[]){-1, 2e3});
  const graph_channel *large = chain->actors[0]->ports[0].channel;
  ASSERT_NEAR(period_ns(split), 1e3 + 2e3 + 11e3 + 100e3, 0.01);
  assert_int_equal(scheme_of(&split, large), TRANSFER_PINNED);
  assert_ptr_equal(guess.inlet->channel, large);
  assert_int_equal(scheme_of(&(placement){0}, large), TRANSFER_AUTO);
  given.transfer = TRANSFER_COPY;
  ASSERT_NEAR(period_ns(split), 1e3 + 2e3 + 24e3 + 250e3, 0.01);
  given.platform.devices[GPU].links[TRANSFER_COPY].bytes_per_ns = 0;
  assert_true(isinf(period_ns(split)));
}

static void test_one_worker_overlaps_its_accelerator_where_a_loop_has_slack(void **state) {
  (void)state;
  for (size_t tokens = 1; tokens <= 2; tokens++) {
    pose_chain(2, (double[]){1000e3, 9000e3}, (feedback[]){{1, tokens}, {0}}, 64, 1);
    add_gpu(2, (double[]){-1, 1000e3});
    ASSERT_NEAR(period_ns((placement){.devices = {0, GPU}}), 2000e3 / (double)tokens, 0.02);
  }
  given.transfer = TRANSFER_COPY;
  ASSERT_NEAR(period_ns((placement){.devices = {0, GPU}}), 2000e3, 0.02);
}

static void test_large_copies_overlap_the_kernels_and_share_the_bus(void **state) {
  (void)state;
  const placement through = {.devices = {0, GPU, 0}};
  pose_chain(3, (double[]){100e3, 90e6, 100e3}, NULL, 8000000, 1);
  add_gpu(3, (double[]){-1, 500e3, -1});
  ASSERT_NEAR(period_ns(through), 800e3, 0.01);
  assert_int_equal(guess.limit, LIMIT_LINK);
  assert_non_null(guess.inlet);
  given.platform.devices[GPU].bus_bytes_per_ns = 40;
  ASSERT_NEAR(period_ns(through), 500e3 + 2 * 6e3, 0.01);
  assert_int_equal(guess.bottleneck, 1);
  given.transfer = TRANSFER_COPY;
  assert_true(period_ns(through) > 700e3 + 2 * 2000e3);
}

static void test_absent_hardware_is_modelled_and_marked(void **state) {
  (void)state;
  pose_chain(1, (double[]){100e3}, NULL, 4, 10);
  add_gpu(1, (double[]){1});
  given.teams[1] = (cost_row){2, {{55e3}}, UINT64_MAX};
  ASSERT_NEAR(period_ns((placement){.teams = {2}}), 55e3, 1e-9);
  assert_false(guess.modelled);
  model_more_cores(&given);
  ASSERT_NEAR(period_ns((placement){.teams = {10}}), 10e3 + 90e3 / 10, 1e-9);
  assert_true(guess.modelled);
  given.platform.devices[GPU].gflops = 5000;
  given.platform.devices[GPU].firing_ns = 3e3;
  model_accelerator(&given, GPU, 100, UINT64_MAX);
  ASSERT_NEAR(period_ns((placement){.devices = {GPU}}), 3e3 + 2e3, 1e-4);
  assert_true(guess.modelled);
  given.platform.devices[PLATFORM_HOST].gflops = 200;
  model_other_host(&given, 100);
  ASSERT_NEAR(period_ns((placement){0}), 50e3, 1e-9);
  assert_true(guess.modelled);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_random_chains_match_a_simulation),
      cmocka_unit_test(test_a_stage_that_surrounds_another_waits_for_it),
      cmocka_unit_test(test_short_runs_overlap_nothing),
      cmocka_unit_test(test_teams_cannot_exceed_the_cores),
      cmocka_unit_test(test_a_round_trip_costs_its_latency_and_bytes),
      cmocka_unit_test(test_one_worker_overlaps_its_accelerator_where_a_loop_has_slack),
      cmocka_unit_test(test_large_copies_overlap_the_kernels_and_share_the_bus),
      cmocka_unit_test(test_absent_hardware_is_modelled_and_marked),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  drop_problem();
  return failures;
}
