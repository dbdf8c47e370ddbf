// The tree of an actor or a unit. The parser builds it, and each later stage fills in its own fields. An actor's file
// is parsed again for each set of arguments.
#ifndef LEVADA_CAL_SYNTAX_H
#define LEVADA_CAL_SYNTAX_H

#include "workloads/cal/front/value.h"

// A list's elements in all, one that is computed while compiling, and the tokens of one pattern.
enum { CAL_MOST_ELEMENTS = 1 << 30, CAL_MOST_CONSTANT_ELEMENTS = 1 << 20, CAL_MOST_RATE = 1 << 26 };

// How a scalar is stored. A truth is a CAL_I32.
typedef enum cal_container {
  CAL_I8,
  CAL_U8,
  CAL_I16,
  CAL_U16,
  CAL_I32,
  CAL_U32,
  CAL_I64,
  CAL_U64,
  CAL_F32,
  CAL_F64,
  CAL_TEXT,
} cal_container;

static inline size_t cal_bytes(cal_container box) {
  return box <= CAL_U64 ? (size_t)1 << (box / 2) : box == CAL_F32 ? 4 : 8;
}
static inline bool cal_is_signed(cal_container box) { return box <= CAL_U64 && box % 2 == 0; }

typedef struct cal_type {
  cal_kind kind;
  cal_container container; // Of a list, that of its scalars.
  const struct cal_type *element;
  size_t length, scalars; // A scalar has 0 and 1.
} cal_type;

typedef struct cal_expression cal_expression;
typedef struct cal_variable cal_variable;
typedef struct cal_routine cal_routine;
typedef struct cal_entity cal_entity;

// What a later pass has noted about a declaration. It holds while `pass` is that of the pass.
typedef struct cal_note {
  uint32_t pass, number;
} cal_note;

// A type as it was written.
typedef struct cal_type_syntax {
  cal_place place;
  cal_kind kind;
  cal_container container; // If there is no size.
  cal_expression *size;    // Bits, or elements.
  struct cal_type_syntax *element;
} cal_type_syntax;

typedef enum cal_role {
  CAL_CONSTANT,
  CAL_PARAMETER,
  CAL_STATE,
  CAL_LOCAL,
  CAL_FORMAL,
  CAL_TOKEN,
  CAL_COUNTER
} cal_role;

typedef enum cal_progress { CAL_UNTOUCHED, CAL_UNDER_WAY, CAL_DONE } cal_progress;

struct cal_variable {
  const char *name;
  cal_place place;
  cal_role role;
  cal_type_syntax *written; // Null for a token.
  cal_expression *initial;
  bool fixed;                    // It cannot be assigned.
  cal_entity *owner;             // Of a member of an actor or a unit.
  const struct cal_range *range; // Of a counter.

  const cal_type *type;
  cal_value value; // A member's at the start, once `valued`; a local's while the evaluator is in its function.
  cal_progress typed, checked, valued;
  bool changed; // It is assigned, or passed as a list to a procedure or a native that may assign it.
  cal_note note;
  cal_note copy_note; // Of a formal, about the copy that stands in for a list of another type.
};

// `for T i in low .. high`
typedef struct cal_range {
  cal_variable *counter;
  cal_expression *low, *high;
  int64_t first, count; // In a list, whose bounds are constant.
} cal_range;

typedef enum cal_form { CAL_LITERAL, CAL_NAME, CAL_INDEX, CAL_CALL, CAL_UNARY, CAL_BINARY, CAL_IF, CAL_ITEMS } cal_form;

struct cal_expression {
  cal_form form;
  cal_place place;
  cal_operator op;
  const char *name;
  cal_expression **operands; // A list and an index; a condition and two branches; arguments; items.
  size_t count, height;
  cal_range *ranges;
  size_t range_count;
  cal_value value; // Of a literal. The typer turns what it can fold into one.

  cal_variable *variable;
  cal_routine *routine; // Null in a call of `print` or `println`.
  const cal_type *type;
  cal_container working; // What an operator's operands are converted to.
  struct cal_view *view; // Set by the classifier.
  cal_note note;
};

typedef struct cal_statement cal_statement;

typedef struct cal_body {
  cal_variable **locals;
  size_t local_count;
  cal_statement *statements;
  size_t count;
} cal_body;

typedef enum cal_verb { CAL_ASSIGN, CAL_DO, CAL_BRANCH, CAL_WHILE, CAL_FOREACH } cal_verb;

struct cal_statement {
  cal_verb verb;
  cal_place place;
  cal_expression *target, *value; // `value` is also a call or a condition.
  cal_range range;
  cal_body body, otherwise;
};

struct cal_routine {
  const char *name;
  cal_place place;
  cal_entity *owner;
  bool native;
  cal_variable **formals;
  size_t formal_count;
  cal_type_syntax *written; // Null for a procedure.
  cal_body body;
  cal_expression *result;

  const cal_type *type;
  cal_progress typed, checked;
  bool recursive;             // It is on a cycle of calls.
  cal_routine *caller, *head; // While it is typed: what led to it, and an earlier routine that it leads back to.
  cal_note note;
};

typedef struct cal_port {
  const char *name;
  cal_place place;
  bool input;
  cal_type_syntax *written;
  const cal_type *type;
  size_t most; // The tokens that any one action moves.
} cal_port;

typedef struct cal_pattern {
  const char *name;
  cal_place place;
  cal_variable **tokens;   // Of an input,
  cal_expression **values; // or of an output.
  size_t count;
  cal_expression *repeat;

  size_t port;
  size_t repeats, rate; // `repeats` is 0 without `repeat`.
} cal_pattern;

typedef struct cal_action {
  const char *tag; // May be null.
  cal_place place;
  bool initialises, room_is_guard;
  bool live;             // It initialises, or some state offers it.
  cal_pattern *patterns; // The inputs come first.
  size_t pattern_count, input_count;
  cal_expression **guards;
  size_t guard_count;
  cal_body body;
} cal_action;

typedef struct cal_tag {
  const char *name;
  cal_place place;
} cal_tag;

typedef struct cal_transition {
  const char *from, *to;
  cal_tag tag;
} cal_transition;

typedef struct cal_priority {
  cal_tag higher, lower;
} cal_priority;

typedef struct cal_regexp {
  enum { CAL_ONE_TAG, CAL_SEQUENCE, CAL_EITHER, CAL_ANY_NUMBER, CAL_OPTIONAL } form;
  cal_tag tag;
  struct cal_regexp **parts;
  size_t count;
} cal_regexp;

// A state of the schedule, with the actions that it offers in the order in which they are tried.
typedef struct cal_state {
  const char *name;
  struct cal_offer {
    size_t action, next;
  } * offers;
  size_t count;
} cal_state;

typedef struct cal_import {
  const char *name;
  cal_place place;
  bool all;
  cal_entity *unit;
  const char *member; // Null if it names a whole unit.
} cal_import;

struct cal_entity {
  const char *name, *package;
  cal_place place;
  bool actor, native;
  cal_import *imports;
  size_t import_count;
  cal_variable **variables; // The parameters come first.
  size_t variable_count, parameter_count;
  cal_routine **routines;
  size_t routine_count;
  cal_port *ports; // The inputs come first.
  size_t port_count, input_count;
  cal_action *actions;
  size_t action_count;
  const char *start; // Null without a state machine.
  cal_transition *transitions;
  size_t transition_count;
  cal_regexp *regexp;
  cal_priority *priorities;
  size_t priority_count;

  struct cal_member *members; // A hash table of its variables and routines.
  size_t member_slots;
  cal_variable **ordered; // Its other variables than parameters, each after those that its first value reads.
  size_t ordered_count;
  cal_state *states; // The first is the start. An actor with no schedule has one.
  size_t state_count;
  bool lenient; // It is only being checked, so a parameter may lack a value.
  bool sound;
  const struct cal_argument *arguments;
  size_t argument_count;
  struct cal_cadence *cadence; // Once it is classified.
  cal_entity *older;
};

#endif
