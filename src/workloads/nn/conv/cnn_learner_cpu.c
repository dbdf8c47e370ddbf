// Updates of a network of pictures on the CPU. The optimiser's work is cut into fixed tiles of the block.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/nn/conv/cnn_learner.h"
#include "workloads/nn/cpu/kernels.h"

#include <stdlib.h>
#include <string.h>

enum { TILE_FLOATS = 256 * NN_BLOCK_FLOATS, LANES = 16 };

typedef struct cpu_learner {
  cnn_learner common;
  const nn_kernels *kernels;
  size_t floats, tiles;
  size_t values, squares; // In the learner's buffer: one sample, and a sum for each tile.
  float share, scale;     // Of the update in progress: the target's move, and the gradient's factor.
} cpu_learner;

static void destroy(void *state) {
  nn_cnn_destroy(((cpu_learner *)state)->common.cnn);
  free(state);
}

static levada_status lay_out(nn_learner *learner, levada_error *error) {
  cpu_learner *self = learner->state = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "the learner");
  TRY(cnn_learner_init(&self->common, learner, error));
  self->floats = learner->recipe->models[0].network.floats;
  self->tiles = divide_up(self->floats, TILE_FLOATS);
  self->values = nn_learner_reserve(learner, (size_t)self->common.sample.starts[self->common.places.fields]);
  self->squares = nn_learner_reserve(learner, self->tiles);
  return nn_kernels_choose(&self->kernels, error);
}

static float *memory_of(const cpu_learner *self) { return levada_buffer_data(self->common.learner->buffer); }

static float *tile_of(const cpu_learner *self, nn_block block, size_t tile) {
  return cnn_learner_block(&self->common, block).data + tile * TILE_FLOATS;
}

static size_t tile_floats(const cpu_learner *self, size_t tile) {
  return size_min(TILE_FLOATS, self->floats - tile * TILE_FLOATS);
}

static void follow(void *context, size_t tile) {
  const cpu_learner *self = context;
  const float *weights = tile_of(self, NN_WEIGHTS, tile), share = self->share;
  float *targets = tile_of(self, NN_TARGETS, tile);
  for (size_t i = 0, count = tile_floats(self, tile); i < count; i++)
    targets[i] = targets[i] * (1 - share) + weights[i] * share;
}

static void add_squares(void *context, size_t tile) {
  const cpu_learner *self = context;
  const float *gradients = tile_of(self, NN_GRADIENTS, tile);
  float sums[LANES] = {0}, sum = 0;
  for (size_t i = 0, count = tile_floats(self, tile); i < count; i += LANES)
    for (size_t lane = 0; lane < LANES; lane++) sums[lane] += gradients[i + lane] * gradients[i + lane];
  for (size_t lane = 0; lane < LANES; lane++) sum += sums[lane];
  memory_of(self)[self->squares + tile] = sum;
}

static void run_adam(void *context, size_t tile) {
  const cpu_learner *self = context;
  nn_update current = ((const nn_status *)memory_of(self))->current;
  self->kernels->adam(&(nn_adam_task){tile_of(self, NN_WEIGHTS, tile), tile_of(self, NN_TARGETS, tile),
                                      tile_of(self, NN_MEANS, tile), tile_of(self, NN_SQUARES, tile),
                                      tile_of(self, NN_GRADIENTS, tile), tile_floats(self, tile), self->scale,
                                      current.step, current.root});
}

// Returns the mean loss. `out_results` may be null.
static float call_function(const cpu_learner *self, const float *token, float *out_results) {
  const cnn_learner *common = &self->common;
  nn_sample sample = common->sample;
  sample.values = memory_of(self) + self->values;
  float sum = 0;
  for (int i = 0; i < common->places.batch_size; i++) {
    cnn_load_sample(common->places, memory_of(self), token, i, &sample);
    sum += common->call->function(&sample);
    cnn_store_gradient(common->places, memory_of(self), i, &sample);
    if (out_results) out_results[i] = NN_AT(&sample, common->learner->recipe->result, 0);
  }
  return sum * sample.share;
}

// False, with no weight changed, when the gradient is not finite.
static bool step(cpu_learner *self) {
  const nn_learner *learner = self->common.learner;
  nn_share_out(learner->actor, self->tiles, add_squares, self);
  float squares = 0;
  for (size_t i = 0; i < self->tiles; i++) squares += memory_of(self)[self->squares + i];
  if (!isfinite(squares)) return false;
  self->scale = nn_clip_scale(squares, learner->recipe->models[0].max_norm);
  nn_share_out(learner->actor, self->tiles, run_adam, self);
  return true;
}

static levada_status update_once(cpu_learner *self, nn_array token, float *out_results, levada_error *error) {
  const nn_learner *learner = self->common.learner;
  nn_status *status = (nn_status *)memory_of(self);
  nn_header header;
  memcpy(&header, token.data, sizeof header);
  self->share = nn_follow_share(learner->recipe->schedule, header);
  if (self->share > 0) nn_share_out(learner->actor, self->tiles, follow, self);
  status->current = nn_update_after(status->updates, status->current.turn, learner->recipe->schedule, header);
  TRY(cnn_learner_forward(&self->common, token, error));
  float loss = call_function(self, token.data, out_results);
  if (isfinite(loss)) {
    status->loss_sums[0][0] += loss;
    TRY(cnn_learner_backward(&self->common, error));
  }
  if (isfinite(loss) && step(self))
    status->updates++;
  else
    nn_record_failure(status, isfinite(loss) ? NN_GRADIENT_FAILED : NN_LOSS_FAILED, status->current.number,
                      header.clock);
  return LEVADA_OK;
}

static levada_status update(nn_learner *learner, const levada_span *batches, const levada_span *results, size_t count,
                            bool clock_moves, levada_error *error) {
  (void)clock_moves;
  const nn_recipe *recipe = learner->recipe;
  const nn_status *status = levada_buffer_data(learner->buffer);
  size_t token_floats = nn_batch_floats(recipe->batch_size, recipe->batch_width);
  for (size_t i = 0; i < count && !status->failure; i++)
    TRY(update_once(learner->state, nn_array_after(nn_array_of(batches), i * token_floats),
                    recipe->result == NN_NO_RESULT ? NULL : (float *)results->data + i * recipe->batch_size, error));
  return LEVADA_OK;
}

const nn_backend nn_cnn_cpu_backend = {lay_out, cnn_learner_refresh, update, destroy};
