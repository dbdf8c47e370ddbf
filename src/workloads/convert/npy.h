// The header of NumPy's .npy format, version 1.0.
#ifndef LEVADA_CONVERT_NPY_H
#define LEVADA_CONVERT_NPY_H

#include <levada/status.h>

enum { NPY_HEADER_BYTES = 128, NPY_MOST_RANK = 2 };

// For a row-major array of up to NPY_MOST_RANK axes. `descr` is as "<f4". Returns NPY_HEADER_BYTES.
size_t npy_header(uint8_t out[static NPY_HEADER_BYTES], const char *descr, const uint64_t *sizes, size_t rank);

#endif
