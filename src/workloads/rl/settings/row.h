// A row of the table of keys, and the readers and writers that live outside keys.c.
#ifndef LEVADA_RL_SETTINGS_ROW_H
#define LEVADA_RL_SETTINGS_ROW_H

#include "workloads/rl/settings/keys.h"

typedef struct key_row key_row;
typedef levada_status key_reader(rl_setup *setup, const key_row *row, const literal *value, levada_error *error);
typedef void key_writer(const rl_config *config, const key_row *row, text *out);

struct key_row {
  const char *name;
  unsigned algorithms;
  key_reader *read;
  key_writer *write; // Null for a key that only holds others, or is another's second spelling.
  size_t offset;
  double least, most;
  bool compound;        // A word in its place is parsed as a Python literal.
  const char *harmless; // The value that the other algorithms accept, since it changes nothing; or null.
};

// YAML and Python both allow 100_000.
bool key_to_number(const char *word, double *out_number);

// entropy.c
key_reader key_read_ent_coef, key_read_target_entropy;
key_writer key_write_ent_coef, key_write_target_entropy;

// pictures.c
key_reader key_read_policy, key_read_extractor, key_read_extractor_kwargs, key_read_picture_flag;
void key_format_policy(const rl_config *config, text *out);

#endif
