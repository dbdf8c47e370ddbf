// One typed tree for each actor and set of arguments.
#include "workloads/cal/front/front.h"
#include "workloads/cal/front/stages.h"

#include <string.h>

static bool was_given(const cal_entity *actor, const cal_argument *arguments, size_t count) {
  bool same = actor->argument_count == count && !actor->lenient;
  for (size_t i = 0; same && i < count; i++)
    same = strcmp(actor->arguments[i].name, arguments[i].name) == 0 &&
           cal_value_equal(actor->arguments[i].value, arguments[i].value);
  return same;
}

static void bind(cal_compiler *c, cal_entity *actor, const cal_argument *argument) {
  for (size_t i = 0; i < actor->parameter_count; i++) {
    cal_variable *parameter = actor->variables[i];
    if (strcmp(parameter->name, argument->name) != 0) continue;
    cal_value value = argument->value;
    cal_kind kind = parameter->written->kind;
    if (value.kind == CAL_INTEGER && kind == CAL_REAL) value = cal_real((double)value.integer);
    if (value.kind && value.kind != kind) {
      cal_error(c, argument->place, "parameter '%s' of '%s' takes %s, not %s", parameter->name, actor->name,
                cal_kind_name(kind), cal_kind_name(value.kind));
      value.kind = CAL_NOTHING;
    }
    parameter->value = value;
    parameter->valued = CAL_DONE;
    return;
  }
  cal_warn(c, argument->place, "actor '%s' has no parameter '%.200s'", actor->name, argument->name);
}

static void analyse(cal_compiler *c, cal_entity *entity) {
  cal_resolve(c, entity);
  cal_type_entity(c, entity);
  if (entity->actor) cal_order(c, entity);
}

cal_entity *cal_specialise(cal_compiler *c, cal_file *file, const cal_argument *arguments, size_t argument_count,
                           cal_place wanted_at) {
  for (cal_entity *known = file->actors; known; known = known->older)
    if (was_given(known, arguments, argument_count)) return known->sound ? known : NULL;
  size_t errors = c->error_count;
  cal_entity *actor = cal_parse(c, file);
  if (actor && !actor->actor) cal_error(c, wanted_at, "'%s' is a unit, and not an actor", actor->name);
  if (!actor || !actor->actor) return NULL;
  cal_argument *kept = cal_allocate(c, argument_count, sizeof *kept);
  for (size_t i = 0; i < argument_count; i++) {
    kept[i] = arguments[i];
    bind(c, actor, &kept[i]);
  }
  actor->arguments = kept;
  actor->argument_count = argument_count;
  actor->older = file->actors;
  file->actors = actor;
  analyse(c, actor);
  actor->sound = c->error_count == errors;
  for (size_t p = 0; p < actor->port_count; p++) actor->sound &= actor->ports[p].type != NULL;
  return actor->sound ? actor : NULL;
}

void cal_check_file(cal_compiler *c, cal_file *file) {
  if (file->unit) {
    cal_type_entity(c, file->unit);
    return;
  }
  cal_entity *entity = cal_parse(c, file);
  if (!entity) return;
  entity->lenient = true;
  if (!entity->actor) file->unit = entity;
  analyse(c, entity);
}
