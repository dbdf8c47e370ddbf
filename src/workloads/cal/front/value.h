// Values that are known while compiling, and arithmetic on them that never wraps.
#ifndef LEVADA_CAL_VALUE_H
#define LEVADA_CAL_VALUE_H

#include "workloads/cal/compiler.h"

// CAL_NOTHING stands for what an error that was reported has spoiled, and causes no further message.
typedef enum cal_kind { CAL_NOTHING, CAL_BOOL, CAL_INTEGER, CAL_REAL, CAL_STRING, CAL_LIST } cal_kind;

typedef struct cal_value {
  cal_kind kind;
  uint32_t count; // Of a list.
  union {
    __int128 integer; // Also a truth, as 0 or 1.
    double real;
    const char *string;
    const struct cal_value *items;
  };
} cal_value;

typedef enum cal_operator {
  CAL_OR,
  CAL_AND,
  CAL_BIT_OR,
  CAL_BIT_XOR,
  CAL_BIT_AND,
  CAL_EQUAL,
  CAL_UNEQUAL,
  CAL_LESS,
  CAL_AT_MOST,
  CAL_GREATER,
  CAL_AT_LEAST,
  CAL_LEFT,
  CAL_RIGHT,
  CAL_ADD,
  CAL_SUBTRACT,
  CAL_MULTIPLY,
  CAL_DIVIDE,
  CAL_MODULO,
  CAL_POWER,
  CAL_NEGATE, // The unary ones start here.
  CAL_INVERT,
  CAL_NOT,
  CAL_LENGTH,
} cal_operator;

static inline cal_value cal_integer(__int128 number) { return (cal_value){CAL_INTEGER, .integer = number}; }
static inline cal_value cal_truth(bool truth) { return (cal_value){CAL_BOOL, .integer = truth}; }
static inline cal_value cal_real(double number) { return (cal_value){CAL_REAL, .real = number}; }

// Takes CAL's spellings, and with `lenient` also XDF's "==", "%" and "!". False for any other.
bool cal_operator_named(const char *word, bool unary, bool lenient, cal_operator *out_operator);
const char *cal_operator_name(cal_operator op);

// Of a binary operator, from 1 for the loosest.
int cal_precedence(cal_operator op);

// A unary operator ignores `right`. Gives null, or why there is no result.
const char *cal_apply(cal_compiler *c, cal_operator op, cal_value left, cal_value right, cal_value *out_value);

bool cal_value_equal(cal_value one, cal_value other);

// As "an integer".
const char *cal_kind_name(cal_kind kind);

// In decimal.
const char *cal_digits(cal_compiler *c, __int128 number);

#endif
