#include "engine/run/cluster/expedition.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/device/cpu/cpu.h"
#include "engine/graph/travel.h"
#include "engine/run/cluster/links.h"
#include "engine/run/cluster/post.h"
#include "engine/run/cluster/roster.h"

#include <stdio.h>

// Moving must save this much, which pays for making the parts again and allows for a prediction's error.
#define LEAST_GAIN_SECONDS 0.5
#define LEAST_GAIN_SHARE 0.1

static uint64_t rank_bit(size_t rank) { return (uint64_t)1 << rank; }

void expedition_init(expedition *self, const job_brief *brief, spread_schedule wanted) {
  self->graph = brief->graph;
  self->kind = wanted;
  if (!brief->sends_parts || self->graph->actor_count > PROBLEM_MAX_ACTORS) return;
  for (size_t a = 0; a < self->graph->actor_count; a++) {
    levada_actor *actor = self->graph->actors[a];
    if (actor->travel && actor->travel->parts) self->actor = actor;
  }
  if (!self->actor) return;
  self->part_count = self->actor->travel->parts->count(self->actor);
  if (brief->copy_count <= 1) return;
  self->part_count = 0;
  if (roster_leads())
    snprintf(self->warning, sizeof self->warning,
             "rank 0 runs all %zu copies of this job alone: only a single one can use the other ranks",
             brief->copy_count);
}

// How many parts advance at once on so many cores.
static size_t lanes_of(const expedition *self, size_t cores) {
  return self->actor->travel->parts->fills_cores(self->actor) ? cores : 1;
}

static size_t turns_of(const expedition *self, size_t rank, size_t parts) {
  return divide_up(parts, lanes_of(self, roster_member(rank)->cores));
}

// Each rank gets a part, and then each further part goes where it is done soonest; at a tie, away from rank 0.
static relay_route deal(const expedition *self, uint64_t ranks) {
  relay_route route = {0};
  for (size_t rank = 0; rank < post_size(); rank++)
    if (ranks & rank_bit(rank)) route.shares[route.count++] = (relay_share){rank, 0, 1};
  relay_share *end = route.shares + route.count;
  for (size_t dealt = route.count; dealt < self->part_count; dealt++) {
    relay_share *best = route.shares;
    for (relay_share *share = best + 1; share < end; share++)
      if (turns_of(self, share->rank, share->count + 1) <= turns_of(self, best->rank, best->count + 1)) best = share;
    best->count++;
  }
  for (relay_share *share = route.shares + 1; share < end; share++) share->first = share[-1].first + share[-1].count;
  return route;
}

// The `count` other ranks that advance most parts at once, and among equals the nearest that were measured.
static uint64_t best_others(const expedition *self, size_t count) {
  uint64_t ranks = 0;
  for (size_t found = 0; found < size_min(count, post_size() - 1); found++) {
    size_t best = 0, most = 0;
    for (size_t rank = 1; rank < post_size(); rank++) {
      size_t lanes = size_min(lanes_of(self, roster_member(rank)->cores), self->part_count);
      bool nearer = lanes == most && 2 * self->links[rank].latency_ns < self->links[best].latency_ns;
      if ((ranks & rank_bit(rank)) || !(lanes > most || nearer)) continue;
      best = rank;
      most = lanes;
    }
    ranks |= rank_bit(best);
  }
  return ranks;
}

static relay_route named_route(const expedition *self) {
  if (self->kind == SPREAD_PIPELINE) return deal(self, best_others(self, 1));
  bool shares = self->kind == SPREAD_CORE_ASSIGNMENT && self->part_count > 1;
  return deal(self, best_others(self, self->part_count - shares) | shares);
}

// A part is taken to need as long on another rank's core as on this one's. Rank 0's link carries every token.
static double firing_ns(const expedition *self, const relay_route *route, double part_ns) {
  double part_bytes = 0, slowest_ns = 0, carrying_ns = 0;
  for (size_t p = 0; p < self->actor->port_count; p++)
    part_bytes += (double)self->actor->ports[p].token_bytes / (double)self->part_count;
  for (const relay_share *share = route->shares; share < route->shares + route->count; share++) {
    const member *there = roster_member(share->rank);
    const platform_link *link = &self->links[share->rank];
    double crowding = there->crowded ? (double)size_min(there->rivals, route->count) / (double)cpu_cores() : 1;
    double work_ns = part_ns * (double)turns_of(self, share->rank, share->count) * fmax(crowding, 1);
    slowest_ns = fmax(slowest_ns, work_ns + 2 * link->latency_ns);
    carrying_ns += share->rank ? part_bytes * (double)share->count / link->bytes_per_ns : 0;
  }
  return slowest_ns + carrying_ns;
}

// Rank 0's placement stays as it would be without a cluster, since other devices would give other bytes.
static double estimate_with(const expedition *self, decision *decided, double time_ns, candidate *out_candidate) {
  rehearsal_assume(&decided->rehearsal, self->actor->id, time_ns);
  out_candidate->placement.teams[self->actor->id] = 1;
  estimate_placement(&decided->problem, &out_candidate->placement, &out_candidate->estimate);
  return out_candidate->estimate.seconds;
}

static void search(expedition *self, decision *decided, double part_ns) {
  candidate trial = decided->list.candidates[0];
  double home_seconds = trial.estimate.seconds;
  double goal_seconds = home_seconds - fmax(LEAST_GAIN_SECONDS, LEAST_GAIN_SHARE * home_seconds);
  for (size_t others = 1; others < post_size(); others++)
    for (size_t shares = 0; shares <= 1 && others + shares <= self->part_count; shares++) {
      relay_route route = deal(self, best_others(self, others) | shares);
      double seconds = estimate_with(self, decided, firing_ns(self, &route, part_ns), &trial);
      if (seconds >= goal_seconds) continue;
      goal_seconds = seconds;
      self->route = route;
      self->kind = shares ? SPREAD_CORE_ASSIGNMENT : others > 1 ? SPREAD_SCATTER_GATHER : SPREAD_PIPELINE;
    }
}

// A firing on one thread of rank 0, over the turns that it takes there.
static double part_ns_of(const expedition *self, const problem *given) {
  double time_ns = 0;
  for (size_t mode = 0; mode < self->graph->modes; mode++)
    time_ns = fmax(time_ns, given->teams[0].firing_ns[mode][self->actor->id]);
  return time_ns / (double)divide_up(self->part_count, lanes_of(self, given->cores));
}

static bool may_gain(expedition *self, const decision *decided) {
  if (decided && !(decided->rehearsal.unknown & actor_bit(self->actor->id)))
    return decided->list.candidates[0].estimate.actor_seconds[self->actor->id] > LEAST_GAIN_SECONDS;
  snprintf(self->warning, sizeof self->warning,
           "actor '%s' has not been timed yet, so it stays on rank 0: name a --schedule to move it", self->actor->name);
  return false;
}

levada_status expedition_choose(expedition *self, decision *decided, levada_error *error) {
  if (!self->part_count || !roster_leads() || (self->kind == SPREAD_AUTO && !may_gain(self, decided))) return LEVADA_OK;
  for (size_t rank = 1; rank < post_size(); rank++) TRY(link_measure(rank, &self->links[rank], NULL, error));
  if (self->kind != SPREAD_AUTO) self->route = named_route(self);
  if (!decided) return LEVADA_OK;
  cost_row *costs = decided->problem.teams, at_home = *costs;
  double part_ns = part_ns_of(self, &decided->problem);
  if (self->kind == SPREAD_AUTO) search(self, decided, part_ns);
  *costs = at_home;
  if (!expedition_leaves(self)) return LEVADA_OK;
  decided->list.count = 1;
  estimate_with(self, decided, firing_ns(self, &self->route, part_ns), decided->list.candidates);
  return LEVADA_OK;
}

levada_status expedition_follow(expedition *self, const json_t *document, levada_error *error) {
  if (!self->actor) return LEVADA_OK;
  const json_t *list = json_object_get(json_object_get(document, "ranks"), self->actor->name);
  uint64_t ranks = 0;
  bool sound = !list || json_array_size(list) > 0;
  for (size_t i = 0; sound && i < json_array_size(list); i++) {
    json_int_t rank = json_integer_value(json_array_get(list, i));
    sound = json_is_integer(json_array_get(list, i)) && rank >= 0 && rank < SPREAD_MAX_NODES;
    ranks |= sound ? rank_bit((size_t)rank) : 0;
  }
  if (!sound) return levada_fail(error, LEVADA_INVALID, "expected a list of ranks as ranks.%s", self->actor->name);
  if (ranks <= 1) return LEVADA_OK;
  size_t needed = 64 - (size_t)__builtin_clzll(ranks), count = (size_t)__builtin_popcountll(ranks);
  if (!roster_leads() || needed > post_size())
    return levada_fail(error, LEVADA_INVALID, "the plan is for a cluster: start at least %zu ranks with mpirun",
                       needed);
  if (!self->part_count) return LEVADA_OK;
  if (count > self->part_count)
    return levada_fail(error, LEVADA_INVALID, "it gives actor '%s' %zu ranks: expected at most %zu, one for each part",
                       self->actor->name, count, self->part_count);
  const char *kind = json_string_value(json_object_get(document, "schedule"));
  TRY(spread_schedule_parse(kind ? kind : "", &self->kind, error));
  self->route = deal(self, ranks);
  return LEVADA_OK;
}

levada_status expedition_launch(expedition *self, const levada_settings *options, levada_error *error) {
  if (!expedition_leaves(self)) return LEVADA_OK;
  self->variants[self->actor->id] = &self->relay.variant;
  return relay_open(&self->relay, self->actor, &self->route, options, error);
}

void expedition_recall(expedition *self) { relay_close(&self->relay); }

// It is not cached, since it says little of what the actor takes on rank 0.
bool expedition_observe(const expedition *self, decision *decided) {
  if (!self->relay.firings) return false;
  decided->rehearsal.unknown &= ~actor_bit(self->actor->id);
  rehearsal_assume(&decided->rehearsal, self->actor->id, (double)self->relay.time_ns / (double)self->relay.firings);
  return true;
}

void expedition_annotate(const expedition *self, json_t *plan_object, json_t *warned) {
  if (!self->actor || !roster_leads()) return;
  json_t *ranks = json_object(), *own = json_array();
  for (size_t a = 0; a < self->graph->actor_count; a++)
    json_object_set_new(ranks, self->graph->actors[a]->name, json_pack("[i]", 0));
  for (size_t s = 0; s < self->route.count; s++)
    json_array_append_new(own, json_integer((json_int_t)self->route.shares[s].rank));
  if (expedition_leaves(self)) {
    json_object_set(ranks, self->actor->name, own);
    json_object_set_new(plan_object, "schedule", json_string(spread_schedule_name(self->kind)));
  }
  json_decref(own);
  json_object_set_new(plan_object, "ranks", ranks);
  if (!warned || !*self->warning) return;
  if (!json_object_get(warned, "warnings")) json_object_set_new(warned, "warnings", json_array());
  json_array_append_new(json_object_get(warned, "warnings"), json_string(self->warning));
}
