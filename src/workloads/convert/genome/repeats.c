#include "workloads/convert/genome/repeats.h"

#include "engine/base/clock.h"
#include "engine/base/portable.h"
#include "engine/base/sizes.h"

#include <stdlib.h>
#include <xxhash.h>

typedef struct sighting {
  uint64_t hash; // Never 0, which marks a free slot.
  uint64_t place;
} sighting;

typedef struct search {
  spool *part;
  uint64_t count;
  sighting *table;
  size_t slots;
  repeats_judge *judge;
  void *context;
} search;

void repeats_init(repeats *self, const output *beside, size_t spool_bytes) {
  // The seed changes no result. It keeps a file from being made of names that collide.
  *self = (repeats){.seed = clock_ns(), .most_table_bytes = 64 * spool_bytes};
  for (size_t i = 0; i < REPEATS_PARTS; i++) self->parts[i] = (spool){beside, spool_bytes};
}

void repeats_deinit(repeats *self) {
  for (size_t i = 0; i < REPEATS_PARTS; i++) spool_deinit(&self->parts[i]);
}

levada_status repeats_add(repeats *self, const void *name, size_t name_bytes, uint64_t place, levada_error *error) {
  uint64_t hash = XXH3_64bits_withSeed(name, name_bytes, self->seed);
  sighting seen = {hash ? hash : 1, place};
  return spool_append(&self->parts[seen.hash % REPEATS_PARTS], &seen, sizeof seen, error);
}

// Enters a name unless the table has it.
static levada_status enter(search *self, sighting seen, size_t *filled, levada_error *error) {
  size_t slot = levada_multiply_high(seen.hash, self->slots);
  for (; self->table[slot].hash; slot = slot + 1 == self->slots ? 0 : slot + 1) {
    bool same = false;
    if (self->table[slot].hash == seen.hash)
      TRY(self->judge(self->context, self->table[slot].place, seen.place, &same, error));
    if (same) return LEVADA_OK;
  }
  self->table[slot] = seen;
  ++*filled;
  return LEVADA_OK;
}

// Checks one of a part's `shares`, a power of two. One that overflows the table is checked as two halves.
static levada_status check_share(search *self, uint64_t share, uint64_t shares, levada_error *error) {
  memset(self->table, 0, self->slots * sizeof *self->table);
  TRY(spool_rewind(self->part, error));
  size_t filled = 0;
  for (uint64_t i = 0; i < self->count; i++) {
    sighting seen;
    TRY(spool_read(self->part, &seen, sizeof seen, error));
    if ((seen.hash / REPEATS_PARTS & (shares - 1)) != share) continue;
    if (4 * filled >= 3 * self->slots) {
      TRY(check_share(self, share, 2 * shares, error));
      return check_share(self, share + shares, 2 * shares, error);
    }
    TRY(enter(self, seen, &filled, error));
  }
  return LEVADA_OK;
}

levada_status repeats_find(repeats *self, repeats_judge *judge, void *context, levada_error *error) {
  for (size_t i = 0; i < REPEATS_PARTS; i++) {
    search each = {&self->parts[i], spool_size(&self->parts[i]) / sizeof(sighting), .judge = judge, .context = context};
    if (each.count < 2) continue;
    each.slots = size_min(2 * each.count, self->most_table_bytes / sizeof(sighting));
    each.table = malloc(each.slots * sizeof *each.table);
    if (!each.table) return fail_memory(error, "a table of names");
    levada_status status = check_share(&each, 0, 1, error);
    free(each.table);
    spool_deinit(each.part);
    TRY(status);
  }
  return LEVADA_OK;
}
