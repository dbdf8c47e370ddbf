// Finds repeated names among any number, in bounded memory. Their hashes are spooled in parts, and each part is then
// checked through one table, in several passes if it overflows that.
#ifndef LEVADA_GENOME_REPEATS_H
#define LEVADA_GENOME_REPEATS_H

#include "workloads/convert/genome/spool.h"

enum { REPEATS_PARTS = 32 };

typedef struct repeats {
  spool parts[REPEATS_PARTS];
  uint64_t seed;
  size_t most_table_bytes;
} repeats;

// Each part keeps `spool_bytes` in memory, and the table takes 64 times that.
void repeats_init(repeats *self, const output *beside, size_t spool_bytes);
void repeats_deinit(repeats *self);

// `place` is the caller's own way to find the name again.
levada_status repeats_add(repeats *self, const void *name, size_t name_bytes, uint64_t place, levada_error *error);

// Says whether two names of one hash are the same, and acts on it. It may be asked about a pair twice.
typedef levada_status repeats_judge(void *context, uint64_t earlier, uint64_t later, bool *out_same,
                                    levada_error *error);

// Once, after the last name. Each repeat meets the judge together with the first of its kind.
levada_status repeats_find(repeats *self, repeats_judge *judge, void *context, levada_error *error);

#endif
