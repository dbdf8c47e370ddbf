// The constant evaluator. It needs no types, since its integers never wrap.
#include "workloads/cal/front/stages.h"

#include <string.h>

enum { MOST_STEPS = 50000000, MOST_DEPTH = 4000 };

typedef struct evaluation {
  cal_compiler *c;
  cal_place asked_at;
  size_t most_elements; // What is left.
  bool trying;          // What only a run can compute is no error.
  bool given_up;
} evaluation;

static const cal_value nothing = {0};

void cal_descend(cal_compiler *c, cal_place place) {
  if (++c->depth > MOST_DEPTH)
    cal_fatal(c, place, "this goes over %d levels deep while compiling; is a constant or a function endless?",
              MOST_DEPTH);
}

static cal_value give_up(evaluation *e, cal_place place, const char *why) {
  if (!e->trying) cal_error(e->c, place, "%s", why);
  e->given_up = true;
  return nothing;
}

static cal_value fail(evaluation *e, cal_place place, const char *why) {
  cal_error(e->c, place, "%s", why);
  return nothing;
}

static cal_value evaluate(evaluation *e, const cal_expression *expression);

// An integer becomes a float where one is declared. With `rounds`, so does a double.
static cal_value fit(const cal_type_syntax *type, cal_value value, bool rounds) {
  if (type->kind != CAL_REAL || (value.kind != CAL_INTEGER && value.kind != CAL_REAL)) return value;
  double real = value.kind == CAL_REAL ? value.real : (double)value.integer;
  return cal_real(rounds && type->container == CAL_F32 ? (float)real : real);
}

static cal_value value_of(evaluation *e, cal_variable *variable, cal_place used_at) {
  if (variable->valued == CAL_DONE) return variable->value;
  if (variable->valued == CAL_UNDER_WAY)
    return fail(e, used_at, cal_format(e->c, "the value of '%s' depends on itself", variable->name));
  if (variable->role == CAL_PARAMETER && !variable->initial)
    return variable->owner->lenient
               ? nothing
               : fail(e, used_at,
                      cal_format(e->c, "parameter '%s' has no default, and was given no value", variable->name));
  if (!variable->initial || (!variable->owner && !variable->fixed))
    return give_up(e, used_at, cal_format(e->c, "'%s' is not known while compiling", variable->name));
  variable->valued = CAL_UNDER_WAY;
  cal_value value = fit(variable->written, evaluate(e, variable->initial), !variable->owner);
  variable->value = value;
  variable->valued = variable->owner && (value.kind || !e->given_up) ? CAL_DONE : CAL_UNTOUCHED;
  return value;
}

typedef struct binding {
  cal_variable *variable;
  cal_value value;
  cal_progress valued;
} binding;

static binding bind(cal_variable *variable, cal_value value) {
  binding before = {variable, variable->value, variable->valued};
  variable->value = fit(variable->written, value, true);
  variable->valued = CAL_DONE;
  return before;
}

static void unbind(binding before) {
  before.variable->value = before.value;
  before.variable->valued = before.valued;
}

static cal_value zero_of(evaluation *e, const cal_variable *local) {
  cal_kind kind = local->written->kind;
  if (kind == CAL_LIST || kind == CAL_STRING)
    return give_up(e, local->place, cal_format(e->c, "'%s' has no value", local->name));
  return kind == CAL_BOOL ? cal_truth(false) : cal_integer(0);
}

static cal_value enter(evaluation *e, const cal_routine *function, size_t index) {
  if (index == function->body.local_count) return fit(function->written, evaluate(e, function->result), true);
  cal_variable *local = function->body.locals[index];
  cal_value value = local->initial ? evaluate(e, local->initial) : zero_of(e, local);
  if (!value.kind) return nothing;
  binding before = bind(local, value);
  cal_descend(e->c, e->asked_at);
  value = enter(e, function, index + 1);
  e->c->depth--;
  unbind(before);
  return value;
}

typedef struct argument {
  binding held;
  struct argument *earlier;
} argument;

// All arguments are computed before any is bound, since the caller may be the function itself.
static cal_value call(evaluation *e, const cal_expression *use, size_t index, argument *earlier) {
  if (index < use->count) {
    argument next = {{use->routine->formals[index], evaluate(e, use->operands[index])}, earlier};
    cal_descend(e->c, e->asked_at);
    cal_value result = next.held.value.kind ? call(e, use, index + 1, &next) : nothing;
    e->c->depth--;
    return result;
  }
  for (argument *at = earlier; at; at = at->earlier) at->held = bind(at->held.variable, at->held.value);
  cal_value result = enter(e, use->routine, 0);
  for (const argument *at = earlier; at; at = at->earlier) unbind(at->held);
  return result;
}

static cal_value evaluate_call(evaluation *e, const cal_expression *use) {
  const cal_routine *routine = use->routine;
  if (!routine || !routine->written)
    return fail(e, use->place, cal_format(e->c, "'%s' is a procedure, and gives no value", use->name));
  if (routine->native)
    return give_up(e, use->place,
                   cal_format(e->c, "'%s' is native, so it cannot be called while compiling", use->name));
  if (use->count != routine->formal_count)
    return fail(e, use->place,
                cal_format(e->c, "'%s' takes %zu arguments, not %zu", use->name, routine->formal_count, use->count));
  return call(e, use, 0, NULL);
}

static cal_value expect(evaluation *e, const cal_expression *expression, cal_kind kind) {
  cal_value value = evaluate(e, expression);
  if (!value.kind || value.kind == kind) return value;
  return fail(e, expression->place,
              cal_format(e->c, "expected %s, not %s", cal_kind_name(kind), cal_kind_name(value.kind)));
}

typedef struct filling {
  cal_value *items;
  size_t count;
} filling;

static bool has_room(evaluation *e, const cal_expression *list, __int128 count) {
  if (count <= (__int128)e->most_elements) return true;
  give_up(e, list->place,
          cal_format(e->c, "the list is too long: a constant has at most %d elements", CAL_MOST_CONSTANT_ELEMENTS));
  return false;
}

static bool fill(evaluation *e, const cal_expression *list, size_t level, filling *out) {
  for (size_t i = 0; level == list->range_count && i < list->count; i++) {
    cal_value item = evaluate(e, list->operands[i]);
    if (!item.kind || !has_room(e, list, 1)) return false;
    e->most_elements -= item.kind != CAL_LIST;
    CAL_PUSH(e->c, out->items, out->count) = item;
  }
  if (level == list->range_count) return true;
  const cal_range *range = &list->ranges[level];
  cal_value low = expect(e, range->low, CAL_INTEGER), high = expect(e, range->high, CAL_INTEGER), span;
  if (!low.kind || !high.kind) return false;
  if (cal_apply(e->c, CAL_SUBTRACT, high, low, &span)) span = cal_integer(INT64_MAX);
  bool going = has_room(e, list, span.integer);
  for (__int128 step = 0; going && step <= span.integer; step++) {
    binding before = bind(range->counter, cal_integer(low.integer + step));
    going = fill(e, list, level + 1, out);
    unbind(before);
  }
  return going;
}

static cal_value evaluate_index(evaluation *e, const cal_expression *item) {
  cal_value list = expect(e, item->operands[0], CAL_LIST), index = expect(e, item->operands[1], CAL_INTEGER);
  if (!list.kind || !index.kind) return nothing;
  if (index.integer < 0 || index.integer >= list.count)
    return fail(e, item->place,
                cal_format(e->c, "index %s is out of range: '%s' has %u elements", cal_digits(e->c, index.integer),
                           item->name, list.count));
  const cal_expression *base = item;
  while (base->form == CAL_INDEX) base = base->operands[0];
  const cal_type_syntax *scalar = base->variable ? base->variable->written : NULL;
  while (scalar && scalar->element) scalar = scalar->element;
  return scalar ? fit(scalar, list.items[index.integer], true) : list.items[index.integer];
}

static cal_value evaluate_operator(evaluation *e, const cal_expression *operation) {
  const cal_expression *first = operation->operands[0];
  if (operation->op == CAL_LENGTH && first->variable && first->variable->written) {
    const cal_type *type = cal_type_of(e->c, first->variable);
    if (type && type->kind == CAL_LIST) return type->length ? cal_integer((__int128)type->length) : nothing;
  }
  cal_value left = evaluate(e, first), result;
  if (!left.kind) return nothing;
  if (operation->op <= CAL_AND && left.kind == CAL_BOOL && left.integer == (operation->op == CAL_OR)) return left;
  cal_value right = operation->form == CAL_BINARY ? evaluate(e, operation->operands[1]) : nothing;
  const char *fault = cal_apply(e->c, operation->op, left, right, &result);
  return fault ? fail(e, operation->place, fault) : result;
}

static cal_value evaluate_form(evaluation *e, const cal_expression *expression) {
  switch (expression->form) {
  case CAL_LITERAL: return expression->value;
  case CAL_NAME: return value_of(e, expression->variable, expression->place);
  case CAL_INDEX: return evaluate_index(e, expression);
  case CAL_CALL: return evaluate_call(e, expression);
  case CAL_IF: {
    cal_value condition = expect(e, expression->operands[0], CAL_BOOL);
    return condition.kind ? evaluate(e, expression->operands[condition.integer ? 1 : 2]) : nothing;
  }
  case CAL_ITEMS: {
    filling list = {0};
    return fill(e, expression, 0, &list) ? (cal_value){CAL_LIST, (uint32_t)list.count, .items = list.items} : nothing;
  }
  default: return evaluate_operator(e, expression);
  }
}

static cal_value evaluate(evaluation *e, const cal_expression *expression) {
  if (++e->c->steps > MOST_STEPS)
    cal_fatal(e->c, e->asked_at, "the constants take over %d million steps to compute; is this one endless?",
              MOST_STEPS / 1000000);
  cal_descend(e->c, e->asked_at);
  cal_value value = evaluate_form(e, expression);
  e->c->depth--;
  return value;
}

cal_value cal_evaluate(cal_compiler *c, const cal_expression *expression) {
  return evaluate(&(evaluation){c, expression->place, CAL_MOST_CONSTANT_ELEMENTS}, expression);
}

cal_value cal_value_of(cal_compiler *c, cal_variable *member, cal_place used_at) {
  return value_of(&(evaluation){c, member->place, CAL_MOST_CONSTANT_ELEMENTS}, member, used_at);
}

bool cal_try_value(cal_compiler *c, cal_variable *member) {
  value_of(&(evaluation){c, member->place, CAL_MOST_CONSTANT_ELEMENTS, .trying = true}, member, member->place);
  return member->valued == CAL_DONE;
}
