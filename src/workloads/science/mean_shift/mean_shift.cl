// A block follows one object. The colours of its target are numbered from 1, in "slots", and all others share slot 0.
// The pixels about its window are turned into slots once for each frame, so the frames are read little more than once.
//
// Before this come THREADS and mean_shift_rules.cl.

#define ROOM 7168 // Words of shared memory for copies of the histogram.
#define BATCH 8

typedef struct shift_video {
  int width, height, channels, bins;
} shift_video;

// With a null `slots`, a cell's slot is one more than itself. A thread reads a batch of pixels before it writes any, so
// that it waits for the memory once.
LEVADA_FUNCTION void bin_patch(shift_video video, LEVADA_GLOBAL const levada_u8 *frame, shift_patch patch,
                               LEVADA_GLOBAL const levada_u16 *slots, LEVADA_GLOBAL levada_u16 *binned) {
  levada_u32 columns = patch.columns, count = columns * patch.rows;
  // A grey pixel is read three times, and the last two count for nothing.
  int next = video.channels == 3, more_bins = next ? video.bins : 1;
  for (levada_u32 first = LEVADA_THREAD; first < count; first += BATCH * THREADS) {
    int found[BATCH];
#pragma unroll
    for (int b = 0; b < BATCH; b++) {
      levada_u32 i = min(first + b * THREADS, count - 1);
      levada_u64 place = (levada_u64)(patch.top + i / columns) * video.width + patch.left + i % columns;
      LEVADA_GLOBAL const levada_u8 *pixel = frame + place * video.channels;
      found[b] = (shift_bin(pixel[0], video.bins) * more_bins + shift_bin(pixel[next], more_bins)) * more_bins +
                 shift_bin(pixel[2 * next], more_bins);
    }
#pragma unroll
    for (int b = 0; b < BATCH; b++) found[b] = slots ? slots[found[b]] : found[b] + 1;
#pragma unroll
    for (int b = 0; b < BATCH; b++)
      if (first + b * THREADS < count) binned[first + b * THREADS] = (levada_u16)found[b];
  }
}

// How many copies of the histogram to keep: a power of two. With atomics, a few ease the contention. Without, each
// thread that counts needs its own.
LEVADA_FUNCTION int copies_for(int stride) {
#ifdef LEVADA_ATOMICS
  int copies = 4;
#else
  int copies = THREADS;
#endif
  while (copies * stride > ROOM) copies /= 2;
  return copies;
}

LEVADA_FUNCTION void count_window(shift_box box, shift_patch patch, LEVADA_GLOBAL const levada_u16 *binned,
                                  LEVADA_LOCAL levada_u32 *counts, int stride, int copies) {
#ifdef LEVADA_ATOMICS
  int counters = THREADS;
#else
  int counters = copies;
#endif
  int across = counters < 16 ? counters : 16, down = counters / across;
  int right = LEVADA_THREAD < counters ? shift_end(box.x) : 0, bottom = shift_end(box.y);
  counts += (LEVADA_THREAD & (copies - 1)) * stride;
  for (int x = shift_first(box.x) + LEVADA_THREAD % across; x < right; x += across) {
    int square = shift_square(box.x, x);
#pragma unroll 4
    for (int y = shift_first(box.y) + LEVADA_THREAD / across; y < bottom; y += down) {
      int slot = binned[(y - patch.top) * patch.columns + x - patch.left];
      levada_u32 kernel_weight = shift_kernel(square + shift_square(box.y, y));
#ifdef LEVADA_ATOMICS
      if (slot && kernel_weight) levada_atomic_add(counts + slot, kernel_weight);
#else
      counts[slot] += kernel_weight;
#endif
    }
  }
}

LEVADA_FUNCTION levada_u32 merged_count(LEVADA_LOCAL const levada_u32 *counts, int slot, int stride, int copies) {
  levada_u32 count = 0;
  for (int copy = 0; copy < copies; copy++) count += counts[copy * stride + slot];
  return count;
}

// The floor of 1024 sqrt(first / now). Precise arithmetic mends what float32 has rounded.
LEVADA_FUNCTION levada_u32 colour_weight(levada_u32 first, levada_u32 now) {
  if (!now) return 0;
#if defined(LEVADA_FAST_MATH) && defined(LEVADA_CUDA)
  return (levada_u32)(1024.0f * rsqrtf(__fdividef((float)now, (float)first)));
#elif defined(LEVADA_FAST_MATH)
  return (levada_u32)(1024.0f * native_rsqrt(native_divide((float)now, (float)first)));
#else
  levada_u64 weight = (levada_u32)(1024.0f * sqrtf((float)first / (float)now)), bound = (levada_u64)first << 20;
  while (weight * weight * now > bound) weight--;
  while ((weight + 1) * (weight + 1) * now <= bound) weight++;
  return (levada_u32)weight;
#endif
}

// The caller's share of the window.
LEVADA_FUNCTION shift_moments sum_window(shift_box box, shift_patch patch, LEVADA_GLOBAL const levada_u16 *binned,
                                         LEVADA_LOCAL const levada_u32 *weights) {
  shift_moments moments = {0, 0, 0};
  int right = shift_end(box.x), bottom = shift_end(box.y);
  for (int x = shift_first(box.x) + LEVADA_THREAD % 16; x < right; x += 16) {
    int square = shift_square(box.x, x);
    levada_i64 total = 0;
#pragma unroll 4
    for (int y = shift_first(box.y) + LEVADA_THREAD / 16; y < bottom; y += THREADS / 16) {
      int weight = (int)weights[binned[(y - patch.top) * patch.columns + x - patch.left]];
      if (!shift_kernel(square + shift_square(box.y, y))) weight = 0;
      total += weight;
      moments.y += (levada_i64)weight * shift_offset(box.y, y);
    }
    moments.total += total;
    moments.x += total * shift_offset(box.x, x);
  }
  return moments;
}

// For a sum under 2^56, in two parts that each fit a word.
LEVADA_FUNCTION levada_i64 warp_sum_wide(levada_i64 value, LEVADA_LOCAL levada_u32 *scratch) {
  levada_u32 low = levada_warp_sum_u32((levada_u32)value & 0x3ffffffU, scratch);
  int high = (int)levada_warp_sum_u32((levada_u32)(value >> 26), scratch);
  return (levada_i64)high * 0x4000000 + low;
}

// A barrier must come between one call and the next.
LEVADA_FUNCTION shift_moments block_moments(shift_moments own, LEVADA_LOCAL shift_moments *warps,
                                            LEVADA_LOCAL levada_u32 *scratch) {
  own.total = warp_sum_wide(own.total, scratch);
  own.x = warp_sum_wide(own.x, scratch);
  own.y = warp_sum_wide(own.y, scratch);
  if (LEVADA_LANE == 0) warps[LEVADA_THREAD / LEVADA_WARP] = own;
  LEVADA_BARRIER();
  shift_moments all = {0, 0, 0};
  for (int warp = 0; warp < THREADS / LEVADA_WARP; warp++) {
    all.total += warps[warp].total;
    all.x += warps[warp].x;
    all.y += warps[warp].y;
  }
  return all;
}

// `slots` is [objects][cells]. `targets` is [objects][cells + 1]: the number of colours, and then each slot's count.
// An object's patch is at its place in `patches`.
LEVADA_KERNEL_OF(THREADS)
void shift_learn(LEVADA_BUFFER(const levada_u8, frames), LEVADA_BUFFER(float, out), LEVADA_BUFFER(shift_box, boxes),
                 LEVADA_BUFFER(const levada_u64, places), LEVADA_BUFFER(levada_u16, patches),
                 LEVADA_BUFFER(levada_u16, slots), LEVADA_BUFFER(levada_u32, targets), int width, int height,
                 int channels, int bins, int cells, LEVADA_BUFFER(const shift_box, first_boxes)) {
  LEVADA_OPEN(const levada_u8, frames);
  LEVADA_OPEN(float, out);
  LEVADA_OPEN(shift_box, boxes);
  LEVADA_OPEN(const levada_u64, places);
  LEVADA_OPEN(levada_u16, patches);
  LEVADA_OPEN(levada_u16, slots);
  LEVADA_OPEN(levada_u32, targets);
  LEVADA_OPEN(const shift_box, first_boxes);
  LEVADA_SHARED levada_u32 counts[ROOM];
  LEVADA_SHARED levada_u32 scratch[THREADS];
  levada_u64 object = LEVADA_BLOCK;
  patches += places[object];
  slots += object * cells;
  targets += object * (cells + 1);
  shift_video video = {width, height, channels, bins};
  shift_box box = first_boxes[object];
  shift_patch patch = shift_patch_about(box, width, height);
  int stride = (cells + 1) | 1, copies = copies_for(stride);
  bin_patch(video, frames, patch, 0, patches);
  for (int i = LEVADA_THREAD; i < copies * stride; i += THREADS) counts[i] = 0;
  LEVADA_BARRIER();
  count_window(box, patch, patches, counts, stride, copies);
  LEVADA_BARRIER();

  levada_u32 own = 0, colours;
  for (int cell = LEVADA_THREAD; cell < cells; cell += THREADS)
    own += merged_count(counts, cell + 1, stride, copies) != 0;
  levada_u32 slot = levada_block_scan(own, &colours, scratch);
  for (int cell = LEVADA_THREAD; cell < cells; cell += THREADS) {
    levada_u32 count = merged_count(counts, cell + 1, stride, copies);
    if (count) targets[++slot] = count;
    slots[cell] = (levada_u16)(count ? slot : 0);
  }
  if (LEVADA_THREAD == 0) {
    targets[0] = colours;
    boxes[object] = box;
    shift_write(box, out + object * 4);
  }
}

// Follows the objects through the frames from `first_row` up to `rows`.
LEVADA_KERNEL_OF(THREADS)
void shift_follow(LEVADA_BUFFER(const levada_u8, frames), LEVADA_BUFFER(float, out), LEVADA_BUFFER(shift_box, boxes),
                  LEVADA_BUFFER(const levada_u64, places), LEVADA_BUFFER(levada_u16, patches),
                  LEVADA_BUFFER(const levada_u16, slots), LEVADA_BUFFER(const levada_u32, targets), int width,
                  int height, int channels, int bins, int cells, int iterations, int first_row, int rows) {
  LEVADA_OPEN(const levada_u8, frames);
  LEVADA_OPEN(float, out);
  LEVADA_OPEN(shift_box, boxes);
  LEVADA_OPEN(const levada_u64, places);
  LEVADA_OPEN(levada_u16, patches);
  LEVADA_OPEN(const levada_u16, slots);
  LEVADA_OPEN(const levada_u32, targets);
  LEVADA_SHARED levada_u32 counts[ROOM];
  LEVADA_SHARED levada_u32 scratch[THREADS];
  LEVADA_SHARED shift_moments warps[THREADS / LEVADA_WARP];
  levada_u64 object = LEVADA_BLOCK, frame_bytes = (levada_u64)width * height * channels;
  patches += places[object];
  slots += object * cells;
  targets += object * (cells + 1);
  shift_video video = {width, height, channels, bins};
  shift_box box = boxes[object];
  shift_patch patch = {0, 0, 0, 0};
  int colours = (int)targets[0], stride = (colours + 1) | 1, copies = copies_for(stride);
  int row = first_row, moves = 0, last[2] = {0, 0};
  while (row < rows) {
    if (!moves || !shift_patch_holds(patch, box)) {
      patch = shift_patch_about(box, width, height);
      bin_patch(video, frames + row * frame_bytes, patch, slots, patches);
    }
    for (int i = LEVADA_THREAD; i < copies * stride; i += THREADS) counts[i] = 0;
    LEVADA_BARRIER();
    count_window(box, patch, patches, counts, stride, copies);
    LEVADA_BARRIER();
    // The weights take the place of the first copy.
    for (int slot = LEVADA_THREAD; slot <= colours; slot += THREADS)
      counts[slot] = slot ? colour_weight(targets[slot], merged_count(counts, slot, stride, copies)) : 0;
    LEVADA_BARRIER();
    shift_moments moments = block_moments(sum_window(box, patch, patches, counts), warps, scratch);
    if (!shift_advance(&box, last, moments, width, height) || ++moves == iterations) {
      if (LEVADA_THREAD == 0) {
        shift_write(box, out + ((levada_u64)row * LEVADA_BLOCKS + object) * 4);
        boxes[object] = box;
      }
      row++;
      moves = last[0] = last[1] = 0;
    }
  }
}
