// Convolutions and products by layer_tiles.cl.
#ifndef LEVADA_NN_LAYERS_GPU_TILES_H
#define LEVADA_NN_LAYERS_GPU_TILES_H

#include "workloads/nn/layers/gpu/gpu.h"

// What a program of layer_tiles.cl is compiled for.
typedef struct gpu_tiling {
  int rows, columns, down, across, deep, step, stages, split, tf32;
} gpu_tiling;

// Whether the device has the kernel, and these sums come in fours. `sums->panel_steps` count floats of the weights.
bool gpu_tiles_suit(const levada_device *device, const gpu_sums *sums);

// Depends on nothing else, so a layer gives the same bits at every run.
gpu_tiling gpu_tiling_for(const gpu_sums *sums, const device_info *device, bool tf32);
void gpu_tiles_source(text *source, const gpu_tiling *tiling);

// Sets `own->tiles`. Layers with one tiling share a program.
levada_status gpu_tiles_prepare(gpu_layer *own, const gpu_sums *sums, levada_error *error);
void gpu_tiles_destroy_all(gpu_tiles *first);

// Every array must be aligned to 16 bytes.
levada_status gpu_tiles_run(const gpu_layer *own, const gpu_sums *sums, const gpu_arrays *arrays, levada_error *error);

#endif
