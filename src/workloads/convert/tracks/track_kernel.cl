// Rows of points on a GPU. Follows chunks.cl and track_points.cl.
//
// Each round starts at a row, and so outside quotes. The block finds the rows that start in the next 16 KiB and gives
// one to each thread. Their outputs are packed into shared memory, and leave it in order.
enum { TRACK_SLICE = 64, TRACK_STAGE_BYTES = 20480 };

// Bit masks over a thread's slice of the text.
typedef struct track_slice {
  levada_u64 breaks; // The last byte of each run of CR and LF.
  levada_u64 odd;    // An odd number of the slice's quotes stand up to here.
} track_slice;

// Looks only at the bytes from `from` on. The padding covers what is read past the end.
LEVADA_FUNCTION void track_classify(track_text data, levada_u32 base, levada_u32 from, track_slice *out) {
  const levada_u32 end = ((track_layout)data)->end;
  out->breaks = out->odd = 0;
  if (base >= end) return;
  levada_u64 ends = 0, word = 0;
  for (int index = 0; index < TRACK_SLICE; index++, word >>= 8) {
    if (index % 8 == 0) word = *(LEVADA_GLOBAL const levada_u64 *)(data + base + index);
    const levada_u32 byte = base + index >= from ? (levada_u32)word & 0xFF : 0;
    out->odd |= (levada_u64)(byte == '"') << index;
    if (track_ends_line(byte) || base + index >= end) ends |= (levada_u64)1 << index;
  }
  for (int shift = 1; shift < TRACK_SLICE; shift *= 2) out->odd ^= out->odd << shift;
  const bool goes_on = base + TRACK_SLICE >= end || track_ends_line(data[base + TRACK_SLICE]);
  out->breaks = ends & ~(ends >> 1 | (levada_u64)goes_on << (TRACK_SLICE - 1));
}

// Fills `starts` with those of the rows from `at` on, and gives their number, from 1 to CHUNK_THREADS.
LEVADA_FUNCTION levada_u32 track_find_rows(track_text data, levada_u32 at, LEVADA_LOCAL levada_u32 *sums,
                                           LEVADA_LOCAL levada_u32 *starts) {
  const levada_u32 base = at / 8 * 8 + LEVADA_THREAD * TRACK_SLICE;
  track_slice slice;
  track_classify(data, base, at, &slice);
  levada_u32 total, count = 0;
  const levada_u32 quotes = chunk_scan(sums, (levada_u32)(slice.odd >> (TRACK_SLICE - 1)), &total);
  const levada_u64 breaks = slice.breaks & (quotes % 2 ? slice.odd : ~slice.odd);
  for (levada_u64 left = breaks; left; left &= left - 1) count++;
  levada_u32 row = 1 + chunk_scan(sums, count, &total);
  if (LEVADA_THREAD == 0) starts[0] = at;
  for (int index = 0; index < TRACK_SLICE && row < CHUNK_THREADS; index++)
    if (breaks >> index & 1) starts[row++] = base + index + 1;
  LEVADA_BARRIER();
  return total < CHUNK_THREADS ? total + 1 : CHUNK_THREADS;
}

LEVADA_KERNEL_OF(CHUNK_THREADS) void transform(CHUNK_PARAMETERS) {
  LEVADA_SHARED levada_u32 sums[CHUNK_SCAN_ROOM];
  LEVADA_SHARED levada_u32 starts[CHUNK_THREADS];
  LEVADA_SHARED levada_u8 stage[TRACK_STAGE_BYTES];
  LEVADA_SHARED levada_u32 reached[2]; // By the last row of a round: in the text, and in the stage.
  LEVADA_SHARED track_fault faults[1];
  CHUNK_OPEN(levada_u8);
  const levada_u32 thread = LEVADA_THREAD, end = in_size ? ((track_layout)in)->end : 0;
  LEVADA_GLOBAL levada_u8 *rows = out + sizeof(track_tally);
  levada_u32 at = sizeof(track_head), size = 0, points = 0, guarded = 0, failed = 0;
  while (at < end && !failed) {
    const levada_u32 count = track_find_rows(in, at, sums, starts);
    track_row row;
    track_point point;
    track_sink sink = {stage, 0, 0};
    row.fault.kind = FAULT_NONE;
    const bool is_point = thread < count && track_read_point(in, starts[thread], &row, &point);
    if (is_point) track_put_point(&sink, in, &point);

    // Rows that the stage cannot hold wait for the next round. Four counts of up to 256 go through two scans.
    const levada_u32 faulty = row.fault.kind != FAULT_NONE;
    levada_u32 total;
    const levada_u32 before = chunk_scan(sums, sink.size | faulty << 20, &total), offset = before & 0xFFFFF;
    failed = total >> 20;
    if (faulty && before >> 20 == 0) faults[0] = row.fault;
    const bool taken = thread < count && offset + sink.size <= TRACK_STAGE_BYTES;
    chunk_scan(sums, !taken ? 0 : !is_point ? 1 : 1 | 1 << 10 | (levada_u32)point.name.guarded << 20, &total);
    points += total >> 10 & 0x3FF;
    guarded += total >> 20;
    if (thread + 1 == (total & 0x3FF)) {
      reached[0] = row.next;
      reached[1] = offset + sink.size;
    }
    sink.size = offset;
    sink.room = TRACK_STAGE_BYTES;
    if (taken && is_point) track_put_point(&sink, in, &point);
    LEVADA_BARRIER();

    const levada_u32 staged = failed ? 0 : reached[1];
    for (levada_u32 index = thread; index < staged; index += CHUNK_THREADS) rows[size + index] = stage[index];
    size += staged;
    at = reached[0];
    LEVADA_BARRIER();
  }
  if (failed) size = in_size;
  for (levada_u32 index = thread; failed && index < size; index += CHUNK_THREADS) rows[index] = in[index];
  if (thread == 0) {
    track_tally tally = {{FAULT_NONE, 0, 0, 0, {0, 0}}, points, guarded, 0, 0, 0, 0};
    if (failed) tally.fault = faults[0];
    if (in_size) *(LEVADA_GLOBAL track_tally *)out = tally;
    *out_size = in_size ? sizeof(track_tally) + size : 0;
  }
}
