typedef struct fixed_format {
  levada_u32 width, is_signed, is_big; // The width is in bytes.
  float scale;
} fixed_format;

// `bytes` holds a number's bytes as they lie in the file, from the lowest on. The scale is a power of two, so the only
// rounding is that of an integer of over 24 bits.
LEVADA_FUNCTION float fixed_value(levada_u32 bytes, levada_u32 width, int is_signed, int is_big, float scale) {
  const levada_u32 spare = 32 - 8 * width;
  const levada_u32 top =
      is_big ? bytes << 24 | (bytes & 0xFF00) << 8 | (bytes >> 8 & 0xFF00) | bytes >> 24 : bytes << spare;
  return (is_signed ? (float)((int)top >> spare) : width < 4 ? (float)(int)(top >> spare) : (float)top) * scale;
}
