#include "workloads/science/iir/lanes.h"

typedef double real;
typedef doubles reals;
typedef longs indices;
#define REALS(name) doubles_##name

#include "workloads/science/iir/lanes_body.h"

const iir_lanes SIMD_NAME(iir_double_lanes) = {BUNDLE, run, carry, keep};
