#include "workloads/nn/conv/cnn_learner.h"

#include "engine/base/error.h"

static bool holds_pictures(const cnn_learner *self, int field) {
  for (const nn_pass *pass = self->learner->recipe->passes; pass < self->call; pass++)
    if (pass->from == field) return true;
  return false;
}

levada_status cnn_learner_init(cnn_learner *self, nn_learner *learner, levada_error *error) {
  const nn_recipe *recipe = learner->recipe;
  const nn_network *network = &recipe->models[0].network;
  *self = (cnn_learner){learner, .sample = recipe->sample, .call = recipe->passes};
  while (self->call->kind != NN_SAMPLE) self->call++;
  self->sample.stride = 1;
  self->places = (cnn_places){.batch_size = (int)recipe->batch_size,
                              .batch_width = (int)recipe->batch_width,
                              .plain = (int)nn_pictures_words(network->pictures),
                              .fields = (int)recipe->field_count,
                              .gradient = self->call[1].from};
  int *starts = self->sample.starts;
  for (int field = 0; field < self->places.fields; field++) {
    starts[field + 1] = starts[field] + (holds_pictures(self, field) ? 0 : (int)nn_field_width(recipe, field));
    self->places.first_home += nn_field_start(recipe, field) < recipe->batch_width;
  }
  self->places.homes = nn_learner_reserve(learner, (size_t)starts[self->places.fields] * recipe->batch_size);
  nn_conv_options options = {levada_actor_device(learner->actor), learner->actor, recipe->precision != NN_FP32,
                             .learns = true};
  return nn_cnn_create(network, recipe->batch_size, options, &self->cnn, error);
}

static nn_array home_of(const cnn_learner *self, int field) {
  return nn_array_in(self->learner->buffer, cnn_home(self->places, &self->sample, field, 0));
}

levada_status cnn_learner_forward(const cnn_learner *self, nn_array token, levada_error *error) {
  const nn_recipe *recipe = self->learner->recipe;
  for (const nn_pass *pass = recipe->passes; pass < self->call; pass++)
    TRY(nn_cnn_forward(self->cnn, cnn_learner_block(self, pass->kind == NN_TARGET ? NN_TARGETS : NN_WEIGHTS),
                       nn_array_after(token, NN_HEADER_FLOATS + nn_field_start(recipe, pass->from)),
                       recipe->batch_width, home_of(self, pass->to), error));
  return LEVADA_OK;
}

levada_status cnn_learner_backward(const cnn_learner *self, levada_error *error) {
  return nn_cnn_backward(self->cnn, cnn_learner_block(self, NN_WEIGHTS), home_of(self, self->places.gradient),
                         cnn_learner_block(self, NN_GRADIENTS), error);
}

levada_status cnn_learner_refresh(nn_learner *learner, levada_error *error) {
  (void)learner, (void)error; // Nothing is derived from the weights and kept.
  return LEVADA_OK;
}
