// Counter-based random numbers, shared by the host and the devices.

// The finaliser of SplitMix64 (Steele, Lea and Flood, 2014).
LEVADA_FUNCTION levada_u64 random_mix(levada_u64 x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9UL;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBUL;
  return x ^ (x >> 31);
}

// The key enters after a first mix, so that two streams are never shifted copies of each other.
LEVADA_FUNCTION levada_u64 random_bits(levada_u64 key, levada_u64 position) {
  return random_mix(random_mix((position + 1) * 0x9E3779B97F4A7C15UL) ^ key);
}

// In [0, count).
LEVADA_FUNCTION levada_u64 random_below(levada_u64 bits, levada_u64 count) { return levada_multiply_high(bits, count); }

// In [0, 1).
LEVADA_FUNCTION float random_unit(levada_u64 bits) { return (float)(levada_u32)(bits >> 40) * (1.0f / 16777216.0f); }

// Box and Muller's transform, on two 24-bit fields of one draw.
LEVADA_FUNCTION float random_gaussian(levada_u64 bits) {
  return sqrtf(-2.0f * logf(1.0f - random_unit(bits))) * cosf(6.28318531f * random_unit(bits << 24));
}
