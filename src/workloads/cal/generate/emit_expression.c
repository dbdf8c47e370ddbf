// Scalar expressions and calls. Whatever can overflow is done in an unsigned type.
#include "workloads/cal/generate/emitter.h"

#include <string.h>

enum { MOST_PHRASE_BYTES = 300 }; // A longer one gets a variable, as compilers limit the nesting of brackets.

static const char *emit_scalar(emitter *e, const cal_expression *scalar);

const char *emit_as(emitter *e, const cal_expression *scalar, cal_container box) {
  if (scalar->form == CAL_LITERAL) return emit_literal(e, scalar->value, box);
  const char *value = emit_scalar(e, scalar);
  if (strlen(value) > MOST_PHRASE_BYTES) {
    const char *held = emit_local(e, NULL, scalar->type, false).start;
    emit_line(e, "%s = %s;", held, value);
    value = held;
  }
  return scalar->type->container == box ? value : cal_format(e->c, "(%s)%s", emit_type(box), value);
}

static const char *symbol_of(cal_operator op) { return op == CAL_EQUAL ? "==" : cal_operator_name(op); }

static const char *emit_unary(emitter *e, const cal_expression *operation) {
  cal_container box = operation->working;
  const char *value = emit_as(e, operation->operands[0], box);
  if (operation->op != CAL_NEGATE || box >= CAL_F32)
    return cal_format(e->c, "(%s%s)", operation->op == CAL_NOT ? "!" : symbol_of(operation->op), value);
  return cal_format(e->c, "(%s)(0 - (%s)%s)", emit_type(box), emit_type(box | 1), value);
}

static const char *emit_logic(emitter *e, const cal_expression *operation) {
  const char *left = emit_as(e, operation->operands[0], CAL_I32);
  const char *result = emit_local(e, NULL, operation->type, false).start;
  emit_line(e, "%s = %s;", result, left);
  emit_line(e, "if (%s%s) {", operation->op == CAL_OR ? "!" : "", result);
  emit_line(e, "%s = %s;", result, emit_as(e, operation->operands[1], CAL_I32));
  emit_line(e, "}");
  return result;
}

static const char *emit_binary(emitter *e, const cal_expression *operation) {
  cal_operator op = operation->op;
  cal_container box = operation->working;
  bool shifts = op == CAL_LEFT || op == CAL_RIGHT;
  const char *a = emit_as(e, operation->operands[0], box), *type = emit_type(box), *symbol = symbol_of(op);
  const char *b = emit_as(e, operation->operands[1], shifts ? CAL_I32 : op == CAL_POWER ? CAL_I64 : box);
  if (box == CAL_TEXT) return cal_format(e->c, "(cal_same_text(%s, %s) %s 1)", a, b, symbol);
  if (box >= CAL_F32 && op >= CAL_MULTIPLY)
    return cal_format(e->c, "cal_%s_%s(%s, %s)", op == CAL_MULTIPLY ? "multiply" : "divide", type, a, b);
  if (shifts) b = cal_format(e->c, "(%s & %zu)", b, 8 * cal_bytes(box) - 1);
  if (box >= CAL_F32 || op < CAL_LEFT || op == CAL_RIGHT || bounds_fit(bounds_unwrapped(operation), box))
    return cal_format(e->c, "(%s %s %s)", a, symbol, b);
  if (op == CAL_ADD && box == CAL_I32 && e->viewed_port) return cal_format(e->c, "cal_add(%s, %s)", a, b);
  if (op <= CAL_MULTIPLY)
    return cal_format(e->c, "(%s)((%s)%s %s (%s)%s)", type, emit_type(box | 1), a, symbol, emit_type(box | 1), b);
  int site = emit_site(e, op == CAL_POWER ? CAL_BAD_EXPONENT : CAL_ZERO_DIVISOR, operation->place, NULL);
  return cal_format(e->c, "cal_%s_%s(cx, %s, %s, %d)",
                    op == CAL_DIVIDE   ? "divide"
                    : op == CAL_MODULO ? "modulo"
                                       : "raise",
                    type, a, b, site);
}

static const char *emit_choice(emitter *e, const cal_expression *choice) {
  const char *result = emit_local(e, NULL, choice->type, false).start;
  emit_line(e, "if (%s) {", emit_as(e, choice->operands[0], CAL_I32));
  emit_line(e, "%s = %s;", result, emit_as(e, choice->operands[1], choice->type->container));
  emit_line(e, "} else {");
  emit_line(e, "%s = %s;", result, emit_as(e, choice->operands[2], choice->type->container));
  emit_line(e, "}");
  return result;
}

static const char *emit_scalar(emitter *e, const cal_expression *scalar) {
  switch (scalar->form) {
  case CAL_CALL: return emit_call(e, scalar).start;
  case CAL_UNARY: return emit_unary(e, scalar);
  case CAL_BINARY: return scalar->op <= CAL_AND ? emit_logic(e, scalar) : emit_binary(e, scalar);
  case CAL_IF: return emit_choice(e, scalar);
  default: return emit_read(e, scalar);
  }
}

static const char *field_of(const cal_type *type) {
  return type->kind == CAL_LIST     ? "list"
         : type->kind == CAL_STRING ? "string"
         : type->kind == CAL_REAL   ? "real"
                                    : "integer";
}

static void emit_pieces(emitter *e, const cal_expression *piece) {
  if (piece->form == CAL_BINARY && piece->type->kind == CAL_STRING) {
    emit_pieces(e, piece->operands[0]);
    emit_pieces(e, piece->operands[1]);
    return;
  }
  cal_container box = piece->type->container;
  emit_line(e, "cx->print(cx, %d, (cal_operand){.%s = %s});", box, field_of(piece->type), emit_as(e, piece, box));
}

typedef struct argument {
  list_text passed, original; // The second has a `start` if it must get the first back.
} argument;

static argument pass_list(emitter *e, const cal_expression *actual, const cal_variable *formal) {
  const cal_type *wanted = formal->type;
  list_text list = emit_list(e, actual);
  const cal_variable *base = cal_base_of(actual);
  bool guarded = list.table || (base && base->fixed);
  if (list.type->length > wanted->length || (base && base->role == CAL_FORMAL))
    list.length = cal_format(e->c, "(%s < %zu ? %s : %zu)", list.length, wanted->length, list.length, wanted->length);
  if (cal_is_alike(list.type, wanted) && !(guarded && formal->changed) && !(list.table && e->portable))
    return (argument){list};
  cal_type *room = CAL_NEW(e->c, cal_type);
  *room = *wanted;
  if (list.type->length < wanted->length && !(base && base->role == CAL_FORMAL)) room->length = list.type->length;
  room->scalars = room->length * room->element->scalars;
  list_text copy = emit_local(e, NULL, room, room->element->kind == CAL_LIST);
  copy.length = list.length;
  emit_copy(e, copy, list);
  return (argument){copy, formal->changed && base && !guarded ? list : (list_text){0}};
}

static void write_thunk(emitter *e, const cal_routine *native, uint32_t number) {
  text *out = &e->draft->prototypes;
  text_append(out, "static void @f%u(void *function, cal_operand *a) {\n  ", number);
  if (native->type) text_append(out, "a->%s = ", field_of(native->type));
  text_append(out, "((%s (*)(%s", native->type ? emit_type(native->type->container) : "void",
              native->formal_count ? "" : "void");
  for (size_t i = 0; i < native->formal_count; i++) {
    const cal_type *type = native->formals[i]->type;
    text_append(out, "%s%s", i ? ", " : "", type->kind == CAL_LIST ? "void *" : emit_type(type->container));
  }
  text_append(out, "))function)(");
  for (size_t i = 0; i < native->formal_count; i++)
    text_append(out, "%sa[%zu].%s", i ? ", " : "", i, field_of(native->formals[i]->type));
  text_append(out, ");\n}\n");
}

static void call_native(emitter *e, const cal_routine *native, const argument *arguments, list_text result) {
  size_t index = 0;
  while (index < e->code->native_count && e->code->natives[index] != native) index++;
  if (index == e->code->native_count) {
    CAL_PUSH(e->c, e->code->natives, e->code->native_count) = native;
    write_thunk(e, native, native->note.number);
  }
  uint32_t operands = ++e->names;
  emit_line(e, "cal_operand a%u[%zu] = {0};", operands, native->formal_count + !native->formal_count);
  for (size_t i = 0; i < native->formal_count; i++) {
    const cal_type *type = native->formals[i]->type;
    emit_line(e, "a%u[%zu].%s = %s%s;", operands, i, field_of(type), type->element ? "(void *)" : "",
              arguments[i].passed.start);
    if (type->element)
      emit_line(e, "a%u[%zu].size_bytes = (cal_u64)%s * %zu;", operands, i, arguments[i].passed.length,
                type->element->scalars * cal_bytes(type->container));
  }
  emit_line(e, "cx->native(cx, %zu, @f%u, a%u);", index, native->note.number, operands);
  if (native->type)
    emit_line(e, "%s = (%s)a%u->%s%s;", result.start, emit_type(native->type->container), operands,
              field_of(native->type), native->type->kind == CAL_BOOL ? " != 0" : "");
}

static void call_routine(emitter *e, const cal_routine *routine, const argument *arguments, list_text result) {
  bool fills = routine->type && routine->type->kind == CAL_LIST;
  const char *words = fills ? cal_format(e->c, ", %s", result.start) : "";
  for (size_t i = 0; i < routine->formal_count; i++) {
    list_text passed = arguments[i].passed;
    const cal_type *type = routine->formals[i]->type;
    words = type->element
                ? cal_format(e->c, "%s, (%s *)%s, %s", words, emit_type(type->container), passed.start, passed.length)
                : cal_format(e->c, "%s, %s", words, passed.start);
  }
  bool assigns = routine->type && !fills;
  emit_line(e, "%s%s@f%u(cx, s%s);", assigns ? result.start : "", assigns ? " = " : "", routine->note.number, words);
}

list_text emit_call(emitter *e, const cal_expression *call) {
  cal_routine *routine = call->routine;
  if (!routine) {
    if (call->count) emit_pieces(e, call->operands[0]);
    if (strcmp(call->name, "println") == 0)
      emit_line(e, "cx->print(cx, %d, (cal_operand){.string = \"\\n\"});", CAL_TEXT);
    return (list_text){0};
  }
  if (routine->note.pass != e->pass) {
    routine->note = (cal_note){e->pass, ++e->names};
    if (!routine->native) CAL_PUSH(e->c, e->routines, e->routine_count) = routine;
  }
  argument *arguments = cal_allocate(e->c, call->count, sizeof *arguments);
  for (size_t i = 0; i < call->count; i++) {
    const cal_variable *formal = routine->formals[i];
    arguments[i] = formal->type->element ? pass_list(e, call->operands[i], formal)
                                         : (argument){{emit_as(e, call->operands[i], formal->type->container)}};
  }
  list_text result =
      routine->type ? emit_local(e, NULL, routine->type, routine->type->kind == CAL_LIST) : (list_text){0};
  (routine->native ? call_native : call_routine)(e, routine, arguments, result);
  for (size_t i = 0; i < call->count; i++)
    if (arguments[i].original.start) emit_copy(e, arguments[i].original, arguments[i].passed);
  return result;
}
