// nn_on_cpu against nn_layer_compute, in every instruction set that the machine has, with oneDNN and without.
#include "engine/device/cpu/cpu.h"
#include "workloads/nn/conv/onednn.h"
#include "workloads/nn/layers/cpu/route.h"
#include "workloads/nn/layers/random_layers.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { GUARD = 64, UNWRITTEN = 0xFF }; // Those bytes make a NaN.

// Floats between guards of NaN, which spoil a result that reads them.
typedef struct guarded {
  unsigned char *block;
  float *data;
  size_t count;
} guarded;

static guarded guarded_create(size_t count, size_t offset) {
  size_t bytes = round_up((GUARD + offset + count + GUARD) * sizeof(float), 256);
  unsigned char *block = aligned_alloc(256, bytes);
  assert_non_null(block);
  memset(block, UNWRITTEN, bytes);
  return (guarded){block, (float *)block + GUARD + offset, count};
}

static void guarded_destroy(guarded array) {
  const unsigned char *before = (unsigned char *)(array.data - GUARD),
                      *after = (unsigned char *)(array.data + array.count);
  for (size_t i = 0; i < GUARD * sizeof(float); i++) assert_int_equal(before[i] & after[i], UNWRITTEN);
  free(array.block);
}

// Makes LEVADA_ISA name it, if the machine has it.
static bool use_isa(cpu_isa isa) {
  cpu_isa chosen = ISA_SCALAR;
  setenv("LEVADA_ISA", cpu_isa_name(isa), 1);
  assert_int_equal(cpu_isa_choose(&chosen, NULL), LEVADA_OK);
  return chosen == isa;
}

// Runs twice, so that what a run leaves behind would show. Returns the route's name.
static const char *compute(const drawn_layer *drawn, const guarded *inputs, float *out) {
  const void *constants[NN_MAX_INPUTS] = {0};
  nn_operands operands = {0};
  for (size_t i = 0; i < drawn->layer.input_count; i++)
    if (drawn->constant[i])
      constants[i] = inputs[i].data;
    else
      operands.inputs[i].data = inputs[i].data;
  void *state = NULL;
  size_t scratch_bytes = 0, count = nn_layer_elements(&drawn->layer);
  assert_int_equal(nn_on_cpu.create(&drawn->layer, constants, &(nn_site){0}, &state, &scratch_bytes, NULL), LEVADA_OK);
  guarded output = guarded_create(count, between(0, 3)), scratch = guarded_create(scratch_bytes / sizeof(float), 0);
  operands.output.data = output.data;
  operands.scratch.data = scratch.data;
  assert_int_equal(nn_on_cpu.run(state, &operands, NULL), LEVADA_OK);
  memcpy(out, output.data, count * sizeof *out);
  assert_int_equal(nn_on_cpu.run(state, &operands, NULL), LEVADA_OK);
  assert_int_equal(memcmp(out, output.data, count * sizeof *out), 0);
  const char *route = cpu_route_name(state);
  nn_on_cpu.destroy(state);
  guarded_destroy(output);
  guarded_destroy(scratch);
  return route;
}

// Inputs are within 1, and weights are scaled to give sums of about 1.
static void draw_inputs(const drawn_layer *drawn, guarded *inputs) {
  double depth = nn_layer_flops(&drawn->layer) / (double)nn_layer_elements(&drawn->layer);
  for (size_t i = 0; i < drawn->layer.input_count; i++) {
    if (!drawn->counts[i]) continue;
    inputs[i] = guarded_create(drawn->counts[i], between(0, 3));
    float scale = i == 1 ? 3 / sqrtf((float)depth) : 1;
    for (size_t j = 0; j < inputs[i].count; j++) inputs[i].data[j] = draw_float() * scale;
  }
}

// Winograd may turn an infinity into NaN, and spread it over a patch.
static bool agrees(float found, float expected, double tolerance, bool spreads) {
  if (isnan(expected)) return isnan(found);
  return found == expected || (spreads && isnan(found)) ||
         (isfinite(expected) && fabs((double)found - expected) <= tolerance * fmax(1, fabsf(expected)));
}

// Returns how many instruction sets took `route`.
static size_t check_layer(const drawn_layer *drawn, size_t seed, const char *route) {
  static const float poisons[] = {NAN, INFINITY, -INFINITY};
  guarded inputs[NN_MAX_INPUTS] = {0};
  const void *places[NN_MAX_INPUTS] = {0};
  draw_inputs(drawn, inputs);
  bool poisoned = seed % 4 == 3;
  if (poisoned && inputs[0].data) inputs[0].data[between(0, inputs[0].count - 1)] = poisons[between(0, 2)];
  for (size_t i = 0; i < drawn->layer.input_count; i++) places[i] = inputs[i].data;
  size_t count = nn_layer_elements(&drawn->layer), taken = 0;
  guarded expected = guarded_create(count, 0), found = guarded_create(count, 0);
  assert_int_equal(nn_layer_compute(&drawn->layer, places, expected.data, NULL), LEVADA_OK);
  for (cpu_isa isa = ISA_SCALAR; isa <= ISA_NEON; isa++) {
    if (!use_isa(isa)) continue;
    const char *name = compute(drawn, inputs, found.data);
    bool winograd = strcmp(name, "Winograd") == 0;
    double tolerance = winograd || drawn->layer.kind == NN_REDUCE ? 3e-5 : 1e-5;
    taken += strcmp(name, route) == 0;
    for (size_t i = 0; i < count; i++)
      if (!agrees(found.data[i], expected.data[i], tolerance, winograd && poisoned))
        fail_msg("seed %zu, %s, route %s: element %zu is %.9g and not %.9g", seed, cpu_isa_name(isa), name, i,
                 found.data[i], expected.data[i]);
  }
  for (size_t i = 0; i < drawn->layer.input_count; i++)
    if (inputs[i].block) guarded_destroy(inputs[i]);
  guarded_destroy(expected);
  guarded_destroy(found);
  return taken;
}

typedef struct family {
  drawn_layer (*draw)(void);
  size_t layers;
  const char *route; // That some of them must take.
} family;

static void check_family(void **state) {
  const family *f = *state;
  bool found = false;
  assert_int_equal(onednn_load(&found, NULL), LEVADA_OK);
  if (!found && strcmp(f->route, "oneDNN") == 0) skip();
  size_t taken = 0;
  for (size_t seed = 0; seed < f->layers; seed++) {
    draw_state = seed * 0x9E3779B97F4A7C15U;
    drawn_layer drawn = f->draw();
    taken += check_layer(&drawn, seed, f->route);
  }
  assert_true(taken > 0);
}

// From 1e-20 to 1e20 with both signs, closely between -110 and 110, and what is not finite.
static guarded sweep(void) {
  enum { POWERS = 400, STEPS = 8800 };
  guarded x = guarded_create(2 * (POWERS + STEPS) + 3, 1);
  for (size_t i = 0; i < POWERS + STEPS; i++) {
    x.data[2 * i] = i < POWERS ? powf(10, (float)i / 10 - 20) : (float)(i - POWERS) / 80;
    x.data[2 * i + 1] = -x.data[2 * i];
  }
  memcpy(x.data + x.count - 3, (float[]){NAN, INFINITY, -INFINITY}, 3 * sizeof(float));
  return x;
}

// Within 1e-6 of the result, plus `slack`.
static void check_function(nn_map_op op, nn_curve_kind kind, double slack) {
  guarded x = sweep(), expected = guarded_create(x.count, 0), found = guarded_create(x.count, 0);
  drawn_layer drawn = {{.kind = NN_MAP, .input_count = 1, .curve = {kind, 0.25F, 0.5F}}};
  drawn.layer.map = (nn_map){op, 1, {x.count}, {{0, {1}}}, 1.5F, 0.5F};
  assert_int_equal(nn_layer_compute(&drawn.layer, (const void *[]){x.data}, expected.data, NULL), LEVADA_OK);
  for (cpu_isa isa = ISA_SCALAR; isa <= ISA_NEON; isa++) {
    if (!use_isa(isa)) continue;
    assert_string_equal(compute(&drawn, &x, found.data), "map");
    for (size_t i = 0; i < x.count; i++) {
      float want = expected.data[i];
      if (!agrees(found.data[i], want, (1e-6 * fabsf(want) + slack) / fmax(1, fabsf(want)), false))
        fail_msg("%s, operation %d, curve %d: %.9g gave %.9g and not %.9g", cpu_isa_name(isa), op, kind, x.data[i],
                 found.data[i], want);
    }
  }
  guarded_destroy(x);
  guarded_destroy(expected);
  guarded_destroy(found);
}

static void test_functions_keep_six_digits(void **state) {
  (void)state;
  check_function(NN_EXP, NN_CURVE_NONE, 1e-37);
  check_function(NN_ERF, NN_CURVE_NONE, 0);
  check_function(NN_ELU, NN_CURVE_NONE, 0);
  for (nn_curve_kind kind = NN_CURVE_RELU; kind <= NN_CURVE_GELU_TANH; kind++)
    check_function(NN_COPY, kind, kind >= NN_CURVE_GELU ? 5e-7 : 1e-35);
}

#define FAMILY(draw, layers, route)                                                                                    \
  {                                                                                                                    \
#draw " by " route, check_family, .initial_state = &(family) { draw, layers, route }                               \
  }

// oneDNN is looked for once in a process, so a child does without it.
static bool passes_without_onednn(void) {
  pid_t child = fork();
  if (child == 0) {
    const struct CMUnitTest tests[] = {FAMILY(draw_product, 200, "packed")};
    setenv("LEVADA_ONEDNN", "none", 1);
    exit(cmocka_run_group_tests_name("without oneDNN", tests, NULL, NULL));
  }
  int status = 1;
  return waitpid(child, &status, 0) == child && status == 0;
}

int main(void) {
  const struct CMUnitTest tests[] = {
      FAMILY(draw_convolution, 120, "direct"),
      FAMILY(draw_deep_convolution, 24, "direct"),
      FAMILY(draw_dense_convolution, 24, "dense"),
      FAMILY(draw_narrow_winograd, 24, "Winograd"),
      FAMILY(draw_wide_winograd, 8, "Winograd"),
      FAMILY(draw_depthwise, 200, "depthwise"),
      FAMILY(draw_pool, 120, "pool"),
      FAMILY(draw_product, 60, "thin"),
      FAMILY(draw_product, 200, "oneDNN"),
      FAMILY(draw_map, 600, "map"),
      FAMILY(draw_reduce, 120, "reduce"),
      FAMILY(draw_norm, 160, "norm"),
      FAMILY(draw_concat, 24, "concat"),
      cmocka_unit_test(test_functions_keep_six_digits),
  };
  bool passed = passes_without_onednn();
  return cmocka_run_group_tests(tests, NULL, NULL) || !passed;
}
