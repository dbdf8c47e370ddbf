#include "workloads/nn/layers/cpu/panels.h"

#include <string.h>

enum {
  WHOLE_FLOATS = 16384, // A larger panel is taken in pieces,
  PIECE_FLOATS = 6144,  // which stay in the first cache while the rows pass.
  TILE_ROWS = 54,
  TILE_PRODUCTS = 1000000, // About 20 microseconds.
};

cpu_panels cpu_panels_of(const cpu_kernels *kernels, size_t depth, size_t columns) {
  size_t count = divide_up(columns, kernels->panel), padded = round_up(columns, kernels->lanes);
  size_t width = round_up(divide_up(padded, count), kernels->lanes);
  size_t pieces = depth * width <= WHOLE_FLOATS ? 1 : divide_up(depth * width, PIECE_FLOATS);
  return (cpu_panels){kernels, depth, columns, count, width, depth * padded, round_up(divide_up(depth, pieces), 16)};
}

void cpu_panel_pack(const cpu_panels *panels, size_t panel, cpu_grid matrix, size_t depth, float *to) {
  size_t columns = cpu_panel_columns(panels, panel), width = cpu_panel_width(panels, panel);
  if (columns < width) memset(to, 0, depth * width * sizeof *to);
  for (size_t row = 0; row < depth; row += 128) // As much as stays in the first cache.
    cpu_gather(cpu_grid_at(matrix, row, panel * panels->width), size_min(128, depth - row), columns, to + row * width,
               width);
}

void cpu_panels_pack(const cpu_panels *panels, cpu_grid matrix, float scale, float *packed) {
  for (size_t panel = 0; panel < panels->count; panel++)
    cpu_panel_pack(panels, panel, matrix, panels->depth, packed + panel * panels->width * panels->depth);
  if (scale != 1)
    for (size_t i = 0; i < panels->floats; i++) packed[i] *= scale;
}

cpu_tiling cpu_tiling_of(const cpu_panels *panels, size_t matrices, size_t rows) {
  cpu_cut down = cpu_cut_by(rows, rows <= CPU_MOST_ROWS ? rows : TILE_ROWS);
  size_t panel_products = rows / down.parts * panels->depth * panels->width;
  cpu_cut across = cpu_cut_by(panels->count, divide_up(TILE_PRODUCTS, panel_products));
  return (cpu_tiling){down, across, matrices * down.parts * across.parts};
}

cpu_tile cpu_tile_of(const cpu_tiling *tiling, size_t index) {
  size_t band = cpu_divide(index, tiling->panels.parts), across = index - band * tiling->panels.parts;
  size_t matrix = cpu_divide(band, tiling->rows.parts), down = band - matrix * tiling->rows.parts;
  size_t first = cpu_cut_start(tiling->rows, down);
  return (cpu_tile){matrix, first, cpu_cut_start(tiling->rows, down + 1) - first, cpu_cut_start(tiling->panels, across),
                    cpu_cut_start(tiling->panels, across + 1)};
}

// Goes through the depth in pieces: whole runs if they are short, and parts of one if not. Between pieces the sums wait
// in the output.
static void multiply_panel(const cpu_panels *panels, const cpu_rows *left, size_t width, cpu_block *block,
                           const float *then) {
  const nn_curve curve = block->outlet.curve;
  size_t piece = panels->piece, length = left->run_length, runs = size_max(cpu_divide(piece, length), 1);
  for (size_t run = 0; run < left->run_count; run += runs)
    for (size_t at = 0; at < length; at += piece) {
      size_t start = left->runs[run] + at;
      bool last = run + runs >= left->run_count && at + piece >= length;
      block->left = (cpu_rows){left->rows, at ? &start : left->runs + run, left->count,
                               size_min(runs, left->run_count - run), size_min(piece, length - at)};
      size_t floats = block->left.run_count * block->left.run_length * width;
      block->ahead = last ? then : block->panel + floats;
      block->ahead_floats = floats;
      block->outlet.curve.kind = last ? curve.kind : NN_CURVE_NONE;
      panels->kernels->multiply(block);
      block->panel += floats;
      block->outlet.biases = NULL;
      block->outlet.addend = block->outlet.output;
    }
}

void cpu_multiply(const cpu_panels *panels, const cpu_tile *tile, cpu_rows left, const float *packed, const float *then,
                  const cpu_outlet *outlet) {
  size_t panel_floats = panels->width * panels->depth;
  for (size_t panel = tile->first_panel; panel < tile->end_panel; panel++) {
    cpu_block block = {.panel = packed + panel * panel_floats,
                       .columns = cpu_panel_columns(panels, panel),
                       .outlet = cpu_outlet_at(*outlet, tile->first_row, panel * panels->width)};
    multiply_panel(panels, &left, cpu_panel_width(panels, panel), &block,
                   panel + 1 < panels->count ? block.panel + panel_floats : then);
  }
}

void cpu_multiply_dense(const cpu_panels *panels, const cpu_tile *tile, const float *left, size_t stride,
                        const float *packed, const float *then, const cpu_outlet *outlet) {
  const float *rows[CPU_MOST_ROWS];
  for (size_t i = 0; i < tile->rows; i++) rows[i] = left + (tile->first_row + i) * stride;
  cpu_multiply(panels, tile, (cpu_rows){rows, (const size_t[]){0}, tile->rows, 1, panels->depth}, packed, then, outlet);
}
