// Planes of bases (genome_chunks.cl), and the loops that turn letters into them and back.
#ifndef LEVADA_GENOME_BASES_H
#define LEVADA_GENOME_BASES_H

#include "engine/base/portable.h"
#include "engine/device/cpu/cpu.h"

#include "workloads/convert/genome/genome_chunks.cl"

// The two kinds of run, in the order of a 2bit record.
enum { RUNS_UNKNOWN, RUNS_LOWER, RUN_KINDS };

typedef struct planes {
  uint8_t *packed;
  uint64_t *flags[RUN_KINDS];
} planes;

// The planes of `groups` groups at `start`, which is aligned to 8, from group `skipped` on.
static inline planes planes_at(const void *start, size_t groups, size_t skipped) {
  uint8_t *packed = (uint8_t *)start;
  uint64_t *flags = (uint64_t *)(packed + groups * GROUP_PACKED_BYTES) + skipped;
  return (planes){packed + skipped * GROUP_PACKED_BYTES, {flags, flags + groups}};
}

// Sets the flags [from, to).
void flags_set(uint64_t *flags, size_t from, size_t to);

void base_classes_init(base_classes *classes);

typedef struct base_kernels {
  // Copies the bases of some text as letters, and gives their number. It may write a group beyond `size` letters. Adds
  // to the tally's lines and strays.
  size_t (*compact)(const base_classes *classes, const uint8_t *text, size_t size, uint8_t *letters,
                    packed_head *tally);
  // Adds to the tally's ambiguous letters and uracils.
  void (*pack)(const base_classes *classes, const uint8_t *letters, size_t groups, planes to, packed_head *tally);
  void (*expand)(planes from, size_t groups, uint8_t *letters);
} base_kernels;

const base_kernels *base_kernels_for(cpu_isa isa);

// The vector loops leave text with anything but letters, spaces and line ends to the scalar one.
extern const base_kernels base_kernels_scalar, base_kernels_avx2, base_kernels_avx512;

#endif
