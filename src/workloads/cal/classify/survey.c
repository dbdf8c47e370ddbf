// What an actor's text shows without running it: effects, recursion, sizes and a guess at its work.
#include "workloads/cal/classify/cadence.h"

#include "workloads/cal/front/containers.h"
#include "workloads/cal/front/stages.h"

#include <math.h>

enum { UNKNOWN_TRIPS = 64 };

typedef struct tally {
  double work, inlined;
  bool calls_native;
} tally;

typedef struct survey {
  cal_compiler *c;
  cal_cadence *found;
  uint32_t pass;
  tally *routines;
  size_t routine_count;
  double private_bytes;
  const cal_expression *sent; // A list that is written straight into its channel.
} survey;

static void object(survey *s, cal_place place, const char *obstacle) {
  if (s->found->obstacle) return;
  s->found->obstacle = obstacle;
  s->found->place = place;
}

static void add(tally *sum, tally part, double times) {
  *sum = (tally){sum->work + part.work * times, sum->inlined + part.inlined, sum->calls_native || part.calls_native};
}

static void object_to_size(survey *s, cal_place place) {
  object(
      s, place,
      cal_format(s->c, "its lists take over %d KiB, which is too much for each thread", CAL_MOST_PRIVATE_BYTES >> 10));
}

static void hold(survey *s, const cal_type *type, cal_place place) {
  if (type->container == CAL_TEXT) object(s, place, "it handles a String");
  s->private_bytes += type->element ? (double)(type->scalars * cal_bytes(type->container)) : 0;
  if (s->private_bytes > CAL_MOST_PRIVATE_BYTES) object_to_size(s, place);
}

static void meet(survey *s, cal_variable *member) {
  if (member->note.pass == s->pass) return;
  member->note.pass = s->pass;
  if (!cal_is_settled(member)) {
    hold(s, member->type, member->place);
    return;
  }
  s->found->table_bytes += member->type->scalars * cal_bytes(member->type->container);
  if (s->found->table_bytes > CAL_MOST_TABLE_BYTES)
    object(s, member->place, cal_format(s->c, "its constants take over %d KiB", CAL_MOST_TABLE_BYTES >> 10));
}

static tally walk_body(survey *s, const cal_body *body);
static tally walk(survey *s, const cal_expression *expression);

static tally walk_call(survey *s, const cal_expression *call) {
  cal_routine *routine = call->routine;
  if (!routine || routine->native) {
    s->found->has_effects = true;
    object(s, call->place, routine ? cal_format(s->c, "it calls the native '%s'", routine->name) : "it prints");
    return (tally){.calls_native = routine != NULL};
  }
  if (routine->recursive) object(s, call->place, cal_format(s->c, "'%s' calls itself", routine->name));
  for (size_t i = 0; i < call->count; i++) {
    const cal_variable *base = cal_base_of(call->operands[i]);
    const cal_type *type = call->operands[i]->type, *wanted = routine->formals[i]->type;
    if (type->element && (!base || base->fixed || cal_is_settled(base) || !cal_is_alike(type, wanted)))
      hold(s, wanted, call->place);
  }
  if (routine->note.pass != s->pass) {
    routine->note = (cal_note){s->pass, (uint32_t)s->routine_count};
    CAL_PUSH(s->c, s->routines, s->routine_count) = (tally){0};
    tally sum = walk_body(s, &routine->body);
    add(&sum, walk(s, routine->result), 1);
    s->routines[routine->note.number] = sum;
  }
  return s->routines[routine->note.number];
}

static tally walk(survey *s, const cal_expression *expression) {
  if (!expression) return (tally){0};
  cal_descend(s->c, expression->place);
  tally sum = expression->form == CAL_CALL ? walk_call(s, expression) : (tally){0};
  double times = 1;
  for (size_t i = 0; i < expression->range_count; i++) times *= (double)expression->ranges[i].count;
  for (size_t i = 0; i < expression->count; i++) add(&sum, walk(s, expression->operands[i]), times);
  if (expression->form == CAL_NAME && expression->variable->owner) meet(s, expression->variable);
  if (expression->type && expression->type->container == CAL_TEXT) object(s, expression->place, "it handles a String");
  const cal_type *temporary = cal_base_of(expression) || expression == s->sent ? NULL : expression->type;
  if (temporary && temporary->scalars * cal_bytes(temporary->container) > CAL_MOST_PRIVATE_BYTES)
    object_to_size(s, expression->place);
  add(&sum, (tally){expression->form > CAL_NAME, 1}, 1);
  s->c->depth--;
  return sum;
}

static double trips_of(const cal_statement *statement) {
  const cal_range *range = &statement->range;
  if (statement->verb != CAL_FOREACH) return statement->verb == CAL_WHILE ? UNKNOWN_TRIPS : 1;
  if (range->low->form != CAL_LITERAL || range->high->form != CAL_LITERAL) return UNKNOWN_TRIPS;
  return fmax((double)range->high->value.integer - (double)range->low->value.integer + 1, 0);
}

static tally walk_body(survey *s, const cal_body *body) {
  tally sum = {0};
  for (size_t i = 0; i < body->local_count; i++) {
    hold(s, body->locals[i]->type, body->locals[i]->place);
    add(&sum, walk(s, body->locals[i]->initial), 1);
  }
  for (size_t i = 0; i < body->count; i++) {
    const cal_statement *statement = &body->statements[i];
    const cal_expression *parts[] = {statement->target, statement->value, statement->range.low, statement->range.high};
    for (size_t p = 0; p < sizeof parts / sizeof *parts; p++) add(&sum, walk(s, parts[p]), 1);
    cal_descend(s->c, statement->place);
    add(&sum, walk_body(s, &statement->body), trips_of(statement));
    add(&sum, walk_body(s, &statement->otherwise), 1);
    s->c->depth--;
  }
  return sum;
}

static tally walk_action(survey *s, const cal_action *action) {
  tally sum = {1};
  for (size_t i = 0; i < action->guard_count; i++) add(&sum, walk(s, action->guards[i]), 1);
  s->found->polls |= sum.calls_native && !action->initialises;
  add(&sum, walk_body(s, &action->body), 1);
  for (size_t i = 0; i < action->pattern_count; i++) {
    const cal_pattern *pattern = &action->patterns[i];
    sum.work += (double)pattern->rate;
    const cal_expression *only = i >= action->input_count && pattern->count == 1 ? pattern->values[0] : NULL;
    s->sent = only && only->form == CAL_ITEMS && only->type->scalars <= CAL_MOST_MOVED ? only : NULL;
    for (size_t t = 0; t < pattern->count; t++)
      if (i < action->input_count)
        hold(s, pattern->tokens[t]->type, pattern->place);
      else
        add(&sum, walk(s, pattern->values[t]), 1);
  }
  if (action->initialises && action->pattern_count) object(s, action->place, "it sends tokens as it starts");
  return sum;
}

void cal_survey(cal_compiler *c, cal_entity *actor, cal_cadence *out_cadence, double *out_work) {
  survey s = {c, out_cadence, ++c->passes, CAL_NEW(c, tally)};
  double inlined = 0;
  for (size_t a = 0; a < actor->action_count; a++) {
    tally sum = actor->actions[a].live ? walk_action(&s, &actor->actions[a]) : (tally){0};
    out_work[a] = sum.work;
    inlined += sum.inlined;
  }
  for (size_t i = 0; i < actor->variable_count; i++) {
    cal_variable *member = actor->variables[i];
    if (member->role != CAL_STATE || cal_is_settled(member)) continue;
    meet(&s, member);
    if (member->valued != CAL_DONE) walk(&s, member->initial);
  }
  for (size_t p = 0; p < actor->port_count; p++) hold(&s, actor->ports[p].type, actor->ports[p].place);
  if (inlined > CAL_MOST_INLINED) object(&s, actor->place, "its code is too long for a kernel");
  out_cadence->inlined = (size_t)fmin(inlined, CAL_MOST_INLINED);
  out_cadence->private_bytes = (size_t)fmin(s.private_bytes, CAL_MOST_PRIVATE_BYTES);
}
