// A network's outputs for a few samples, on the calling thread.
#ifndef LEVADA_NN_CPU_PREDICTOR_H
#define LEVADA_NN_CPU_PREDICTOR_H

#include "workloads/nn/network.h"

typedef struct nn_predictor nn_predictor;

// `network` must outlive the predictor.
levada_status nn_predictor_create(const nn_network *network, nn_predictor **out_predictor, levada_error *error);
void nn_predictor_destroy(nn_predictor *predictor);

// Rows of `inputs` are `input_stride` floats apart; `outputs` is [count][outputs].
void nn_predictor_run(nn_predictor *predictor, const float *block, const float *inputs, size_t input_stride,
                      size_t count, float *outputs);

#endif
