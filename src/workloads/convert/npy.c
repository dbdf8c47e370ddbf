#include "workloads/convert/npy.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

size_t npy_header(uint8_t out[static NPY_HEADER_BYTES], const char *descr, const uint64_t *sizes, size_t rank) {
  static const uint8_t start[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, NPY_HEADER_BYTES - 10, 0};
  assert(rank <= NPY_MOST_RANK);
  char shape[48] = "", words[NPY_HEADER_BYTES];
  for (size_t axis = 0, length = 0; axis < rank; axis++)
    length += (size_t)snprintf(shape + length, sizeof shape - length, "%" PRIu64 ",", sizes[axis]);
  int length = snprintf(words, sizeof words, "{'descr': '%.8s', 'fortran_order': False, 'shape': (%s)}", descr, shape);
  memset(out, ' ', NPY_HEADER_BYTES);
  memcpy(out, start, sizeof start);
  memcpy(out + sizeof start, words, (size_t)length);
  out[NPY_HEADER_BYTES - 1] = '\n';
  return NPY_HEADER_BYTES;
}
