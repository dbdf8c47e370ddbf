#include "engine/run/cluster/home.h"

#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "engine/run/cluster/roster.h"
#include "engine/run/job.h"
#include "engine/run/runtime.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLED_NS = 30000000, LEAST_SAMPLED = 3, MOST_SAMPLED = 200 };

typedef struct port_name {
  char text[48];
} port_name;

static port_name envoy_name(size_t index, const char *port) {
  port_name name;
  snprintf(name.text, sizeof name.text, "cluster:%zu%s%s", index, *port ? "." : "", port);
  return name;
}

// `away` gets, for each actor, 1 more than the index of its chain, or 0 if it stays.
static levada_status add_actors(const levada_graph *graph, const chain_set *set, envoy *const *envoys, size_t *away,
                                levada_graph *home, levada_error *error) {
  for (size_t c = 0; c < set->count; c++)
    for (size_t a = 0; envoys[c] && a < set->chains[c].count; a++) away[set->chains[c].actors[a]->id] = c + 1;
  for (size_t a = 0; a < graph->actor_count; a++) {
    const levada_actor *actor = graph->actors[a];
    if (!away[a]) TRY(levada_graph_add(home, actor->name, actor->type, actor->settings, actor->context, error));
    if (away[a] && set->chains[away[a] - 1].actors[0] == actor)
      TRY(levada_graph_add(home, envoy_name(away[a] - 1, "").text, &envoys[away[a] - 1]->type, NULL,
                           envoys[away[a] - 1], error));
  }
  return LEVADA_OK;
}

static port_name envoy_port(envoy *const *envoys, size_t index, const graph_port *port) {
  const envoy *self = envoys[index];
  size_t p = port->input ? 0 : self->input_count;
  while (self->values[p] != chain_value_at(self->whole, port)) p++;
  return envoy_name(index, self->port_names[p]);
}

static levada_status connect_channel(const graph_channel *pipe, envoy *const *envoys, const size_t *away,
                                     levada_graph *home, levada_error *error) {
  size_t from = away[pipe->writer->actor->id];
  unsigned joined = 0;
  for (size_t r = 0; r < pipe->reader_count; r++) {
    const graph_port *reader = pipe->readers[r];
    size_t to = away[reader->actor->id];
    if (to && (to == from || (joined >> to & 1))) continue;
    joined |= 1U << to;
    TRY(levada_graph_connect(home, from ? envoy_port(envoys, from - 1, pipe->writer).text : pipe->writer->name,
                             to ? envoy_port(envoys, to - 1, reader).text : reader->name, error));
  }
  return from ? LEVADA_OK : levada_graph_prime(home, pipe->writer->name, pipe->values, pipe->initial, error);
}

levada_status home_graph_create(const levada_graph *graph, const chain_set *set, envoy *const *envoys,
                                levada_graph **out_graph, levada_error *error) {
  TRY(levada_graph_create(1, out_graph, error));
  size_t *away = calloc(graph->actor_count, sizeof *away);
  levada_status status = away ? add_actors(graph, set, envoys, away, *out_graph, error) : fail_memory(error, "a job");
  for (size_t c = 0; status == LEVADA_OK && c < graph->channel_count; c++)
    status = connect_channel(graph->channels[c], envoys, away, *out_graph, error);
  free(away);
  return status;
}

// An envoy sleeps while it waits, and the cores are also its rank's leg's. So all take turns on one worker.
levada_status home_job_create(levada_graph *home, const levada_settings *options, bool rehearsed, levada_job **out_job,
                              levada_error *error) {
  plan placed;
  levada_status status = plan_init(&placed, home, options, roster_member(0)->cores, error);
  for (size_t a = 0; status == LEVADA_OK && a < home->actor_count; a++) placed.actors[a].worker = 0;
  if (status == LEVADA_OK) plan_share_cores(&placed, home);
  job_extras extras = {rehearsed ? NULL : levada_settings_get(options, "trace"), .rehearsed = rehearsed};
  if (status == LEVADA_OK) status = job_create_with(home, &placed, &extras, out_job, error);
  plan_deinit(&placed);
  return status;
}

bool home_can_rehearse(const levada_graph *graph) {
  for (size_t a = 0; a < graph->actor_count; a++) {
    const levada_actor *actor = graph->actors[a];
    if (actor_has(actor, LEVADA_SIDE_EFFECTS) ||
        (actor_has(actor, LEVADA_STATEFUL) && !(actor->type->cpu && actor->type->cpu->create)))
      return false;
  }
  return true;
}

typedef struct sampler {
  envoy base;
  letter *item;
  size_t count, *unsatisfied;
  uint64_t first_ns, last_ns;
  bool satisfied;
} sampler;

static levada_outcome fire_sampler(levada_firing *firing) {
  sampler *self = firing->state;
  if (!envoy_has_room(&self->base, firing)) return LEVADA_BLOCKED;
  bool ended = envoy_has_ended(&self->base, firing);
  if (!ended && !envoy_has_inputs(&self->base, firing)) return LEVADA_STARVED;
  if (!ended) {
    letter *item = envoy_take(&self->base, firing, 0, &(item_head){0});
    envoy_give(&self->base, firing, NULL);
    self->last_ns = clock_ns();
    if (self->count++ == 0) {
      self->item = item;
      self->first_ns = self->last_ns;
    } else {
      letter_recycle(item);
    }
  }
  bool enough =
      self->count >= MOST_SAMPLED || (self->count >= LEAST_SAMPLED && self->last_ns - self->first_ns > SAMPLED_NS);
  if ((ended || enough) && !self->satisfied) {
    self->satisfied = true;
    if (--*self->unsatisfied == 0) levada_job_stop(firing->actor->instance->worker->job);
  }
  return ended ? LEVADA_FINISHED : LEVADA_FIRED;
}

// A failure is left for the real job to meet, and to report.
void home_sample(const levada_graph *graph, const chain_set *set, const levada_settings *options, letter **out_items,
                 double *out_item_ns) {
  sampler *samplers = calloc(set->count, sizeof *samplers);
  if (!samplers) return;
  envoy *envoys[SPREAD_MAX_CHAINS] = {0};
  size_t unsatisfied = set->count, items = 0;
  for (size_t c = 0; c < set->count; c++) {
    envoy_init(envoys[c] = &samplers[c].base, &set->chains[c], fire_sampler);
    samplers[c].unsatisfied = &unsatisfied;
  }
  levada_graph *home = NULL;
  levada_job *job = NULL;
  if (home_graph_create(graph, set, envoys, &home, NULL) == LEVADA_OK &&
      home_job_create(home, options, true, &job, NULL) == LEVADA_OK)
    levada_job_run(job, 0, LEVADA_UNTIL_END, NULL);
  levada_job_destroy(job);
  levada_graph_destroy(home);
  uint64_t time_ns = 0;
  for (size_t c = 0; c < set->count; c++) {
    out_items[c] = samplers[c].item;
    items += samplers[c].count - (samplers[c].count > 0);
    time_ns = size_max(time_ns, samplers[c].last_ns - samplers[c].first_ns);
  }
  *out_item_ns = items ? (double)time_ns / (double)items : 0;
  free(samplers);
}
