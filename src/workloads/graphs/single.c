// One actor of the catalogue between a reader and a writer. The three have the names that they have in a conversion.
#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "engine/graph/graph.h"
#include "workloads/convert/task.h"
#include "workloads/flow/flow.h"
#include "workloads/graphs/outline.h"
#include "workloads/science/apps.h"
#include "workloads/science/frame/ends.h"

#include <string.h>

enum { READ, TRANSFORM, WRITE, ACTORS };

// Gives the last of them.
static size_t find_tasks(const levada_actor_type *type, const convert_task **out_task) {
  size_t count = 0;
  const convert_task *task = NULL;
  for (size_t i = 0; (task = convert_task_at(i)); i++) {
    if (&task->transform->type != type) continue;
    *out_task = task;
    count++;
  }
  return count;
}

// Where several conversions share the transform, `from` is null and the input decides.
static levada_status convert_by(const levada_actor_type *type, const char *from, const char *in, const char *out,
                                const levada_settings *settings, levada_flow **out_flow, levada_error *error) {
  levada_settings *all = NULL;
  levada_status status = settings_without(settings, (const char *[]){NULL}, &all, error);
  if (status == LEVADA_OK && from && !levada_settings_get(all, "from"))
    status = levada_settings_set(all, "from", from, error);
  if (status == LEVADA_OK) status = levada_flow_convert(in, out, all, out_flow, error);
  levada_settings_destroy(all);
  TRY(status);
  const levada_actor_type *chosen = (*out_flow)->graph->actors[TRANSFORM]->type;
  if (chosen == type) return LEVADA_OK;
  levada_flow_destroy(*out_flow);
  *out_flow = NULL;
  return levada_fail(error, LEVADA_INVALID, "%s is input for %s, not for %s", in, chosen->name, type->name);
}

static levada_status find_port(const levada_actor_type *type, levada_direction direction, size_t *out_port,
                               levada_error *error) {
  size_t count = 0;
  for (size_t p = 0; p < outline_port_count(type); p++) {
    if (type->ports[p].direction != direction) continue;
    *out_port = p;
    count++;
  }
  if (count == 1) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "%s has %zu %s, and needs one to stand between two files: use a graph file",
                     type->name, count, direction == LEVADA_INPUT ? "inputs" : "outputs");
}

// The middle actor takes a setting if it declares it, and otherwise the reader or the writer of arrays does.
static levada_status hand_out(outline *chain, const char *key, const char *value, levada_error *error) {
  text_match match = {key};
  text choices = {0};
  outline_actor *taker = NULL;
  const outline_actor *last = &chain->actors[chain->actors[WRITE].type == &array_sink_type ? WRITE : TRANSFORM];
  for (outline_actor *actor = chain->actors; actor <= last; actor++)
    for (const levada_setting *row = actor->type->settings; row && row->name; row++) {
      if (strcmp(row->name, "room") == 0 || (actor != &chain->actors[TRANSFORM] && strcmp(row->name, "path") == 0))
        continue;
      outline_offer(&match, &choices, row->name);
      if (strcmp(row->name, key) == 0 && taker != &chain->actors[TRANSFORM]) taker = actor;
    }
  levada_status status = taker ? levada_settings_set(taker->settings, key, value, error)
                               : outline_refuse_unknown(chain, (spot){0}, "setting", &match, &choices, error);
  text_deinit(&choices);
  return status;
}

static levada_status outline_chain(outline *chain, const levada_actor_type *type, const char *in, const char *out,
                                   const levada_settings *settings, levada_error *error) {
  size_t taking = 0, giving = 0;
  TRY(find_port(type, LEVADA_INPUT, &taking, error));
  TRY(find_port(type, LEVADA_OUTPUT, &giving, error));
  TRY(outline_reserve(chain, ACTORS, error));
  outline_actor *actors = chain->actors;
  const char *const names[ACTORS] = {"read", "transform", "write"}, *key = NULL, *value = NULL;
  bool arrays = science_app_of(type);
  const levada_actor_type *const types[ACTORS] = {arrays ? &array_source_type : &flow_read_bytes.type, type,
                                                  arrays ? &array_sink_type : &flow_write_bytes.type};
  for (size_t a = 0; a < ACTORS; a++) {
    actors[a].name = names[a];
    actors[a].type = types[a];
  }
  actors[TRANSFORM].sources[taking] = (outline_source){&actors[READ]};
  actors[WRITE].sources[0] = (outline_source){&actors[TRANSFORM], giving};
  for (size_t i = 0; settings_entry(settings, i, &key, &value); i++) TRY(hand_out(chain, key, value, error));
  TRY(levada_settings_set(actors[READ].settings, "path", in, error));
  return levada_settings_set(actors[WRITE].settings, "path", out, error);
}

levada_status levada_flow_apply(const levada_catalogue *catalogue, const char *actor, const char *in, const char *out,
                                const levada_settings *settings, levada_flow **out_flow, levada_error *error) {
  *out_flow = NULL;
  const levada_actor_type *type = NULL;
  TRY(levada_catalogue_find_actor(catalogue, actor, &type, error));
  const convert_task *task = NULL;
  size_t tasks = find_tasks(type, &task);
  if (task) return convert_by(type, tasks == 1 ? task->from : NULL, in, out, settings, out_flow, error);
  outline *chain = NULL;
  TRY(outline_create(&chain, error));
  levada_status status = outline_chain(chain, type, in, out, settings, error);
  if (status == LEVADA_OK) return outline_build(chain, out_flow, error);
  outline_destroy(chain);
  return status;
}
