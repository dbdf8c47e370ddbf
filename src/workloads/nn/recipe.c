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

const nn_pass *nn_phase_step(const nn_pass *first) {
  while (first->kind != NN_LEARN) first++;
  return first;
}

const nn_pass *nn_phase_end(const nn_pass *first) {
  const nn_pass *pass = nn_phase_step(first);
  while (pass[1].kind == NN_LEARN) pass++;
  return pass;
}

uint64_t nn_phase_period(const nn_pass *pass) { return size_max(nn_phase_end(pass)->period, 1); }

uint64_t nn_loss_count(const nn_recipe *recipe, size_t loss, uint64_t updates) {
  for (const nn_pass *pass = recipe->passes; pass->kind != NN_END; pass++)
    if (pass->kind == NN_SAMPLE && pass->loss == (int)loss) return updates / nn_phase_period(pass);
  return 0;
}

const nn_pass *nn_forward_of(const nn_pass *backward) {
  const nn_pass *pass = backward;
  while (pass->kind != NN_FORWARD || pass->model != backward->model) pass--;
  return pass;
}

const nn_pass *nn_backward_of(const nn_pass *forward) {
  for (const nn_pass *pass = forward + 1; pass->kind != NN_END; pass++)
    if (pass->kind != NN_SAMPLE && pass->kind != NN_DRAW && pass->model == forward->model)
      return pass->kind == NN_BACKWARD || pass->kind == NN_LEARN ? pass : NULL;
  return NULL;
}

nn_route nn_route_of(const nn_recipe *recipe, const nn_pass *pass, size_t twin) {
  bool forward = nn_goes_forward(pass);
  nn_route route = {pass, pass->model + twin, nn_field_start(recipe, (forward ? pass : nn_forward_of(pass))->from),
                    nn_field_start(recipe, forward ? pass->to : pass->from) +
                        twin * nn_outputs(&recipe->models[pass->model].network)};
  if (pass->kind != NN_BACKWARD) return route;
  route.column = nn_field_start(recipe, pass->input) - route.inputs;
  route.width = nn_field_width(recipe, pass->to) / (pass->twins + 1);
  route.to = nn_field_start(recipe, pass->to) + twin * route.width;
  return route;
}

nn_step nn_step_of(const nn_recipe *recipe, const nn_pass *first) {
  nn_step step = {.period = nn_phase_period(first)};
  for (const nn_pass *pass = nn_phase_step(first); pass->kind == NN_LEARN; pass++)
    for (size_t twin = 0; twin <= pass->twins; twin++) step.routes[step.count++] = nn_route_of(recipe, pass, twin);
  return step;
}
