// Parsing types, expressions and statements.
#include "workloads/cal/front/parser.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"

// Every later stage recurses over the tree. A link of a chain, such as `elsif` or `+`, costs less than a bracket.
enum { BRACKET = 10, LINK = 1, MOST_DEPTH = BRACKET * CAL_MOST_NESTING, MOST_DIMENSIONS = 16 };

void parser_refuse(parser *p, const char *expected) {
  const cal_lexeme *found = &p->next;
  const char *hint = sees(p, "==")                           ? " (equality is '=')"
                     : sees(p, "%")                          ? " (the remainder is 'mod')"
                     : sees(p, "!")                          ? " (negation is 'not')"
                     : strcmp(found->text, "namespace") == 0 ? " (this is another dialect than RVC-CAL)"
                                                             : "";
  if (found->kind == CAL_FLAW)
    cal_error(p->c, found->place, "%s", found->text);
  else if (found->kind == CAL_VALUE)
    cal_error(p->c, found->place, "expected %s, not %s", expected, cal_kind_name(found->value.kind));
  else if (found->kind != CAL_END_OF_FILE)
    cal_error(p->c, found->place, "expected %s, not '%.80s'%s", expected, found->text, hint);
  else if (!p->failed)
    cal_error(p->c, found->place, "expected %s, but the file ends", expected);
  p->failed = true;
  longjmp(*p->recovery, 1);
}

void parser_expect(parser *p, const char *symbol) {
  if (!takes(p, symbol)) parser_refuse(p, cal_format(p->c, "'%s'", symbol));
}

static void check_depth(parser *p, size_t depth) {
  if (depth > MOST_DEPTH)
    cal_fatal(p->c, p->next.place, "this is nested too deeply: expected at most %d brackets, or a chain of %d",
              CAL_MOST_NESTING, MOST_DEPTH);
}

static void descend(parser *p, size_t cost) { check_depth(p, p->depth += cost); }

const char *parse_name(parser *p) {
  if (p->next.kind != CAL_WORD) parser_refuse(p, "a name");
  const char *name = p->next.text;
  advance(p);
  return name;
}

// qualified = ID {"." ID}
const char *parse_qualified(parser *p) {
  const char *name = parse_name(p);
  for (size_t parts = 1; takes(p, "."); parts++) {
    check_depth(p, parts * BRACKET);
    name = cal_format(p->c, "%s.%s", name, parse_name(p));
  }
  return name;
}

// notes = {"@" ID ["(" list(ID ["=" STRING]) ")"]}
notes parse_notes(parser *p) {
  notes found = {0};
  while (takes(p, "@")) {
    const char *name = parse_name(p);
    found.native |= strcmp(name, "native") == 0;
    found.schedule_outputs |= strcmp(name, "schedule_outputs") == 0;
    if (!takes(p, "(")) continue;
    do {
      parse_name(p);
      if (!takes(p, "=")) continue;
      if (p->next.value.kind != CAL_STRING) parser_refuse(p, "a string");
      advance(p);
    } while (takes(p, ","));
    parser_expect(p, ")");
  }
  return found;
}

static const struct type_word {
  const char *name;
  cal_kind kind;
  cal_container container;
} type_words[] = {{"int", CAL_INTEGER, CAL_I32}, {"uint", CAL_INTEGER, CAL_U32},  {"bool", CAL_BOOL, CAL_I32},
                  {"List", CAL_LIST, CAL_I32},   {"float", CAL_REAL, CAL_F32},    {"half", CAL_REAL, CAL_F32},
                  {"double", CAL_REAL, CAL_F64}, {"String", CAL_STRING, CAL_TEXT}};

static const struct type_word *type_word(const parser *p) {
  for (size_t i = 0; i < COUNT_OF(type_words); i++)
    if (sees(p, type_words[i].name)) return &type_words[i];
  return NULL;
}

bool parser_sees_type(const parser *p) { return type_word(p) != NULL; }

// type = "bool" | "String" | "half" | "float" | "double" | ("int" | "uint") ["(" "size" "=" expression ")"]
//      | "List" "(" "type" ":" type "," "size" "=" expression ")"
cal_type_syntax *parse_type(parser *p) {
  const struct type_word *word = type_word(p);
  if (!word) parser_refuse(p, "a type");
  cal_type_syntax *type = CAL_NEW(p->c, cal_type_syntax);
  *type = (cal_type_syntax){p->next.place, word->kind, word->container};
  advance(p);
  if (word->kind != CAL_LIST && (word->kind != CAL_INTEGER || !sees(p, "("))) return type;
  parser_expect(p, "(");
  if (word->kind == CAL_LIST) {
    parser_expect(p, "type");
    parser_expect(p, ":");
    descend(p, MOST_DEPTH / MOST_DIMENSIONS / 2);
    type->element = parse_type(p);
    p->depth -= MOST_DEPTH / MOST_DIMENSIONS / 2;
    parser_expect(p, ",");
  }
  parser_expect(p, "size");
  parser_expect(p, "=");
  type->size = parse_expression(p);
  parser_expect(p, ")");
  return type;
}

// declaration = notes type ID {"[" expression "]"}
cal_variable *parse_declaration(parser *p, cal_role role) {
  parse_notes(p);
  cal_variable *declared = CAL_NEW(p->c, cal_variable);
  declared->role = role;
  declared->written = parse_type(p);
  declared->place = p->next.place;
  declared->name = parse_name(p);
  cal_type_syntax **inner = &declared->written;
  for (size_t count = 1; sees(p, "["); count++) {
    if (count > MOST_DIMENSIONS) cal_fatal(p->c, p->next.place, "a list has over %d dimensions", MOST_DIMENSIONS);
    cal_type_syntax *list = CAL_NEW(p->c, cal_type_syntax);
    *list = (cal_type_syntax){p->next.place, CAL_LIST, .element = *inner};
    advance(p);
    list->size = parse_expression(p);
    parser_expect(p, "]");
    *inner = list;
    inner = &list->element;
  }
  return declared;
}

// definition = declaration [("=" | ":=") expression]
cal_variable *parse_definition(parser *p, cal_role role) {
  cal_variable *defined = parse_declaration(p, role);
  defined->fixed = takes(p, "=");
  if (defined->fixed || takes(p, ":=")) defined->initial = parse_expression(p);
  return defined;
}

static cal_expression *node(parser *p, cal_form form) {
  cal_expression *made = CAL_NEW(p->c, cal_expression);
  made->form = form;
  made->place = p->next.place;
  return made;
}

static void adopt(parser *p, cal_expression *parent, cal_expression *child) {
  CAL_PUSH(p->c, parent->operands, parent->count) = child;
  parent->height = size_max(parent->height, child->height + LINK);
  check_depth(p, parent->height);
}

static void adopt_all(parser *p, cal_expression *parent) {
  do adopt(p, parent, parse_expression(p));
  while (takes(p, ","));
}

void parse_expressions(parser *p, cal_expression ***items, size_t *count) {
  cal_expression holder = {0};
  adopt_all(p, &holder);
  *items = holder.operands;
  *count = holder.count;
}

// range = declaration "in" expression ".." expression
static cal_range parse_range(parser *p) {
  cal_range range = {parse_declaration(p, CAL_COUNTER)};
  parser_expect(p, "in");
  range.low = parse_expression(p);
  parser_expect(p, "..");
  range.high = parse_expression(p);
  return range;
}

// reference = qualified ({"[" expression "]"} | "(" [list(expression)] ")")
static cal_expression *parse_reference(parser *p) {
  cal_expression *whole = node(p, CAL_NAME);
  whole->name = parse_qualified(p);
  if (takes(p, "(")) {
    whole->form = CAL_CALL;
    if (!sees(p, ")")) adopt_all(p, whole);
    parser_expect(p, ")");
    return whole;
  }
  while (takes(p, "[")) {
    cal_expression *item = node(p, CAL_INDEX);
    item->name = whole->name;
    adopt(p, item, whole);
    adopt(p, item, parse_expression(p));
    parser_expect(p, "]");
    whole = item;
  }
  return whole;
}

// choice = ("if" | "elsif") expression "then" expression (choice | "else" expression "end")
static cal_expression *parse_choice(parser *p) {
  cal_expression *choice = node(p, CAL_IF);
  advance(p);
  adopt(p, choice, parse_expression(p));
  parser_expect(p, "then");
  adopt(p, choice, parse_expression(p));
  if (sees(p, "elsif")) {
    descend(p, LINK);
    adopt(p, choice, parse_choice(p));
    p->depth -= LINK;
    return choice;
  }
  parser_expect(p, "else");
  adopt(p, choice, parse_expression(p));
  parser_expect(p, "end");
  return choice;
}

// items = "[" list(expression) [":" list("for" range)] "]"
static cal_expression *parse_items(parser *p) {
  cal_expression *list = node(p, CAL_ITEMS);
  advance(p);
  adopt_all(p, list);
  for (bool more = takes(p, ":"); more; more = takes(p, ",")) {
    parser_expect(p, "for");
    cal_range range = parse_range(p);
    CAL_PUSH(p->c, list->ranges, list->range_count) = range;
    list->height = size_max(list->height, size_max(range.low->height, range.high->height)) + BRACKET;
    check_depth(p, list->height);
  }
  parser_expect(p, "]");
  return list;
}

// primary = VALUE | "true" | "false" | "(" expression ")" | notes reference | choice | items
static cal_expression *parse_primary(parser *p) {
  parse_notes(p);
  if (p->next.kind == CAL_WORD) return parse_reference(p);
  if (p->next.kind == CAL_VALUE || sees(p, "true") || sees(p, "false")) {
    cal_expression *literal = node(p, CAL_LITERAL);
    literal->value = p->next.kind == CAL_VALUE ? p->next.value : cal_truth(sees(p, "true"));
    advance(p);
    return literal;
  }
  if (sees(p, "if")) return parse_choice(p);
  if (sees(p, "[")) return parse_items(p);
  if (!takes(p, "(")) parser_refuse(p, "an expression");
  cal_expression *inner = parse_expression(p);
  parser_expect(p, ")");
  return inner;
}

static bool sees_operator(const parser *p, bool unary, cal_operator *out_operator) {
  return p->next.kind == CAL_SYMBOL && !strchr(",;)]", *p->next.text) &&
         cal_operator_named(p->next.text, unary, false, out_operator);
}

// operand = ["-" | "~" | "not" | "#"] primary
static cal_expression *parse_operand(parser *p) {
  cal_operator op = CAL_NEGATE;
  if (!sees_operator(p, true, &op)) return parse_primary(p);
  cal_expression *unary = node(p, CAL_UNARY);
  unary->op = op;
  advance(p);
  adopt(p, unary, parse_primary(p));
  return unary;
}

// expression = operand {operator operand}
static cal_expression *parse_tighter(parser *p, int precedence) {
  cal_expression *left = parse_operand(p);
  for (cal_operator op = CAL_OR; sees_operator(p, false, &op) && cal_precedence(op) > precedence;) {
    cal_expression *both = node(p, CAL_BINARY);
    both->op = op;
    advance(p);
    adopt(p, both, left);
    adopt(p, both, parse_tighter(p, cal_precedence(op)));
    left = both;
  }
  return left;
}

cal_expression *parse_expression(parser *p) {
  descend(p, BRACKET);
  cal_expression *whole = parse_tighter(p, 0);
  p->depth -= BRACKET;
  return whole;
}

// branch = ("if" | "elsif") expression "then" {statement} (branch | ["else" {statement}] "end")
static void parse_branch(parser *p, cal_statement *out) {
  *out = (cal_statement){CAL_BRANCH, p->next.place};
  advance(p);
  out->value = parse_expression(p);
  parser_expect(p, "then");
  parse_statements(p, &out->body);
  if (sees(p, "elsif")) {
    descend(p, LINK);
    parse_branch(p, &CAL_PUSH(p->c, out->otherwise.statements, out->otherwise.count));
    p->depth -= LINK;
    return;
  }
  if (takes(p, "else")) parse_statements(p, &out->otherwise);
  parser_expect(p, "end");
}

// simple = reference [":=" expression] ";"
static void parse_simple(parser *p, cal_statement *out) {
  if (p->next.kind != CAL_WORD) parser_refuse(p, "a statement or 'end'");
  out->value = parse_reference(p);
  out->verb = out->value->form == CAL_CALL ? CAL_DO : CAL_ASSIGN;
  if (out->verb == CAL_ASSIGN) {
    out->target = out->value;
    parser_expect(p, ":=");
    out->value = parse_expression(p);
  }
  parser_expect(p, ";");
}

// After an error it goes on behind the next ";" of the same line, if there is one.
static void parse_simple_or_skip(parser *p, cal_statement *out) {
  jmp_buf recovery, *outer = p->recovery;
  size_t depth = p->depth;
  p->recovery = &recovery;
  if (setjmp(recovery)) {
    p->recovery = outer;
    p->depth = depth;
    for (size_t line = cal_line(out->place); !takes(p, ";"); advance(p))
      if (p->next.kind == CAL_END_OF_FILE || cal_line(p->next.place) != line) longjmp(*outer, 1);
    return;
  }
  parse_simple(p, out);
  p->recovery = outer;
}

// statement = notes (simple | branch | ("while" expression | "foreach" range) "do" {statement} "end")
static void parse_statement(parser *p, cal_statement *out) {
  parse_notes(p);
  out->place = p->next.place;
  if (sees(p, "if")) {
    parse_branch(p, out);
    return;
  }
  if (takes(p, "while")) {
    out->verb = CAL_WHILE;
    out->value = parse_expression(p);
  } else if (takes(p, "foreach")) {
    out->verb = CAL_FOREACH;
    out->range = parse_range(p);
  } else {
    parse_simple_or_skip(p, out);
    return;
  }
  parser_expect(p, "do");
  parse_statements(p, &out->body);
  parser_expect(p, "end");
}

void parse_statements(parser *p, cal_body *body) {
  descend(p, BRACKET);
  while (!sees(p, "end") && !sees(p, "else") && !sees(p, "elsif"))
    parse_statement(p, &CAL_PUSH(p->c, body->statements, body->count));
  p->depth -= BRACKET;
}
