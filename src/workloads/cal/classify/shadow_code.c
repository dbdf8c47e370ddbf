// Expressions, statements and actions on a shadow. Known integers must come out as in the generated code.
#include "workloads/cal/classify/shadow.h"

#include "engine/base/sizes.h"
#include "workloads/cal/classify/cadence.h"

enum { MOST_FORMALS = 32 };

static shade value_of(shadow *self, cal_expression *scalar);
static shade_place place_of(shadow *self, cal_expression *expression);
static void run_body(shadow *self, const cal_body *body);

static void object(shadow *self, cal_place place, const char *obstacle) {
  if (self->obstacle) return;
  self->obstacle = obstacle;
  self->place = place;
}

static shade value_as(shadow *self, cal_expression *scalar, cal_container box) {
  return shadow_convert(self, value_of(self, scalar), scalar->type->container, box);
}

static void copy(shadow *self, shade_place to, shade_place from) {
  if (!to.type->element)
    shadow_store(self, to, shadow_convert(self, shadow_load(self, from), from.type->container, to.type->container));
  for (size_t i = 0; i < size_min(to.length, from.length) && shadow_goes_on(self, 1); i++)
    copy(self, shade_item(to, shade_known((__int128)i)), shade_item(from, shade_known((__int128)i)));
}

static void assign(shadow *self, shade_place to, cal_expression *value) {
  if (to.type->element)
    copy(self, to, place_of(self, value));
  else
    shadow_store(self, to, value_as(self, value, to.type->container));
}

// Where a part is shorter than its fellows, the generated code may either clear the rest or leave it.
static void assign_part(shadow *self, shade_place to, cal_expression *part) {
  if (!to.type->element) {
    assign(self, to, part);
    return;
  }
  shade_place from = place_of(self, part);
  if (from.length != to.length || from.type->element->scalars != to.type->element->scalars)
    object(self, part->place, "it mixes lists of different lengths, which is not analysed");
  copy(self, to, from);
}

static void fill(shadow *self, shade_place to, cal_expression *list, size_t level, size_t *next) {
  for (size_t i = 0; level == list->range_count && i < list->count; i++)
    assign_part(self, shade_item(to, shade_known((__int128)(*next)++)), list->operands[i]);
  const cal_range *range = level < list->range_count ? &list->ranges[level] : NULL;
  for (int64_t step = 0; range && step < range->count && shadow_goes_on(self, 1); step++) {
    shadow_set(self, shadow_place_of(self, range->counter), cal_integer(range->first + step));
    fill(self, to, list, level + 1, next);
  }
}

static bool is_guarded(const cal_expression *list) {
  const cal_variable *base = cal_base_of(list);
  return base && (base->fixed || cal_is_settled(base));
}

static bool is_copied(const cal_expression *list, const cal_variable *formal) {
  return !cal_is_alike(list->type, formal->type) || (formal->changed && is_guarded(list));
}

static void pass_list(shadow *self, shade_place list, const cal_expression *actual, cal_variable *formal) {
  shade_place passed = list;
  if (is_copied(actual, formal)) {
    passed = *shadow_room(self, &formal->copy_note, formal->type);
    shadow_set(self, passed, cal_integer(0));
    copy(self, passed, list);
  }
  passed.length = size_min(list.length, formal->type->length);
  *shadow_room(self, &formal->note, NULL) = passed;
}

static void call(shadow *self, cal_expression *use) {
  cal_routine *routine = use->routine;
  shade scalars[MOST_FORMALS];
  shade_place lists[MOST_FORMALS];
  size_t count = use->count;
  if (count > MOST_FORMALS) {
    object(self, use->place, "a call has too many arguments to analyse");
    return;
  }
  for (size_t i = 0; i < count; i++) {
    const cal_type *type = routine->formals[i]->type;
    scalars[i] = type->element ? (shade){0} : value_as(self, use->operands[i], type->container);
    lists[i] = type->element ? place_of(self, use->operands[i]) : (shade_place){0};
  }
  for (size_t i = 0; i < count && !self->obstacle; i++)
    if (lists[i].type)
      pass_list(self, lists[i], use->operands[i], routine->formals[i]);
    else
      shadow_store(self, shadow_place_of(self, routine->formals[i]), scalars[i]);
  if (self->obstacle) return;
  run_body(self, &routine->body);
  if (routine->result) assign(self, *shadow_room(self, &use->note, use->type), routine->result);
  for (size_t i = 0; i < count; i++) {
    cal_variable *formal = routine->formals[i];
    if (lists[i].type && formal->changed && is_copied(use->operands[i], formal) && !is_guarded(use->operands[i]))
      copy(self, lists[i], shadow_place_of(self, formal));
  }
}

static void take_branch(shadow *self, const void *context, size_t which) {
  cal_expression *choice = (cal_expression *)context;
  assign_part(self, *shadow_room(self, &choice->note, choice->type), choice->operands[1 + which]);
}

static void choose(shadow *self, shade condition, shade_path *path, const void *context) {
  if (condition.known)
    path(self, context, !condition.number);
  else
    shadow_fork(self, path, context, condition.stale);
}

static shade_place place_of(shadow *self, cal_expression *expression) {
  if (expression->form == CAL_NAME) return shadow_place_of(self, expression->variable);
  if (expression->form == CAL_INDEX) {
    shade_place list = place_of(self, expression->operands[0]);
    return shade_item(list, value_as(self, expression->operands[1], CAL_I64));
  }
  shade_place held = *shadow_room(self, &expression->note, expression->type);
  if (expression->type->element) shadow_set(self, held, cal_integer(0));
  size_t next = 0;
  if (expression->form == CAL_ITEMS) fill(self, held, expression, 0, &next);
  if (expression->form == CAL_CALL) call(self, expression);
  if (expression->form == CAL_IF) choose(self, value_of(self, expression->operands[0]), take_branch, expression);
  return held;
}

static shade logic(shadow *self, cal_expression *operation) {
  bool decisive = operation->op == CAL_OR;
  shade left = value_of(self, operation->operands[0]);
  if (left.known && left.number == decisive) return left;
  self->stale_branches += left.stale;
  shade right = value_of(self, operation->operands[1]);
  self->stale_branches -= left.stale;
  return left.known || (right.known && right.number == decisive) ? right : shade_unknown(left.stale || right.stale);
}

static shade operate(shadow *self, cal_expression *operation) {
  cal_operator op = operation->op;
  cal_container box = operation->working;
  shade left = value_as(self, operation->operands[0], box);
  shade right = operation->count > 1 ? value_as(self, operation->operands[1], box) : left;
  if (!left.known || !right.known || op == CAL_POWER) return shade_unknown(left.stale || right.stale);
  if (op == CAL_NOT) return shade_known(!left.number);
  if (op == CAL_LEFT || op == CAL_RIGHT) right.number &= 8 * (int64_t)cal_bytes(box) - 1;
  cal_container operands = op == CAL_LEFT || op == CAL_MULTIPLY ? CAL_I64 : box; // The product then fits.
  cal_value result;
  if (cal_apply(self->c, op, cal_integer(cal_wrapped(left.number, operands)),
                cal_integer(cal_wrapped(right.number, operands)), &result))
    return shade_unknown(false);
  return shade_known(cal_wrapped(result.integer, operation->type->container));
}

static void add_view(shadow *self, cal_expression *item, shade_place place) {
  const cal_expression *list = item->operands[0];
  if (list->form != CAL_NAME || list->variable->role != CAL_STATE || place.constant || place.vague) return;
  shade token = self->cells[place.at];
  if (token.port != self->viewed_port || !(self->marks[place.at] & SHADE_DATA)) return;
  int64_t index = (int64_t)(place.at - shadow_place_of(self, list->variable).at);
  int64_t ahead = token.number - (int64_t)self->positions[token.port - 1];
  if (!item->view) *(item->view = CAL_NEW(self->c, cal_view)) = (cal_view){ahead - index, ahead + index, true, true};
  item->view->rises &= item->view->rising == ahead - index;
  item->view->falls &= item->view->falling == ahead + index;
  self->unviewed -= item->view->rises || item->view->falls;
}

static shade value_of(shadow *self, cal_expression *scalar) {
  if (!shadow_goes_on(self, 1)) return shade_unknown(false);
  if (scalar->form == CAL_LITERAL)
    return scalar->value.kind == CAL_REAL ? shade_unknown(false) : shade_known(scalar->value.integer);
  if (scalar->form == CAL_UNARY || scalar->form == CAL_BINARY)
    return scalar->op <= CAL_AND ? logic(self, scalar) : operate(self, scalar);
  shade_place place = place_of(self, scalar);
  if (self->viewed_port && scalar->form == CAL_INDEX) add_view(self, scalar, place);
  return shadow_convert(self, shadow_load(self, place), place.type->container, scalar->type->container);
}

static void take_body(shadow *self, const void *context, size_t which) {
  const cal_statement *statement = context;
  run_body(self, which ? &statement->otherwise : &statement->body);
}

// A warm-up starts from the wrong state, and must neither loop on it nor enter a loop because of it.
static void loop_blindly(shadow *self, const cal_statement *loop, bool stale) {
  stale |= self->stale_branches > 0;
  bool differs = true;
  while (differs && !stale && shadow_goes_on(self, 1)) {
    if (loop->verb == CAL_FOREACH) shadow_store(self, shadow_place_of(self, loop->range.counter), shade_unknown(false));
    differs = shadow_fork(self, take_body, loop, false);
    stale = loop->verb == CAL_WHILE ? value_of(self, loop->value).stale
                                    : shadow_load(self, shadow_place_of(self, loop->range.counter)).stale;
  }
  if (stale) object(self, loop->place, "the length of this loop depends on state that earlier firings left");
}

static void run_while(shadow *self, const cal_statement *loop) {
  shade condition = value_of(self, loop->value);
  for (; condition.known && condition.number; condition = value_of(self, loop->value)) run_body(self, &loop->body);
  if (!condition.known) loop_blindly(self, loop, condition.stale);
}

static void run_foreach(shadow *self, const cal_statement *loop) {
  const cal_range *range = &loop->range;
  cal_container box = range->counter->type->container;
  shade low = shadow_convert(self, value_as(self, range->low, box), box, CAL_I64);
  shade high = value_as(self, range->high, CAL_I64);
  bool huge = range->high->type->container == CAL_U64 && (low.number < 0 || high.number < 0);
  if (!low.known || !high.known || range->counter->changed || huge) {
    loop_blindly(self, loop, low.stale || high.stale);
    return;
  }
  for (__int128 step = low.number; step <= high.number && shadow_goes_on(self, 1); step++) {
    shadow_set(self, shadow_place_of(self, range->counter), cal_integer(step));
    run_body(self, &loop->body);
  }
}

static void run_statement(shadow *self, const cal_statement *statement) {
  switch (statement->verb) {
  case CAL_ASSIGN: assign(self, place_of(self, statement->target), statement->value); break;
  case CAL_DO: call(self, statement->value); break;
  case CAL_BRANCH: choose(self, value_of(self, statement->value), take_body, statement); break;
  case CAL_WHILE: run_while(self, statement); break;
  case CAL_FOREACH: run_foreach(self, statement); break;
  }
}

static void start(shadow *self, cal_variable *variable) {
  shade_place place = shadow_place_of(self, variable);
  bool valued = variable->owner && variable->valued == CAL_DONE;
  shadow_set(self, place, valued ? variable->value : cal_integer(0));
  if (!valued && variable->initial && !cal_is_zero(variable->initial)) assign(self, place, variable->initial);
}

static void run_body(shadow *self, const cal_body *body) {
  for (size_t i = 0; i < body->local_count; i++) start(self, body->locals[i]);
  for (size_t i = 0; i < body->count && shadow_goes_on(self, 1); i++) run_statement(self, &body->statements[i]);
}

static void bind_tokens(shadow *self, const cal_action *action) {
  for (const cal_pattern *pattern = action->patterns; pattern < action->patterns + action->input_count; pattern++)
    for (size_t i = 0; i < pattern->rate && shadow_goes_on(self, 1); i++) {
      shade_place token = shadow_place_of(self, pattern->tokens[i % pattern->count]);
      if (pattern->repeats) token = shade_item(token, shade_known((__int128)(i / pattern->count)));
      shadow_store(self, token, (shade){(int64_t)(self->positions[pattern->port] + i), (uint16_t)(pattern->port + 1)});
    }
}

shade shadow_guard(shadow *self, const cal_action *action) {
  shade all = shade_known(true);
  if (action->guard_count) bind_tokens(self, action);
  for (size_t i = 0; i < action->guard_count; i++) {
    shade guard = value_of(self, action->guards[i]);
    if (guard.known && !guard.number) return guard;
    if (!guard.known) all = shade_unknown(all.stale || guard.stale);
  }
  return all;
}

// The outputs are computed only for what they read.
static void fire(shadow *self, const cal_action *action) {
  bind_tokens(self, action);
  run_body(self, &action->body);
  for (size_t i = action->input_count; i < action->pattern_count; i++) {
    const cal_pattern *pattern = &action->patterns[i];
    for (size_t v = 0; v < pattern->count; v++) {
      if (!pattern->repeats) value_of(self, pattern->values[v]);
      shade_place list = pattern->repeats ? place_of(self, pattern->values[v]) : (shade_place){0};
      for (size_t r = 0; r < pattern->repeats && shadow_goes_on(self, 1); r++)
        shadow_load(self, shade_item(list, shade_known((__int128)r)));
    }
  }
}

typedef struct rivals {
  const cal_action *const *actions;
  size_t count;
} rivals;

static void take_rival(shadow *self, const void *context, size_t which) {
  const rivals *left = context;
  shadow_fire(self, left->actions + which, which ? left->count - 1 : 1);
}

void shadow_fire(shadow *self, const cal_action *const *actions, size_t count) {
  if (count == 1)
    fire(self, *actions);
  else
    shadow_fork(self, take_rival, &(rivals){actions, count}, false);
}

static void take_initialiser(shadow *self, const void *context, size_t which) {
  if (!which) fire(self, context);
}

void shadow_reset(shadow *self) {
  const cal_entity *actor = self->actor;
  for (size_t p = 0; p < actor->port_count; p++) self->positions[p] = 0;
  for (int computed = 0; computed < 2; computed++)
    for (size_t i = 0; i < actor->ordered_count; i++) {
      cal_variable *member = actor->ordered[i];
      if (member->role == CAL_STATE && !cal_is_settled(member) &&
          computed == (member->valued != CAL_DONE && member->initial))
        start(self, member);
    }
  for (const cal_action *action = actor->actions; action < actor->actions + actor->action_count; action++)
    if (action->initialises) choose(self, shadow_guard(self, action), take_initialiser, action);
}
