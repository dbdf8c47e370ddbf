// Prioritised replay's rules and tree, on every device.
//
// A slot's priority is a 32-bit count of 2^-20, so it spans 1e-6 to 4096; only an empty slot has 0. Sums have 64 bits
// and are exact, so the tree cannot drift or overflow, and no order of updates can change it.
//
// Entries are numbered level by level from the top: 0 to 15 add up to the total, and the children of entry e start at
// 16 * (e + 1). Those before `first_leaf` are sums, and slot s is entry `first_leaf + s`, kept in an array of its own.

#define TREE_WIDTH 16
#define TREE_ONE (1U << 20)
#define TREE_MOST_LAG 64

typedef struct tree_shape {
  levada_u64 key;
  levada_u64 stratum; // A batch's equal shares of 2^64.
  levada_u32 capacity, first_leaf;
  int depth; // Levels of sums.
  int batch_size;
  int pending; // Batches that are drawn before the first one's errors arrive.
  float alpha, epsilon, first_beta, beta_rise;
} tree_shape;

typedef struct tree_counters {
  replay_counters replay; // Transitions from `clock` on have no priority until the next batch.
  levada_u64 largest;     // Priority seen.
  // The clock at which each pending batch was drawn, by its number modulo `pending`; 0 for no batch.
  levada_u64 clocks[TREE_MOST_LAG + 1];
} tree_counters;

// `count` slots from `first` on, wrapping at the capacity.
typedef struct tree_run {
  levada_u32 first, count;
} tree_run;

// The slots that took the transitions numbered from `begin` up to `end`.
LEVADA_FUNCTION tree_run tree_written(tree_shape shape, levada_u64 begin, levada_u64 end) {
  tree_run run = {(levada_u32)(begin % shape.capacity),
                  (levada_u32)(end - begin < shape.capacity ? end - begin : shape.capacity)};
  return run;
}

LEVADA_FUNCTION levada_u32 tree_wrap(tree_shape shape, levada_u32 slot) {
  return slot < shape.capacity ? slot : slot - shape.capacity;
}

// (|error| + epsilon) ^ alpha, rounded into a leaf's range; or 0 if the error is not finite.
LEVADA_FUNCTION levada_u32 tree_priority(tree_shape shape, float error) {
  float size = power_clamp(fabsf(error) + shape.epsilon, 1e-20f, 3e38f);
  float units = power_exp2(power_clamp(fmaf(shape.alpha, power_log2(size), 20.0f), 0.0f, 31.999998f));
  return (levada_u32)(units + 0.5f) & (0U - ((power_bits(error) & 0x7FFFFFFFU) < 0x7F800000U));
}

// Whether sample `i` of a batch sets its slot's priority: it must be the last that drew the slot, and the slot must not
// be among those that were `overwritten` since.
LEVADA_FUNCTION bool tree_counts(tree_shape shape, LEVADA_GLOBAL const levada_u32 *slots, int i, tree_run overwritten) {
  bool last = i + 1 == shape.batch_size || slots[i + 1] != slots[i];
  return last && tree_wrap(shape, slots[i] + shape.capacity - overwritten.first) >= overwritten.count;
}

// Where sample `i` of a batch falls in the running sum of the priorities: anywhere in the `i`th share of `total`.
LEVADA_FUNCTION levada_u64 tree_aim(tree_shape shape, levada_u64 batch, int i, levada_u64 total) {
  levada_u64 within = random_below(random_bits(shape.key, batch * shape.batch_size + i), shape.stratum);
  return random_below(i * shape.stratum + within, total);
}

LEVADA_FUNCTION float tree_beta(tree_shape shape, levada_u64 clock) {
  return power_clamp(fmaf((float)clock, shape.beta_rise, shape.first_beta), 0.0f, 1.0f);
}

// (N * P) ^ -beta over its maximum in the batch, which is that of the `least` priority.
LEVADA_FUNCTION float tree_weight(levada_u32 priority, levada_u32 least, float beta) {
  float exponent = fmaf(beta, power_log2((float)least) - power_log2((float)priority), 32.0f);
  return power_exp2(power_clamp(exponent, 0.0f, 32.0f)) * (1.0f / 4294967296.0f);
}
