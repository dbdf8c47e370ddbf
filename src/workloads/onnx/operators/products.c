// Products of matrices. Biases and scales are maps here, which fusing takes into the product.
#include "workloads/onnx/operators/operator.h"

#include "engine/base/sizes.h"

#include <stdlib.h>

static onnx_layout last_two_swapped(size_t rank) {
  onnx_layout layout = ONNX_ROW_MAJOR;
  layout.axes[rank - 2] = rank - 1, layout.axes[rank - 1] = rank - 2;
  return layout;
}

static onnx_term transposed(onnx_builder *self, onnx_term x) {
  return x.shape.rank < 2 ? x : onnx_permute(self, x, x.shape.rank, last_two_swapped(x.shape.rank).axes);
}

// Makes a stack of dense matrices, by rows or by columns as they lie already.
static onnx_term as_matrices(onnx_builder *self, onnx_term x, bool *out_transposed) {
  size_t rank = x.shape.rank;
  int64_t down = llabs(x.view.steps[rank - 2]), across = llabs(x.view.steps[rank - 1]);
  *out_transposed = x.shape.sizes[rank - 2] > 1 && x.shape.sizes[rank - 1] > 1 && down != 0 && down < across;
  return onnx_arrange(self, x, *out_transposed ? last_two_swapped(rank) : ONNX_ROW_MAJOR);
}

// Folds the axes before the matrices into the layer's two; false if they need more.
static bool stack_up(nn_product *p, onnx_term a, onnx_term b, const levada_shape *result) {
  for (size_t i = 0; i < 2; i++) p->stack[i] = 1, p->a_steps[i] = p->b_steps[i] = 0;
  size_t i = 1;
  for (size_t axis = result->rank - 2; axis-- > 0;) {
    if (result->sizes[axis] == 1) continue;
    size_t a_step = a.shape.sizes[axis] > 1 ? (size_t)a.view.steps[axis] : 0;
    size_t b_step = b.shape.sizes[axis] > 1 ? (size_t)b.view.steps[axis] : 0;
    if (p->stack[i] > 1 && (a_step != p->a_steps[i] * p->stack[i] || b_step != p->b_steps[i] * p->stack[i]) && i-- == 0)
      return false;
    if (p->stack[i] == 1) p->a_steps[i] = a_step, p->b_steps[i] = b_step;
    p->stack[i] *= result->sizes[axis];
  }
  return true;
}

static onnx_term fill_stack(onnx_builder *self, onnx_term x, const levada_shape *result) {
  for (size_t axis = 0; axis + 2 < result->rank; axis++)
    if (x.shape.sizes[axis] != result->sizes[axis]) x = onnx_stretch(self, x, axis, result->sizes[axis]);
  return x;
}

// With one matrix on the right, all axes on the left but the last are rows, in whatever order they lie.
static onnx_layout rows_layout(onnx_term a) {
  onnx_layout found = onnx_layout_of(a), layout = ONNX_ROW_MAJOR;
  for (size_t i = 0, placed = 0; i < a.shape.rank; i++)
    if (found.axes[i] != a.shape.rank - 1) layout.axes[placed++] = found.axes[i];
  return layout;
}

// The result's shape and batch are those of a column of `a` broadcast with a row of `b`.
static onnx_term product_blank(onnx_builder *self, onnx_term a, onnx_term b) {
  size_t last = a.shape.rank - 1;
  if (onnx_batch_axis(a) == last) self->tangled = true, a.batch = (onnx_batch){0};
  if (onnx_batch_axis(b) == last - 1) self->tangled = true, b.batch = (onnx_batch){0};
  a.shape.sizes[last] = b.shape.sizes[last - 1] = 1;
  return onnx_broadcast(self, 2, (onnx_term[]){a, b});
}

// Both have the same rank, of two or more.
static onnx_term multiply_stacks(onnx_builder *self, onnx_term a, onnx_term b) {
  onnx_term result = product_blank(self, a, b);
  size_t rank = a.shape.rank;
  if (a.value == NN_ABSENT || b.value == NN_ABSENT) return onnx_fill(self, result, onnx_scalar(self, a, 0));
  nn_layer layer;
  onnx_layer_init(&layer, NN_PRODUCT, LEVADA_F32);
  nn_product *p = &layer.product;
  p->scale = 1, p->stack[0] = p->stack[1] = 1;
  p->rows = a.shape.sizes[rank - 2], p->depth = a.shape.sizes[rank - 1], p->columns = b.shape.sizes[rank - 1];
  onnx_layout layout = ONNX_ROW_MAJOR;
  onnx_term left, right = as_matrices(self, b, &p->b_transposed);
  if (onnx_count(b) == p->depth * p->columns && onnx_count(a) > p->rows * p->depth) {
    left = onnx_arrange(self, a, layout = rows_layout(a));
    p->rows = onnx_count(a) / p->depth;
  } else if (!stack_up(p, left = as_matrices(self, a, &p->a_transposed), right, &result.shape)) {
    left = as_matrices(self, fill_stack(self, a, &result.shape), &p->a_transposed);
    right = as_matrices(self, fill_stack(self, b, &result.shape), &p->b_transposed);
    stack_up(p, left, right, &result.shape);
  }
  layer.inputs[layer.input_count++] = left.value;
  layer.inputs[layer.input_count++] = right.value;
  result = onnx_blank(self, result, rank, result.shape.sizes, layout);
  result.value = onnx_add_layer(self, &layer);
  return result;
}

// As NumPy's matmul: a vector is a row on the left and a column on the right.
static onnx_term multiply(onnx_builder *self, onnx_term a, onnx_term b) {
  size_t a_rank = a.shape.rank, b_rank = b.shape.rank, rank = size_max(2, size_max(a_rank, b_rank));
  onnx_require(self, b, ONNX_FLOATS);
  if (a_rank == 0 || b_rank == 0 || a.shape.sizes[a_rank - 1] != b.shape.sizes[b_rank > 1 ? b_rank - 2 : 0])
    onnx_refuse(self, "%s and %s cannot be multiplied as matrices", onnx_label(a).text, onnx_label(b).text);
  b = b_rank == 1 ? onnx_along(self, b, rank - 2, rank) : onnx_raise(self, b, rank);
  onnx_term result = multiply_stacks(self, onnx_raise(self, a, rank), b);
  return onnx_squeeze(self, result, (unsigned)(a_rank == 1) << (rank - 2) | (unsigned)(b_rank == 1) << (rank - 1));
}

static onnx_term product(onnx_builder *self, int general) {
  onnx_term a = onnx_in(self, 0), b = onnx_in(self, 1);
  if (!general) return multiply(self, a, b);
  if (b.shape.rank != 2 || (a.shape.rank != 2 && onnx_opset(self) < 29))
    onnx_refuse(self, "%s and %s must both be matrices", onnx_label(a).text, onnx_label(b).text);
  onnx_term result = multiply(self, onnx_int(self, "transA", 0) ? transposed(self, a) : a,
                              onnx_int(self, "transB", 0) ? transposed(self, b) : b);
  float alpha = onnx_float(self, "alpha", 1), beta = onnx_float(self, "beta", 1);
  if (alpha != 1) result = onnx_with_number(self, NN_MUL, result, alpha);
  if (!onnx_has(self, 2) || beta == 0) return result;
  onnx_term c = onnx_in(self, 2);
  onnx_require_within(self, c, result);
  return onnx_binary(self, NN_ADD, result, beta == 1 ? c : onnx_with_number(self, NN_MUL, c, beta));
}

const onnx_operator onnx_products[] = {
    {"MatMul", 1, 2, 2, ONNX_FLOATS, product, false},
    {"Gemm", 7, 2, 3, ONNX_FLOATS, product, true, "alpha beta transA transB"},
    {0},
};
