// An algorithm's code as text. The preprocessor made it, so it is one line with no comment and no directive.
#include "engine/base/error.h"
#include "workloads/rl/own/description.h"

#include <string.h>

extern const char embedded_own_cl[];

static const char word_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";
static const char keywords[] = " bool break case char const continue default do double else enum false float for goto "
                               "if inline int long return short signed size_t sizeof static struct switch true typedef "
                               "union unsigned void while ";
static const char mathematics[] = " cosf expf expm1f fabsf fmaf fmaxf fminf isfinite isnan log1pf logf powf sinf sqrtf "
                                  "tanhf ";

typedef struct token {
  const char *start;
  size_t length;
  int braces, brackets; // Open after it.
} token;

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

// token = name | number | any one character
static bool advance(token *at) {
  const char *start = at->start += at->length;
  at->length = strspn(start, word_letters);
  while (is_digit(*start) && start[at->length] == '.') at->length += 1 + strspn(start + at->length + 1, word_letters);
  if (at->length == 0) at->length = 1;
  at->braces += (*start == '{') - (*start == '}');
  at->brackets += (*start == '(') - (*start == ')');
  return *start != '\0';
}

static bool is_among(token at, const char *words) {
  for (; words[1]; words = strchr(words + 1, ' '))
    if (strncmp(words + 1, at.start, at.length) == 0 && words[1 + at.length] == ' ') return true;
  return false;
}

static bool is_own_name(token at) {
  return strchr(word_letters, *at.start) && !is_digit(*at.start) && strncmp(at.start, "LEVADA_", 7) != 0 &&
         strncmp(at.start, "levada_", 7) != 0 && !is_among(at, keywords) && !is_among(at, mathematics);
}

static bool is_own_function(token at) {
  const char *next = at.start + at.length;
  return is_own_name(at) && next[*next == ' '] == '(';
}

static bool defines(const char *code, token name) {
  for (token at = {code}; advance(&at);)
    if (at.braces == 0 && is_own_function(at) && at.length == name.length &&
        strncmp(at.start, name.start, name.length) == 0)
      return true;
  return false;
}

bool own_code_defines(const char *code, const char *name) { return defines(code, (token){name, strlen(name)}); }

levada_status own_code_check(const char *code, levada_error *error) {
  for (token at = {code}; advance(&at);)
    if (is_own_function(at) && !defines(code, at))
      return levada_fail(error, LEVADA_INVALID,
                         "its code calls %.*s, which a GPU would lack: define it inside LEVADA_CODE, or use one of%.*s",
                         (int)at.length, at.start, (int)strlen(mathematics) - 1, mathematics);
  return LEVADA_OK;
}

// A line for each statement, so that a compiler's message quotes only that.
void own_code_translate(const levada_algorithm *algorithm, text *out) {
  text_append(out, "%s#line 1 \"the code of %s\"\n", embedded_own_cl, algorithm->name);
  for (token at = {algorithm->code}; advance(&at);) {
    bool ends = at.brackets == 0 && strchr(";{}", *at.start);
    text_append(out, "%.*s%s", (int)at.length, at.start, is_own_name(at) ? "_" : ends ? "\n" : "");
  }
  text_append(out, "\n#line 1 \"the kernels that call it\"\n");
}
