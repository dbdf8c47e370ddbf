// A made-up genome like a mammal's: records of falling length, half of each masked in runs of some hundreds of bases,
// and a few long gaps.
#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "workloads/convert/genome/builder.h"

#include <inttypes.h>
#include <stdio.h>

// A block is a whole number of both groups and lines.
enum { COLUMNS = 60, BLOCK_GROUPS = 240, BLOCK_BASES = BLOCK_GROUPS * GROUP_BASES, RECORDS = 24 };

// The longest stretch outside and inside each kind of run.
static const uint32_t longest[RUN_KINDS][2] = {{400000, 20000}, {600, 600}};

typedef struct sampler {
  uint64_t seed, draws;
  bool inside[RUN_KINDS];
  size_t left[RUN_KINDS]; // Of the current stretch.
  uint64_t block[BLOCK_GROUPS * GROUP_BYTES / sizeof(uint64_t)];
} sampler;

static uint64_t draw(sampler *self) { return random_bits(self->seed, self->draws++); }

static planes draw_block(sampler *self) {
  const planes block = planes_at(self->block, BLOCK_GROUPS, 0);
  memset(self->block, 0, sizeof self->block);
  for (size_t i = 0; i < BLOCK_GROUPS * GROUP_PACKED_BYTES / sizeof(uint64_t); i++) self->block[i] = draw(self);
  for (int kind = 0; kind < RUN_KINDS; kind++)
    for (size_t at = 0, end; at < BLOCK_BASES; at = end) {
      if (!self->left[kind]) {
        self->inside[kind] = !self->inside[kind];
        self->left[kind] = 1 + random_below(draw(self), longest[kind][self->inside[kind]]);
      }
      end = size_min(at + self->left[kind], BLOCK_BASES);
      self->left[kind] -= end - at;
      if (!self->inside[kind]) continue;
      flags_set(block.flags[kind], at, end);
      for (size_t base = at; kind == RUNS_UNKNOWN && base < end; base++)
        block.packed[base / 4] &= ~(0xC0 >> base % 4 * 2);
    }
  return block;
}

static levada_status write_lines(output *out, planes block, size_t bases, levada_error *error) {
  uint8_t letters[BLOCK_BASES];
  base_kernels_scalar.expand(block, BLOCK_GROUPS, letters);
  for (size_t at = 0; at < bases; at += COLUMNS) {
    TRY(output_write(out, letters + at, size_min(bases - at, COLUMNS), error));
    TRY(output_write(out, "\n", 1, error));
  }
  return LEVADA_OK;
}

// Gives the records to `twobit`, or without that writes them as FASTA.
static levada_status draw_genome(output *out, builder *twobit, uint64_t bases, uint64_t seed, levada_error *error) {
  sampler self = {.seed = seed, .inside = {true, true}};
  for (uint64_t record = 1; bases; record++) {
    uint64_t left = size_min(record < RECORDS ? size_max(bases / 8, 1000) : bases, size_min(bases, INT32_MAX));
    bases -= left;
    char header[32];
    size_t size = snprintf(header, sizeof header, ">chr%" PRIu64 "\n", record);
    TRY(twobit ? builder_begin(twobit, (const uint8_t *)header + 1, size - 2, record, error)
               : output_write(out, header, size, error));
    for (; left; left -= size) {
      size = size_min(left, BLOCK_BASES);
      planes block = draw_block(&self);
      TRY(twobit ? builder_add(twobit, block, 0, size, error) : write_lines(out, block, size, error));
    }
  }
  return twobit ? builder_finish(twobit, error) : LEVADA_OK;
}

levada_status genome_sample_fasta(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error) {
  return draw_genome(out, NULL, size_bytes - size_bytes / (COLUMNS + 1), seed, error);
}

levada_status genome_sample_twobit(output *out, uint64_t size_bytes, uint64_t seed, levada_error *error) {
  builder_options options = BUILDER_DEFAULTS;
  options.source = "the sample";
  builder twobit;
  builder_init(&twobit, out, &options);
  // The runs take a twentieth of the file.
  levada_status status = draw_genome(out, &twobit, 4 * (size_bytes - size_bytes / 20), seed, error);
  builder_deinit(&twobit);
  return status;
}
