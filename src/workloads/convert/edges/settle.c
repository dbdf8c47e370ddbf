// The lines that the transform leaves: rare numbers, and faults.
#include "engine/base/error.h"
#include "workloads/convert/edges/edges.h"

#include <inttypes.h>
#include <locale.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

// Enough for every digit of any double.
enum { LONGEST_WEIGHT = 2047 };

static const char *const role_names[] = {"source", "target", "weight"};

levada_status edges_refuse(edge_line line, levada_error *error, const char *format, ...) {
  char what[sizeof error->message];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(what, sizeof what, format, arguments);
  va_end(arguments);
  return levada_fail(error, LEVADA_INVALID, "%s: line %" PRIu64 ": %s", line.source, line.number, what);
}

levada_status edges_refuse_lone_cr(edge_line line, levada_error *error) {
  return edges_refuse(line, error, "a carriage return stands alone in '%s'; save the file with LF or CR LF line ends",
                      flow_quote(line.bytes, line.size_bytes).text);
}

static locale_t c_locale;

static void open_c_locale(void) { c_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0); }

bool edges_read_weight(const uint8_t *bytes, edge_field field, uint8_t mark, double *out_weight) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, open_c_locale);
  size_t size = field.end - field.begin;
  if (size == 0 || size > LONGEST_WEIGHT || !c_locale) return false;
  char copy[LONGEST_WEIGHT + 1], *end;
  for (size_t i = 0; i < size; i++) {
    uint8_t byte = bytes[field.begin + i];
    copy[i] = (char)(byte == mark ? '.' : byte == '.' ? ',' : byte);
  }
  copy[size] = '\0';
  *out_weight = strtod_l(copy, &end, c_locale);
  return end == copy + size;
}

static excerpt quote_field(edge_line line, edge_field field) {
  return flow_quote(line.bytes + field.begin, field.end - field.begin);
}

static levada_status settle_id(edge_line line, edge_field field, edge_layout layout, int role, uint64_t *out_id,
                               levada_error *error) {
  edge_decimal number;
  bool numeric = edge_field_number(line.bytes, field, layout.mark, &number);
  if (numeric && edge_to_id(number, out_id)) return LEVADA_OK;
  const char *cause = "is not a whole number; give each vertex one, or set columns or skip_lines to find them";
  if (numeric && number.negative)
    cause = "is negative; ids start at 0";
  else if (numeric && number.exponent >= 0)
    cause = "is too large, or was rounded; write ids in full, and below 2^63";
  return edges_refuse(line, error, "the %s '%s' %s", role_names[role], quote_field(line, field).text, cause);
}

static levada_status settle_weight(edge_line line, edge_field field, edge_layout layout, double *out_weight,
                                   levada_error *error) {
  if (edges_read_weight(line.bytes, field, (uint8_t)layout.mark, out_weight)) return LEVADA_OK;
  bool comma = layout.mark == '.';
  if (edges_read_weight(line.bytes, field, comma ? ',' : '.', out_weight))
    return edges_refuse(line, error,
                        "the %s in the weight '%s' may part thousands or decimals; set decimal=%s if it is the decimal "
                        "mark of the whole file, or else remove it",
                        comma ? "comma" : "point", quote_field(line, field).text, comma ? "comma" : "point");
  return edges_refuse(line, error, "the weight '%s' is not a number; mend it, or set columns=%d,%d to read no weights",
                      quote_field(line, field).text, layout.columns[EDGE_SOURCE] + 1, layout.columns[EDGE_TARGET] + 1);
}

static levada_status refuse_missing(edge_line line, edge_layout layout, int role, levada_error *error) {
  char advice[96] = "mend the line, or see whether the file was cut off";
  if (role == EDGE_WEIGHT)
    snprintf(advice, sizeof advice, "give every edge one, or set columns=%d,%d to read no weights",
             layout.columns[EDGE_SOURCE] + 1, layout.columns[EDGE_TARGET] + 1);
  char separator[] = {'\'', (char)layout.separator, '\'', '\0'};
  const char *parted = layout.separator == ' ' ? "blanks" : layout.separator == '\t' ? "tabs" : separator;
  return edges_refuse(line, error, "'%s' has no %s in column %d, where %s part the columns; %s",
                      flow_quote(line.bytes, line.size_bytes).text, role_names[role], layout.columns[role] + 1, parted,
                      advice);
}

levada_status edges_settle_line(edge_line line, edge_layout layout, edge_values *out_values, levada_error *error) {
  while (line.size_bytes && line.bytes[line.size_bytes - 1] == '\r') line.size_bytes--;
  // Lines that are typed into a file of tabs often have spaces.
  if (layout.separator == '\t' && !memchr(line.bytes, '\t', line.size_bytes)) layout.separator = ' ';
  edge_field fields[EDGE_ROLES];
  *out_values = (edge_values){.kind = edge_split(line.bytes, 0, line.size_bytes, layout, fields), .weight = 1};
  if (out_values->kind == EDGE_NOTHING) return LEVADA_OK;
  if (out_values->kind == EDGE_LONE_CR) return edges_refuse_lone_cr(line, error);
  if (out_values->kind == EDGE_OPEN_QUOTE)
    return edges_refuse(line, error, "a quote is left open in '%s'; keep each edge on one line",
                        flow_quote(line.bytes, line.size_bytes).text);
  for (int role = 0; role <= (int)edge_words(layout); role++) {
    if (fields[role].begin == fields[role].end) return refuse_missing(line, layout, role, error);
    TRY(role == EDGE_WEIGHT ? settle_weight(line, fields[role], layout, &out_values->weight, error)
                            : settle_id(line, fields[role], layout, role, &out_values->ids[role], error));
  }
  return LEVADA_OK;
}
