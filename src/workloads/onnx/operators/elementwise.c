// Operators that work element by element.
#include "workloads/onnx/operators/operator.h"

#include <math.h>

static onnx_term unary(onnx_builder *self, int op) { return onnx_unary(self, op, onnx_in(self, 0)); }

static onnx_term binary(onnx_builder *self, int op) {
  return onnx_binary(self, op, onnx_in(self, 0), onnx_in(self, 1));
}

static onnx_term swapped(onnx_builder *self, int op) {
  return onnx_binary(self, op, onnx_in(self, 1), onnx_in(self, 0));
}

static onnx_term chain(onnx_builder *self, int op) {
  onnx_term result = onnx_in(self, 0);
  for (size_t i = 1; i < self->node->proto->n_input; i++) result = onnx_binary(self, op, result, onnx_in(self, i));
  return result;
}

static onnx_term mean(onnx_builder *self, int op) {
  return onnx_with_number(self, NN_DIV, chain(self, op), (double)self->node->proto->n_input);
}

static onnx_term where(onnx_builder *self, onnx_term condition, onnx_term x, onnx_term y) {
  return onnx_map(self, (onnx_formula){NN_WHERE}, 3, (onnx_term[]){condition, x, y});
}

static onnx_term negate(onnx_builder *self, onnx_term truth) { return onnx_with_number(self, NN_EQUAL, truth, 0); }

enum { NOT, XOR, IS_NAN, WHERE };

static onnx_term logic(onnx_builder *self, int kind) {
  onnx_term x = onnx_in(self, 0);
  if (kind == WHERE) return where(self, x, onnx_in(self, 1), onnx_in(self, 2));
  return negate(self, kind == NOT ? x : onnx_binary(self, NN_EQUAL, x, onnx_in(self, kind == XOR)));
}

static onnx_term modulo(onnx_builder *self, int op) { return binary(self, onnx_int(self, "fmod", 0) ? NN_FMOD : op); }

static onnx_term power(onnx_builder *self, int op) {
  onnx_term x = onnx_in(self, 0), y = onnx_in(self, 1);
  levada_dtype type = !onnx_is_real(x) && onnx_is_real(y) ? LEVADA_F64 : x.shape.dtype;
  return onnx_cast(self, onnx_binary(self, op, onnx_cast(self, x, type), onnx_cast(self, y, type)), x.shape.dtype);
}

static onnx_term prelu(onnx_builder *self, int op) {
  onnx_require_within(self, onnx_in(self, 1), onnx_in(self, 0));
  return binary(self, op);
}

static onnx_term curve(onnx_builder *self, int kind) {
  nn_curve shape = {kind};
  if (kind == NN_CURVE_LEAKY) shape.a = onnx_float(self, "alpha", 0.01F);
  if (kind == NN_CURVE_HARD_SIGMOID)
    shape.a = onnx_float(self, "alpha", 0.2F), shape.b = onnx_float(self, "beta", 0.5F);
  if (kind == NN_CURVE_HARD_SWISH) shape.a = 1.0F / 6, shape.b = 0.5F;
  if (kind == NN_CURVE_GELU && onnx_choice(self, "approximate", (const char *[]){"none", "tanh", NULL}))
    shape.kind = NN_CURVE_GELU_TANH;
  return onnx_curve(self, onnx_in(self, 0), shape);
}

static onnx_term relu(onnx_builder *self, int kind) {
  onnx_term x = onnx_in(self, 0);
  return x.shape.dtype == LEVADA_F32 ? curve(self, kind) : onnx_with_number(self, NN_MAX, x, 0);
}

static onnx_term clip(onnx_builder *self, int kind) {
  static const char *const names[] = {"min", "max"};
  onnx_term x = onnx_in(self, 0), bounds[2];
  bool given[2], fixed = x.shape.dtype == LEVADA_F32;
  for (size_t i = 0; i < 2; i++) {
    const Onnx__AttributeProto *attribute = ONNX_ATTRIBUTE(self, names[i], FLOAT);
    given[i] = attribute || onnx_has(self, i + 1);
    bounds[i] = onnx_has(self, i + 1) ? onnx_single(self, i + 1)
                                      : onnx_scalar(self, x,
                                                    attribute ? attribute->f
                                                    : i       ? INFINITY
                                                              : -INFINITY);
    fixed = fixed && onnx_is_constant(self, bounds[i]) && bounds[i].shape.dtype == LEVADA_F32;
  }
  if (fixed) {
    const float *low = onnx_elements(self, bounds[0], LEVADA_F32), *high = onnx_elements(self, bounds[1], LEVADA_F32);
    if (*low <= *high) return onnx_curve(self, x, (nn_curve){kind, *low, *high});
  }
  if (given[0]) x = onnx_binary(self, NN_MAX, x, bounds[0]);
  return given[1] ? onnx_binary(self, NN_MIN, x, bounds[1]) : x;
}

static onnx_term elu(onnx_builder *self, onnx_term x, float alpha, float gamma) {
  return onnx_map(self, (onnx_formula){NN_ELU, .a = alpha, .b = gamma}, 1, &x);
}

enum { ELU, SELU, CELU, SOFTSIGN, MISH, SWISH, THRESHOLD };

static onnx_term activation(onnx_builder *self, int kind) {
  onnx_term x = onnx_in(self, 0);
  float alpha = onnx_float(self, "alpha", kind == SELU ? 1.67326319F : 1);
  switch (kind) {
  case ELU: return elu(self, x, alpha, 1);
  case SELU: return elu(self, x, alpha, onnx_float(self, "gamma", 1.05070102F));
  case CELU:
    if (!(alpha > 0)) onnx_refuse(self, "an alpha of %g is not supported: it must be positive", alpha);
    return elu(self, onnx_with_number(self, NN_DIV, x, alpha), 1, alpha);
  case SOFTSIGN: return onnx_binary(self, NN_DIV, x, onnx_with_number(self, NN_ADD, onnx_unary(self, NN_ABS, x), 1));
  case MISH: return onnx_binary(self, NN_MUL, x, onnx_map(self, (onnx_formula){NN_SOFTPLUS, {NN_CURVE_TANH}}, 1, &x));
  case SWISH:
    if (alpha == 1) return onnx_curve(self, x, (nn_curve){NN_CURVE_SILU});
    return onnx_binary(self, NN_MUL, x,
                       onnx_curve(self, onnx_with_number(self, NN_MUL, x, alpha), (nn_curve){NN_CURVE_SIGMOID}));
  default: return where(self, onnx_binary(self, NN_LESS, onnx_scalar(self, x, alpha), x), x, onnx_scalar(self, x, 0));
  }
}

static onnx_term cast(onnx_builder *self, int like_input) {
  onnx_term x = onnx_in(self, 0), like = {0};
  if (like_input)
    like = onnx_in(self, 1), onnx_take_scaled(self, 1);
  else
    onnx_check(self, onnx_type_from(onnx_int(self, "to", 0), &like.shape.dtype, &like.boolean, &self->error));
  if (!like.boolean) return onnx_cast(self, x, like.shape.dtype);
  return x.boolean ? x : negate(self, negate(self, x));
}

static onnx_term identity(onnx_builder *self, int dropout) {
  onnx_term x = onnx_in(self, 0), mask = x;
  if (!dropout) return x;
  if (onnx_has(self, 2) && onnx_number(self, 2) != 0 && (!onnx_has(self, 1) || onnx_number(self, 1) != 0))
    onnx_refuse(self, "training_mode is not supported: export the model for inference");
  if (onnx_opset(self) >= 10) mask.shape.dtype = LEVADA_U8, mask.boolean = true;
  if (onnx_wants(self, 1)) onnx_give(self, 1, onnx_fill(self, mask, onnx_scalar(self, mask, 1)));
  return x;
}

const onnx_operator onnx_elementwise[] = {
    {"Neg", 6, 1, 1, ONNX_NUMBERS, unary, NN_NEG},
    {"Abs", 6, 1, 1, ONNX_NUMBERS, unary, NN_ABS},
    {"Sign", 9, 1, 1, ONNX_NUMBERS, unary, NN_SIGN},
    {"Floor", 6, 1, 1, ONNX_REALS, unary, NN_FLOOR},
    {"Ceil", 6, 1, 1, ONNX_REALS, unary, NN_CEIL},
    {"Round", 11, 1, 1, ONNX_REALS, unary, NN_ROUND},
    {"Reciprocal", 6, 1, 1, ONNX_REALS, unary, NN_RECIPROCAL},
    {"Sqrt", 6, 1, 1, ONNX_REALS, unary, NN_SQRT},
    {"Exp", 6, 1, 1, ONNX_REALS, unary, NN_EXP},
    {"Log", 6, 1, 1, ONNX_REALS, unary, NN_LOG},
    {"Sin", 7, 1, 1, ONNX_REALS, unary, NN_SIN},
    {"Cos", 7, 1, 1, ONNX_REALS, unary, NN_COS},
    {"Erf", 9, 1, 1, ONNX_REALS, unary, NN_ERF},
    {"Softplus", 1, 1, 1, ONNX_REALS, unary, NN_SOFTPLUS},
    {"Add", 7, 2, 2, ONNX_NUMBERS, binary, NN_ADD},
    {"Sub", 7, 2, 2, ONNX_NUMBERS, binary, NN_SUB},
    {"Mul", 7, 2, 2, ONNX_NUMBERS, binary, NN_MUL},
    {"Div", 7, 2, 2, ONNX_NUMBERS, binary, NN_DIV},
    {"Pow", 7, 2, 2, ONNX_NUMBERS, power, NN_POW},
    {"Mod", 10, 2, 2, ONNX_NUMBERS, modulo, NN_MOD, "fmod"},
    {"PRelu", 7, 2, 2, ONNX_NUMBERS, prelu, NN_PRELU},
    {"Min", 6, 1, ONNX_MANY, ONNX_NUMBERS, chain, NN_MIN},
    {"Max", 6, 1, ONNX_MANY, ONNX_NUMBERS, chain, NN_MAX},
    {"Sum", 6, 1, ONNX_MANY, ONNX_REALS, chain, NN_ADD},
    {"Mean", 6, 1, ONNX_MANY, ONNX_REALS, mean, NN_ADD},
    {"Equal", 7, 2, 2, ONNX_ANY, binary, NN_EQUAL},
    {"Less", 7, 2, 2, ONNX_NUMBERS, binary, NN_LESS},
    {"LessOrEqual", 12, 2, 2, ONNX_NUMBERS, binary, NN_LESS_EQUAL},
    {"Greater", 7, 2, 2, ONNX_NUMBERS, swapped, NN_LESS},
    {"GreaterOrEqual", 12, 2, 2, ONNX_NUMBERS, swapped, NN_LESS_EQUAL},
    {"And", 7, 2, 2, ONNX_TRUTHS, binary, NN_MIN},
    {"Or", 7, 2, 2, ONNX_TRUTHS, binary, NN_MAX},
    {"Xor", 7, 2, 2, ONNX_TRUTHS, logic, XOR},
    {"Not", 1, 1, 1, ONNX_TRUTHS, logic, NOT},
    {"IsNaN", 9, 1, 1, ONNX_REALS, logic, IS_NAN},
    {"Where", 9, 3, 3, ONNX_TRUTHS, logic, WHERE},
    {"Relu", 6, 1, 1, ONNX_NUMBERS, relu, NN_CURVE_RELU},
    {"Clip", 6, 1, 3, ONNX_NUMBERS, clip, NN_CURVE_CLIP, "min max"},
    {"LeakyRelu", 6, 1, 1, ONNX_FLOATS, curve, NN_CURVE_LEAKY, "alpha"},
    {"Sigmoid", 6, 1, 1, ONNX_FLOATS, curve, NN_CURVE_SIGMOID},
    {"Tanh", 6, 1, 1, ONNX_FLOATS, curve, NN_CURVE_TANH},
    {"HardSigmoid", 6, 1, 1, ONNX_FLOATS, curve, NN_CURVE_HARD_SIGMOID, "alpha beta"},
    {"HardSwish", 14, 1, 1, ONNX_FLOATS, curve, NN_CURVE_HARD_SWISH},
    {"Gelu", 20, 1, 1, ONNX_FLOATS, curve, NN_CURVE_GELU, "approximate"},
    {"Elu", 6, 1, 1, ONNX_REALS, activation, ELU, "alpha"},
    {"Selu", 6, 1, 1, ONNX_REALS, activation, SELU, "alpha gamma"},
    {"Celu", 12, 1, 1, ONNX_REALS, activation, CELU, "alpha"},
    {"Softsign", 1, 1, 1, ONNX_REALS, activation, SOFTSIGN},
    {"Mish", 18, 1, 1, ONNX_FLOATS, activation, MISH},
    {"Swish", 24, 1, 1, ONNX_FLOATS, activation, SWISH, "alpha"},
    {"ThresholdedRelu", 10, 1, 1, ONNX_REALS, activation, THRESHOLD, "alpha"},
    {"Cast", 6, 1, 1, ONNX_ANY, cast, false, "to saturate round_mode"},
    {"CastLike", 15, 2, 2, ONNX_ANY, cast, true, "saturate round_mode"},
    {"Identity", 1, 1, 1, ONNX_ANY, identity, false},
    {"Dropout", 7, 1, 3, ONNX_REALS, identity, true, "ratio seed"},
    {0},
};
