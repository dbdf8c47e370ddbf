#define TILE_VALUES 2048

LEVADA_KERNEL_OF(CHUNK_THREADS) void transform(CHUNK_PARAMETERS) {
  LEVADA_SHARED levada_u64 source[TILE_VALUES / 2], staged[TILE_VALUES / 2];
  CHUNK_OPEN(fixed_format);
  const fixed_format format = *constants;
  const levada_u32 total = in_size / format.width;
  for (levada_u32 begin = 0; begin < total; begin += TILE_VALUES) {
    const levada_u32 count = min(total - begin, (levada_u32)TILE_VALUES);
    tile_load(source, in + begin * format.width, count * format.width);
    LEVADA_BARRIER();
    for (levada_u32 i = LEVADA_THREAD; i < count; i += CHUNK_THREADS) {
      levada_u32 bytes = 0;
      for (levada_u32 k = 0; k < format.width; k++)
        bytes |= (levada_u32)((LEVADA_LOCAL levada_u8 *)source)[i * format.width + k] << 8 * k;
      ((LEVADA_LOCAL float *)staged)[i] =
          fixed_value(bytes, format.width, format.is_signed, format.is_big, format.scale);
    }
    LEVADA_BARRIER();
    tile_store(out + 4 * begin, staged, (int)(count + 1) / 2);
  }
  if (LEVADA_THREAD == 0) *out_size = 4 * (levada_u64)total;
}
