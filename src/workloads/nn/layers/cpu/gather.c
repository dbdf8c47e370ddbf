// Copies are bound by memory, so the compiler's own vectors of four floats serve every instruction set.
#include "workloads/nn/layers/cpu/gather.h"

#include <string.h>

typedef float four __attribute__((vector_size(16), aligned(sizeof(float)), may_alias));

static four low_halves(four a, four b) { return (four){a[0], b[0], a[1], b[1]}; }
static four high_halves(four a, four b) { return (four){a[2], b[2], a[3], b[3]}; }

static void copy_each(cpu_grid from, size_t rows, size_t columns, float *to, size_t stride) {
  for (size_t i = 0; i < rows; i++)
    for (size_t j = 0; j < columns; j++) to[i * stride + j] = *cpu_grid_at(from, i, j).first;
}

// Four rows of the first `columns` columns. With three, each store spills one float into the row after it.
static inline void transpose_four(const float *from, ptrdiff_t step, size_t columns, float *to, size_t stride) {
  four a = *(const four *)from, b = *(const four *)(from + step), c = *(const four *)(from + 2 * step);
  four d = columns == 3 ? c : *(const four *)(from + 3 * step);
  four low_ac = low_halves(a, c), low_bd = low_halves(b, d), high_ac = high_halves(a, c), high_bd = high_halves(b, d);
  *(four *)to = low_halves(low_ac, low_bd);
  *(four *)(to + stride) = high_halves(low_ac, low_bd);
  *(four *)(to + 2 * stride) = low_halves(high_ac, high_bd);
  *(four *)(to + 3 * stride) = high_halves(high_ac, high_bd);
}

// Returns the rows that it did. Two planes are a shuffle of channels, and three are a picture.
static size_t transpose(cpu_grid from, size_t rows, size_t columns, float *to, size_t stride) {
  size_t i = 0;
  if (columns == 2 && stride == 2)
    for (; i + 4 <= rows; i += 4) {
      four a = *(const four *)(from.first + i), b = *(const four *)(from.first + from.column_step + i);
      *(four *)(to + 2 * i) = low_halves(a, b);
      *(four *)(to + 2 * i + 4) = high_halves(a, b);
    }
  if (columns == 3 && stride == 3)
    for (; i + 4 < rows; i += 4) transpose_four(from.first + i, from.column_step, 3, to + 3 * i, 3);
  if (columns < 4) return i;
  // Sixteen columns at a time use whole cache lines on both sides before either is evicted. The last four may overlap.
  for (size_t band = 0; band < columns; band += 16)
    for (i = 0; i + 4 <= rows; i += 4)
      for (size_t next = band; next < band + 16 && next < columns; next += 4) {
        size_t j = next + 4 <= columns ? next : columns - 4;
        transpose_four(cpu_grid_at(from, i, j).first, from.column_step, 4, to + i * stride + j, stride);
      }
  return i;
}

void cpu_gather(cpu_grid from, size_t rows, size_t columns, float *to, size_t stride) {
  if (from.column_step == 1) {
    for (size_t i = 0; i < rows; i++) memcpy(to + i * stride, cpu_grid_at(from, i, 0).first, columns * sizeof *to);
    return;
  }
  size_t done = from.row_step == 1 ? transpose(from, rows, columns, to, stride) : 0;
  if (done < rows) copy_each(cpu_grid_at(from, done, 0), rows - done, columns, to + done * stride, stride);
}
