#include "workloads/science/arrays/csv_cells.h"

#include "engine/base/error.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SEPARATORS ";\t|, "
#define DIGITS "0123456789"
#define NO_BREAK_SPACE "\xC2\xA0"

enum { LINES_SAMPLED = 1000 };

static bool is_line_end(char letter) { return letter == '\n' || letter == '\r'; }
static bool is_blank(char letter, char separator) { return letter == ' ' || (letter == '\t' && separator != '\t'); }

// A spreadsheet's errors, such as #N/A and #DIV/0!, and the #### of a narrow column that other cells follow.
static bool is_sheet_error(const char *at) {
  static const char *const errors[] = {"#N/A", "#NV", "#NA"};
  if (*at != '#') return false;
  size_t length = strcspn(at, SEPARATORS "\"\r\n");
  for (size_t i = 0; i < COUNT_OF(errors); i++)
    if (length == strlen(errors[i]) && memcmp(at, errors[i], length) == 0) return true;
  if (strspn(at, "#") == length) return length > 2 && at[length] != ' ' && !is_line_end(at[length]);
  return strspn(at + 1, "ABCDEFGHIJKLMNOPQRSTUVWXYZ/0") + 2 == length && strchr("!?", at[length - 1]);
}

static bool starts_comment(const char *at) {
  return (*at == '#' && !is_sheet_error(at)) || *at == '%' || (*at == '/' && at[1] == '/');
}

// The full-width and Arabic digits count too.
static bool starts_with_digit(const char *at) {
  if (strncmp(at, "\xEF\xBC", 2) == 0) return (unsigned char)(at[2] - 0x90) < 10;
  return (unsigned char)(*at == '\xD9' ? at[1] - 0xA0 : *at - '0') < 10;
}

bool csv_resembles_number(csv_cell cell) {
  static const char *const missing[] = {"nan", "inf", "infinity", "na", "n/a", "<na>", "null", "none", "?", ""};
  static const char *const leads[] = {
      "+",       "-", ".", ",", "$", "(", "<", ">", "~", "'", "=", "\xE2\x88\x92", "\xE2\x80\x93", "\xE2\x82\xAC",
      "\xC2\xA3"};
  if (cell.start == cell.end) return false;
  const char *at = cell.start + (*cell.start == '-' || *cell.start == '+');
  size_t length = (size_t)(cell.end - at);
  // Na is also an element, and a fair name for a column.
  if (length == 2 && memcmp(at, "Na", 2) == 0) return false;
  for (size_t i = 0; i < COUNT_OF(missing); i++)
    if (length == strlen(missing[i]) && strncasecmp(at, missing[i], length) == 0) return true;
  for (size_t i = 0; i < COUNT_OF(leads) && at < cell.end;) {
    size_t size = strlen(leads[i]);
    bool found = strncmp(at, leads[i], size) == 0;
    at += found ? size : 0;
    i = found ? 0 : i + 1;
  }
  return (at < cell.end && starts_with_digit(at)) || is_sheet_error(cell.start);
}

// The place in SEPARATORS of the one that a line has, or of the null byte after them.
static size_t line_separator(const char *at, const char *end) {
  bool seen[sizeof SEPARATORS] = {[sizeof SEPARATORS - 1] = true}, quoted = false, tab = false, gap = false;
  char last = 0; // That is not a blank.
  for (; at < end; at++) {
    if (!quoted && is_blank(*at, 0)) {
      gap = true;
      tab |= *at == '\t';
      continue;
    }
    const char *found = quoted ? NULL : strchr(SEPARATORS, *at);
    if (found) seen[found - SEPARATORS] = true;
    if (gap && !found && last && !strchr(SEPARATORS, last)) seen[tab ? 1 : 4] = true;
    quoted ^= *at == '"';
    last = *at;
    gap = tab = false;
  }
  seen[3] &= !seen[4]; // Between blanks, commas are decimal.
  size_t place = 0;
  while (!seen[place]) place++;
  return place;
}

char csv_find_separator(const char *words) {
  size_t votes[2][sizeof SEPARATORS] = {0}, lines[2] = {0}; // Lines with only numbers, and the others with a digit.
  for (const char *at = words; *at && lines[0] < LINES_SAMPLED; at += strcspn(at, "\r\n") + 1) {
    size_t length = strcspn(at, "#\r\n");
    if (starts_comment(at + strspn(at, " \t")) || strcspn(at, DIGITS "\r\n") >= length) continue;
    size_t kind = strspn(at, DIGITS SEPARATORS "\".+-eEdD\xE2\x88\x92" NO_BREAK_SPACE) < length;
    lines[kind]++;
    votes[kind][line_separator(at, at + length)]++;
  }
  const size_t *counted = votes[lines[0] <= lines[1] / 8];
  size_t best = 0;
  for (size_t i = 1; i < strlen(SEPARATORS); i++)
    if (counted[i] > counted[best]) best = i;
  return (char)(counted[best] ? SEPARATORS[best] : '\n');
}

static csv_cell trim(const char *start, const char *end) {
  for (size_t cut = 1; cut && start < end; start += cut)
    cut = is_blank(*start, 0) ? 1 : end - start >= 2 && memcmp(start, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
  for (size_t cut = 1; cut && start < end; end -= cut)
    cut = is_blank(end[-1], 0) ? 1 : end - start >= 2 && memcmp(end - 2, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
  return (csv_cell){start, end};
}

static const char *skip_blanks(const char *at, char separator) {
  while (is_blank(*at, separator)) at++;
  return at;
}

static const char *find_cell_end(const char *at, char separator) {
  for (const char *start = at;; at++) {
    if ((unsigned char)*at > ',' && *at != separator) continue;
    if (*at == separator || is_line_end(*at) || (separator == ' ' && *at == '\t')) return at;
    if (*at == '#' && at > start && is_blank(at[-1], 0)) return at;
  }
}

// cell = '"' {any but '"' | '""'} '"' | {any but a separator or a line end}
static levada_status scan_cell(csv_scanner *self, const csv_row *row, csv_cell *out_cell, levada_error *error) {
  const char *start = self->at, *close = start + 1;
  if (*start != '"') {
    *out_cell = trim(start, self->at = find_cell_end(start, self->separator));
    return LEVADA_OK;
  }
  size_t lines = 0;
  for (; *close && (*close != '"' || close[1] == '"'); close += *close == '"' ? 2 : 1)
    lines += *close == '\n' || (*close == '\r' && close[1] != '\n');
  const char *end = *close ? find_cell_end(close + 1, self->separator) : NULL;
  bool whole = end && trim(close + 1, end).start == end;
  if (!end || (lines && !whole))
    return levada_fail(error, LEVADA_INVALID, "%s, line %zu, column %zu: a quote is not closed", self->name, row->line,
                       row->count + 1);
  *out_cell = whole ? trim(start + 1, close) : trim(start, end);
  self->lines_done += lines;
  self->at = end;
  return LEVADA_OK;
}

static bool add_cell(csv_row *row, csv_cell cell) {
  if (row->count == row->capacity) {
    csv_cell *cells = reallocarray(row->cells, 2 * row->capacity + 16, sizeof *cells);
    if (!cells) return false;
    row->cells = cells;
    row->capacity = 2 * row->capacity + 16;
  }
  if (cell.start < cell.end && !row->end) row->first = row->count;
  row->cells[row->count++] = cell;
  if (cell.start < cell.end) row->end = row->count;
  return true;
}

// row = comment | cell {separator cell} [blank "#" any]
levada_status csv_scan(csv_scanner *self, csv_row *row, levada_error *error) {
  char separator = self->separator;
  *row = (csv_row){self->lines_done + 1, row->cells, .capacity = row->capacity};
  self->at = skip_blanks(self->at, separator);
  bool quoted = *self->at == '"';
  for (bool more = !starts_comment(self->at); more;) {
    csv_cell cell = {0};
    TRY(scan_cell(self, row, &cell, error));
    if (!add_cell(row, cell)) return fail_memory(error, self->name);
    more = !is_line_end(*self->at) && (*self->at != '#' || is_sheet_error(self->at));
    if (!more) break;
    self->at = skip_blanks(self->at + (*self->at != '#'), separator);
    more = *self->at != '#' || !is_blank(self->at[-1], separator) || is_sheet_error(self->at);
  }
  row->lone_quotes = quoted && row->count == 1 && !row->end;
  while (!is_line_end(*self->at)) self->at++;
  self->at += *self->at == '\r' && self->at[1] == '\n' ? 2 : 1;
  self->lines_done++;
  return LEVADA_OK;
}
