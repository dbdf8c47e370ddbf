#include "workloads/cal/front/lex.h"

#include "engine/base/error.h"

#include <float.h>
#include <string.h>

enum { MOST_WORD_BYTES = 1000 };

static const char *const reserved[] = {
    "List",     "String", "action", "actor",   "and",      "begin",     "bool",       "div",     "do",
    "double",   "else",   "elsif",  "end",     "false",    "float",     "for",        "foreach", "fsm",
    "function", "guard",  "half",   "if",      "import",   "in",        "initialize", "int",     "local",
    "mod",      "not",    "or",     "package", "priority", "procedure", "regexp",     "repeat",  "schedule",
    "size",     "then",   "true",   "type",    "uint",     "unit",      "var",        "while"};

// The longer ones come first. No rule takes "==", "%" or "!", but the parser knows what was meant.
static const char *const marks[] = {"==>", "-->", ":=", "..", ".*", "**", "<<", ">>", "<=", ">=", "!=", "&&", "||",
                                    "==",  ",",   "(",  ")",  "[",  "]",  ";",  ":",  ".",  "=",  "-",  "+",  "*",
                                    "/",   "&",   "|",  "^",  "<",  ">",  "@",  "#",  "~",  "?",  "%",  "!"};

static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
static bool is_letter(char byte) { return byte == '_' || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z'); }

static const char *flaw(cal_lexeme *out, const char *message, const char *end) {
  out->kind = CAL_FLAW;
  out->text = message;
  return end;
}

// Stops at a comment that has no end.
static const char *skip_blanks(const char *at, const char *end) {
  for (;;) {
    while (*at == ' ' || (*at >= '\t' && *at <= '\r')) at++;
    if (at[0] != '/' || (at[1] != '/' && at[1] != '*')) return at;
    if (at[1] == '/') {
      while (at < end && *at != '\n' && *at != '\r') at++;
      continue;
    }
    const char *close = memmem(at + 2, (size_t)(end - at - 2), "*/", 2);
    if (!close) return at;
    at = close + 2;
  }
}

static const char *word(cal_compiler *c, const char *at, cal_lexeme *out) {
  size_t length = 0;
  while (is_letter(at[length]) || is_digit(at[length])) length++;
  if (length > MOST_WORD_BYTES) return flaw(out, "a name has over 1,000 characters", at + length);
  for (size_t i = 0; i < COUNT_OF(reserved); i++)
    if (*reserved[i] == *at && strncmp(reserved[i], at, length) == 0 && !reserved[i][length]) {
      out->kind = CAL_SYMBOL;
      out->text = reserved[i];
      return at + length;
    }
  out->kind = CAL_WORD;
  out->text = memcpy(cal_allocate(c, length + 1, 1), at, length);
  return at + length;
}

static const char *integer(const char *at, cal_lexeme *out) {
  int base = *at != '0' ? 10 : (at[1] | 0x20) == 'x' ? 16 : 8;
  const char *first = at += base == 16 ? 2 : 0;
  __int128 number = 0;
  bool large = false, stray = false;
  for (; is_digit(*at) || (base == 16 && (*at | 0x20) >= 'a' && (*at | 0x20) <= 'f'); at++) {
    int digit = is_digit(*at) ? *at - '0' : (*at | 0x20) - 'a' + 10;
    stray |= digit >= base;
    large |= __builtin_mul_overflow(number, base, &number) || __builtin_add_overflow(number, digit, &number);
  }
  out->value = cal_integer(number);
  if (at == first) return flaw(out, "expected hexadecimal digits after '0x'", at);
  if (stray) return flaw(out, "a number that starts with 0 is octal, and cannot hold 8 or 9", at);
  return large ? flaw(out, "the number needs over 127 bits", at) : at;
}

static const char *number(cal_compiler *c, const char *start, cal_lexeme *out) {
  static const char digits[] = "0123456789";
  const char *whole = start + strspn(start, digits), *at = whole;
  out->kind = CAL_VALUE;
  if (at[0] == '.' && at[1] != '.') at += 1 + strspn(at + 1, digits);
  if ((*at | 0x20) == 'e') {
    const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
    if (is_digit(*exponent)) at = exponent + strspn(exponent, digits);
  }
  if (at == whole) return integer(start, out);
  double real = 0;
  if (!text_to_number(cal_format(c, "%.*s", (int)(at - start), start), &real) || (float)real > FLT_MAX)
    return flaw(out, "the number is too large for a float", at);
  out->value = cal_real((float)real);
  return at;
}

static const char *string(cal_compiler *c, const char *start, cal_lexeme *out) {
  static const char escapes[] = "ntrbf\\\"'", meanings[] = "\n\t\r\b\f\\\"'";
  const char *end = start + 1;
  while (*end && *end != *start) end += end[0] == '\\' && end[1] ? 2 : 1;
  if (!*end) return flaw(out, "the string has no end", start + strcspn(start, "\r\n"));
  char *to = cal_allocate(c, (size_t)(end - start), 1);
  out->kind = CAL_VALUE;
  out->value = (cal_value){CAL_STRING, .string = to};
  for (const char *at = start + 1; at < end; at++) {
    bool escaped = *at == '\\';
    const char *escape = escaped ? strchr(escapes, *++at) : NULL;
    if (escaped && !escape)
      return flaw(out, "the string has an unknown escape: expected \\n, \\t, \\r, \\b, \\f, \\\\ or a quote", end + 1);
    *to++ = *(escape ? &meanings[escape - escapes] : at);
  }
  return end + 1;
}

static const char *mark(cal_compiler *c, const char *at, const char *end, cal_lexeme *out) {
  if (at[0] == '/' && at[1] == '*') return flaw(out, "the comment has no end", end);
  for (size_t i = 0; i < COUNT_OF(marks); i++)
    if (*marks[i] == *at && strncmp(marks[i], at, strlen(marks[i])) == 0) {
      out->kind = CAL_SYMBOL;
      out->text = marks[i];
      return at + strlen(marks[i]);
    }
  if (!*at || (uint8_t)*at >= 0xFE) return flaw(out, "the file is UTF-16, or is not text: save it as UTF-8", end);
  if (*at > ' ' && *at <= '~') return flaw(out, cal_format(c, "unexpected character '%c'", *at), at + 1);
  return flaw(out, cal_format(c, "unexpected byte 0x%02X: outside comments and strings, CAL is ASCII", (uint8_t)*at),
              at + 1);
}

cal_lexeme cal_lex(cal_compiler *c, const cal_file *file, uint32_t offset) {
  const char *end = file->text + file->size_bytes, *at = skip_blanks(file->text + offset, end);
  cal_lexeme found = {CAL_END_OF_FILE, {file, (uint32_t)(at - file->text)}, .text = ""};
  if (is_letter(*at))
    at = word(c, at, &found);
  else if (is_digit(*at) || (*at == '.' && is_digit(at[1])))
    at = number(c, at, &found);
  else if (*at == '"' || *at == '\'')
    at = string(c, at, &found);
  else if (at < end)
    at = mark(c, at, end, &found);
  found.end = (uint32_t)(at - file->text);
  return found;
}
