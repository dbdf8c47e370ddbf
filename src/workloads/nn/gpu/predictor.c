#include "workloads/nn/gpu/predictor.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

#include <stdlib.h>

extern const char embedded_common_cl[], embedded_predict_cl[];

struct nn_gpu_predictor {
  const nn_network *network;
  size_t count, half_bytes;
  levada_buffer *values; // Layers write its two halves in turn.
  levada_program *program;
  levada_kernel *kernel;
};

static levada_status build(nn_gpu_predictor *predictor, levada_device *device, levada_error *error) {
  TRY(levada_buffer_create(device, 2 * predictor->half_bytes, &predictor->values, error));
  const char *const sources[] = {embedded_common_cl, embedded_predict_cl, NULL};
  TRY(levada_program_create(device, sources, &predictor->program, error));
  return levada_program_kernel(predictor->program, "predict_layer", &predictor->kernel, error);
}

levada_status nn_gpu_predictor_create(levada_device *device, const nn_network *network, size_t count,
                                      nn_gpu_predictor **out_predictor, levada_error *error) {
  *out_predictor = NULL;
  nn_gpu_predictor *predictor = calloc(1, sizeof *predictor);
  if (!predictor) return fail_memory(error, "a predictor");
  *predictor = (nn_gpu_predictor){network, count, count * nn_widest_output(network) * sizeof(float)};
  levada_status status = build(predictor, device, error);
  if (status == LEVADA_OK)
    *out_predictor = predictor;
  else
    nn_gpu_predictor_destroy(predictor);
  return status;
}

void nn_gpu_predictor_destroy(nn_gpu_predictor *predictor) {
  if (!predictor) return;
  levada_program_destroy(predictor->program);
  levada_buffer_destroy(predictor->values);
  free(predictor);
}

levada_status nn_gpu_predictor_run(nn_gpu_predictor *predictor, levada_memory block, levada_memory inputs,
                                   size_t input_stride, levada_memory *out_outputs, levada_error *error) {
  const nn_network *network = predictor->network;
  for (size_t l = 0; l < network->layer_count; l++) {
    const nn_dense *layer = &network->layers[l];
    *out_outputs = (levada_memory){predictor->values, l % 2 * predictor->half_bytes};
    const int shape[] = {(int)layer->inputs, (int)layer->outputs, (int)layer->stride, (int)input_stride,
                         (int)nn_layer_activation(network, l)};
    levada_argument arguments[4 + COUNT_OF(shape)] = {
        {inputs},
        {{block.buffer, block.offset_bytes + layer->weights * sizeof(float)}},
        {{block.buffer, block.offset_bytes + layer->biases * sizeof(float)}},
        {*out_outputs}};
    for (size_t i = 0; i < COUNT_OF(shape); i++)
      arguments[4 + i] = (levada_argument){.value = &shape[i], .value_bytes = sizeof *shape};
    TRY(levada_kernel_launch(predictor->kernel, predictor->count * divide_up(layer->outputs, 8), 256, arguments,
                             COUNT_OF(arguments), error));
    inputs = *out_outputs;
    input_stride = layer->outputs;
  }
  return LEVADA_OK;
}
