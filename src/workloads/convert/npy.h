// The header of NumPy's .npy format, version 1.0.
#ifndef LEVADA_CONVERT_NPY_H
#define LEVADA_CONVERT_NPY_H

#include <levada/status.h>

enum { NPY_HEADER_BYTES = 128, NPY_MOST_HEADER_BYTES = 320, NPY_MOST_RANK = 9 };

// For a row-major array of up to NPY_MOST_RANK axes. `descr` is as "<f4". Returns the header's size, which does not
// depend on the first axis: NPY_HEADER_BYTES for up to two axes, and at most NPY_MOST_HEADER_BYTES.
size_t npy_header(uint8_t out[static NPY_HEADER_BYTES], const char *descr, const uint64_t *sizes, size_t rank);

#endif
