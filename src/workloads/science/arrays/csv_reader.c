// Reads a table of numbers. Lines above it are passed over only if none of them can be a damaged row of it.
#include "workloads/flow/actors.h"
#include "workloads/science/arrays/csv_cells.h"
#include "workloads/science/arrays/decimal.h"
#include "workloads/science/arrays/format.h"

#include <math.h>

enum { FIRST_READ_BYTES = 1 << 16, END_OF_FILE_MARK = 0x1A };

// Where something was first seen. Its line is 0 until then.
typedef struct sighting {
  size_t line, column;
  csv_cell cell;
} sighting;

typedef struct csv_reader {
  char *text;
  csv_scanner scanner;
  csv_row row;
  size_t top_line, first, end; // Of the first row of numbers, and the range of cells that every row must fill.
  size_t lone_name_line;       // That of a header of one cell.
  double *values;
  size_t count, capacity;
  sighting point, comma;
  bool comma_is_decimal; // One was seen that cannot part thousands.
  bool unlike_halves;    // A row was seen that cannot be one number with a decimal comma.
  size_t padded_line;    // That of a row such as 1,05.
} csv_reader;

static levada_status refuse_binary(const array_reader *reader, const char *start, levada_error *error) {
  const char *advice = strncmp(start, "PK\3\4", 4) == 0
                           ? "it is a zip file, as .npz and .xlsx are: save one array or sheet"
                           : "expected .npy, PNG, JPEG, TIFF, WAV or a table as text";
  return levada_fail(error, LEVADA_INVALID, "%s starts with \"%s\", and is of no format that is read: %s", reader->name,
                     flow_quote(start, strnlen(start, 8)).text, advice);
}

static levada_status load_text(array_reader *reader, csv_reader *self, levada_error *error) {
  TRY(input_begin_text(reader->input, error));
  size_t length = 0;
  for (size_t wanted = FIRST_READ_BYTES, size = 0;; wanted = length) {
    TRY(array_check_room(reader->name, &(levada_shape){LEVADA_U8, 1, {length + wanted}}, error));
    char *longer = realloc(self->text, length + wanted + 2);
    if (!longer) return fail_memory(error, reader->name);
    self->text = longer;
    TRY(input_read(reader->input, longer + length, wanted, &size, error));
    longer[length + size] = 0;
    size_t plain = length + strlen(longer + length);
    length += size;
    if (plain < length && (plain < FIRST_READ_BYTES / 64 || !memchr(longer, '\n', plain)))
      return refuse_binary(reader, longer, error);
    if (plain < length)
      return levada_fail(error, LEVADA_INVALID, "%s is damaged, or is not text: byte %zu is 0", reader->name, plain);
    if (size < wanted) break;
  }
  length -= length && self->text[length - 1] == END_OF_FILE_MARK;
  memcpy(self->text + length, "\n", 2);
  return LEVADA_OK;
}

static levada_status refuse_at(const csv_reader *self, sighting place, const char *cause, levada_error *error) {
  size_t length = (size_t)(place.cell.end - place.cell.start);
  if (!length)
    return levada_fail(error, LEVADA_INVALID, "%s, line %zu, column %zu: the cell is empty: %s", self->scanner.name,
                       place.line, place.column + 1, cause);
  return levada_fail(error, LEVADA_INVALID, "%s, line %zu, column %zu: found \"%s\": %s", self->scanner.name,
                     place.line, place.column + 1, flow_quote(place.cell.start, length).text, cause);
}

static sighting sight(const csv_row *row, size_t column) { return (sighting){row->line, column, row->cells[column]}; }

// The first cell that is filled and is no number, or the end of those that are filled.
static size_t first_word(const csv_row *row) {
  size_t column = row->first;
  for (const char *mark = NULL; column < row->end; column++) {
    csv_cell cell = row->cells[column];
    if (cell.start < cell.end && !decimal_parse(cell.start, cell.end, &(double){0}, &mark)) break;
  }
  return column;
}

// A dash stands for a missing number, but among words alone it stands for no unit.
static size_t count_numbers(const csv_row *row) {
  size_t count = 0, dashes = 0;
  for (const csv_cell *cell = row->cells + row->first; cell < row->cells + row->end; cell++) {
    count += csv_resembles_number(*cell);
    dashes += cell->end - cell->start == 1 && *cell->start == '-';
  }
  return count == dashes && count < row->end - row->first ? 0 : count;
}

// Whether one of a cell's words is a number, as in "about 0.5". A whole one counts only with `whole`.
static bool mentions_number(csv_cell cell, bool whole) {
  for (const char *at = cell.start, *end = NULL, *mark = NULL; at < cell.end; at = end + 1) {
    end = memchr(at, ' ', (size_t)(cell.end - at));
    if (!end) end = cell.end;
    if (decimal_parse(at, end, &(double){0}, &mark) && (whole || (mark && mark + 1 < end))) return true;
  }
  return false;
}

// Finds the first row with only numbers.
static levada_status find_table(csv_reader *self, levada_error *error) {
  csv_scanner scanner = self->scanner;
  sighting word = {0}, mixed = {0};
  for (csv_row *row = &self->row; *scanner.at;) {
    TRY(csv_scan(&scanner, row, error));
    if (!row->end) continue;
    size_t column = first_word(row);
    if (column == row->end) {
      self->top_line = row->line, self->first = row->first, self->end = row->end;
      return LEVADA_OK;
    }
    if (!word.line) word = sight(row, column);
    if (!mixed.line && count_numbers(row)) mixed = sight(row, column);
  }
  if (mixed.line) return refuse_at(self, mixed, "expected a number, in every column", error);
  if (word.line) return refuse_at(self, word, "expected a table of numbers, and no row of them follows", error);
  return levada_fail(error, LEVADA_INVALID, "%s holds no numbers", scanner.name);
}

// What the lines above the table have shown.
typedef struct heading {
  sighting doubt;    // A word in what may be a row of numbers.
  bool data_like;    // Such a row even starts with a number.
  sighting nameless; // An empty name before all the others.
  size_t unfilled;   // 1 + a named column that the first row leaves empty.
} heading;

static void weigh_line(csv_reader *self, const csv_row *row, heading *seen) {
  size_t numbers = count_numbers(row), width = self->end - self->first, cells = row->end - row->first;
  bool starts_so = numbers && csv_resembles_number(row->cells[row->first]);
  // A lone column has no other cell to give a damaged row away. "Sensor 3" may be its name, if none comes just before.
  if (width == 1 && cells == 1 && !numbers)
    numbers = mentions_number(row->cells[row->first], self->lone_name_line && self->lone_name_line + 1 == row->line);
  if (numbers && (starts_so || cells == width || numbers >= width)) {
    if (!seen->doubt.line) seen->doubt = sight(row, first_word(row));
    seen->data_like |= starts_so && cells == width;
  }
  // Notes such as "Rate,100" are safe to pass over when a full header stands between them and the table.
  if (!numbers && cells == width && !seen->data_like) seen->doubt.line = 0;
  self->lone_name_line = cells == 1 ? row->line : 0;
  bool aligned = !numbers && self->scanner.separator != ' ';
  seen->nameless = aligned && row->first == 1 && !self->first && row->end == self->end ? sight(row, 0) : (sighting){0};
  seen->unfilled = !aligned || cells < 2      ? 0
                   : row->first < self->first ? row->first + 1
                   : row->end > self->end     ? self->end + 1
                                              : 0;
}

// Leaves the table's first row in `self->row`.
static levada_status pass_heading(csv_reader *self, levada_error *error) {
  heading seen = {0};
  csv_row *row = &self->row;
  for (;;) {
    TRY(csv_scan(&self->scanner, row, error));
    if (row->line == self->top_line) break;
    if (row->lone_quotes && self->end == 1 && !seen.doubt.line) seen.doubt = sight(row, 0);
    if (row->end) weigh_line(self, row, &seen);
  }
  if (seen.doubt.line)
    return refuse_at(self, seen.doubt, "expected a number; if the line is a title or header, start it with #", error);
  if (seen.nameless.line)
    return refuse_at(
        self, seen.nameless,
        "a column with no name is likely to number the rows: leave it out (index=False in pandas), or name it", error);
  if (seen.unfilled && seen.unfilled <= row->count)
    return refuse_at(self, sight(row, seen.unfilled - 1), "expected a number", error);
  return LEVADA_OK;
}

static void note_mark(csv_reader *self, size_t column, const char *mark) {
  sighting *first = *mark == '.' ? &self->point : &self->comma;
  if (!first->line) *first = sight(&self->row, column);
  if (*mark == '.' || self->comma_is_decimal) return;
  csv_cell cell = self->row.cells[column];
  const char *lead = cell.start + strcspn(cell.start, "0123456789,");
  self->comma_is_decimal = cell.end - mark != 4 || lead == mark || mark - lead > 3 || *lead == '0';
}

// "1,5" may be two whole numbers, or one with a decimal comma.
static void note_halves(csv_reader *self) {
  const csv_row *row = &self->row;
  self->unlike_halves = self->scanner.separator != ',' || row->count != 2 || row->first || row->end != 2 ||
                        self->point.line || row->cells[0].end + 1 != row->cells[1].start || *row->cells[1].start < '0';
  if (self->unlike_halves || self->padded_line) return;
  if (*row->cells[1].start == '0' && row->cells[1].end - row->cells[1].start > 1) self->padded_line = row->line;
}

static levada_status check_width(const csv_reader *self, levada_error *error) {
  const csv_row *row = &self->row;
  if (row->first < self->first)
    return refuse_at(self, (sighting){self->top_line, row->first}, "expected a number", error);
  if (row->end <= self->end && row->count >= self->end) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "%s, line %zu, column %zu: the row ends after column %zu, and that of line %zu after column %zu: "
                     "expected rows of one length",
                     self->scanner.name, row->line, size_min(row->end, self->end) + 1, row->end, self->top_line,
                     self->end);
}

static levada_status take_row(csv_reader *self, levada_error *error) {
  const csv_row *row = &self->row;
  if (self->count + row->count > self->capacity) {
    double *values = reallocarray(self->values, 2 * (self->count + row->count), sizeof *values);
    if (!values) return fail_memory(error, self->scanner.name);
    self->values = values;
    self->capacity = 2 * (self->count + row->count);
  }
  for (size_t column = self->first; column < size_min(row->count, self->end); column++) {
    const char *mark = NULL;
    double *value = &self->values[self->count++];
    if (!decimal_parse(row->cells[column].start, row->cells[column].end, value, &mark) || !isfinite(*value))
      return refuse_at(self, sight(row, column), "expected a finite number, with no unit or thousands separator",
                       error);
    if (mark) note_mark(self, column, mark);
  }
  if (!self->unlike_halves) note_halves(self);
  return check_width(self, error);
}

static levada_status check_marks(const csv_reader *self, levada_error *error) {
  if (self->comma.line && self->point.line)
    return refuse_at(self, self->comma,
                     "other numbers have a point: save them with one decimal mark, and no thousands separator", error);
  if (self->comma.line && !self->comma_is_decimal && self->scanner.separator != ';')
    return refuse_at(
        self, self->comma,
        "the comma may be decimal or part thousands: save numbers with a decimal point, and no thousands separator",
        error);
  if (self->unlike_halves || (!self->lone_name_line && !self->padded_line)) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "%s, line %zu: this may be two columns, or one with decimal commas: part two columns by \", \", "
                     "or give one decimal points",
                     self->scanner.name, self->padded_line ? self->padded_line : self->top_line);
}

static levada_status open_csv(array_reader *reader, levada_error *error) {
  csv_reader *self = reader->state;
  TRY(load_text(reader, self, error));
  self->scanner = (csv_scanner){reader->name, self->text, 0, csv_find_separator(self->text)};
  TRY(find_table(self, error));
  TRY(pass_heading(self, error));
  TRY(take_row(self, error));
  while (*self->scanner.at) {
    TRY(csv_scan(&self->scanner, &self->row, error));
    if (self->row.end || (self->row.lone_quotes && self->end == 1)) TRY(take_row(self, error));
  }
  TRY(check_marks(self, error));
  size_t width = self->end - self->first;
  reader->form.shape = (levada_shape){LEVADA_F64, width > 1 ? 2 : 1, {self->count / width, width}};
  reader->page = (uint8_t *)self->values;
  reader->page_bytes = reader->held_bytes = self->count * sizeof *self->values;
  free(self->text);
  free(self->row.cells);
  *self = (csv_reader){0};
  return LEVADA_OK;
}

static void close_csv(array_reader *reader) {
  csv_reader *self = reader->state;
  free(self->text);
  free(self->row.cells);
  free(self->values);
}

const array_decoder csv_decoder = {NULL, sizeof(csv_reader), open_csv, .close = close_csv};
