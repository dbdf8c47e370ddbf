#ifndef LEVADA_NN_LAYERS_CPU_GATHER_H
#define LEVADA_NN_LAYERS_CPU_GATHER_H

#include <stddef.h>

// Element (i, j) is at first + i * row_step + j * column_step.
typedef struct cpu_grid {
  const float *first;
  ptrdiff_t row_step, column_step;
} cpu_grid;

static inline cpu_grid cpu_grid_at(cpu_grid grid, size_t row, size_t column) {
  grid.first += (ptrdiff_t)row * grid.row_step + (ptrdiff_t)column * grid.column_step;
  return grid;
}

// Copies a grid into dense rows that are `stride` floats apart.
void cpu_gather(cpu_grid from, size_t rows, size_t columns, float *to, size_t stride);

#endif
