// What a graph must know of a kernel file before a compiler sees it: the kernel's name and parameters.
#ifndef LEVADA_GRAPHS_SIGNATURE_H
#define LEVADA_GRAPHS_SIGNATURE_H

#include <levada/tensors.h>

enum { SIGNATURE_MOST_PARAMETERS = 64, SIGNATURE_NAME_ROOM = 128 };

typedef struct signature_parameter {
  char name[SIGNATURE_NAME_ROOM];
  levada_dtype dtype;
  bool buffer, constant;
  size_t line, column;
} signature_parameter;

typedef struct signature {
  char name[SIGNATURE_NAME_ROOM];
  signature_parameter parameters[SIGNATURE_MOST_PARAMETERS];
  size_t count;
} signature;

// Of the kernel called `wanted`, or of the only one if that is null. `path` is for messages.
levada_status signature_read(const char *path, const char *source, const char *wanted, signature *out_signature,
                             levada_error *error);

// Whether `source` has the word `name` outside its comments.
bool signature_mentions(const char *source, const char *name);

// As the dialect spells it.
const char *signature_type_name(levada_dtype dtype);

// The characters of a name in C, which starts with no digit.
extern const char signature_name_letters[];

#endif
