// What the files of nn_on_gpu share.
#ifndef LEVADA_NN_LAYERS_GPU_GPU_H
#define LEVADA_NN_LAYERS_GPU_GPU_H

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/device.h"
#include "workloads/nn/layers/gpu/layer_shapes.cl"
#include "workloads/nn/layers/method.h"

// No array has more elements, so that kernels can index with ints, also a little past the end.
enum { GPU_MOST_ELEMENTS = 2000000000 };

typedef struct gpu_shared {
  levada_program *program; // Takes shapes at run time, and serves every layer.
  size_t wide, panel;      // As in layer_sums.cl.
} gpu_shared;

typedef struct gpu_layer {
  const nn_layer *layer;
  nn_site site;
  gpu_shared *shared;
  levada_buffer *constants[NN_MAX_INPUTS];
  size_t scratch_bytes;
  levada_buffer *packed; // Constant weights in panels.
  levada_buffer *fault;  // Of a gather.
} gpu_layer;

// A layer's operands with its constants among them. An absent input has no buffer.
typedef struct gpu_arrays {
  levada_memory inputs[NN_MAX_INPUTS], output, scratch;
} gpu_arrays;

typedef struct gpu_routine {
  bool (*takes)(const nn_layer *layer);
  // The elements of an input that the layer may read, from its start.
  size_t (*extent)(const nn_layer *layer, size_t input);
  // Optional. The constants are on the device by then.
  levada_status (*prepare)(gpu_layer *own, levada_error *error);
  levada_status (*run)(gpu_layer *own, const gpu_arrays *arrays, levada_error *error);
} gpu_routine;

extern const gpu_routine gpu_convolution, gpu_product, gpu_pool, gpu_map, gpu_gather, gpu_concat, gpu_reduce, gpu_norm;

// Builds `sources`, a null-terminated list of at most four, after what all the layers' kernels use.
levada_status gpu_compile(levada_device *device, const char *const *sources, levada_program **out_program,
                          levada_error *error);

// Queues a kernel of the shared program on at least `threads` threads.
levada_status gpu_launch(const gpu_layer *own, const char *name, size_t threads, const levada_argument *arguments,
                         size_t argument_count, levada_error *error);
#define GPU_LAUNCH(own, name, threads, error, ...)                                                                     \
  gpu_launch(own, name, threads, (levada_argument[]){__VA_ARGS__}, COUNT_OF(((levada_argument[]){__VA_ARGS__})), error)
#define GPU_VALUE(variable)                                                                                            \
  { .value = &(variable), .value_bytes = sizeof(variable) }

size_t gpu_type_bytes(levada_dtype type);

static inline bool gpu_fits(double elements) { return elements <= GPU_MOST_ELEMENTS; }
static inline bool gpu_is_aligned(levada_memory memory) { return memory.offset_bytes % 16 == 0; }
static inline gpu_curve gpu_curve_of(const nn_layer *layer) {
  return (gpu_curve){(int)layer->curve.kind, layer->curve.a, layer->curve.b};
}

// Whether the kernels can index the window's pictures, and outputs of `depth` channels.
bool gpu_window_fits(const nn_window *window, size_t depth);
gpu_window gpu_window_of(const nn_window *window);

#endif
