// A setting's value as a tree, whether it was written in YAML or as a Python literal.
#ifndef LEVADA_BASE_LITERAL_H
#define LEVADA_BASE_LITERAL_H

#include "engine/base/text.h"

enum { LITERAL_MAX_DEPTH = 32, LITERAL_MAX_ITEMS = 1024 };

typedef enum literal_kind { LITERAL_WORD, LITERAL_LIST, LITERAL_MAP } literal_kind;

// Numbers, truth values and strings are all words: the setting that reads one decides what it must be.
typedef struct literal literal;
struct literal {
  literal_kind kind;
  char *key;           // Of an item of a map.
  char *word;          // Empty for a list or a map.
  bool quoted;         // The word stood in quotes.
  size_t line, column; // In its file, from 1; 0 when it has none. An item of a map stands where its key does.
  literal *first, *next;
};

// Null when memory runs out. Copies `length` bytes of `word`.
literal *literal_create(literal_kind kind, const char *word, size_t length, size_t line);
// Also frees its items, but not those that follow it.
void literal_destroy(literal *value);

// Parses lists, tuples, `dict(a=1)`, `{'a': 1}`, quoted strings and bare words. Nothing is evaluated.
levada_status literal_parse(const char *source, literal **out_value, levada_error *error);

// The first item of `map` under `key`, or null.
const literal *literal_find(const literal *map, const char *key);

// Whether `value` is one of the words in `choices`, which are parted by '|', in any letter case. Python's None, YAML's
// null and an empty list or map all count as "none", and YAML's other spellings of truth as "true" or "false".
bool literal_is(const literal *value, const char *choices);

// Appends `value` in one line.
void literal_format(const literal *value, text *out);

// Reads one YAML document, with its aliases and merge keys expanded. `name` is for messages.
levada_status literal_parse_yaml(const char *name, const char *source, size_t size_bytes, literal **out_value,
                                 levada_error *error);
levada_status literal_read_yaml(const char *path, literal **out_value, levada_error *error);

#endif
