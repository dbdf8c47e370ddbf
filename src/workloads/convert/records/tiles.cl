// Moving a tile between a chunk and shared memory in whole words, one after another. A chunk may be in the host's
// memory, and across a bus any other pattern is many times slower.

LEVADA_FUNCTION void tile_load(LEVADA_LOCAL levada_u64 *tile, LEVADA_GLOBAL const levada_u8 *from, levada_u32 size) {
  LEVADA_GLOBAL const levada_u64 *words = (LEVADA_GLOBAL const levada_u64 *)from;
#pragma unroll 4
  for (levada_u32 i = LEVADA_THREAD; 8 * i < size; i += CHUNK_THREADS) tile[i] = words[i];
}

// Each row of threads starts on a line of the chunk's memory.
LEVADA_FUNCTION void tile_store(LEVADA_GLOBAL levada_u8 *to, LEVADA_LOCAL const levada_u64 *tile, int count) {
  for (int i = LEVADA_THREAD - (int)((levada_u64)to / 8 % 32); i < count; i += CHUNK_THREADS)
    if (i >= 0) ((LEVADA_GLOBAL levada_u64 *)to)[i] = tile[i];
}
