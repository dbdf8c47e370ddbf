// bf16, the upper half of a float32, through plain integers. A word holds two, the first in its low half.

#ifdef LEVADA_CUDA
#define bf16_float_bits(value) __float_as_uint(value)
#define bf16_bits_float(bits) __uint_as_float(bits)
#else
#define bf16_float_bits(value) as_uint(value)
#define bf16_bits_float(bits) as_float(bits)
#endif

LEVADA_FUNCTION float bf16_first(levada_u32 word) { return bf16_bits_float(word << 16); }
LEVADA_FUNCTION float bf16_second(levada_u32 word) { return bf16_bits_float(word & 0xFFFF0000U); }

// To the nearest, and to the even one of two. A NaN stays one, though its carry would have made it zero or infinite.
LEVADA_FUNCTION levada_u32 bf16_round(float value) {
  levada_u32 bits = bf16_float_bits(value);
  return (bits & 0x7FFFFFFFU) > 0x7F800000U ? 0x7FFFU : (bits + 0x7FFFU + (bits >> 16 & 1)) >> 16;
}

LEVADA_FUNCTION levada_u32 bf16_pack(float first, float second) {
#if defined(LEVADA_CUDA) && __CUDA_ARCH__ >= 800
  levada_u32 word;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(word) : "f"(second), "f"(first));
  return word;
#else
  return bf16_round(first) | bf16_round(second) << 16;
#endif
}
