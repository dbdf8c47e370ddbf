// Operators that make one value of many.
#include "workloads/onnx/operators/operator.h"

#include <float.h>

enum { L1 = NN_LAST_MIN + 1, L2, SUM_SQUARE, LOG_SUM, LOG_SUM_EXP };

// The largest term is taken out so that no exponential overflows. It is kept finite, since an infinity less itself is
// NaN.
static onnx_term log_sum_exp(onnx_builder *self, onnx_term x, unsigned axes) {
  double most = x.shape.dtype == LEVADA_F32 ? FLT_MAX : DBL_MAX;
  onnx_term top = onnx_reduce(self, x, axes, NN_REDUCE_MAX);
  top = onnx_with_number(self, NN_MAX, onnx_with_number(self, NN_MIN, top, most), -most);
  onnx_term sum = onnx_reduce(self, onnx_unary(self, NN_EXP, onnx_binary(self, NN_SUB, x, top)), axes, NN_REDUCE_SUM);
  return onnx_binary(self, NN_ADD, onnx_unary(self, NN_LOG, sum), top);
}

static onnx_term reduce_axes(onnx_builder *self, onnx_term x, unsigned axes, int op) {
  switch (op) {
  case L1: return onnx_reduce(self, onnx_unary(self, NN_ABS, x), axes, NN_REDUCE_SUM);
  case L2: return onnx_unary(self, NN_SQRT, reduce_axes(self, x, axes, SUM_SQUARE));
  case SUM_SQUARE: return onnx_reduce(self, onnx_binary(self, NN_MUL, x, x), axes, NN_REDUCE_SUM);
  case LOG_SUM: return onnx_unary(self, NN_LOG, onnx_reduce(self, x, axes, NN_REDUCE_SUM));
  case LOG_SUM_EXP: return log_sum_exp(self, x, axes);
  default: return onnx_reduce(self, x, axes, op);
  }
}

static onnx_term keep_or_drop(onnx_builder *self, onnx_term x, unsigned axes) {
  return onnx_int(self, "keepdims", 1) ? x : onnx_squeeze(self, x, axes);
}

static onnx_term reduce(onnx_builder *self, int op) {
  onnx_term x = onnx_in(self, 0);
  unsigned axes = onnx_axis_set(self, onnx_ints(self, "axes", 1), x.shape.rank);
  if (!axes && !onnx_int(self, "noop_with_empty_axes", 0)) axes = onnx_axes_from(0, x.shape.rank);
  return keep_or_drop(self, reduce_axes(self, x, axes, op), axes);
}

static onnx_term find_extreme(onnx_builder *self, int op) {
  onnx_term x = onnx_in(self, 0);
  unsigned axes = 1U << onnx_axis(self, onnx_int(self, "axis", 0), x.shape.rank);
  if (onnx_int(self, "select_last_index", 0)) op = op == NN_FIRST_MAX ? NN_LAST_MAX : NN_LAST_MIN;
  return keep_or_drop(self, onnx_reduce(self, x, axes, op), axes);
}

static onnx_term pool_globally(onnx_builder *self, int op) {
  onnx_term x = onnx_in(self, 0);
  if (x.shape.rank < 3)
    onnx_refuse(self, "its input is %s, and must be [batch, channels, height, width]", onnx_label(x).text);
  return onnx_reduce(self, x, onnx_axes_from(2, x.shape.rank), op);
}

static const char settings[] = "axes keepdims noop_with_empty_axes";

const onnx_operator onnx_reductions[] = {
    {"ReduceSum", 1, 1, 2, ONNX_NUMBERS, reduce, NN_REDUCE_SUM, settings},
    {"ReduceMean", 1, 1, 2, ONNX_NUMBERS, reduce, NN_REDUCE_MEAN, settings},
    {"ReduceProd", 1, 1, 2, ONNX_NUMBERS, reduce, NN_REDUCE_PRODUCT, settings},
    {"ReduceMax", 1, 1, 2, ONNX_ANY, reduce, NN_REDUCE_MAX, settings},
    {"ReduceMin", 1, 1, 2, ONNX_ANY, reduce, NN_REDUCE_MIN, settings},
    {"ReduceL1", 1, 1, 2, ONNX_NUMBERS, reduce, L1, settings},
    {"ReduceL2", 1, 1, 2, ONNX_REALS, reduce, L2, settings},
    {"ReduceSumSquare", 1, 1, 2, ONNX_NUMBERS, reduce, SUM_SQUARE, settings},
    {"ReduceLogSum", 1, 1, 2, ONNX_REALS, reduce, LOG_SUM, settings},
    {"ReduceLogSumExp", 1, 1, 2, ONNX_REALS, reduce, LOG_SUM_EXP, settings},
    {"ArgMax", 1, 1, 1, ONNX_NUMBERS, find_extreme, NN_FIRST_MAX, "axis keepdims select_last_index"},
    {"ArgMin", 1, 1, 1, ONNX_NUMBERS, find_extreme, NN_FIRST_MIN, "axis keepdims select_last_index"},
    {"GlobalAveragePool", 1, 1, 1, ONNX_REALS, pool_globally, NN_REDUCE_MEAN},
    {"GlobalMaxPool", 1, 1, 1, ONNX_REALS, pool_globally, NN_REDUCE_MAX},
    {0},
};
