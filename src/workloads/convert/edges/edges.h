// Edge lists to compressed sparse rows (docs/formats/edges.md): the actors, and the text that they share.
#ifndef LEVADA_CONVERT_EDGES_H
#define LEVADA_CONVERT_EDGES_H

#include "engine/base/portable.h"
#include "workloads/flow/actors.h"

#include "workloads/convert/edges/edge_numbers.cl"

#include "workloads/convert/edges/edge_lines.cl"

#define EDGES_TEXT "edgelist"
#define EDGES_PARSED "edges"

enum { EDGES_LONGEST_LINE = 65536 };

extern const flow_reader edges_reader;
extern const flow_transform edges_transform;
extern const flow_writer edges_writer;

// Ids that are kept must be less. Columns are 32 bits with a sign, and the offsets may fill half of the memory.
uint64_t edges_most_vertices(void);

// Checks the reader's own settings.
levada_status edges_check_layout(const levada_settings *settings, levada_error *error);
// Passes over what precedes the first edge, and fills the head of every chunk.
levada_status edges_find_layout(reading *self, edge_head *out_head, levada_error *error);
bool edges_recognise(const uint8_t *start, size_t size_bytes);

// One line without its LF, and for messages, where it is.
typedef struct edge_line {
  const uint8_t *bytes;
  uint32_t size_bytes;
  const char *source;
  uint64_t number;
} edge_line;

typedef struct edge_values {
  edge_kind kind; // EDGE_NOTHING, EDGE_PLAIN or EDGE_SPARE.
  uint64_t ids[2];
  double weight;
} edge_values;

// Reads any line that is valid, and explains any that is not. Ids are less than 2^63.
levada_status edges_settle_line(edge_line line, edge_layout layout, edge_values *out_values, levada_error *error);

// Whether a field is a number to strtod in the C locale, once `mark` stands for the point.
bool edges_read_weight(const uint8_t *bytes, edge_field field, uint8_t mark, double *out_weight);

// Fails with "SOURCE: line N: " and the rest.
levada_status edges_refuse(edge_line line, levada_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
levada_status edges_refuse_lone_cr(edge_line line, levada_error *error);

#endif
