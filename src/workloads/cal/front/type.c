// Typing declarations, statements and actions.
#include "workloads/cal/front/containers.h"
#include "workloads/cal/front/stages.h"

#include "engine/base/sizes.h"

enum { MOST_STATE_EVALUATED = 1 << 16 }; // A longer list of state is filled by generated code.

// 0 after an error, or for want of a parameter.
static __int128 count_of(cal_compiler *c, const cal_expression *size, const char *what) {
  cal_value value = cal_evaluate(c, size);
  if (value.kind == CAL_INTEGER && value.integer >= 1) return value.integer;
  if (value.kind)
    cal_error(c, size->place, "%s must be an integer of at least 1, not %s", what,
              value.kind == CAL_INTEGER ? cal_digits(c, value.integer) : cal_kind_name(value.kind));
  return 0;
}

static const cal_type *type_from(cal_compiler *c, const cal_type_syntax *written) {
  if (written->kind == CAL_LIST) {
    const cal_type *element = type_from(c, written->element);
    __int128 length = count_of(c, written->size, "a list's size");
    return element ? cal_list_type(c, element, length, written->size->place) : NULL;
  }
  __int128 bits = written->size ? count_of(c, written->size, "an integer's size") : 0;
  if (!bits) return cal_scalar_type(written->kind, written->container);
  if (bits > 64) cal_warn(c, written->size->place, "an integer of %s bits is kept in 64", cal_digits(c, bits));
  cal_container box = bits <= 8 ? CAL_I8 : bits <= 16 ? CAL_I16 : bits <= 32 ? CAL_I32 : CAL_I64;
  return cal_scalar_type(CAL_INTEGER, box + !cal_is_signed(written->container));
}

const cal_type *cal_type_of(cal_compiler *c, cal_variable *variable) {
  if (variable->typed == CAL_UNDER_WAY)
    cal_error(c, variable->place, "the type of '%s' depends on itself", variable->name);
  if (variable->typed || !variable->written) return variable->type;
  variable->typed = CAL_UNDER_WAY;
  variable->type = type_from(c, variable->written);
  variable->typed = CAL_DONE;
  if (variable->role == CAL_COUNTER && variable->type && variable->type->kind != CAL_INTEGER) {
    cal_error(c, variable->place, "'%s' counts, so it must be an integer", variable->name);
    variable->type = NULL;
  }
  return variable->type;
}

static bool fits(cal_value value, const cal_type *type) {
  if (value.kind != CAL_LIST) return !value.kind || cal_converts(value.kind, type->kind);
  bool sound = type->kind == CAL_LIST && (!type->length || value.count <= type->length);
  for (size_t i = 0; sound && i < value.count; i++) sound = fits(value.items[i], type->element);
  return sound;
}

static void type_variable(cal_compiler *c, cal_variable *variable) {
  const cal_type *type = cal_type_of(c, variable);
  if (variable->initial) cal_type_toward(c, variable->initial, type, false);
}

// Its value is computed first, so that typing its own expression cannot lead back to it half done.
void cal_type_member(cal_compiler *c, cal_variable *member) {
  if (member->checked) return;
  member->checked = CAL_UNDER_WAY;
  const cal_type *type = cal_type_of(c, member);
  size_t errors = c->error_count;
  bool in_actor = member->owner->actor && member->role != CAL_PARAMETER;
  bool skipped = member->role == CAL_STATE && member->initial && type &&
                 (type->scalars > MOST_STATE_EVALUATED || (type->kind == CAL_LIST && cal_is_zero(member->initial)));
  if (member->initial && !skipped && !in_actor) cal_value_of(c, member, member->place);
  if (member->initial && !skipped && in_actor && !cal_try_value(c, member)) member->role = CAL_STATE;
  // What the evaluator has computed needs no code, and may join strings.
  bool joined = type && type->container == CAL_TEXT && member->valued == CAL_DONE;
  if (c->error_count == errors && !joined) type_variable(c, member);
  if (c->error_count == errors && type && member->valued == CAL_DONE && !fits(member->value, type))
    cal_error(c, member->place, "'%s' cannot hold the value that it is given, which is %s%s", member->name,
              cal_kind_name(member->value.kind), member->value.kind == CAL_LIST ? " of another size or type" : "");
  member->checked = CAL_DONE;
  if (member->role != CAL_PARAMETER) CAL_PUSH(c, member->owner->ordered, member->owner->ordered_count) = member;
}

static void type_assignment(cal_compiler *c, cal_statement *statement) {
  cal_variable *variable = cal_base_of(statement->target);
  if (variable && variable->fixed)
    cal_error(c, statement->place, "'%s' is a %s, and cannot be assigned%s", variable->name,
              variable->role == CAL_PARAMETER ? "parameter" : "constant",
              variable->role == CAL_PARAMETER ? "" : "; ':=' declares a variable");
  if (variable) variable->changed = true;
  const cal_type *type = variable && variable->fixed ? NULL : cal_type_expression(c, statement->target);
  cal_type_toward(c, statement->value, type, false);
}

static void type_body(cal_compiler *c, cal_body *body) {
  for (size_t i = 0; i < body->local_count; i++) type_variable(c, body->locals[i]);
  for (size_t i = 0; i < body->count; i++) {
    cal_statement *statement = &body->statements[i];
    cal_descend(c, statement->place);
    if (statement->verb == CAL_ASSIGN) type_assignment(c, statement);
    if (statement->verb == CAL_DO && statement->value->form == CAL_CALL) cal_type_call(c, statement->value, true);
    if (statement->verb == CAL_BRANCH || statement->verb == CAL_WHILE)
      cal_type_toward(c, statement->value, cal_scalar_type(CAL_BOOL, CAL_I32), false);
    if (statement->verb == CAL_FOREACH) {
      const cal_type *counter = cal_type_of(c, statement->range.counter);
      cal_type_toward(c, statement->range.low, counter, false);
      cal_type_toward(c, statement->range.high, counter, false);
      cal_value *first = &statement->range.low->value; // It is assigned to the counter, and so may wrap.
      if (statement->range.low->form == CAL_LITERAL && first->kind == CAL_INTEGER && counter &&
          counter->kind == CAL_INTEGER)
        first->integer = cal_wrapped(first->integer, counter->container);
    }
    type_body(c, &statement->body);
    type_body(c, &statement->otherwise);
    c->depth--;
  }
}

// If the callee leads to a routine that is still being typed, all from there to here are on a cycle.
static void mark_cycle(const cal_compiler *c, cal_routine *callee) {
  while (callee && callee->checked == CAL_DONE) callee = callee->head;
  if (!callee) return;
  callee->recursive = true;
  for (cal_routine *at = c->typing; at && at != callee; at = at->caller) {
    at->recursive = true;
    at->head = callee;
  }
}

void cal_type_routine(cal_compiler *c, cal_routine *routine) {
  if (routine->checked) {
    mark_cycle(c, routine);
    return;
  }
  routine->checked = CAL_UNDER_WAY;
  routine->caller = c->typing;
  c->typing = routine;
  if (routine->written) routine->type = type_from(c, routine->written);
  if (routine->native && routine->type && routine->type->kind == CAL_LIST)
    cal_error(c, routine->place, "a native function cannot give a list; pass one for it to fill");
  for (size_t i = 0; i < routine->formal_count; i++) cal_type_of(c, routine->formals[i]);
  type_body(c, &routine->body);
  if (routine->result) cal_type_toward(c, routine->result, routine->type, false);
  c->typing = routine->caller;
  routine->checked = CAL_DONE;
}

// The type of each of the pattern's names or expressions.
static const cal_type *type_pattern(cal_compiler *c, cal_entity *actor, cal_pattern *pattern) {
  __int128 repeats = pattern->repeat ? count_of(c, pattern->repeat, "a repeat") : 1;
  if (repeats > (__int128)(CAL_MOST_RATE / pattern->count)) {
    cal_error(c, pattern->place, "the pattern moves too many tokens: expected at most %d", CAL_MOST_RATE);
    return NULL;
  }
  cal_port *port = pattern->port == SIZE_MAX ? NULL : &actor->ports[pattern->port];
  if (!port || !port->type) return NULL;
  pattern->repeats = pattern->repeat ? (size_t)repeats : 0;
  pattern->rate = pattern->count * (size_t)repeats;
  port->most = size_max(port->most, pattern->rate);
  return pattern->repeat ? cal_list_type(c, port->type, repeats, pattern->place) : port->type;
}

static void type_action(cal_compiler *c, cal_entity *actor, cal_action *action) {
  for (size_t i = 0; i < action->input_count; i++) {
    const cal_type *type = type_pattern(c, actor, &action->patterns[i]);
    for (size_t t = 0; t < action->patterns[i].count; t++) action->patterns[i].tokens[t]->type = type;
  }
  for (size_t i = 0; i < action->guard_count; i++)
    cal_type_toward(c, action->guards[i], cal_scalar_type(CAL_BOOL, CAL_I32), false);
  type_body(c, &action->body);
  for (size_t i = action->input_count; i < action->pattern_count; i++) {
    cal_pattern *pattern = &action->patterns[i];
    const cal_type *type = type_pattern(c, actor, pattern);
    for (size_t v = 0; v < pattern->count; v++) {
      cal_expression *value = pattern->values[v];
      cal_type_toward(c, value, type, true);
      if (value->type && value->type->length && value->type->length < pattern->repeats)
        cal_error(c, value->place, "the list has %zu elements, and the pattern sends %zu", value->type->length,
                  pattern->repeats);
    }
  }
}

void cal_type_entity(cal_compiler *c, cal_entity *entity) {
  for (size_t p = 0; p < entity->port_count; p++) {
    cal_port *port = &entity->ports[p];
    if (port->written->kind == CAL_LIST)
      cal_error(c, port->place, "a port carries scalars; use 'repeat' to move a list");
    else
      port->type = type_from(c, port->written);
  }
  for (size_t i = 0; i < entity->variable_count; i++) cal_type_member(c, entity->variables[i]);
  for (size_t i = 0; i < entity->routine_count; i++) cal_type_routine(c, entity->routines[i]);
  for (size_t i = 0; i < entity->action_count; i++) type_action(c, entity, &entity->actions[i]);
}
