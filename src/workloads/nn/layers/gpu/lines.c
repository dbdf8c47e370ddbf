// Reductions, normalizations and gathers, which work along one axis.
#include "workloads/nn/layers/gpu/gpu.h"

enum { ELEMENTS_FOR_A_PART = 4, THREADS_THAT_FILL = 1 << 17, FLOATS_IN_A_SECTOR = 8 };

static size_t elements_of(const nn_axis *axis) { return axis->outer * axis->length * axis->inner; }

// The parts depend on the shape alone, and so the order of every sum does.
static gpu_lines lines_of(const nn_axis *axis) {
  size_t count = axis->outer * axis->inner, parts = 1;
  size_t most = GPU_THREADS / size_min(axis->inner, FLOATS_IN_A_SECTOR);
  while (2 * parts <= most && 2 * parts * ELEMENTS_FOR_A_PART <= axis->length &&
         (count * parts < THREADS_THAT_FILL || (axis->inner == 1 && parts < FLOATS_IN_A_SECTOR)))
    parts *= 2;
  return (gpu_lines){(int)count, (int)axis->length, (int)axis->inner, (int)parts};
}

static size_t threads_for(gpu_lines lines) { return (size_t)lines.count * (size_t)lines.parts; }

static bool takes_floats(const nn_layer *layer) { return layer->type == LEVADA_F32; }

static size_t reduce_extent(const nn_layer *layer, size_t input) {
  (void)input;
  return elements_of(&layer->reduce.axis);
}

static levada_status reduce_run(gpu_layer *own, const gpu_arrays *arrays, levada_error *error) {
  const gpu_lines lines = lines_of(&own->layer->reduce.axis);
  const int op = (int)own->layer->reduce.op;
  return GPU_LAUNCH(own, op >= NN_FIRST_MAX ? "locate" : "reduce", threads_for(lines), error, {arrays->inputs[0]},
                    {arrays->output}, GPU_VALUE(lines), GPU_VALUE(op));
}

const gpu_routine gpu_reduce = {takes_floats, reduce_extent, NULL, reduce_run};

static bool norm_takes(const nn_layer *layer) { return takes_floats(layer) && gpu_fits((double)layer->norm.size); }

static size_t norm_extent(const nn_layer *layer, size_t input) {
  return input == 0 ? elements_of(&layer->norm.axis) : layer->norm.axis.length;
}

static levada_status norm_run(gpu_layer *own, const gpu_arrays *arrays, levada_error *error) {
  const nn_norm *norm = &own->layer->norm;
  const gpu_lines lines = lines_of(&norm->axis);
  const int op = (int)norm->op, size = (int)norm->size;
  if (op == NN_LOCAL)
    return GPU_LAUNCH(own, "normalize_locally", elements_of(&norm->axis), error, {arrays->inputs[0]}, {arrays->output},
                      GPU_VALUE(lines), GPU_VALUE(size), GPU_VALUE(norm->epsilon), GPU_VALUE(norm->alpha),
                      GPU_VALUE(norm->beta));
  return GPU_LAUNCH(own, "normalize_lines", threads_for(lines), error, {arrays->inputs[0]}, {arrays->inputs[1]},
                    {arrays->inputs[2]}, {arrays->output}, GPU_VALUE(lines), GPU_VALUE(op), GPU_VALUE(norm->epsilon));
}

const gpu_routine gpu_norm = {norm_takes, norm_extent, NULL, norm_run};

static size_t gather_extent(const nn_layer *layer, size_t input) {
  return input == 0 ? elements_of(&layer->gather.axis) : layer->gather.count;
}

static levada_status gather_prepare(gpu_layer *own, levada_error *error) {
  return levada_buffer_create(own->site.device, 2 * sizeof(int64_t), &own->fault, error);
}

static levada_status gather_run(gpu_layer *own, const gpu_arrays *arrays, levada_error *error) {
  const nn_gather *gather = &own->layer->gather;
  const gpu_lines lines = lines_of(&gather->axis);
  const int picks = (int)gather->count, unit_bytes = (int)nn_type_bytes(own->layer->type);
  return GPU_LAUNCH(own, "gather", (size_t)lines.count * gather->count, error, {arrays->inputs[0]}, {arrays->inputs[1]},
                    {arrays->output}, {{own->fault}}, GPU_VALUE(lines), GPU_VALUE(picks), GPU_VALUE(unit_bytes));
}

const gpu_routine gpu_gather = {NULL, gather_extent, gather_prepare, gather_run};
