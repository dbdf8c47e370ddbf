// The acting side of CnnPolicy: each environment's latest frames, stacked as by VecFrameStack, and the network's
// outputs for them.
#ifndef LEVADA_RL_PIXELS_VIEWER_H
#define LEVADA_RL_PIXELS_VIEWER_H

#include "workloads/nn/network.h"

#include <levada/device.h>

typedef struct rl_viewer rl_viewer;

// `network` must outlive it. With a null `device` it works on the CPU. Destroy `*out_viewer` also after a failure.
levada_status rl_viewer_create(const nn_network *network, size_t envs, levada_device *device, bool tf32,
                               rl_viewer **out_viewer, levada_error *error);
void rl_viewer_destroy(rl_viewer *viewer);

// These take a token of observations (tokens.h), and must be shown every one. With `weights`, which may be null or have
// no buffer, they also run the network, for a row of outputs for each environment. An accelerator only queues the work.
levada_status rl_viewer_look_on_cpu(rl_viewer *viewer, const float *observations, const float *weights,
                                    float *out_outputs, levada_error *error);
levada_status rl_viewer_look_on_gpu(rl_viewer *viewer, levada_memory observations, levada_memory weights,
                                    levada_memory *out_outputs, levada_error *error);

levada_status rl_viewer_save(const rl_viewer *viewer, levada_tensors *tensors, levada_error *error);
levada_status rl_viewer_load(rl_viewer *viewer, const levada_tensors *tensors, levada_error *error);

#endif
