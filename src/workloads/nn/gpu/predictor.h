// A network's outputs for a fixed number of samples, on an accelerator.
#ifndef LEVADA_NN_GPU_PREDICTOR_H
#define LEVADA_NN_GPU_PREDICTOR_H

#include "workloads/nn/network.h"

#include <levada/device.h>

typedef struct nn_gpu_predictor nn_gpu_predictor;

// `network` must outlive the predictor.
levada_status nn_gpu_predictor_create(levada_device *device, const nn_network *network, size_t count,
                                      nn_gpu_predictor **out_predictor, levada_error *error);
void nn_gpu_predictor_destroy(nn_gpu_predictor *predictor);

// Queues the work. Rows of `inputs` are `input_stride` floats apart. `*out_outputs` will hold [count][outputs].
levada_status nn_gpu_predictor_run(nn_gpu_predictor *predictor, levada_memory block, levada_memory inputs,
                                   size_t input_stride, levada_memory *out_outputs, levada_error *error);

#endif
