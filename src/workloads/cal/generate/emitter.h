// What the files of the generator share. A function that gives the text of an expression may first write statements
// that the expression needs.
#ifndef LEVADA_CAL_EMITTER_H
#define LEVADA_CAL_EMITTER_H

#include "workloads/cal/front/containers.h"
#include "workloads/cal/generate/generate.h"

typedef struct emitter {
  cal_compiler *c;
  cal_draft *draft;
  cal_code *code;
  bool portable; // The text must also be a kernel.
  bool unchecked;
  uint32_t names;
  int indent;

  // Of the actor that is being written.
  cal_entity *actor;
  const cal_container *wires;
  size_t member;
  bool unrolls;
  size_t viewed_port; // As in cal_cadence.
  uint32_t pass;
  const char **fields; // Of its state's struct.
  size_t field_count, stack_bytes;
  cal_routine **routines; // Those that are called.
  size_t routine_count;
  bool recurses; // The function under way may be on the stack many times.
} emitter;

// A list: the address of its first scalar, and its length.
typedef struct list_text {
  const char *start, *length;
  const cal_type *type;
  bool table; // It is read-only, and on a device in another address space.
} list_text;

// bounds.c

typedef struct bounds {
  __int128 low, high;
} bounds;

bounds bounds_of(const cal_expression *integer);
bounds bounds_unwrapped(const cal_expression *operation); // Of a binary one, were it not to wrap.
bool bounds_fit(bounds values, cal_container box);

// emit_text.c

void emit_line(emitter *e, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *emit_type(cal_container box);
const char *emit_literal(emitter *e, cal_value value, cal_container box);
list_text emit_table(emitter *e, const cal_type *type, cal_value value);
int emit_site(emitter *e, int fault, cal_place place, const char *name);

// Joins the draft's parts in the arena, and empties them.
const char *emit_take(emitter *e);

// emit_list.c

// The lvalue of a scalar, or the array of a list.
const char *emit_variable(emitter *e, cal_variable *variable);

// Declares a local, whose `start` is the lvalue if it is a scalar. `variable` is null for a temporary.
list_text emit_local(emitter *e, cal_variable *variable, const cal_type *type, bool zeroed);

list_text emit_list(emitter *e, const cal_expression *list);

// The lvalue of an expression that names a scalar.
const char *emit_place(emitter *e, const cal_expression *scalar);

// Its value, which for an item of a window may come straight from the channel.
const char *emit_read(emitter *e, const cal_expression *scalar);

// Both stop at the shorter length.
void emit_copy(emitter *e, list_text to, list_text from);
void emit_fill(emitter *e, list_text to, const cal_expression *list);

// emit_expression.c

const char *emit_as(emitter *e, const cal_expression *scalar, cal_container box);

// Gives the variable that holds the result, if there is one.
list_text emit_call(emitter *e, const cal_expression *call);

// emit_statement.c

void emit_body(emitter *e, const cal_body *body);

// Writes the routines that the functions so far have called.
void emit_routines(emitter *e);

// emit_action.c

void emit_begin_actor(emitter *e, cal_entity *actor, const cal_container *wires, size_t member);

// Writes the state's struct `@sMEMBER`, and the routines.
void emit_end_actor(emitter *e);

// The container of a port's tokens in memory.
cal_container emit_wire(const emitter *e, size_t port);

// Writes `@first_valuesMEMBER(cx, s)`, and for each action that can fire `@guardMEMBER_N` and `@actionMEMBER_N`. These
// take `cx`, `s` and a pointer for each pattern, or for each input's. `global` says which ports lie in a device's
// buffers, and may be null.
void emit_actions(emitter *e, const bool *global);

// A call of either, with the text of a pointer for each port.
const char *emit_action_call(emitter *e, size_t action, bool guard, const char *const *pointers);

// The condition that the patterns [first, last) find their tokens or room, given the text of each port's count.
const char *emit_enough(emitter *e, const cal_action *action, size_t first, size_t last, const char *const *counts);

#endif
