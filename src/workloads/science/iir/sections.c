// From a table's coefficients to sections in state-space form, and the powers of their matrices.
#include "workloads/science/iir/iir.h"

#include <complex.h>
#include <math.h>
#include <string.h>

// (b0 + b1 / z + b2 / z^2) / (1 + a1 / z + a2 / z^2)
typedef struct ratio {
  double b0, b1, b2, a1, a2;
} ratio;

static iir_section realise(ratio h, bool doubles) {
  double middle = -h.a1 / 2, spread = fma(middle, middle, -h.a2);
  iir_section section = {middle, middle, spread, h.b0};
  if (spread > 0) {
    section.q = middle + copysign(sqrt(spread), middle);
    section.p = h.a2 / section.q;
    section.d = 0;
  } else if (spread < -1.0 / 32 && (doubles || (h.a1 == (float)h.a1 && h.a2 == (float)h.a2))) {
    // Poles so far apart do no harm to the direct form, and its coefficients need no rounding.
    section = (iir_section){0, -h.a1, -h.a2, h.b0};
  }
  long double slope = h.b1 - (long double)h.b0 * h.a1, rest = h.b2 - (long double)h.b0 * h.a2;
  section.from_v = (double)slope;
  section.from_u = (double)(rest + slope * section.p);
  return section;
}

static double radius(iir_section s) { return s.d ? sqrt(fma(s.p, s.q, -s.d)) : fmax(fabs(s.p), fabs(s.q)); }

static iir_section narrowed(iir_section s) {
  return (iir_section){(float)s.p, (float)s.q, (float)s.d, (float)s.through, (float)s.from_u, (float)s.from_v};
}

enum { EVEN_PROBES = 9, MOST_POLE_PROBES = 64, MOST_SECTION_BITS = 1100 };

// A point of the unit circle, and the gain there of the sections so far.
typedef struct probe {
  double complex z;
  double bits;
} probe;

// A cascade's peaks lie near its poles, or else are broad.
static size_t place_probes(const iir_section *sections, size_t count, probe *probes) {
  size_t placed = 0, picks = count < MOST_POLE_PROBES ? count : MOST_POLE_PROBES;
  for (; placed < EVEN_PROBES; placed++) probes[placed] = (probe){cexp(I * M_PI * (double)placed / (EVEN_PROBES - 1))};
  for (size_t i = 0; i < picks; i++) {
    const iir_section *s = &sections[i * count / picks];
    double half = (s->p - s->q) / 2, spread = half * half + s->d;
    if (spread < 0) probes[placed++] = (probe){cexp(I * atan2(sqrt(-spread), (s->p + s->q) / 2))};
  }
  return placed;
}

// Adds a section's gain to each probe, and gives the largest.
static double pass_probes(const iir_section *s, probe *probes, size_t count) {
  double peak = -INFINITY;
  for (probe *at = probes; at < probes + count; at++) {
    double complex v = at->z - s->p, gain = s->through + (s->from_u + s->from_v * v) / (v * (at->z - s->q) - s->d);
    at->bits += fmax(fmin(log2(cabs(gain)), MOST_SECTION_BITS), -MOST_SECTION_BITS);
    peak = fmax(peak, at->bits);
  }
  return peak;
}

// Designs put a cascade's whole gain in its first section, so the signal between sections may leave float32's range.
// This makes its peak gain go evenly from 1 to that of the whole. Powers of two change no digit.
static void spread_gain(iir_section *sections, size_t count) {
  probe probes[EVEN_PROBES + MOST_POLE_PROBES];
  size_t probe_count = place_probes(sections, count, probes);
  double whole = 0;
  for (size_t k = 0; k < count; k++) whole = pass_probes(&sections[k], probes, probe_count);
  for (size_t i = 0; i < probe_count; i++) probes[i].bits = 0;
  int moved = 0;
  for (size_t k = 0; k < count; k++) {
    iir_section *s = &sections[k];
    double wanted = whole * (double)(k + 1) / (double)count - pass_probes(s, probes, probe_count);
    int shift = (k + 1 < count ? (int)lrint(wanted) : 0) - moved;
    moved += shift;
    s->through = ldexp(s->through, shift);
    s->from_u = ldexp(s->from_u, shift);
    s->from_v = ldexp(s->from_v, shift);
  }
}

levada_status iir_realise(iir_problem *problem, levada_error *error) {
  const char *key = problem->bank ? "bank" : "sos";
  for (size_t k = 0; k < problem->count; k++) {
    const double *row = (const double *)problem->table.data + k * (problem->bank ? 4 : 6);
    if (!problem->bank && row[3] == 0)
      return levada_fail(error, LEVADA_INVALID, "section %zu of sos has a0 = 0; expected any other number", k);
    ratio h = problem->bank
                  ? (ratio){row[0], row[1], 0, row[2], row[3]}
                  : (ratio){row[0] / row[3], row[1] / row[3], row[2] / row[3], row[4] / row[3], row[5] / row[3]};
    problem->sections[k] = realise(h, problem->doubles);
    if (!(h.a2 < 1 && fabs(h.a1) - 1 < h.a2 && radius(problem->sections[k]) < 1))
      return levada_fail(error, LEVADA_INVALID,
                         "the filter is unstable: section %zu of %s has a pole of radius %.9g; expected less than 1", k,
                         key, radius(problem->sections[k]));
  }
  if (!problem->bank) spread_gain(problem->sections, problem->count);
  for (size_t k = 0; k < problem->count; k++) {
    iir_section s = problem->doubles ? problem->sections[k] : narrowed(problem->sections[k]);
    if (radius(s) >= 1)
      return levada_fail(
          error, LEVADA_INVALID,
          "section %zu of %s has a pole of radius %.12g, which is unstable in float32; give float64 input", k, key,
          radius(problem->sections[k]));
    if (!isfinite(s.through) || !isfinite(s.from_u) || !isfinite(s.from_v))
      return levada_fail(error, LEVADA_INVALID, "the gain of section %zu of %s is too large for %s", k, key,
                         problem->doubles ? "float64" : "float32");
    problem->sections[k] = s;
  }
  return LEVADA_OK;
}

size_t iir_stage_count(const iir_problem *problem) {
  return problem->bank ? 1 : (problem->count + IIR_MOST_CHAINED - 1) / IIR_MOST_CHAINED;
}

iir_stage iir_stage_at(const iir_problem *problem, size_t index) {
  if (problem->bank) return (iir_stage){problem->sections, 0, problem->count, 2};
  size_t first = index * IIR_MOST_CHAINED, count = problem->count - first;
  if (count > IIR_MOST_CHAINED) count = IIR_MOST_CHAINED;
  return (iir_stage){problem->sections + first, first, count, 2 * count};
}

// [from][to]. No state affects an earlier section.
typedef long double square[2 * IIR_MOST_CHAINED][2 * IIR_MOST_CHAINED];

static void advance(const iir_section *sections, size_t width, square matrix) {
  for (size_t from = 0; from < width; from++) {
    long double x = 0;
    for (size_t k = from / 2; k < width / 2; k++) {
      const iir_section *s = &sections[k];
      long double u = matrix[from][2 * k], v = matrix[from][2 * k + 1];
      matrix[from][2 * k] = s->p * u + v;
      matrix[from][2 * k + 1] = s->d * u + s->q * v + x;
      x = s->through * x + s->from_u * u + s->from_v * v;
    }
  }
}

static void redouble(size_t width, square matrix) {
  square product;
  for (size_t from = 0; from < width; from++)
    for (size_t to = 0; to < width; to++) {
      long double sum = 0;
      for (size_t via = from & ~1U; via < width && via / 2 <= to / 2; via++) sum += matrix[from][via] * matrix[via][to];
      product[from][to] = fabsl(sum) < 1e-1000L ? 0 : sum;
    }
  for (size_t from = 0; from < width; from++) memcpy(matrix[from], product[from], width * sizeof **matrix);
}

// What matters is 20 digits below the type's precision, since states differ in scale.
bool iir_transition(const iir_problem *problem, const iir_stage *stage, size_t rows, double *out_matrix) {
  size_t width = stage->width;
  bool lasting = false;
  for (size_t group = 0; group < 2 * stage->count; group += width) {
    square matrix;
    for (size_t from = 0; from < width; from++)
      for (size_t to = 0; to < width; to++) matrix[from][to] = from == to;
    for (int bit = 63 - __builtin_clzll(rows); bit >= 0; bit--) {
      redouble(width, matrix);
      if (rows >> bit & 1) advance(stage->sections + group / 2, width, matrix);
    }
    for (size_t from = 0; from < width; from++)
      for (size_t to = 0; to < width; to++) {
        bool matters = fabsl(matrix[from][to]) > (problem->doubles ? 1e-36 : 1e-27);
        *out_matrix++ = matters ? (double)matrix[from][to] : 0;
        lasting |= matters;
      }
  }
  return lasting;
}
