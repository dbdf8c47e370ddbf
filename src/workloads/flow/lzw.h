// Unpacking the .Z files of compress, in which some old data sets still come. zlib does not read them.
#ifndef LEVADA_FLOW_LZW_H
#define LEVADA_FLOW_LZW_H

#include <levada/status.h>

enum { LZW_CODES = 1 << 16 };

typedef struct lzw {
  unsigned most_bits, width, next_code, previous;
  unsigned grouped;                    // Codes come in groups of 8, and a change of width wastes the rest of one.
  unsigned held, held_bits, skip_bits; // Bits that were taken and not used, and those to pass over.
  size_t waiting;                      // The bytes in `reversed` that are yet to be given.
  uint8_t first;                       // Of the previous code's string.
  uint16_t prefixes[LZW_CODES];
  uint8_t suffixes[LZW_CODES], reversed[LZW_CODES];
} lzw;

bool lzw_recognise(const uint8_t *start, size_t size_bytes);

// `start` is what was recognised. The input then begins at the file's first byte.
void lzw_init(lzw *self, const uint8_t *start);

// Moves both cursors on, until the input or the room is used up. False for a code that cannot be.
bool lzw_unpack(lzw *self, uint8_t **in, unsigned *in_bytes, uint8_t **out, unsigned *out_bytes);

// Whether the file may end here. The format has no length and no checksum, so a cut may pass.
static inline bool lzw_may_end(const lzw *self) { return self->held_bits < 8; }

#endif
