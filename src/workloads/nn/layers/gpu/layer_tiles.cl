// Convolutions and products for CUDA's sm_80 and later, as a product of pixels by filters whose first operand is
// gathered on the way into shared memory. Channels come in fours, and every array is aligned to 16 bytes.
//
// A block makes TILE_ROWS by TILE_COLUMNS sums, STEP of the depth at a time, with STAGES - 1 steps in flight. Its warps
// are DOWN by ACROSS by DEEP. A small layer cannot fill the device with tiles alone, so a cluster of SPLIT blocks
// shares one tile's depth, and adds its parts in a fixed order. With TF32 the matrix units do the arithmetic.
#define THREADS (32 * DOWN * ACROSS * DEEP)
#define SLAB 16                           // Of the depth: what a warp takes at once.
#define QUADS (STEP / 4)                  // In a row of one step.
#define LOADERS (THREADS / QUADS)         // The rows that the block loads at once.
#define HIGH (TILE_ROWS / DOWN / 8)       // A thread's rows, 8 apart.
#define BROAD (TILE_COLUMNS / ACROSS / 8) // Its pairs of columns, 8 apart.
#define STAGE_QUADS ((TILE_ROWS + TILE_COLUMNS) * QUADS)
#define PITCH (TILE_COLUMNS + 8) // Of the sums in shared memory.
#define TILE_QUADS (TILE_ROWS * TILE_COLUMNS / 4)
#define FINISHED ((TILE_QUADS / SPLIT + THREADS - 1) / THREADS) // The quads that a thread writes.
#define THREAD threadIdx.x                                      // Unsigned, which makes its quotients shifts.

// A stage is [slab][row][4] quads, pixels before filters, shuffled so that no access meets a bank twice.
// Eight rows on is always 32 quads on.
LEVADA_FUNCTION unsigned place_of(unsigned row, unsigned quad) {
  return (quad / 4 * (TILE_ROWS + TILE_COLUMNS) + (row ^ (quad / 4 & 1))) * 4 + ((quad ^ (row >> 1)) & 3);
}

// Writes zeros, and reads nothing, unless `real`. `to` is an address in shared memory.
LEVADA_FUNCTION void fetch(unsigned to, const float *from, bool real) {
  asm volatile("{.reg .pred p; setp.eq.u32 p, %2, 0; cp.async.cg.shared.global [%0], [%1], 16, p;}" ::"r"(to),
               "l"(from), "r"((unsigned)real)
               : "memory");
}

LEVADA_FUNCTION void end_fetches(void) { asm volatile("cp.async.commit_group;" ::: "memory"); }

// A place along the depth.
struct tap {
  int i, j, channel;
};

LEVADA_FUNCTION tap tap_at(const gpu_window &w, int depth) {
  const int cell = depth / w.channels;
  return {cell / w.kernel_size[1], cell % w.kernel_size[1], depth % w.channels};
}

// A thread fetches one quad of every LOADERS-th row. Rows past the end repeat the last, and their sums are dropped.
struct loader {
  unsigned place; // Of its first quad in the first stage.
  corner corners[TILE_ROWS / LOADERS];
  const float *windows[TILE_ROWS / LOADERS], *filters[TILE_COLUMNS / LOADERS];
  tap next, stride; // For the pixels.
  int along, depth; // For the weights.
};

// `weights` starts at the tile's first filter, and `filters` are left from there.
LEVADA_FUNCTION void loader_init(loader &l, const gpu_sums &s, float4 *stages, const float *input, int first_row,
                                 const float *weights, int filters, int first_depth) {
  const gpu_window &w = s.window;
  const int row = THREAD / QUADS, quad = THREAD % QUADS;
  l.place = __cvta_generic_to_shared(stages + place_of(row, quad));
  l.along = first_depth + quad * 4;
  l.depth = w.kernel_size[0] * w.kernel_size[1] * w.channels;
  l.next = tap_at(w, l.along);
  l.stride = tap_at(w, STEP);
#pragma unroll
  for (int r = 0; r < TILE_ROWS / LOADERS; r++) {
    const corner c = l.corners[r] = corner_of(w, min(first_row + row + r * LOADERS, s.rows - 1));
    l.windows[r] = input + (((levada_i64)c.picture * w.size[0] + c.y) * w.size[1] + c.x) * s.pixel_step;
  }
#pragma unroll
  for (int r = 0; r < TILE_COLUMNS / LOADERS; r++)
    l.filters[r] = weights + min(row + r * LOADERS, filters - 1) * l.depth;
}

LEVADA_FUNCTION void fetch_pixels(loader &l, int stage, const gpu_sums &s) {
  const gpu_window &w = s.window;
  tap &t = l.next;
  const unsigned y = t.i * w.dilation[0], x = t.j * w.dilation[1], height = t.i < w.kernel_size[0] ? w.size[0] : 0;
  const unsigned offset = (y * w.size[1] + x) * s.pixel_step + t.channel;
#pragma unroll
  for (int r = 0; r < TILE_ROWS / LOADERS; r++)
    fetch(l.place + 16 * (stage * STAGE_QUADS + r * LOADERS * 4), l.windows[r] + offset,
          l.corners[r].y + y < height && l.corners[r].x + x < w.size[1]);
  t = {t.i + l.stride.i, t.j + l.stride.j, t.channel + l.stride.channel};
  if (t.channel >= w.channels) t = {t.i, t.j + 1, t.channel - w.channels};
  if (t.j >= w.kernel_size[1]) t = {t.i + 1, t.j - w.kernel_size[1], t.channel};
}

LEVADA_FUNCTION void fetch_weights(loader &l, int stage) {
#pragma unroll
  for (int r = 0; r < TILE_COLUMNS / LOADERS; r++)
    fetch(l.place + 16 * (stage * STAGE_QUADS + (TILE_ROWS + r * LOADERS) * 4), l.filters[r] + (unsigned)l.along,
          l.along < l.depth);
  l.along += STEP;
}

// Starts the weights of the next steps on their way from memory to the cache.
LEVADA_FUNCTION void warm_weights(const loader &l, int steps) {
  const int end = min(l.depth, l.along + steps * STEP);
#pragma unroll 1
  for (int at = l.along + THREAD % QUADS * 28; at < end; at += QUADS * 32)
#pragma unroll
    for (int r = 0; r < TILE_COLUMNS / LOADERS; r++) asm volatile("prefetch.global.L2 [%0];" ::"l"(l.filters[r] + at));
}

#if TF32
// The matrix units would drop the last bits, which shrinks every sum.
LEVADA_FUNCTION unsigned rounded(float x) {
  unsigned bits;
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
#endif
  return bits;
}

// Each eight threads of a warp name eight quads, and every thread gets one float of each eight, rounded.
LEVADA_FUNCTION uint4 spread_quads(const float4 *quad) {
  float4 x;
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=f"(x.x), "=f"(x.y), "=f"(x.z), "=f"(x.w)
               : "r"((unsigned)__cvta_generic_to_shared(quad))
               : "memory");
  return make_uint4(rounded(x.x), rounded(x.y), rounded(x.z), rounded(x.w));
}

// Sixteen rows by eight columns, over eight of the depth.
LEVADA_FUNCTION void multiply_eight(float2 &top, float2 &bottom, uint4 a, unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(top.x), "+f"(top.y), "+f"(bottom.x), "+f"(bottom.y)
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}

LEVADA_FUNCTION void add_slab(float2 (&sums)[HIGH][BROAD], const float4 *stage, int slab, int row, int filter) {
  const float4 *filters = stage + place_of(TILE_ROWS + filter + THREAD % 8, slab * 4 + THREAD % 32 / 8);
  uint4 a[2][HIGH / 2], b[BROAD];
#pragma unroll
  for (int j = 0; j < BROAD; j++) b[j] = spread_quads(filters + j * 32);
#pragma unroll
  for (int half = 0; half < 2; half++) {
    const float4 *pixels = stage + place_of(row + THREAD % 16, slab * 4 + half * 2 + THREAD % 32 / 16);
#pragma unroll
    for (int i = 0; i < HIGH / 2; i++) a[half][i] = spread_quads(pixels + i * 64);
  }
#pragma unroll
  for (int half = 0; half < 2; half++)
#pragma unroll
    for (int i = 0; i < HIGH / 2; i++)
#pragma unroll
      for (int j = 0; j < BROAD; j++)
        multiply_eight(sums[2 * i][j], sums[2 * i + 1][j], a[half][i], half ? b[j].z : b[j].x, half ? b[j].w : b[j].y);
}
#else
LEVADA_FUNCTION float add_dot(float sum, float4 a, float4 b) {
  return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

LEVADA_FUNCTION void add_slab(float2 (&sums)[HIGH][BROAD], const float4 *stage, int slab, int row, int filter) {
  row += THREAD % 32 / 4;
  filter += TILE_ROWS + THREAD % 4 * 2;
#pragma unroll 2
  for (int q = 0; q < 4; q++) {
    float4 a[HIGH];
#pragma unroll
    for (int i = 0; i < HIGH; i++) a[i] = (stage + place_of(row, slab * 4 + q))[i * 32];
#pragma unroll
    for (int j = 0; j < BROAD; j++) {
      const float4 left = (stage + place_of(filter, slab * 4 + q))[j * 32];
      const float4 right = (stage + place_of(filter + 1, slab * 4 + q))[j * 32];
#pragma unroll
      for (int i = 0; i < HIGH; i++)
        sums[i][j] = make_float2(add_dot(sums[i][j].x, a[i], left), add_dot(sums[i][j].y, a[i], right));
    }
  }
}
#endif

LEVADA_FUNCTION void meet(void) {
#if SPLIT > 1
  asm volatile("barrier.cluster.arrive;\n\tbarrier.cluster.wait;" ::: "memory");
#else
  LEVADA_BARRIER();
#endif
}

// The same place in the shared memory of one of the cluster's blocks.
LEVADA_FUNCTION float4 quad_of_part(const float *place, int part) {
#if SPLIT > 1
  asm("mapa.u64 %0, %0, %1;" : "+l"(place) : "r"(part));
#endif
  return *(const float4 *)place;
}

LEVADA_FUNCTION float4 plus(float4 a, float4 b) { return make_float4(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w); }

static __device__ __noinline__ float4 bend_slowly(gpu_curve curve, float4 x) {
  float *each = &x.x;
#pragma unroll 1
  for (int i = 0; i < 4; i++) each[i] = bend(curve, each[i]);
  return x;
}

// Only the commonest curves are inlined, to keep the kernel small.
LEVADA_FUNCTION float4 bend_quad(gpu_curve curve, float4 x) {
  if (curve.kind > NN_CURVE_CLIP) return bend_slowly(curve, x);
  const float endless = __int_as_float(0x7f800000), high = curve.kind == NN_CURVE_CLIP ? curve.b : endless;
  const float low = curve.kind == NN_CURVE_CLIP ? curve.a : curve.kind == NN_CURVE_RELU ? 0.0f : -endless;
  return make_float4(clip(x.x, low, high), clip(x.y, low, high), clip(x.z, low, high), clip(x.w, low, high));
}

// Adds up this block's share of the tile from the parts in shared memory, and writes it. The arrays start at the tile,
// and have `rows` and `filters` left from there. A thread's quads are all in the same columns.
LEVADA_FUNCTION void finish_tile(const float *parts, const gpu_sums &s, int rows, int filters, const float *biases,
                                 const float *addend, float *output) {
  const int first = LEVADA_BLOCK % SPLIT * (TILE_QUADS / SPLIT) + THREAD;
  const int filter = first % (TILE_COLUMNS / 4) * 4, row = first / (TILE_COLUMNS / 4),
            apart = THREADS * 4 / TILE_COLUMNS;
  if (filter >= filters || THREAD >= TILE_QUADS / SPLIT) rows = 0;
  const float4 zero = {}, bias = biases && rows > 0 ? *(const float4 *)(biases + filter) : zero;
  float4 more[FINISHED];
#pragma unroll
  for (int n = 0; n < FINISHED; n++) {
    const int r = row + n * apart;
    more[n] = addend && r < rows ? *(const float4 *)(addend + r * s.row_step + filter) : zero;
  }
  meet();
#pragma unroll
  for (int n = 0; n < FINISHED; n++) {
    const int r = row + n * apart;
    if (r >= rows) break;
    float4 sum = zero;
#pragma unroll
    for (int part = 0; part < SPLIT * DEEP; part++)
      sum = plus(sum, quad_of_part(parts + (part % DEEP * TILE_ROWS + r) * PITCH + filter, part / DEEP));
    sum = make_float4(s.scale * sum.x, s.scale * sum.y, s.scale * sum.z, s.scale * sum.w);
    *(float4 *)(output + r * s.row_step + filter) = bend_quad(s.curve, plus(plus(sum, bias), more[n]));
  }
#if SPLIT > 1
  // The others may still be reading this block's memory.
  asm volatile("barrier.cluster.arrive.relaxed;\n\tbarrier.cluster.wait;" ::: "memory");
#endif
}

#if SPLIT > 1
#define CLUSTERED __cluster_dims__(SPLIT, 1, 1)
#else
#define CLUSTERED
#endif

// The weights are [stack][columns][depth], and `s.panel_steps` counts their floats. If they are `settled`, no earlier
// kernel writes them, and they are fetched while that one runs.
LEVADA_KERNEL_OF(THREADS)
void CLUSTERED multiply_tiles(const float *input, const float *weights, const float *biases, const float *addend,
                              float *output, gpu_sums s, int settled) {
  constexpr int for_stages = STAGES * STAGE_QUADS, for_sums = DEEP * TILE_ROWS * PITCH / 4;
  LEVADA_SHARED float4 stages[for_stages > for_sums ? for_stages : for_sums];
  const int across = (s.columns + TILE_COLUMNS - 1) / TILE_COLUMNS, down = (s.rows + TILE_ROWS - 1) / TILE_ROWS;
  const int tile = LEVADA_BLOCK / SPLIT, part = LEVADA_BLOCK % SPLIT, matrix = tile / across / down;
  const int first_row = tile / across % down * TILE_ROWS, first_filter = tile % across * TILE_COLUMNS;
  const int depth = s.window.kernel_size[0] * s.window.kernel_size[1] * s.window.channels;
  const int all_steps = (depth + STEP - 1) / STEP, first = all_steps * part / SPLIT,
            end = all_steps * (part + 1) / SPLIT;
  const int outer = matrix / s.stack[1], inner = matrix % s.stack[1], filters = s.columns - first_filter;
  input += outer * s.input_steps[0] + inner * s.input_steps[1];
  weights += outer * s.panel_steps[0] + inner * s.panel_steps[1] + first_filter * depth;

  loader l;
  loader_init(l, s, stages, input, first_row, weights, filters, first * STEP);
  if (!settled) await_turn();
#pragma unroll
  for (int n = 0; n < STAGES - 1; n++)
    if (first + n < end) fetch_weights(l, n);
  if (first_row == 0) warm_weights(l, end - first - (STAGES - 1));
  await_turn();
#pragma unroll
  for (int n = 0; n < STAGES - 1; n++) {
    if (first + n < end) fetch_pixels(l, n, s);
    end_fetches();
  }

  const int warp = THREAD / 32, layer = warp / (DOWN * ACROSS);
  const int row = warp % DOWN * HIGH * 8, filter = warp / DOWN % ACROSS * BROAD * 8;
  float2 sums[HIGH][BROAD] = {};
  for (int step = first, now = 0, vacant = STAGES - 1; step < end; step++) {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    LEVADA_BARRIER();
    if (step + STAGES - 1 < end) {
      fetch_weights(l, vacant);
      fetch_pixels(l, vacant, s);
    }
    end_fetches();
#pragma unroll
    for (int slab = 0; slab < STEP / SLAB; slab += DEEP)
      add_slab(sums, stages + now * STAGE_QUADS, slab + layer, row, filter);
    vacant = now;
    now = now == STAGES - 1 ? 0 : now + 1;
  }

  LEVADA_BARRIER();
  float *parts = (float *)stages;
  float *mine = parts + (layer * TILE_ROWS + row + THREAD % 32 / 4) * PITCH + filter + THREAD % 4 * 2;
#pragma unroll
  for (int i = 0; i < HIGH; i++)
#pragma unroll
    for (int j = 0; j < BROAD; j++) *(float2 *)(mine + i * 8 * PITCH + j * 8) = sums[i][j];
  const int start = matrix * s.output_step + first_row * s.row_step + first_filter;
  finish_tile(parts, s, s.rows - first_row, filters, biases ? biases + matrix * s.bias_step + first_filter : biases,
              addend ? addend + start : addend, output + start);
}
