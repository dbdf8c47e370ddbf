// Convolutions as matrix products, whose matrix of patches, [pixels][depth], is read straight from the pictures. Every
// sum has a fixed order. Where the host defines FIXED_SHAPE, the compiler turns the divisions into products.

#ifdef FIXED_SHAPE
#define SHAPE(given) const conv_shape s = {FIXED_SHAPE}
#else
#define SHAPE(given) const conv_shape s = given
#endif

#define PITCH (CONV_SIDE + 4) // Keeps the rows of a tile on different banks.
#define TILE_FLOATS (CONV_SIDE * PITCH)
#define QUARTERS 4 // Each quarter of a block takes a quarter of each step along the sum.
#define WARPS (CONV_THREADS / 32)
#define LANE (LEVADA_THREAD % 32)
#define WARP (LEVADA_THREAD / 32)

typedef struct conv_matrix {
  LEVADA_GLOBAL const float *values;
  int rows, columns;
  bool patches;
  bool deep; // The sum runs down its rows, and not along them.
} conv_matrix;

LEVADA_FUNCTION int patch_place(conv_shape s, levada_u32 pixel, levada_u32 column) {
  levada_u32 row = pixel / s.across, run = s.kernel_width * s.channels;
  return ((row / s.down * s.height + row % s.down * s.stride) * s.width + pixel % s.across * s.stride) * s.channels +
         (column / run * s.width * s.channels + column % run);
}

// This thread's part of a tile: one column of four rows. What lies outside the matrix is read from its edge, so that no
// load waits for a branch.
LEVADA_FUNCTION float4 fetch(conv_shape s, conv_matrix m, int first, int step) {
  int top = (m.deep ? step : first) + 4 * WARP, column = min((m.deep ? first : step) + LANE, m.columns - 1);
  float four[4];
#pragma unroll
  for (int e = 0; e < 4; e++) {
    int row = min(top + e, m.rows - 1);
    four[e] = m.values[m.patches ? patch_place(s, row, column) : row * m.columns + column];
  }
  return LEVADA_FLOAT4(four[0], four[1], four[2], four[3]);
}

// A tile is kept with the sum running down it, and zeros past the `left` terms that the sum still has.
LEVADA_FUNCTION void stash(LEVADA_LOCAL float *tile, bool deep, float4 four, int left) {
  left -= deep ? 4 * WARP : LANE;
  four = LEVADA_FLOAT4(left > 0 ? four.x : 0.0f, left > deep ? four.y : 0.0f, left > 2 * deep ? four.z : 0.0f,
                       left > 3 * deep ? four.w : 0.0f);
  if (deep) {
    tile += 4 * WARP * PITCH + LANE;
    tile[0] = four.x, tile[PITCH] = four.y, tile[2 * PITCH] = four.z, tile[3 * PITCH] = four.w;
  } else {
    *LOCAL_FLOAT4(tile + LANE * PITCH + 4 * WARP) = four;
  }
}

LEVADA_FUNCTION float4 add_scaled(float4 sum, float a, float4 b) {
  return LEVADA_FLOAT4(fmaf(a, b.x, sum.x), fmaf(a, b.y, sum.y), fmaf(a, b.z, sum.z), fmaf(a, b.w, sum.w));
}

// One tile of one part of the product of `a`, which gives the rows, and `b`.
LEVADA_FUNCTION void multiply(conv_shape s, conv_launch launch, conv_matrix a, conv_matrix b,
                              LEVADA_GLOBAL const float *biases, LEVADA_GLOBAL float *result,
                              LEVADA_LOCAL float *shared) {
  int across = (launch.columns + CONV_SIDE - 1) / CONV_SIDE, tiles = (launch.rows + CONV_SIDE - 1) / CONV_SIDE * across;
  int part = LEVADA_BLOCK / tiles, first_row = LEVADA_BLOCK % tiles / across * CONV_SIDE;
  int first_column = LEVADA_BLOCK % across * CONV_SIDE, end = min((part + 1) * launch.share, launch.depth);
  int quarter = LEVADA_THREAD / 64, down = LEVADA_THREAD % 64 / 8 * 4, along = LEVADA_THREAD % 8 * 4;
  float4 sums[4] = {ZERO4, ZERO4, ZERO4, ZERO4};
  float4 next_a = fetch(s, a, first_row, part * launch.share), next_b = fetch(s, b, first_column, part * launch.share);
  for (int step = part * launch.share; step < end; step += CONV_SIDE) {
    stash(shared, a.deep, next_a, end - step);
    stash(shared + TILE_FLOATS, b.deep, next_b, end - step);
    LEVADA_BARRIER();
    next_a = fetch(s, a, first_row, step + CONV_SIDE), next_b = fetch(s, b, first_column, step + CONV_SIDE);
#pragma unroll
    for (int i = 0; i < CONV_SIDE / QUARTERS; i++) {
      LEVADA_LOCAL float *line = shared + (quarter * (CONV_SIDE / QUARTERS) + i) * PITCH;
      float4 left = *LOCAL_FLOAT4(line + down), right = *LOCAL_FLOAT4(line + TILE_FLOATS + along);
      sums[0] = add_scaled(sums[0], left.x, right), sums[1] = add_scaled(sums[1], left.y, right);
      sums[2] = add_scaled(sums[2], left.z, right), sums[3] = add_scaled(sums[3], left.w, right);
    }
    LEVADA_BARRIER();
  }
#pragma unroll
  for (int e = 0; e < 4; e++) *LOCAL_FLOAT4(shared + quarter * TILE_FLOATS + (down + e) * PITCH + along) = sums[e];
  LEVADA_BARRIER();
#pragma unroll
  for (int e = 0; e < 4; e++) {
    int row = first_row + 4 * WARP + e, column = first_column + LANE;
    LEVADA_LOCAL const float *own = shared + (4 * WARP + e) * PITCH + LANE;
    float sum = (own[0] + own[TILE_FLOATS]) + (own[2 * TILE_FLOATS] + own[3 * TILE_FLOATS]);
    if (row < launch.rows && column < launch.columns)
      result[(part * launch.rows + row) * launch.columns + column] =
          launch.activates ? activate(sum + biases[column], s.activation) : sum;
  }
}

// Every kernel takes the same parameters, and says what it means by the first two. All are launched early (common.cl).
#define CONV_KERNEL(name, first, second)                                                                               \
  LEVADA_KERNEL_OF(CONV_THREADS)                                                                                       \
  void name(LEVADA_BUFFER(float, first), LEVADA_BUFFER(float, second), LEVADA_BUFFER(const float, biases),             \
            LEVADA_BUFFER(float, result), conv_shape given, conv_launch launch)
#define CONV_OPEN(first, second)                                                                                       \
  LEVADA_OPEN(float, first);                                                                                           \
  LEVADA_OPEN(float, second);                                                                                          \
  LEVADA_OPEN(const float, biases);                                                                                    \
  LEVADA_OPEN(float, result);                                                                                          \
  JOIN();                                                                                                              \
  SHAPE(given)

CONV_KERNEL(conv_output, x, w) {
  CONV_OPEN(x, w);
  LEVADA_SHARED float shared[QUARTERS * TILE_FLOATS];
  conv_matrix a = {x, launch.rows, s.depth, true, false}, b = {w, s.filters, s.depth, false, false};
  multiply(s, launch, a, b, biases, result, shared);
}

CONV_KERNEL(conv_weights, y, x) {
  CONV_OPEN(y, x);
  LEVADA_SHARED float shared[QUARTERS * TILE_FLOATS];
  conv_matrix a = {y, launch.depth, s.filters, false, true}, b = {x, launch.depth, s.depth, true, true};
  multiply(s, launch, a, b, biases, result, shared);
}

// The gradient of the patches.
CONV_KERNEL(conv_patches, y, w) {
  CONV_OPEN(y, w);
  LEVADA_SHARED float shared[QUARTERS * TILE_FLOATS];
  conv_matrix a = {y, launch.rows, s.filters, false, false}, b = {w, s.filters, s.depth, false, true};
  multiply(s, launch, a, b, biases, result, shared);
}

// Adds up, for each of the input's `columns` floats, the patches that hold it.
CONV_KERNEL(conv_gather, patches, unused) {
  CONV_OPEN(patches, unused);
  levada_u32 i = LEVADA_BLOCK * CONV_THREADS + LEVADA_THREAD, pixel = i / s.channels;
  int x = pixel % s.width, y = pixel / s.width % s.height, sample = pixel / s.width / s.height;
  bool wanted = i < (levada_u32)launch.columns;
  float sum = 0.0f;
  for (int up = 0; up * s.stride < s.kernel_height; up++)
    for (int back = 0; back * s.stride < s.kernel_width; back++) {
      int row = y / s.stride - up, column = x / s.stride - back, line = y - row * s.stride,
          within = x - column * s.stride;
      if (wanted && row >= 0 && row < s.down && line < s.kernel_height && column >= 0 && column < s.across &&
          within < s.kernel_width)
        sum += patches[((sample * s.down + row) * s.across + column) * s.depth +
                       (line * s.kernel_width + within) * s.channels + i % s.channels];
    }
  if (wanted) result[i] = sum;
}

// The sum over the block's warps, for each lane.
LEVADA_FUNCTION float add_warps(float value, LEVADA_LOCAL float *shared) {
  shared[LEVADA_THREAD] = value;
  LEVADA_BARRIER();
  float sum = 0.0f;
#pragma unroll
  for (int warp = 0; warp < WARPS; warp++) sum += shared[warp * 32 + LANE];
  return sum;
}

// Adds up `depth` parts of `columns` floats.
CONV_KERNEL(conv_join, parts, unused) {
  CONV_OPEN(parts, unused);
  LEVADA_SHARED float shared[CONV_THREADS];
  int column = LEVADA_BLOCK * 32 + LANE;
  float sum = 0.0f;
#pragma unroll 8
  for (int part = WARP; part < launch.depth; part += WARPS)
    sum += column < launch.columns ? parts[part * launch.columns + column] : 0.0f;
  sum = add_warps(sum, shared);
  if (WARP == 0 && column < launch.columns)
    result[column] = launch.activates ? activate(sum + biases[column % s.filters], s.activation) : sum;
}

// Takes the output's gradient back through the activation. Each CONV_GATE_ROWS rows give a part of the biases'
// gradient.
CONV_KERNEL(conv_deactivate, gradient, y) {
  CONV_OPEN(gradient, y);
  LEVADA_SHARED float shared[CONV_THREADS];
  int across = (s.filters + 31) / 32, part = LEVADA_BLOCK / across, column = LEVADA_BLOCK % across * 32 + LANE;
  int first = part * CONV_GATE_ROWS + WARP, rows = column < s.filters ? launch.rows : 0;
  float own[CONV_GATE_ROWS / WARPS], sum = 0.0f;
#pragma unroll
  for (int e = 0; e < CONV_GATE_ROWS / WARPS; e++) {
    int row = first + e * WARPS, place = row * s.filters + column;
    own[e] = row < rows ? deactivate(gradient[place], y[place], s.activation) : 0.0f;
    sum += own[e];
  }
#pragma unroll
  for (int e = 0; e < CONV_GATE_ROWS / WARPS; e++)
    if (first + e * WARPS < rows) gradient[(first + e * WARPS) * s.filters + column] = own[e];
  sum = add_warps(sum, shared);
  if (WARP == 0 && column < s.filters) result[part * s.filters + column] = sum;
}
