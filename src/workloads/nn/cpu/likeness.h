// Orders a batch so that like samples share a tile. They wake the same ReLU units, so more units are zero for a whole
// tile and drop out of its products. The order changes nothing but the rounding of sums.
#ifndef LEVADA_NN_CPU_LIKENESS_H
#define LEVADA_NN_CPU_LIKENESS_H

#include <levada/status.h>

// Writes the numbers of `count` rows, `stride` floats apart, roughly sorted by whichever of their first `columns`
// columns has the widest range.
void nn_order_by_likeness(const float *rows, size_t count, size_t stride, size_t columns, uint32_t *out_order);

#endif
