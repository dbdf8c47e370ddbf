// Variables and lists. A list of any rank is a flat array.
#include "workloads/cal/generate/emitter.h"

#include "engine/base/sizes.h"

#include <string.h>

// Lists beyond these lie in the actor's state, and not on the stack.
enum { MOST_LOCAL_BYTES = 64 << 10, MOST_STACK_BYTES = 1 << 20, LEAST_TABLE = 8 };

// The low bit of a variable's note says that it lies in the state.
static const char *name_of(emitter *e, uint32_t note) {
  return cal_format(e->c, "%sv%u", note & 1 ? "s->" : "", note / 2);
}

static uint32_t add_field(emitter *e, const cal_type *type) {
  const char *size = type->kind == CAL_LIST ? cal_format(e->c, "[%zu]", type->scalars) : "";
  const char *field = cal_format(e->c, "%s v%u%s;", emit_type(type->container), ++e->names, size);
  CAL_PUSH(e->c, e->fields, e->field_count) = field;
  return 2 * e->names + 1;
}

const char *emit_variable(emitter *e, cal_variable *variable) {
  bool settled = cal_is_settled(variable), met = variable->note.pass == e->pass;
  if (settled && variable->type->kind != CAL_LIST)
    return cal_format(e->c, "(%s)%s", emit_type(variable->type->container),
                      emit_literal(e, variable->value, variable->type->container));
  if (settled && !met) emit_table(e, variable->type, variable->value);
  if (!met) variable->note = (cal_note){e->pass, settled ? e->names : add_field(e, variable->type)};
  return settled ? cal_format(e->c, "@t%u", variable->note.number) : name_of(e, variable->note.number);
}

list_text emit_local(emitter *e, cal_variable *variable, const cal_type *type, bool zeroed) {
  size_t size_bytes = type->kind == CAL_LIST ? type->scalars * cal_bytes(type->container) : 0;
  bool large = size_bytes > MOST_LOCAL_BYTES || (size_bytes && e->stack_bytes + size_bytes > MOST_STACK_BYTES);
  if (large && e->recurses)
    cal_error(e->c, variable ? variable->place : e->actor->place,
              "the list is too large for a routine that may call itself: expected at most 64 KiB");
  uint32_t note = large ? add_field(e, type) : 2 * ++e->names;
  const char *name = name_of(e, note), *element = emit_type(type->container);
  if (variable) variable->note = (cal_note){e->pass, note};
  if (large && zeroed) emit_line(e, "for (int i = 0; i < %zu; i++) %s[i] = 0;", type->scalars, name);
  if (!large && size_bytes) emit_line(e, "%s %s[%zu]%s;", element, name, type->scalars, zeroed ? " = {0}" : "");
  if (!size_bytes) emit_line(e, "%s %s%s;", element, name, zeroed ? " = 0" : "");
  if (!large) e->stack_bytes += size_bytes;
  return (list_text){name, cal_format(e->c, "%zu", type->length), type};
}

static list_text row_of(emitter *e, list_text list, const char *index) {
  const cal_type *row = list.type->element;
  return (list_text){cal_format(e->c, "(%s + %s * %zu)", list.start, index, row->scalars),
                     cal_format(e->c, "%zu", row->length), row, list.table};
}

static bool is_formal(const cal_expression *list) {
  return list->form == CAL_NAME && list->variable->role == CAL_FORMAL;
}

static const char *emit_index(emitter *e, const cal_expression *item, list_text list) {
  const cal_expression *index = item->operands[1];
  const char *value = emit_as(e, index, CAL_I64);
  bounds known = bounds_of(index);
  bool inside = !is_formal(item->operands[0]) && known.low >= 0 && known.high < (__int128)list.type->length;
  if (inside || e->unchecked) return value;
  return cal_format(e->c, "cal_at(cx, %s, %s, %d)", value, list.length,
                    emit_site(e, CAL_BAD_INDEX, item->place, item->name));
}

const char *emit_place(emitter *e, const cal_expression *scalar) {
  if (scalar->form == CAL_NAME) return emit_variable(e, scalar->variable);
  list_text list = emit_list(e, scalar->operands[0]);
  return cal_format(e->c, "%s[%s]", list.start, emit_index(e, scalar, list));
}

const char *emit_read(emitter *e, const cal_expression *scalar) {
  const cal_view *view = e->viewed_port ? scalar->view : NULL;
  const char *place = emit_place(e, scalar);
  if (!view) return place;
  size_t port = e->viewed_port - 1;
  return cal_format(e->c, "(cx->viewing ? (%s)(%s)((LEVADA_GLOBAL const %s *)cx->view)[%lld %c %s] : %s)",
                    emit_type(scalar->type->container), emit_type(e->actor->ports[port].type->container),
                    emit_type(emit_wire(e, port)), (long long)(view->rises ? view->rising : view->falling),
                    view->rises ? '+' : '-', emit_as(e, scalar->operands[1], CAL_I64), place);
}

// Whether it is written out in full, of literals alone.
static bool is_plain(const cal_expression *list) {
  bool plain = list->form == CAL_LITERAL || (list->form == CAL_ITEMS && !list->range_count);
  for (size_t i = 0; plain && i < list->count; i++) plain = is_plain(list->operands[i]);
  return plain;
}

static cal_value plain_value(emitter *e, const cal_expression *list) {
  if (list->form == CAL_LITERAL) return list->value;
  cal_value *items = cal_allocate(e->c, list->count, sizeof *items);
  for (size_t i = 0; i < list->count; i++) items[i] = plain_value(e, list->operands[i]);
  return (cal_value){CAL_LIST, (uint32_t)list->count, .items = items};
}

// The same lengths, with other scalars.
static const cal_type *with_scalars(emitter *e, const cal_type *type, const cal_type *scalar) {
  if (type->kind != CAL_LIST) return scalar;
  cal_type *made = CAL_NEW(e->c, cal_type);
  *made = (cal_type){CAL_LIST, scalar->container, with_scalars(e, type->element, scalar), type->length, type->scalars};
  return made;
}

list_text emit_list(emitter *e, const cal_expression *list) {
  if (list->form == CAL_CALL) return emit_call(e, list);
  if (list->form == CAL_NAME) {
    const char *start = emit_variable(e, list->variable);
    const char *length =
        is_formal(list) ? cal_format(e->c, "%s_length", start) : cal_format(e->c, "%zu", list->type->length);
    return (list_text){start, length, list->type, cal_is_settled(list->variable)};
  }
  if (list->form == CAL_INDEX) {
    list_text whole = emit_list(e, list->operands[0]);
    const char *index = emit_index(e, list, whole);
    emit_line(e, "const cal_i64 i%u = %s;", ++e->names, index);
    return row_of(e, whole, cal_format(e->c, "i%u", e->names));
  }
  list_text held = emit_local(e, NULL, list->type, true);
  emit_fill(e, held, list);
  return held;
}

void emit_copy(emitter *e, list_text to, list_text from) {
  const char *index = cal_format(e->c, "i%u", ++e->names);
  if (strcmp(to.length, from.length) == 0)
    emit_line(e, "for (int %s = 0; %s < %s; %s++) {", index, index, to.length, index);
  else
    emit_line(e, "for (int %s = 0; %s < (%s < %s ? %s : %s); %s++) {", index, index, to.length, from.length, to.length,
              from.length, index);
  if (to.type->element->kind == CAL_LIST)
    emit_copy(e, row_of(e, to, index), row_of(e, from, index));
  else
    emit_line(e, "%s[%s] = (%s)%s[%s];", to.start, index, emit_type(to.type->container), from.start, index);
  emit_line(e, "}");
}

static void fill_items(emitter *e, list_text to, const cal_expression *list) {
  const char *next = cal_format(e->c, "i%u", ++e->names);
  emit_line(e, "int %s = 0;", next);
  for (size_t r = 0; r < list->range_count; r++) {
    const cal_range *range = &list->ranges[r];
    uint32_t step = ++e->names;
    if (e->unrolls) emit_line(e, "CAL_UNROLL");
    emit_line(e, "for (int i%u = 0; i%u < %lld; i%u++) {", step, step, (long long)range->count, step);
    const char *counter = emit_local(e, range->counter, range->counter->type, false).start;
    emit_line(e, "%s = (%s)(i%u + (cal_i64)%lld);", counter, emit_type(range->counter->type->container), step,
              (long long)range->first);
  }
  bool overflows = list->type->length > to.type->length || strspn(to.length, "0123456789") == 0;
  for (size_t i = 0; i < list->count; i++) {
    if (overflows) emit_line(e, "if (%s < %s) {", next, to.length);
    if (to.type->element->kind == CAL_LIST)
      emit_fill(e, row_of(e, to, next), list->operands[i]);
    else
      emit_line(e, "%s[%s] = %s;", to.start, next, emit_as(e, list->operands[i], to.type->container));
    if (overflows) emit_line(e, "}");
    emit_line(e, "%s++;", next);
  }
  for (size_t r = 0; r < list->range_count; r++) emit_line(e, "}");
}

void emit_fill(emitter *e, list_text to, const cal_expression *list) {
  if (list->form == CAL_IF) {
    emit_line(e, "if (%s) {", emit_as(e, list->operands[0], CAL_I32));
    emit_fill(e, to, list->operands[1]);
    emit_line(e, "} else {");
    emit_fill(e, to, list->operands[2]);
    emit_line(e, "}");
  } else if (list->form != CAL_ITEMS) {
    emit_copy(e, to, emit_list(e, list));
  } else if (list->type->scalars >= LEAST_TABLE && is_plain(list)) {
    emit_copy(e, to, emit_table(e, with_scalars(e, list->type, cal_scalar_of(to.type)), plain_value(e, list)));
  } else {
    fill_items(e, to, list);
  }
}
