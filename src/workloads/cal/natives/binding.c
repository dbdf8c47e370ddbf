// Matches a native's declaration with its code. One name is declared with different types in different places.
#include "engine/base/error.h"
#include "workloads/cal/natives/builtin.h"

#include <math.h>
#include <string.h>

static const builtin *find_builtin(text_match *match) {
  static const builtin *const tables[] = {source_builtins, picture_builtins, byte_builtins, math_builtins};
  for (size_t t = 0; t < COUNT_OF(tables); t++)
    for (const builtin *row = tables[t]; row->name; row++) {
      if (strcmp(row->name, match->word) == 0) return row;
      text_match_offer(match, row->name);
    }
  return NULL;
}

static bool is_whole(const cal_type *type) { return type->kind == CAL_INTEGER || type->kind == CAL_BOOL; }

// Null if `type` will do.
static const char *wanted_for(char letter, const cal_type *type) {
  switch (letter) {
  case 'i': return is_whole(type) ? NULL : "an integer";
  case 'r': return is_whole(type) || type->kind == CAL_REAL ? NULL : "a number";
  case 's': return type->kind == CAL_STRING ? NULL : "a string";
  case 'l': return type->kind == CAL_LIST ? NULL : "a list";
  default: return type->kind == CAL_LIST && type->container <= CAL_U8 ? NULL : "a list of 8-bit integers";
  }
}

static bool fits(cal_compiler *c, const cal_routine *declared, const builtin *row) {
  static const char advice[] = "declare it so, or give your own with --natives FILE.c";
  size_t count = strlen(row->takes);
  if (declared->formal_count != count) {
    cal_error(c, declared->place, "the built-in native '%s' takes %zu argument%s, not %zu: %s", row->name, count,
              count == 1 ? "" : "s", declared->formal_count, advice);
    return false;
  }
  for (size_t i = 0; i < count; i++) {
    const cal_variable *formal = declared->formals[i];
    if (!formal->type || formal->type->kind == CAL_NOTHING) return false;
    const char *wanted = wanted_for(row->takes[i], formal->type);
    if (!wanted) continue;
    cal_error(c, formal->place, "the built-in native '%s' takes %s for '%s': %s", row->name, wanted, formal->name,
              advice);
    return false;
  }
  if (!declared->written) return true;
  if (!declared->type || declared->type->kind == CAL_NOTHING) return false;
  if (*row->gives && !wanted_for('r', declared->type)) return true;
  cal_error(c, declared->place, "the built-in native '%s' %s: %s", row->name,
            *row->gives ? "gives a number" : "is a procedure", advice);
  return false;
}

const cal_native *cal_world_bind(cal_world *world, cal_compiler *c, const cal_routine *declared) {
  cal_native *native = CAL_NEW(c, cal_native);
  *native = (cal_native){declared->name, .index = SIZE_MAX, .result = declared->written ? declared->type : NULL};
  levada_error error;
  if (world->foreign && foreign_find(world->foreign, declared->name, &native->index, &error) != LEVADA_OK)
    cal_fatal(c, declared->place, "%s", error.message);
  if (native->index != SIZE_MAX) return native;

  text_match match = {.word = declared->name};
  native->builtin = find_builtin(&match);
  if (!native->builtin) {
    cal_error(c, declared->place, "the native '%s' is %s --natives FILE.c%s", declared->name,
              world->foreign ? "neither built in nor in a file of" : "not built in: give its C code with",
              match.best ? cal_format(c, ", or did you mean '%s'?", match.best) : "");
    return NULL;
  }
  if (!fits(c, declared, native->builtin)) return NULL;
  for (size_t i = 0; i < declared->formal_count; i++) {
    native->formals[i] = declared->formals[i]->type;
    native->converts |= native->builtin->takes[i] == 'r' && is_whole(native->formals[i]);
  }
  return native;
}

void native_convert_operands(const cal_native *native, cal_operand *operands) {
  for (size_t i = 0; native->builtin->takes[i]; i++) {
    if (native->builtin->takes[i] != 'r' || !is_whole(native->formals[i])) continue;
    int64_t given = operands[i].integer;
    operands[i].real = native->formals[i]->container == CAL_U64 ? (double)(uint64_t)given : (double)given;
  }
}

static int64_t truncated(double real) {
  return isnan(real) ? 0 : real >= 0x1p63 ? INT64_MAX : real <= -0x1p63 ? INT64_MIN : (int64_t)real;
}

void native_convert_result(const cal_native *native, cal_operand *result) {
  const cal_type *type = native->result;
  bool real = *native->builtin->gives == 'r';
  if (type->kind == CAL_REAL) {
    double value = real ? result->real : (double)result->integer;
    result->real = type->container == CAL_F32 ? (float)value : value;
    return;
  }
  int64_t value = real ? truncated(result->real) : result->integer;
  size_t spare_bits = 64 - 8 * cal_bytes(type->container);
  uint64_t raised = (uint64_t)value << spare_bits;
  result->integer = type->kind == CAL_BOOL           ? value != 0
                    : cal_is_signed(type->container) ? (int64_t)raised >> spare_bits
                                                     : (int64_t)(raised >> spare_bits);
}

levada_status native_check_room(const native_call *call, size_t index, int64_t wanted_bytes) {
  uint64_t room = call->operands[index].size_bytes;
  if (wanted_bytes >= 0 && (uint64_t)wanted_bytes <= room) return LEVADA_OK;
  return levada_fail(call->error, LEVADA_FAILED, "%s is asked for %jd bytes, but its argument %zu is a list of %ju",
                     call->native->name, (intmax_t)wanted_bytes, index + 1, (uintmax_t)room);
}
