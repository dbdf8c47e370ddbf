#include "workloads/science/fdtd/rows.h"

#define INLINE static inline __attribute__((always_inline))

// A store of these, unlike memcpy, is known to leave pointers and sizes alone, which can then stay in registers.
#define AT(pointer) (*(floats *)(pointer))

enum { AHEAD_CELLS = 256 };

// What one axis does to a row. `psi` is null if the row is in none of its slabs.
typedef struct slab_row {
  float *psi;
  floats decay, gain;
} slab_row;

INLINE slab_row find_slab(const fdtd_grid *grid, const fdtd_layer *layer, size_t axis, size_t index, size_t across) {
  size_t cells = grid->problem->cells[axis], thickness = grid->problem->thickness[axis];
  if (index >= thickness && index < cells - thickness) return (slab_row){0};
  size_t depth = index < thickness ? index : index - (cells - 2 * thickness);
  size_t row = axis ? across * 2 * thickness + depth : depth * grid->problem->cells[1] + across;
  return (slab_row){layer->psi + 2 * row * grid->pitch, floats_of(layer->decay[index]), floats_of(layer->gain[index])};
}

INLINE void damp(float *psi, floats decay, floats gain, floats *first, floats *second) {
  __builtin_prefetch(psi + AHEAD_CELLS, 0, 2);
  __builtin_prefetch(psi + AHEAD_CELLS + FLOAT_LANES, 0, 2);
  *first += AT(psi) = floats_fma(decay, AT(psi), gain * *first);
  *second += AT(psi + FLOAT_LANES) = floats_fma(decay, AT(psi + FLOAT_LANES), gain * *second);
}

// H takes differences of E with the next cell, and E takes those of H with the one before. Written as the neighbour
// less the cell itself, both are the negative of what the update adds.
INLINE void update_row(const fdtd_grid *grid, size_t i, size_t j, bool electric) {
  const fdtd_problem *problem = grid->problem;
  size_t nx = problem->cells[0], ny = problem->cells[1], nz = problem->cells[2], pitch = grid->pitch;
  size_t near_i = electric ? (i ? i : nx) - 1 : i + 1 < nx ? i + 1 : 0;
  size_t near_j = electric ? (j ? j : ny) - 1 : j + 1 < ny ? j + 1 : 0;
  size_t row = (i * ny + j) * pitch, row_x = (near_i * ny + j) * pitch, row_y = (i * ny + near_j) * pitch;
  float *const *from = electric ? grid->h : grid->e, *const *to = electric ? grid->e : grid->h;
  const fdtd_layer *layers = grid->layers[electric];
  slab_row slab_x = find_slab(grid, &layers[0], 0, i, j), slab_y = find_slab(grid, &layers[1], 1, j, i);
  size_t slab_z = 2 * (i * ny + j) * (grid->low + pitch - grid->high);

  const float *x = from[0] + row, *y = from[1] + row, *z = from[2] + row;
  floats x_round = floats_of(x[electric ? nz - 1 : 0]), y_round = floats_of(y[electric ? nz - 1 : 0]);
  floats courant = floats_of((float)problem->courant), loss = floats_of((float)problem->loss), zero = {0};
  ints lanes, wall_x = (ints){0} - (problem->walls[0] && !i), wall_y = (ints){0} - (problem->walls[1] && !j);
  ints walls_z = (ints){0} - (int)problem->walls[2];
  for (int lane = 0; lane < FLOAT_LANES; lane++) lanes[lane] = lane;
  for (size_t k = 0; k < nz; k += FLOAT_LANES) {
    if (!electric) {
      // H's turn is the first to touch the cell's seven values, which are too many streams for the hardware to foresee.
      const float *const firsts[] = {x,           from[1] + row_x, from[2] + row_x,        to[0] + row,
                                     to[1] + row, to[2] + row,     grid->coefficient + row};
      for (size_t a = 0; a < 7; a++) __builtin_prefetch(firsts[a] + k + AHEAD_CELLS, 0, 2);
    }
    ints wraps = lanes == (int)((electric ? 0 : nz - 1) - k);
    floats x_by_z = floats_select(wraps, x_round, floats_load(electric ? x + k - 1 : x + k + 1)) - AT(x + k);
    floats y_by_z = floats_select(wraps, y_round, floats_load(electric ? y + k - 1 : y + k + 1)) - AT(y + k);
    floats y_by_x = AT(from[1] + row_x + k) - AT(y + k), z_by_x = AT(from[2] + row_x + k) - AT(z + k);
    floats x_by_y = AT(from[0] + row_y + k) - AT(x + k), z_by_y = AT(from[2] + row_y + k) - AT(z + k);
    if (slab_x.psi) damp(slab_x.psi + 2 * k, slab_x.decay, slab_x.gain, &y_by_x, &z_by_x);
    if (slab_y.psi) damp(slab_y.psi + 2 * k, slab_y.decay, slab_y.gain, &x_by_y, &z_by_y);
    if (k < grid->low || k >= grid->high) {
      damp(layers[2].psi + slab_z, AT(layers[2].decay + k), AT(layers[2].gain + k), &x_by_z, &y_by_z);
      slab_z += 2 * FLOAT_LANES;
    }
    const floats curl[3] = {z_by_y - y_by_z, x_by_z - z_by_x, y_by_x - x_by_y};
    const ints wall_z = wraps & walls_z, held[3] = {wall_y | wall_z, wall_x | wall_z, wall_x | wall_y};
    floats factor = electric ? -AT(grid->coefficient + row + k) : -courant;
    for (size_t c = 0; c < 3; c++) {
      floats old = AT(to[c] + row + k);
      AT(to[c] + row + k) = electric
                                ? floats_select(held[c], zero, floats_fma(factor, floats_fma(loss, old, curl[c]), old))
                                : floats_fma(factor, curl[c], old);
    }
  }
}

INLINE void update_rows(const fdtd_grid *grid, size_t first, size_t end, bool electric) {
  size_t ny = grid->problem->cells[1], i = first / ny, j = first % ny;
  for (size_t row = first; row < end; row++) {
    update_row(grid, i, j, electric);
    if (++j == ny) j = 0, i++;
  }
}

static void update_h(const fdtd_grid *grid, size_t first, size_t end) { update_rows(grid, first, end, false); }
static void update_e(const fdtd_grid *grid, size_t first, size_t end) { update_rows(grid, first, end, true); }

const fdtd_rows SIMD_NAME(fdtd_row_table) = {update_h, update_e};
