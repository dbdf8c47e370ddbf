#include "workloads/nn/layers/gpu/panels.h"

static size_t panels_in(const gpu_layer *own, const gpu_matrices *weights) {
  return divide_up((size_t)weights->columns, own->shared->panel);
}

static size_t packed_floats(const gpu_layer *own, const gpu_matrices *w) {
  return (size_t)w->stack[0] * (size_t)w->stack[1] * panels_in(own, w) * (size_t)w->depth * own->shared->panel;
}

static levada_status pack(const gpu_layer *own, const gpu_matrices *weights, levada_memory from, levada_memory to,
                          levada_error *error) {
  return GPU_LAUNCH(own, "pack", packed_floats(own, weights) / own->shared->wide, error, {from}, {to},
                    GPU_VALUE(*weights));
}

void gpu_panels_reserve(gpu_layer *own, const gpu_matrices *weights) {
  own->scratch_bytes = size_max(own->scratch_bytes, packed_floats(own, weights) * sizeof(float));
}

levada_status gpu_panels_prepare(gpu_layer *own, const gpu_matrices *weights, levada_error *error) {
  if (!own->constants[1]) {
    gpu_panels_reserve(own, weights);
    return LEVADA_OK;
  }
  TRY(levada_buffer_create(own->site.device, packed_floats(own, weights) * sizeof(float), &own->packed, error));
  TRY(pack(own, weights, (levada_memory){own->constants[1]}, (levada_memory){own->packed}, error));
  TRY(device_wait(own->site.device, error));
  levada_buffer_destroy(own->constants[1]);
  own->constants[1] = NULL;
  return LEVADA_OK;
}

levada_status gpu_panels_run(const gpu_layer *own, gpu_sums sums, const gpu_matrices *weights, const gpu_arrays *arrays,
                             levada_error *error) {
  const levada_memory packed = own->packed ? (levada_memory){own->packed} : arrays->scratch;
  if (!own->packed) TRY(pack(own, weights, arrays->inputs[1], packed, error));
  const size_t panels = panels_in(own, weights);
  sums.panel_steps[0] = weights->stack[0] > 1 ? weights->stack[1] * (int)panels : 0;
  sums.panel_steps[1] = weights->stack[1] > 1 ? (int)panels : 0;
  size_t bands = (size_t)sums.stack[0] * (size_t)sums.stack[1] * panels * divide_up((size_t)sums.rows, GPU_ROWS);
  return GPU_LAUNCH(own, "multiply", bands * (own->shared->panel / own->shared->wide), error, {arrays->inputs[0]},
                    {packed}, {arrays->inputs[2]}, {arrays->inputs[3]}, {arrays->output}, GPU_VALUE(sums));
}
