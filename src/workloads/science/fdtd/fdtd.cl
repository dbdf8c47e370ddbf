// A step reads one copy of the fields and writes the other. E and H are each [3][nx][ny][pitch], with `size` floats to
// a component, which is less than 2^32. The pitch is a multiple of 4, and the coefficient is 0 in the padding.
//
// The absorbing layers only add terms to the updates, so the sweep knows nothing of them: fdtd_absorb adds H's before
// it, and E's after it.

typedef struct fdtd_tap {
  levada_u64 cell;
  int component;
  float amplitude;
} fdtd_tap;

#define QUAD(array, at) (*(LEVADA_GLOBAL const float4 *)((array) + (at)))
#define PUT(array, at, value) (*(LEVADA_GLOBAL float4 *)((array) + (at)) = (value))

// `old` plus `factor` times a component of the curl, which is the difference of two differences.
LEVADA_FUNCTION float curled(float old, float factor, float a, float b, float c, float d) {
  return fmaf(factor, (a - b) - (c - d), old);
}

LEVADA_FUNCTION float4 new_h(float4 old, float factor, float4 a, float4 b, float4 c, float4 d) {
  return LEVADA_FLOAT4(curled(old.x, factor, a.x, b.x, c.x, d.x), curled(old.y, factor, a.y, b.y, c.y, d.y),
                       curled(old.z, factor, a.z, b.z, c.z, d.z), curled(old.w, factor, a.w, b.w, c.w, d.w));
}

// A wall holds the whole quad at 0, or only its first cell.
LEVADA_FUNCTION float4 new_e(float4 old, float4 factor, float loss, float4 a, float4 b, float4 c, float4 d, bool held,
                             bool first_held) {
#define NEW_E(f) fmaf(factor.f, fmaf(-loss, old.f, (a.f - b.f) - (c.f - d.f)), old.f)
  return LEVADA_FLOAT4(held || first_held ? 0.0f : NEW_E(x), held ? 0.0f : NEW_E(y), held ? 0.0f : NEW_E(z),
                       held ? 0.0f : NEW_E(w));
}

// The cells one further along z. The row has `left` cells from this quad on, and `beyond` follows the quad or the row.
LEVADA_FUNCTION float4 ahead(float4 quad, float beyond, int left) {
  return LEVADA_FLOAT4(left == 1 ? beyond : quad.y, left == 2 ? beyond : quad.z, left == 3 ? beyond : quad.w, beyond);
}

LEVADA_FUNCTION float4 behind(float4 quad, float before) { return LEVADA_FLOAT4(before, quad.x, quad.y, quad.z); }

#ifdef LEVADA_CUDA
#define SWEEP_KERNEL extern "C" __global__ __launch_bounds__(THREADS, RESIDENT_BLOCKS)
#else
#define SWEEP_KERNEL LEVADA_KERNEL_OF(THREADS)
#endif

// A thread owns four cells along z, and marches through `march` planes along x with what it needs of the last plane in
// registers. A block is `width` threads along z. E needs the new H of the cells before it along y and z too. The thread
// works those out again, from loads that its neighbours bring into the cache, so there is no barrier and all the loads
// of a plane are in flight together. Names end in _s and _n for the rows before and after, and _w and _e for the cells.
SWEEP_KERNEL void fdtd_sweep(LEVADA_BUFFER(float, e_out), LEVADA_BUFFER(float, h_out), LEVADA_BUFFER(float, e_in),
                             LEVADA_BUFFER(float, h_in), LEVADA_BUFFER(float, coefficient), levada_u64 size, int nx,
                             int ny, int nz, int pitch, int width, int march, int walls, float courant, float loss) {
  LEVADA_OPEN(float, e_out);
  LEVADA_OPEN(float, h_out);
  LEVADA_OPEN(float, e_in);
  LEVADA_OPEN(float, h_in);
  LEVADA_OPEN(float, coefficient);
  int height = THREADS / width, across = (pitch / 4 + width - 1) / width, down = (ny + height - 1) / height;
  int k = (LEVADA_BLOCK % across * width + LEVADA_THREAD % width) * 4, left = nz - k;
  int j = LEVADA_BLOCK / across % down * height + LEVADA_THREAD / width, first = LEVADA_BLOCK / across / down * march;
  if (left <= 0 || j >= ny) return;
  int end = first + march < nx ? first + march : nx;
  LEVADA_GLOBAL const float *ex = e_in, *ey = ex + size, *ez = ey + size, *hx = h_in, *hy = hx + size, *hz = hy + size;
  // Steps to the neighbours, modulo 2^32.
  levada_u32 plane = (levada_u32)ny * pitch, own = (levada_u32)j * pitch + k;
  levada_u32 south = j ? 0U - pitch : plane - pitch, north = j + 1 < ny ? pitch : pitch - plane;
  levada_u32 west = k ? 0U - 1 : nz - 1, east = left > 4 ? 4 : 0U - k;
  bool wall_y = (walls & 2) && j == 0, wall_z = (walls & 4) && k == 0;

  levada_u32 at = first * plane + own, back = ((first ? first : nx) - 1) * plane + own;
  float4 ey_c = QUAD(ey, at), ez_c = QUAD(ez, at), ey_s = QUAD(ey, at + south), ex_back = QUAD(ex, back);
  float ez_w = ez[at + west];
  float4 hy_back =
      new_h(QUAD(hy, back), -courant, ahead(ex_back, ex[back + east], left), ex_back, ez_c, QUAD(ez, back));
  float4 hz_back = new_h(QUAD(hz, back), -courant, ey_c, QUAD(ey, back), QUAD(ex, back + north), ex_back);
#pragma unroll 1
  for (int i = first; i < end; i++) {
    levada_u32 next = i + 1 < nx ? at + plane : own, s = at + south, w = at + west;
    float4 ex_c = QUAD(ex, at), ey_next = QUAD(ey, next), ez_next = QUAD(ez, next), factor = QUAD(coefficient, at);
    float4 hx_c = QUAD(hx, at), hy_c = QUAD(hy, at), hz_c = QUAD(hz, at);
    float4 ex_n = QUAD(ex, at + north), ez_n = QUAD(ez, at + north);
    float4 hx_s = QUAD(hx, s), hz_s = QUAD(hz, s), ex_s = QUAD(ex, s), ez_s = QUAD(ez, s);
    float4 ey_s_next = QUAD(ey, next + south);
    float ex_e = ex[at + east], ey_e = ey[at + east], ey_se = ey[s + east];
    float hx_w = hx[w], hy_w = hy[w], ex_w = ex[w], ey_w = ey[w], ez_nw = ez[w + north], ez_w_next = ez[next + west];

    hx_c = new_h(hx_c, -courant, ez_n, ez_c, ahead(ey_c, ey_e, left), ey_c);
    hy_c = new_h(hy_c, -courant, ahead(ex_c, ex_e, left), ex_c, ez_next, ez_c);
    hz_c = new_h(hz_c, -courant, ey_next, ey_c, ex_n, ex_c);
    hx_s = new_h(hx_s, -courant, ez_c, ez_s, ahead(ey_s, ey_se, left), ey_s);
    hz_s = new_h(hz_s, -courant, ey_s_next, ey_s, ex_c, ex_s);
    hx_w = curled(hx_w, -courant, ez_nw, ez_w, ey_c.x, ey_w);
    hy_w = curled(hy_w, -courant, ex_c.x, ex_w, ez_w_next, ez_w);
    bool wall_x = (walls & 1) && i == 0;
    ex_c = new_e(ex_c, factor, loss, hz_c, hz_s, hy_c, behind(hy_c, hy_w), wall_y, wall_z);
    ey_c = new_e(ey_c, factor, loss, hx_c, behind(hx_c, hx_w), hz_c, hz_back, wall_x, wall_z);
    ez_c = new_e(ez_c, factor, loss, hy_c, hy_back, hx_c, hx_s, wall_x || wall_y, false);
    PUT(e_out, at, ex_c), PUT(e_out + size, at, ey_c), PUT(e_out + 2 * size, at, ez_c);
    PUT(h_out, at, hx_c), PUT(h_out + size, at, hy_c), PUT(h_out + 2 * size, at, hz_c);
    ey_c = ey_next, ez_c = ez_next, ey_s = ey_s_next, ez_w = ez_w_next, hy_back = hy_c, hz_back = hz_c, at = next;
  }
}

// Updates psi in both slabs of an axis, and adds its terms to `field`, which is E if `electric`. The slabs are
// [rows][columns][length] together, `count` cells in all, and `damping` is [2 thickness][decay, gain]. A wall needs no
// care: the gain is 0 in the axis's own, and the others hold the differenced component at 0.
LEVADA_KERNEL void fdtd_absorb(LEVADA_BUFFER(float, field), LEVADA_BUFFER(float, other), LEVADA_BUFFER(float, psi),
                               LEVADA_BUFFER(float, damping), LEVADA_BUFFER(float, coefficient), levada_u64 size,
                               levada_u32 count, levada_u32 columns, levada_u32 length, levada_u32 ny, levada_u32 pitch,
                               int axis, levada_u32 cells, levada_u32 thickness, int electric, float courant) {
  LEVADA_OPEN(float, field);
  LEVADA_OPEN(float, other);
  LEVADA_OPEN(float, psi);
  LEVADA_OPEN(float, damping);
  LEVADA_OPEN(float, coefficient);
  levada_u32 own = (levada_u32)LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD;
  if (own >= count) return;
  levada_u32 k = own % length, j = own / length % columns, i = own / length / columns;
  levada_u32 depth = axis == 0 ? i : axis == 1 ? j : k, stride = axis == 0 ? ny * pitch : axis == 1 ? pitch : 1;
  levada_u32 skipped = depth < thickness ? 0 : cells - 2 * thickness, at = (i * ny + j) * pitch + k + skipped * stride;
  levada_u32 beside =
      electric ? (depth ? at - stride : at) : (depth + 1 < 2 * thickness ? at + stride : at - (cells - 1) * stride);
  levada_u64 b = (axis + 1) % 3 * size, c = (axis + 2) % 3 * size, second = (levada_u64)count + own;
  float decay = damping[2 * depth], gain = damping[2 * depth + 1], factor = electric ? coefficient[at] : courant;
  float field_b = field[b + at], field_c = field[c + at];
  float psi_b = fmaf(decay, psi[own], gain * (other[c + beside] - other[c + at]));
  float psi_c = fmaf(decay, psi[second], gain * (other[b + beside] - other[b + at]));
  psi[own] = psi_b;
  psi[second] = psi_c;
  field[b + at] = fmaf(factor, psi_b, field_b);
  field[c + at] = fmaf(-factor, psi_c, field_c);
}

LEVADA_KERNEL void fdtd_drive(LEVADA_BUFFER(float, e), LEVADA_BUFFER(float, coefficient), LEVADA_BUFFER(fdtd_tap, taps),
                              levada_u64 size, levada_u64 count, float value) {
  LEVADA_OPEN(float, e);
  LEVADA_OPEN(float, coefficient);
  LEVADA_OPEN(fdtd_tap, taps);
  LEVADA_FOR_EACH (i, count) {
    e[taps[i].component * size + taps[i].cell] -= coefficient[taps[i].cell] * taps[i].amplitude * value;
  }
}

LEVADA_KERNEL void fdtd_probe(LEVADA_BUFFER(float, row), LEVADA_BUFFER(float, e), LEVADA_BUFFER(float, h),
                              LEVADA_BUFFER(fdtd_tap, taps), levada_u64 size, levada_u64 count) {
  LEVADA_OPEN(float, row);
  LEVADA_OPEN(float, e);
  LEVADA_OPEN(float, h);
  LEVADA_OPEN(fdtd_tap, taps);
  LEVADA_FOR_EACH (i, count) {
    row[i] = (taps[i].component < 3 ? e : h)[taps[i].component % 3 * size + taps[i].cell] * taps[i].amplitude;
  }
}

LEVADA_KERNEL void fdtd_clear(LEVADA_BUFFER(float4, quads), levada_u64 count) {
  LEVADA_OPEN(float4, quads);
  LEVADA_FOR_EACH (i, count) {
    quads[i] = LEVADA_FLOAT4(0.0f, 0.0f, 0.0f, 0.0f);
  }
}

// Makes the coefficients, and gives each block's least permittivity. `places` is the input's offset for each index
// along x, then y, then z.
LEVADA_KERNEL_OF(THREADS)
void fdtd_stretch(LEVADA_BUFFER(float, coefficient), LEVADA_BUFFER(float, least), LEVADA_BUFFER(float, permittivity),
                  LEVADA_BUFFER(levada_u32, places), levada_u32 nx, levada_u32 ny, levada_u32 nz, levada_u32 pitch,
                  float courant, float half_loss) {
  LEVADA_OPEN(float, coefficient);
  LEVADA_OPEN(float, least);
  LEVADA_OPEN(float, permittivity);
  LEVADA_OPEN(levada_u32, places);
  LEVADA_SHARED float lowest[THREADS];
  float low = permittivity[0];
  LEVADA_FOR_EACH (cell, (levada_u64)nx * ny * nz) {
    levada_u32 row = (levada_u32)cell / nz, k = (levada_u32)cell % nz;
    float value = permittivity[places[row / ny] + places[nx + row % ny] + places[nx + ny + k]];
    coefficient[row * pitch + k] = courant / (value + half_loss);
    low = fminf(low, value);
  }
  lowest[LEVADA_THREAD] = low;
  LEVADA_BARRIER();
  if (LEVADA_THREAD) return;
  for (int i = 1; i < THREADS; i++) low = fminf(low, lowest[i]);
  least[LEVADA_BLOCK] = low;
}

// Writes one component in the user's order, [count / (ny nz)][ny][nz], given the strides of those axes in `field`.
LEVADA_KERNEL void fdtd_gather(LEVADA_BUFFER(float, out), LEVADA_BUFFER(float, field), levada_u32 count, levada_u32 ny,
                               levada_u32 nz, levada_u32 stride_x, levada_u32 stride_y, levada_u32 stride_z,
                               float unit) {
  LEVADA_OPEN(float, out);
  LEVADA_OPEN(float, field);
  LEVADA_FOR_EACH (cell, count) {
    levada_u32 row = (levada_u32)cell / nz, k = (levada_u32)cell % nz;
    out[cell] = field[row / ny * stride_x + row % ny * stride_y + k * stride_z] * unit;
  }
}
