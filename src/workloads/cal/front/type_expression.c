// Typing expressions, and folding those that are constant.
#include "workloads/cal/front/containers.h"
#include "workloads/cal/front/stages.h"

#include "engine/base/sizes.h"

const cal_type *cal_scalar_type(cal_kind kind, cal_container box) {
  static const cal_type truth = {CAL_BOOL, CAL_I32, NULL, 0, 1};
  static const cal_type others[] = {
      {CAL_INTEGER, CAL_I8, NULL, 0, 1},  {CAL_INTEGER, CAL_U8, NULL, 0, 1},  {CAL_INTEGER, CAL_I16, NULL, 0, 1},
      {CAL_INTEGER, CAL_U16, NULL, 0, 1}, {CAL_INTEGER, CAL_I32, NULL, 0, 1}, {CAL_INTEGER, CAL_U32, NULL, 0, 1},
      {CAL_INTEGER, CAL_I64, NULL, 0, 1}, {CAL_INTEGER, CAL_U64, NULL, 0, 1}, {CAL_REAL, CAL_F32, NULL, 0, 1},
      {CAL_REAL, CAL_F64, NULL, 0, 1},    {CAL_STRING, CAL_TEXT, NULL, 0, 1}};
  return kind == CAL_BOOL ? &truth : &others[box];
}

static const cal_type *number_type(cal_container box) { return cal_scalar_type(CAL_INTEGER, box); }
static const cal_type *bool_type(void) { return cal_scalar_type(CAL_BOOL, CAL_I32); }
static bool is_number(const cal_type *type) { return type->kind == CAL_INTEGER || type->kind == CAL_REAL; }

// A length of 0 is one that depends on a parameter without a value.
const cal_type *cal_list_type(cal_compiler *c, const cal_type *element, __int128 length, cal_place place) {
  if (length > CAL_MOST_ELEMENTS || (size_t)length * element->scalars > CAL_MOST_ELEMENTS) {
    cal_error(c, place, "the list is too long: expected at most %d elements in all", CAL_MOST_ELEMENTS);
    return NULL;
  }
  cal_type *list = CAL_NEW(c, cal_type);
  *list = (cal_type){CAL_LIST, element->container, element, (size_t)length, (size_t)length * element->scalars};
  return list;
}

bool cal_is_zero(const cal_expression *expression) {
  for (size_t i = 0; expression->form == CAL_ITEMS && i < expression->count; i++)
    if (!cal_is_zero(expression->operands[i])) return false;
  cal_value value = expression->value;
  return expression->form == CAL_ITEMS ||
         (expression->form == CAL_LITERAL && (value.kind == CAL_INTEGER || value.kind == CAL_BOOL) && !value.integer);
}

static const cal_type *fold(cal_expression *expression, cal_value value) {
  *expression = (cal_expression){CAL_LITERAL, expression->place, .value = value};
  if (value.kind == CAL_BOOL) return bool_type();
  if (value.kind != CAL_INTEGER) return value.kind ? number_type(value.kind == CAL_REAL ? CAL_F64 : CAL_TEXT) : NULL;
  if (value.integer == cal_wrapped(value.integer, CAL_I32)) return number_type(CAL_I32);
  return number_type(value.integer > INT64_MAX ? CAL_U64 : CAL_I64);
}

static const cal_type *type_name(cal_compiler *c, cal_expression *use) {
  cal_variable *variable = use->variable;
  const cal_type *type = cal_type_of(c, variable);
  if (variable->owner) cal_type_member(c, variable);
  if (!type || (variable->role != CAL_CONSTANT && variable->role != CAL_PARAMETER)) return type;
  if (variable->checked != CAL_DONE && variable->valued != CAL_DONE) return type; // Its value is what calls this code.
  cal_value value = cal_value_of(c, variable, use->place);
  return type->kind == CAL_LIST || value.kind != type->kind ? type : fold(use, value);
}

static bool expect(cal_compiler *c, cal_expression *expression, cal_kind kind) {
  const cal_type *type = cal_type_expression(c, expression);
  if (type && type->kind != kind)
    cal_error(c, expression->place, "expected %s, not %s", cal_kind_name(kind), cal_kind_name(type->kind));
  return type && type->kind == kind;
}

static const cal_type *type_index(cal_compiler *c, cal_expression *item) {
  const cal_type *list = cal_type_expression(c, item->operands[0]);
  expect(c, item->operands[1], CAL_INTEGER);
  if (list && list->kind != CAL_LIST)
    cal_error(c, item->place, "'%s' has too many indices: this one is applied to %s", item->name,
              cal_kind_name(list->kind));
  return list ? list->element : NULL;
}

// Null if the operator does not apply.
static const cal_type *derive(cal_expression *operation) {
  cal_operator op = operation->op;
  const cal_type *left = operation->operands[0]->type, *right = operation->operands[operation->count - 1]->type;
  bool integers = left->kind == CAL_INTEGER && right->kind == CAL_INTEGER,
       numbers = is_number(left) && is_number(right);
  bool scalars = left->kind != CAL_LIST && right->kind != CAL_LIST;
  bool shifts = op == CAL_LEFT || op == CAL_RIGHT || op == CAL_POWER;
  operation->working = shifts ? cal_promoted(left->container) : cal_common(left->container, right->container);
  if (op <= CAL_AND || op == CAL_NOT) return left->kind == CAL_BOOL && right->kind == CAL_BOOL ? left : NULL;
  if (op >= CAL_EQUAL && op <= CAL_AT_LEAST)
    return numbers || (op <= CAL_UNEQUAL && scalars && left->kind == right->kind) ? bool_type() : NULL;
  if (op == CAL_LENGTH) return left->kind == CAL_LIST ? number_type(CAL_I32) : NULL;
  if (op == CAL_ADD && scalars && operation->working == CAL_TEXT) return number_type(CAL_TEXT);
  bool on_floats = (op >= CAL_ADD && op <= CAL_DIVIDE) || op == CAL_NEGATE;
  return integers || (numbers && on_floats) ? number_type(operation->working) : NULL;
}

static const cal_type *type_operator(cal_compiler *c, cal_expression *operation) {
  const cal_expression *left = operation->operands[0], *right = operation->operands[operation->count - 1];
  for (size_t i = 0; i < operation->count; i++) cal_type_expression(c, operation->operands[i]);
  if (!left->type || !right->type) return NULL;
  const cal_type *type = derive(operation);
  if (!type) {
    bool bracket = operation->op >= CAL_BIT_OR && operation->op <= CAL_BIT_AND && left->type->kind != right->type->kind;
    cal_error(c, operation->place, "'%s' does not apply to %s%s%s%s", cal_operator_name(operation->op),
              cal_kind_name(left->type->kind), left == right ? "" : " and ",
              left == right ? "" : cal_kind_name(right->type->kind),
              bracket ? "; a comparison binds tighter, so add brackets" : "");
    return NULL;
  }
  if (operation->op == CAL_LENGTH && left->type->length)
    return fold(operation, cal_integer((__int128)left->type->length));
  cal_value value;
  if (left->form != CAL_LITERAL || right->form != CAL_LITERAL) return type;
  return cal_apply(c, operation->op, left->value, right->value, &value) ? type : fold(operation, value);
}

static bool may_be_negative(const cal_expression *expression) {
  return expression->form == CAL_LITERAL ? expression->value.integer < 0 : cal_is_signed(expression->type->container);
}

// A type that holds the values of both, or null.
static const cal_type *join(cal_compiler *c, const cal_type *one, const cal_type *other, bool negative,
                            cal_place place) {
  if (one->kind == CAL_LIST && other->kind == CAL_LIST) {
    const cal_type *element = join(c, one->element, other->element, negative, place);
    return element ? cal_list_type(c, element, (__int128)size_max(one->length, other->length), place) : NULL;
  }
  if (!is_number(one) || !is_number(other)) {
    if (one->kind != other->kind)
      cal_error(c, place, "expected %s, not %s", cal_kind_name(one->kind), cal_kind_name(other->kind));
    return one->kind == other->kind ? one : NULL;
  }
  cal_container box = cal_common(one->container, other->container);
  return number_type(box == CAL_U32 && negative ? CAL_I64 : box);
}

static const cal_type *join_all(cal_compiler *c, cal_expression *const *items, size_t count) {
  const cal_type *type = items[0]->type;
  bool negative = false;
  for (size_t i = 0; type && i < count; i++) {
    if (!items[i]->type) return NULL;
    negative |= items[i]->type->kind != CAL_REAL && items[i]->type->kind != CAL_STRING && may_be_negative(items[i]);
    if (items[i]->type != type) type = join(c, type, items[i]->type, negative, items[i]->place);
  }
  return type;
}

static const cal_type *type_choice(cal_compiler *c, cal_expression *choice) {
  bool sound = expect(c, choice->operands[0], CAL_BOOL);
  cal_type_expression(c, choice->operands[1]);
  cal_type_expression(c, choice->operands[2]);
  const cal_type *type = join_all(c, choice->operands + 1, 2);
  if (!sound || !type || choice->operands[0]->form != CAL_LITERAL) return type;
  const cal_expression *chosen = choice->operands[choice->operands[0]->value.integer ? 1 : 2];
  return chosen->form == CAL_LITERAL && chosen->type->kind == type->kind ? fold(choice, chosen->value) : type;
}

static const cal_type *type_items(cal_compiler *c, cal_expression *list) {
  __int128 length = (__int128)list->count;
  for (size_t i = 0; i < list->range_count; i++) {
    cal_range *range = &list->ranges[i];
    cal_type_of(c, range->counter);
    bool sound = expect(c, range->low, CAL_INTEGER) && expect(c, range->high, CAL_INTEGER);
    cal_value low = sound ? cal_evaluate(c, range->low) : (cal_value){0},
              high = sound ? cal_evaluate(c, range->high) : low;
    sound = low.kind && high.kind;
    if (sound && (low.integer < INT32_MIN || high.integer > UINT32_MAX || high.integer < low.integer)) {
      cal_error(c, range->low->place, "the range %s .. %s is %s", cal_digits(c, low.integer),
                cal_digits(c, high.integer), high.integer < low.integer ? "empty" : "too long for a list");
      sound = false;
    }
    range->first = sound ? (int64_t)low.integer : 0;
    range->count = sound ? (int64_t)(high.integer - low.integer + 1) : 0;
    if (length <= CAL_MOST_ELEMENTS) length *= range->count;
  }
  for (size_t i = 0; i < list->count; i++) cal_type_expression(c, list->operands[i]);
  const cal_type *element = join_all(c, list->operands, list->count);
  return element ? cal_list_type(c, element, length, list->place) : NULL;
}

// Strings are joined only to be printed, or while compiling.
static void refuse_joining(cal_compiler *c, const cal_expression *expression) {
  if (expression->form == CAL_BINARY && expression->type && expression->type->kind == CAL_STRING)
    (c->only_checks ? cal_warn : cal_error)(
        c, expression->place, "this cannot run: strings are joined only in print, or if they are constant");
}

static void type_print(cal_compiler *c, cal_expression *call) {
  if (call->count > 1) cal_error(c, call->place, "'%s' takes one argument; join several with '+'", call->name);
  const cal_type *type = call->count ? cal_type_expression(c, call->operands[0]) : NULL;
  if (type && type->kind == CAL_LIST) cal_error(c, call->operands[0]->place, "a list cannot be printed whole");
}

void cal_type_call(cal_compiler *c, cal_expression *call, bool statement) {
  cal_routine *routine = call->routine;
  if (!statement && (!routine || !routine->written))
    cal_error(c, call->place, "'%s' is a procedure, and gives no value", call->name);
  if (!routine) {
    type_print(c, call);
    return;
  }
  cal_type_routine(c, routine);
  if (call->count != routine->formal_count) {
    cal_error(c, call->place, "'%s' takes %zu arguments, not %zu", call->name, routine->formal_count, call->count);
    return;
  }
  for (size_t i = 0; i < call->count; i++) {
    cal_variable *formal = routine->formals[i], *actual = cal_base_of(call->operands[i]);
    const cal_type *type = cal_type_of(c, formal);
    cal_type_toward(c, call->operands[i], type, true);
    if (!type || type->kind != CAL_LIST) continue;
    formal->changed |= routine->native || (routine->checked != CAL_DONE && !routine->written);
    if (actual && !actual->fixed) actual->changed |= formal->changed;
  }
  call->type = routine->type;
}

static const cal_type *type_form(cal_compiler *c, cal_expression *expression) {
  switch (expression->form) {
  case CAL_LITERAL: return fold(expression, expression->value);
  case CAL_NAME: return type_name(c, expression);
  case CAL_INDEX: return type_index(c, expression);
  case CAL_CALL: cal_type_call(c, expression, false); return expression->type;
  case CAL_IF: return type_choice(c, expression);
  case CAL_ITEMS: return type_items(c, expression);
  default: return type_operator(c, expression);
  }
}

const cal_type *cal_type_expression(cal_compiler *c, cal_expression *expression) {
  if (expression->type) return expression->type;
  cal_descend(c, expression->place);
  const cal_type *type = type_form(c, expression);
  c->depth--;
  bool joins = expression->form == CAL_BINARY && expression->op == CAL_ADD;
  for (size_t i = 0; !joins && expression->form != CAL_CALL && i < expression->count; i++)
    refuse_joining(c, expression->operands[i]);
  return expression->type = type;
}

// On the way to a 64-bit destination, nothing that can overflow is done in 32 bits.
static void widen(cal_compiler *c, cal_expression *expression) {
  cal_form form = expression->form;
  cal_operator op = expression->op;
  if (!expression->type || cal_scalar_of(expression->type)->kind != CAL_INTEGER || form < CAL_UNARY) return;
  bool counts = form == CAL_BINARY && (op == CAL_LEFT || op == CAL_RIGHT || op == CAL_POWER);
  for (size_t i = form == CAL_IF; i < expression->count - counts; i++) widen(c, expression->operands[i]);
  if (form == CAL_IF) expression->type = join_all(c, expression->operands + 1, 2);
  const cal_type *element = form == CAL_ITEMS ? join_all(c, expression->operands, expression->count) : NULL;
  if (element) expression->type = cal_list_type(c, element, (__int128)expression->type->length, expression->place);
  if (form >= CAL_IF || op == CAL_LENGTH) return;
  expression->type = derive(expression);
  bool grows = op == CAL_LEFT || (op >= CAL_ADD && op <= CAL_MULTIPLY) || op == CAL_POWER || op == CAL_NEGATE;
  if (!grows || expression->working > CAL_U32) return;
  bool fills = expression->operands[0]->type->container == CAL_U32 &&
               (counts || (op == CAL_MULTIPLY && expression->operands[1]->type->container == CAL_U32));
  expression->working = fills ? CAL_U64 : CAL_I64;
  expression->type = number_type(expression->working);
}

void cal_type_toward(cal_compiler *c, cal_expression *expression, const cal_type *wanted, bool argument) {
  const cal_type *found = cal_type_expression(c, expression);
  refuse_joining(c, expression);
  if (!found || !wanted) return;
  for (; found->kind == CAL_LIST && wanted->kind == CAL_LIST; found = found->element, wanted = wanted->element)
    if (!argument && wanted->length && found->length > wanted->length)
      cal_error(c, expression->place, "a list of %zu does not fit a list of %zu", found->length, wanted->length);
  if (!cal_converts(found->kind, wanted->kind))
    cal_error(c, expression->place, "expected %s, not %s", cal_kind_name(wanted->kind), cal_kind_name(found->kind));
  else if (wanted->container == CAL_I64 || wanted->container == CAL_U64)
    widen(c, expression);
}
