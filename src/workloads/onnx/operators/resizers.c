// Resizing, one axis after another: each output is a weighted sum of a few gathered inputs.
#include "workloads/onnx/operators/operator.h"

#include <math.h>

enum { NEAREST, LINEAR, CUBIC, MOST_TAPS = 4, LONGEST = 1 << 20 };
enum { HALF_PIXEL, SYMMETRIC, PYTORCH, CORNERS, ASYMMETRIC, SHIFTED };
enum { HALF_DOWN, HALF_UP, FLOOR, CEIL, BY_DIRECTION };

typedef struct resizing {
  size_t mode, mapping, rounding;
  float cubic;
  bool excludes_outside;
  bool whole_corners; // The standard's early tests align corners with the length before it is rounded.
  float scales[LEVADA_MAX_RANK];
  double lengths[LEVADA_MAX_RANK]; // Before they are rounded to sizes.
  size_t sizes[LEVADA_MAX_RANK];
} resizing;

// In float, as in ONNX Runtime, so that a place halfway between two inputs falls on the same side.
static float source_of(const resizing *r, size_t axis, size_t from, size_t place) {
  float x = (float)place, scale = r->scales[axis], length = (float)r->lengths[axis], size = (float)r->sizes[axis];
  switch (r->mapping) {
  case SYMMETRIC: return (float)from / 2 * (1 - size / length) + (x + 0.5F) / scale - 0.5F;
  case PYTORCH: return size > 1 ? (x + 0.5F) / scale - 0.5F : 0;
  case CORNERS: return size > 1 ? x * (float)(from - 1) / ((r->whole_corners ? size : length) - 1) : 0;
  case ASYMMETRIC: return x / scale;
  case SHIFTED: return (x + 0.5F) / scale;
  default: return (x + 0.5F) / scale - 0.5F;
  }
}

static float nearest(const resizing *r, size_t axis, float x) {
  switch (r->rounding) {
  case HALF_DOWN: return ceilf(x - 0.5F);
  case HALF_UP: return floorf(x + 0.5F);
  case FLOOR: return floorf(x);
  case CEIL: return ceilf(x);
  default: return r->scales[axis] < 1 ? ceilf(x) : floorf(x);
  }
}

// Of an input `d` away: a tent, or Keys's cubic.
static float weight_at(const resizing *r, float d) {
  float a = r->cubic;
  if (r->mode != CUBIC) return r->mode == LINEAR ? 1 - d : 1;
  return d <= 1 ? ((a + 2) * d - (a + 3)) * d * d + 1 : a * (((d - 5) * d + 8) * d - 4);
}

// Repeating each input is a view, so that all axes take one copy between them.
static bool repeats_evenly(const int64_t *sources, size_t from, size_t to) {
  bool even = from > 0 && to % from == 0;
  for (size_t i = 0; even && i < to; i++) even = (size_t)sources[i] == i / (to / from);
  return even;
}

// Leaves an axis that only repeats its inputs as it is.
static onnx_term resize_axis(onnx_builder *self, const resizing *r, onnx_term x, size_t axis) {
  size_t from = x.shape.sizes[axis], to = r->sizes[axis], taps = (size_t)1 << r->mode;
  onnx_term indices[MOST_TAPS], factors[MOST_TAPS];
  int64_t *sources[MOST_TAPS];
  float *weights[MOST_TAPS];
  for (size_t k = 0; k < taps; k++) {
    indices[k] = onnx_vector(self, LEVADA_I64, to, (void **)&sources[k]);
    factors[k] = onnx_along(self, onnx_vector(self, LEVADA_F32, to, (void **)&weights[k]), axis, x.shape.rank);
  }
  for (size_t i = 0; i < to; i++) {
    float place = source_of(r, axis, from, i), total = 0;
    float first = r->mode == NEAREST ? nearest(r, axis, place) : floorf(place) - (float)(r->mode == CUBIC);
    for (size_t k = 0; k < taps; k++) {
      double at = first + (double)k, inside = fmin(fmax(at, 0), (double)from - 1);
      sources[k][i] = (int64_t)inside;
      total += weights[k][i] = r->excludes_outside && at != inside ? 0 : weight_at(r, fabsf(place - (float)at));
    }
    for (size_t k = 0; r->excludes_outside && k < taps; k++) weights[k][i] /= total;
  }
  if (r->mode == NEAREST) return repeats_evenly(sources[0], from, to) ? x : onnx_gather(self, x, axis, indices[0]);
  onnx_term sum = onnx_binary(self, NN_MUL, onnx_gather(self, x, axis, indices[0]), factors[0]);
  for (size_t k = 1; k < taps; k++)
    sum = onnx_map(self, (onnx_formula){NN_MUL_ADD}, 3,
                   (onnx_term[]){onnx_gather(self, x, axis, indices[k]), factors[k], sum});
  return sum;
}

// Repeats elements up to `sizes`, in one copy as far as the limit on axes allows.
static onnx_term repeat_to(onnx_builder *self, onnx_term x, const size_t *sizes) {
  size_t rank = x.shape.rank, batch = onnx_batch_axis(x), axes[LEVADA_MAX_RANK], count = 0, repeats[LEVADA_MAX_RANK];
  levada_shape next = x.shape;
  for (size_t i = 0; i < rank; i++) {
    repeats[count] = 1, axes[count++] = i;
    if (sizes[i] == x.shape.sizes[i] || count + rank - i > LEVADA_MAX_RANK) continue;
    repeats[count] = sizes[i] / x.shape.sizes[i], axes[count++] = ONNX_NO_AXIS;
    next.sizes[i] = sizes[i];
  }
  if (count == rank) return x;
  x = onnx_permute(self, x, count, axes);
  for (size_t i = 0; i < count; i++)
    if (repeats[i] > 1) x = onnx_stretch(self, x, i, repeats[i]);
  return repeat_to(self, onnx_reshape(self, x, rank, next.sizes, batch), sizes);
}

static void set_axis(onnx_builder *self, resizing *r, size_t axis, float scale, double length, double size) {
  if (!(scale > 0 && size >= 1 && size <= LONGEST))
    onnx_refuse(self, "axis %zu would have the size %g: it takes 1 to %d", axis, size, LONGEST);
  r->scales[axis] = scale, r->lengths[axis] = length, r->sizes[axis] = (size_t)size;
}

static void read_sizes(onnx_builder *self, resizing *r, onnx_term x, const size_t *axes, size_t count) {
  enum { STRETCH, NOT_LARGER, NOT_SMALLER };
  size_t policy =
      onnx_choice(self, "keep_aspect_ratio_policy", (const char *[]){"stretch", "not_larger", "not_smaller", NULL});
  onnx_list sizes = onnx_ints(self, NULL, 3);
  if (sizes.count != count) onnx_refuse(self, "it has %zu sizes for %zu axes", sizes.count, count);
  uint64_t scaled = onnx_take_scaled(self, 3);
  float shared = NAN;
  for (size_t i = 0; i < count; i++) {
    float scale = (float)sizes.items[i] / (float)x.shape.sizes[axes[i]];
    shared = policy == NOT_LARGER ? fminf(shared, scale) : fmaxf(shared, scale);
    bool batched = axes[i] == onnx_batch_axis(x);
    self->tangled |= batched != (scaled >> i & 1) || (batched && policy != STRETCH);
    if (policy == STRETCH && (size_t)sizes.items[i] != x.shape.sizes[axes[i]])
      set_axis(self, r, axes[i], scale, (double)sizes.items[i], (double)sizes.items[i]);
  }
  for (size_t i = 0; policy != STRETCH && i < count; i++) {
    float length = shared * (float)x.shape.sizes[axes[i]];
    set_axis(self, r, axes[i], shared, length, roundf(length));
  }
}

static void read_scales(onnx_builder *self, resizing *r, onnx_term x, const size_t *axes, size_t count, size_t input) {
  const Onnx__AttributeProto *listed = ONNX_ATTRIBUTE(self, "scales", FLOATS);
  size_t found = listed ? listed->n_floats : onnx_count(onnx_in(self, input));
  if (found != count) onnx_refuse(self, "it has %zu scales for %zu axes", found, count);
  const float *scales = listed ? listed->floats : onnx_elements(self, onnx_in(self, input), LEVADA_F32);
  for (size_t i = 0; i < count; i++) {
    float length = scales[i] * (float)x.shape.sizes[axes[i]];
    if (scales[i] != 1) set_axis(self, r, axes[i], scales[i], length, floorf(length));
  }
}

static resizing read_modes(onnx_builder *self, bool early) {
  static const char *const mappings[] = {
      "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric", "tf_half_pixel_for_nn",
      NULL};
  static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil", NULL};
  resizing r = {onnx_choice(self, "mode", (const char *[]){"nearest", "linear", "cubic", NULL}),
                early ? ASYMMETRIC : onnx_choice(self, "coordinate_transformation_mode", mappings),
                early ? BY_DIRECTION : onnx_choice(self, "nearest_mode", roundings),
                onnx_float(self, "cubic_coeff_a", -0.75F),
                onnx_int(self, "exclude_outside", 0) != 0,
                onnx_opset(self) >= 18};
  if (onnx_int(self, "antialias", 0)) onnx_refuse(self, "antialias is not supported");
  return r;
}

static onnx_term resize(onnx_builder *self, int upsample) {
  bool early = upsample || onnx_opset(self) < 11;
  onnx_term x = onnx_in(self, 0);
  resizing r = read_modes(self, early);
  if (r.mode != NEAREST) onnx_require(self, x, ONNX_FLOATS);
  if (x.value == NN_ABSENT || x.shape.rank == LEVADA_MAX_RANK)
    onnx_refuse(self, "%s cannot be resized", onnx_label(x).text);
  onnx_list listed = onnx_ints(self, "axes", ONNX_NO_INPUT);
  onnx_axis_set(self, listed, x.shape.rank);
  size_t axes[LEVADA_MAX_RANK] = {0}, count = listed.given ? listed.count : x.shape.rank;
  for (size_t i = 0; i < count; i++) axes[i] = listed.given ? onnx_axis(self, listed.items[i], x.shape.rank) : i;
  for (size_t i = 0; i < x.shape.rank; i++) r.scales[i] = 1, r.sizes[i] = x.shape.sizes[i];
  if (onnx_has(self, 3) && onnx_count(onnx_in(self, 3)))
    read_sizes(self, &r, x, axes, count);
  else
    read_scales(self, &r, x, axes, count, early ? 1 : 2);
  onnx_blank(self, x, x.shape.rank, r.sizes, ONNX_ROW_MAJOR); // Refuses an absurd size before any work.
  for (size_t axis = 0; axis < x.shape.rank; axis++) {
    if (r.scales[axis] == 1 && r.sizes[axis] == x.shape.sizes[axis]) continue;
    self->tangled |= axis == onnx_batch_axis(x);
    x = resize_axis(self, &r, x, axis);
  }
  return repeat_to(self, x, r.sizes);
}

const onnx_operator onnx_resizers[] = {
    {"Resize", 10, 2, 4, ONNX_ANY, resize, false,
     "antialias axes coordinate_transformation_mode cubic_coeff_a exclude_outside extrapolation_value "
     "keep_aspect_ratio_policy mode nearest_mode"},
    {"Upsample", 7, 1, 2, ONNX_ANY, resize, true, "mode scales"},
    {0},
};
