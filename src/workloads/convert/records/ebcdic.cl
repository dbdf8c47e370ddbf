// Each thread takes a run of bytes, and a scan of their lengths in UTF-8 says where they go.
#define RUN_BYTES 16
#define TILE_BYTES (CHUNK_THREADS * RUN_BYTES)

LEVADA_KERNEL_OF(CHUNK_THREADS) void transform(CHUNK_PARAMETERS) {
  LEVADA_SHARED levada_u32 sums[CHUNK_SCAN_ROOM], utf8[256];
  LEVADA_SHARED levada_u64 source[TILE_BYTES / 8], staged[3 * TILE_BYTES / 8 + 2];
  CHUNK_OPEN(ebcdic_tables);
  LEVADA_LOCAL levada_u8 *text = (LEVADA_LOCAL levada_u8 *)staged;
  const levada_u32 thread = LEVADA_THREAD;
  utf8[thread] = constants->utf8[thread];
  levada_u32 done = 0; // The part of a word at its end waits at the start of `staged`.
  for (levada_u32 begin = 0; begin < in_size; begin += TILE_BYTES) {
    const levada_u32 size = min(in_size - begin, (levada_u32)TILE_BYTES), first = thread * RUN_BYTES;
    tile_load(source, in + begin, size);
    LEVADA_BARRIER();
    levada_u32 codes[RUN_BYTES], length = 0, total = 0;
#pragma unroll
    for (int i = 0; i < RUN_BYTES; i++) {
      codes[i] = first + i < size ? utf8[source[(first + i) / 8] >> i % 8 * 8 & 0xFF] : 0;
      length += codes[i] >> 24;
    }
    levada_u32 at = done % 8 + chunk_scan(sums, length, &total);
#pragma unroll
    for (int i = 0; i < RUN_BYTES; i++)
      for (levada_u32 k = 0; k < codes[i] >> 24; k++) text[at++] = (levada_u8)(codes[i] >> 8 * k);
    LEVADA_BARRIER();
    const int words = (int)(done % 8 + total) / 8;
    tile_store(out + done / 8 * 8, staged, words);
    done += total;
    LEVADA_BARRIER();
    if (thread == 0) staged[0] = staged[words];
  }
  if (thread == 0 && done % 8) ((LEVADA_GLOBAL levada_u64 *)out)[done / 8] = staged[0];
  if (thread == 0) *out_size = done;
}
