// Connected components of rows of bits, on an accelerator. label_tiles.cl explains the method.
#ifndef LEVADA_SCIENCE_TILES_H
#define LEVADA_SCIENCE_TILES_H

#include "workloads/science/kit.h"

enum { TILES_THREADS = 256 };

// As in label_tiles.cl. Here a word has 32 bits, and a row has no more words than it needs.
typedef struct tiles_grid {
  uint32_t height, width; // Of a frame.
  uint32_t rows;          // Of all the frames.
  uint32_t row_words, words;
  uint32_t diagonal;
} tiles_grid;

typedef struct tiles {
  science_kit *kit;
  tiles_grid grid;
  levada_memory bits; // For the caller to fill.
  levada_memory parents;
  levada_memory roots; // For each word, a bit for each of its runs that is a root.
  levada_memory again;
  device_loop *seams; // Without atomics.
} tiles;

extern const char embedded_label_tiles_cl[];

tiles_grid tiles_grid_of(size_t frames, size_t height, size_t width, bool diagonal);

// The kit's program must have the kernels of embedded_label_tiles_cl. `self` must not move afterwards.
levada_status tiles_init(tiles *self, science_kit *kit, tiles_grid grid, levada_error *error);

// Queues the work that fills `parents` and `roots` from `bits`.
levada_status tiles_link(tiles *self, levada_error *error);

// Enough blocks to give so many items a thread each.
static inline size_t tiles_blocks(size_t items) { return (items + TILES_THREADS - 1) / TILES_THREADS; }

// A structure as a kernel's argument.
#define TILES_VALUE(object)                                                                                            \
  { .value = &(object), .value_bytes = sizeof(object) }

#endif
