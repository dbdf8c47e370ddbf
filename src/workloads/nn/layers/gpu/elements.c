// Maps and concatenations, which walk over their elements.
#include "workloads/nn/layers/gpu/gpu.h"

_Static_assert(GPU_RANK == LEVADA_MAX_RANK, "a walk holds every axis of a map");

// Adds an inner axis, or lengthens the last if every array goes straight on: each axis costs a division.
static void add_axis(gpu_walk *walk, int size, const int steps[3]) {
  walk->count *= size;
  if (size == 1) return;
  bool joins = walk->rank > 0;
  for (size_t i = 0; i < 3 && joins; i++) joins = walk->steps[i][walk->rank - 1] == (int64_t)steps[i] * size;
  if (!joins) walk->sizes[walk->rank++] = 1;
  walk->sizes[walk->rank - 1] *= size;
  for (size_t i = 0; i < 3; i++) walk->steps[i][walk->rank - 1] = steps[i];
}

// Makes each two elements of a copy one, if they are always neighbours that start at an even place.
static bool pair_up(gpu_walk *walk) {
  const int last = walk->rank - 1;
  if (last < 0 || walk->sizes[last] % 2) return false;
  gpu_walk paired = *walk;
  paired.count /= 2;
  paired.sizes[last] /= 2;
  for (size_t i = 0; i < 2; i++) {
    if (walk->steps[i][last] != 1 || walk->starts[i] % 2) return false;
    paired.starts[i] /= 2;
    for (int axis = 0; axis < last; axis++) {
      if (walk->steps[i][axis] % 2) return false;
      paired.steps[i][axis] /= 2;
    }
  }
  *walk = paired;
  return true;
}

static levada_status copy(const gpu_layer *own, levada_memory from, levada_memory to, gpu_walk walk,
                          levada_error *error) {
  int unit_bytes = (int)nn_type_bytes(own->layer->type);
  while (unit_bytes < 16 && (from.offset_bytes | to.offset_bytes) % (2 * (size_t)unit_bytes) == 0 && pair_up(&walk))
    unit_bytes *= 2;
  return GPU_LAUNCH(own, "copy_units", (size_t)walk.count, error, {from}, {to}, GPU_VALUE(walk), GPU_VALUE(unit_bytes));
}

static bool is_whole(levada_dtype type) { return type != LEVADA_F32 && type != LEVADA_F64; }

static bool only_copies(const nn_layer *layer) {
  return (layer->map.op == NN_COPY || layer->map.op == NN_CAST) && layer->type == layer->output_type &&
         (layer->curve.kind == NN_CURVE_NONE || layer->type != LEVADA_F32);
}

static bool map_takes(const nn_layer *layer) {
  const nn_map *map = &layer->map;
  if (only_copies(layer)) return true;
  if (map->op == NN_CAST && is_whole(layer->type)) return layer->output_type != LEVADA_F64;
  bool compares = map->op == NN_EQUAL || map->op == NN_LESS || map->op == NN_LESS_EQUAL;
  return layer->type == LEVADA_F32 && layer->output_type == (compares ? LEVADA_U8 : LEVADA_F32);
}

static size_t map_extent(const nn_layer *layer, size_t input) {
  const nn_view *view = &layer->map.views[input];
  size_t last = (size_t)view->start;
  for (size_t axis = 0; axis < layer->map.rank; axis++)
    if (view->steps[axis] > 0) last += (layer->map.sizes[axis] - 1) * (size_t)view->steps[axis];
  return last + 1;
}

// A copy's second array is its output.
static gpu_walk walk_of(const nn_layer *layer) {
  const nn_map *map = &layer->map;
  gpu_walk walk = {.count = 1};
  size_t inside = nn_layer_elements(layer);
  for (size_t i = 0; i < layer->input_count; i++) walk.starts[i] = (int)map->views[i].start;
  for (size_t axis = 0; axis < map->rank; axis++) {
    inside /= map->sizes[axis];
    int steps[3] = {0, only_copies(layer) ? (int)inside : 0};
    for (size_t i = 0; i < layer->input_count; i++) steps[i] = (int)map->views[i].steps[axis];
    add_axis(&walk, (int)map->sizes[axis], steps);
  }
  return walk;
}

static levada_status map_run(gpu_layer *own, const gpu_arrays *arrays, levada_error *error) {
  const nn_layer *layer = own->layer;
  const gpu_walk walk = walk_of(layer);
  if (only_copies(layer)) return copy(own, arrays->inputs[0], arrays->output, walk, error);
  const gpu_curve curve = gpu_curve_of(layer);
  const int op = (int)layer->map.op, type = (int)layer->type;
  const int whole_bytes = is_whole(layer->output_type) ? (int)nn_type_bytes(layer->output_type) : 0;
  if (op == NN_CAST && is_whole(layer->type))
    return GPU_LAUNCH(own, "cast", (size_t)walk.count, error, {arrays->inputs[0]}, {arrays->output}, GPU_VALUE(walk),
                      GPU_VALUE(type), GPU_VALUE(whole_bytes), GPU_VALUE(curve));
  return GPU_LAUNCH(own, "map", (size_t)walk.count, error, {arrays->inputs[0]}, {arrays->inputs[1]},
                    {arrays->inputs[2]}, {arrays->output}, GPU_VALUE(walk), GPU_VALUE(op), GPU_VALUE(layer->map.a),
                    GPU_VALUE(layer->map.b), GPU_VALUE(curve));
}

const gpu_routine gpu_map = {map_takes, map_extent, NULL, map_run};

static size_t concat_extent(const nn_layer *layer, size_t input) {
  return layer->concat.outer * layer->concat.widths[input];
}

static levada_status concat_run(gpu_layer *own, const gpu_arrays *arrays, levada_error *error) {
  const nn_layer *layer = own->layer;
  const int whole = (int)(nn_layer_elements(layer) / layer->concat.outer);
  int start = 0;
  for (size_t i = 0; i < layer->input_count; i++) {
    const int width = (int)layer->concat.widths[i];
    gpu_walk walk = {.count = 1, .starts = {0, start}};
    add_axis(&walk, (int)layer->concat.outer, (int[]){width, whole, 0});
    add_axis(&walk, width, (int[]){1, 1, 0});
    TRY(copy(own, arrays->inputs[i], arrays->output, walk, error));
    start += width;
  }
  return LEVADA_OK;
}

const gpu_routine gpu_concat = {NULL, concat_extent, NULL, concat_run};
