// Parses a chunk a tile at a time. One scan lists the lines that start in the tile. A thread then parses each, and a
// second scan closes the gaps that comments and blank lines leave. Follows edge_lines.cl.
#define EDGE_THREAD_BYTES 32
#define EDGE_TILE_BYTES (CHUNK_THREADS * EDGE_THREAD_BYTES)

// One scan makes three counts of up to CHUNK_THREADS.
#define EDGE_TALLY_BITS 10
#define EDGE_TALLY_MASK ((1U << EDGE_TALLY_BITS) - 1)

// A bit for each of the EDGE_THREAD_BYTES from `first`, a multiple of 8, at which a line starts.
LEVADA_FUNCTION levada_u32 edge_find_starts(LEVADA_GLOBAL const levada_u8 *bytes, levada_u32 first, levada_u32 size) {
  if (first >= size) return 0;
  levada_u32 starts = first == 0 || bytes[first - 1] == '\n';
  if (first + EDGE_THREAD_BYTES > size) {
    for (levada_u32 at = first + 1; at < size; at++) starts |= (levada_u32)(bytes[at - 1] == '\n') << (at - first);
    return starts;
  }
  const levada_u64 ones = 0x0101010101010101UL, sevens = 0x7F * ones;
  for (int word = 0; word < EDGE_THREAD_BYTES / 8; word++) {
    const levada_u64 other = ((LEVADA_GLOBAL const levada_u64 *)(bytes + first))[word] ^ ('\n' * ones);
    const levada_u64 found = (~(((other & sevens) + sevens) | other) >> 7) & ones;
    starts |= (levada_u32)(found * 0x0102040810204080UL >> 56) << (8 * word + 1);
  }
  return starts;
}

LEVADA_KERNEL_OF(CHUNK_THREADS) void transform(CHUNK_PARAMETERS) {
  LEVADA_SHARED levada_u32 sums[CHUNK_SCAN_ROOM];
  LEVADA_SHARED levada_u16 places[EDGE_TILE_BYTES];
  CHUNK_OPEN(edge_constants);
  const levada_u32 thread = LEVADA_THREAD, head_bytes = sizeof(edge_head);
  const levada_u32 size = in_size ? in_size - head_bytes : 0;
  LEVADA_GLOBAL const levada_u8 *bytes = in + head_bytes;
  LEVADA_GLOBAL levada_u64 *words = (LEVADA_GLOBAL levada_u64 *)(out + head_bytes);
  edge_head head = {{{0, 0, 0}, 0, 0}, 0, 0, 0};
  if (size) head = *(LEVADA_GLOBAL const edge_head *)in;
  const levada_u32 width = edge_words(head.layout);

  levada_u32 edges = 0, unsettled = 0;
  for (levada_u32 tile = 0; tile < size; tile += EDGE_TILE_BYTES) {
    const levada_u32 starts = edge_find_starts(bytes, tile + thread * EDGE_THREAD_BYTES, size);
    levada_u32 count = 0, lines;
    for (levada_u32 left = starts; left; left &= left - 1) count++;
    levada_u32 slot = chunk_scan(sums, count, &lines);
    for (levada_u32 left = starts; left; left &= left - 1)
      places[slot++] = (levada_u16)(thread * EDGE_THREAD_BYTES + 63 - edge_leading_zeros(left & (0 - left)));
    LEVADA_BARRIER();
    head.lines += lines;

    for (levada_u32 first = 0; first < lines; first += CHUNK_THREADS) {
      edge_kind kind = EDGE_NOTHING;
      levada_u64 ids = 0, weight = 0;
      if (first + thread < lines) {
        const levada_u32 begin = tile + places[first + thread];
        levada_u32 end = first + thread + 1 < lines ? tile + places[first + thread + 1] - 1 : begin;
        while (end < size && bytes[end] != '\n') end++;
        kind = edge_parse_line(bytes, begin, end, head.layout, constants, &ids, &weight);
      }
      const levada_u32 spare = kind == EDGE_SPARE, found = spare || kind == EDGE_PLAIN, hard = kind == EDGE_UNSETTLED;
      levada_u32 tally;
      const levada_u32 before =
          chunk_scan(sums, found | spare << EDGE_TALLY_BITS | hard << 2 * EDGE_TALLY_BITS, &tally);
      const levada_u32 index = (edges + (before & EDGE_TALLY_MASK)) * width;
      if (found) words[index] = ids;
      if (found && width == 2) words[index + 1] = weight;
      edges += tally & EDGE_TALLY_MASK;
      head.spare_lines += (tally >> EDGE_TALLY_BITS) & EDGE_TALLY_MASK;
      unsettled += tally >> 2 * EDGE_TALLY_BITS;
    }
  }
  LEVADA_BARRIER();
  if (unsettled || !size) {
    for (levada_u32 at = thread; at < in_size; at += CHUNK_THREADS) out[at] = in[at];
    if (thread == 0) *out_size = in_size;
  } else if (thread == 0) {
    *(LEVADA_GLOBAL edge_head *)out = head;
    *out_size = head_bytes + (levada_u64)edges * width * 8;
  }
}
