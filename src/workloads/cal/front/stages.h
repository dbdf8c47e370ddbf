// The stages that front.h runs. Each reports its errors and goes on.
#ifndef LEVADA_CAL_STAGES_H
#define LEVADA_CAL_STAGES_H

#include "workloads/cal/front/syntax.h"

// Null after a syntax error.
cal_entity *cal_parse(cal_compiler *c, cal_file *file);

// Loads the units that it imports, and finds the declaration behind each name.
void cal_resolve(cal_compiler *c, cal_entity *entity);

// evaluate.c

// Goes one declaration deeper. The caller lowers `c->depth` when it is done.
void cal_descend(cal_compiler *c, cal_place place);

// Each gives CAL_NOTHING after an error.
cal_value cal_evaluate(cal_compiler *c, const cal_expression *expression);
cal_value cal_value_of(cal_compiler *c, cal_variable *member, cal_place used_at);

// Gives a member its value and is true, unless that needs a native or a longer list than the evaluator makes.
bool cal_try_value(cal_compiler *c, cal_variable *member);

// type_expression.c

// Null after an error, here and below.
const cal_type *cal_type_expression(cal_compiler *c, cal_expression *expression);

// Types an expression that is stored in `wanted`. An argument may be a list of any length.
void cal_type_toward(cal_compiler *c, cal_expression *expression, const cal_type *wanted, bool argument);
void cal_type_call(cal_compiler *c, cal_expression *call, bool statement);

const cal_type *cal_list_type(cal_compiler *c, const cal_type *element, __int128 length, cal_place place);

// type.c

const cal_type *cal_type_of(cal_compiler *c, cal_variable *variable);
void cal_type_member(cal_compiler *c, cal_variable *member);
void cal_type_routine(cal_compiler *c, cal_routine *routine);
void cal_type_entity(cal_compiler *c, cal_entity *entity);

// order.c

// Turns the schedule and the priorities into `states`.
void cal_order(cal_compiler *c, cal_entity *actor);

// Whether a tag of a schedule or a priority stands for the action.
bool cal_tag_covers(const char *tag, const cal_action *action);

// regexp.c

// Gives the states of a regular schedule, each with its tagged actions in no order.
void cal_determinise(cal_compiler *c, cal_entity *actor);

#endif
