// Updates of a network of pictures on an accelerator, with the dense learner's functions for the sample and the step.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/base/text.h"
#include "engine/device/device.h"
#include "workloads/nn/conv/cnn_learner.h"

#include "workloads/nn/gpu/constants.cl"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

extern const char embedded_update_cl[], embedded_constants_cl[], embedded_common_cl[], embedded_frame_cl[],
    embedded_step_cl[], embedded_cnn_sample_cl[], embedded_cnn_learner_cl[];

enum { FOLLOW, CALL, SQUARES, STEP, KERNELS };
enum { THREADS = 256, CALL_THREADS = 32, SWEEP_BLOCKS = 256 }; // The first is step.cl's.

typedef struct gpu_learner {
  cnn_learner common;
  nn_constants constants;
  levada_program *program;
  levada_kernel *kernels[KERNELS];
} gpu_learner;

static void destroy(void *state) {
  gpu_learner *self = state;
  nn_cnn_destroy(self->common.cnn);
  levada_program_destroy(self->program);
  free(self);
}

static void write_defines(const cnn_learner *common, nn_learner *learner, text *out) {
  const nn_recipe *recipe = learner->recipe;
  const size_t *blocks = learner->blocks[0];
  cnn_places p = common->places;
  text_append(out, "#define BATCH_SIZE %d\n#define SAMPLE_FLOATS %d\n#define FIELD_STARTS 0", p.batch_size,
              common->sample.starts[p.fields]);
  for (int i = 1; i <= p.fields; i++) text_append(out, ", %d", common->sample.starts[i]);
  text_append(out, "\n#define PLACES %" PRIu64 "UL, %d, %d, %d, %d, %d, %d\n", p.homes, p.batch_size, p.batch_width,
              p.plain, p.first_home, p.fields, p.gradient);
  text_append(out, "#define BLOCKS %zuUL, %zuUL, %zuUL, %zuUL, %zuUL\n#define FLOATS %zuU\n", blocks[NN_WEIGHTS],
              blocks[NN_TARGETS], blocks[NN_MEANS], blocks[NN_SQUARES], blocks[NN_GRADIENTS],
              recipe->models[0].network.floats);
  text_append(out, "#define FUNCTION %s\n#define LOSSES %zuUL\n", common->call->function_name,
              nn_learner_reserve(learner, recipe->batch_size));
  text_append(out, "#define SQUARES %zuUL\n#define SQUARE_COUNT %d\n", nn_learner_reserve(learner, SWEEP_BLOCKS),
              SWEEP_BLOCKS);
  if (recipe->result != NN_NO_RESULT) text_append(out, "#define HAS_RESULTS %d\n", recipe->result);
}

static levada_status compile(gpu_learner *self, const char *defines, levada_error *error) {
  static const char *const names[KERNELS] = {"cnn_follow", "cnn_call", "cnn_squares", "cnn_step"};
  const nn_learner *learner = self->common.learner;
  const char *const *own = learner->recipe->sources;
  const char *const sources[] = {defines,
                                 embedded_random_cl,
                                 embedded_update_cl,
                                 embedded_constants_cl,
                                 embedded_common_cl,
                                 embedded_frame_cl,
                                 embedded_step_cl,
                                 embedded_cnn_sample_cl,
                                 own[0],
                                 own[1],
                                 embedded_cnn_learner_cl,
                                 NULL};
  TRY(levada_program_create(levada_actor_device(learner->actor), sources, &self->program, error));
  for (size_t i = 0; i < KERNELS; i++) TRY(levada_program_kernel(self->program, names[i], &self->kernels[i], error));
  return LEVADA_OK;
}

static levada_status lay_out(nn_learner *learner, levada_error *error) {
  const nn_recipe *recipe = learner->recipe;
  gpu_learner *self = learner->state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "the learner");
  if (recipe->models[0].network.floats > INT32_MAX)
    return levada_fail(error, LEVADA_INVALID, "%s has more than 2^31 parameters: lower net_arch",
                       recipe->models[0].name);
  TRY(cnn_learner_init(&self->common, learner, error));
  self->constants = (nn_constants){.schedule = recipe->schedule, .max_norm = {recipe->models[0].max_norm}};
  memcpy(self->constants.numbers, recipe->sample.numbers, sizeof self->constants.numbers);
  text defines = {0};
  write_defines(&self->common, learner, &defines);
  levada_status status =
      defines.failed ? fail_memory(error, "the learner's kernels") : compile(self, defines.data, error);
  text_deinit(&defines);
  return status;
}

static levada_status queue(const gpu_learner *self, size_t kernel, size_t blocks, nn_array token, nn_array results,
                           levada_error *error) {
  const nn_learner *learner = self->common.learner;
  const levada_argument arguments[] = {{{learner->buffer}},
                                       {token.memory},
                                       {.value = &self->constants, .value_bytes = sizeof self->constants},
                                       {results.memory}};
  return (kernel == FOLLOW ? levada_kernel_launch : device_launch_early)(
      self->kernels[kernel], blocks, kernel == CALL ? CALL_THREADS : THREADS, arguments,
      COUNT_OF(arguments) - (learner->recipe->result == NN_NO_RESULT), error);
}

static levada_status update(nn_learner *learner, const levada_span *batches, const levada_span *results, size_t count,
                            bool clock_moves, levada_error *error) {
  const gpu_learner *self = learner->state;
  const nn_recipe *recipe = learner->recipe;
  nn_array token = nn_array_of(batches), result = nn_array_of(results);
  if (clock_moves) TRY(queue(self, FOLLOW, SWEEP_BLOCKS, token, result, error));
  for (size_t i = 0; i < count; i++) {
    TRY(cnn_learner_forward(&self->common, token, error));
    TRY(queue(self, CALL, divide_up(recipe->batch_size, CALL_THREADS), token, result, error));
    TRY(cnn_learner_backward(&self->common, error));
    TRY(queue(self, SQUARES, SWEEP_BLOCKS, token, result, error));
    TRY(queue(self, STEP, divide_up(recipe->models[0].network.floats, 3 * THREADS), token, result, error));
    token = nn_array_after(token, nn_batch_floats(recipe->batch_size, recipe->batch_width));
    result = nn_array_after(result, recipe->batch_size);
  }
  return LEVADA_OK;
}

const nn_backend nn_cnn_gpu_backend = {lay_out, cnn_learner_refresh, update, destroy};
