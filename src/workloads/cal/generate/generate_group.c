// The code of a group, for the CPU and for a device: see cal_group.cl.
#include "workloads/cal/generate/emitter.h"

typedef struct grouper {
  emitter e;
  const cal_group *group;
  const char *formals, *actuals; // Its ports, each with a comma before it.
} grouper;

#define FORMAT(...) cal_format(e->c, __VA_ARGS__)

// The mask of the ports at which the patterns [first, last) find too few tokens, or too little room.
static const char *lacks_of(emitter *e, const cal_action *action, size_t first, size_t last,
                            const char *const *counts) {
  const char *mask = "0";
  for (const cal_pattern *pattern = action->patterns + first; pattern < action->patterns + last; pattern++)
    mask = FORMAT("%s | (%s < %zu) << %zu", mask, counts[pattern->port], pattern->rate, pattern->port);
  return mask;
}

static void emit_offers(emitter *e, const cal_state *state, const char *const *pointers, const char *const *counts) {
  for (size_t o = 0; o < state->count; o++) {
    size_t number = state->offers[o].action;
    const cal_action *action = &e->actor->actions[number];
    emit_line(e, "if (%s && %s) {", emit_enough(e, action, 0, action->input_count, counts),
              emit_action_call(e, number, true, pointers));
    emit_line(e, "cx->lacks = %s;", lacks_of(e, action, action->input_count, action->pattern_count, counts));
    emit_line(e, "if (cx->lacks) return 0;");
    emit_line(e, "%s;", emit_action_call(e, number, false, pointers));
    for (size_t i = 0; i < action->pattern_count; i++)
      emit_line(e, "at[%zu] += %zu;", action->patterns[i].port, action->patterns[i].rate);
    if (e->actor->state_count > 1) emit_line(e, "s->state = %zu;", state->offers[o].next);
    emit_line(e, "return 1;");
    emit_line(e, "}");
  }
  emit_line(e, "cx->lacks = 0;");
  for (size_t o = 0; o < state->count; o++) {
    const cal_action *action = &e->actor->actions[state->offers[o].action];
    emit_line(e, "cx->lacks |= %s;", lacks_of(e, action, 0, action->input_count, counts));
  }
  emit_line(e, "return 0;");
}

// One firing, if it finds what it needs between each port's `at` and `end`.
static void emit_step(emitter *e, const bool *global) {
  const cal_entity *actor = e->actor;
  const char **pointers = cal_allocate(e->c, actor->port_count, sizeof *pointers), *ports = "";
  const char **counts = cal_allocate(e->c, actor->port_count, sizeof *counts);
  for (size_t p = 0; p < actor->port_count; p++) {
    pointers[p] = FORMAT("p%zu + at[%zu]", p, p);
    counts[p] = FORMAT("end[%zu] - at[%zu]", p, p);
    ports = FORMAT("%s, %s%s *p%zu", ports, global[p] ? "LEVADA_GLOBAL " : "", emit_type(emit_wire(e, p)), p);
  }
  emit_line(e, "CAL_FUNCTION int @step%zu(cal_context *cx, @s%zu *s, int *at, const int *end%s) {", e->member,
            e->member, ports);
  if (e->viewed_port) emit_line(e, "cx->view = %s;", pointers[e->viewed_port - 1]);
  for (size_t i = actor->state_count; i--;) {
    if (i) emit_line(e, "if (s->state == %zu) {", i);
    emit_offers(e, &actor->states[i], pointers, counts);
    if (i) emit_line(e, "}");
  }
  emit_line(e, "}");
}

// The state that precedes iteration `k`, straight from the tokens. What never changes comes from `old`.
static void emit_gather(grouper *g, const cal_group_member *member) {
  emitter *e = &g->e;
  const cal_cadence *cadence = member->actor->cadence;
  emit_line(e, "CAL_FUNCTION void @gather%zu(@s%zu *s, const @s%zu *old, int k%s) {", e->member, e->member, e->member,
            g->formals);
  emit_line(e, "s->state = old->state;");
  for (const cal_tap *tap = cadence->taps; tap < cadence->taps + cadence->tap_count; tap++) {
    const char *field = emit_variable(e, tap->variable) + sizeof "s->" - 1;
    if (tap->variable->type->element) field = FORMAT("%s[%zu]", field, tap->index);
    size_t port = member->joints[tap->port].index;
    if (tap->back)
      emit_line(e, "s->%s = (%s)(%s)q%zu[(cal_i64)k * %zu - %zu];", field, emit_type(tap->variable->type->container),
                emit_type(member->actor->ports[tap->port].type->container), port, g->group->ports[port].tokens,
                tap->back);
    else
      emit_line(e, "s->%s = old->%s;", field, field);
  }
  emit_line(e, "}");
}

static void emit_member(grouper *g, size_t m) {
  emitter *e = &g->e;
  const cal_group_member *member = &g->group->members[m];
  bool *global = cal_allocate(e->c, member->actor->port_count, sizeof *global);
  for (size_t p = 0; p < member->actor->port_count; p++) global[p] = member->joints[p].outer;
  emit_begin_actor(e, member->actor, member->wires, m);
  e->viewed_port = member->gathers ? member->actor->cadence->viewed_port : 0;
  e->unrolls = member->gathers && !e->viewed_port; // The compiler then sees through the window, to the tokens.
  emit_actions(e, global);
  emit_step(e, global);
  if (member->gathers) emit_gather(g, member);
  emit_end_actor(e);
}

static void emit_struct(grouper *g) {
  const cal_group *group = g->group;
  text *out = &g->e.draft->types;
  text_append(out, "typedef struct {\n  int begun, fired[%zu];\n", group->member_count);
  for (size_t m = 0; m < group->member_count; m++)
    text_append(out, "  @s%zu m%zu;\n  int at%zu[%zu];\n", m, m, m, group->members[m].actor->port_count);
  for (size_t b = 0; b < group->buffer_count; b++)
    text_append(out, "  %s b%zu[%zu];\n", emit_type(group->buffers[b].container), b,
                group->buffers[b].tokens + !group->buffers[b].tokens);
  text_append(out, "} @g;\n");
}

static const char *pointers_of(emitter *e, const cal_group_member *member, const char *holder) {
  const char *all = "";
  for (size_t p = 0; p < member->actor->port_count; p++)
    all = FORMAT("%s, %s%s%zu", all, member->joints[p].outer ? "" : holder, member->joints[p].outer ? "q" : "b",
                 member->joints[p].index);
  return all;
}

static void emit_resumed_member(grouper *g, size_t m) {
  emitter *e = &g->e;
  const cal_group_member *member = &g->group->members[m];
  const cal_cadence *cadence = member->actor->cadence;
  const char *ends = "";
  for (size_t p = 0; p < member->actor->port_count; p++) {
    cal_joint joint = member->joints[p];
    const cal_lane *lane = joint.outer ? NULL : &g->group->buffers[joint.index];
    ends = !lane               ? FORMAT("%s(int)report[CAL_REPORT_PORTS + %zu], ", ends, joint.index)
           : lane->member == m ? FORMAT("%s%zu, ", ends, lane->tokens)
                               : FORMAT("%sg->at%zu[%zu], ", ends, lane->member, lane->port);
  }
  size_t firings = cadence->period * member->cycles;
  emit_line(e, "int end%zu[] = {%s}, due%zu = g->begun ? %zu : %zu;", m, ends, m, firings,
            cadence->prologue ? cadence->prologue : firings);
  emit_line(e, "while (g->fired[%zu] < due%zu && !cx->site && @step%zu(cx, &g->m%zu, g->at%zu, end%zu%s)) {", m, m, m,
            m, m, m, pointers_of(e, member, "g->"));
  emit_line(e, "g->fired[%zu]++;", m);
  emit_line(e, "fired = 1;");
  emit_line(e, "}");
  emit_line(e, "if (g->fired[%zu] < due%zu) {", m, m);
  emit_line(e, "done = 0;");
  emit_line(e, "if (!cx->lacks) stuck = %zu;", m);
  for (size_t p = 0; p < member->actor->port_count; p++)
    if (member->joints[p].outer)
      emit_line(e, "lacks |= (cal_i64)(cx->lacks >> %zu & 1) << %zu;", p, member->joints[p].index);
  emit_line(e, "}");
  emit_line(e, "fresh &= !g->fired[%zu];", m);
}

// A line round the cursor of each port that is joined to that port or buffer of the group.
static void for_joints(grouper *g, bool outer, size_t index, const char *before, const char *after) {
  for (size_t m = 0; m < g->group->member_count; m++)
    for (size_t p = 0; p < g->group->members[m].actor->port_count; p++) {
      cal_joint joint = g->group->members[m].joints[p];
      if (joint.outer == outer && joint.index == index) emit_line(&g->e, "%sg->at%zu[%zu]%s", before, m, p, after);
    }
}

static void emit_resume(grouper *g) {
  emitter *e = &g->e;
  const cal_group *group = g->group;
  emit_line(e, "CAL_FUNCTION void @resume(cal_context *cx, @g *g, LEVADA_GLOBAL cal_i64 *report%s) {", g->formals);
  emit_line(e, "int fired = 0, done = 1, fresh = g->begun, stuck = 0, moved;");
  emit_line(e, "cal_i64 lacks = 0;");
  for (size_t m = 0; m < group->member_count; m++) emit_resumed_member(g, m);
  for (size_t p = 0; p < group->port_count; p++) {
    emit_line(e, "moved = 0x7fffffff;");
    for_joints(g, true, p, "moved = cal_least(moved, ", ");");
    for_joints(g, true, p, "", " -= moved;");
    emit_line(e, "report[CAL_REPORT_PORTS + %zu] = moved;", p);
  }
  emit_line(e, "if (done) {");
  emit_line(e, "g->begun = 1;");
  emit_line(e, "for (int m = 0; m < %zu; m++) g->fired[m] = 0;", group->member_count);
  for (size_t b = 0; b < group->buffer_count; b++) for_joints(g, false, b, "", " = 0;");
  emit_line(e, "}");
  emit_line(e, "report[CAL_REPORT_LACKS] = lacks;");
  emit_line(e, "report[CAL_REPORT_STUCK] = stuck;");
  emit_line(e, "cal_report(cx, report, fired, done || fresh);");
  emit_line(e, "}");
}

// `age` counts the iterations of a warm-up. A member waits for right tokens, as wrong ones might hold it in a loop.
static void emit_iterate(grouper *g) {
  emitter *e = &g->e;
  const cal_group *group = g->group;
  const char *states = "";
  for (size_t m = 0; m < group->member_count; m++) states = FORMAT("%s, @s%zu *s%zu", states, m, m);
  emit_line(e, "CAL_FUNCTION void @iterate(cal_context *cx, int age, int *sent%s%s) {", states, g->formals);
  for (size_t b = 0; b < group->buffer_count; b++)
    emit_line(e, "%s b%zu[%zu];", emit_type(group->buffers[b].container), b,
              group->buffers[b].tokens + !group->buffers[b].tokens);
  for (size_t m = 0; m < group->member_count; m++) {
    const cal_group_member *member = &group->members[m];
    const cal_cadence *cadence = member->actor->cadence;
    const char *ends = "";
    for (size_t p = 0; p < member->actor->port_count; p++)
      ends = FORMAT("%s%zu, ", ends, cadence->tokens[p] * member->cycles);
    emit_line(e, "int at%zu[%zu] = {0}, end%zu[] = {%s};", m, member->actor->port_count, m, ends);
    if (member->wait) emit_line(e, "if (age >= %zu)", member->wait);
    emit_line(e, "for (int f = 0; f < %zu; f++) cx->cut |= !@step%zu(cx, s%zu, at%zu, end%zu%s);",
              cadence->period * member->cycles, m, m, m, m, pointers_of(e, member, ""));
    if (m + 1 < group->member_count) emit_line(e, "if (cx->cut) return;");
  }
  for (size_t p = group->input_count; p < group->port_count; p++)
    emit_line(e, "sent[%zu] += at%zu[%zu];", p - group->input_count, group->ports[p].member, group->ports[p].port);
  emit_line(e, "}");
}

// While it `warms` up, the outputs go where the first real iteration will write over them.
static void emit_iteration(grouper *g, bool warms) {
  emitter *e = &g->e;
  const cal_group *group = g->group;
  const char *arguments = "";
  for (size_t m = 0; m < group->member_count; m++) {
    bool gathers = group->members[m].gathers;
    if (gathers && warms)
      emit_line(e, "if (k >= %zu) @gather%zu(&s%zu, &s%zu, k%s);", group->history, m, m, m, g->actuals);
    if (gathers && !warms) emit_line(e, "@s%zu w%zu;", m, m);
    if (gathers && !warms) emit_line(e, "@gather%zu(&w%zu, &s%zu, k%s);", m, m, m, g->actuals);
    arguments = FORMAT("%s, &%s%zu", arguments, gathers && !warms ? "w" : "s", m);
  }
  for (size_t p = 0; p < group->port_count; p++) {
    bool counted = p >= group->input_count && (warms || group->varies);
    arguments = FORMAT("%s, q%zu + (cal_i64)%s * %zu", arguments, p, counted ? "first" : "k", group->ports[p].tokens);
    if (counted) arguments = FORMAT("%s + sent[%zu]", arguments, p - group->input_count);
  }
  emit_line(e, "@iterate(cx, %s, sent%s);", warms ? "age++" : FORMAT("%zu", group->warm_up), arguments);
}

static void emit_slice(grouper *g) {
  emitter *e = &g->e;
  const cal_group *group = g->group;
  size_t outputs = group->port_count - group->input_count;
  emit_line(e,
            "CAL_FUNCTION int @slice(cal_context *cx, LEVADA_GLOBAL const @g *start, LEVADA_GLOBAL @g *end, int ends, "
            "int first, int last, int *sent%s) {",
            g->formals);
  for (size_t m = 0; m < group->member_count; m++) emit_line(e, "@s%zu s%zu = start->m%zu;", m, m, m);
  emit_line(e, "int k = first < %zu ? 0 : first - %zu;", group->warm_up + group->history, group->warm_up);
  if (group->warm_up + group->history) {
    emit_line(e, "int age = k ? 0 : %zu;", group->warm_up);
    emit_line(e, "for (; k < last && (k < first || k < %zu); k++) {", group->history);
    emit_iteration(g, true);
    emit_line(e, "if (k >= first) continue;");
    emit_line(e, "cx->site = 0;");
    emit_line(e, "for (int p = 0; p < %zu; p++) sent[p] = 0;", outputs);
    emit_line(e, "}");
  }
  emit_line(e, "for (; k < last; k++) {");
  emit_line(e, "cx->viewing = 1;");
  emit_iteration(g, false);
  emit_line(e, "}");
  emit_line(e, "if (ends) {");
  emit_line(e, "end->begun = 1;");
  for (size_t m = 0; m < group->member_count; m++) {
    if (group->members[m].gathers)
      emit_line(e, "if (last >= %zu) @gather%zu(&s%zu, &s%zu, last%s);", group->history, m, m, m, g->actuals);
    emit_line(e, "end->m%zu = s%zu;", m, m);
  }
  emit_line(e, "}");
  emit_line(e, "return cx->site || cx->cut;");
  emit_line(e, "}");
}

static void emit_host(grouper *g) {
  emitter *e = &g->e;
  const cal_group *group = g->group;
  const char *ports = "", *context = "cal_context own = {.stop = stop}, *cx = &own;";
  for (size_t p = 0; p < group->port_count; p++) ports = FORMAT("%s, ports[%zu]", ports, p);
  emit_line(e, "static void @on_begin(const volatile char *stop, void *state, long long *report) {");
  emit_line(e, "%s", context);
  emit_line(e, "@g *g = state;");
  emit_line(e, "g->begun = %d;", !group->members[0].actor->cadence->prologue);
  for (size_t m = 0; m < group->member_count; m++) {
    const cal_entity *actor = group->members[m].actor;
    emit_line(e, "@first_values%zu(cx, &g->m%zu);", m, m);
    for (size_t a = 0; a < actor->action_count; a++) {
      const char *call = FORMAT("%zu_%zu(cx, &g->m%zu)", m, a, m);
      if (actor->actions[a].initialises && actor->actions[a].guard_count) emit_line(e, "if (@guard%s)", call);
      if (actor->actions[a].initialises) emit_line(e, "@action%s;", call);
    }
  }
  emit_line(e, "cal_report(cx, report, 0, 0);");
  emit_line(e, "}");
  emit_line(e,
            "static void @on_resume(const volatile char *stop, void *state, void *const *ports, long long *report) {");
  emit_line(e, "%s", context);
  emit_line(e, "@resume(cx, state, report%s);", ports);
  emit_line(e, "}");
  emit_line(e, "static __attribute__((flatten)) int @on_slice(const volatile char *stop, const void *start, void *end, "
               "void *const *ports, int first, int last, int *counts) {");
  emit_line(e, "%s", context);
  emit_line(e, "int sent[%zu] = {0};", group->port_count - group->input_count);
  emit_line(e, "int trouble = @slice(cx, start, end, end != 0, first, last, sent%s);", ports);
  emit_line(e, "__builtin_memcpy(counts, sent, sizeof sent);");
  emit_line(e, "return trouble;");
  emit_line(e, "}");
  emit_line(e, "static const cal_entry @entry = {sizeof(@g), 0, 0, @on_begin, @on_resume, @on_slice};");
}

static void open_kernel(grouper *g, const char *name, const char *more) {
  emitter *e = &g->e;
  const char *ports = "";
  for (size_t p = 0; p < g->group->port_count; p++)
    ports = FORMAT("%s, LEVADA_BUFFER(%s, q%zu)", ports, emit_type(g->group->ports[p].container), p);
  emit_line(e, "LEVADA_KERNEL void %s(LEVADA_BUFFER(@g, state), LEVADA_BUFFER(cal_i64, report)%s%s) {", name, ports,
            more);
  emit_line(e, "LEVADA_OPEN(@g, state);");
  emit_line(e, "LEVADA_OPEN(cal_i64, report);");
  for (size_t p = 0; p < g->group->port_count; p++)
    emit_line(e, "LEVADA_OPEN(%s, q%zu);", emit_type(g->group->ports[p].container), p);
  emit_line(e, "cal_context own = {0}, *cx = &own;");
}

// `counts` has a row for each output, with a cell for each thread and one more.
static void emit_kernels(grouper *g) {
  emitter *e = &g->e;
  size_t outputs = g->group->port_count - g->group->input_count;
  open_kernel(g, "resume", "");
  emit_line(e, "@g g = *state;");
  emit_line(e, "@resume(cx, &g, report%s);", g->actuals);
  emit_line(e, "*state = g;");
  emit_line(e, "}");
  open_kernel(g, "slice", ", LEVADA_BUFFER(@g, end), LEVADA_BUFFER(int, counts), int count, int each, int threads");
  emit_line(e, "LEVADA_OPEN(@g, end);");
  emit_line(e, "LEVADA_OPEN(int, counts);");
  emit_line(e, "int thread = LEVADA_BLOCK * LEVADA_THREADS + LEVADA_THREAD, sent[%zu] = {0};", outputs);
  emit_line(e, "if (thread >= threads) return;");
  emit_line(e, "int first = thread * each, last = cal_least(first + each, count);");
  emit_line(e, "if (@slice(cx, state, end, last == count, first, last, sent%s)) report[CAL_REPORT_SITE] = 1;",
            g->actuals);
  if (g->group->varies)
    emit_line(e, "for (int p = 0; p < %zu; p++) counts[p * (threads + 1) + thread] = sent[p];", outputs);
  emit_line(e, "}");
}

cal_code *cal_generate_group(cal_compiler *c, cal_draft *draft, const cal_group *group) {
  grouper g = {{c, draft, CAL_NEW(c, cal_code), .portable = true}, group, "", ""};
  emitter *e = &g.e;
  for (size_t p = 0; p < group->port_count; p++) {
    g.formals = FORMAT("%s, LEVADA_GLOBAL %s *CAL_APART q%zu", g.formals, emit_type(group->ports[p].container), p);
    g.actuals = FORMAT("%s, q%zu", g.actuals, p);
  }
  for (size_t m = 0; m < group->member_count; m++) emit_member(&g, m);
  emit_struct(&g);
  emit_resume(&g);
  emit_iterate(&g);
  emit_slice(&g);
  const char *shared = emit_take(e);
  emit_host(&g);
  e->code->host = FORMAT("%s%s", shared, emit_take(e));
  emit_kernels(&g);
  e->code->device = FORMAT("%s%s", shared, emit_take(e));
  return e->code;
}
