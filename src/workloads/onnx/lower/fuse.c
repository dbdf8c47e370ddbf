// A map that is the only reader of a layer's output is taken into that layer: as a curve, as scales on its weights, as
// biases or as an addend. That is how batch norms fold.
#include "workloads/onnx/lower/lower.h"

#include <math.h>
#include <string.h>

enum { WEIGHTS = 1, BIASES = 2, ADDEND = 3 };

// Whether a map reads all of an input, in the order in which it lies.
static bool reads_plainly(const onnx_builder *self, const nn_layer *layer, size_t input) {
  const nn_map *map = &layer->map;
  size_t step = 1;
  for (size_t axis = map->rank; axis-- > 0; step *= map->sizes[axis])
    if (map->sizes[axis] > 1 && map->views[input].steps[axis] != (int64_t)step) return false;
  return step == self->values[layer->inputs[input]].count;
}

// A constant that is the same in every row: column c has `values[c * step]`.
typedef struct per_column {
  const float *values;
  size_t step;
} per_column;

static bool find_per_column(onnx_builder *self, const nn_layer *layer, size_t input, size_t columns, per_column *out) {
  const nn_view *view = &layer->map.views[input];
  size_t last = layer->map.rank - 1;
  for (size_t axis = 0; axis < last; axis++)
    if (view->steps[axis] != 0) return false;
  bool fits = view->steps[last] == 0 || (view->steps[last] == 1 && layer->map.sizes[last] == columns);
  if (!fits || !self->values[layer->inputs[input]].constant) return false;
  *out = (per_column){(const float *)onnx_value_data(self, layer->inputs[input]) + view->start, view->steps[last] != 0};
  return true;
}

// y = x * scales + shifts, column by column.
typedef struct affine {
  size_t columns;
  float *scales, *shifts;
  bool scaling, shifting;
} affine;

// Whether a map is affine in one of its inputs, with finite constants.
static bool find_affine(onnx_builder *self, const nn_layer *layer, size_t input, size_t columns, affine *out) {
  nn_map_op op = layer->map.op;
  bool commutes = op == NN_ADD || op == NN_MUL;
  per_column first, second = {&(float){0}, 0};
  if (!commutes && (input != 0 || (op != NN_SUB && op != NN_DIV && op != NN_MUL_ADD))) return false;
  if (!find_per_column(self, layer, 1 - input, columns, &first)) return false;
  if (op == NN_MUL_ADD && !find_per_column(self, layer, 2, columns, &second)) return false;
  *out = (affine){columns, onnx_scratch(self, columns, sizeof(float)), onnx_scratch(self, columns, sizeof(float)),
                  op != NN_ADD && op != NN_SUB, op != NN_MUL && op != NN_DIV};
  for (size_t c = 0; c < columns; c++) {
    float x = first.values[c * first.step];
    out->scales[c] = op == NN_DIV ? 1 / x : out->scaling ? x : 1;
    out->shifts[c] = op == NN_SUB ? -x : op == NN_ADD ? x : second.values[c * second.step];
    if (!isfinite(out->scales[c]) || !isfinite(out->shifts[c])) return false;
  }
  return true;
}

static bool is_absent_or_constant(const onnx_builder *self, const nn_layer *layer, size_t input) {
  return !nn_layer_has_input(layer, input) || self->values[layer->inputs[input]].constant;
}

static void set_input(onnx_builder *self, nn_layer *layer, size_t input, uint32_t value) {
  if (nn_layer_has_input(layer, input)) self->values[layer->inputs[input]].readers--;
  while (layer->input_count <= input) layer->inputs[layer->input_count++] = NN_ABSENT;
  layer->inputs[input] = value;
  self->values[value].readers++;
}

// Makes an input of one value a column into a new constant: old * scales + shifts. `usual` stands for an absent one.
static void transform(onnx_builder *self, nn_layer *layer, size_t input, float usual, const affine *f, bool shifted) {
  const float *old = nn_layer_has_input(layer, input) ? onnx_value_data(self, layer->inputs[input]) : NULL;
  uint32_t value = onnx_add_constant(self, LEVADA_F32, f->columns);
  float *data = self->values[value].data;
  for (size_t c = 0; c < f->columns; c++)
    data[c] = (old ? old[c] : usual) * f->scales[c] + (shifted ? f->shifts[c] : 0);
  set_input(self, layer, input, value);
}

// In place, so only if nothing else reads them.
static bool scale_weights(onnx_builder *self, nn_layer *layer, const affine *f) {
  const onnx_value *weights = &self->values[layer->inputs[WEIGHTS]];
  if (!weights->constant || weights->readers > 1) return false;
  size_t run = layer->kind == NN_CONVOLUTION ? weights->count / f->columns
               : layer->product.b_transposed ? layer->product.depth
                                             : 1;
  float *data = onnx_value_data(self, layer->inputs[WEIGHTS]);
  for (const float *end = data + weights->count; data < end;)
    for (size_t c = 0; c < f->columns; c++)
      for (size_t i = 0; i < run; i++) *data++ *= f->scales[c];
  return true;
}

static bool scale_product(nn_layer *layer, const affine *f) {
  bool uniform = layer->kind == NN_PRODUCT && isnormal(layer->product.scale * f->scales[0]);
  for (size_t c = 1; uniform && c < f->columns; c++) uniform = f->scales[c] == f->scales[0];
  if (uniform) layer->product.scale *= f->scales[0];
  return uniform;
}

static bool fuse_into_sums(onnx_builder *self, nn_layer *head, const nn_layer *tail, size_t input) {
  size_t columns = head->kind == NN_CONVOLUTION ? head->convolution.filters : head->product.columns;
  affine f;
  if (is_absent_or_constant(self, head, BIASES) && find_affine(self, tail, input, columns, &f)) {
    if (f.scaling && (nn_layer_has_input(head, ADDEND) || !(scale_weights(self, head, &f) || scale_product(head, &f))))
      return false;
    if (f.shifting || nn_layer_has_input(head, BIASES)) transform(self, head, BIASES, 0, &f, true);
    return true;
  }
  if (tail->map.op != NN_ADD || nn_layer_has_input(head, ADDEND)) return false;
  uint32_t other = tail->inputs[1 - input];
  if (self->values[other].constant || !reads_plainly(self, tail, 1 - input)) return false;
  set_input(self, head, ADDEND, other);
  return true;
}

static bool fuse_into_norm(onnx_builder *self, nn_layer *head, const nn_layer *tail, size_t input) {
  affine f;
  if (head->norm.op != NN_STANDARDIZE || head->norm.axis.inner != 1 || tail->curve.kind != NN_CURVE_NONE ||
      !find_affine(self, tail, input, head->norm.axis.length, &f))
    return false;
  transform(self, head, 1, 1, &f, false);
  transform(self, head, 2, 0, &f, true);
  return true;
}

// Two affine maps become one, but not (x + a) * b, whose sum may cancel.
static bool fuse_into_map(onnx_builder *self, nn_layer *head, const nn_layer *tail, size_t input) {
  size_t columns = head->map.sizes[head->map.rank - 1], source = self->values[head->inputs[0]].constant;
  size_t count = nn_layer_elements(head);
  bool uniform = true;
  for (size_t k = 0; k < head->input_count; k++) uniform &= k == source || self->values[head->inputs[k]].count == 1;
  if (uniform) columns = tail->map.rank > 1 ? tail->map.sizes[tail->map.rank - 1] : 1;
  affine first, second;
  if (!find_affine(self, head, source, columns, &first) || !first.scaling || !reads_plainly(self, head, source) ||
      !find_affine(self, tail, input, columns, &second))
    return false;
  uint32_t x = head->inputs[source];
  for (size_t k = 0; k < head->input_count; k++) self->values[head->inputs[k]].readers--;
  head->input_count = 0;
  set_input(self, head, 0, x);
  transform(self, head, 1, 1, &first, false);
  transform(self, head, 2, 0, &first, true);
  transform(self, head, 1, 1, &second, false);
  transform(self, head, 2, 0, &second, true);
  memset(&head->map, 0, sizeof head->map);
  nn_map *map = &head->map;
  map->op = NN_MUL_ADD;
  if (columns < count) map->sizes[map->rank] = count / columns, map->views[0].steps[map->rank++] = (int64_t)columns;
  if (columns == 1 && map->rank) return true;
  map->sizes[map->rank] = columns;
  for (size_t k = 0; k < 3; k++) map->views[k].steps[map->rank] = 1;
  map->rank++;
  return true;
}

static bool absorb(onnx_builder *self, nn_layer *head, const nn_layer *tail, size_t input) {
  bool sums = head->kind == NN_CONVOLUTION || head->kind == NN_PRODUCT;
  if (tail->map.op == NN_COPY) return tail->curve.kind != NN_CURVE_NONE && (sums || head->kind == NN_MAP);
  if (sums) return fuse_into_sums(self, head, tail, input);
  if (head->kind == NN_NORM) return fuse_into_norm(self, head, tail, input);
  return head->kind == NN_MAP && fuse_into_map(self, head, tail, input);
}

// The fused layer takes the map's place, where an addend is ready too.
static bool fuse_input(onnx_builder *self, nn_layer *tail, size_t input) {
  onnx_value between = self->values[tail->inputs[input]];
  if (between.writer == NN_ABSENT || between.readers != 1 || !reads_plainly(self, tail, input)) return false;
  nn_layer *head = &self->layers[between.writer];
  if (head->type != LEVADA_F32 || head->curve.kind != NN_CURVE_NONE || !absorb(self, head, tail, input)) return false;
  for (size_t k = 0; k < tail->input_count; k++) self->values[tail->inputs[k]].readers--;
  head->curve = tail->curve;
  head->output = tail->output;
  memcpy(tail, head, sizeof *tail);
  return true;
}

void onnx_fuse(onnx_builder *self) {
  for (size_t i = 0; i < self->layer_count; i++) {
    nn_layer *tail = &self->layers[i];
    if (tail->kind != NN_MAP || tail->type != LEVADA_F32 || tail->map.op == NN_WHERE) continue;
    // Of a residual block's two branches, the longer one takes the sum.
    bool two = tail->input_count == 2;
    size_t first = two && self->values[tail->inputs[1]].depth > self->values[tail->inputs[0]].depth;
    if (!fuse_input(self, tail, first) && two) fuse_input(self, tail, 1 - first);
    onnx_free_scratch(self);
  }
}
