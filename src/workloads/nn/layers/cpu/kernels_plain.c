// Any processor: the compiler's own vectors of four floats, and products of 6 rows by 8 columns.
#include <math.h>
#include <stddef.h>
#include <stdint.h>

#define KERNELS cpu_kernels_plain
enum { LANES = 4, VECTORS = 2 };

typedef float vec __attribute__((vector_size(16)));
typedef int32_t truths __attribute__((vector_size(16)));

static inline vec pick(truths test, vec yes, vec no) { return (vec)((test & (truths)yes) | (~test & (truths)no)); }

static inline vec vec_splat(float x) { return (vec){x, x, x, x}; }
static inline vec vec_fma(vec a, vec b, vec c) { return a * b + c; }
static inline vec vec_sqrt(vec x) { return (vec){sqrtf(x[0]), sqrtf(x[1]), sqrtf(x[2]), sqrtf(x[3])}; }
static inline vec vec_at_least(vec x, vec low) { return pick(x < low, low, x); }
static inline vec vec_at_most(vec x, vec high) { return pick(x > high, high, x); }

#include "workloads/nn/layers/cpu/few_of_four.h"
#include "workloads/nn/layers/cpu/kernels_body.h"
