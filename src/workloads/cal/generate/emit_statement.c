// Statements and routines.
#include "workloads/cal/generate/emitter.h"

// A loop that may be long looks for Ctrl-C before it starts, and in each trip if it holds others. An innermost one ends
// within seconds, and must stay easy to vectorise.
enum { LONG_TRIPS = 1 << 16, LONG_OUTER_TRIPS = 256 };

// Whether computing a list may read the variable that it is to replace.
static bool may_read(const cal_expression *expression, const cal_variable *target) {
  const cal_variable *read = expression->form == CAL_NAME && expression->type->element ? expression->variable : NULL;
  bool shared = target->role == CAL_FORMAL || target->role == CAL_STATE;
  if (read == target || (shared && expression->form == CAL_CALL && expression->routine->owner->actor)) return true;
  if (read && shared && !cal_is_settled(read) && (read->role == CAL_FORMAL || target->role == CAL_FORMAL)) return true;
  for (size_t i = 0; i < expression->count; i++)
    if (may_read(expression->operands[i], target)) return true;
  return false;
}

static void emit_assignment(emitter *e, const cal_expression *target, const cal_expression *value) {
  if (target->type->kind != CAL_LIST) {
    const char *result = emit_as(e, value, target->type->container);
    emit_line(e, "%s = %s;", emit_place(e, target), result);
    return;
  }
  list_text to = emit_list(e, target);
  if (may_read(value, cal_base_of(target)))
    emit_copy(e, to, emit_list(e, value));
  else
    emit_fill(e, to, value);
}

static bool is_small(const cal_expression *bound) {
  return bound->form == CAL_LITERAL && bound->value.integer > INT32_MIN && bound->value.integer < INT32_MAX;
}

static bool reads_backwards(const cal_expression *expression) {
  for (size_t i = 0; i < expression->count; i++)
    if (reads_backwards(expression->operands[i])) return true;
  return expression->view && !expression->view->rises;
}

// A sum of integers is the same in any order, so it may follow the channel where a window runs against it.
static bool turns_round(const emitter *e, const cal_body *body) {
  const cal_statement *only = body->statements;
  if (!e->viewed_port || body->count != 1 || only->verb != CAL_ASSIGN || only->target->form != CAL_NAME) return false;
  const cal_variable *total = only->target->variable;
  const cal_expression *sum = only->value;
  if (total->role != CAL_LOCAL || total->type->kind != CAL_INTEGER || sum->form != CAL_BINARY || sum->op != CAL_ADD)
    return false;
  const cal_expression *term = sum->operands[sum->operands[0]->variable == total];
  return sum->operands[term == sum->operands[0]]->variable == total && !cal_mentions(term, total) &&
         reads_backwards(term);
}

static bool may_loop(const cal_body *body) {
  for (const cal_statement *at = body->statements; at < body->statements + body->count; at++)
    if (at->verb == CAL_FOREACH || (at->verb == CAL_DO && at->value->routine) || may_loop(&at->body) ||
        may_loop(&at->otherwise))
      return true;
  return false;
}

// The loop starts as if the counter were assigned, but counts in a type of its own, in which it cannot overflow. A body
// that assigns the counter moves it.
static void emit_foreach(emitter *e, const cal_statement *loop) {
  const cal_range *range = &loop->range;
  cal_variable *counter = range->counter;
  bool small = is_small(range->low) && is_small(range->high) && !counter->changed;
  bool huge = range->high->type->container == CAL_U64 && !cal_is_signed(counter->type->container);
  cal_container box = small ? CAL_I32 : huge ? CAL_U64 : CAL_I64;
  const char *low = emit_as(e, range->low, counter->type->container), *high = emit_as(e, range->high, box);
  uint32_t k = ++e->names;
  __int128 trips = bounds_of(range->high).high - bounds_of(range->low).low + 1;
  if (trips > LONG_TRIPS) emit_line(e, "if (cal_goes_on(cx)) {");
  if (small && e->unrolls) emit_line(e, "CAL_UNROLL");
  if (small)
    emit_line(e, "for (int i%u = %s; i%u <= %s; i%u++) {", k, low, k, high, k);
  else
    emit_line(e, "for (%s i%u = %s, last%u = %s; i%u <= last%u; i%u++) {", emit_type(box), k, low, k, high, k, k, k);
  const char *name = emit_local(e, counter, counter->type, false).start;
  const char *turn = small && turns_round(e, &loop->body) ? cal_format(e->c, "(cal_i64)%s + %s - ", low, high) : "";
  emit_line(e, "%s = (%s)(%si%u);", name, emit_type(counter->type->container), turn, k);
  emit_body(e, &loop->body);
  if (counter->changed)
    emit_line(e, "if (%s != (%s)i%u) i%u = (%s)%s;", name, emit_type(counter->type->container), k, k, emit_type(box),
              name);
  if (counter->changed || range->high->type->container >= CAL_I64)
    emit_line(e, "if (i%u >= last%u || !cal_goes_on(cx)) break;", k, k);
  else if (trips > LONG_OUTER_TRIPS && may_loop(&loop->body))
    emit_line(e, "if (!cal_goes_on(cx)) break;");
  emit_line(e, "}");
  if (trips > LONG_TRIPS) emit_line(e, "}");
}

static void emit_statement(emitter *e, const cal_statement *statement) {
  switch (statement->verb) {
  case CAL_ASSIGN: emit_assignment(e, statement->target, statement->value); return;
  case CAL_DO: emit_call(e, statement->value); return;
  case CAL_FOREACH: emit_foreach(e, statement); return;
  case CAL_WHILE:
    emit_line(e, "while (cal_goes_on(cx)) {");
    emit_line(e, "if (!%s) break;", emit_as(e, statement->value, CAL_I32));
    break;
  case CAL_BRANCH: emit_line(e, "if (%s) {", emit_as(e, statement->value, CAL_I32)); break;
  }
  emit_body(e, &statement->body);
  if (statement->otherwise.count) emit_line(e, "} else {");
  emit_body(e, &statement->otherwise);
  emit_line(e, "}");
}

void emit_body(emitter *e, const cal_body *body) {
  for (size_t i = 0; i < body->local_count; i++) {
    cal_variable *local = body->locals[i];
    const cal_type *type = local->type;
    const cal_expression *initial = local->initial && !cal_is_zero(local->initial) ? local->initial : NULL;
    bool covered = initial && (!type->element || (!type->element->element && initial->form == CAL_ITEMS &&
                                                  initial->type->length == type->length));
    list_text place = emit_local(e, local, type, !covered);
    if (initial && type->element) emit_fill(e, place, initial);
    if (initial && !type->element) emit_line(e, "%s = %s;", place.start, emit_as(e, initial, type->container));
  }
  for (size_t i = 0; i < body->count; i++) emit_statement(e, &body->statements[i]);
}

static void emit_routine(emitter *e, const cal_routine *routine) {
  const cal_type *type = routine->type;
  bool fills = type && type->element;
  const char *head = cal_format(e->c, "CAL_FUNCTION %s @f%u(cal_context *cx, @s%zu *s",
                                type && !fills ? emit_type(type->container) : "void", routine->note.number, e->member);
  if (fills) head = cal_format(e->c, "%s, %s *result", head, emit_type(type->container));
  for (size_t i = 0; i < routine->formal_count; i++) {
    cal_variable *formal = routine->formals[i];
    formal->note = (cal_note){e->pass, 2 * ++e->names};
    const char *name = emit_variable(e, formal), *scalar = emit_type(formal->type->container);
    head = formal->type->element ? cal_format(e->c, "%s, %s *%s, int %s_length", head, scalar, name, name)
                                 : cal_format(e->c, "%s, %s %s", head, scalar, name);
  }
  text_append(&e->draft->prototypes, "%s);\n", head);
  emit_line(e, "%s) {", head);
  if (routine->recursive)
    emit_line(e,
              "if ((const char *)__builtin_frame_address(0) < cx->floor || !cal_goes_on(cx)) cal_fail(cx, %d, 0, 0);",
              emit_site(e, CAL_TOO_DEEP, routine->place, routine->name));
  emit_body(e, &routine->body);
  if (fills) emit_fill(e, (list_text){"result", cal_format(e->c, "%zu", type->length), type}, routine->result);
  if (type && !fills) emit_line(e, "return %s;", emit_as(e, routine->result, type->container));
  emit_line(e, "}");
}

void emit_routines(emitter *e) {
  for (size_t i = 0; i < e->routine_count; i++) {
    e->recurses = e->routines[i]->recursive;
    emit_routine(e, e->routines[i]);
  }
  e->recurses = false;
}
