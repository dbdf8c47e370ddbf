// The kernels that `label` adds to those of label_tiles.cl. Only the first `used` words of a token belong to frames.

LEVADA_KERNEL_OF(THREADS)
void pack_foreground(tiles_grid grid, levada_u32 used, LEVADA_BUFFER(const levada_u8, pixels),
                     LEVADA_BUFFER(levada_u32, bits)) {
  LEVADA_OPEN(const levada_u8, pixels);
  LEVADA_OPEN(levada_u32, bits);
  levada_u32 index = LEVADA_BLOCK * THREADS + LEVADA_THREAD, first, count = pixels_of(grid, index, &first);
  if (index < grid.words) bits[index] = index < used ? pack_bytes(pixels + first, count, 1, 254) : 0;
}

// Counts each block's roots, and puts in the upper half of a word's `roots` how many its block has before it.
LEVADA_KERNEL_OF(THREADS)
void count_roots(levada_u32 used, LEVADA_BUFFER(levada_u32, roots), LEVADA_BUFFER(levada_u32, sums)) {
  LEVADA_OPEN(levada_u32, roots);
  LEVADA_OPEN(levada_u32, sums);
  LEVADA_SHARED levada_u32 scratch[THREADS];
  levada_u32 index = LEVADA_BLOCK * THREADS + LEVADA_THREAD, own = index < used ? roots[index] : 0, total;
  levada_u32 before = levada_block_scan(levada_count_ones(own), &total, scratch);
  if (index < used) roots[index] = before << 16 | own;
  if (LEVADA_THREAD == 0) sums[LEVADA_BLOCK] = total;
}

// One block turns each of `sums` into the sum of those before it, and adds them all to the stream's count.
LEVADA_KERNEL_OF(THREADS)
void sum_blocks(levada_u32 blocks, LEVADA_BUFFER(levada_u32, sums), LEVADA_BUFFER(levada_u64, components),
                levada_u32 goes_on) {
  LEVADA_OPEN(levada_u32, sums);
  LEVADA_OPEN(levada_u64, components);
  LEVADA_SHARED levada_u32 scratch[THREADS];
  levada_u32 share = (blocks + THREADS - 1) / THREADS, first = LEVADA_THREAD * share, sum = 0, total;
  levada_u32 end = first + share < blocks ? first + share : blocks;
  for (levada_u32 i = first; i < end; i++) sum += sums[i];
  sum = levada_block_scan(sum, &total, scratch);
  for (levada_u32 i = first; i < end; i++) {
    levada_u32 own = sums[i];
    sums[i] = sum;
    sum += own;
  }
  if (LEVADA_THREAD == 0) *components = (goes_on ? *components : 0) + total;
}

LEVADA_FUNCTION levada_u32 roots_before(LEVADA_GLOBAL const levada_u32 *roots, LEVADA_GLOBAL const levada_u32 *sums,
                                        levada_u32 node) {
  levada_u32 entry = roots[node >> 4];
  return sums[(node >> 4) / THREADS] + (entry >> 16) + levada_count_ones(entry & ((1U << (node & 15)) - 1));
}

// Each thread finds the numbers of a word's runs. Then each warp writes a word's pixels at a time.
LEVADA_KERNEL_OF(THREADS)
void paint_numbers(tiles_grid grid, levada_u32 used, LEVADA_BUFFER(const levada_u32, bits),
                   LEVADA_BUFFER(const levada_u32, parents), LEVADA_BUFFER(const levada_u32, roots),
                   LEVADA_BUFFER(const levada_u32, sums), LEVADA_BUFFER(levada_u32, pixels)) {
  LEVADA_OPEN(const levada_u32, bits);
  LEVADA_OPEN(const levada_u32, parents);
  LEVADA_OPEN(const levada_u32, roots);
  LEVADA_OPEN(const levada_u32, sums);
  LEVADA_OPEN(levada_u32, pixels);
  LEVADA_SHARED levada_u32 numbers[17 * THREADS]; // An odd stride spreads them over the banks.
  LEVADA_SHARED levada_u32 words[THREADS];
  LEVADA_SHARED levada_u32 firsts[THREADS];
  LEVADA_SHARED levada_u32 counts[THREADS];
  levada_u32 thread = LEVADA_THREAD, index = LEVADA_BLOCK * THREADS + thread, first;
  levada_u32 own = index < used ? bits[index] : 0, count = pixels_of(grid, index, &first);
  words[thread] = own;
  firsts[thread] = first;
  counts[thread] = index < used ? count : 0;
  if (own) {
    levada_u32 earlier = roots_before(roots, sums, 16 * (index - index % (grid.height * grid.row_words)));
    levada_u32 runs = levada_count_ones(starts_of(own));
    // In separate loops, so that the loads of one run need not wait for those of the last.
    LEVADA_LOCAL levada_u32 *mine = numbers + 17 * thread + 1;
    for (levada_u32 k = 0; k < runs; k++) mine[k] = parents[k * grid.words + index];
    for (levada_u32 k = 0; k < runs; k++) mine[k] = root_of(parents, grid.words, mine[k]);
    for (levada_u32 k = 0; k < runs; k++) mine[k] = roots_before(roots, sums, mine[k]) - earlier + 1;
  }
  LEVADA_BARRIER();
  levada_u32 lane = thread % 32, passed = (2U << lane) - 1;
  for (levada_u32 i = thread / 32; i < THREADS; i += THREADS / 32) {
    levada_u32 word = words[i];
    if (lane < counts[i])
      pixels[firsts[i] + lane] = word >> lane & 1 ? numbers[17 * i + levada_count_ones(starts_of(word) & passed)] : 0;
  }
}
