// C = op(A) op(B), then the epilogue, for devices with no vendor library. A block makes TILE by TILE outputs, and each
// of its SIDE by SIDE threads makes EACH by EACH of them. Every sum runs over the depth in order.
// The host defines TILE, SIDE, ROWS, COLUMNS, DEPTH, A_ROW, A_DEPTH, B_DEPTH, B_COLUMN, C_ROW (strides), BIAS, RELU,
// BF16_FACTORS and BF16_RESULT.
#define EACH (TILE / SIDE)
#define STEP 16

#if BF16_FACTORS
typedef levada_u16 factor;
#define FROM_FACTOR(element) bf16_first(element)
#else
typedef float factor;
#define FROM_FACTOR(element) (element)
#endif

#if BF16_RESULT
typedef levada_u16 result;
#define FROM_RESULT(element) bf16_first(element)
#define TO_RESULT(value) ((levada_u16)bf16_round(value))
#else
typedef float result;
#define FROM_RESULT(element) (element)
#define TO_RESULT(value) (value)
#endif

// Loads tile[k][i] = matrix[(first + i) * stride + (depth + k) * depth_stride], or zero outside the matrix.
// Neighbouring threads read neighbouring elements.
LEVADA_FUNCTION void load_tile(LEVADA_LOCAL float *tile, LEVADA_GLOBAL const factor *matrix, int first, int count,
                               levada_u64 stride, int depth, levada_u64 depth_stride) {
  for (int at = LEVADA_THREAD; at < TILE * STEP; at += SIDE * SIDE) {
    int i = stride == 1 ? at % TILE : at / STEP, k = stride == 1 ? at / TILE : at % STEP;
    bool inside = first + i < count && depth + k < DEPTH;
    tile[k * (TILE + 1) + i] = inside ? FROM_FACTOR(matrix[(first + i) * stride + (depth + k) * depth_stride]) : 0.0f;
  }
}

LEVADA_KERNEL_OF(SIDE *SIDE)
void product(LEVADA_BUFFER(const factor, a), LEVADA_BUFFER(const factor, b), LEVADA_BUFFER(const result, bias),
             LEVADA_BUFFER(result, c)) {
  LEVADA_OPEN(const factor, a);
  LEVADA_OPEN(const factor, b);
  LEVADA_OPEN(const result, bias);
  LEVADA_OPEN(result, c);
  LEVADA_SHARED float a_tile[STEP * (TILE + 1)];
  LEVADA_SHARED float b_tile[STEP * (TILE + 1)];
  int across = (COLUMNS + TILE - 1) / TILE;
  int first_row = LEVADA_BLOCK / across * TILE, first_column = LEVADA_BLOCK % across * TILE;
  int y = LEVADA_THREAD / SIDE, x = LEVADA_THREAD % SIDE;

  float sums[EACH][EACH] = {{0.0f}};
  for (int depth = 0; depth < DEPTH; depth += STEP) {
    load_tile(a_tile, a, first_row, ROWS, A_ROW, depth, A_DEPTH);
    load_tile(b_tile, b, first_column, COLUMNS, B_COLUMN, depth, B_DEPTH);
    LEVADA_BARRIER();
    for (int k = 0; k < STEP; k++)
      for (int i = 0; i < EACH; i++)
        for (int j = 0; j < EACH; j++)
          sums[i][j] = fmaf(a_tile[k * (TILE + 1) + i * SIDE + y], b_tile[k * (TILE + 1) + j * SIDE + x], sums[i][j]);
    LEVADA_BARRIER();
  }

  for (int i = 0; i < EACH; i++)
    for (int j = 0; j < EACH; j++) {
      int row = first_row + i * SIDE + y, column = first_column + j * SIDE + x;
      if (row >= ROWS || column >= COLUMNS) continue;
      float value = BIAS ? sums[i][j] + FROM_RESULT(bias[column]) : sums[i][j];
      c[(levada_u64)row * C_ROW + column] = TO_RESULT(RELU && value < 0.0f ? 0.0f : value);
    }
}
