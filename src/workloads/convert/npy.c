#include "workloads/convert/npy.h"

#include "engine/base/sizes.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { MOST_DIGITS = 20, ALIGNMENT_BYTES = 64 };

size_t npy_header(uint8_t out[static NPY_HEADER_BYTES], const char *descr, const uint64_t *sizes, size_t rank) {
  static const uint8_t start[] = {0x93, 'N', 'U', 'M', 'P', 'Y', 1, 0, 0, 0};
  assert(rank <= NPY_MOST_RANK);
  char shape[NPY_MOST_RANK * (MOST_DIGITS + 1) + 1] = "", words[NPY_MOST_HEADER_BYTES];
  for (size_t axis = 0, length = 0; axis < rank; axis++)
    length += (size_t)snprintf(shape + length, sizeof shape - length, "%" PRIu64 ",", sizes[axis]);
  size_t length =
      (size_t)snprintf(words, sizeof words, "{'descr': '%.8s', 'fortran_order': False, 'shape': (%s)}", descr, shape);
  size_t size = round_up(sizeof start + length + MOST_DIGITS - strcspn(shape, ",") + 1, ALIGNMENT_BYTES);
  memset(out, ' ', size);
  memcpy(out, start, sizeof start);
  out[8] = (uint8_t)(size - sizeof start);
  out[9] = (uint8_t)((size - sizeof start) >> 8);
  memcpy(out + sizeof start, words, length);
  out[size - 1] = '\n';
  return size;
}
