// Finds actors that serve whichever of two inputs has tokens, as a memory with a read and a write port does.
#include "workloads/cal/classify/cadence.h"

static bool is_same(const cal_expression *one, const cal_expression *other) {
  bool same = one->form == other->form && one->op == other->op && one->count == other->count &&
              one->variable == other->variable && one->routine == other->routine &&
              cal_value_equal(one->value, other->value);
  for (size_t i = 0; same && i < one->count; i++) same = is_same(one->operands[i], other->operands[i]);
  return same;
}

static bool reads_another_port(const cal_action *one, const cal_action *other) {
  for (size_t i = 0; i < one->input_count; i++) {
    bool shared = false;
    for (size_t j = 0; j < other->input_count; j++) shared |= one->patterns[i].port == other->patterns[j].port;
    if (!shared) return true;
  }
  return false;
}

// Guards that differ are taken to exclude each other.
static bool compete(const cal_action *one, const cal_action *other) {
  bool same = one->guard_count == other->guard_count;
  for (size_t i = 0; same && i < one->guard_count; i++) same = is_same(one->guards[i], other->guards[i]);
  return same && reads_another_port(one, other) && reads_another_port(other, one);
}

const cal_action *cal_find_arbitration(const cal_entity *actor) {
  enum { MOST_PAIRS = 1 << 20 };
  size_t pairs = 0;
  for (const cal_state *state = actor->states; state < actor->states + actor->state_count; state++)
    for (size_t low = 1; low < state->count && pairs < MOST_PAIRS; pairs += low++)
      for (size_t high = 0; high < low; high++) {
        const cal_action *rival = &actor->actions[state->offers[low].action];
        if (compete(&actor->actions[state->offers[high].action], rival)) return rival;
      }
  return NULL;
}
