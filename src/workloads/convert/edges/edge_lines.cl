// The lines of an edge list, and the chunks that hold them. Follows edge_numbers.cl.
#define EDGE_SOURCE 0
#define EDGE_TARGET 1
#define EDGE_WEIGHT 2
#define EDGE_ROLES 3
#define EDGE_NO_COLUMN (-1)

typedef struct edge_layout {
  int columns[EDGE_ROLES]; // From 0. Only the weight's may be EDGE_NO_COLUMN.
  levada_u16 separator;    // A space stands for any run of spaces and tabs.
  levada_u16 mark;         // The decimal one.
} edge_layout;

// Starts every chunk. From the reader, whole lines follow it. The transform puts edges in their place: the word
// source << 32 | target, and then the weight's bits if there are weights. A chunk with a line that it cannot settle, be
// that a fault or a rare number, passes as it is, and the writer reads it.
typedef struct edge_head {
  edge_layout layout;
  levada_u64 lines_skipped;      // By the reader, at the start of the file.
  levada_u32 lines, spare_lines; // Both 0 while it holds text. A spare line has more than the layout reads.
} edge_head;

typedef struct edge_constants {
  levada_u64 most_vertices;
  edge_power powers[EDGE_MOST_POWER - EDGE_LEAST_POWER + 1];
} edge_constants;

typedef struct edge_field {
  levada_u32 begin, end;
} edge_field;

typedef enum edge_kind {
  EDGE_NOTHING,
  EDGE_PLAIN,
  EDGE_SPARE,
  EDGE_OPEN_QUOTE,
  EDGE_LONE_CR,
  EDGE_UNSETTLED
} edge_kind;

LEVADA_FUNCTION bool edge_is_blank(levada_u32 byte) { return byte == ' ' || byte == '\t' || byte == '\r'; }
LEVADA_FUNCTION bool edge_is_remark(levada_u32 byte) { return byte == '#' || byte == '%'; }
LEVADA_FUNCTION levada_u32 edge_words(edge_layout layout) { return layout.columns[EDGE_WEIGHT] < 0 ? 1 : 2; }

// A spreadsheet may have put the comment in quotes. Its errors, such as #N/A and #DIV/0!, are no comments.
LEVADA_FUNCTION bool edge_is_comment(LEVADA_GLOBAL const levada_u8 *bytes, levada_u32 at, levada_u32 end) {
  while (at < end && (edge_is_blank(bytes[at]) || bytes[at] == '"')) at++;
  if (at == end || !edge_is_remark(bytes[at])) return false;
  if (bytes[at++] != '#') return true;
  const levada_u32 word = at;
  while (at < end && bytes[at] >= '/' && bytes[at] <= 'Z' && (bytes[at] <= '0' || bytes[at] >= 'A')) at++;
  if (at - word == 3 && bytes[word + 1] == '/') return false;
  return at - word < 3 || at == end || (bytes[at] != '!' && bytes[at] != '?');
}

LEVADA_FUNCTION bool edge_has_lone_cr(LEVADA_GLOBAL const levada_u8 *bytes, levada_u32 at, levada_u32 end) {
  bool seen = false;
  for (; at < end; at++) {
    if (seen && !edge_is_blank(bytes[at])) return true;
    seen = seen || bytes[at] == '\r';
  }
  return false;
}

// field = {blank} {'"' {any} '"'} {any} (separator | comment | end)
// Moves `*place` past it, which is beyond `end` after a line's last field. The field loses its blanks and quotes. With
// `remarks`, # or % starts a comment at its start or after a blank. False if a quote is left open.
LEVADA_FUNCTION bool edge_next_field(LEVADA_GLOBAL const levada_u8 *bytes, levada_u32 *place, levada_u32 end,
                                     levada_u32 separator, bool remarks, edge_field *out) {
  levada_u32 at = *place;
  while (at < end && edge_is_blank(bytes[at]) && (separator == ' ' || bytes[at] != separator)) at++;
  levada_u32 begin = at;
  const bool quoted = at < end && bytes[at] == '"';
  bool inside = false, remark = false;
  for (; at < end; at++) {
    const levada_u32 byte = bytes[at];
    if (quoted && byte == '"') inside = !inside;
    if (inside) continue;
    remark = remarks && edge_is_remark(byte) && (at == begin || edge_is_blank(bytes[at - 1]));
    if (remark || (separator == ' ' ? edge_is_blank(byte) : byte == separator)) break;
  }
  *place = (remark ? end : at) + 1;
  while (at > begin && edge_is_blank(bytes[at - 1])) at--;
  if (quoted && !inside && bytes[at - 1] == '"') {
    for (begin++, at--; begin < at && edge_is_blank(bytes[begin]);) begin++;
    while (at > begin && edge_is_blank(bytes[at - 1])) at--;
  }
  out->begin = begin;
  out->end = at;
  return !inside;
}

// Finds the field of each role in a line that is given without its LF. One that the line lacks is empty.
LEVADA_FUNCTION edge_kind edge_split(LEVADA_GLOBAL const levada_u8 *bytes, levada_u32 at, levada_u32 end,
                                     edge_layout layout, edge_field *out_fields) {
  int last = 0;
  for (int role = 0; role < EDGE_ROLES; role++) {
    out_fields[role].begin = out_fields[role].end = at;
    if (layout.columns[role] > last) last = layout.columns[role];
  }
  if (edge_has_lone_cr(bytes, at, end)) return EDGE_LONE_CR;
  if (edge_is_comment(bytes, at, end)) return EDGE_NOTHING;
  bool filled = false, spare = false;
  for (int column = 0; at < end; column++) {
    edge_field field;
    if (!edge_next_field(bytes, &at, end, layout.separator, column >= last, &field)) return EDGE_OPEN_QUOTE;
    if (field.begin == field.end) continue;
    bool used = false;
    for (int role = 0; role < EDGE_ROLES; role++) {
      if (layout.columns[role] != column) continue;
      out_fields[role] = field;
      used = true;
    }
    filled = true;
    spare = spare || !used;
  }
  return spare ? EDGE_SPARE : filled ? EDGE_PLAIN : EDGE_NOTHING;
}

LEVADA_FUNCTION bool edge_field_number(LEVADA_GLOBAL const levada_u8 *bytes, edge_field field, levada_u32 mark,
                                       edge_decimal *out) {
  return edge_read_decimal(bytes, field.begin, field.end, mark, out) == field.end && field.begin < field.end;
}

// Fills both words for EDGE_PLAIN and EDGE_SPARE. Otherwise it gives EDGE_NOTHING or EDGE_UNSETTLED.
LEVADA_FUNCTION edge_kind edge_parse_line(LEVADA_GLOBAL const levada_u8 *bytes, levada_u32 begin, levada_u32 end,
                                          edge_layout layout, LEVADA_GLOBAL const edge_constants *constants,
                                          levada_u64 *out_ids, levada_u64 *out_weight) {
  edge_field fields[EDGE_ROLES];
  const edge_kind kind = edge_split(bytes, begin, end, layout, fields);
  if (kind == EDGE_NOTHING) return kind;
  if (kind != EDGE_PLAIN && kind != EDGE_SPARE) return EDGE_UNSETTLED;
  *out_ids = *out_weight = 0;
  for (levada_u32 role = 0; role <= edge_words(layout); role++) {
    edge_decimal number;
    levada_u64 id;
    if (!edge_field_number(bytes, fields[role], layout.mark, &number)) return EDGE_UNSETTLED;
    if (role == EDGE_WEIGHT) return edge_to_double(number, constants->powers, out_weight) ? kind : EDGE_UNSETTLED;
    if (!edge_to_id(number, &id) || id >= constants->most_vertices) return EDGE_UNSETTLED;
    *out_ids = *out_ids << 32 | id;
  }
  return kind;
}
