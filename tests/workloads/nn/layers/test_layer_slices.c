// Slices of random layers against the whole.
#include "workloads/nn/layers/random_nets.h"
#include "workloads/nn/layers/slice.h"

// Outside its ranges, a slice finds NaNs, and indices that no axis has.
static void compute_slice(const random_net *r, const nn_slice *part, char *output) {
  const nn_layer *layer = &part->layer;
  char *copies[NN_MAX_INPUTS] = {0};
  const void *inputs[NN_MAX_INPUTS] = {0};
  for (size_t i = 0; i < layer->input_count; i++) {
    if (layer->inputs[i] == NN_ABSENT) continue;
    const nn_value *value = &r->values[layer->inputs[i]];
    nn_range range = part->inputs[i];
    size_t size = nn_type_bytes(value->type);
    assert_true(range.begin < range.end && range.end <= value->count);
    copies[i] = memset(test_malloc(bytes_of(value)), value->type == LEVADA_I64 ? 0x7F : 0xFF, bytes_of(value));
    inputs[i] = memcpy(copies[i] + range.begin * size, token_of(r, layer->inputs[i], 0) + range.begin * size,
                       (range.end - range.begin) * size);
  }
  ASSERT_OK(nn_layer_compute(layer, inputs, output, &failure));
  for (size_t i = 0; i < layer->input_count; i++) test_free(copies[i]);
}

static bool check_slices(const random_net *r, const nn_layer *layer, size_t slices) {
  size_t size = nn_type_bytes(layer->output_type), covered = 0;
  for (size_t slice = 0; slice < slices; slice++) {
    nn_slice part;
    if (!nn_layer_slice(layer, slice, slices, &part)) {
      assert_int_equal(slice, 0);
      return false;
    }
    assert_int_equal(part.output.begin, covered);
    size_t count = part.output.end - covered;
    if (!count) continue;
    assert_int_equal(nn_layer_elements(&part.layer), count);
    char *output = test_malloc(count * size);
    compute_slice(r, &part, output);
    if (memcmp(output, token_of(r, layer->output, 0) + covered * size, count * size) != 0)
      GIVE_UP("seed %zu, layer %td: slice %zu of %zu differs", (size_t)r->seed, layer - r->layers, slice, slices);
    test_free(output);
    covered += count;
  }
  assert_int_equal(covered, nn_layer_elements(layer));
  return true;
}

static void slices_tile_the_output_and_need_only_their_ranges(void **state) {
  (void)state;
  size_t cut[NN_CONCAT + 1] = {0};
  for (uint64_t seed = 0; seed < 400; seed++) {
    random_net *r = random_net_create(seed, 10);
    for (const nn_layer *layer = r->layers; layer < r->layers + r->net.layer_count; layer++)
      cut[layer->kind] += check_slices(r, layer, draw(r, 1, 4)) && check_slices(r, layer, draw(r, 5, 16));
    random_net_destroy(r);
  }
  for (size_t kind = 0; kind < COUNT_OF(cut); kind++) assert_true(cut[kind] > 300);
}

static void a_picture_is_cut_into_even_rows_with_a_halo_of_one(void **state) {
  (void)state;
  const nn_window window = {1, 8, {56, 56}, {56, 56}, {3, 3}, {1, 1}, {1, 1}, {1, 1}, {1, 1}};
  const nn_layer layer = {.kind = NN_CONVOLUTION, .input_count = 2, .convolution = {window, 16, 1}};
  const size_t first_rows[] = {0, 13, 27, 41}, end_rows[] = {15, 29, 43, 56};
  for (size_t slice = 0; slice < 4; slice++) {
    nn_slice part;
    assert_true(nn_layer_slice(&layer, slice, 4, &part));
    assert_int_equal(part.inputs[0].begin, first_rows[slice] * 56 * 8);
    assert_int_equal(part.inputs[0].end, end_rows[slice] * 56 * 8);
    assert_true(nn_layer_flops(&part.layer) == 2.0 * 14 * 56 * 16 * 9 * 8);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(slices_tile_the_output_and_need_only_their_ranges),
      cmocka_unit_test(a_picture_is_cut_into_even_rows_with_a_halo_of_one),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
