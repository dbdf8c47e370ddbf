// The optimiser step on the CPU. How work is cut into tasks depends on the data alone, never on the team, and every sum
// runs in a fixed order, so any number of cores gives the same bits.
#include "engine/base/sizes.h"
#include "workloads/nn/cpu/workspace.h"

#include <string.h>

enum { ADAM_TASK_FLOATS = 128 * NN_BLOCK_FLOATS };

typedef struct step {
  cpu_workspace *work;
  const nn_pass *pass;
  const nn_model *model;
  float scale;
} step;

// Lists the outputs of `layer` that are live in some tile. The others have no gradient, so their rows are cleared once
// and then left alone.
static nn_units find_live_rows(const step *s, size_t layer, uint8_t *written, uint32_t *rows) {
  const cpu_workspace *work = s->work;
  const nn_layer *shape = &s->model->network.layers[layer];
  if (nn_layer_activation(&s->model->network, layer) != NN_RELU) return (nn_units){work->every_unit, shape->outputs};
  uint8_t *flags = work->live_flags;
  memset(flags, 0, shape->outputs);
  for (size_t t = 0; t < work->tiles; t++) {
    nn_units live = nn_tile_live(&work->models[s->pass->model].plan, cpu_tile(work, t), layer);
    for (size_t i = 0; i < live.count; i++) flags[live.items[i]] = 1;
  }
  float *gradients = cpu_block(work, s->pass->model, NN_GRADIENTS);
  size_t count = 0;
  for (size_t row = 0; row < shape->outputs; row++) {
    rows[count] = (uint32_t)row;
    count += flags[row];
    if (written[row] > flags[row]) {
      memset(gradients + shape->weights + row * shape->stride, 0, shape->stride * sizeof *gradients);
      gradients[shape->biases + row] = 0;
    }
    written[row] = flags[row];
  }
  return (nn_units){rows, count};
}

static size_t group_rows(const step *s) {
  cpu_workspace *work = s->work;
  const nn_network *network = &s->model->network;
  size_t count = 0;
  for (size_t l = 0, unit = 0; l < network->layer_count; unit += network->layers[l++].outputs) {
    nn_units live = find_live_rows(s, l, work->models[s->pass->model].written + unit, work->live_units + unit);
    // Each group reads all of the layer's inputs, so a wide layer takes larger groups, and a thin one needs few.
    size_t size = 2 * work->kernels->rows;
    size *= network->layers[l].stride <= work->kernels->tile ? 8 : size_min(4, 1 + live.count / (24 * size));
    for (size_t first = 0; first < live.count; first += size)
      work->groups[count++] = (cpu_row_group){l, {live.items + first, size_min(size, live.count - first)}};
  }
  return count;
}

static void run_gradient(void *context, size_t index) {
  const step *s = context;
  const cpu_workspace *work = s->work;
  const cpu_model *model = &work->models[s->pass->model];
  cpu_row_group *group = &work->groups[index];
  const nn_layer *layer = &s->model->network.layers[group->layer];
  bool last = group->layer + 1 == s->model->network.layer_count;
  float *tile = cpu_tile(work, 0), *gradients = cpu_block(work, s->pass->model, NN_GRADIENTS);
  group->squares = work->kernels->gradient(&(nn_gradient_task){
      .rows = group->rows,
      .deltas = last ? cpu_field(work, tile, s->pass->from) : tile + model->plan.values[group->layer],
      .tile_floats = work->tile_floats,
      .tiles = work->tiles,
      .panels = work->memory + work->panels + model->panels[group->layer],
      .weights = gradients + layer->weights,
      .biases = gradients + layer->biases,
      .stride = layer->stride,
  });
}

static void run_adam(void *context, size_t index) {
  const step *s = context;
  const cpu_workspace *work = s->work;
  const nn_status *status = (const nn_status *)work->memory;
  size_t model = s->pass->model, start = index * ADAM_TASK_FLOATS;
  work->kernels->adam(&(nn_adam_task){
      .weights = cpu_block(work, model, NN_WEIGHTS) + start,
      .targets = cpu_block(work, model, NN_TARGETS) + start,
      .means = cpu_block(work, model, NN_MEANS) + start,
      .squares = cpu_block(work, model, NN_SQUARES) + start,
      .gradients = cpu_block(work, model, NN_GRADIENTS) + start,
      .count = size_min(ADAM_TASK_FLOATS, s->model->network.floats - start),
      .scale = s->scale,
      .step = status->current.step,
      .root = status->current.root,
      .tau = s->model->tau,
  });
}

bool cpu_step(cpu_workspace *work, const nn_pass *pass) {
  step s = {work, pass, &work->learner->recipe->models[pass->model], 1};
  size_t groups = group_rows(&s);
  cpu_run_tasks(work, groups, run_gradient, &s);
  float squares = 0;
  for (size_t i = 0; i < groups; i++) squares += work->groups[i].squares;
  if (!isfinite(squares)) return false;
  if (s.model->clips) s.scale = nn_clip_scale(squares, s.model->max_norm);
  cpu_run_tasks(work, divide_up(s.model->network.floats, ADAM_TASK_FLOATS), run_adam, &s);
  return true;
}
