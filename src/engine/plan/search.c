#include "engine/plan/search.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/plan/model.h"
#include "engine/plan/passage.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_PLACEMENTS = 1500, MOST_WORKERS = 16, KEPT_ALIKE = 2 };

#define TEAM_GAIN 0.98 // A larger team must cut the time to this.

typedef struct search {
  const problem *given;
  size_t actor_count, most_workers;
  uint8_t options[PROBLEM_MAX_ACTORS][PLATFORM_MAX_DEVICES]; // The devices that each actor may use.
  size_t option_counts[PROBLEM_MAX_ACTORS];
  size_t visited;
  bool counting;
  shortlist varied, overall, on_host;
} search;

static bool may_use(const problem *given, const cost_row *row, size_t actor) {
  return row->team && row->team <= given->cores && (row->actors & actor_bit(actor));
}

// Each actor starts with the team that suits it alone. Where workers then compete for cores, smaller ones may be
// better.
static void choose_teams(const search *s, candidate *trial) {
  const problem *given = s->given;
  placement *choice = &trial->placement;
  bool shares = false;
  for (size_t a = 0; a < s->actor_count; a++) {
    const cost_row *best = given->teams;
    for (const cost_row *row = best + 1; choice->devices[a] == PLATFORM_HOST && row < given->teams + PROBLEM_MAX_TEAMS;
         row++)
      if (may_use(given, row, a) && model_actor_ns(given, row, a) < TEAM_GAIN * model_actor_ns(given, best, a))
        best = row;
    choice->teams[a] = (uint16_t)size_max(best->team, 1);
    shares |= choice->workers[a] > 0;
  }
  estimate_placement(given, choice, &trial->estimate);
  for (size_t a = 0; shares && trial->estimate.limit == LIMIT_CORES && a < s->actor_count; a++)
    for (size_t level = PROBLEM_MAX_TEAMS; level--;) {
      if (!may_use(given, &given->teams[level], a) || given->teams[level].team >= choice->teams[a]) continue;
      candidate smaller = *trial;
      smaller.placement.teams[a] = (uint16_t)given->teams[level].team;
      estimate_placement(given, &smaller.placement, &smaller.estimate);
      if (smaller.estimate.seconds > trial->estimate.seconds) break;
      *trial = smaller;
    }
}

static bool same_devices(const search *s, const placement *a, const placement *b) {
  return memcmp(a->devices, b->devices, s->actor_count) == 0;
}

// Keeps the best `most`, of which at most `most_alike` have the same devices.
static void keep(const search *s, shortlist *list, const candidate *trial, size_t most, size_t most_alike) {
  size_t alike = 0, last_alike = 0;
  for (size_t i = 0; i < list->count; i++) {
    const placement *listed = &list->candidates[i].placement;
    if (!same_devices(s, listed, &trial->placement)) continue;
    if (memcmp(listed->workers, trial->placement.workers, s->actor_count) == 0) return;
    alike++;
    last_alike = i;
  }
  size_t at = alike >= most_alike ? last_alike : size_min(list->count, most - 1);
  double total = estimate_total(&trial->estimate);
  if (at < list->count && estimate_total(&list->candidates[at].estimate) <= total) return;
  list->count = size_max(list->count, at + 1);
  for (; at && estimate_total(&list->candidates[at - 1].estimate) > total; at--)
    list->candidates[at] = list->candidates[at - 1];
  list->candidates[at] = *trial;
}

// Numbers the workers in the order of the graph, but for that of the actors that need the caller's thread. False if
// those are not together, or there are too many workers.
static bool number_workers(const search *s, placement *choice) {
  uint8_t numbers[UINT8_MAX + 1] = {0}, used = 0; // Each is one more than the worker's number.
  for (int callers = 1; callers >= 0; callers--)
    for (size_t a = 0; a < s->actor_count; a++) {
      if (actor_has(s->given->graph->actors[a], LEVADA_CALLER_THREAD) != callers) continue;
      if (!numbers[choice->workers[a]]) numbers[choice->workers[a]] = ++used;
      if (callers && used > 1) return false;
    }
  for (size_t a = 0; a < s->actor_count; a++) choice->workers[a] = numbers[choice->workers[a]] - 1;
  return used <= s->most_workers;
}

// Returns its time.
static double visit(search *s, const placement *choice) {
  s->visited++;
  if (s->counting) return 0;
  candidate trial = {*choice};
  if (!number_workers(s, &trial.placement)) return INFINITY;
  choose_teams(s, &trial);
  if (!isfinite(trial.estimate.seconds)) return INFINITY;
  keep(s, &s->varied, &trial, SEARCH_BEST, KEPT_ALIKE);
  keep(s, &s->overall, &trial, SEARCH_BEST, SEARCH_BEST);
  if (same_devices(s, choice, &(placement){0})) keep(s, &s->on_host, &trial, 1, 1);
  return estimate_total(&trial.estimate);
}

static bool hosts_an_actor(const placement *choice, size_t actors, size_t worker) {
  for (size_t a = 0; a < actors; a++)
    if (choice->devices[a] == PLATFORM_HOST && choice->workers[a] == worker) return true;
  return false;
}

// The actors of an accelerator share a worker, since it is one resource and their tokens then stay on it. They may only
// leave a worker that also has work on the host, to overlap with that.
// NOLINTNEXTLINE(misc-no-recursion): one level for each actor.
static void visit_all(search *s, placement *choice, size_t actor, size_t workers) {
  if (actor == s->actor_count) {
    visit(s, choice);
    return;
  }
  for (size_t i = 0; i < s->option_counts[actor] && s->visited <= MOST_PLACEMENTS; i++) {
    uint8_t device = choice->devices[actor] = s->options[actor][i];
    const uint8_t *earlier = device == PLATFORM_HOST ? NULL : memrchr(choice->devices, device, actor);
    if (earlier && hosts_an_actor(choice, actor, choice->workers[earlier - choice->devices])) earlier = NULL;
    for (size_t worker = 0; worker < size_min(workers + 1, s->most_workers); worker++) {
      if (earlier && worker != choice->workers[earlier - choice->devices]) continue;
      choice->workers[actor] = (uint8_t)worker;
      visit_all(s, choice, actor + 1, size_max(workers, worker + 1));
    }
  }
}

// Tries each device and worker for the actors from `first` to `last` together.
static bool try_moves(search *s, placement *choice, size_t first, size_t last, double *best) {
  placement start = *choice;
  bool moved = false;
  for (size_t i = 0; i <= s->option_counts[first]; i++) // One more: they keep their devices.
    for (size_t worker = 0; worker < s->most_workers; worker++) {
      placement trial = start;
      for (size_t a = first; a <= last; a++) {
        if (i < s->option_counts[first] && memchr(s->options[a], s->options[first][i], s->option_counts[a]))
          trial.devices[a] = s->options[first][i];
        trial.workers[a] = (uint8_t)worker;
      }
      double time = visit(s, &trial);
      if (!(time < *best * (1 - 1e-6))) continue;
      *best = time;
      *choice = trial;
      moved = true;
    }
  return moved;
}

// Cuts the actors, in the order of the graph, into `workers` runs of about equal time.
static void cut_evenly(const search *s, size_t workers, placement *choice) {
  double before_ns[PROBLEM_MAX_ACTORS + 1] = {0};
  for (size_t a = 0; a < s->actor_count; a++) {
    const cost_row *row = problem_costs(s->given, a, choice->devices[a], 1);
    before_ns[a + 1] = before_ns[a] + model_actor_ns(s->given, row, a) + 1;
  }
  for (size_t a = 0; a < s->actor_count; a++)
    choice->workers[a] = (uint8_t)((before_ns[a] + before_ns[a + 1]) / 2 / before_ns[s->actor_count] * (double)workers);
}

// The actors from `first` to before `end` take the device if they may, and the others their first option.
static placement place_range(const search *s, size_t device, size_t first, size_t end) {
  placement trial = {0};
  for (size_t a = 0; a < s->actor_count; a++) {
    bool moves = a >= first && a < end && memchr(s->options[a], (int)device, s->option_counts[a]);
    trial.devices[a] = moves ? (uint8_t)device : s->options[a][0];
  }
  return trial;
}

static void try_start(search *s, const placement *trial, placement *choice, double *best) {
  double time = visit(s, trial);
  if (time < *best || *best == INFINITY) *choice = *trial;
  *best = fmin(*best, time);
}

// The first seam costs more than moving an actor or two gains, so each place for one is a start of its own.
static void try_seams(search *s, size_t device, placement *choice, double *best) {
  for (size_t cut = 0; cut < s->actor_count; cut++)
    for (int leads = 0; leads < 2; leads++) {
      placement trial = place_range(s, device, leads ? 0 : cut, leads ? cut : s->actor_count);
      try_start(s, &trial, choice, best);
      for (size_t a = 0; a < s->actor_count; a++) trial.workers[a] = trial.devices[a] == device;
      try_start(s, &trial, choice, best);
    }
}

// Starts from the best of some plain placements, such as all on one device, cut evenly.
static void visit_some(search *s) {
  placement choice = {0};
  double best = INFINITY;
  for (size_t device = 0; device < s->given->platform.count; device++) {
    for (size_t workers = 1; workers <= s->most_workers; workers++) {
      placement trial = place_range(s, device, 0, s->actor_count);
      cut_evenly(s, workers, &trial);
      try_start(s, &trial, &choice, &best);
    }
    if (device != PLATFORM_HOST && !graph_is_primed(s->given->graph)) try_seams(s, device, &choice, &best);
  }
  for (bool moved = true; moved;) {
    moved = false;
    for (size_t a = 0; a < s->actor_count; a++) moved |= try_moves(s, &choice, a, a, &best);
    // A neighbour may have to come along, or the crossings would eat the gain.
    for (size_t a = 0; a + 1 < s->actor_count; a++) moved |= try_moves(s, &choice, a, a + 1, &best);
  }
}

void search_placements(const problem *given, shortlist *out_list) {
  search s = {given, given->graph->actor_count, size_min(size_min(given->most_workers, given->cores), MOST_WORKERS)};
  s.most_workers = size_min(s.most_workers, s.actor_count);
  out_list->count = 0;
  for (size_t a = 0; a < s.actor_count; a++) {
    for (size_t d = 0; d < given->platform.count; d++)
      if ((given->pinned[a] == GRAPH_NONE || given->pinned[a] == d) && problem_costs(given, a, d, 1))
        s.options[a][s.option_counts[a]++] = (uint8_t)d;
    if (!s.option_counts[a]) return;
  }
  s.counting = true;
  visit_all(&s, &(placement){0}, 0, 0);
  s.counting = false;
  bool small = s.visited <= MOST_PLACEMENTS;
  s.visited = 0;
  if (small)
    visit_all(&s, &(placement){0}, 0, 0);
  else
    visit_some(&s);
  *out_list = s.varied;
  for (size_t i = 0; i < s.overall.count && out_list->count < SEARCH_BEST; i++)
    keep(&s, out_list, &s.overall.candidates[i], SEARCH_BEST, SEARCH_BEST);
  if (s.on_host.count) keep(&s, out_list, s.on_host.candidates, SEARCH_BEST + 1, SEARCH_BEST + 1);
}

levada_status search_make_plan(const problem *given, const placement *choice, plan *out_plan, levada_error *error) {
  const levada_graph *graph = given->graph;
  TRY(plan_allocate(out_plan, graph, error));
  out_plan->cores = given->cores;
  out_plan->flipped = given->flipped;
  for (size_t a = 0; a < graph->actor_count; a++)
    out_plan->actors[a] =
        (plan_actor){given->platform.devices[choice->devices[a]].address, choice->workers[a], choice->teams[a]};
  routing routes;
  routing_init(&routes, given, choice);
  memcpy(out_plan->transfers, routes.transfers, graph->channel_count * sizeof *routes.transfers);
  plan_join_queues(out_plan, graph);
  return LEVADA_OK;
}
