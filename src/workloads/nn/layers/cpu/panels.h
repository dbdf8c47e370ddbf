// The right side of a product, packed for the kernels: panels of a few vectors' width, each [depth][its width].
#ifndef LEVADA_NN_LAYERS_CPU_PANELS_H
#define LEVADA_NN_LAYERS_CPU_PANELS_H

#include "workloads/nn/layers/cpu/gather.h"
#include "workloads/nn/layers/cpu/route.h"

typedef struct cpu_panels {
  const cpu_kernels *kernels;
  size_t depth, columns;
  size_t count, width; // The last may be narrower.
  size_t floats;       // Of them all.
  size_t piece;        // The depth that a kernel goes through at once.
} cpu_panels;

cpu_panels cpu_panels_of(const cpu_kernels *kernels, size_t depth, size_t columns);

static inline size_t cpu_panel_columns(const cpu_panels *panels, size_t panel) {
  return size_min(panels->width, panels->columns - panel * panels->width);
}

// Lanes are a power of two.
static inline size_t cpu_panel_width(const cpu_panels *panels, size_t panel) {
  return (cpu_panel_columns(panels, panel) + panels->kernels->lanes - 1) & -panels->kernels->lanes;
}

// Writes `depth` rows of one panel from the whole matrix's grid, padded with zeros.
void cpu_panel_pack(const cpu_panels *panels, size_t panel, cpu_grid matrix, size_t depth, float *to);
void cpu_panels_pack(const cpu_panels *panels, cpu_grid matrix, float scale, float *packed);

enum { CPU_MOST_ROWS = 64 };

// How a stack of products is cut into tiles.
typedef struct cpu_tiling {
  cpu_cut rows, panels;
  size_t tiles;
} cpu_tiling;

typedef struct cpu_tile {
  size_t matrix, first_row, rows, first_panel, end_panel;
} cpu_tile;

cpu_tiling cpu_tiling_of(const cpu_panels *panels, size_t matrices, size_t rows);
cpu_tile cpu_tile_of(const cpu_tiling *tiling, size_t index);

// Multiplies the tile's rows, which `left` points at, by its panels of `packed`. `outlet` is that of the whole matrix.
// `then` is the packed matrix that will probably be read after this one's last panel.
void cpu_multiply(const cpu_panels *panels, const cpu_tile *tile, cpu_rows left, const float *packed, const float *then,
                  const cpu_outlet *outlet);

// The same for a dense left side, [rows][stride].
void cpu_multiply_dense(const cpu_panels *panels, const cpu_tile *tile, const float *left, size_t stride,
                        const float *packed, const float *then, const cpu_outlet *outlet);

#endif
