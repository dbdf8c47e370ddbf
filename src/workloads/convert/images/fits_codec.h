// The unpacking of one tile. CFITSIO's decoders are called one by one, on padded and checked bytes, because its reader
// of whole images can crash or never return on a damaged tile.
#ifndef LEVADA_IMAGES_FITS_CODEC_H
#define LEVADA_IMAGES_FITS_CODEC_H

#include <levada/status.h>

typedef enum fits_method {
  FITS_RICE,
  FITS_HCOMPRESS,
  FITS_PLIO,
  FITS_GZIP,
  FITS_SHUFFLED_GZIP,
  FITS_PLAIN
} fits_method;

enum { FITS_MOST_RICE_BLOCK = 1024 };

typedef struct fits_codec {
  fits_method method;
  int rice_block, rice_bytes;
  bool smooth, wide; // For Hcompress. It is wide for values of over 16 bits.
} fits_codec;

// Whether the method gives 32-bit integers in the host's order. The others give big-endian values.
static inline bool fits_codec_gives_integers(const fits_codec *codec) { return codec->method < FITS_GZIP; }

// The room that a decoder needs after a tile's bytes: to work in, or to read in vain if the tile is damaged.
size_t fits_codec_padding(const fits_codec *codec, size_t pixels);

// `packed` has room for the padding, and PLIO's words are in the host's order. `to` has 8 bytes for each pixel. Gives
// the bytes of one value, or 0 if the tile is damaged.
size_t fits_codec_unpack(const fits_codec *codec, uint8_t *packed, size_t size_bytes, size_t pixels, void *to);

#endif
