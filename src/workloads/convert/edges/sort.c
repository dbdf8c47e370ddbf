// Sorts the store in place. Each segment is partitioned by the top bits of its keys, and again where a range is still
// crowded. Each part is then gathered into the cache, sorted there by radix, and put back.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/convert/edges/store.h"

#include <stdlib.h>
#include <string.h>

enum {
  MOST_SEGMENTS = 256,
  LEAST_SEGMENT_WORDS = 64 << 10,
  PART_WORDS = 32 << 10, // What a partition aims at.
  MOST_PART_WORDS = 128 << 10,
  LEAST_FAN_BITS = 4,
  MOST_FAN_BITS = 11,
};

// Moves each record to the next of `places` for its digit, ((key - low) >> shift) & mask.
static inline void scatter(const uint64_t *from, uint64_t *to, size_t count, size_t width, uint64_t low, unsigned shift,
                           uint64_t mask, uint32_t *places) {
  if (width == 1) {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) to[places[((from[i] - low) >> shift) & mask]++] = from[i];
  } else {
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++)
      memcpy(to + 2 * (size_t)places[((from[2 * i] - low) >> shift) & mask]++, from + 2 * i, 2 * sizeof *from);
  }
}

// Turns tallies into the places at which each digit starts. False if all `count` have the same digit.
static bool find_places(uint32_t *tallies, size_t digits, size_t count) {
  bool mixed = true;
  uint32_t place = 0;
  for (size_t digit = 0; digit < digits; digit++) {
    uint32_t tally = tallies[digit];
    mixed &= tally != count;
    tallies[digit] = place;
    place += tally;
  }
  return mixed;
}

static inline __attribute__((always_inline)) void tally_digits(const uint64_t *records, size_t count, size_t width,
                                                               unsigned passes, unsigned step, uint32_t *tallies) {
  const uint64_t mask = ((uint64_t)1 << step) - 1;
  for (size_t i = 0; i < count; i++) {
    uint64_t key = records[i * width];
    for (unsigned pass = 0; pass < passes; pass++, key >>= step) tallies[(pass << RADIX_BITS) + (key & mask)]++;
  }
}

uint64_t *radix_sort(uint64_t *records, uint64_t *spare, size_t count, size_t width, unsigned bits, uint32_t *tallies) {
  if (bits == 0) return records;
  const unsigned passes = (unsigned)divide_up(bits, RADIX_BITS), step = (unsigned)divide_up(bits, passes);
  const size_t digits = (size_t)1 << step;
  for (unsigned pass = 0; pass < passes; pass++) memset(tallies + (pass << RADIX_BITS), 0, digits * sizeof *tallies);
  switch (passes) { // The usual counts are unrolled.
  case 3: tally_digits(records, count, width, 3, step, tallies); break;
  case 4: tally_digits(records, count, width, 4, step, tallies); break;
  default: tally_digits(records, count, width, passes, step, tallies);
  }
  for (unsigned pass = 0; pass < passes; pass++) {
    uint32_t *places = tallies + (pass << RADIX_BITS);
    if (!find_places(places, digits, count)) continue;
    scatter(records, spare, count, width, 0, pass * step, digits - 1, places);
    uint64_t *sorted = spare;
    spare = records;
    records = sorted;
  }
  return records;
}

// The keys from `low` to `high`, which have a slice of each segment.
typedef struct key_range {
  uint64_t low, high;
  const size_t *begins, *ends;
} key_range;

typedef struct partition {
  const edge_order *order;
  key_range range;
  unsigned shift;
  size_t fan;
  size_t *cuts; // [fan + 1][segments]
} partition;

static levada_status partition_segment(void *context, size_t segment, void *scratch, levada_error *error) {
  (void)error;
  const partition *self = context;
  const size_t begin = self->range.begins[segment], count = self->range.ends[segment] - begin;
  const size_t width = self->order->store->width, segments = self->order->segments;
  const uint64_t low = self->range.low;
  const unsigned shift = self->shift;
  uint64_t *records = self->order->store->memory.words + begin * width;
  uint32_t places[1 << MOST_FAN_BITS] = {0};
  for (size_t i = 0; i < count; i++) places[(records[i * width] - low) >> shift]++;
  bool mixed = find_places(places, self->fan, count);
  for (size_t digit = 0; digit < self->fan; digit++) self->cuts[digit * segments + segment] = begin + places[digit];
  self->cuts[self->fan * segments + segment] = begin + count;
  if (mixed) {
    memcpy(scratch, records, count * width * sizeof *records);
    scatter(scratch, records, count, width, low, shift, UINT64_MAX, places);
  }
  return LEVADA_OK;
}

static levada_status open_part(edge_order *self, uint64_t low, levada_error *error) {
  if (self->part_count == self->part_room) {
    self->part_room = 2 * self->part_room + 1;
    edge_part *parts = realloc(self->parts, self->part_room * sizeof *parts);
    if (parts) self->parts = parts;
    size_t *cuts = realloc(self->cuts, (self->part_room + 1) * self->segments * sizeof *cuts);
    if (cuts) self->cuts = cuts;
    if (!parts || !cuts) return fail_memory(error, "the graph's parts");
  }
  self->parts[self->part_count++] = (edge_part){.low = low};
  return LEVADA_OK;
}

// Small neighbours become one part.
static levada_status add_part(edge_order *self, key_range range, size_t count, levada_error *error) {
  if (!self->part_count || (self->parts[self->part_count - 1].count + count) * self->store->width > PART_WORDS)
    TRY(open_part(self, range.low, error));
  edge_part *last = &self->parts[self->part_count - 1];
  last->high = range.high;
  last->count += count;
  memcpy(self->cuts + self->part_count * self->segments, range.ends, self->segments * sizeof *range.ends);
  return LEVADA_OK;
}

// Adds the parts of a range. Each level takes at least LEAST_FAN_BITS off its span.
static levada_status divide(edge_order *self, key_range range, levada_actor *actor, levada_error *error) {
  const size_t width = self->store->width, segments = self->segments;
  size_t count = 0, longest = 0;
  for (size_t segment = 0; segment < segments; segment++) {
    count += range.ends[segment] - range.begins[segment];
    longest = size_max(longest, range.ends[segment] - range.begins[segment]);
  }
  if (count == 0) return LEVADA_OK;
  range.high = size_min(range.high, (range.high >> 32 << 32) + self->store->vertices - 1);
  if (count * width <= MOST_PART_WORDS || range.low == range.high) return add_part(self, range, count, error);

  unsigned span_bits = bit_length(range.high - range.low);
  unsigned fan_bits =
      (unsigned)size_min(size_max(bit_length(count * width / PART_WORDS), LEAST_FAN_BITS), MOST_FAN_BITS);
  partition split = {self, range, span_bits > fan_bits ? span_bits - fan_bits : 0};
  split.fan = ((range.high - range.low) >> split.shift) + 1;
  split.cuts = malloc((split.fan + 1) * segments * sizeof *split.cuts);
  if (!split.cuts) return fail_memory(error, "the graph's parts");
  levada_status status =
      edges_spread(actor, segments, longest * width * sizeof(uint64_t), partition_segment, &split, error);
  for (size_t digit = 0; digit < split.fan && status == LEVADA_OK; digit++) {
    uint64_t low = range.low + (digit << split.shift), high = low + (((uint64_t)1 << split.shift) - 1);
    const size_t *begins = split.cuts + digit * segments;
    status = divide(self, (key_range){low, size_min(high, range.high), begins, begins + segments}, actor, error);
  }
  free(split.cuts);
  return status;
}

// In the cache a key is packed: its row counts from the part's first, and directly precedes the bits of its column.
typedef struct packing {
  uint64_t first_row;
  unsigned column_bits;
} packing;

static inline uint64_t pack(packing how, uint64_t key) {
  return ((key >> 32) - how.first_row) << how.column_bits | (uint32_t)key;
}

static inline uint64_t unpack(packing how, uint64_t packed) {
  return ((packed >> how.column_bits) + how.first_row) << 32 | (packed & (((uint64_t)1 << how.column_bits) - 1));
}

static inline __attribute__((always_inline)) void copy_part(const edge_order *self, size_t part, size_t width,
                                                            packing how, bool back, uint64_t *restrict records) {
  for (size_t segment = 0; segment < self->segments; segment++) {
    edge_slice slice = edge_order_slice(self, part, segment);
    for (uint64_t *restrict edge = slice.begin; edge < slice.end; edge += width, records += width) {
      uint64_t *to = back ? edge : records, *from = back ? records : edge;
      to[0] = back ? unpack(how, from[0]) : pack(how, from[0]);
      if (width == 2) to[1] = from[1];
    }
  }
}

static bool ascends(const uint64_t *records, size_t count, size_t width) {
  for (size_t i = 1; i < count; i++)
    if (records[i * width] < records[(i - 1) * width]) return false;
  return true;
}

static inline __attribute__((always_inline)) void sort_records(const edge_order *self, size_t index, size_t width,
                                                               void *scratch) {
  edge_part *part = &self->parts[index];
  const size_t count = part->count;
  const packing how = {part->low >> 32, bit_length(self->store->vertices - 1)};
  uint64_t *records = (uint64_t *)((char *)scratch + RADIX_TALLY_BYTES);
  copy_part(self, index, width, how, false, records);
  if (!ascends(records, count, width)) {
    unsigned bits = bit_length((part->high >> 32) - how.first_row) + how.column_bits;
    records = radix_sort(records, records + count * width, count, width, bits, scratch);
    copy_part(self, index, width, how, true, records);
  }
  size_t repeats = 0;
  for (size_t i = 1; i < count; i++)
    if (records[i * width] == records[(i - 1) * width] && !repeats++) part->repeated = unpack(how, records[i * width]);
  part->distinct = count - repeats;
  part->low = unpack(how, records[0]);
  part->high = unpack(how, records[(count - 1) * width]);
}

static levada_status sort_part(void *context, size_t index, void *scratch, levada_error *error) {
  (void)error;
  const edge_order *self = context;
  edge_part *part = &self->parts[index];
  if (part->low == part->high) {
    part->distinct = 1;
    part->repeated = part->low;
  } else if (self->store->width == 1) {
    sort_records(self, index, 1, scratch);
  } else {
    sort_records(self, index, 2, scratch);
  }
  return LEVADA_OK;
}

levada_status edge_order_init(edge_order *self, edge_store *store, levada_actor *actor, levada_error *error) {
  *self = (edge_order){.store = store, .part_room = 1};
  if (store->count == 0) return LEVADA_OK;
  size_t length = size_max(divide_up(store->count, MOST_SEGMENTS), LEAST_SEGMENT_WORDS / store->width);
  if (length > UINT32_MAX) return fail_memory(error, "so many edges");
  self->segments = divide_up(store->count, length);
  self->parts = calloc(1, sizeof *self->parts);
  self->cuts = malloc(2 * self->segments * sizeof *self->cuts);
  if (!self->parts || !self->cuts) return fail_memory(error, "the graph's parts");
  size_t bounds[MOST_SEGMENTS + 1];
  for (size_t segment = 0; segment <= self->segments; segment++)
    bounds[segment] = size_min(segment * length, store->count);
  memcpy(self->cuts, bounds, self->segments * sizeof *bounds);
  TRY(divide(self, (key_range){0, (store->vertices << 32) - 1, bounds, bounds + 1}, actor, error));
  size_t words = size_min(store->count * store->width, MOST_PART_WORDS);
  return edges_spread(actor, self->part_count, RADIX_TALLY_BYTES + 2 * words * sizeof(uint64_t), sort_part, self,
                      error);
}

void edge_order_deinit(edge_order *self) {
  free(self->parts);
  free(self->cuts);
  *self = (edge_order){0};
}
