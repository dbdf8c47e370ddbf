// The seeds are fixed, and each bound is at least four standard deviations wide.
#include "engine/base/random.h"
#include "engine/base/support.h"

enum { DRAWS = 200000, BINS = 50 };

static void assert_flat(const size_t counts[BINS]) {
  double chi_square = 0, expected = (double)DRAWS / BINS;
  for (size_t i = 0; i < BINS; i++) chi_square += pow((double)counts[i] - expected, 2) / expected;
  assert_true(chi_square > 9 && chi_square < 100);
}

static size_t bin_of(double unit) {
  assert_true(unit >= 0 && unit < 1);
  return (size_t)(unit * BINS) % BINS;
}

static double normal_cdf(double x) { return erfc(-x / M_SQRT2) / 2; }

static void draws_follow_their_distributions(void **state) {
  (void)state;
  size_t counts[5][BINS] = {{0}};
  levada_random random = levada_random_start(1, 2);
  for (uint64_t i = 0; i < DRAWS; i++) {
    counts[0][bin_of((levada_random_uniform(&random, -3, 5) + 3) / 8)]++;
    counts[1][bin_of(normal_cdf(levada_random_normal(&random)))]++;
    counts[2][bin_of(random_unit(random_bits(3, i)))]++;
    counts[3][bin_of(normal_cdf(random_gaussian(random_bits(4, i))))]++;
    counts[4][random_below(random_bits(5, i), BINS)]++;
  }
  for (size_t i = 0; i < COUNT_OF(counts); i++) assert_flat(counts[i]);
}

static void extreme_bits_stay_in_range(void **state) {
  (void)state;
  assert_true(random_unit(0) == 0 && random_unit(UINT64_MAX) < 1);
  assert_true(isfinite(random_gaussian(0)) && isfinite(random_gaussian(UINT64_MAX)));
  assert_int_equal(random_below(UINT64_MAX, 7), 6);
}

static void a_draw_depends_only_on_its_position(void **state) {
  (void)state;
  levada_random walked = levada_random_start(7, 0), jumped = walked;
  for (int i = 0; i < 100; i++) levada_random_uniform(&walked, 0, 1);
  jumped.position = 100;
  assert_true(levada_random_normal(&walked) == levada_random_normal(&jumped));
}

static void neighbouring_streams_are_unrelated(void **state) {
  (void)state;
  static const uint64_t others[][2] = {{1, 0}, {0, 2}, {1, 1}};
  for (size_t i = 0; i < COUNT_OF(others); i++) {
    levada_random a = levada_random_start(0, 1), b = levada_random_start(others[i][0], others[i][1]);
    double sum = 0;
    for (int draw = 0; draw < DRAWS; draw++) sum += levada_random_normal(&a) * levada_random_normal(&b);
    assert_true(fabs(sum) < 4 * sqrt(DRAWS));
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(draws_follow_their_distributions), cmocka_unit_test(extreme_bits_stay_in_range),
      cmocka_unit_test(a_draw_depends_only_on_its_position), cmocka_unit_test(neighbouring_streams_are_unrelated)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}
