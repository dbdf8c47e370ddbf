// Small changes to a route, judged by the full estimate. They make up for the cuts and orders that the search left out.
#include "engine/plan/cluster/route_search.h"

typedef struct climb {
  const spread_problem *given;
  const route_rules *rules;
  spread_route *route;
  double seconds, effort;
} climb;

static bool leg_allowed(const climb *self, const spread_leg *leg) {
  size_t count = nodes_count(leg->nodes);
  if (!leg->sliced) return count == 1 || (count > 1 && self->rules->replicas);
  return count > 1 && self->rules->slices &&
         route_can_slice(self->given->chains, leg->first, leg->first + leg->count, count);
}

// Keeps new forms of two legs if they help.
static bool try_legs(climb *self, size_t a, spread_leg new_a, size_t b, spread_leg new_b) {
  if (self->effort <= 0 || !leg_allowed(self, &new_a) || !leg_allowed(self, &new_b)) return false;
  spread_route changed = *self->route;
  changed.legs[a] = new_a;
  changed.legs[b] = new_b;
  // Adding up an actor's cost takes about an eighth of a pricing.
  for (const spread_leg *leg = changed.legs; leg < changed.legs + changed.leg_count; leg++)
    self->effort -= (double)((nodes_count(leg->nodes) + 2) * (leg->count + 32)) / 8;
  double seconds = route_seconds(self->given, &changed);
  if (seconds >= self->seconds * (1 - 1e-9)) return false;
  *self->route = changed;
  self->seconds = seconds;
  return true;
}

// The cut before leg `b`.
static void move_cut(climb *self, size_t b) {
  const spread_leg *legs = self->route->legs;
  for (size_t step = 1; step < legs[b - 1].count + legs[b].count; step += 1 + step / 4) {
    for (int later = 0; later < 2; later++) {
      spread_leg left = legs[b - 1], right = legs[b];
      if ((later ? right.count : left.count) <= step) continue;
      size_t end = right.first + right.count;
      right.first = later ? right.first + step : right.first - step;
      left.count = right.first - left.first;
      right.count = end - right.first;
      try_legs(self, b - 1, left, b, right);
    }
  }
}

static spread_leg toggled(spread_leg leg, uint64_t nodes) {
  leg.nodes ^= nodes;
  leg.sliced &= nodes_count(leg.nodes) > 1;
  return leg;
}

// Gives one node of leg `a` to leg `b`, for nothing or for one of its own.
static void trade_node(climb *self, size_t a, size_t b) {
  spread_leg giver = self->route->legs[a], taker = self->route->legs[b];
  for (uint64_t mine = giver.nodes; mine; mine &= mine - 1) {
    uint64_t given = nodes_only(nodes_lowest(mine));
    if (try_legs(self, a, toggled(giver, given), b, toggled(taker, given))) return;
    for (uint64_t theirs = a < b ? taker.nodes : 0; theirs; theirs &= theirs - 1) {
      uint64_t pair = given | nodes_only(nodes_lowest(theirs));
      if (try_legs(self, a, toggled(giver, pair), b, toggled(taker, pair))) return;
    }
  }
}

void route_refine(const spread_problem *given, const route_rules *rules, spread_route *route) {
  climb self = {given, rules, route, route_seconds(given, route), rules->effort};
  double before = INFINITY;
  while (self.seconds < before) {
    before = self.seconds;
    for (size_t b = 1; b < route->leg_count; b++) move_cut(&self, b);
    for (size_t a = 0; a < route->leg_count; a++) {
      spread_leg other_way = route->legs[a];
      other_way.sliced = !other_way.sliced;
      try_legs(&self, a, other_way, a, other_way);
      for (size_t b = 0; b < route->leg_count; b++)
        if (a != b) trade_node(&self, a, b);
    }
  }
}
