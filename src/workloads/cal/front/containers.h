// The "container" arithmetic that the typer, the classifier and the generated code agree on.
#ifndef LEVADA_CAL_CONTAINERS_H
#define LEVADA_CAL_CONTAINERS_H

#include "workloads/cal/front/syntax.h"

static inline cal_container cal_promoted(cal_container box) { return box < CAL_I32 ? CAL_I32 : box; }

// C's usual arithmetic conversions, for which the containers are in order.
static inline cal_container cal_common(cal_container one, cal_container other) {
  return cal_promoted(one > other ? one : other);
}

// What is left of an integer in an integer's container.
static inline __int128 cal_wrapped(__int128 number, cal_container box) {
  unsigned spare = 128 - 8 * (unsigned)cal_bytes(box);
  unsigned __int128 top = (unsigned __int128)number << spare;
  return cal_is_signed(box) ? (__int128)top >> spare : (__int128)(top >> spare);
}

// Whether a scalar of one kind is stored in another without a word.
static inline bool cal_converts(cal_kind from, cal_kind to) {
  return from == to || (from == CAL_INTEGER && to == CAL_REAL);
}

static inline const cal_type *cal_scalar_of(const cal_type *type) {
  while (type->element) type = type->element;
  return type;
}

// The variable that a name or an item of a list stands for; otherwise null.
static inline cal_variable *cal_base_of(const cal_expression *expression) {
  while (expression->form == CAL_INDEX) expression = expression->operands[0];
  return expression->form == CAL_NAME ? expression->variable : NULL;
}

static inline bool cal_mentions(const cal_expression *expression, const cal_variable *variable) {
  for (size_t i = 0; i < expression->count; i++)
    if (cal_mentions(expression->operands[i], variable)) return true;
  return expression->form == CAL_NAME && expression->variable == variable;
}

// Whether a list can be passed by reference for a formal. Any other is copied in and out.
static inline bool cal_is_alike(const cal_type *list, const cal_type *formal) {
  for (; list->element; list = list->element, formal = formal->element)
    if (list->element->length != formal->element->length) return false;
  return list->container == formal->container;
}

// Whether a member keeps its first value, and so needs no room in its actor's state.
static inline bool cal_is_settled(const cal_variable *variable) {
  return variable->owner && !variable->changed && variable->valued == CAL_DONE;
}

const cal_type *cal_scalar_type(cal_kind kind, cal_container box);

// Whether it is 0, false, or a list of nothing else.
bool cal_is_zero(const cal_expression *expression);

#endif
