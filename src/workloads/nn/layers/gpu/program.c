// Builds the layers' programs.
#include "engine/base/text.h"
#include "workloads/nn/layers/gpu/gpu.h"

#include <assert.h>

extern const char embedded_layer_shapes_cl[], embedded_layer_common_cl[];

// clang-format off
#define ENUMERATORS(X) \
  X(LEVADA_I8) X(LEVADA_I16) X(LEVADA_I32) X(LEVADA_U8) X(LEVADA_U16) X(LEVADA_U32) X(LEVADA_U64) \
  X(NN_CURVE_RELU) X(NN_CURVE_CLIP) X(NN_CURVE_LEAKY) X(NN_CURVE_SIGMOID) X(NN_CURVE_TANH) X(NN_CURVE_HARD_SIGMOID) \
  X(NN_CURVE_HARD_SWISH) X(NN_CURVE_SILU) X(NN_CURVE_GELU) X(NN_CURVE_GELU_TANH) \
  X(NN_POOL_MAX) X(NN_POOL_PADDED_MEAN) \
  X(NN_NEG) X(NN_ABS) X(NN_SIGN) X(NN_FLOOR) X(NN_CEIL) X(NN_ROUND) X(NN_RECIPROCAL) X(NN_SQRT) X(NN_EXP) X(NN_LOG) \
  X(NN_SIN) X(NN_COS) X(NN_ERF) X(NN_SOFTPLUS) X(NN_ELU) X(NN_ADD) X(NN_SUB) X(NN_MUL) X(NN_DIV) X(NN_POW) X(NN_MIN) \
  X(NN_MAX) X(NN_MOD) X(NN_FMOD) X(NN_PRELU) X(NN_EQUAL) X(NN_LESS) X(NN_LESS_EQUAL) X(NN_MUL_ADD) X(NN_WHERE) \
  X(NN_REDUCE_SUM) X(NN_REDUCE_MEAN) X(NN_REDUCE_PRODUCT) X(NN_REDUCE_MAX) X(NN_REDUCE_MIN) \
  X(NN_FIRST_MAX) X(NN_LAST_MAX) X(NN_LAST_MIN) X(NN_LOG_SOFTMAX) X(NN_STANDARDIZE)
// clang-format on

levada_status gpu_compile(levada_device *device, const char *const *sources, levada_program **out_program,
                          levada_error *error) {
  text names = {0};
#define X(name) text_append(&names, "#define " #name " %d\n", (int)(name));
  ENUMERATORS(X)
#undef X
  const char *all[8] = {names.data, embedded_layer_shapes_cl, embedded_layer_common_cl};
  for (size_t i = 0; sources[i]; i++) {
    assert(i + 4 < COUNT_OF(all));
    all[i + 3] = sources[i];
  }
  levada_status status =
      names.failed ? fail_memory(error, "a program's source") : levada_program_create(device, all, out_program, error);
  text_deinit(&names);
  return status;
}

levada_status gpu_launch(const gpu_layer *own, const char *name, size_t threads, const levada_argument *arguments,
                         size_t argument_count, levada_error *error) {
  levada_kernel *kernel = NULL;
  TRY(levada_program_kernel(own->shared->program, name, &kernel, error));
  return device_launch_early(kernel, divide_up(threads, GPU_THREADS), GPU_THREADS, arguments, argument_count, error);
}
