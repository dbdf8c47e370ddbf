// The corners of nn_layer_compute that ONNX's own tests leave out.
#include "engine/base/support.h"
#include "workloads/nn/layers/layer.h"

#include <math.h>

static void map(nn_map_op op, levada_dtype type, levada_dtype output_type, size_t count, const void *x, const void *y,
                void *output) {
  const nn_layer layer = {.kind = NN_MAP,
                          .input_count = y ? 2 : 1,
                          .type = type,
                          .output_type = output_type,
                          .map = {op, 1, {count}, {{0, {1}}, {0, {1}}}}};
  ASSERT_OK(nn_layer_compute(&layer, (const void *[]){x, y}, output, &failure));
}

static void integers_are_exact_and_never_trap(void **state) {
  (void)state;
  const int64_t x[] = {7, -7, 7, INT64_MIN, 5, INT64_MAX, -1}, y[] = {2, 2, -2, -1, 0, 1, -3};
  const struct {
    nn_map_op op;
    int64_t expected[7];
  } rows[] = {
      {NN_DIV, {3, -3, -3, INT64_MIN, 0, INT64_MAX, 0}},
      {NN_MOD, {1, 1, -1, 0, 0, 0, -1}},
      {NN_FMOD, {1, -1, 1, 0, 0, 0, -1}},
      {NN_SUB, {5, -9, 9, INT64_MIN + 1, 5, INT64_MAX - 1, 2}},
      {NN_POW, {49, 49, 0, 0, 1, INT64_MAX, -1}},
      {NN_MIN, {2, -7, -2, INT64_MIN, 0, 1, -3}},
  };
  for (size_t i = 0; i < COUNT_OF(rows); i++) {
    int64_t found[7];
    map(rows[i].op, LEVADA_I64, LEVADA_I64, 7, x, y, found);
    assert_memory_equal(found, rows[i].expected, sizeof found);
  }
  int32_t quotient = 0;
  map(NN_DIV, LEVADA_I32, LEVADA_I32, 1, &(int32_t){INT32_MIN}, &(int32_t){-1}, &quotient);
  assert_true(quotient == INT32_MIN);
  uint8_t less = 1;
  map(NN_LESS, LEVADA_U64, LEVADA_U8, 1, &(uint64_t){UINT64_MAX}, &(uint64_t){1}, &less);
  assert_int_equal(less, 0);
}

static void casts_are_defined_for_every_number(void **state) {
  (void)state;
  const float x[] = {-1.9F, 300.5F, NAN, INFINITY, -1e30F};
  int64_t wide[5];
  map(NN_CAST, LEVADA_F32, LEVADA_I64, 5, x, NULL, wide);
  assert_memory_equal(wide, ((int64_t[]){-1, 300, 0, INT64_MAX, INT64_MIN}), sizeof wide);
  uint8_t narrow[5];
  map(NN_CAST, LEVADA_F32, LEVADA_U8, 5, x, NULL, narrow);
  assert_memory_equal(narrow, ((uint8_t[]){255, 44, 0, 255, 0}), sizeof narrow);
  float rounded = 0;
  map(NN_CAST, LEVADA_I64, LEVADA_F32, 1, &(int64_t){-(1LL << 60) - (1LL << 36) - 1}, NULL, &rounded);
  assert_true(rounded == -0x1p60F - 0x1p37F);
}

static void halves_round_to_even_and_nan_wins(void **state) {
  (void)state;
  float found[4];
  map(NN_ROUND, LEVADA_F32, LEVADA_F32, 4, (float[]){0.5F, 1.5F, 2.5F, -3.5F}, NULL, found);
  assert_memory_equal(found, ((float[]){0, 2, 2, -4}), sizeof found);
  for (nn_map_op op = NN_MIN; op <= NN_MAX; op++) {
    map(op, LEVADA_F32, LEVADA_F32, 2, (float[]){NAN, 1}, (float[]){1, NAN}, found);
    assert_true(isnan(found[0]) && isnan(found[1]));
  }
  for (nn_reduce_op op = NN_FIRST_MAX; op <= NN_LAST_MIN; op++) {
    const nn_layer layer = {.kind = NN_REDUCE, .input_count = 1, .output_type = LEVADA_I64, .reduce = {{1, 5, 1}, op}};
    int64_t place = -1;
    ASSERT_OK(nn_layer_compute(&layer, (const void *[]){(float[]){1, NAN, 9, NAN, -9}}, &place, &failure));
    assert_int_equal(place, op < NN_LAST_MAX ? 1 : 3);
  }
}

static void an_index_out_of_range_names_its_node(void **state) {
  (void)state;
  const nn_layer layer = {"pick", NN_GATHER, 2, .gather = {{1, 2, 1}, 1}};
  const float data[] = {1, 2};
  float found = 0;
  ASSERT_FAILS(nn_layer_compute(&layer, (const void *[]){data, &(int64_t){-3}}, &found, &failure), LEVADA_INVALID,
               "'pick' was given the index -3");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(integers_are_exact_and_never_trap),
      cmocka_unit_test(casts_are_defined_for_every_number),
      cmocka_unit_test(halves_round_to_even_and_nan_wins),
      cmocka_unit_test(an_index_out_of_range_names_its_node),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
