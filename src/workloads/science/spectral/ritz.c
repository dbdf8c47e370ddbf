// The Rayleigh-Ritz step: a dense generalised eigenproblem, usually of side 24 or 48. LAPACK's driver refuses the
// singular mass matrices that arise here, and its usual builds start threads, which only the engine may do.
#include "engine/base/sizes.h"
#include "workloads/science/spectral/steps.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { MOST_SWEEPS_PER_VALUE = 60 };

static const double DEPENDENT = 1e-9; // A column with less of its squared length outside the others' span is dropped.

static void add_times(double *restrict to, const double *restrict from, double factor, size_t count) {
  for (size_t i = 0; i < count; i++) to[i] += factor * from[i];
}

static double dot(const double *a, const double *b, size_t count) {
  double sum = 0;
  for (size_t i = 0; i < count; i++) sum += a[i] * b[i];
  return sum;
}

// out = row * matrix, whose rows lie `stride` apart.
static void mix_rows(double *out, const double *row, size_t rows, const double *matrix, size_t columns, size_t stride) {
  memset(out, 0, columns * sizeof *out);
  for (size_t i = 0; i < rows; i++)
    if (row[i] != 0) add_times(out, matrix + i * stride, row[i], columns);
}

// The column with the largest share of its length left, from the first block for as long as that has one.
static size_t choose_pivot(const spectral_pencil *pencil, const double *left) {
  size_t side = 3 * pencil->width, pivot = side;
  double most = DEPENDENT;
  for (size_t c = 0; c < side && (c != pencil->width || pivot == side); c++)
    if (pencil->usable[c] && left[c] > most * pencil->mass[c * side + c] && pencil->mass[c * side + c] > 0) {
      most = left[c] / pencil->mass[c * side + c];
      pivot = c;
    }
  return pivot;
}

// By Cholesky's method with pivots, fills rows of `frame` with combinations of columns that are orthonormal under the
// mass matrix. Gives how many.
static size_t orthonormalise(const spectral_pencil *pencil, double *frame, double *factor, double *left) {
  size_t side = 3 * pencil->width, rank = 0;
  for (size_t c = 0; c < side; c++) left[c] = pencil->mass[c * side + c];
  for (size_t pivot; (pivot = choose_pivot(pencil, left)) < side; rank++) {
    double *combination = frame + rank * side, *overlaps = factor + rank * side, scale = 1 / sqrt(left[pivot]);
    for (size_t c = 0; c < side; c++) {
      combination[c] = c == pivot ? scale : 0;
      overlaps[c] = pencil->mass[pivot * side + c] * scale;
    }
    for (size_t r = 0; r < rank; r++) {
      add_times(combination, frame + r * side, -factor[r * side + pivot] * scale, side);
      add_times(overlaps, factor + r * side, -factor[r * side + pivot] * scale, side);
    }
    for (size_t c = 0; c < side; c++) left[c] -= overlaps[c] * overlaps[c];
    left[pivot] = 0;
  }
  return rank;
}

// Householder's reflections. They leave `matrix` = rows' * T * rows, where T has `diagonal` and `beside` it.
static void tridiagonalise(double *matrix, size_t side, double *rows, double *diagonal, double *beside, double *spare) {
  for (size_t i = 0; i < side * side; i++) rows[i] = i % (side + 1) == 0;
  for (size_t k = 0; k < side; k++) {
    size_t count = side - k - 1;
    double *normal = matrix + k * side + k + 1, *rest = normal + side, length = sqrt(dot(normal, normal, count));
    diagonal[k] = matrix[k * side + k];
    beside[k] = 0;
    if (length < DBL_EPSILON * DBL_EPSILON) continue;
    beside[k] = -copysign(length, normal[0]);
    normal[0] -= beside[k];
    double scale = sqrt(2 / dot(normal, normal, count));
    for (size_t i = 0; i < count; i++) normal[i] *= scale;
    mix_rows(spare, normal, count, rest, count, side);
    add_times(spare, normal, -dot(normal, spare, count) / 2, count);
    for (size_t i = 0; i < count; i++) {
      add_times(rest + i * side, spare, -normal[i], count);
      add_times(rest + i * side, normal, -spare[i], count);
    }
    mix_rows(spare, normal, count, rows + (k + 1) * side, side, side);
    for (size_t i = 0; i < count; i++) add_times(rows + (k + 1 + i) * side, spare, -normal[i], side);
  }
}

// One implicit QR step with Wilkinson's shift, on the entries `first` to `last`.
static void sweep(double *diagonal, double *beside, size_t first, size_t last, double *rows, size_t side) {
  double half = (diagonal[last - 1] - diagonal[last]) / 2, corner = beside[last - 1] * beside[last - 1];
  double x = diagonal[first] - diagonal[last] + corner / (half + copysign(sqrt(half * half + corner), half));
  double bulge = beside[first];
  for (size_t k = first; k < last; k++) {
    double length = hypot(x, bulge), c = length > 0 ? x / length : 1, s = length > 0 ? bulge / length : 0;
    double upper = diagonal[k], lower = diagonal[k + 1], link = beside[k];
    if (k > first) beside[k - 1] = length;
    diagonal[k] = c * c * upper + 2 * c * s * link + s * s * lower;
    diagonal[k + 1] = s * s * upper - 2 * c * s * link + c * c * lower;
    x = beside[k] = c * s * (lower - upper) + (c * c - s * s) * link;
    bulge = s * beside[k + 1];
    beside[k + 1] *= c;
    double *restrict above = rows + k * side, *restrict below = above + side;
    for (size_t i = 0; i < side; i++) {
      double turned = c * above[i] + s * below[i];
      below[i] = c * below[i] - s * above[i];
      above[i] = turned;
    }
  }
}

// The eigenvalues are at most 2, so what is negligible need not depend on them.
static bool diagonalise(double *diagonal, double *beside, double *rows, size_t side) {
  size_t sweeps = 0;
  for (size_t last = side - 1; last > 0;) {
    size_t first = last;
    while (first > 0 && !(fabs(beside[first - 1]) <= DBL_EPSILON)) first--;
    if (first == last)
      last--;
    else if (sweeps++ < MOST_SWEEPS_PER_VALUE * side)
      sweep(diagonal, beside, first, last, rows, side);
    else
      return false;
  }
  return true;
}

bool spectral_ritz(spectral_pencil *pencil) {
  size_t width = pencil->width, side = 3 * width, square = side * side;
  double *frame = pencil->scratch, *turned = frame + square, *mixed = turned + square, *reduced = mixed + square;
  double *rows = reduced + square, *diagonal = rows + square, *beside = diagonal + side, *spare = beside + side;
  for (size_t r = 0; r < side; r++)
    for (size_t c = 0; c < r; c++) {
      pencil->mass[r * side + c] = pencil->mass[c * side + r];
      pencil->stiffness[r * side + c] = pencil->stiffness[c * side + r];
    }
  size_t rank = orthonormalise(pencil, frame, mixed, spare);
  if (!rank) return false;
  for (size_t r = 0; r < rank; r++) {
    mix_rows(spare, frame + r * side, side, pencil->stiffness, side, side);
    for (size_t c = 0; c < side; c++) turned[c * rank + r] = spare[c];
  }
  for (size_t r = 0; r < rank; r++) mix_rows(reduced + r * rank, frame + r * side, side, turned, rank, rank);
  for (size_t r = 0; r < rank; r++)
    for (size_t c = 0; c < r; c++) reduced[r * rank + c] = reduced[c * rank + r];
  tridiagonalise(reduced, rank, rows, diagonal, beside, spare);
  if (!diagonalise(diagonal, beside, rows, rank)) return false;

  pencil->found = size_min(rank, width);
  for (size_t v = 0; v < width; v++) {
    size_t lowest = 0;
    for (size_t r = 1; r < rank; r++) lowest = diagonal[r] < diagonal[lowest] ? r : lowest;
    pencil->values[v] = v < rank ? diagonal[lowest] : 0;
    diagonal[lowest] = INFINITY;
    mix_rows(spare, rows + lowest * rank, v < rank ? rank : 0, frame, side, side);
    for (size_t c = 0; c < side; c++) pencil->coefficients[c * width + v] = spare[c];
  }
  return true;
}
