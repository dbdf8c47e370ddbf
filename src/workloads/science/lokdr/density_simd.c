// Densities: in single precision with a feature in each lane, and in double precision with a sample in each.
// lokdr_search.cl explains how the nearest samples are found without a sort.
#include "workloads/science/lokdr/density.h"

static const double ABSENT = 1e300;

static void add_feature(const lokdr_data *data, int feature, size_t row, doubles *exponents) {
  const double *column = data->columns + (size_t)feature * data->stride;
  double own = column[row], scale = data->problem.scale;
  for (size_t v = 0; v < data->stride / DOUBLE_LANES; v++) {
    doubles gap = (doubles_load(column + v * DOUBLE_LANES) - own) * scale;
    exponents[v] = doubles_fma(gap, gap, exponents[v]);
  }
}

// A negative `trial` gives those of the set itself.
static void find_exponents(const lokdr_data *data, int trial, size_t row, doubles *exponents) {
  memset(exponents, 0, data->stride * sizeof(double));
  for (int i = 0; i < data->progress.size; i++)
    if (data->set[i] != trial) add_feature(data, data->set[i], row, exponents);
  if (trial >= 0 && !data->progress.removing) add_feature(data, trial, row, exponents);
}

static void fill_base(const lokdr_data *data, size_t row, void *scratch) {
  find_exponents(data, -1, row, scratch);
  const double *exponents = scratch;
  float *base = data->base + row * data->stride;
  for (size_t j = 0; j < data->stride; j++) base[j] = (float)exponents[j];
}

static double exact_threshold(const doubles *exponents, size_t vectors, double k, double least, double range) {
  double width = fmin(range / 2, LOKDR_EXACT_REACH), threshold = width;
  for (;;) {
    longs below = {0};
    for (size_t v = 0; v < vectors; v++) below -= exponents[v] - least < threshold;
    double excess = ints_sum((ints)below) - k;
    if (fabs(excess) * width <= k * LOKDR_EXACT_SLACK || (excess < 0 && threshold >= LOKDR_EXACT_REACH))
      return threshold;
    width /= 2;
    threshold += excess < 0 ? width : -width;
  }
}

static double log_density(const lokdr_data *data, int trial, size_t row, void *scratch) {
  doubles *exponents = scratch, lows = doubles_of(ABSENT), highs = {0};
  size_t vectors = data->stride / DOUBLE_LANES;
  find_exponents(data, trial, row, exponents);
  double *each = scratch, least = ABSENT, most = 0, k = (double)data->problem.neighbours;
  each[row] = ABSENT;
  for (size_t j = data->problem.samples; j < data->stride; j++) each[j] = ABSENT;
  for (size_t v = 0; v < vectors; v++) {
    lows = doubles_select(exponents[v] < lows, exponents[v], lows);
    highs = doubles_select((exponents[v] > highs) & (exponents[v] < ABSENT), exponents[v], highs);
  }
  for (size_t lane = 0; lane < DOUBLE_LANES; lane++) {
    least = lows[lane] < least ? lows[lane] : least;
    most = highs[lane] > most ? highs[lane] : most;
  }
  double threshold = exact_threshold(exponents, vectors, k, least, most - least), last = exp(-threshold);
  doubles sum = {0};
  for (size_t v = 0; v < vectors; v++) {
    doubles above = exponents[v] - least;
    sum += doubles_select(above < threshold, doubles_decay(above) - last, doubles_of(0));
  }
  return log(doubles_sum(sum) + k * last) - least;
}

static inline ints tally(ints count, floats value, floats limit) {
#if SIMD_BYTES == 64
  __mmask16 below = _mm512_cmp_ps_mask(value, limit, _CMP_LT_OQ);
  return (ints)_mm512_mask_sub_epi32((__m512i)count, below, (__m512i)count, _mm512_set1_epi32(-1));
#else
  return count - (value < limit);
#endif
}

static floats count_below(const floats *exponents, size_t count, floats limit) {
  ints first = {0}, second = {0}, third = {0}, fourth = {0};
  size_t j = 0;
  for (; j + 4 <= count; j += 4) {
    first = tally(first, exponents[j], limit);
    second = tally(second, exponents[j + 1], limit);
    third = tally(third, exponents[j + 2], limit);
    fourth = tally(fourth, exponents[j + 3], limit);
  }
  for (; j < count; j++) first = tally(first, exponents[j], limit);
  return __builtin_convertvector(first + second + third + fourth, floats);
}

// The density times exp(least).
static floats rough_density(const floats *exponents, size_t count, float k, floats least, floats most) {
  floats zero = {0}, width = floats_min((most - least) / 2, floats_of(LOKDR_ROUGH_REACH)), threshold = width;
  for (;;) {
    floats excess = count_below(exponents, count, least + threshold) - k;
    ints few = excess < 0;
    ints open =
        (floats_max(excess, -excess) * width > k * LOKDR_ROUGH_SLACK) & ~(few & (threshold >= LOKDR_ROUGH_REACH));
    if (!ints_any(open)) break;
    width = floats_select(open, width / 2, zero);
    threshold += floats_select(few, width, -width);
  }
  floats last = floats_decay(threshold), sum = k * last;
  for (size_t j = 0; j < count; j++) sum += floats_max(floats_decay(exponents[j] - least) - last, zero);
  return sum;
}

static void screen_row(const lokdr_data *data, const float *values, size_t row, floats *exponents, float *total_least,
                       float *total_sum) {
  const float *base = data->base + row * data->stride;
  floats own = floats_load(values + row * LOKDR_GROUP), least = floats_of(INFINITY), most = {0};
  size_t count = 0, samples = data->problem.samples;
  for (size_t j = 0; j < samples; j++) {
    if (j == row) continue;
    floats gap = floats_load(values + j * LOKDR_GROUP) - own, exponent = floats_fma(gap, gap, floats_of(base[j]));
    least = floats_min(least, exponent);
    most = floats_max(most, exponent);
    exponents[count++] = exponent;
  }
  floats sum = rough_density(exponents, count, (float)data->problem.neighbours, least, most);
  floats before = floats_load(total_least), after = floats_min(before, least);
  floats_store(total_sum, floats_load(total_sum) * floats_decay(before - after) + sum * floats_decay(least - after));
  floats_store(total_least, after);
}

static void screen(const lokdr_data *data, size_t group, size_t begin, size_t end, void *scratch, lokdr_totals *out) {
  const double *labels = data->columns + data->problem.features * data->stride;
  const float *values = data->rough + group * data->problem.samples * LOKDR_GROUP;
  for (size_t lane = 0; lane < LOKDR_GROUP; lane++) {
    out->least[0][lane] = out->least[1][lane] = INFINITY;
    out->sum[0][lane] = out->sum[1][lane] = 0;
  }
  for (size_t lane = 0; lane < LOKDR_GROUP && group * LOKDR_GROUP + lane < data->problem.features; lane += FLOAT_LANES)
    for (size_t row = begin; row < end; row++) {
      bool outlier = labels[row] > 0;
      screen_row(data, values + lane, row, scratch, &out->least[outlier][lane], &out->sum[outlier][lane]);
    }
}

const lokdr_kernels SIMD_NAME(lokdr_kernels) = {fill_base, screen, log_density};
