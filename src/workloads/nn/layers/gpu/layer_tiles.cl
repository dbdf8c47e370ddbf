// Convolutions and products for CUDA's sm_80 and later, as a product of pixels by filters whose first operand is
// gathered on the way into shared memory. Channels come in fours, and every array is aligned to 16 bytes.
//
// A block makes TILE_ROWS by TILE_COLUMNS sums, STEP of the depth at a time, with STAGES - 1 steps in flight. Its warps
// are DOWN by ACROSS by DEEP. A small layer cannot fill the device with tiles alone, so a cluster of SPLIT blocks shares
// one tile's depth, and adds its parts in a fixed order. With TF32 the matrix units do the arithmetic.
#define THREADS (32 * DOWN * ACROSS * DEEP)
#define SLAB 16                      // Of the depth: what a warp takes at once.
#define QUADS (STEP / 4)             // In a row of one step.
#define LOADERS (THREADS / QUADS)    // The rows that the block loads at once.
#define HIGH (TILE_ROWS / DOWN / 8)  // A thread's rows, 8 apart.
#define BROAD (TILE_COLUMNS / ACROSS / 8) // Its pairs of columns, 8 apart.
#define STAGE_QUADS ((TILE_ROWS + TILE_COLUMNS) * QUADS)
#define PITCH (TILE_COLUMNS + 8) // Of the sums in shared memory.
#define TILE_QUADS (TILE_ROWS * TILE_COLUMNS / 4)
#define FINISHED ((TILE_QUADS / SPLIT + THREADS - 1) / THREADS) // The quads that a thread writes.
#define UNROLLED _Pragma("unroll")

// A stage is [slab][row][4] quads, pixels before filters, shuffled so that no access meets a bank twice.
LEVADA_FUNCTION int place_of(int row, int quad) {
  return (quad / 4 * (TILE_ROWS + TILE_COLUMNS) + (row ^ (quad / 4 & 1))) * 4 + ((quad ^ (row >> 1)) & 3);
}

// Writes zeros, and reads nothing, unless `real`.
LEVADA_FUNCTION void fetch(float4 *to, const float *from, bool real) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"((unsigned)__cvta_generic_to_shared(to)), "l"(from),
               "r"(real ? 16 : 0)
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

// A thread fetches one quad of every LOADERS-th row.
struct loader {
  int row, quad;
  corner corners[TILE_ROWS / LOADERS]; // With the offset of the window's start for a picture.
  tap next, stride;
};

LEVADA_FUNCTION void loader_init(loader &l, const gpu_sums &s, int first_row, int first_depth) {
  const gpu_window &w = s.window;
  l.row = LEVADA_THREAD / QUADS;
  l.quad = LEVADA_THREAD % QUADS;
  l.next = tap_at(w, first_depth + l.quad * 4);
  l.stride = tap_at(w, STEP);
  UNROLLED for (int r = 0; r < TILE_ROWS / LOADERS; r++) {
    corner c = corner_of(w, min(first_row + l.row + r * LOADERS, s.rows - 1));
    c.picture = (((unsigned)c.picture * w.size[0] + c.y) * w.size[1] + c.x) * s.pixel_step;
    l.corners[r] = c;
  }
}

LEVADA_FUNCTION void fetch_pixels(float4 *stage, loader &l, const gpu_sums &s, const float *input) {
  const gpu_window &w = s.window;
  tap &t = l.next;
  const int y = t.i * w.dilation[0], x = t.j * w.dilation[1];
  const unsigned offset = ((unsigned)y * w.size[1] + x) * s.pixel_step + t.channel;
  UNROLLED for (int r = 0; r < TILE_ROWS / LOADERS; r++) {
    const corner c = l.corners[r];
    bool real = t.i < w.kernel_size[0] && (unsigned)(c.y + y) < w.size[0] && (unsigned)(c.x + x) < w.size[1];
    fetch(stage + place_of(l.row + r * LOADERS, l.quad), input + (real ? c.picture + offset : 0), real);
  }
  t = {t.i + l.stride.i, t.j + l.stride.j, t.channel + l.stride.channel};
  if (t.channel >= w.channels) t = {t.i, t.j + 1, t.channel - w.channels};
  if (t.j >= w.kernel_size[1]) t = {t.i + 1, t.j - w.kernel_size[1], t.channel};
}

// `weights` starts at the tile's first filter, and `filters` are left from there.
LEVADA_FUNCTION void fetch_weights(float4 *stage, const loader &l, const float *weights, int filters, int depth,
                                   int step) {
  const int at = step * STEP + l.quad * 4;
  UNROLLED for (int r = 0; r < TILE_COLUMNS / LOADERS; r++) {
    const int filter = l.row + r * LOADERS;
    const bool real = filter < filters && at < depth;
    fetch(stage + place_of(TILE_ROWS + filter, l.quad), weights + (real ? filter * depth + at : 0), real);
  }
}

// Starts a part of each filter on its way from memory to the cache.
LEVADA_FUNCTION void warm_weights(const float *weights, int filters, int depth, int first, int end) {
  for (int filter = LEVADA_THREAD / 8; filter < min(filters, TILE_COLUMNS); filter += THREADS / 8)
    for (int at = first + LEVADA_THREAD % 8 * 32; at < min(end, depth); at += 8 * 32)
      asm volatile("prefetch.global.L2 [%0];" ::"l"(weights + filter * depth + at));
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

LEVADA_FUNCTION void multiply_eight(float2 &top, float2 &bottom, float a0, float a1, float a2, float a3, float b0,
                                    float b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(top.x), "+f"(top.y), "+f"(bottom.x), "+f"(bottom.y)
      : "r"(rounded(a0)), "r"(rounded(a1)), "r"(rounded(a2)), "r"(rounded(a3)), "r"(rounded(b0)), "r"(rounded(b1)));
}

// A thread gives the units four neighbours along the depth, in place of the scattered ones that they expect. It does
// so for both operands, and so the sums are the same.
LEVADA_FUNCTION void add_slab(float2 (&sums)[HIGH][BROAD], const float4 *stage, int slab, int row, int filter) {
  const int group = LEVADA_THREAD % 32 / 4, quad = slab * 4 + LEVADA_THREAD % 4;
  float4 a[HIGH], b[BROAD];
  UNROLLED for (int i = 0; i < HIGH; i++) a[i] = stage[place_of(row + group, quad) + i * 32];
  UNROLLED for (int j = 0; j < BROAD; j++) b[j] = stage[place_of(TILE_ROWS + filter + group, quad) + j * 32];
  UNROLLED for (int i = 0; i < HIGH; i += 2) UNROLLED for (int j = 0; j < BROAD; j++)
      multiply_eight(sums[i][j], sums[i + 1][j], a[i].x, a[i + 1].x, a[i].y, a[i + 1].y, b[j].x, b[j].y);
  UNROLLED for (int i = 0; i < HIGH; i += 2) UNROLLED for (int j = 0; j < BROAD; j++)
      multiply_eight(sums[i][j], sums[i + 1][j], a[i].z, a[i + 1].z, a[i].w, a[i + 1].w, b[j].z, b[j].w);
}
#else
LEVADA_FUNCTION float add_dot(float sum, float4 a, float4 b) {
  return fmaf(a.w, b.w, fmaf(a.z, b.z, fmaf(a.y, b.y, fmaf(a.x, b.x, sum))));
}

LEVADA_FUNCTION void add_slab(float2 (&sums)[HIGH][BROAD], const float4 *stage, int slab, int row, int filter) {
  row += LEVADA_THREAD % 32 / 4;
  filter += TILE_ROWS + LEVADA_THREAD % 4 * 2;
  UNROLLED for (int q = 0; q < 4; q++) {
    float4 a[HIGH];
    UNROLLED for (int i = 0; i < HIGH; i++) a[i] = stage[place_of(row, slab * 4 + q) + i * 32];
    UNROLLED for (int j = 0; j < BROAD; j++) {
      const float4 left = stage[place_of(filter, slab * 4 + q) + j * 32];
      const float4 right = stage[place_of(filter + 1, slab * 4 + q) + j * 32];
      UNROLLED for (int i = 0; i < HIGH; i++)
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
  const int first = LEVADA_BLOCK % SPLIT * (TILE_QUADS / SPLIT) + LEVADA_THREAD;
  const int filter = first % (TILE_COLUMNS / 4) * 4, row = first / (TILE_COLUMNS / 4), apart = THREADS * 4 / TILE_COLUMNS;
  if (filter >= filters || LEVADA_THREAD >= TILE_QUADS / SPLIT) rows = 0;
  const float4 zero = {}, bias = biases && rows > 0 ? *(const float4 *)(biases + filter) : zero;
  float4 more[FINISHED];
  UNROLLED for (int n = 0; n < FINISHED; n++) {
    const int r = row + n * apart;
    more[n] = addend && r < rows ? *(const float4 *)(addend + r * s.row_step + filter) : zero;
  }
  meet();
  UNROLLED for (int n = 0; n < FINISHED; n++) {
    const int r = row + n * apart;
    if (r >= rows) break;
    float4 sum = zero;
    UNROLLED for (int part = 0; part < SPLIT * DEEP; part++)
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
  const int all_steps = (depth + STEP - 1) / STEP, first = all_steps * part / SPLIT, end = all_steps * (part + 1) / SPLIT;
  const int outer = matrix / s.stack[1], inner = matrix % s.stack[1], filters = s.columns - first_filter;
  input += outer * s.input_steps[0] + inner * s.input_steps[1];
  weights += outer * s.panel_steps[0] + inner * s.panel_steps[1] + first_filter * depth;

  loader l;
  loader_init(l, s, first_row, first * STEP);
  if (!settled) await_turn();
  UNROLLED for (int n = 0; n < STAGES - 1; n++)
    if (first + n < end) fetch_weights(stages + n * STAGE_QUADS, l, weights, filters, depth, first + n);
  if (first_row == 0) warm_weights(weights, filters, depth, (first + STAGES - 1) * STEP, end * STEP);
  await_turn();
  UNROLLED for (int n = 0; n < STAGES - 1; n++) {
    if (first + n < end) fetch_pixels(stages + n * STAGE_QUADS, l, s, input);
    end_fetches();
  }

  const int warp = LEVADA_THREAD / 32, layer = warp / (DOWN * ACROSS);
  const int row = warp % DOWN * HIGH * 8, filter = warp / DOWN % ACROSS * BROAD * 8;
  float2 sums[HIGH][BROAD] = {};
  for (int step = first, now = 0, vacant = STAGES - 1; step < end; step++) {
    asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    LEVADA_BARRIER();
    if (step + STAGES - 1 < end) {
      fetch_weights(stages + vacant * STAGE_QUADS, l, weights, filters, depth, step + STAGES - 1);
      fetch_pixels(stages + vacant * STAGE_QUADS, l, s, input);
    }
    end_fetches();
    UNROLLED for (int slab = 0; slab < STEP / SLAB; slab += DEEP)
      add_slab(sums, stages + now * STAGE_QUADS, slab + layer, row, filter);
    vacant = now;
    now = now == STAGES - 1 ? 0 : now + 1;
  }

  LEVADA_BARRIER();
  float *parts = (float *)stages;
  float *mine = parts + (layer * TILE_ROWS + row + LEVADA_THREAD % 32 / 4) * PITCH + filter + LEVADA_THREAD % 4 * 2;
  UNROLLED for (int i = 0; i < HIGH; i++)
    UNROLLED for (int j = 0; j < BROAD; j++) *(float2 *)(mine + i * 8 * PITCH + j * 8) = sums[i][j];
  const int start = matrix * s.output_step + first_row * s.row_step + first_filter;
  finish_tile(parts, s, s.rows - first_row, filters, biases ? biases + matrix * s.bias_step + first_filter : biases,
              addend ? addend + start : addend, output + start);
}
