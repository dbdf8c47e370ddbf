#include "engine/plan/problems.h"

static shortlist list;

static const placement *best(void) {
  search_placements(&given, &list);
  assert_true(list.count > 0);
  return &list.candidates[0].placement;
}

static double best_total(void) {
  best();
  return estimate_total(&list.candidates[0].estimate);
}

// Counts through every device and worker for every actor, where the accelerator's actors leave only a worker that
// has host work.
static double least_by_counting(size_t count, size_t workers) {
  double least = INFINITY;
  for (size_t code = 0; code < (size_t)pow(2.0 * (double)workers, (double)count); code++) {
    placement choice = {0};
    uint64_t on_host = 0, on_gpu = 0;
    bool allowed = true;
    for (size_t a = 0, rest = code; a < count; a++, rest /= 2 * workers) {
      choice.devices[a] = rest % 2;
      choice.workers[a] = (uint8_t)(rest / 2 % workers);
      choice.teams[a] = 1;
      uint64_t worker = actor_bit(choice.workers[a]);
      allowed &= !choice.devices[a] || !on_gpu || on_gpu == worker || (on_gpu & on_host);
      on_gpu = choice.devices[a] ? worker : on_gpu;
      on_host |= choice.devices[a] ? 0 : worker;
    }
    estimate guess;
    estimate_placement(&given, &choice, &guess);
    if (allowed) least = fmin(least, estimate_total(&guess));
  }
  return least;
}

static void test_a_small_search_finds_the_least_and_lists_in_order(void **state) {
  (void)state;
  levada_random random = levada_random_start(2, 0);
  for (size_t trial = 0; trial < 25; trial++) {
    size_t count = 2 + draw_below(&random, 3), cores = 1 + draw_below(&random, 3);
    double costs_ns[4] = {0}, gpu_ns[4] = {0};
    feedback loops[4];
    draw_chain(&random, count, gpu_ns, loops);
    draw_chain(&random, count, costs_ns, loops);
    pose_chain(count, costs_ns, loops, (size_t)4 << draw_below(&random, 18), cores);
    add_gpu(count, gpu_ns);
    ASSERT_NEAR(best_total(), least_by_counting(count, cores), 1e-9);
    bool on_host = false;
    for (size_t i = 0; i < list.count; i++) {
      on_host |= !memchr(list.candidates[i].placement.devices, GPU, count);
      for (size_t j = 0; j < i; j++) {
        assert_true(estimate_total(&list.candidates[j].estimate) <= estimate_total(&list.candidates[i].estimate));
        assert_memory_not_equal(&list.candidates[i].placement, &list.candidates[j].placement, sizeof(placement));
      }
    }
    assert_true(on_host);
  }
}

// The least that the busiest of `parts` runs of neighbours can take.
static double best_cut(const double *costs_ns, size_t count, size_t parts) {
  double least[PROBLEM_MAX_ACTORS + 1] = {0};
  for (size_t end = 1; end <= count; end++) least[end] = least[end - 1] + costs_ns[end - 1];
  while (--parts)
    for (size_t end = count; end; end--) {
      double last = 0;
      for (size_t start = end; start--;) least[end] = fmin(least[end], fmax(least[start], last += costs_ns[start]));
    }
  return least[count];
}

static void test_a_long_chain_is_cut_about_as_well_as_can_be(void **state) {
  (void)state;
  levada_random random = levada_random_start(3, 0);
  for (size_t count = 12; count <= PROBLEM_MAX_ACTORS; count += 26) {
    double costs_ns[PROBLEM_MAX_ACTORS];
    for (size_t a = 0; a < count; a++) costs_ns[a] = levada_random_uniform(&random, 1e3, 100e3);
    pose_chain(count, costs_ns, NULL, 4, 4);
    assert_true(best_total() <= 1.02 * JITTER(4) * best_cut(costs_ns, count, 4) * ITERATIONS / 1e9);
  }
}

static void test_start_up_keeps_a_short_job_off_the_gpu(void **state) {
  (void)state;
  pose_chain(2, (double[]){1e3, 1000e3}, (feedback[]){{1, 1}, {0}}, 4, 1);
  add_gpu(2, (double[]){-1, 10e3});
  assert_int_equal(best()->devices[1], GPU);
  given.outlook.iterations[0] = 400;
  assert_int_equal(best()->devices[1], PLATFORM_HOST);
  given.pinned[1] = GPU;
  assert_int_equal(best()->devices[1], GPU);
  assert_int_equal(list.count, 1);
  given.pinned[0] = GPU;
  search_placements(&given, &list);
  assert_int_equal(list.count, 0);
}

static void test_a_long_chain_stays_whole_on_a_far_faster_gpu(void **state) {
  (void)state;
  enum { COUNT = 26 };
  double costs_ns[COUNT], gpu_ns[COUNT];
  for (size_t times = 1; times <= 16; times *= 16) {
    for (size_t a = 0; a < COUNT; a++) {
      bool end = a == 0 || a == COUNT - 1;
      costs_ns[a] = end ? 10e3 : 20e3 * (double)times;
      gpu_ns[a] = end ? -1 : 20e3;
    }
    pose_chain(COUNT, costs_ns, NULL, 2000000, 1);
    add_gpu(COUNT, gpu_ns);
    const placement *found = best();
    size_t beside_first = 0;
    for (size_t a = 0; a < COUNT; a++)
      beside_first += found->devices[a] == GPU && found->workers[a] == found->workers[1];
    assert_int_equal(beside_first == COUNT - 2, times == 16);
  }
}

static void test_cores_go_to_a_team_or_a_pipeline(void **state) {
  (void)state;
  for (size_t tokens = 1; tokens <= 2; tokens++) {
    pose_chain(2, (double[]){100e3, 100e3}, (feedback[]){{1, tokens}, {0}}, 4, 2);
    given.teams[1] = (cost_row){2, {{0, 70e3}}, actor_bit(1)};
    assert_int_equal(best()->workers[1], tokens - 1);
    assert_int_equal(best()->teams[1], tokens == 1 ? 2 : 1);
  }
}

static void test_actors_that_need_the_caller_stay_with_it(void **state) {
  (void)state;
  static levada_actor_type bound;
  pose_chain(3, (double[]){100e3, 100e3, 100e3}, NULL, 4, 3);
  bound = *chain->actors[2]->type;
  bound.traits |= LEVADA_CALLER_THREAD;
  chain->actors[2]->type = &bound;
  assert_memory_equal(best()->workers, ((uint8_t[]){1, 2, 0}), 3);
  chain->actors[1]->type = &bound;
  assert_memory_equal(best()->workers, ((uint8_t[]){1, 0, 0}), 3);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(test_a_small_search_finds_the_least_and_lists_in_order),
      cmocka_unit_test(test_a_long_chain_is_cut_about_as_well_as_can_be),
      cmocka_unit_test(test_start_up_keeps_a_short_job_off_the_gpu),
      cmocka_unit_test(test_a_long_chain_stays_whole_on_a_far_faster_gpu),
      cmocka_unit_test(test_cores_go_to_a_team_or_a_pipeline),
      cmocka_unit_test(test_actors_that_need_the_caller_stay_with_it),
  };
  int failures = cmocka_run_group_tests(tests, NULL, NULL);
  drop_problem();
  return failures;
}
