// Natives for a filter of complex samples, whose two parts have a file each.
#include <stdio.h>
#include <stdlib.h>

static FILE *in_i, *in_q, *out_i, *out_q;

static FILE *open_or_fail(const char *name, const char *mode) {
  FILE *file = fopen(name, mode);
  if (!file) exit(1);
  return file;
}

static float next_number(FILE *file) {
  char line[64];
  if (!fgets(line, sizeof line, file)) exit(0);
  return strtof(line, NULL);
}

void source_init(void) {
  in_i = open_or_fail("in_i.txt", "r");
  in_q = open_or_fail("in_q.txt", "r");
}

void sink_init(void) {
  out_i = open_or_fail("out_i.txt", "w");
  out_q = open_or_fail("out_q.txt", "w");
}

float source_read_i(void) { return next_number(in_i); }
float source_read_q(void) { return next_number(in_q); }
void sink_consume_i(float part) { fprintf(out_i, "%f\n", part); }
void sink_consume_q(float part) { fprintf(out_q, "%f\n", part); }
