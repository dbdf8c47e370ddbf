#include "workloads/science/iir/lanes.h"

typedef float real;
typedef floats reals;
typedef ints indices;
#define REALS(name) floats_##name

#include "workloads/science/iir/lanes_body.h"

const iir_lanes SIMD_NAME(iir_float_lanes) = {BUNDLE, run, carry, keep};
