// An actor's state, guards and actions.
#include "workloads/cal/generate/emitter.h"

#include <string.h>

void emit_begin_actor(emitter *e, cal_entity *actor, const cal_container *wires, size_t member) {
  *e = (emitter){e->c, e->draft, e->code, e->portable, e->unchecked,          e->names,
                 0,    actor,    wires,   member,      .pass = ++e->c->passes};
}

void emit_end_actor(emitter *e) {
  emit_routines(e);
  text *out = &e->draft->types;
  text_append(out, "typedef struct {\n  int state;\n");
  for (int lists = 0; lists < 2; lists++) // The scalars share a few cache lines.
    for (size_t i = 0; i < e->field_count; i++)
      if ((strchr(e->fields[i], '[') != NULL) == lists) text_append(out, "  %s\n", e->fields[i]);
  text_append(out, "} @s%zu;\n", e->member);
}

cal_container emit_wire(const emitter *e, size_t port) {
  return port < e->actor->input_count ? e->wires[port] : e->actor->ports[port].type->container;
}

static void emit_first_values(emitter *e) {
  emit_line(e, "CAL_FUNCTION void @first_values%zu(cal_context *cx, @s%zu *s) {", e->member, e->member);
  for (int computed = 0; computed < 2; computed++)
    for (size_t i = 0; i < e->actor->ordered_count; i++) {
      cal_variable *variable = e->actor->ordered[i];
      const cal_type *type = variable->type;
      if (variable->role != CAL_STATE || cal_is_settled(variable) || !variable->initial ||
          cal_is_zero(variable->initial))
        continue;
      if (computed == (variable->valued == CAL_DONE)) continue;
      list_text place = {emit_variable(e, variable), cal_format(e->c, "%zu", type->length), type};
      if (!type->element)
        emit_line(e, "%s = %s;", place.start,
                  computed ? emit_as(e, variable->initial, type->container)
                           : emit_literal(e, variable->value, type->container));
      else if (computed)
        emit_fill(e, place, variable->initial);
      else
        emit_copy(e, place, emit_table(e, type, variable->value));
    }
  emit_line(e, "}");
}

// A list of tokens stays in its channel if the action only reads it.
static void bind_token(emitter *e, const cal_pattern *pattern, size_t index) {
  cal_variable *token = pattern->tokens[index];
  const char *type = emit_type(token->type->container);
  if (pattern->repeats && pattern->count == 1 && !token->changed && !e->portable &&
      emit_wire(e, pattern->port) == token->type->container) {
    token->note = (cal_note){e->pass, 2 * ++e->names};
    emit_line(e, "%s const *%s = p%zu;", type, emit_variable(e, token), pattern->port);
    return;
  }
  const char *name = emit_local(e, token, token->type, false).start;
  if (pattern->repeats)
    emit_line(e, "for (int i = 0; i < %zu; i++) %s[i] = (%s)p%zu[i * %zu + %zu];", pattern->repeats, name, type,
              pattern->port, pattern->count, index);
  else
    emit_line(e, "%s = (%s)p%zu[%zu];", name, type, pattern->port, index);
}

static void open_function(emitter *e, size_t index, bool guard, const bool *global) {
  const cal_action *action = &e->actor->actions[index];
  const char *ports = "";
  for (size_t i = 0; i < (guard ? action->input_count : action->pattern_count); i++) {
    size_t port = action->patterns[i].port;
    ports = cal_format(e->c, "%s, %s%s%s *%sp%zu", ports, global && global[port] ? "LEVADA_GLOBAL " : "",
                       emit_type(emit_wire(e, port)), i < action->input_count ? " const" : "",
                       e->portable ? "" : "restrict ", port);
  }
  emit_line(e, "CAL_FUNCTION %s%zu_%zu(cal_context *cx, @s%zu *s%s) {", guard ? "int @guard" : "void @action",
            e->member, index, e->member, ports);
  for (size_t i = 0; i < action->input_count; i++)
    for (size_t t = 0; t < action->patterns[i].count; t++) {
      bool needed = !guard;
      for (size_t g = 0; !needed && g < action->guard_count; g++)
        needed = cal_mentions(action->guards[g], action->patterns[i].tokens[t]);
      if (needed) bind_token(e, &action->patterns[i], t);
    }
}

static void emit_output(emitter *e, const cal_pattern *pattern) {
  cal_container box = emit_wire(e, pattern->port);
  for (size_t v = 0; v < pattern->count; v++) {
    const cal_expression *value = pattern->values[v];
    if (!pattern->repeats) {
      emit_line(e, "p%zu[%zu] = %s;", pattern->port, v, emit_as(e, value, box));
    } else if (pattern->count == 1 && value->form == CAL_ITEMS) {
      cal_type *room = CAL_NEW(e->c, cal_type);
      *room = (cal_type){CAL_LIST, box, e->actor->ports[pattern->port].type, pattern->repeats, pattern->repeats};
      emit_fill(e, (list_text){cal_format(e->c, "p%zu", pattern->port), cal_format(e->c, "%zu", room->length), room},
                value);
    } else {
      emit_line(e, "for (int i = 0; i < %zu; i++) p%zu[i * %zu + %zu] = (%s)%s[i];", pattern->repeats, pattern->port,
                pattern->count, v, emit_type(box), emit_list(e, value).start);
    }
  }
}

static void emit_action(emitter *e, size_t index, const bool *global) {
  const cal_action *action = &e->actor->actions[index];
  if (action->guard_count) {
    open_function(e, index, true, global);
    for (size_t g = 0; g < action->guard_count; g++)
      emit_line(e, "if (!%s) return 0;", emit_as(e, action->guards[g], CAL_I32));
    emit_line(e, "return 1;");
    emit_line(e, "}");
  }
  open_function(e, index, false, global);
  emit_body(e, &action->body);
  for (size_t i = action->input_count; i < action->pattern_count; i++) emit_output(e, &action->patterns[i]);
  emit_line(e, "}");
}

void emit_actions(emitter *e, const bool *global) {
  emit_first_values(e);
  for (size_t a = 0; a < e->actor->action_count; a++)
    if (e->actor->actions[a].live) emit_action(e, a, global);
}

const char *emit_action_call(emitter *e, size_t action, bool guard, const char *const *pointers) {
  const cal_action *called = &e->actor->actions[action];
  if (guard && !called->guard_count) return "1";
  const char *ports = "";
  for (size_t i = 0; i < (guard ? called->input_count : called->pattern_count); i++)
    ports = cal_format(e->c, "%s, %s", ports, pointers[called->patterns[i].port]);
  return cal_format(e->c, "@%s%zu_%zu(cx, s%s)", guard ? "guard" : "action", e->member, action, ports);
}

const char *emit_enough(emitter *e, const cal_action *action, size_t first, size_t last, const char *const *counts) {
  const char *all = "1";
  for (size_t i = first; i < last; i++) {
    const cal_pattern *pattern = &action->patterns[i];
    all = cal_format(e->c, "%s%s%s >= %zu", i > first ? all : "", i > first ? " && " : "", counts[pattern->port],
                     pattern->rate);
  }
  return all;
}
