// Products with blocks of vectors, with a column in each lane.
#include "engine/base/sizes.h"
#include "workloads/science/spectral/vectors.h"

enum {
  PARTS = SPECTRAL_LANES / DOUBLE_LANES,
  AHEAD = 256, // The rows by which `x` is fetched early. The hardware sees no pattern in the columns.
  LEFT = SIMD_BYTES == 64 ? 8 : 4, // The rows of a projection that registers hold.
  BAND = 64,                       // The rows of the basis that stay in the first cache meanwhile.
  ROWS = 4,                        // Those that are combined at once.
};

static void multiply(char *workspace, const spectral_product *product, size_t width, size_t begin, size_t end) {
  const spectral_matrix *matrix = product->matrix;
  const int32_t *starts = (void *)(workspace + matrix->starts), *columns = (void *)(workspace + matrix->columns);
  const float *weights = (void *)(workspace + matrix->weights);
  const double *scales = (void *)(workspace + matrix->scales), *shifts = (void *)(workspace + product->shifts);
  const double *x = (void *)(workspace + product->x), *y = (void *)(workspace + product->y);
  double *out = (void *)(workspace + product->out);
  const spectral_product own = *product;
  for (size_t row = begin; row < end; row++)
    for (size_t first = 0; first < width; first += SPECTRAL_LANES) {
      doubles sums[PARTS] = {0};
      if (own.x_factor != 0) __builtin_prefetch(x + size_min(row + AHEAD, matrix->rows - 1) * width + first);
      for (int32_t at = starts[row]; at < starts[row + 1]; at++) {
        const double *other = x + (size_t)columns[at] * width + first;
        for (size_t p = 0; p < PARTS; p++)
          sums[p] = doubles_fma(doubles_of(weights[at]), doubles_load(other + p * DOUBLE_LANES), sums[p]);
      }
      for (size_t p = 0; p < PARTS; p++) {
        size_t column = first + p * DOUBLE_LANES, at = row * width + column;
        doubles sum = sums[p] * (own.matrix_factor * scales[row]);
        if (own.x_factor != 0) sum += own.x_factor * doubles_load(x + at);
        if (own.y_factor != 0) sum += own.y_factor * doubles_load(y + at);
        if (own.shifted) sum -= doubles_load(shifts + column) * doubles_load(x + at);
        doubles_store(out + at, sum);
      }
    }
}

// Where a column of the basis has its first row.
static inline size_t column_start(const spectral_problem *problem, size_t column) {
  size_t block = (column >= problem->width) + (column >= 2 * problem->width);
  return column + block * (problem->points - 1) * problem->width;
}

static void project(char *workspace, const spectral_problem *problem, const spectral_basis *basis, size_t begin,
                    size_t end, double *sums) {
  const double *vectors = (void *)(workspace + basis->vectors), *images = (void *)(workspace + basis->images);
  const double *degrees = (void *)(workspace + basis->degrees);
  size_t width = problem->width, side = 3 * width;
  memset(sums, 0, 2 * side * side * sizeof *sums);
  for (size_t band = begin; band < end; band += BAND)
    for (size_t b = 0; b < side; b += DOUBLE_LANES)
      for (size_t a = 0; a < b + DOUBLE_LANES; a += LEFT) {
        const double *left = vectors + column_start(problem, a);
        size_t right = column_start(problem, b);
        doubles masses[LEFT] = {0}, stiffnesses[LEFT] = {0};
        for (size_t row = band; row < size_min(band + BAND, end); row++) {
          doubles vector = doubles_load(vectors + right + row * width) * degrees[row];
          doubles image = doubles_load(images + right + row * width) * degrees[row];
#pragma GCC unroll 8
          for (size_t i = 0; i < LEFT; i++) {
            masses[i] = doubles_fma(doubles_of(left[row * width + i]), vector, masses[i]);
            stiffnesses[i] = doubles_fma(doubles_of(left[row * width + i]), image, stiffnesses[i]);
          }
        }
#pragma GCC unroll 8
        for (size_t i = 0; i < LEFT; i++) {
          double *mass = sums + (a + i) * side + b, *stiffness = mass + side * side;
          doubles_store(mass, doubles_load(mass) + masses[i]);
          doubles_store(stiffness, doubles_load(stiffness) + stiffnesses[i]);
        }
      }
}

static void combine(char *workspace, const spectral_problem *problem, const spectral_basis *basis, size_t begin,
                    size_t end) {
  const double *vectors = (void *)(workspace + basis->vectors);
  const double *coefficients = (void *)(workspace + basis->coefficients);
  double *out = (void *)(workspace + basis->images);
  size_t width = problem->width, block = problem->points * width;
  for (size_t row = begin; row < end; row += ROWS) {
    size_t starts[ROWS];
    for (size_t r = 0; r < ROWS; r++) starts[r] = size_min(row + r, end - 1) * width;
    for (size_t column = 0; column < width; column += DOUBLE_LANES) {
      doubles sums[3][ROWS] = {0};
      for (size_t i = 0; i < width; i++) {
#pragma GCC unroll 3
        for (size_t b = 0; b < 3; b++) {
          doubles factors = doubles_load(coefficients + (b * width + i) * width + column);
#pragma GCC unroll 4
          for (size_t r = 0; r < ROWS; r++)
            sums[b][r] = doubles_fma(doubles_of(vectors[b * block + starts[r] + i]), factors, sums[b][r]);
        }
      }
#pragma GCC unroll 4
      for (size_t r = 0; r < ROWS; r++) {
        doubles step = sums[1][r] + sums[2][r];
        doubles_store(out + starts[r] + column, sums[0][r] + step);
        doubles_store(out + 2 * block + starts[r] + column, step);
      }
    }
  }
}

const spectral_algebra SIMD_NAME(spectral_algebra) = {multiply, project, combine};
