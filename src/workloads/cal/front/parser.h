// What the two halves of the parser share. A syntax error jumps to `recovery`.
#ifndef LEVADA_CAL_PARSER_H
#define LEVADA_CAL_PARSER_H

#include "workloads/cal/front/lex.h"
#include "workloads/cal/front/syntax.h"

#include <string.h>

typedef struct parser {
  cal_compiler *c;
  cal_lexeme next;
  size_t depth;
  jmp_buf *recovery;
  bool failed;
} parser;

typedef struct notes {
  bool native, schedule_outputs;
} notes;

static inline void advance(parser *p) { p->next = cal_lex(p->c, p->next.place.file, p->next.end); }

static inline bool sees(const parser *p, const char *symbol) {
  return p->next.kind == CAL_SYMBOL && *p->next.text == *symbol && strcmp(p->next.text, symbol) == 0;
}

static inline bool takes(parser *p, const char *symbol) {
  bool seen = sees(p, symbol);
  if (seen) advance(p);
  return seen;
}

_Noreturn void parser_refuse(parser *p, const char *expected);
void parser_expect(parser *p, const char *symbol);

const char *parse_name(parser *p);
// Leaves a final ".*".
const char *parse_qualified(parser *p);
notes parse_notes(parser *p);
bool parser_sees_type(const parser *p);
cal_type_syntax *parse_type(parser *p);
cal_variable *parse_declaration(parser *p, cal_role role);
cal_variable *parse_definition(parser *p, cal_role role);
cal_expression *parse_expression(parser *p);
void parse_expressions(parser *p, cal_expression ***items, size_t *count);
void parse_statements(parser *p, cal_body *body);

#endif
