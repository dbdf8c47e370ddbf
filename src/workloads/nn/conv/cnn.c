#include "workloads/nn/conv/cnn.h"

#include "engine/base/error.h"
#include "engine/base/portable.h"
#include "engine/base/sizes.h"

#include "workloads/nn/conv/unpack.cl"

#include <stdlib.h>

extern const char embedded_unpack_cl[];

enum { THREADS = 256 };

struct nn_cnn {
  const nn_network *network;
  levada_actor *team;
  unpack_shape shape;
  nn_conv *layers[NN_MAX_LAYERS];
  size_t inputs[NN_MAX_LAYERS]; // Where each layer's lie in both buffers, in floats.
  levada_buffer *values, *gradients;
  levada_program *program; // Unless on the CPU.
  levada_kernel *unpack;
};

levada_status nn_cnn_create(const nn_network *network, size_t batch, nn_conv_options options, nn_cnn **out_cnn,
                            levada_error *error) {
  nn_cnn *cnn = *out_cnn = calloc(1, sizeof *cnn);
  if (!cnn) return fail_memory(error, "a network");
  nn_pictures p = network->pictures;
  cnn->network = network;
  cnn->team = options.team;
  cnn->shape = (unpack_shape){
      0, nn_pictures_words(p) / p.frames * sizeof(float), batch, p.frames, p.channels, p.height * p.width};
  size_t floats = 0;
  for (size_t l = 0; l < network->layer_count; l++) {
    nn_conv_shape shape = nn_nature_shape(network, l, batch);
    options.passes_back = l > 0;
    TRY(nn_conv_create(&shape, &options, &cnn->layers[l], error));
    cnn->inputs[l] = floats;
    floats += round_up(nn_conv_inputs(&shape), NN_BLOCK_FLOATS);
  }
  TRY(levada_buffer_create(options.device, floats * sizeof(float), &cnn->values, error));
  if (options.learns) TRY(levada_buffer_create(options.device, floats * sizeof(float), &cnn->gradients, error));
  if (nn_is_on_host(options.device)) return LEVADA_OK;
  TRY(levada_program_create(options.device, (const char *[]){embedded_unpack_cl, NULL}, &cnn->program, error));
  return levada_program_kernel(cnn->program, "unpack", &cnn->unpack, error);
}

void nn_cnn_destroy(nn_cnn *cnn) {
  if (!cnn) return;
  for (size_t l = 0; l < cnn->network->layer_count; l++) nn_conv_destroy(cnn->layers[l]);
  levada_buffer_destroy(cnn->values);
  levada_buffer_destroy(cnn->gradients);
  levada_program_destroy(cnn->program);
  free(cnn);
}

typedef struct unpacking {
  unpack_shape shape;
  const unsigned char *bytes;
  float *floats;
} unpacking;

static void unpack_sample(void *context, size_t sample) {
  const unpacking work = *(const unpacking *)context;
  for (uint32_t pixel = 0; pixel < work.shape.pixels; pixel++)
    unpack_pixel(work.shape, work.bytes, (uint32_t)sample, pixel, work.floats);
}

static levada_status unpack(const nn_cnn *cnn, nn_array pictures, size_t stride, levada_error *error) {
  unpack_shape shape = cnn->shape;
  shape.sample_bytes = stride * sizeof(float);
  if (!cnn->program) {
    unpacking work = {shape, (const unsigned char *)pictures.data, levada_buffer_data(cnn->values)};
    nn_share_out(cnn->team, shape.batch, unpack_sample, &work);
    return LEVADA_OK;
  }
  const levada_argument arguments[] = {
      {pictures.memory}, {{cnn->values}}, {.value = &shape, .value_bytes = sizeof shape}};
  return levada_kernel_launch(cnn->unpack, divide_up((size_t)shape.batch * shape.pixels, THREADS), THREADS, arguments,
                              COUNT_OF(arguments), error);
}

// `between` holds what passes from layer to layer, and `last` what leaves the last one.
static nn_conv_arrays arrays_of(const nn_cnn *cnn, size_t l, nn_array block, levada_buffer *between, nn_array last) {
  const nn_dense *layer = &cnn->network->layers[l];
  return (nn_conv_arrays){nn_array_in(between, cnn->inputs[l]), nn_array_after(block, layer->weights),
                          nn_array_after(block, layer->biases),
                          l + 1 < cnn->network->layer_count ? nn_array_in(between, cnn->inputs[l + 1]) : last};
}

levada_status nn_cnn_forward(nn_cnn *cnn, nn_array block, nn_array pictures, size_t stride, nn_array outputs,
                             levada_error *error) {
  TRY(unpack(cnn, pictures, stride, error));
  for (size_t l = 0; l < cnn->network->layer_count; l++) {
    nn_conv_arrays values = arrays_of(cnn, l, block, cnn->values, outputs);
    TRY(nn_conv_forward(cnn->layers[l], &values, error));
  }
  return LEVADA_OK;
}

levada_status nn_cnn_backward(nn_cnn *cnn, nn_array block, nn_array output_gradient, nn_array gradients,
                              levada_error *error) {
  for (size_t l = cnn->network->layer_count; l-- > 0;) {
    // The last layer is linear, so its outputs do not matter.
    nn_conv_arrays values = arrays_of(cnn, l, block, cnn->values, output_gradient);
    nn_conv_arrays changes = arrays_of(cnn, l, gradients, cnn->gradients, output_gradient);
    TRY(nn_conv_backward(cnn->layers[l], &values, &changes, error));
  }
  return LEVADA_OK;
}
