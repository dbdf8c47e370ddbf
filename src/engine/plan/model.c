#include "engine/plan/model.h"

#include "engine/base/sizes.h"

// What good vector code typically gets from a core.
#define TYPICAL_GFLOPS 100
#define SHARE_OF_PEAK 0.2
#define CORE_BYTES_PER_NS 10
#define CORES_THAT_FILL_THE_BUS 8
#define TEAM_START_NS 5e3

double model_firings(const problem *given, size_t actor) {
  double firings = 0;
  for (size_t mode = 0; mode < given->graph->modes; mode++)
    firings += (double)given->traffic.firings[mode][actor] * given->outlook.iterations[mode];
  return firings;
}

double model_actor_ns(const problem *given, const cost_row *row, size_t actor) {
  double total_ns = 0;
  for (size_t mode = 0; mode < given->graph->modes; mode++)
    total_ns +=
        row->firing_ns[mode][actor] * (double)given->traffic.firings[mode][actor] * given->outlook.iterations[mode];
  return total_ns;
}

double model_serial_seconds(const problem *given) {
  double total_ns = 0;
  for (size_t a = 0; a < given->graph->actor_count; a++) total_ns += model_actor_ns(given, given->teams, a);
  return total_ns / 1e9;
}

void model_accelerator(problem *given, size_t device, double measured_gflops, uint64_t actors) {
  const platform_device *target = &given->platform.devices[device];
  cost_row *row = &given->accelerators[device];
  *row = (cost_row){.team = 1, .modelled = UINT64_MAX};
  for (size_t a = 0; a < given->graph->actor_count; a++) {
    if (!(actors & actor_bit(a)) || !plan_variant(given->graph->actors[a], target->address)) continue;
    row->actors |= actor_bit(a);
    for (size_t mode = 0; mode < given->graph->modes; mode++)
      row->firing_ns[mode][a] = target->firing_ns + given->teams->firing_ns[mode][a] * measured_gflops / target->gflops;
  }
}

void model_other_host(problem *given, double measured_gflops) {
  double gflops = given->platform.devices[PLATFORM_HOST].gflops;
  for (cost_row *row = given->teams; row < given->teams + PROBLEM_MAX_TEAMS; row++) {
    row->modelled = UINT64_MAX;
    for (size_t mode = 0; gflops > 0 && mode < given->graph->modes; mode++)
      for (size_t a = 0; a < given->graph->actor_count; a++) row->firing_ns[mode][a] *= measured_gflops / gflops;
  }
}

void model_more_cores(problem *given) {
  cost_row *last = given->teams;
  while (last + 2 < given->teams + PROBLEM_MAX_TEAMS && last[1].team) last++;
  size_t team = size_min(given->cores, PLAN_MAX_TEAM);
  if (last->team < 2 || last->team >= team) return;
  last[1] = (cost_row){.team = team, .actors = last->actors, .modelled = UINT64_MAX};
  for (size_t mode = 0; mode < given->graph->modes; mode++)
    for (size_t a = 0; a < given->graph->actor_count; a++) {
      double alone_ns = given->teams->firing_ns[mode][a];
      double shared_ns = fmin((alone_ns - last->firing_ns[mode][a]) / (1 - 1 / (double)last->team), alone_ns);
      last[1].firing_ns[mode][a] = alone_ns - shared_ns + shared_ns / (double)team;
    }
}

size_t model_declarers(const levada_graph *graph) {
  size_t count = 0;
  for (size_t a = 0; a < graph->actor_count; a++) count += graph->actors[a]->work.bytes > 0;
  return count;
}

double model_core_gflops(const problem *given) {
  double gflops = given->platform.devices[PLATFORM_HOST].gflops;
  return gflops > 0 ? gflops : TYPICAL_GFLOPS;
}

void model_declared(problem *given) {
  size_t team = size_min(given->cores, PLAN_MAX_TEAM);
  given->teams[0] = (cost_row){.team = 1, .modelled = UINT64_MAX};
  if (team > 1) given->teams[1] = (cost_row){.team = team, .modelled = UINT64_MAX};
  for (size_t a = 0; a < given->graph->actor_count; a++) {
    const levada_actor *actor = given->graph->actors[a];
    double memory_ns = actor->work.bytes / CORE_BYTES_PER_NS;
    double arithmetic_ns =
        actor->work.operations * (actor->work.doubles ? 2 : 1) / (SHARE_OF_PEAK * model_core_gflops(given));
    given->teams[0].actors |= actor_bit(a);
    if (team > 1 && plan_may_share(actor)) given->teams[1].actors |= actor_bit(a);
    for (size_t mode = 0; mode < given->graph->modes; mode++) {
      given->teams[0].firing_ns[mode][a] = fmax(memory_ns, arithmetic_ns);
      given->teams[1].firing_ns[mode][a] =
          TEAM_START_NS + fmax(memory_ns / fmin((double)team, CORES_THAT_FILL_THE_BUS), arithmetic_ns / (double)team);
    }
  }
}
