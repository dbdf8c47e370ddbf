// Makes a 2bit file from records that come as planes. The file's index comes before all records, and a record's runs
// before its bases, so each kind of part waits in a spool, and the file is written from start to end when all are
// known.
#ifndef LEVADA_GENOME_BUILDER_H
#define LEVADA_GENOME_BUILDER_H

#include "workloads/convert/genome/genome.h"
#include "workloads/convert/genome/repeats.h"

typedef enum twobit_version { TWOBIT_SHORT, TWOBIT_LONG, TWOBIT_AS_NEEDED } twobit_version;

typedef struct builder_options {
  const char *source; // For messages.
  twobit_version version;
  bool mask, drop_repeats;
  size_t spool_bytes;        // The memory taken is at most about 100 times this,
  size_t held_bytes;         // and this, for bases.
  uint64_t most_short_bytes; // How far version 0 reaches.
} builder_options;

#define BUILDER_DEFAULTS                                                                                               \
  {                                                                                                                    \
    .version = TWOBIT_AS_NEEDED, .mask = true, .spool_bytes = 512 << 10, .held_bytes = 128 << 20,                      \
    .most_short_bytes = UINT32_MAX                                                                                     \
  }

// Only `name_bytes` of the name are spooled.
typedef struct builder_record {
  uint64_t line;
  uint32_t bases, runs[RUN_KINDS];
  bool repeated;
  uint8_t name_bytes, name[TWOBIT_MOST_NAME_BYTES];
} builder_record;

typedef struct builder_runs {
  spool starts, sizes;
  bool open; // The last base is in a run, which began at `start`.
  uint32_t start;
} builder_runs;

// Records that were left out.
typedef struct builder_omission {
  uint64_t count;
  builder_record first;
} builder_omission;

typedef struct builder {
  builder_options options;
  output *out;
  spool records, bases;
  builder_runs runs[RUN_KINDS];
  repeats names;
  builder_record record; // The one being added; it has no name before the first.
  uint8_t last_byte;     // Of its bases, while that is not full.
  uint64_t spooled_records;
  // Known after builder_finish.
  uint64_t written_records, written_bases;
  builder_omission empty, repeated;
  twobit_version version;
} builder;

void builder_init(builder *self, output *out, const builder_options *options);
// Accepts a zeroed builder.
void builder_deinit(builder *self);

// Ends any record and starts the next, whose header is on `line`. Refuses a name that 2bit cannot hold.
levada_status builder_begin(builder *self, const uint8_t *name, size_t name_bytes, uint64_t line, levada_error *error);

// Adds the bases [from, to) to the record. Unknown ones must be packed as 0.
levada_status builder_add(builder *self, planes bases, size_t from, size_t to, levada_error *error);

// Appends the whole file to the output. Every refusal comes before its first byte.
levada_status builder_finish(builder *self, levada_error *error);

#endif
