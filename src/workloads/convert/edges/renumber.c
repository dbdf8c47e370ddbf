// Ids to their ranks, through a hash table with open addressing that is at most half full.
#include "engine/base/error.h"
#include "engine/base/random.h"
#include "engine/base/sizes.h"
#include "workloads/convert/edges/store.h"

#include <stdlib.h>

enum { FIRST_BITS = 10, LOOK_AHEAD = 16, BATCH_EDGES = 64 << 10 };

static size_t home_of(uint64_t id, unsigned bits) { return random_mix(id) >> (64 - bits); }

// The pair of an id, or the empty one where it belongs.
static uint64_t *find_pair(uint64_t *table, unsigned bits, uint64_t id) {
  size_t slot = home_of(id, bits), mask = ((size_t)1 << bits) - 1;
  while (table[2 * slot + 1] && table[2 * slot] != id) slot = (slot + 1) & mask;
  return table + 2 * slot;
}

static levada_status grow(edge_numbering *self, levada_error *error) {
  unsigned bits = self->bits ? self->bits + 1 : FIRST_BITS;
  pages table = {0};
  TRY(pages_reserve(&table, 2 * sizeof(uint64_t) << bits, error));
  for (size_t slot = 0; self->bits && slot < (size_t)1 << self->bits; slot++) {
    const uint64_t *old = self->table.words + 2 * slot;
    if (!old[1]) continue;
    uint64_t *pair = find_pair(table.words, bits, old[0]);
    pair[0] = old[0];
    pair[1] = old[1];
  }
  pages_release(&self->table);
  *self = (edge_numbering){table, self->count, bits};
  return LEVADA_OK;
}

levada_status edge_numbering_apply(edge_numbering *self, uint64_t *ids, size_t count, const char *source,
                                   levada_error *error) {
  while (2 * (self->count + count) > (size_t)1 << self->bits) TRY(grow(self, error));
  for (size_t i = 0; i < count + LOOK_AHEAD; i++) {
    if (i < count) __builtin_prefetch(self->table.words + 2 * home_of(ids[i], self->bits));
    if (i < LOOK_AHEAD) continue;
    uint64_t *id = ids + i - LOOK_AHEAD, *pair = find_pair(self->table.words, self->bits, *id);
    if (!pair[1]) {
      pair[0] = *id;
      pair[1] = ++self->count;
    }
    *id = pair[1] - 1;
  }
  if (self->count <= INT32_MAX) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "%s has over %d vertices, which is the most that can be numbered", source,
                     INT32_MAX);
}

typedef struct ranking {
  edge_store *store;
  uint32_t *ranks; // By number.
} ranking;

static void rank_batch(void *context, size_t batch) {
  const ranking *self = context;
  size_t end = size_min((batch + 1) * BATCH_EDGES, self->store->count), width = self->store->width;
  for (size_t i = batch * BATCH_EDGES; i < end; i++) {
    uint64_t *key = self->store->memory.words + i * width;
    *key = (uint64_t)self->ranks[*key >> 32] << 32 | self->ranks[(uint32_t)*key];
  }
}

levada_status edge_numbering_finish(edge_numbering *self, edge_store *store, levada_actor *actor, levada_error *error) {
  if (self->count == 0) return LEVADA_OK;
  uint64_t *table = self->table.words, all_bits = 0;
  for (size_t slot = 0, kept = 0; kept < self->count; slot++) {
    table[2 * kept] = table[2 * slot];
    table[2 * kept + 1] = table[2 * slot + 1];
    all_bits |= table[2 * slot];
    kept += table[2 * slot + 1] != 0;
  }
  pages scratch = {0};
  TRY(pages_reserve(&scratch, size_max(self->count * sizeof(uint32_t), RADIX_TALLY_BYTES), error));
  ranking work = {store, (uint32_t *)scratch.words};
  const uint64_t *sorted = radix_sort(table, table + 2 * self->count, self->count, 2, bit_length(all_bits), work.ranks);
  for (size_t rank = 0; rank < self->count; rank++) {
    work.ranks[sorted[2 * rank + 1] - 1] = (uint32_t)rank;
    table[rank] = sorted[2 * rank];
  }
  levada_actor_parallel(actor, divide_up(store->count, BATCH_EDGES), rank_batch, &work);
  pages_release(&scratch);
  return LEVADA_OK;
}
