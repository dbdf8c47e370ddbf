// The C library's mathematical functions, as natives.
#include "workloads/cal/natives/builtin.h"

#include <math.h>

#define UNARY(function)                                                                                                \
  { #function, "r", "r", .unary = (function) }
#define BINARY(function)                                                                                               \
  { #function, "rr", "r", .binary = (function) }

const builtin math_builtins[] = {
    UNARY(sqrt), UNARY(cbrt),   UNARY(exp),    UNARY(exp2),  UNARY(log),   UNARY(log2),  UNARY(log10),
    UNARY(sin),  UNARY(cos),    UNARY(tan),    UNARY(asin),  UNARY(acos),  UNARY(atan),  UNARY(sinh),
    UNARY(cosh), UNARY(tanh),   UNARY(floor),  UNARY(ceil),  UNARY(round), UNARY(trunc), UNARY(fabs),
    BINARY(pow), BINARY(atan2), BINARY(hypot), BINARY(fmod), {NULL},
};
