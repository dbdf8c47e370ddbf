// The structure of a 2bit file, read as it is needed and checked on the way.
//
//   file   = signature version count 0 entry* record*
//   entry  = length:u8 name offset                        the offset has 64 bits in version 1
//   record = bases runs(N) runs(lower case) 0 packed
//   runs   = count start* size*
//
// Other numbers have 32 bits, in the byte order that the signature shows.
#ifndef LEVADA_GENOME_TWOBIT_FILE_H
#define LEVADA_GENOME_TWOBIT_FILE_H

#include "workloads/convert/genome/genome.h"

enum { TWOBIT_WINDOW_BYTES = 32 << 10 };

typedef struct twobit_window {
  uint64_t offset;
  size_t size_bytes;
  uint8_t data[TWOBIT_WINDOW_BYTES];
} twobit_window;

typedef struct twobit_runs {
  uint64_t starts_at;
  uint32_t count, taken;
  uint32_t start, end; // Of the one last taken.
  twobit_window starts, sizes;
} twobit_runs;

// Starts as zeros, and needs no release.
typedef struct twobit_file {
  input *input;
  bool swapped;
  size_t offset_bytes;
  uint32_t records, taken;
  uint64_t entry_at;
  twobit_window index, body;

  // The record last taken.
  uint8_t name_bytes, name[TWOBIT_MOST_NAME_BYTES];
  uint32_t bases;
  uint64_t packed_at;
  twobit_runs runs[RUN_KINDS];
} twobit_file;

// Whether a file that starts so is 2bit, in either byte order.
bool twobit_has_signature(const uint8_t *start, size_t size_bytes);

levada_status twobit_open(twobit_file *self, input *source, levada_error *error);

// Goes on to the next record of the index, while fewer than `records` are taken.
levada_status twobit_take_record(twobit_file *self, levada_error *error);

// Puts the record's next `count` bases, from `first` on, at `place` in the planes, whose flags must be clear. Both
// `first` and `place` are multiples of 4.
levada_status twobit_take_bases(twobit_file *self, uint32_t first, uint32_t count, planes to, size_t place,
                                levada_error *error);

#endif
