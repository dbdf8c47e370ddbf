#include "workloads/nn/gpu/script.h"

#include "engine/base/sizes.h"

#include <inttypes.h>
#include <stdlib.h>

static void add_launch(gpu_script *script, gpu_launch launch) {
  gpu_launch *launches = realloc(script->launches, (script->launch_count + 1) * sizeof *launches);
  if (!launches) {
    script->failed = true;
    return;
  }
  script->launches = launches;
  launches[script->launch_count++] = launch;
}

static void emit_due(gpu_script *script) {
  if (script->period > 1) text_append(&script->kernels, "  END_UNLESS_DUE(%" PRIu64 "UL);\n", script->period);
}

void gpu_begin_kernel(gpu_script *script, size_t blocks, size_t threads) {
  text_append(&script->kernels, "LEVADA_KERNEL_OF(%zu) void learn_%03zu(PARAMETERS) {\n  OPEN_PARAMETERS;\n", threads,
              script->launch_count);
  emit_due(script);
  add_launch(script, (gpu_launch){blocks, threads});
}

void gpu_begin_early_kernel(gpu_script *script, size_t blocks, size_t threads, size_t registers,
                            const char *attribute) {
  text_append(&script->kernels,
              "CAPPED_KERNEL(%zu, %zu) void %s learn_%03zu(PARAMETERS) {\n  OPEN_PARAMETERS;\n  "
              "ASSUME((unsigned)LEVADA_THREAD < %zu);\n",
              threads, registers, attribute, script->launch_count, threads);
  emit_due(script);
  add_launch(script, (gpu_launch){blocks, threads, .early = script->small});
}

void gpu_append(gpu_script *script, text *lines) {
  if (lines->data) text_append(&script->kernels, "%s", lines->data);
  script->failed |= lines->failed;
  text_deinit(lines);
}

void gpu_end_kernel(gpu_script *script) { text_append(&script->kernels, "}\n\n"); }

void gpu_add_product(gpu_script *script, device_product_shape shape, size_t a, size_t b, size_t bias, size_t c) {
  size_t offsets = (a | b | bias | c | 64) * sizeof(float);
  shape.alignment_bytes = offsets & -offsets;
  shape.tf32 = script->recipe->precision != NN_FP32;
  add_launch(script, (gpu_launch){.shape = shape, .a = a, .b = b, .bias = bias, .c = c});
}

void gpu_emit_call(const gpu_script *script, text *out, const nn_pass *pass) {
  if (pass->loss == NN_NO_LOSS)
    text_append(out, "    %s(&sample);\n", pass->function_name);
  else
    text_append(out, "    keep_loss(memory, batch, %zuUL + index, %d, %d, %" PRIu64 "UL, %s(&sample));\n",
                script->losses[pass->loss], pass->loss, pass < nn_phase_step(script->recipe->passes), script->period,
                pass->function_name);
  gpu_emit_result(script->recipe, out, pass);
}

void gpu_reserve_mirror(gpu_script *script, size_t model) {
  const nn_network *network = &script->recipe->models[model].network;
  gpu_kept *kept = &script->kept[model];
  for (size_t l = 0; l < network->layer_count; l++) {
    kept->layer_mirrors[l] = kept->mirror_floats;
    kept->mirror_floats += round_up(network->layers[l].inputs * round_up(network->layers[l].outputs, 4), 64);
  }
  kept->mirror = nn_learner_reserve(script->learner, kept->mirror_floats);
}

const char *gpu_activation_name(const nn_network *network, size_t layer) {
  static const char *const names[] = {[NN_LINEAR] = "NN_LINEAR", [NN_RELU] = "NN_RELU", [NN_TANH] = "NN_TANH"};
  return names[nn_layer_activation(network, layer)];
}
