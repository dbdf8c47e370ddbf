// The code of an actor that runs alone: a label for each state, and the tests of its actions in order.
#include "workloads/cal/generate/emitter.h"

#include <string.h>

enum { MOST_COPIED_FIELDS = 16 };
enum { FIRINGS_A_CALL = 1024 }; // Tokens reach their readers only between calls.

typedef struct port_texts {
  const char **pointers, **counts;
} port_texts;

static void open_ports(emitter *e) {
  for (size_t p = 0; p < e->actor->port_count; p++) {
    const char *type = emit_type(emit_wire(e, p));
    if (e->actor->ports[p].most)
      emit_line(e, "%s *p%zu = io[%zu].data, *const end%zu = p%zu + io[%zu].count;", type, p, p, p, p, p);
  }
}

static void note_moved(emitter *e, size_t port) {
  emit_line(e, "io[%zu].moved = io[%zu].count - (end%zu - p%zu);", port, port, port, port);
}

// A native may end the actor in the middle of a call, and what earlier firings moved must then stand.
static void emit_firing(emitter *e, size_t index, port_texts ports) {
  const cal_action *action = &e->actor->actions[index];
  emit_line(e, "%s;", emit_action_call(e, index, false, ports.pointers));
  for (size_t i = 0; i < action->pattern_count; i++) {
    emit_line(e, "p%zu += %zu;", action->patterns[i].port, action->patterns[i].rate);
    if (e->code->native_count || action->initialises) note_moved(e, action->patterns[i].port);
  }
}

static void emit_start(emitter *e, port_texts ports) {
  emit_line(e, "static void @start(cal_context *cx, void *state, cal_span *io) {");
  emit_line(e, "@s0 *s = state;");
  open_ports(e);
  emit_line(e, "@first_values0(cx, s);");
  for (size_t a = 0; a < e->actor->action_count; a++) {
    if (!e->actor->actions[a].initialises) continue;
    emit_line(e, "if (%s) {", emit_action_call(e, a, true, ports.pointers));
    emit_firing(e, a, ports);
    emit_line(e, "}");
  }
  emit_line(e, "}");
}

static void emit_state(emitter *e, size_t index, port_texts ports) {
  const cal_state *state = &e->actor->states[index];
  emit_line(e, "state%zu:", index);
  emit_line(e, "now = %zu;", index);
  emit_line(e, "if (--budget < 0) goto out;");
  emit_line(e, "idle = %s;", state->count ? "CAL_STARVED" : "CAL_FINAL");
  for (size_t o = 0; o < state->count; o++) {
    size_t number = state->offers[o].action;
    const cal_action *action = &e->actor->actions[number];
    emit_line(e, "if (%s && %s) {", emit_enough(e, action, 0, action->input_count, ports.counts),
              emit_action_call(e, number, true, ports.pointers));
    for (size_t i = action->input_count; i < action->pattern_count; i++) {
      emit_line(e, "%sif (!(%s)) {", i > action->input_count ? "} else " : "",
                emit_enough(e, action, i, i + 1, ports.counts));
      emit_line(e, "idle = CAL_BLOCKED + %zu;", action->patterns[i].port);
      if (!action->room_is_guard) emit_line(e, "goto out;");
    }
    emit_line(e, action->pattern_count > action->input_count ? "} else {" : "{");
    emit_firing(e, number, ports);
    emit_line(e, "goto state%zu;", state->offers[o].next);
    emit_line(e, "}");
    emit_line(e, "}");
  }
  emit_line(e, "goto out;");
}

// A copy of such a state can live in registers.
static bool is_small(const emitter *e) {
  for (size_t i = 0; i < e->field_count; i++)
    if (strchr(e->fields[i], '[')) return false;
  return e->field_count <= MOST_COPIED_FIELDS;
}

static void emit_run(emitter *e, port_texts ports) {
  emit_line(e, "static int @run(cal_context *restrict cx, void *restrict state, cal_span *restrict io) {");
  bool copies = is_small(e);
  emit_line(e, copies ? "@s0 own = *(@s0 *)state, *s = &own;" : "@s0 *s = state;");
  open_ports(e);
  emit_line(e, "int now, idle = CAL_BUSY, budget = %d;", FIRINGS_A_CALL);
  emit_line(e, "switch (s->state) {");
  for (size_t i = 1; i < e->actor->state_count; i++) emit_line(e, "case %zu: goto state%zu;", i, i);
  emit_line(e, "}");
  for (size_t i = 0; i < e->actor->state_count; i++) emit_state(e, i, ports);
  emit_line(e, "out:");
  emit_line(e, "s->state = now;");
  if (copies) emit_line(e, "*(@s0 *)state = own;");
  for (size_t p = 0; p < e->actor->port_count; p++)
    if (e->actor->ports[p].most) note_moved(e, p);
  emit_line(e, "return budget < 0 ? CAL_BUSY : idle;");
  emit_line(e, "}");
}

cal_code *cal_generate_actor(cal_compiler *c, cal_draft *draft, cal_entity *actor, const cal_container *wires,
                             bool unchecked) {
  emitter e = {c, draft, CAL_NEW(c, cal_code), .unchecked = unchecked};
  port_texts ports = {cal_allocate(c, actor->port_count, sizeof(char *)),
                      cal_allocate(c, actor->port_count, sizeof(char *))};
  for (size_t p = 0; p < actor->port_count; p++) {
    ports.pointers[p] = cal_format(c, "p%zu", p);
    ports.counts[p] = cal_format(c, "end%zu - p%zu", p, p);
  }
  emit_begin_actor(&e, actor, wires, 0);
  emit_actions(&e, NULL);
  emit_end_actor(&e);
  emit_start(&e, ports);
  emit_run(&e, ports);
  emit_line(&e, "static const cal_entry @entry = {sizeof(@s0), @start, @run};");
  e.code->host = emit_take(&e);
  return e.code;
}
