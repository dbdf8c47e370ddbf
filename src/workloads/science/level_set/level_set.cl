// The kernels of `level-set`, after those of label_tiles.cl. level_set.h has the rules. `grid` has a frame for each
// range of a group, and a plane has a bit for each of its pixels.

// As in band.h.
typedef struct band {
  levada_u64 low, span, flip;
  levada_u32 element_bytes, outside;
} band;

LEVADA_FUNCTION levada_u32 lowest_bits(levada_u32 count) { return count < 32 ? (1U << count) - 1 : ~0U; }

LEVADA_FUNCTION levada_u32 pack_band(band test, LEVADA_GLOBAL const levada_u8 *image, levada_u32 first,
                                     levada_u32 count) {
  levada_u32 bits = 0, unused = 64 - 8 * test.element_bytes;
  if (test.element_bytes == 1)
    bits = pack_bytes(image + first, count, (levada_u32)test.low, test.span & 255);
  else
    for (levada_u32 i = 0; i < count; i++) {
      levada_u64 key = test.element_bytes == 2   ? ((LEVADA_GLOBAL const levada_u16 *)image)[first + i]
                       : test.element_bytes == 4 ? ((LEVADA_GLOBAL const levada_u32 *)image)[first + i]
                                                 : ((LEVADA_GLOBAL const levada_u64 *)image)[first + i];
      if (key << unused >> 63) key ^= test.flip;
      bits |= (levada_u32)((key - test.low) << unused <= test.span << unused) << i;
    }
  return test.outside ? ~bits & lowest_bits(count) : bits;
}

// `bands` has two for each of the group's `ranges`: of values and of seeds. Frames past those get nothing.
LEVADA_KERNEL_OF(THREADS)
void pack_ranges(tiles_grid grid, levada_u32 ranges, LEVADA_BUFFER(const band, bands),
                 LEVADA_BUFFER(const levada_u8, image), LEVADA_BUFFER(const levada_u8, seeds),
                 LEVADA_BUFFER(levada_u32, within), LEVADA_BUFFER(levada_u32, region)) {
  LEVADA_OPEN(const band, bands);
  LEVADA_OPEN(const levada_u8, image);
  LEVADA_OPEN(const levada_u8, seeds);
  LEVADA_OPEN(levada_u32, within);
  LEVADA_OPEN(levada_u32, region);
  levada_u32 index = LEVADA_BLOCK * THREADS + LEVADA_THREAD, frame_words = grid.height * grid.row_words, first;
  if (index >= grid.words) return;
  levada_u32 range = index / frame_words, count = pixels_of(grid, index % frame_words, &first);
  within[index] = range < ranges ? pack_band(bands[2 * range], image, first, count) : 0;
  region[index] = range < ranges ? pack_band(bands[2 * range + 1], seeds, first, count) : 0;
}

// The pixels of a word that are in neither plane or, without `invert`, in either. Column `x` may lie outside the image.
LEVADA_FUNCTION levada_u32 set_at(tiles_grid grid, LEVADA_GLOBAL const levada_u32 *a, LEVADA_GLOBAL const levada_u32 *b,
                                  bool invert, levada_u32 row, levada_u32 x) {
  if (x >= grid.row_words) return 0;
  levada_u32 either = a[row * grid.row_words + x] | b[row * grid.row_words + x];
  return invert ? ~either & lowest_bits(grid.width - 32 * x) : either;
}

// The pixels of a word that are in that set, or have a neighbour there.
LEVADA_FUNCTION levada_u32 near_set(tiles_grid grid, LEVADA_GLOBAL const levada_u32 *a,
                                    LEVADA_GLOBAL const levada_u32 *b, bool invert, levada_u32 index) {
  levada_u32 row = index / grid.row_words, x = index % grid.row_words, y = row % grid.height;
  levada_u32 own = set_at(grid, a, b, invert, row, x);
  return own | own << 1 | own >> 1 | set_at(grid, a, b, invert, row, x - 1) >> 31 |
         set_at(grid, a, b, invert, row, x + 1) << 31 | (y ? set_at(grid, a, b, invert, row - 1, x) : 0) |
         (y + 1 < grid.height ? set_at(grid, a, b, invert, row + 1, x) : 0);
}

// The closed form labels two planes as one: `within`, and after it the region's pixels that are beyond the range.
// `flooded` has a byte for each node.
LEVADA_KERNEL_OF(THREADS)
void find_strays(tiles_grid grid, LEVADA_BUFFER(const levada_u32, region), LEVADA_BUFFER(levada_u32, bits),
                 LEVADA_BUFFER(levada_u64, flooded)) {
  LEVADA_OPEN(const levada_u32, region);
  LEVADA_OPEN(levada_u32, bits);
  LEVADA_OPEN(levada_u64, flooded);
  levada_u32 index = LEVADA_BLOCK * THREADS + LEVADA_THREAD;
  if (index >= grid.words) return;
  bits[grid.words + index] = region[index] & ~bits[index];
  for (levada_u32 i = 0; i < 4; i++) flooded[i * grid.words + index] = 0;
}

LEVADA_KERNEL_OF(THREADS)
void start_floods(tiles_grid grid, LEVADA_BUFFER(const levada_u32, region), LEVADA_BUFFER(const levada_u32, bits),
                  LEVADA_BUFFER(const levada_u32, parents), LEVADA_BUFFER(levada_u8, flooded)) {
  LEVADA_OPEN(const levada_u32, region);
  LEVADA_OPEN(const levada_u32, bits);
  LEVADA_OPEN(const levada_u32, parents);
  LEVADA_OPEN(levada_u8, flooded);
  levada_u32 index = LEVADA_BLOCK * THREADS + LEVADA_THREAD, own = index < 2 * grid.words ? bits[index] : 0;
  if (!own) return;
  levada_u32 sources = index < grid.words ? near_set(grid, region, region, false, index)
                                          : near_set(grid, region, bits, true, index - grid.words);
  for (levada_u32 hits = starts_of(own & sources), last = ~0U; hits; hits &= hits - 1) {
    levada_u32 root = root_of(parents, 2 * grid.words, run_at(index, own, through_lowest(hits)));
    if (root != last) flooded[root] = 1;
    last = root;
  }
}

LEVADA_FUNCTION levada_u32 flooded_bits(LEVADA_GLOBAL const levada_u32 *parents, LEVADA_GLOBAL const levada_u8 *flooded,
                                        levada_u32 words, levada_u32 index, levada_u32 own) {
  levada_u32 marked = 0, node = 16 * index;
  for (levada_u32 starts = starts_of(own); starts; starts &= starts - 1)
    if (flooded[root_of(parents, words, node++)]) marked |= starts & (0 - starts);
  return own & ~(own + marked); // A carry from a run's start clears the run.
}

LEVADA_KERNEL_OF(THREADS)
void end_floods(tiles_grid grid, LEVADA_BUFFER(levada_u32, region), LEVADA_BUFFER(const levada_u32, bits),
                LEVADA_BUFFER(const levada_u32, parents), LEVADA_BUFFER(const levada_u8, flooded)) {
  LEVADA_OPEN(levada_u32, region);
  LEVADA_OPEN(const levada_u32, bits);
  LEVADA_OPEN(const levada_u32, parents);
  LEVADA_OPEN(const levada_u8, flooded);
  levada_u32 index = LEVADA_BLOCK * THREADS + LEVADA_THREAD;
  if (index >= grid.words) return;
  levada_u32 strays = bits[grid.words + index];
  region[index] = flooded_bits(parents, flooded, 2 * grid.words, index, bits[index]) |
                  (strays & ~flooded_bits(parents, flooded, 2 * grid.words, grid.words + index, strays));
}

// A block takes STEPS rounds in a window of 64 x THREADS pixels, with a row in each thread's registers. What is not
// known beyond the window spoils a pixel more of its margin in each round, so it keeps only the middle.
#define STEPS 16
#define KEPT_ROWS (THREADS - 2 * STEPS)

// As in level_set_device.c.
typedef struct progress {
  levada_u32 again, most_rounds, rounds;
  levada_u32 moved[2 * STEPS]; // Set for at least the last round of a lap in which something moved.
} progress;

LEVADA_FUNCTION levada_u64 window_of(tiles_grid grid, LEVADA_GLOBAL const levada_u32 *plane, bool invert,
                                     levada_u32 row, levada_u32 x) {
  return set_at(grid, plane, plane, invert, row, x - 1) >> 16 |
         (levada_u64)set_at(grid, plane, plane, invert, row, x) << 16 |
         (levada_u64)set_at(grid, plane, plane, invert, row, x + 1) << 48;
}

// A lap is two launches, there and back. `earlier` is how many rounds of the lap come before this launch.
LEVADA_KERNEL_OF(THREADS)
void advance(tiles_grid grid, levada_u32 limit, levada_u32 earlier, LEVADA_BUFFER(progress, state),
             LEVADA_BUFFER(const levada_u32, ranged), LEVADA_BUFFER(const levada_u32, from),
             LEVADA_BUFFER(levada_u32, to)) {
  LEVADA_OPEN(progress, state);
  LEVADA_OPEN(const levada_u32, ranged);
  LEVADA_OPEN(const levada_u32, from);
  LEVADA_OPEN(levada_u32, to);
  LEVADA_SHARED levada_u64 rows[2 * THREADS];
  LEVADA_SHARED levada_u32 stirred[STEPS + 1];
  levada_u32 thread = LEVADA_THREAD, down = (grid.height + KEPT_ROWS - 1) / KEPT_ROWS;
  levada_u32 x = LEVADA_BLOCK % grid.row_words, window = LEVADA_BLOCK / grid.row_words;
  levada_u32 y = window % down * KEPT_ROWS + thread - STEPS, row = window / down * grid.height + y;
  bool inside = y < grid.height, kept = inside && thread - STEPS < KEPT_ROWS;
  levada_u64 within = inside ? window_of(grid, ranged, false, row, x) : 0;
  levada_u64 beyond = inside ? window_of(grid, ranged, true, row, x) : 0;
  levada_u64 region = inside ? window_of(grid, from, false, row, x) : 0;
  levada_u32 above = thread ? thread - 1 : thread, below = thread + 1 < THREADS ? thread + 1 : thread;
  rows[thread] = region;
  rows[THREADS + thread] = beyond;
  if (thread <= STEPS) stirred[thread] = thread == 0;
  LEVADA_BARRIER();
  levada_u64 beyond_above = rows[THREADS + above], beyond_below = rows[THREADS + below];
  levada_u32 done = state->rounds + earlier, steps = done >= limit ? 0 : limit - done < STEPS ? limit - done : STEPS;
  levada_u32 last = 0;
  LEVADA_BARRIER();
  for (levada_u32 i = 0; i < steps && stirred[i]; i++) {
    levada_u64 up = rows[i % 2 * THREADS + above], under = rows[i % 2 * THREADS + below], gone = beyond & ~region;
    levada_u64 next = (within & (region | region << 1 | region >> 1 | up | under)) |
                      (beyond & ~(gone | gone << 1 | gone >> 1 | (beyond_above & ~up) | (beyond_below & ~under)));
    if (next != region) stirred[i + 1] = 1;
    if ((levada_u32)((next ^ region) >> 16)) last = i + 1;
    rows[(i + 1) % 2 * THREADS + thread] = region = next;
    LEVADA_BARRIER();
  }
  if (kept) to[row * grid.row_words + x] = (levada_u32)(region >> 16);
  if (kept && last) state->moved[earlier + last - 1] = 1;
}

// Ends a lap, and decides whether another follows.
LEVADA_KERNEL void decide(levada_u32 limit, LEVADA_BUFFER(progress, state)) {
  LEVADA_OPEN(progress, state);
  levada_u32 last = 0;
  for (levada_u32 i = 0; i < 2 * STEPS; i++) last = state->moved[i] ? i + 1 : last;
  for (levada_u32 i = 0; i < 2 * STEPS; i++) state->moved[i] = 0;
  levada_u32 rounds = state->rounds + last;
  bool again = last == 2 * STEPS && rounds < limit;
  if (rounds > state->most_rounds) state->most_rounds = rounds;
  state->rounds = again ? rounds : 0;
  state->again = again;
}

// Each thread finds a word's edge. Then each warp writes a word's pixels at a time.
LEVADA_KERNEL_OF(THREADS)
void paint_region(tiles_grid grid, levada_u32 used, levada_u32 states, LEVADA_BUFFER(const levada_u32, region),
                  LEVADA_BUFFER(levada_u8, pixels)) {
  LEVADA_OPEN(const levada_u32, region);
  LEVADA_OPEN(levada_u8, pixels);
  LEVADA_SHARED uint4 words[THREADS];
  levada_u32 index = LEVADA_BLOCK * THREADS + LEVADA_THREAD, first, count = pixels_of(grid, index, &first);
  uint4 word;
  word.x = index < used ? region[index] : 0;
  word.y = index < used && states
               ? near_set(grid, region, region, false, index) & near_set(grid, region, region, true, index)
               : 0;
  word.z = first;
  word.w = index < used ? count : 0;
  words[LEVADA_THREAD] = word;
  LEVADA_BARRIER();
  levada_u32 lane = LEVADA_THREAD % 32;
  for (int i = LEVADA_THREAD / 32; i < THREADS; i += THREADS / 32) {
    word = words[i];
    int inside = word.x >> lane & 1, size = word.y >> lane & 1 ? 1 : 3;
    if (lane < word.w) pixels[word.z + lane] = (levada_u8)(!states ? -inside : inside ? -size : size);
  }
}
