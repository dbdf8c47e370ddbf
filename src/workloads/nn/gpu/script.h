// A GPU learner's update, as a list of launches and the source that is generated for them. Generated kernels hold no
// arithmetic: they call the functions of the .cl files, with the shapes as constants.
#ifndef LEVADA_NN_GPU_SCRIPT_H
#define LEVADA_NN_GPU_SCRIPT_H

#include "engine/device/device.h"
#include "workloads/nn/gpu/program.h"

// A kernel, or a product if `blocks` is 0. Places count floats in the learner's buffer.
typedef struct gpu_launch {
  size_t blocks, threads, extra_shared_bytes;
  bool early; // It joins (common.cl), so it may overlap the launch before.
  device_product_shape shape;
  size_t a, b, bias, c;
  levada_kernel *kernel;
  device_product *product;
} gpu_launch;

// Where the kernels keep a model's data. A mirror is the weights transposed; 0 where there is none.
typedef struct gpu_kept {
  size_t mirror, target_mirror, mirror_floats;
  size_t layer_mirrors[NN_MAX_LAYERS]; // Within a mirror.
  size_t values[NN_MAX_LAYERS], deltas[NN_MAX_LAYERS];
} gpu_kept;

// Blocks that carry the same samples through a phase, with the `pitch` and `copies` of phase.cl.
typedef struct gpu_cluster {
  size_t blocks, samples, pitch, copies;
} gpu_cluster;

typedef struct gpu_script {
  nn_learner *learner;
  const nn_recipe *recipe;
  const device_info *device;
  text defines, kernels;
  gpu_launch *launches;
  size_t launch_count;
  bool failed; // An allocation did.
  bool small;  // Whether a launch takes a whole phase (phase.cl), and not a layer (layers.cl).
  gpu_cluster cluster;
  bool crowded;       // Whether a multiprocessor has room for just one block of a step beside one of a phase.
  bool squads;        // Whether it uses squads.cl.
  size_t spare_units; // Multiprocessors that have no block of a squad.
  uint64_t period;    // Of the phase that is being written.
  size_t fields, losses[NN_MAX_LOSSES];
  gpu_kept kept[NN_MAX_MODELS];
} gpu_script;

static inline const nn_network *gpu_network_of(const gpu_script *script, const nn_route *route) {
  return &script->recipe->models[route->model].network;
}

// Opens the next kernel. The caller appends its body to `kernels` and closes it.
void gpu_begin_kernel(gpu_script *script, size_t blocks, size_t threads);
// The same for one that joins (common.cl), with at most `registers` a thread. `attribute` goes before its name.
void gpu_begin_early_kernel(gpu_script *script, size_t blocks, size_t threads, size_t registers, const char *attribute);
// Moves `lines` to the end of the kernel, and leaves it empty.
void gpu_append(gpu_script *script, text *lines);
void gpu_end_kernel(gpu_script *script);
void gpu_add_product(gpu_script *script, device_product_shape shape, size_t a, size_t b, size_t bias, size_t c);

// Emits the call of an NN_SAMPLE pass, for the sample whose number and nn_sample are in `index` and `sample`.
void gpu_emit_call(const gpu_script *script, text *out, const nn_pass *pass);

// Reserves the mirror of a model's weights.
void gpu_reserve_mirror(gpu_script *script, size_t model);

const char *gpu_activation_name(const nn_network *network, size_t layer);

// The ways to run the passes, fastest first: squads.cl for the common small networks, rows.cl for the other small ones,
// and layers.cl for any.
bool gpu_emit_squads(gpu_script *script); // Does nothing, and returns false, if they do not suit.
bool gpu_suits_rows(const gpu_script *script);
void gpu_emit_rows(gpu_script *script);
void gpu_emit_layers(gpu_script *script);

enum { GPU_MOST_RUNS = 3 }; // In a tile of a step that follows squads.

// The optimiser step that ends the phase from `first`. It computes a small script's gradient itself.
void gpu_emit_step(gpu_script *script, const nn_pass *first);
// One kernel each: moving the targets by the clock, and rebuilding the mirrors.
void gpu_emit_follow(gpu_script *script);
void gpu_emit_mirrors(gpu_script *script);

#endif
