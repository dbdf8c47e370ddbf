#ifndef LEVADA_BASE_SIZES_H
#define LEVADA_BASE_SIZES_H

#include <stddef.h>

static inline size_t size_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t size_max(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t divide_up(size_t value, size_t unit) { return (value + unit - 1) / unit; }
static inline size_t round_up(size_t value, size_t unit) { return divide_up(value, unit) * unit; }

#endif
