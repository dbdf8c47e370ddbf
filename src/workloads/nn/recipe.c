#include "workloads/nn/recipe.h"

#include "engine/base/sizes.h"

void nn_recipe_set_fields(nn_recipe *recipe, size_t batch_size, const size_t *widths, size_t field_count,
                          size_t batch_fields) {
  recipe->batch_size = batch_size;
  recipe->sample.share = 1.0F / (float)batch_size;
  recipe->field_count = field_count;
  for (size_t i = 0; i < field_count; i++) recipe->sample.starts[i + 1] = recipe->sample.starts[i] + (int)widths[i];
  recipe->batch_width = nn_field_start(recipe, (int)batch_fields);
}

size_t nn_batch_floats(size_t batch_size, size_t batch_width) {
  return NN_HEADER_FLOATS + round_up(batch_size * batch_width, 16);
}

const nn_pass *nn_phase_end(const nn_pass *first) {
  while (first->kind != NN_LEARN) first++;
  return first;
}

const nn_pass *nn_forward_of(const nn_pass *backward) {
  const nn_pass *pass = backward;
  while (pass->kind != NN_FORWARD || pass->model != backward->model) pass--;
  return pass;
}

const nn_pass *nn_backward_of(const nn_pass *forward) {
  for (const nn_pass *pass = forward + 1; pass->kind != NN_END; pass++)
    if (pass->kind != NN_SAMPLE && pass->model == forward->model)
      return pass->kind == NN_BACKWARD || pass->kind == NN_LEARN ? pass : NULL;
  return NULL;
}
