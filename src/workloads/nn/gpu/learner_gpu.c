// Updates on an accelerator: builds the script's kernels and products, and queues them.
#include "engine/base/error.h"
#include "workloads/nn/gpu/script.h"
#include "workloads/nn/gpu/spread.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const char embedded_cluster_cl[], embedded_phase_cl[], embedded_tf32_cl[], embedded_squads_cl[],
    embedded_rows_cl[], embedded_layers_cl[], embedded_step_cl[], embedded_gradient_cl[], embedded_spread_cl[],
    embedded_spreading_cl[];

typedef struct gpu_learner {
  gpu_script script; // Its launches are the update's, then the follow, then the mirrors.
  size_t update_launches;
  const char *passes; // The text of their functions.
  levada_program *program;
  nn_constants constants;
} gpu_learner;

static void destroy(void *state) {
  gpu_learner *gpu = state;
  for (size_t i = 0; i < gpu->script.launch_count; i++) device_product_destroy(gpu->script.launches[i].product);
  levada_program_destroy(gpu->program);
  free(gpu->script.launches);
  text_deinit(&gpu->script.defines);
  text_deinit(&gpu->script.kernels);
  free(gpu);
}

static void write_script(gpu_learner *gpu) {
  gpu_script *script = &gpu->script;
  const nn_recipe *recipe = script->recipe;
  gpu_define_frame(recipe, &script->defines);
  if (strcmp(script->device->kind, "gpu") == 0) text_append(&script->defines, "#define ENDS_EARLY\n");
  for (size_t i = 0; i < NN_MAX_LOSSES; i++)
    script->losses[i] = nn_learner_reserve(script->learner, recipe->batch_size);

  if (gpu_spreads(script, 0)) gpu_spread_reserve(script);
  if (!gpu_emit_squads(script)) {
    script->small = gpu_suits_rows(script);
    (script->small ? gpu_emit_rows : gpu_emit_layers)(script);
  }
  gpu->passes = script->squads ? embedded_squads_cl : script->small ? embedded_rows_cl : embedded_layers_cl;
  gpu->update_launches = script->launch_count;
  script->period = 1;
  gpu_emit_follow(script);
  gpu_emit_mirrors(script);
}

static levada_status lay_out(nn_learner *learner, levada_error *error) {
  const nn_recipe *recipe = learner->recipe;
  gpu_learner *gpu = learner->state = calloc(1, sizeof *gpu);
  if (!gpu) return fail_memory(error, "the learner");
  gpu->script = (gpu_script){learner, recipe, device_describe(levada_actor_device(learner->actor))};
  gpu->constants = gpu_constants_of(learner);
  for (size_t m = 0; m < recipe->model_count; m++)
    if (recipe->models[m].network.floats > UINT32_MAX)
      return levada_fail(error, LEVADA_INVALID, "%s has more than 2^32 parameters: lower net_arch",
                         recipe->models[m].name);
  write_script(gpu);
  return gpu->script.failed ? fail_memory(error, "the learner's kernels") : LEVADA_OK;
}

static levada_status compile(gpu_learner *gpu, levada_device *device, levada_error *error) {
  gpu_script *script = &gpu->script;
  const char *const parts[GPU_PARTS] = {script->small ? embedded_cluster_cl : NULL,
                                        script->small ? embedded_phase_cl : NULL,
                                        script->small ? embedded_tf32_cl : NULL,
                                        gpu->passes,
                                        embedded_step_cl,
                                        script->small ? embedded_gradient_cl : NULL,
                                        gpu_spreads(script, 0) ? embedded_spread_cl : NULL,
                                        gpu_spreads(script, 0) ? embedded_spreading_cl : NULL};
  TRY(gpu_create_program(script->learner, &script->defines, parts, &script->kernels, &gpu->program, error));
  for (size_t i = 0; i < script->launch_count; i++) {
    gpu_launch *launch = &script->launches[i];
    char name[32];
    // No name starts another, or Oclgrind would count the shared memory of both.
    snprintf(name, sizeof name, "learn_%03zu", i);
    TRY(launch->blocks ? levada_program_kernel(gpu->program, name, &launch->kernel, error)
                       : device_product_create(device, &launch->shape, &launch->product, error));
    if (launch->extra_shared_bytes) device_extend_shared(launch->kernel, launch->extra_shared_bytes);
  }
  return LEVADA_OK;
}

static levada_status queue(const gpu_learner *gpu, size_t index, bool follows_own, levada_memory batch,
                           levada_memory results, levada_error *error) {
  const gpu_launch *launch = &gpu->script.launches[index];
  levada_buffer *buffer = gpu->script.learner->buffer;
  if (launch->product)
    return device_product_run(launch->product, (levada_memory){buffer, launch->a * sizeof(float)},
                              (levada_memory){buffer, launch->b * sizeof(float)},
                              (levada_memory){buffer, launch->bias * sizeof(float)},
                              (levada_memory){buffer, launch->c * sizeof(float)}, error);
  const levada_argument arguments[] = {
      {{buffer, 0}}, {batch}, {.value = &gpu->constants, .value_bytes = sizeof gpu->constants}, {results}};
  size_t count = COUNT_OF(arguments) - (gpu->script.recipe->result == NN_NO_RESULT);
  return (launch->early && follows_own ? device_launch_early : levada_kernel_launch)(
      launch->kernel, launch->blocks, launch->threads, arguments, count, error);
}

static levada_status refresh(nn_learner *learner, levada_error *error) {
  gpu_learner *gpu = learner->state;
  if (!gpu->program) TRY(compile(gpu, levada_actor_device(learner->actor), error));
  levada_memory unused = {learner->buffer, 0};
  return queue(gpu, gpu->update_launches + 1, false, unused, unused, error);
}

static levada_status update(nn_learner *learner, const levada_span *batches, const levada_span *results, size_t count,
                            bool clock_moves, levada_error *error) {
  const gpu_learner *gpu = learner->state;
  const nn_recipe *recipe = learner->recipe;
  levada_memory batch = batches->memory, result = results->memory;
  if (clock_moves && recipe->schedule.follow_interval)
    TRY(queue(gpu, gpu->update_launches, false, batch, result, error));
  for (size_t i = 0; i < count; i++) {
    for (size_t launch = 0; launch < gpu->update_launches; launch++)
      TRY(queue(gpu, launch, i + launch > 0, batch, result, error));
    batch.offset_bytes += nn_batch_floats(recipe->batch_size, recipe->batch_width) * sizeof(float);
    result.offset_bytes += recipe->batch_size * sizeof(float);
  }
  return LEVADA_OK;
}

const nn_backend nn_gpu_backend = {lay_out, refresh, update, destroy};
