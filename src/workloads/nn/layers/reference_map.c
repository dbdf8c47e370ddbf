// Maps and curves in plain C.
#include "engine/base/sizes.h"
#include "workloads/nn/layers/reference.h"

#include <stdlib.h>
#include <string.h>

static double clip(double x, double low, double high) {
  double raised = x < low ? low : x;
  return raised > high ? high : raised;
}

double nn_reference_curve(const nn_curve *curve, double x) {
  switch (curve->kind) {
  case NN_CURVE_NONE: break;
  case NN_CURVE_RELU: return x < 0 ? 0 : x;
  case NN_CURVE_CLIP: return clip(x, curve->a, curve->b);
  case NN_CURVE_LEAKY: return x < 0 ? curve->a * x : x;
  case NN_CURVE_SIGMOID: return 1 / (1 + exp(-x));
  case NN_CURVE_TANH: return tanh(x);
  case NN_CURVE_HARD_SIGMOID: return clip(curve->a * x + curve->b, 0, 1);
  case NN_CURVE_HARD_SWISH: return x * clip(curve->a * x + curve->b, 0, 1);
  case NN_CURVE_SILU: return x / (1 + exp(-x));
  case NN_CURVE_GELU: return x / 2 * erfc(-x * M_SQRT1_2);
  case NN_CURVE_GELU_TANH: return x / 2 * (1 + tanh(M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * x * x * x)));
  }
  return x;
}

static double real_mod(double x, double y) {
  double rest = fmod(x, y);
  return rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

static double apply_real(const nn_map *map, double x, double y, double z) {
  switch (map->op) {
  case NN_COPY:
  case NN_CAST: break;
  case NN_NEG: return -x;
  case NN_ABS: return fabs(x);
  case NN_SIGN: return isnan(x) ? x : (x > 0) - (x < 0);
  case NN_FLOOR: return floor(x);
  case NN_CEIL: return ceil(x);
  case NN_ROUND: return nearbyint(x);
  case NN_RECIPROCAL: return 1 / x;
  case NN_SQRT: return sqrt(x);
  case NN_EXP: return exp(x);
  case NN_LOG: return log(x);
  case NN_SIN: return sin(x);
  case NN_COS: return cos(x);
  case NN_ERF: return erf(x);
  case NN_SOFTPLUS: return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
  case NN_ELU: return map->b * (x > 0 ? x : map->a * expm1(x));
  case NN_ADD: return x + y;
  case NN_SUB: return x - y;
  case NN_MUL: return x * y;
  case NN_DIV: return x / y;
  case NN_POW: return pow(x, y);
  case NN_MIN: return x < y || isnan(x) ? x : y;
  case NN_MAX: return x > y || isnan(x) ? x : y;
  case NN_MOD: return real_mod(x, y);
  case NN_FMOD: return fmod(x, y);
  case NN_PRELU: return x < 0 ? x * y : x;
  case NN_EQUAL: return x == y;
  case NN_LESS: return x < y;
  case NN_LESS_EQUAL: return x <= y;
  case NN_MUL_ADD: return x * y + z;
  case NN_WHERE: return x != 0 ? y : z;
  }
  return x;
}

static bool is_negative(levada_dtype type, uint64_t x) { return nn_whole_is_less(type, x, 0); }
static uint64_t magnitude(levada_dtype type, uint64_t x) { return is_negative(type, x) ? 0 - x : x; }

// On magnitudes, since the processor traps on the lowest integer over -1.
static uint64_t whole_division(nn_map_op op, levada_dtype type, uint64_t x, uint64_t y) {
  if (y == 0) return 0;
  bool opposed = is_negative(type, x) != is_negative(type, y);
  uint64_t quotient = magnitude(type, x) / magnitude(type, y);
  if (opposed) quotient = 0 - quotient;
  if (op == NN_DIV) return quotient;
  uint64_t rest = x - quotient * y;
  return op == NN_MOD && opposed && rest != 0 ? rest + y : rest;
}

static uint64_t whole_power(levada_dtype type, uint64_t base, uint64_t exponent) {
  if (is_negative(type, exponent) && magnitude(type, base) != 1) return 0;
  uint64_t result = 1;
  for (; exponent; exponent >>= 1, base *= base)
    if (exponent & 1) result *= base;
  return result;
}

static uint64_t apply_whole(nn_map_op op, levada_dtype type, uint64_t x, uint64_t y, uint64_t z) {
  switch (op) {
  case NN_NEG: return 0 - x;
  case NN_ABS: return magnitude(type, x);
  case NN_SIGN: return is_negative(type, x) ? UINT64_MAX : x != 0;
  case NN_ADD: return x + y;
  case NN_SUB: return x - y;
  case NN_MUL: return x * y;
  case NN_DIV:
  case NN_MOD:
  case NN_FMOD: return whole_division(op, type, x, y);
  case NN_POW: return whole_power(type, x, y);
  case NN_MIN: return nn_whole_is_less(type, x, y) ? x : y;
  case NN_MAX: return nn_whole_is_less(type, x, y) ? y : x;
  case NN_PRELU: return is_negative(type, x) ? x * y : x;
  case NN_EQUAL: return x == y;
  case NN_LESS: return nn_whole_is_less(type, x, y);
  case NN_LESS_EQUAL: return !nn_whole_is_less(type, y, x);
  case NN_MUL_ADD: return x * y + z;
  case NN_WHERE: return x ? y : z;
  default: return x;
  }
}

static size_t operand_count(nn_map_op op) { return op < NN_ADD ? 1 : op < NN_MUL_ADD ? 2 : 3; }

// A map with at least two axes, and no two that could be one. The last view is the output's.
typedef struct walk {
  size_t rank, sizes[LEVADA_MAX_RANK];
  nn_view views[4];
} walk;

static walk walk_of(const nn_map *map) {
  walk w = {2, {1, 1}};
  size_t operands = operand_count(map->op), used = 0;
  for (size_t axis = 0; axis < map->rank; axis++) {
    if (map->sizes[axis] == 1) continue;
    bool joins = used > 0;
    for (size_t i = 0; joins && i < operands; i++)
      joins = w.views[i].steps[used - 1] == map->views[i].steps[axis] * (int64_t)map->sizes[axis];
    if (!joins) w.sizes[used++] = 1;
    w.sizes[used - 1] *= map->sizes[axis];
    for (size_t i = 0; i < operands; i++) w.views[i].steps[used - 1] = map->views[i].steps[axis];
  }
  if (used == 1) {
    w.sizes[1] = w.sizes[0];
    w.sizes[0] = 1;
    for (size_t i = 0; i < operands; i++) w.views[i].steps[1] = w.views[i].steps[0];
  }
  w.rank = size_max(used, 2);
  for (size_t i = 0; i < operands; i++) w.views[i].start = map->views[i].start;
  for (size_t axis = w.rank, step = 1; axis-- > 0; step *= w.sizes[axis]) w.views[3].steps[axis] = (int64_t)step;
  return w;
}

// Moves every view's start to the next place along the first `axes` axes; false after the last.
static bool advance(walk *w, size_t axes, size_t *place) {
  for (size_t axis = axes; axis-- > 0;) {
    bool wraps = ++place[axis] == w->sizes[axis];
    int64_t distance = wraps ? 1 - (int64_t)w->sizes[axis] : 1;
    for (size_t i = 0; i < 4; i++) w->views[i].start += distance * w->views[i].steps[axis];
    if (!wraps) return true;
    place[axis] = 0;
  }
  return false;
}

static inline void copy_strided(char *to, const char *from, int64_t step, size_t count, size_t bytes) {
  for (size_t i = 0; i < count; i++) memcpy(to + i * bytes, from + (int64_t)i * step * (int64_t)bytes, bytes);
}

// Copies the last two axes, in strips narrow enough that a transpose uses each cache line whole.
static void copy_plane(const walk *w, const char *from, char *to, size_t bytes) {
  size_t down = w->rank - 2, rows = w->sizes[down], columns = w->sizes[down + 1];
  const nn_view *in = &w->views[0], *out = &w->views[3];
  int64_t step = in->steps[down + 1];
  size_t strip = step == 1 ? columns : 64;
  for (size_t column = 0; column < columns; column += strip)
    for (size_t row = 0; row < rows; row++) {
      const char *source =
          from + (in->start + (int64_t)row * in->steps[down] + (int64_t)column * step) * (int64_t)bytes;
      char *target = to + ((size_t)out->start + row * (size_t)out->steps[down] + column) * bytes;
      size_t count = size_min(strip, columns - column);
      if (step == 1)
        memcpy(target, source, count * bytes);
      else if (bytes == sizeof(float))
        copy_strided(target, source, step, count, sizeof(float));
      else
        copy_strided(target, source, step, count, bytes);
    }
}

static void swap_axes(walk *w, size_t a, size_t b) {
  walk old = *w;
  w->sizes[a] = old.sizes[b];
  w->sizes[b] = old.sizes[a];
  for (size_t i = 0; i < 4; i++) {
    w->views[i].steps[a] = old.views[i].steps[b];
    w->views[i].steps[b] = old.views[i].steps[a];
  }
}

static void copy(walk *w, const void *from, void *to, size_t bytes) {
  for (size_t axis = 0; axis + 2 < w->rank; axis++)
    if (llabs(w->views[0].steps[axis]) == 1) swap_axes(w, axis, w->rank - 2);
  size_t place[LEVADA_MAX_RANK] = {0};
  do copy_plane(w, from, to, bytes);
  while (advance(w, w->rank - 2, place));
}

static void map_row(const nn_layer *layer, const walk *w, const void *const *inputs, void *output) {
  const nn_map *map = &layer->map;
  levada_dtype type = layer->type, types[3] = {map->op == NN_WHERE ? LEVADA_U8 : type, type, type};
  size_t last = w->rank - 1, operands = operand_count(map->op), first = (size_t)w->views[3].start;
  bool exact = !nn_is_real(type) && (map->op < NN_RECIPROCAL || map->op > NN_ELU);
  for (size_t i = 0; i < w->sizes[last]; i++) {
    double reals[3] = {0};
    uint64_t wholes[3] = {0};
    for (size_t k = 0; k < operands; k++) {
      int64_t at = w->views[k].start + (int64_t)i * w->views[k].steps[last];
      if (exact)
        wholes[k] = nn_get_whole(inputs[k], types[k], at);
      else
        reals[k] = nn_get_real(inputs[k], types[k], at);
    }
    double result;
    if (exact) {
      uint64_t whole = apply_whole(map->op, type, wholes[0], wholes[1], wholes[2]);
      if (!nn_is_real(layer->output_type)) {
        nn_put_whole(output, layer->output_type, first + i, whole);
        continue;
      }
      // By way of a double, a large integer would be rounded twice.
      uint64_t size = magnitude(type, whole);
      result = layer->output_type == LEVADA_F32 ? (double)(float)size : (double)size;
      if (is_negative(type, whole)) result = -result;
    } else {
      result = apply_real(map, reals[0], reals[1], reals[2]);
    }
    nn_put_real(output, layer->output_type, first + i, nn_reference_curve(&layer->curve, result));
  }
}

void nn_reference_map(const nn_layer *layer, const void *const *inputs, void *output) {
  walk w = walk_of(&layer->map);
  if (layer->map.op == NN_COPY && layer->curve.kind == NN_CURVE_NONE) {
    copy(&w, inputs[0], output, nn_type_bytes(layer->type));
    return;
  }
  size_t place[LEVADA_MAX_RANK] = {0};
  do map_row(layer, &w, inputs, output);
  while (advance(&w, w.rank - 1, place));
}
