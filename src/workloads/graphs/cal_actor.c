#include "workloads/graphs/cal_actor.h"

#include "engine/base/error.h"
#include "workloads/cal/load.h"

#include <stdlib.h>
#include <string.h>

levada_status cal_actor_create(cal_actor **out_actor, levada_error *error) {
  cal_actor *self = *out_actor = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a CAL actor");
  self->type = (levada_actor_type){sizeof self->type, "cal", .ports = self->ports};
  return cal_compiler_create(&self->compiler, error);
}

static void path_set_deinit(path_set *set) {
  for (size_t p = 0; p < set->count; p++) free(set->paths[p]);
  free(set->paths);
}

void cal_actor_destroy(cal_actor *self) {
  if (!self) return;
  path_set_deinit(&self->roots);
  path_set_deinit(&self->natives);
  cal_compiler_destroy(self->compiler);
  free(self);
}

levada_status path_set_add(path_set *set, const char *path, levada_error *error) {
  char **paths = realloc(set->paths, (set->count + 1) * sizeof *paths);
  if (!paths) return fail_memory(error, path);
  set->paths = paths;
  paths[set->count] = strdup(path);
  return paths[set->count++] ? LEVADA_OK : fail_memory(error, path);
}

levada_status cal_actor_open(cal_actor *self, const char *name, const char *path, const levada_settings *settings,
                             bool dry, levada_error *error) {
  if (!cal_is_actor_path(path) && !cal_is_network_path(path))
    return levada_fail(error, LEVADA_INVALID, "expected a .cal or an .xdf file, not '%.200s'", path);
  cal_request request = {settings, cal_setting_names, strlen(name) + 1, .open = true, .placeholders = dry};
  cal_source source = {path, (const char *const *)self->roots.paths, self->roots.count, request};
  TRY(cal_load(self->compiler, &source, &self->network, error));
  if (self->network->port_count > LEVADA_MAX_PORTS)
    return levada_fail(error, LEVADA_INVALID, "%s has over %d ports, which is the limit in a graph", path,
                       LEVADA_MAX_PORTS);
  for (size_t p = 0; p < self->network->port_count; p++) {
    const cal_port *port = &self->network->ports[p];
    if (port->type->kind == CAL_STRING)
      return levada_fail(error, LEVADA_INVALID,
                         "the port '%.80s' carries strings, which only a CAL network can pass on", port->name);
    self->ports[p] = (levada_port){port->name, port->input ? LEVADA_INPUT : LEVADA_OUTPUT};
  }
  return LEVADA_OK;
}
