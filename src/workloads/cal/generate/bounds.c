// The least and the greatest value of an integer expression. Where they rule out an overflow or a bad index, the code
// can be plain, which compilers vectorise better.
#include "workloads/cal/generate/emitter.h"

static __int128 least(__int128 a, __int128 b) { return a < b ? a : b; }
static __int128 most(__int128 a, __int128 b) { return a > b ? a : b; }

static bounds bounds_of_container(cal_container box) {
  __int128 count = (__int128)1 << 8 * cal_bytes(box);
  return cal_is_signed(box) ? (bounds){-count / 2, count / 2 - 1} : (bounds){0, count - 1};
}

bool bounds_fit(bounds values, cal_container box) {
  bounds room = bounds_of_container(box);
  return values.low >= room.low && values.high <= room.high;
}

static bounds within(bounds values, cal_container box) {
  return bounds_fit(values, box) ? values : bounds_of_container(box);
}

static bounds product(bounds a, bounds b) {
  __int128 corners[] = {a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high};
  return (bounds){least(least(corners[0], corners[1]), least(corners[2], corners[3])),
                  most(most(corners[0], corners[1]), most(corners[2], corners[3]))};
}

bounds bounds_unwrapped(const cal_expression *operation) {
  const bounds any = {-((__int128)1 << 64), (__int128)1 << 64};
  cal_container box = operation->working;
  if (box > CAL_I64) return any;
  bounds a = within(bounds_of(operation->operands[0]), box), b = within(bounds_of(operation->operands[1]), box);
  switch (operation->op) {
  case CAL_ADD: return (bounds){a.low + b.low, a.high + b.high};
  case CAL_SUBTRACT: return (bounds){a.low - b.high, a.high - b.low};
  case CAL_MULTIPLY: return product(a, b);
  case CAL_BIT_AND:
    return a.low < 0 && b.low < 0 ? any
                                  : (bounds){0, least(a.low < 0 ? any.high : a.high, b.low < 0 ? any.high : b.high)};
  default: return any;
  }
}

bounds bounds_of(const cal_expression *integer) {
  cal_container box = integer->type->container;
  if (integer->form == CAL_LITERAL)
    return (bounds){cal_wrapped(integer->value.integer, box), cal_wrapped(integer->value.integer, box)};
  if (integer->form == CAL_BINARY) return within(bounds_unwrapped(integer), box);
  const cal_range *range = integer->form == CAL_NAME && !integer->variable->changed ? integer->variable->range : NULL;
  if (!range || range->low->form != CAL_LITERAL || range->high->form != CAL_LITERAL) return bounds_of_container(box);
  bounds counted = {range->low->value.integer, most(range->low->value.integer, range->high->value.integer)};
  return bounds_fit(counted, CAL_I32) ? within(counted, box) : bounds_of_container(box);
}
