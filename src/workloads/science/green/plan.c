// Chooses the split, and lists the sources and the orders that the accuracy calls for.
#include "engine/base/error.h"
#include "workloads/science/green/green.h"

#include <complex.h>
#include <float.h>
#include <stdlib.h>

enum { MOST_TERMS = 1 << 20 };

#define MOST_PHASE 1e6       // Radians across a cell.
#define SINGLE_ACCURACY 1e-6 // The best that float32 is asked for,
#define SINGLE_NOISE 1e-3    // and the most rounding error that it may be left with.

// A vector of the plane is a complex number here.
typedef double complex vector;

static double dot(vector a, vector b) { return creal(a) * creal(b) + cimag(a) * cimag(b); }
static double cross(vector a, vector b) { return creal(a) * cimag(b) - cimag(a) * creal(b); }

typedef struct geometry {
  vector given[2], basis[2], dual[2], bloch;
  double complex k;
  double area, split;
} geometry;

// Lagrange's reduction, which leaves the shortest vector first and an angle from 60 to 120 degrees.
static levada_status reduce_lattice(geometry *self, levada_error *error) {
  vector a = self->given[0], b = self->given[1];
  double longer = fmax(cabs(a), cabs(b));
  if (longer > 1e20 || (longer < 1e-20 && longer > 0))
    return levada_fail(error, LEVADA_INVALID, "the lattice has a vector of length %g; expected 1e-20 to 1e20", longer);
  if (!(fabs(cross(a, b)) > 1e-9 * longer * longer))
    return levada_fail(error, LEVADA_INVALID,
                       "the lattice is degenerate: (%g, %g) and (%g, %g) span an area of %g; expected two vectors "
                       "that are not parallel",
                       creal(a), cimag(a), creal(b), cimag(b), fabs(cross(a, b)));
  for (;;) {
    double times = rint(dot(a, b) / dot(a, a));
    b = complex_from(fma(-times, creal(a), creal(b)), fma(-times, cimag(a), cimag(b)));
    if (dot(b, b) >= dot(a, a)) break;
    vector shorter = b;
    b = a;
    a = shorter;
  }
  self->area = fabs(cross(a, b));
  self->basis[0] = a;
  self->basis[1] = b;
  self->dual[0] = -I * b / cross(a, b);
  self->dual[1] = I * a / cross(a, b);
  return LEVADA_OK;
}

// The terms grow to exp(Re k^2 / 4E^2) times their sum. This is that exponent.
static double swell(const geometry *self) {
  return fmax(0, creal(self->k * self->k)) / (4 * self->split * self->split);
}

// sqrt(pi / area) makes the two sums equally long. At high frequency a larger split keeps the digits.
static double best_split(const geometry *self, double most_swell) {
  return sqrt(fmax(M_PI / self->area, creal(self->k * self->k) / (4 * most_swell)));
}

static levada_status choose_split(geometry *self, const green_problem *problem, bool single, levada_error *error) {
  double noise = single ? fmax(problem->accuracy, SINGLE_NOISE) : problem->accuracy;
  double most_swell = log(noise / (8 * (single ? FLT_EPSILON : DBL_EPSILON)));
  double best = best_split(self, single ? 1.5 : fmin(fmax(most_swell - 2, 1), 3));
  self->split = problem->split ? problem->split : best;
  if (swell(self) <= most_swell) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "a split of %g is too small for this wavenumber: the sums would cancel, and lose %.3g digits "
                     "where %.1f can be spared in %s; expected at least %.3g, and auto gives %.3g",
                     self->split, swell(self) / M_LN10, most_swell / M_LN10, single ? "float32" : "double precision",
                     1.005 * self->split * sqrt(swell(self) / most_swell), best);
}

// The points m basis[0] + n basis[1] with first <= (m, n) <= last.
typedef struct region {
  double first[2], last[2], count;
} region;

// Holds every point within `radius` of `centre`, and `margin` more along each of the basis vectors.
static region region_about(const vector dual[2], vector centre, double radius, double margin) {
  region found = {.count = 1};
  for (int i = 0; i < 2; i++) {
    found.first[i] = ceil(dot(centre, dual[i]) - radius * cabs(dual[i]) - margin);
    found.last[i] = floor(dot(centre, dual[i]) + radius * cabs(dual[i]) + margin);
    found.count *= found.last[i] - found.first[i] + 1;
  }
  return found;
}

static double distance_from_cell(const geometry *self, vector point) {
  double least = INFINITY;
  for (int edge = 0; edge < 4; edge++) {
    vector along = self->basis[edge % 2], offset = point - (edge < 2 ? 0.5 : -0.5) * self->basis[1 - edge % 2];
    least = fmin(least, cabs(offset - fmin(fmax(dot(offset, along) / dot(along, along), -0.5), 0.5) * along));
  }
  return point == 0 ? 0 : least;
}

static green_wave wave_of(double complex a) {
  double complex gauss = cexp(-a * a);
  return (green_wave){{creal(a), cimag(a)}, {creal(gauss), cimag(gauss)}};
}

static void list_sources(green_plan *plan, const geometry *self, region within) {
  for (int64_t m = (int64_t)within.first[0]; m <= (int64_t)within.last[0]; m++)
    for (int64_t n = (int64_t)within.first[1]; n <= (int64_t)within.last[1]; n++) {
      vector place = (double)m * self->basis[0] + (double)n * self->basis[1];
      if (distance_from_cell(self, place) * self->split > plan->space.reach) continue;
      double complex weight = cexp(I * dot(self->bloch, place)) / (8 * M_PI);
      plan->sources[plan->source_count++] =
          (green_source){creal(place) * self->split, cimag(place) * self->split, {creal(weight), cimag(weight)}};
    }
}

static levada_status list_orders(green_plan *plan, const geometry *self, region within, double radius,
                                 levada_error *error) {
  for (int64_t m = (int64_t)within.first[0]; m <= (int64_t)within.last[0]; m++)
    for (int64_t n = (int64_t)within.first[1]; n <= (int64_t)within.last[1]; n++) {
      vector turns = (double)m * self->dual[0] + (double)n * self->dual[1], along = self->bloch + 2 * M_PI * turns;
      double length = cabs(along);
      if (length > radius) continue;
      double complex square = (length - self->k) * (length + self->k);
      // The root with Re >= 0 and Im <= 0 decays or travels outward.
      double complex gamma = conj(csqrt(complex_from(creal(square), fabs(cimag(square)))));
      if (cabs(gamma) <= 1e-6 * cabs(self->k) + 1e-12 * (cabs(self->bloch) + 1 / sqrt(self->area)))
        return levada_fail(error, LEVADA_INVALID,
                           "a Wood anomaly: the order (%lld, %lld) grazes the lattice, since its wave vector there is "
                           "as long as the wavenumber, %g, so the function is infinite; change the wavenumber or the "
                           "Bloch vector, or add loss",
                           llrint(dot(turns, self->given[0])), llrint(dot(turns, self->given[1])), length);
      double complex weight = 1 / (4 * self->area * self->split * gamma);
      along /= 2 * M_PI * self->split;
      plan->orders[plan->order_count++] =
          (green_order){creal(along), cimag(along), {creal(weight), cimag(weight)}, wave_of(gamma / (2 * self->split))};
    }
  return LEVADA_OK;
}

static levada_status list_terms(green_plan *plan, const geometry *self, double accuracy, bool chosen,
                                levada_error *error) {
  // Both sums fall as exp(swell - s^2). They start higher for an uneven split or a thin cell.
  double side = sqrt(self->area),
         height = fmax(self->split * side, 1 / (self->split * side)) * side / cabs(self->basis[0]);
  double reach = sqrt(swell(self) + log(height / accuracy)), radius = 2 * self->split * reach;
  plan->space = (green_space){wave_of(complex_from(cimag(self->k), -creal(self->k)) / (2 * self->split)), reach};
  region sources = region_about(self->dual, 0, reach / self->split, 0.5);
  region orders = region_about(self->basis, -self->bloch / (2 * M_PI), radius / (2 * M_PI), 0);
  double terms = sources.count + orders.count;
  if (!(terms <= MOST_TERMS) && chosen)
    return levada_fail(error, LEVADA_INVALID,
                       "a split of %g is too %s: the sums would need %.3g terms for each point, and the most is %d; "
                       "auto gives about %.3g",
                       self->split, sources.count > orders.count ? "small" : "large", terms, MOST_TERMS,
                       best_split(self, 3));
  if (!(terms <= MOST_TERMS))
    return levada_fail(
        error, LEVADA_INVALID,
        "the cell is %.3g by %.3g wavelengths, so the sums would need %.3g terms for each point, and the "
        "most is %d",
        cabs(self->basis[0]) * creal(self->k) / (2 * M_PI), cabs(self->basis[1]) * creal(self->k) / (2 * M_PI), terms,
        MOST_TERMS);
  // Each has a spare, so that neither is ever empty.
  plan->sources = calloc((size_t)sources.count + 1, sizeof *plan->sources);
  plan->orders = calloc((size_t)orders.count + 1, sizeof *plan->orders);
  if (!plan->sources || !plan->orders) return fail_memory(error, "the terms of the Ewald sums");
  list_sources(plan, self, sources);
  return list_orders(plan, self, orders, radius, error);
}

levada_status green_plan_init(green_plan *plan, const green_problem *problem, bool single, levada_error *error) {
  *plan = (green_plan){0};
  geometry self = {.bloch = complex_from(problem->bloch[0], problem->bloch[1]),
                   .k = complex_from(problem->wavenumber[0], problem->wavenumber[1])};
  for (int i = 0; i < 2; i++) self.given[i] = complex_from(problem->lattice[i][0], problem->lattice[i][1]);
  TRY(reduce_lattice(&self, error));
  double side = sqrt(self.area), phase = fmax(cabs(self.k), cabs(self.bloch)) * side;
  if (phase > MOST_PHASE)
    return levada_fail(error, LEVADA_INVALID,
                       "%s times the size of the cell is %g, and the most is %g; are they in the same unit of length?",
                       cabs(self.k) > cabs(self.bloch) ? "the wavenumber" : "the Bloch vector", phase, MOST_PHASE);
  TRY(choose_split(&self, problem, single, error));
  plan->cell = (green_cell){.side = side, .split = self.split};
  for (int i = 0; i < 2; i++) {
    plan->cell.basis[i][0] = creal(self.basis[i]);
    plan->cell.basis[i][1] = cimag(self.basis[i]);
    plan->cell.dual[i][0] = creal(self.dual[i]);
    plan->cell.dual[i][1] = cimag(self.dual[i]);
    plan->cell.phase[i] = remainder(dot(self.bloch, self.basis[i]) / (2 * M_PI), 1);
  }
  double accuracy = single ? fmax(problem->accuracy, SINGLE_ACCURACY) : problem->accuracy;
  plan->series = faddeeva_series_for(single ? accuracy : accuracy / (4 * exp(swell(&self))));
  return list_terms(plan, &self, accuracy, problem->split != 0, error);
}

void green_plan_deinit(green_plan *plan) {
  free(plan->sources);
  free(plan->orders);
}

void green_plan_report(const green_plan *plan, const science_task *task, bool single) {
  science_count(task, "sources", plan->source_count);
  science_count(task, "orders", plan->order_count);
  science_count(task, "bits", single ? 32 : 64);
}
