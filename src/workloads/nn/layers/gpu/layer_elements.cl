// Layers with a thread for each element of their output.
typedef struct places {
  int at[3];
} places;

LEVADA_FUNCTION places places_of(gpu_walk walk, int element) {
  places p = {{walk.starts[0], walk.starts[1], walk.starts[2]}};
  // Unrolled, so that the walk stays among the kernel's parameters.
#pragma unroll
  for (int axis = GPU_RANK - 1; axis >= 0; axis--) {
    if (axis >= walk.rank) continue;
    int rest = axis > 0 ? (int)((unsigned)element / (unsigned)walk.sizes[axis]) : 0;
    int index = element - rest * walk.sizes[axis];
    element = rest;
#pragma unroll
    for (int i = 0; i < 3; i++) p.at[i] += index * walk.steps[i][axis];
  }
  return p;
}

#define MOVE_AS(type) ((LEVADA_GLOBAL type *)to)[to_at] = ((LEVADA_GLOBAL const type *)from)[from_at]

LEVADA_FUNCTION void move_unit(LEVADA_GLOBAL const char *from, int from_at, LEVADA_GLOBAL char *to, int to_at,
                               int unit_bytes) {
  switch (unit_bytes) {
  case 1: MOVE_AS(levada_u8); break;
  case 2: MOVE_AS(levada_u16); break;
  case 4: MOVE_AS(levada_u32); break;
  case 8: MOVE_AS(levada_u64); break;
  default: MOVE_AS(uint4);
  }
}

// The walk's first array is read, and its second is written.
LEVADA_KERNEL_OF(GPU_THREADS)
void copy_units(LEVADA_BUFFER(const char, from), LEVADA_BUFFER(char, to), gpu_walk walk, int unit_bytes) {
  LEVADA_OPEN(const char, from);
  LEVADA_OPEN(char, to);
  await_turn();
  if (THREAD_IN_LAUNCH >= walk.count) return;
  places p = places_of(walk, THREAD_IN_LAUNCH);
  move_unit(from, p.at[0], to, p.at[1], unit_bytes);
}

// `fault` gets a 1 and then the bad index. Of several, any one may be kept.
LEVADA_KERNEL_OF(GPU_THREADS)
void gather(LEVADA_BUFFER(const char, from), LEVADA_BUFFER(const levada_i64, indices), LEVADA_BUFFER(char, to),
            LEVADA_BUFFER(levada_i64, fault), gpu_lines lines, int picks, int unit_bytes) {
  LEVADA_OPEN(const char, from);
  LEVADA_OPEN(const levada_i64, indices);
  LEVADA_OPEN(char, to);
  LEVADA_OPEN(levada_i64, fault);
  await_turn();
  const int at = THREAD_IN_LAUNCH, row = at / lines.inner;
  if (at >= lines.count * picks) return;
  levada_i64 index = indices[row % picks];
  if (index < -lines.length || index >= lines.length) {
    fault[0] = 1;
    fault[1] = index;
    index = 0;
  }
  int picked = row / picks * lines.length + (int)index + (index < 0 ? lines.length : 0);
  move_unit(from, picked * lines.inner + at % lines.inner, to, at, unit_bytes);
}

LEVADA_FUNCTION levada_i64 whole_at(LEVADA_GLOBAL const char *from, int at, int type) {
  switch (type) {
  case LEVADA_I8: return ((LEVADA_GLOBAL const signed char *)from)[at];
  case LEVADA_I16: return ((LEVADA_GLOBAL const short *)from)[at];
  case LEVADA_I32: return ((LEVADA_GLOBAL const int *)from)[at];
  case LEVADA_U8: return ((LEVADA_GLOBAL const levada_u8 *)from)[at];
  case LEVADA_U16: return ((LEVADA_GLOBAL const levada_u16 *)from)[at];
  case LEVADA_U32: return ((LEVADA_GLOBAL const levada_u32 *)from)[at];
  default: return ((LEVADA_GLOBAL const levada_i64 *)from)[at];
  }
}

// From a whole number to another of `whole_bytes`, or to a float if that is 0.
LEVADA_KERNEL_OF(GPU_THREADS)
void cast(LEVADA_BUFFER(const char, from), LEVADA_BUFFER(char, to), gpu_walk walk, int type, int whole_bytes,
          gpu_curve curve) {
  LEVADA_OPEN(const char, from);
  LEVADA_OPEN(char, to);
  await_turn();
  const int at = THREAD_IN_LAUNCH;
  if (at >= walk.count) return;
  levada_i64 x = whole_at(from, places_of(walk, at).at[0], type);
  switch (whole_bytes) {
  case 1: ((LEVADA_GLOBAL levada_u8 *)to)[at] = (levada_u8)x; break;
  case 2: ((LEVADA_GLOBAL levada_u16 *)to)[at] = (levada_u16)x; break;
  case 4: ((LEVADA_GLOBAL levada_u32 *)to)[at] = (levada_u32)x; break;
  case 8: ((LEVADA_GLOBAL levada_i64 *)to)[at] = x; break;
  default: ((LEVADA_GLOBAL float *)to)[at] = bend(curve, type == LEVADA_U64 ? (float)(levada_u64)x : (float)x);
  }
}

LEVADA_FUNCTION float modulo(float x, float y) {
  float rest = fmodf(x, y);
  return rest != 0.0f && (rest < 0.0f) != (y < 0.0f) ? rest + y : rest;
}

LEVADA_FUNCTION float apply(int op, float x, float y, float z, float a, float b) {
  switch (op) {
  case NN_NEG: return -x;
  case NN_ABS: return fabsf(x);
  case NN_SIGN: return x > 0.0f ? 1.0f : x < 0.0f ? -1.0f : x;
  case NN_FLOOR: return floorf(x);
  case NN_CEIL: return ceilf(x);
  case NN_ROUND: return rintf(x);
  case NN_RECIPROCAL: return 1.0f / x;
  case NN_SQRT: return sqrtf(x);
  case NN_EXP: return expf(x);
  case NN_LOG: return logf(x);
  case NN_SIN: return sinf(x);
  case NN_COS: return cosf(x);
  case NN_ERF: return erff(x);
  case NN_SOFTPLUS: return larger(x, 0.0f) + log1pf(expf(-fabsf(x)));
  case NN_ELU: return x > 0.0f ? b * x : b * a * expm1f(x);
  case NN_ADD: return x + y;
  case NN_SUB: return x - y;
  case NN_MUL: return x * y;
  case NN_DIV: return x / y;
  case NN_POW: return powf(x, y);
  case NN_MIN: return smaller(x, y);
  case NN_MAX: return larger(x, y);
  case NN_MOD: return modulo(x, y);
  case NN_FMOD: return fmodf(x, y);
  case NN_PRELU: return x < 0.0f ? x * y : x;
  case NN_MUL_ADD: return x * y + z;
  case NN_WHERE: return x != 0.0f ? y : z;
  default: return x;
  }
}

LEVADA_KERNEL_OF(GPU_THREADS)
void map(LEVADA_BUFFER(const char, first), LEVADA_BUFFER(const float, second), LEVADA_BUFFER(const float, third),
         LEVADA_BUFFER(char, output), gpu_walk walk, int op, float a, float b, gpu_curve curve) {
  LEVADA_OPEN(const char, first);
  LEVADA_OPEN(const float, second);
  LEVADA_OPEN(const float, third);
  LEVADA_OPEN(char, output);
  await_turn();
  const int at = THREAD_IN_LAUNCH;
  if (at >= walk.count) return;
  places p = places_of(walk, at);
  float x = op == NN_WHERE ? (float)first[p.at[0]] : ((LEVADA_GLOBAL const float *)first)[p.at[0]];
  float y = second ? second[p.at[1]] : 0.0f, z = third ? third[p.at[2]] : 0.0f;
  if (op == NN_EQUAL || op == NN_LESS || op == NN_LESS_EQUAL)
    output[at] = (op != NN_LESS && x == y) || (op != NN_EQUAL && x < y);
  else
    ((LEVADA_GLOBAL float *)output)[at] = bend(curve, apply(op, x, y, z, a, b));
}
