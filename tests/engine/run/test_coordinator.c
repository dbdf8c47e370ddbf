// The coordinator on simulated pipelines, against the best split found by trying them all. No clock is read.
#include "engine/base/sizes.h"
#include "engine/base/support.h"
#include "engine/run/coordinator.h"

#include <levada/random.h>
#include <math.h>

// A stage takes `serial`, and `tile` for each round of its tiles.
typedef struct load {
  double serial, tile;
  size_t tiles;
} load;

static levada_random dice;

static size_t draw(size_t count) { return (size_t)levada_random_uniform(&dice, 0, (double)count); }

static double time_of(load stage, size_t helpers) {
  return stage.serial + stage.tile * (double)divide_up(stage.tiles, helpers + 1);
}

static double best_period(const load *stages, size_t count, size_t helpers) {
  if (count == 1) return time_of(*stages, helpers);
  double best = INFINITY;
  for (size_t own = 0; own <= helpers; own++)
    best = fmin(best, fmax(time_of(*stages, own), best_period(stages + 1, count - 1, helpers - own)));
  return best;
}

static void check_books(const coordinator *state, size_t helpers) {
  size_t total = state->spare;
  for (size_t w = 0; w < state->workers; w++) {
    assert_true(state->owned[w] <= state->wanted[w]);
    assert_true(!state->spare || state->owned[w] == state->wanted[w]);
    total += state->owned[w];
  }
  assert_int_equal(total, helpers);
}

// The mean rate over `reviews`, as a share of the best split's.
static double simulate(coordinator *state, const load *stages, size_t helpers, size_t reviews) {
  double rates = 0;
  for (size_t w = 0; w < state->workers; w++) coordinator_request(state, w, stages[w].tiles - 1);
  for (size_t review = 0; review < reviews; review++) {
    double busy[4], period = 0;
    for (size_t w = 0; w < state->workers; w++) {
      period = fmax(period, time_of(stages[w], state->owned[w]));
      busy[w] = time_of(stages[w], state->owned[w]) * levada_random_uniform(&dice, 0.98, 1.02);
    }
    rates += 1 / period;
    coordinator_review(state, busy);
    check_books(state, helpers);
  }
  return rates / (double)reviews * best_period(stages, state->workers, helpers);
}

static void helpers_start_in_proportion_and_spare_ones_move_at_once(void **state) {
  (void)state;
  coordinator c;
  coordinator_init(&c, 3, 9, (size_t[]){15, 0, 5});
  assert_memory_equal(c.owned, ((size_t[]){7, 0, 2}), 3 * sizeof(size_t));
  coordinator_request(&c, 0, 1);
  assert_memory_equal(c.owned, ((size_t[]){1, 0, 5}), 3 * sizeof(size_t));
  coordinator_request(&c, 1, 7);
  assert_memory_equal(c.owned, ((size_t[]){1, 3, 5}), 3 * sizeof(size_t));
  check_books(&c, 9);
}

static void cores_follow_a_stage_that_turns_slow(void **state) {
  (void)state;
  const load early[] = {{1, 2, 16}, {20, 10, 64}}, late[] = {{1, 900, 16}, {20, 10, 64}};
  coordinator c;
  coordinator_init(&c, 2, 14, (size_t[]){7, 7});
  simulate(&c, early, 14, 3);
  assert_int_equal(c.bottleneck, 1);
  assert_true(simulate(&c, early, 14, 100) > 0.99);
  simulate(&c, late, 14, 3);
  assert_int_equal(c.bottleneck, 0);
  assert_true(simulate(&c, late, 14, 100) > 0.99);
}

static void random_pipelines_come_near_their_best_split(void **state) {
  (void)state;
  double sum = 0, worst = 1;
  enum { SEEDS = 100, PHASES = 3 };
  for (unsigned seed = 0; seed < SEEDS; seed++) {
    dice = levada_random_start(seed, 0);
    size_t workers = 2 + draw(2), helpers = draw(15);
    coordinator c;
    coordinator_init(&c, workers, helpers, (size_t[]){draw(16), draw(16), draw(16)});
    for (int phase = 0; phase < PHASES; phase++) {
      load stages[3] = {0};
      for (size_t w = 0; w < workers; w++)
        stages[w] = (load){levada_random_uniform(&dice, 0, 5), exp(levada_random_uniform(&dice, -2, 3)), 1 + draw(64)};
      double share = simulate(&c, stages, helpers, 300);
      sum += share;
      worst = fmin(worst, share);
    }
  }
  if (sum < 0.98 * SEEDS * PHASES || worst < 0.7) fail_msg("mean %g, worst %g", sum / SEEDS / PHASES, worst);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(helpers_start_in_proportion_and_spare_ones_move_at_once),
      cmocka_unit_test(cores_follow_a_stage_that_turns_slow),
      cmocka_unit_test(random_pipelines_come_near_their_best_split),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
