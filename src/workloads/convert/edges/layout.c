// What the start of an edge list shows: titles, a header, the separator, the columns and the decimal mark.
#include "engine/base/error.h"
#include "engine/base/sizes.h"
#include "workloads/convert/edges/edges.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_TITLES = 20, LONGEST_NAME = 63, MOST_COLUMNS = EDGES_LONGEST_LINE };

// In the order in which they are tried.
static const char separators[] = ";\t,| ";

// For each role, best first. A name may go on with one of `name_endings`.
static const char *const usual_names[EDGE_ROLES][8] = {
    {"source", "src", "from", "origin", "u", "node1", "id1"},
    {"target", "dst", "to", "destination", "dest", "v", "node2", "id2"},
    {"weight", "w", "value", "cost", "distance", "count"}};
static const char *const name_endings[] = {"", "s", "id", "node", "nodeid", "vertex"};

typedef struct column_name {
  char text[LONGEST_NAME + 1];
} column_name;

// The reader's settings.
typedef struct wishes {
  int roles;               // How many `columns` gives; 0 for auto.
  int columns[EDGE_ROLES]; // EDGE_NO_COLUMN where it gives a name.
  column_name names[EDGE_ROLES];
  bool named;
  uint8_t mark; // 0 for auto.
  int64_t skip_lines;
} wishes;

// Names are compared in lower case, and without blanks or punctuation.
static column_name name_of(const uint8_t *bytes, size_t size_bytes) {
  column_name name = {0};
  for (size_t i = 0, length = 0; i < size_bytes && length < LONGEST_NAME; i++) {
    bool letter = (unsigned)(bytes[i] | 32) - 'a' < 26;
    if (letter || edge_digit(bytes[i]) < 10 || bytes[i] >= 128) name.text[length++] = (char)(bytes[i] | 32 * letter);
  }
  return name;
}

// columns = column "," column ["," column], each a number from 1 or a name, and all different
static bool read_columns(const char *list, wishes *out) {
  for (; out->roles < EDGE_ROLES; list++) {
    size_t size = strcspn(list, ",");
    int role = out->roles++;
    out->names[role] = name_of((const uint8_t *)list, size);
    if (!*out->names[role].text) return false;
    bool numbered = strspn(list, " +-0123456789") == size;
    long number = numbered ? strtol(list, NULL, 10) : 0;
    if (numbered && (number < 1 || number > MOST_COLUMNS)) return false;
    out->columns[role] = (int)number - 1;
    out->named |= !numbered;
    for (int other = 0; other < role; other++)
      if (numbered ? out->columns[other] == out->columns[role] : !strcmp(out->names[other].text, out->names[role].text))
        return false;
    list += size;
    if (!*list) return out->roles >= 2;
  }
  return false;
}

static const wishes no_wishes = {.columns = {0, 1, EDGE_NO_COLUMN}};

static levada_status read_wishes(const levada_settings *settings, wishes *out, levada_error *error) {
  *out = no_wishes;
  const char *columns = levada_settings_get(settings, "columns"), *decimal = levada_settings_get(settings, "decimal");
  if (strcmp(columns, "auto") != 0 && !read_columns(columns, out))
    return levada_fail(error, LEVADA_INVALID,
                       "columns is '%s'; give auto, or the source, the target and perhaps the weight, as different "
                       "numbers from 1 or names in the header, such as 1,2 or from,to,km",
                       columns);
  out->mark = !strcmp(decimal, "point") ? '.' : !strcmp(decimal, "comma") ? ',' : 0;
  if (!out->mark && strcmp(decimal, "auto") != 0)
    return levada_fail(error, LEVADA_INVALID, "decimal is '%s'; give auto, point or comma", decimal);
  return levada_settings_integer(settings, "skip_lines", 0, INT32_MAX, &out->skip_lines, error);
}

levada_status edges_check_layout(const levada_settings *settings, levada_error *error) {
  wishes wished;
  return read_wishes(settings, &wished, error);
}

// The line that `bytes` start with.
static edge_line line_at(const uint8_t *bytes, size_t size_bytes) {
  const uint8_t *end = memchr(bytes, '\n', size_bytes);
  return (edge_line){.bytes = bytes, .size_bytes = (uint32_t)(end ? (size_t)(end - bytes) : size_bytes)};
}

static bool holds_nothing(edge_line line) {
  uint32_t at = 0;
  while (at < line.size_bytes && line.bytes[at] && strchr(";\t,| \r\"", line.bytes[at])) at++;
  return at == line.size_bytes || edge_is_comment(line.bytes, 0, line.size_bytes);
}

static bool is_matrix_market(edge_line line) {
  return line.size_bytes && *line.bytes == '%' &&
         !strncmp(name_of(line.bytes, line.size_bytes).text, "matrixmarket", strlen("matrixmarket"));
}

// Counts the columns up to the last that is filled, or with `all`, the empty ones after it too.
static int count_columns(edge_line line, uint32_t separator, bool all) {
  int count = 0, column = 0;
  for (uint32_t at = 0; at <= line.size_bytes; column++) {
    edge_field field;
    edge_next_field(line.bytes, &at, line.size_bytes, separator, true, &field);
    if (field.begin < field.end || (all && separator != ' ')) count = column + 1;
  }
  return count;
}

static int find_column(edge_line line, uint32_t separator, const char *name, size_t endings) {
  int column = 0;
  for (uint32_t at = 0; at < line.size_bytes; column++) {
    edge_field field;
    edge_next_field(line.bytes, &at, line.size_bytes, separator, false, &field);
    column_name found = name_of(line.bytes + field.begin, field.end - field.begin);
    if (strncmp(found.text, name, strlen(name)) != 0) continue;
    for (size_t e = 0; e < endings; e++)
      if (!strcmp(found.text + strlen(name), name_endings[e])) return column;
  }
  return EDGE_NO_COLUMN;
}

static int find_role(edge_line line, uint32_t separator, const wishes *wished, int role) {
  if (wished->named) {
    if (role >= wished->roles || wished->columns[role] != EDGE_NO_COLUMN) return wished->columns[role];
    return find_column(line, separator, wished->names[role].text, 1);
  }
  int column = EDGE_NO_COLUMN;
  for (size_t n = 0; n < COUNT_OF(usual_names[role]) && usual_names[role][n] && column == EDGE_NO_COLUMN; n++)
    column = find_column(line, separator, usual_names[role][n], COUNT_OF(name_endings));
  return column;
}

// Whether the line names the columns. If so it fills `layout`, but for the mark.
static bool read_header(edge_line line, const wishes *wished, edge_layout *layout) {
  for (const char *separator = separators; *separator; separator++) {
    edge_layout tried = {.separator = (uint8_t)*separator};
    int *found = tried.columns;
    for (int role = 0; role < EDGE_ROLES; role++) found[role] = find_role(line, tried.separator, wished, role);
    if (found[EDGE_SOURCE] < 0 || found[EDGE_TARGET] < 0 || found[EDGE_SOURCE] == found[EDGE_TARGET]) continue;
    if (found[EDGE_WEIGHT] == found[EDGE_SOURCE] || found[EDGE_WEIGHT] == found[EDGE_TARGET]) continue;
    if (wished->named && wished->roles == EDGE_ROLES && found[EDGE_WEIGHT] < 0) continue;
    if (wished->roles && !wished->named) memcpy(found, wished->columns, sizeof tried.columns);
    *layout = tried;
    return true;
  }
  return false;
}

static bool is_numeric(edge_line line, edge_field field) {
  double value;
  return edges_read_weight(line.bytes, field, '.', &value) || edges_read_weight(line.bytes, field, ',', &value);
}

static bool lacks_first_name(edge_line line) {
  uint32_t start = line.size_bytes > 2 && !memcmp(line.bytes, "\"\"", 2) ? 2 : 0;
  uint8_t byte = line.bytes[start];
  return byte && byte != ' ' && strchr(separators, byte);
}

enum { NO_ID, TARGET_ID, SOURCE_ID, BOTH_IDS };

// Which ids look like numbers. A target alone marks a faulty edge, unless the line reads like a title or a header.
static int find_ids(edge_line line, edge_layout layout) {
  edge_field fields[EDGE_ROLES];
  edge_split(line.bytes, 0, line.size_bytes, layout, fields);
  bool target = is_numeric(line, fields[EDGE_TARGET]);
  if (is_numeric(line, fields[EDGE_SOURCE])) return target ? BOTH_IDS : SOURCE_ID;
  int most_columns = lacks_first_name(line) ? 2 : layout.separator == ' ' ? EDGE_ROLES : MOST_COLUMNS;
  return target && count_columns(line, layout.separator, false) <= most_columns ? TARGET_ID : NO_ID;
}

// Sets the separator that suits a line of data best, and prefers the one that is set. False if it is no such line.
static bool choose_separator(edge_line line, edge_layout *layout) {
  int best = layout->separator ? find_ids(line, *layout) : NO_ID;
  edge_layout tried = *layout;
  for (const char *separator = separators; *separator; separator++) {
    tried.separator = (uint8_t)*separator;
    int ids = find_ids(line, tried);
    if (ids > best || (ids == SOURCE_ID && ids == best && !memchr(line.bytes, layout->separator, line.size_bytes))) {
      best = ids;
      *layout = tried;
    }
  }
  return best != NO_ID;
}

// Whether a number could be a whole one with a comma before its thousands, as 1,234 could.
static bool may_part_thousands(const uint8_t *bytes, edge_field field) {
  field.begin += bytes[field.begin] == '-' || bytes[field.begin] == '+';
  uint32_t size = field.end - field.begin;
  return size >= 5 && size <= 7 && bytes[field.end - 4] == ',' && bytes[field.begin] != '0';
}

// Looks at the weights' column in the first lines of data. Gives whether a number is there, and sets the mark.
static bool survey_weights(const uint8_t *bytes, size_t size_bytes, edge_layout *layout) {
  bool numeric = false;
  for (size_t at = 0; at < size_bytes;) {
    edge_line line = line_at(bytes + at, size_bytes - at);
    at += line.size_bytes + 1;
    if (at > EDGES_LONGEST_LINE) break; // The line may go on.
    edge_field fields[EDGE_ROLES];
    edge_split(line.bytes, 0, line.size_bytes, *layout, fields);
    edge_field field = fields[EDGE_WEIGHT];
    if (!is_numeric(line, field)) continue;
    numeric = true;
    if (memchr(line.bytes + field.begin, '.', field.end - field.begin)) break;
    if (memchr(line.bytes + field.begin, ',', field.end - field.begin) && !may_part_thousands(line.bytes, field)) {
      layout->mark = ',';
      break;
    }
  }
  return numeric;
}

typedef struct preamble {
  wishes wished;
  edge_layout layout;
  int header_columns; // 0 while no line has named the columns.
  uint32_t header_separator;
  uint64_t titles, first_title, unnamed_start;
  excerpt title;
  const uint8_t *rest; // The first line of data and some that follow; null if there is none.
  size_t rest_bytes;
  edge_line line; // The latest.
} preamble;

static levada_status refuse_titles(const preamble *self, const levada_settings *settings, levada_error *error) {
  edge_line line = {.source = self->line.source, .number = self->first_title};
  if (self->wished.named)
    return edges_refuse(line, error, "neither '%s' nor a line soon after it names the columns %s; check the setting",
                        self->title.text, levada_settings_get(settings, "columns"));
  return edges_refuse(
      line, error,
      "'%s' is no edge, and none follows soon; an edge is two whole numbers, so give each vertex one, or "
      "find them with the settings columns and skip_lines",
      self->title.text);
}

// Takes note of the latest line. Sets `*out_data` if it is the first of the data.
static levada_status read_early_line(preamble *self, bool *out_data, levada_error *error) {
  edge_line line = self->line;
  if (is_matrix_market(line))
    return edges_refuse(line, error,
                        "this is a Matrix Market file, whose sizes, numbering from 1 and symmetry would be lost if it "
                        "were read as an edge list; read it with scipy.io.mmread");
  if (edge_has_lone_cr(line.bytes, 0, line.size_bytes)) return edges_refuse_lone_cr(line, error);
  if (holds_nothing(line)) return LEVADA_OK;
  bool numeric = (self->header_columns || !self->wished.named) && choose_separator(line, &self->layout);
  if (!numeric && read_header(line, &self->wished, &self->layout)) {
    self->header_columns = count_columns(line, self->layout.separator, true);
    self->header_separator = self->layout.separator;
  } else if (numeric || self->header_columns) {
    *out_data = true;
  } else {
    if (!self->titles++) {
      self->first_title = line.number;
      self->title = flow_quote(line.bytes, line.size_bytes - (line.bytes[line.size_bytes - 1] == '\r'));
    }
    self->unnamed_start = lacks_first_name(line) ? line.number : 0;
  }
  return LEVADA_OK;
}

static levada_status pass_preamble(preamble *self, input *in, levada_error *error) {
  while (self->titles <= MOST_TITLES) {
    const uint8_t *bytes;
    size_t size_bytes;
    TRY(input_peek(in, EDGES_LONGEST_LINE, &bytes, &size_bytes, error));
    edge_line line = line_at(bytes, size_bytes);
    line.source = input_name(in);
    line.number = self->line.number + 1;
    self->line = line;
    if (size_bytes == 0) break;
    bool data = false;
    if (line.number > (uint64_t)self->wished.skip_lines) TRY(read_early_line(self, &data, error));
    if (line.size_bytes == EDGES_LONGEST_LINE)
      return edges_refuse(line, error, "'%s' goes on for over %d bytes; an edge list has one edge a line",
                          flow_quote(bytes, size_bytes).text, EDGES_LONGEST_LINE - 1);
    if (data) {
      self->rest = bytes;
      self->rest_bytes = size_bytes;
      break;
    }
    TRY(input_skip(in, size_min(line.size_bytes + 1, size_bytes), "a line", error));
  }
  return LEVADA_OK;
}

// The first whole line of the data at hand that has more than `count` filled fields. Its bytes are null if none has.
static edge_line find_fuller_line(const preamble *self, int count) {
  edge_line line = self->line;
  for (size_t at = 0; at < self->rest_bytes; line.number++) {
    edge_line next = line_at(self->rest + at, self->rest_bytes - at);
    at += next.size_bytes + 1;
    if (at > EDGES_LONGEST_LINE) break; // The line may go on.
    line.bytes = next.bytes;
    line.size_bytes = next.size_bytes;
    if (!holds_nothing(line) && count_columns(line, self->layout.separator, false) > count) return line;
  }
  return (edge_line){0};
}

// A tab too many in the first edge is an empty cell, and no padding, if the header or a later line fills every cell.
static void keep_empty_cells(preamble *self) {
  int cells = count_columns(self->line, '\t', true), filled = count_columns(self->line, ' ', false);
  if (self->layout.separator != ' ' || cells <= filled) return;
  edge_line fuller = find_fuller_line(self, filled);
  bool by_header = self->header_separator == '\t' && self->header_columns == cells;
  if (by_header ||
      (fuller.bytes && count_columns(fuller, '\t', true) == cells && count_columns(fuller, ' ', false) == cells))
    self->layout.separator = '\t';
}

// Refuses a list whose first edge seems to have lost its weight.
static levada_status check_late_weights(const preamble *self, levada_error *error) {
  if (self->wished.roles || self->header_columns || edge_words(self->layout) == 2) return LEVADA_OK;
  edge_line line = find_fuller_line(self, 2);
  if (!line.bytes || count_columns(line, self->layout.separator, false) != EDGE_ROLES) return LEVADA_OK;
  edge_layout weighted = self->layout;
  edge_field fields[EDGE_ROLES];
  weighted.columns[EDGE_WEIGHT] = 2;
  edge_split(line.bytes, 0, line.size_bytes, weighted, fields);
  for (int role = 0; role < EDGE_ROLES; role++)
    if (!is_numeric(line, fields[role])) return LEVADA_OK;
  return edges_refuse(self->line, error,
                      "'%s' has no weight, and line %" PRIu64
                      " has one; give every edge one, or set columns=1,2 to read no weights",
                      flow_quote(self->line.bytes, self->line.size_bytes).text, line.number);
}

// Refuses the tables whose columns are likely to be other than they seem.
static levada_status check_columns(const preamble *self, levada_error *error) {
  if (self->wished.roles && !self->wished.named) return LEVADA_OK;
  edge_line line = self->line;
  int count = count_columns(line, self->layout.separator, false);
  if (self->header_columns && count > self->header_columns)
    return edges_refuse(line, error,
                        "'%s' has %d columns, and the header has %d; give their numbers, as in columns=1,2,3",
                        flow_quote(line.bytes, line.size_bytes).text, count, self->header_columns);
  line.number = self->unnamed_start;
  if (!self->header_columns && self->unnamed_start && count > 2)
    return edges_refuse(line, error,
                        "the first column has no name, and may only number the rows; set skip_lines=%" PRIu64
                        " and the columns to read, as in columns=2,3",
                        line.number);
  return LEVADA_OK;
}

static void choose_weights(preamble *self) {
  edge_layout tried = self->layout;
  tried.mark = '.';
  bool guess = !self->wished.roles && !self->header_columns && count_columns(self->line, tried.separator, true) > 2;
  if (guess) tried.columns[EDGE_WEIGHT] = 2;
  if (edge_words(tried) == 2 && !survey_weights(self->rest, self->rest_bytes, &tried) && guess)
    tried.columns[EDGE_WEIGHT] = EDGE_NO_COLUMN;
  if (self->wished.mark) tried.mark = self->wished.mark;
  self->layout = tried;
}

static void warn_of_titles(const preamble *self, levada_actor *actor) {
  char more[48] = "";
  if (self->titles > 1) snprintf(more, sizeof more, " with %" PRIu64 " more", self->titles - 1);
  flow_warn(actor, "line %" PRIu64 ", '%s', was left out%s as a title or header; edges go from column %d to column %d",
            self->first_title, self->title.text, more, self->layout.columns[EDGE_SOURCE] + 1,
            self->layout.columns[EDGE_TARGET] + 1);
}

levada_status edges_find_layout(reading *self, edge_head *out_head, levada_error *error) {
  preamble start = {0};
  TRY(read_wishes(self->settings, &start.wished, error));
  memcpy(start.layout.columns, start.wished.columns, sizeof start.layout.columns);
  TRY(pass_preamble(&start, self->input, error));
  if (!start.rest && start.titles && !start.header_columns) return refuse_titles(&start, self->settings, error);
  if (start.rest) {
    keep_empty_cells(&start);
    TRY(check_columns(&start, error));
    choose_weights(&start);
    TRY(check_late_weights(&start, error));
  }
  if (start.titles) warn_of_titles(&start, self->actor);
  *out_head = (edge_head){.layout = start.layout, .lines_skipped = start.line.number - 1};
  return LEVADA_OK;
}

// Only blanks part the columns of what is surely an edge list, unless a header names them. A Matrix Market file counts,
// so that the reader can explain it.
bool edges_recognise(const uint8_t *start, size_t size_bytes) {
  const edge_layout layout = {{0, 1, EDGE_NO_COLUMN}, ' ', '.'};
  size_t edges = 0;
  for (size_t at = 0; at < size_bytes;) {
    edge_line line = line_at(start + at, size_bytes - at);
    at += line.size_bytes + 1;
    if (is_matrix_market(line)) return true;
    if (holds_nothing(line) || (edges && at > size_bytes)) continue;
    edge_layout named;
    if (!edges && read_header(line, &no_wishes, &named))
      return count_columns(line, named.separator, false) <= EDGE_ROLES;
    edge_values values;
    line.source = "";
    if (count_columns(line, ' ', false) > EDGE_ROLES || edges_settle_line(line, layout, &values, NULL) != LEVADA_OK)
      return false;
    edges++;
  }
  return edges > 0;
}
