#include "workloads/flow/lzw.h"

enum { HEADER_BYTES = 3, BLOCK_MODE = 0x80, LEAST_BITS = 9, CLEAR = 256, NO_CODE = LZW_CODES };

bool lzw_recognise(const uint8_t *start, size_t size_bytes) {
  return size_bytes >= HEADER_BYTES && start[0] == 0x1F && start[1] == 0x9D && start[2] > BLOCK_MODE + LEAST_BITS &&
         start[2] <= BLOCK_MODE + 16;
}

static void set_width(lzw *self, unsigned width) {
  self->skip_bits = (8 - self->grouped % 8) % 8 * self->width;
  self->grouped = 0;
  self->width = width;
}

static void clear(lzw *self) {
  set_width(self, LEAST_BITS);
  self->next_code = CLEAR + 1;
  self->previous = NO_CODE;
}

void lzw_init(lzw *self, const uint8_t *start) {
  self->most_bits = start[2] - BLOCK_MODE;
  self->grouped = self->held = self->held_bits = self->waiting = 0;
  clear(self);
  self->skip_bits = 8 * HEADER_BYTES;
}

// NO_CODE if the input runs out first.
static unsigned take_code(lzw *self, uint8_t **in, unsigned *in_bytes) {
  for (;; --*in_bytes, self->held_bits += 8) {
    unsigned skipped = self->skip_bits < self->held_bits ? self->skip_bits : self->held_bits;
    self->held >>= skipped;
    self->held_bits -= skipped;
    self->skip_bits -= skipped;
    if (self->held_bits >= self->width) break;
    if (!*in_bytes) return NO_CODE;
    self->held |= (unsigned)*(*in)++ << self->held_bits;
  }
  unsigned code = self->held & ((1U << self->width) - 1);
  self->held >>= self->width;
  self->held_bits -= self->width;
  self->grouped++;
  return code;
}

// A code may be the very one that it defines: the previous string, and then its first byte again.
static bool spell(lzw *self, unsigned code) {
  if (code >= self->next_code + (self->previous != NO_CODE)) return false;
  unsigned rest = code == self->next_code ? self->previous : code;
  if (code == self->next_code) self->reversed[self->waiting++] = self->first;
  for (; rest > CLEAR; rest = self->prefixes[rest]) self->reversed[self->waiting++] = self->suffixes[rest];
  self->reversed[self->waiting++] = self->first = (uint8_t)rest;
  if (self->previous != NO_CODE && self->next_code < 1U << self->most_bits) {
    self->prefixes[self->next_code] = (uint16_t)self->previous;
    self->suffixes[self->next_code++] = self->first;
  }
  self->previous = code;
  if (self->next_code >> self->width && self->width < self->most_bits) set_width(self, self->width + 1);
  return true;
}

bool lzw_unpack(lzw *self, uint8_t **in, unsigned *in_bytes, uint8_t **out, unsigned *out_bytes) {
  for (;;) {
    for (; self->waiting && *out_bytes; --*out_bytes) *(*out)++ = self->reversed[--self->waiting];
    unsigned code = *out_bytes ? take_code(self, in, in_bytes) : NO_CODE;
    if (code == NO_CODE) return true;
    if (code == CLEAR) clear(self);
    if (code != CLEAR && !spell(self, code)) return false;
  }
}
