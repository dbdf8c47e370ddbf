// Cuts CAL text into lexemes, one at a time.
#ifndef LEVADA_CAL_LEX_H
#define LEVADA_CAL_LEX_H

#include "workloads/cal/front/value.h"

typedef struct cal_lexeme {
  enum { CAL_END_OF_FILE, CAL_WORD, CAL_SYMBOL, CAL_VALUE, CAL_FLAW } kind; // A symbol may be a reserved word.
  cal_place place;
  uint32_t end;
  const char *text; // A word, a symbol, or what is wrong.
  cal_value value;
} cal_lexeme;

// The first at or after `offset`.
cal_lexeme cal_lex(cal_compiler *c, const cal_file *file, uint32_t offset);

#endif
