// Parsing actors and units.
#include "workloads/cal/front/front.h"
#include "workloads/cal/front/parser.h"
#include "workloads/cal/front/stages.h"

// locals = ["var" list(definition)]
static bool parse_locals(parser *p, cal_body *body) {
  for (bool more = takes(p, "var"); more; more = takes(p, ",")) {
    cal_variable *local = parse_definition(p, CAL_LOCAL);
    CAL_PUSH(p->c, body->locals, body->local_count) = local;
  }
  return body->local_count > 0;
}

// routine = "function" ID "(" [list(declaration)] ")" "-->" type [locals ":" expression] "end"
//         | "procedure" ID "(" [list(declaration)] ")" [locals "begin" {statement}] "end"
static void parse_routine(parser *p, cal_entity *owner, notes noted) {
  cal_routine *routine = CAL_PUSH(p->c, owner->routines, owner->routine_count) = CAL_NEW(p->c, cal_routine);
  bool function = sees(p, "function");
  advance(p);
  *routine = (cal_routine){.place = p->next.place, .owner = owner, .native = noted.native};
  routine->name = parse_name(p);
  parser_expect(p, "(");
  for (bool more = !sees(p, ")"); more; more = takes(p, ",")) {
    cal_variable *formal = parse_declaration(p, CAL_FORMAL);
    CAL_PUSH(p->c, routine->formals, routine->formal_count) = formal;
  }
  parser_expect(p, ")");
  if (function) {
    parser_expect(p, "-->");
    routine->written = parse_type(p);
  }
  if (!routine->native || sees(p, "var") || sees(p, function ? ":" : "begin")) {
    if (routine->native)
      cal_warn(p->c, p->next.place, "the body of '%s' is ignored, since it is native", routine->name);
    parse_locals(p, &routine->body);
    parser_expect(p, function ? ":" : "begin");
    if (function) routine->result = parse_expression(p);
    if (!function) parse_statements(p, &routine->body);
  }
  if (routine->native) routine->body = (cal_body){0};
  if (routine->native) routine->result = NULL;
  parser_expect(p, "end");
}

// pattern = ID ":" "[" (list(ID) | list(expression)) "]" ["repeat" expression]
static void parse_pattern(parser *p, cal_action *action, bool input) {
  cal_pattern *pattern = &CAL_PUSH(p->c, action->patterns, action->pattern_count);
  pattern->place = p->next.place;
  if (sees(p, "[")) parser_refuse(p, "the port's name, as in 'In:[x]'");
  pattern->name = parse_name(p);
  parser_expect(p, ":");
  parser_expect(p, "[");
  if (!input) parse_expressions(p, &pattern->values, &pattern->count);
  for (bool more = input; more; more = takes(p, ",")) {
    cal_variable *token = CAL_PUSH(p->c, pattern->tokens, pattern->count) = CAL_NEW(p->c, cal_variable);
    *token = (cal_variable){.place = p->next.place, .role = CAL_TOKEN};
    token->name = parse_name(p);
  }
  parser_expect(p, "]");
  if (takes(p, "repeat")) pattern->repeat = parse_expression(p);
}

// action = [qualified ":"] ("action" [list(pattern)] | "initialize") "==>" [list(pattern)]
//          ["guard" list(expression)] locals ["do" {statement}] "end"
static void parse_action(parser *p, cal_entity *actor, bool room_is_guard) {
  cal_action *action = &CAL_PUSH(p->c, actor->actions, actor->action_count);
  *action = (cal_action){.place = p->next.place, .room_is_guard = room_is_guard};
  if (p->next.kind == CAL_WORD) {
    action->tag = parse_qualified(p);
    if (!takes(p, ":")) parser_refuse(p, "':' after an action's tag, or a type before a variable");
  }
  action->live = action->initialises = takes(p, "initialize");
  if (!action->initialises) parser_expect(p, "action");
  for (bool more = !action->initialises && !sees(p, "==>"); more; more = takes(p, ",")) parse_pattern(p, action, true);
  action->input_count = action->pattern_count;
  parser_expect(p, "==>");
  for (bool more = p->next.kind == CAL_WORD || sees(p, "["); more; more = takes(p, ","))
    parse_pattern(p, action, false);
  if (takes(p, "guard")) parse_expressions(p, &action->guards, &action->guard_count);
  parse_locals(p, &action->body);
  if (takes(p, "do")) parse_statements(p, &action->body);
  parser_expect(p, "end");
}

static cal_tag parse_tag(parser *p) {
  cal_tag tag = {.place = p->next.place};
  tag.name = parse_qualified(p);
  return tag;
}

static cal_regexp *wrap(parser *p, int form, cal_regexp *part) {
  cal_regexp *whole = CAL_NEW(p->c, cal_regexp);
  whole->form = form;
  if (part) CAL_PUSH(p->c, whole->parts, whole->count) = part;
  return whole;
}

// regexp = item {item} {"|" item {item}}
// item   = (qualified | "(" regexp ")") {"*" | "?"}
static cal_regexp *parse_regexp(parser *p, size_t depth) {
  if (depth > CAL_MOST_NESTING) cal_fatal(p->c, p->next.place, "this is nested too deeply");
  cal_regexp *either = wrap(p, CAL_EITHER, NULL);
  do {
    cal_regexp *sequence = CAL_PUSH(p->c, either->parts, either->count) = wrap(p, CAL_SEQUENCE, NULL);
    do {
      bool bracket = takes(p, "("), repeats = false, optional = false;
      cal_regexp *item = bracket ? parse_regexp(p, depth + 1) : wrap(p, CAL_ONE_TAG, NULL);
      if (bracket) parser_expect(p, ")");
      if (!bracket) item->tag = parse_tag(p);
      for (; sees(p, "*") || sees(p, "**") || sees(p, "?"); advance(p)) *(sees(p, "?") ? &optional : &repeats) = true;
      if (repeats || optional) item = wrap(p, repeats ? CAL_ANY_NUMBER : CAL_OPTIONAL, item);
      CAL_PUSH(p->c, sequence->parts, sequence->count) = item;
    } while (p->next.kind == CAL_WORD || sees(p, "("));
  } while (takes(p, "|"));
  return either;
}

// schedule = "schedule" ("fsm" ID ":" {ID "(" list(qualified) ")" "-->" ID ";"} | "regexp" regexp) "end"
static void parse_schedule(parser *p, cal_entity *actor) {
  if (actor->start || actor->regexp) parser_refuse(p, "one schedule");
  advance(p);
  if (takes(p, "regexp")) {
    actor->regexp = parse_regexp(p, 0);
  } else {
    parser_expect(p, "fsm");
    actor->start = parse_name(p);
    parser_expect(p, ":");
  }
  while (actor->start && p->next.kind == CAL_WORD) {
    const char *from = parse_name(p);
    size_t first = actor->transition_count;
    parser_expect(p, "(");
    do {
      cal_tag tag = parse_tag(p);
      CAL_PUSH(p->c, actor->transitions, actor->transition_count) = (cal_transition){from, .tag = tag};
    } while (takes(p, ","));
    parser_expect(p, ")");
    parser_expect(p, "-->");
    for (const char *to = parse_name(p); first < actor->transition_count;) actor->transitions[first++].to = to;
    parser_expect(p, ";");
  }
  parser_expect(p, "end");
}

// priority = "priority" {qualified ">" qualified {">" qualified} ";"} "end"
static void parse_priority(parser *p, cal_entity *actor) {
  advance(p);
  while (p->next.kind == CAL_WORD) {
    cal_tag higher = parse_tag(p);
    parser_expect(p, ">");
    do {
      cal_tag lower = parse_tag(p);
      CAL_PUSH(p->c, actor->priorities, actor->priority_count) = (cal_priority){higher, lower};
      higher = lower;
    } while (takes(p, ">"));
    parser_expect(p, ";");
  }
  parser_expect(p, "end");
}

static void add_variable(parser *p, cal_entity *owner, cal_variable *member) {
  member->owner = owner;
  CAL_PUSH(p->c, owner->variables, owner->variable_count) = member;
}

// member = notes (routine | definition ";" | action) | schedule | priority
static void parse_member(parser *p, cal_entity *owner, notes outer) {
  notes noted = parse_notes(p);
  if (sees(p, "function") || sees(p, "procedure")) {
    parse_routine(p, owner, noted);
  } else if (parser_sees_type(p)) {
    cal_variable *member = parse_definition(p, CAL_STATE);
    if (!owner->actor && !member->fixed)
      cal_error(p->c, member->place, "a unit holds only constants: write '%s = VALUE'", member->name);
    if (member->fixed) member->role = CAL_CONSTANT;
    add_variable(p, owner, member);
    parser_expect(p, ";");
  } else if (!owner->actor) {
    parser_refuse(p, "a constant, a function, a procedure or 'end'");
  } else if (sees(p, "schedule")) {
    parse_schedule(p, owner);
  } else if (sees(p, "priority")) {
    parse_priority(p, owner);
  } else if (p->next.kind == CAL_WORD || sees(p, "action") || sees(p, "initialize")) {
    parse_action(p, owner, noted.schedule_outputs || outer.schedule_outputs);
  } else {
    parser_refuse(p, "a variable, a function, a procedure, an action, a schedule or 'end'");
  }
}

// Goes to what can only start a member. False at the end of the file.
static bool skip_member(parser *p, uint32_t start, bool variable) {
  for (; p->next.kind != CAL_END_OF_FILE; advance(p)) {
    if (variable && takes(p, ";")) return true;
    if (p->next.place.offset > start &&
        (sees(p, "action") || sees(p, "initialize") || sees(p, "function") || sees(p, "procedure") ||
         sees(p, "schedule") || sees(p, "priority") || sees(p, "@")))
      return true;
  }
  return false;
}

static bool parse_member_or_skip(parser *p, cal_entity *owner, notes outer) {
  jmp_buf recovery, *before = p->recovery;
  const uint32_t start = p->next.place.offset;
  const volatile bool variable = parser_sees_type(p);
  p->recovery = &recovery;
  if (setjmp(recovery)) {
    p->recovery = before;
    p->depth = 0;
    return skip_member(p, start, variable);
  }
  parse_member(p, owner, outer);
  p->recovery = before;
  return true;
}

// ports = [list(notes type ID)]
static void parse_ports(parser *p, cal_entity *actor, const char *end) {
  for (bool more = !sees(p, end); more; more = takes(p, ",")) {
    parse_notes(p);
    cal_port *port = &CAL_PUSH(p->c, actor->ports, actor->port_count);
    port->input = *end == '=';
    port->written = parse_type(p);
    port->place = p->next.place;
    port->name = parse_name(p);
    actor->input_count += port->input;
  }
  parser_expect(p, end);
}

// signature = "(" [list(definition)] ")" ports "==>" ports ":"
static void parse_signature(parser *p, cal_entity *actor) {
  parser_expect(p, "(");
  for (bool more = !sees(p, ")"); more; more = takes(p, ",")) {
    cal_variable *parameter = parse_definition(p, CAL_PARAMETER);
    parameter->fixed = true;
    add_variable(p, actor, parameter);
  }
  actor->parameter_count = actor->variable_count;
  parser_expect(p, ")");
  parse_ports(p, actor, "==>");
  parse_ports(p, actor, ":");
}

// file = ["package" qualified ";"] {"import" qualified [".*"] ";"}
//        notes ("actor" ID signature | "unit" ID ":") {member} "end"
static void parse_file(parser *p, cal_entity *entity) {
  entity->package = "";
  if (takes(p, "package")) {
    entity->package = parse_qualified(p);
    parser_expect(p, ";");
  }
  while (takes(p, "import")) {
    cal_tag name = parse_tag(p);
    bool all = takes(p, ".*");
    CAL_PUSH(p->c, entity->imports, entity->import_count) = (cal_import){name.name, name.place, all};
    parser_expect(p, ";");
  }
  notes noted = parse_notes(p);
  entity->native = noted.native;
  entity->actor = takes(p, "actor");
  if (!entity->actor && !takes(p, "unit")) parser_refuse(p, "'actor' or 'unit'");
  entity->place = p->next.place;
  entity->name = parse_name(p);
  if (entity->actor) parse_signature(p, entity);
  if (!entity->actor) parser_expect(p, ":");
  while (!takes(p, "end"))
    if (!parse_member_or_skip(p, entity, noted)) return;
  if (p->next.kind != CAL_END_OF_FILE && !p->failed) parser_refuse(p, "the file to end with its actor or unit");
}

cal_entity *cal_parse(cal_compiler *c, cal_file *file) {
  if (file->broken) return NULL;
  jmp_buf recovery;
  parser *p = CAL_NEW(c, parser);
  *p = (parser){c, cal_lex(c, file, 0), .recovery = &recovery};
  cal_entity *entity = CAL_NEW(c, cal_entity);
  if (!setjmp(recovery)) parse_file(p, entity);
  file->broken = p->failed;
  return p->failed ? NULL : entity;
}

const char *cal_package_of(cal_compiler *c, const cal_file *file) {
  parser p = {c, cal_lex(c, file, 0)};
  const char *package = "";
  bool more = takes(&p, "package");
  for (size_t parts = 0; more && p.next.kind == CAL_WORD && parts < CAL_MOST_NESTING; parts++) {
    package = cal_format(c, "%s%s%s", package, parts ? "." : "", p.next.text);
    advance(&p);
    more = takes(&p, ".");
  }
  return package;
}
