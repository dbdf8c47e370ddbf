// Copies what one chunk a block holds beyond its first `width_bytes`, from a dock to the same place in its ring.
// Both hold `ring_bytes`, and a chunk may wrap. Each row of threads starts on a line of the ring, since a bus carries
// whole lines fastest.
LEVADA_KERNEL void land(LEVADA_BUFFER(const levada_u64, dock), LEVADA_BUFFER(levada_u64, ring), levada_u64 offset_bytes,
                        levada_u64 token_bytes, levada_u64 ring_bytes, levada_u64 width_bytes) {
  LEVADA_OPEN(const levada_u64, dock);
  LEVADA_OPEN(levada_u64, ring);
  const levada_u64 words = ring_bytes / 8, head = (offset_bytes + LEVADA_BLOCK * token_bytes) / 8 % words;
  const levada_u64 used = dock[head] < token_bytes - 8 ? dock[head] : token_bytes - 8;
  const levada_u64 first = head + width_bytes / 8, end = head + 1 + (used + 7) / 8;
  for (levada_u64 at = first - first % 32 + LEVADA_THREAD; at < end; at += LEVADA_THREADS) {
    const levada_u64 wrapped = at < words ? at : at - words;
    if (at >= first) ring[wrapped] = dock[wrapped];
  }
}
