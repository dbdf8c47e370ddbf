// Edges in memory, and their sorting in place.
#ifndef LEVADA_CONVERT_EDGES_STORE_H
#define LEVADA_CONVERT_EDGES_STORE_H

#include <levada/actor.h>

// Memory that grows without a copy. Starts as `{0}`, and what it gains is zeros.
typedef struct pages {
  uint64_t *words;
  size_t size_bytes;
} pages;

levada_status pages_reserve(pages *self, size_t size_bytes, levada_error *error);
void pages_release(pages *self);

// Each edge is `width` words: its key, row << 32 | column, and then perhaps the bits of its weight.
typedef struct edge_store {
  pages memory;
  size_t count, width;
  uint64_t vertices;
} edge_store;

// Calls `task` for each of `items` on the actor's cores, with `scratch_bytes` to itself. Gives one of the failures.
typedef levada_status edge_task(void *context, size_t item, void *scratch, levada_error *error);
levada_status edges_spread(levada_actor *actor, size_t items, size_t scratch_bytes, edge_task *task, void *context,
                           levada_error *error);

// Sorts up to UINT32_MAX records of `width` words by their first, which is below 2^bits, and keeps the order of equal
// ones. Gives `records` or `spare`, whichever holds the result. `tallies` has RADIX_TALLY_BYTES.
enum { RADIX_BITS = 12, RADIX_MOST_PASSES = 6, RADIX_TALLY_BYTES = RADIX_MOST_PASSES * sizeof(uint32_t) << RADIX_BITS };
uint64_t *radix_sort(uint64_t *records, uint64_t *spare, size_t count, size_t width, unsigned bits, uint32_t *tallies);

static inline unsigned bit_length(uint64_t value) { return value ? 64 - (unsigned)__builtin_clzll(value) : 0; }

// The edges of one range of keys, which fit a core's cache unless they are all the same.
typedef struct edge_part {
  uint64_t low, high; // Its least and greatest key; until it is sorted, bounds on them.
  size_t count, distinct;
  uint64_t repeated; // The least key that it holds twice, if there is one.
} edge_part;

// The store is cut into segments, and each part has a slice of each segment. Taken part by part and then segment by
// segment, the edges ascend, and equal keys keep the order that they had. Starts as `{0}`.
typedef struct edge_order {
  edge_store *store;
  edge_part *parts; // None is empty.
  size_t *cuts;     // [parts + 1][segments]: the index of the first edge of each slice.
  size_t part_count, part_room, segments;
} edge_order;

levada_status edge_order_init(edge_order *self, edge_store *store, levada_actor *actor, levada_error *error);
void edge_order_deinit(edge_order *self);

typedef struct edge_slice {
  uint64_t *begin, *end;
} edge_slice;

// Slices are short and far apart, so this also asks the memory for a later one.
static inline edge_slice edge_order_slice(const edge_order *self, size_t part, size_t segment) {
  const size_t *begins = self->cuts + part * self->segments, *ends = begins + self->segments,
               width = self->store->width;
  uint64_t *words = self->store->memory.words;
  if (segment + 2 < self->segments) {
    size_t first = begins[segment + 2] * width, last = ends[segment + 2] * width;
    for (size_t at = first; at < last && at < first + 256; at += 8) __builtin_prefetch(words + at);
  }
  return (edge_slice){words + begins[segment] * width, words + ends[segment] * width};
}

// Numbers ids in the order of their coming, and at the end by size. Starts as `{0}`.
typedef struct edge_numbering {
  pages table; // Pairs of an id and 1 + its number. After `finish`, the ids alone, ascending.
  size_t count;
  unsigned bits;
} edge_numbering;

// Replaces each id by its number. `source` names the input in a refusal.
levada_status edge_numbering_apply(edge_numbering *self, uint64_t *ids, size_t count, const char *source,
                                   levada_error *error);
// Changes the store's numbers to ranks.
levada_status edge_numbering_finish(edge_numbering *self, edge_store *store, levada_actor *actor, levada_error *error);

#endif
