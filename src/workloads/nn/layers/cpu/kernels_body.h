// The kernels of kernels.h, written once. Each instruction set's file includes this after it defines
//
//   KERNELS                                        the table's name
//   LANES, VECTORS                                 floats in a vector, and vectors in a panel (2 or 4)
//   vec                                            one of the compiler's vector types
//   vec_splat, vec_fma(a, b, c), vec_sqrt
//   vec_at_least(x, low), vec_at_most(x, high)     which keep a NaN in x
//   vec_load_few(from, n), vec_store_few(to, x, n) for n below LANES; the other lanes load as 0

#include "workloads/nn/layers/cpu/body_lines.h"
#include "workloads/nn/layers/cpu/body_products.h"
#include "workloads/nn/layers/cpu/body_windows.h"
#include "workloads/nn/layers/cpu/body_winograd.h"

const cpu_kernels KERNELS = {
    .lanes = LANES,
    .panel = (size_t)LANES * VECTORS,
    .multiply = multiply,
    .dots = dots,
    .winograd = {{2, weights_2, input_2, output_2}, {4, weights_4, input_4, output_4}},
    .depthwise = depthwise,
    .fold = fold,
    .curve = apply_curve,
    .map = map_terms,
    .normalize = normalize,
};
