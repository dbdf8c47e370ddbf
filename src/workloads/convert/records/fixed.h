#ifndef LEVADA_CONVERT_FIXED_H
#define LEVADA_CONVERT_FIXED_H

#include "workloads/flow/actors.h"

// Chunks of whole numbers.
#define FIXED_NUMBERS "fixed-point numbers"
#define FIXED_BITS_SETTING                                                                                             \
  { "bits", "16", "The width of a number: 8, 16, 24 or 32" }

levada_status fixed_width(const levada_settings *settings, size_t *out_bytes, levada_error *error);

extern const flow_transform fixed_to_float;

#endif
