#include "workloads/convert/images/fits_codec.h"

#include "engine/base/sizes.h"
#include "workloads/convert/images/fits_unit.h"

#include <endian.h>
#include <string.h>
#include <zlib.h>

enum { LEAST_PADDING = 64, HCOMPRESS_PLANES_AT = 22 };

static size_t hcompress_most_planes(const fits_codec *codec) { return codec->wide ? 64 : 32; }

// Its decoder never looks for the end. A plane, or the signs, take under 4 bits a pixel, and a few more at each level.
static size_t hcompress_most_bytes(size_t planes, size_t pixels) { return (planes + 1) * (pixels / 2 + 256); }

size_t fits_codec_padding(const fits_codec *codec, size_t pixels) {
  // Rice looks for the end after each block, and on bits that are all 1 a pixel takes at most 32.
  if (codec->method == FITS_RICE) return LEAST_PADDING + 4 * (size_t)codec->rice_block;
  if (codec->method == FITS_HCOMPRESS) return hcompress_most_bytes(hcompress_most_planes(codec), pixels);
  return codec->method == FITS_SHUFFLED_GZIP ? 8 * pixels : LEAST_PADDING;
}

static bool unpack_rice(const fits_codec *codec, uint8_t *packed, int size_bytes, int pixels, int32_t *to) {
  memset(packed + size_bytes, 0xFF, fits_codec_padding(codec, pixels));
  if (codec->rice_bytes == 4)
    return cfitsio.fits_rdecomp(packed, size_bytes, (unsigned *)to, pixels, codec->rice_block) == 0;
  uint8_t *bytes = (uint8_t *)(to + pixels);
  if (codec->rice_bytes == 1) {
    if (cfitsio.fits_rdecomp_byte(packed, size_bytes, bytes, pixels, codec->rice_block) != 0) return false;
    for (int i = 0; i < pixels; i++) to[i] = bytes[i];
    return true;
  }
  if (cfitsio.fits_rdecomp_short(packed, size_bytes, (uint16_t *)bytes, pixels, codec->rice_block) != 0) return false;
  for (int i = 0; i < pixels; i++) to[i] = ((const int16_t *)bytes)[i];
  return true;
}

// tile = 2 bytes of magic, two 32-bit sides, a 32-bit scale, a 64-bit sum, three counts of bit planes, the planes
static bool unpack_hcompress(const fits_codec *codec, uint8_t *packed, size_t size_bytes, size_t pixels, void *to) {
  if (size_bytes <= HCOMPRESS_PLANES_AT + 3) return false;
  uint32_t sides[2];
  memcpy(sides, packed + 2, sizeof sides);
  if ((uint64_t)be32toh(sides[0]) * be32toh(sides[1]) != pixels) return false;
  size_t planes = 0;
  for (size_t i = 0; i < 3; i++) planes = size_max(planes, packed[HCOMPRESS_PLANES_AT + i]);
  if (planes > hcompress_most_planes(codec)) return false;
  // The planes end with four bits of 0, so a decoder that strays into these fails.
  memset(packed + size_bytes, 0xFF, hcompress_most_bytes(planes, pixels));
  int width = 0, height = 0, scale = 0, code = 0;
  if (codec->wide) return cfitsio.fits_hdecompress64(packed, codec->smooth, to, &width, &height, &scale, &code) == 0;
  return cfitsio.fits_hdecompress(packed, codec->smooth, to, &width, &height, &scale, &code) == 0;
}

// The list's length is in word 2 or, if that is not positive, in words 3 and 4. Word 1 is then that of its head.
static bool unpack_plio(uint8_t *packed, size_t size_bytes, int pixels, int32_t *to) {
  memset(packed + size_bytes, 0, LEAST_PADDING);
  short *words = (short *)packed;
  const long length = words[2] > 0 ? words[2] : words[4] * 32768L + words[3];
  if ((words[2] <= 0 && words[1] < 0) || (size_t)length > size_bytes / sizeof *words) return false;
  return cfitsio.pl_l2pi(words, 1, to, pixels) == pixels;
}

static size_t value_bytes_of(size_t size_bytes, size_t pixels) {
  const size_t each = size_bytes / pixels;
  return size_bytes % pixels == 0 && (each == 1 || each == 2 || each == 4 || each == 8) ? each : 0;
}

static size_t unpack_gzip(uint8_t *packed, size_t size_bytes, size_t pixels, uint8_t *to) {
  z_stream stream = {.next_in = packed, .avail_in = (uInt)size_bytes, .next_out = to, .avail_out = (uInt)(8 * pixels)};
  const bool done = inflateInit2(&stream, MAX_WBITS + 32) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;
  inflateEnd(&stream);
  return done ? value_bytes_of(stream.total_out, pixels) : 0;
}

// All first bytes are stored first, then all second ones, and so on.
static size_t unpack_shuffled(uint8_t *packed, size_t size_bytes, size_t pixels, uint8_t *to) {
  uint8_t *shuffled = packed + size_bytes;
  const size_t each = unpack_gzip(packed, size_bytes, pixels, shuffled);
  for (size_t byte = 0; byte < each; byte++)
    for (size_t i = 0; i < pixels; i++) to[i * each + byte] = shuffled[byte * pixels + i];
  return each;
}

size_t fits_codec_unpack(const fits_codec *codec, uint8_t *packed, size_t size_bytes, size_t pixels, void *to) {
  switch (codec->method) {
  case FITS_RICE: return unpack_rice(codec, packed, (int)size_bytes, (int)pixels, to) ? 4 : 0;
  case FITS_HCOMPRESS: return unpack_hcompress(codec, packed, size_bytes, pixels, to) ? 4 : 0;
  case FITS_PLIO: return unpack_plio(packed, size_bytes, (int)pixels, to) ? 4 : 0;
  case FITS_GZIP: return unpack_gzip(packed, size_bytes, pixels, to);
  case FITS_SHUFFLED_GZIP: return unpack_shuffled(packed, size_bytes, pixels, to);
  default: memcpy(to, packed, value_bytes_of(size_bytes, pixels) * pixels); return value_bytes_of(size_bytes, pixels);
  }
}
