#include "workloads/graphs/signature.h"

#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "engine/base/text.h"

#include <stdio.h>
#include <string.h>

const char signature_name_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789";

// The first of each type is its usual name. Every one has the same size and sign on all devices, which `char` lacks.
static const struct {
  const char *name;
  levada_dtype dtype;
} types[] = {{"float", LEVADA_F32},      {"double", LEVADA_F64},       {"signed char", LEVADA_I8},
             {"short", LEVADA_I16},      {"int", LEVADA_I32},          {"levada_i64", LEVADA_I64},
             {"levada_u8", LEVADA_U8},   {"levada_u16", LEVADA_U16},   {"levada_u32", LEVADA_U32},
             {"levada_u64", LEVADA_U64}, {"unsigned char", LEVADA_U8}, {"unsigned short", LEVADA_U16},
             {"unsigned", LEVADA_U32},   {"unsigned int", LEVADA_U32}};

const char *signature_type_name(levada_dtype dtype) {
  size_t i = 0;
  while (types[i].dtype != dtype) i++;
  return types[i].name;
}

typedef struct scanner {
  const char *path, *source, *word;
  size_t length; // Of the word; 0 at the end.
  levada_error *error;
} scanner;

// word = name | number | any one character
static bool advance(scanner *at) {
  const char *next = at->word + at->length, *before = NULL;
  do {
    before = next;
    next += strspn(next, " \t\r\n\f\v\\");
    if (strncmp(next, "//", 2) == 0) next += strcspn(next, "\n");
    const char *end = strncmp(next, "/*", 2) == 0 ? strstr(next + 2, "*/") : NULL;
    if (end) next = end + 2;
    if (!end && strncmp(next, "/*", 2) == 0) next += strlen(next);
  } while (next != before);
  at->word = next;
  at->length = *next ? size_max(strspn(next, signature_name_letters), 1) : 0;
  return at->length > 0;
}

static bool is(const scanner *at, const char *word) {
  return at->length == strlen(word) && strncmp(at->word, word, at->length) == 0;
}

static void locate(const scanner *at, size_t *out_line, size_t *out_column) {
  *out_line = *out_column = 1;
  for (const char *c = at->source; c < at->word; c++) {
    *out_line += *c == '\n';
    *out_column = *c == '\n' ? 1 : *out_column + 1;
  }
}

static levada_status refuse(const scanner *at, const char *problem) {
  size_t line = 0, column = 0;
  locate(at, &line, &column);
  levada_fail(at->error, LEVADA_INVALID, "%s:%zu:%zu: found '%.*s': %s", at->path, line, column,
              (int)size_min(at->length, 60), at->word, problem);
  return LEVADA_INVALID;
}

static levada_status expect(scanner *at, const char *word) {
  char problem[32];
  snprintf(problem, sizeof problem, "expected '%s'", word);
  if (!is(at, word)) return refuse(at, problem);
  advance(at);
  return LEVADA_OK;
}

static bool is_name(const scanner *at) { return at->length && strchr(signature_name_letters, *at->word); }

static levada_status take_name(scanner *at, char *name) {
  if (!is_name(at) || at->length >= SIGNATURE_NAME_ROOM) return refuse(at, "expected a name");
  snprintf(name, SIGNATURE_NAME_ROOM, "%.*s", (int)at->length, at->word);
  advance(at);
  return LEVADA_OK;
}

// type = { "const" | name }, which leaves the last name to a value
static levada_status read_type(scanner *at, signature_parameter *out) {
  const scanner start = *at;
  char spelled[32] = "";
  for (scanner next = *at; is_name(at) && advance(&next) && (out->buffer || is_name(&next)); *at = next) {
    size_t used = strlen(spelled);
    out->constant |= is(at, "const");
    if (!is(at, "const"))
      snprintf(spelled + used, sizeof spelled - used, "%s%.*s", used ? " " : "", (int)at->length, at->word);
  }
  for (size_t i = 0; i < COUNT_OF(types); i++)
    if (strcmp(spelled, types[i].name) == 0) {
      out->dtype = types[i].dtype;
      return LEVADA_OK;
    }
  return refuse(&start, "expected LEVADA_BUFFER(type, name) or a value, of the type float, double, signed char, short, "
                        "int, levada_i64, levada_u8, levada_u16, levada_u32 or levada_u64");
}

// parameter = "LEVADA_BUFFER" "(" type "," name ")" | type name
static levada_status read_parameter(scanner *at, signature_parameter *out) {
  *out = (signature_parameter){.buffer = is(at, "LEVADA_BUFFER")};
  locate(at, &out->line, &out->column);
  if (out->buffer) {
    advance(at);
    TRY(expect(at, "("));
  }
  TRY(read_type(at, out));
  if (out->buffer) TRY(expect(at, ","));
  TRY(take_name(at, out->name));
  return out->buffer ? expect(at, ")") : LEVADA_OK;
}

// parameters = "(" parameter { "," parameter } ")"
static levada_status read_parameters(scanner *at, signature *out) {
  for (out->count = 0; out->count == 0 || !is(at, ")"); out->count++) {
    TRY(expect(at, out->count ? "," : "("));
    if (out->count == SIGNATURE_MOST_PARAMETERS) return refuse(at, "a kernel has at most 64 parameters");
    TRY(read_parameter(at, &out->parameters[out->count]));
  }
  return LEVADA_OK;
}

static levada_status check_word(const scanner *at) {
  if (is(at, "LEVADA_SHARED") || is(at, "LEVADA_KERNEL_OF"))
    return refuse(at, "a graph's kernel works item by item, in a block of any size and with no shared array");
  scanner next = *at;
  if (is(at, "#") && advance(&next) && is(&next, "include"))
    return refuse(&next, "a kernel has no headers: put all that it needs in its own file");
  return LEVADA_OK;
}

// kernel = "LEVADA_KERNEL" "void" name parameters
levada_status signature_read(const char *path, const char *source, const char *wanted, signature *out_signature,
                             levada_error *error) {
  out_signature->count = 0;
  for (scanner at = {path, source, source, .error = error}; advance(&at);) {
    TRY(check_word(&at));
    if (!is(&at, "LEVADA_KERNEL")) continue;
    scanner head = at;
    advance(&head);
    TRY(expect(&head, "void"));
    if (wanted && !is(&head, wanted)) continue;
    if (out_signature->count && is(&head, out_signature->name)) continue; // Another version, as under LEVADA_CUDA.
    if (out_signature->count) return refuse(&head, "the file has a second kernel, so name one with the key 'function'");
    TRY(take_name(&head, out_signature->name));
    TRY(read_parameters(&head, out_signature));
  }
  if (out_signature->count) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID, "%s has no 'LEVADA_KERNEL void %.80s(...)'", path,
                     wanted ? wanted : "NAME");
}

bool signature_mentions(const char *source, const char *name) {
  for (scanner at = {.source = source, source}; advance(&at);)
    if (is(&at, name)) return true;
  return false;
}
