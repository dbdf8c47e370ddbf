// The chunks of a table of tracks, and the cells, numbers and names in them. Shared by the host and the devices.

typedef LEVADA_GLOBAL const levada_u8 *track_text;

// What a column holds. Those up to ROLE_DAYS are numbers; the last two of these are GeoLife's, and are only checked.
enum {
  ROLE_LATITUDE,
  ROLE_LONGITUDE,
  ROLE_ALTITUDE,
  ROLE_FLAG,
  ROLE_DAYS,
  ROLE_TRACK,
  ROLE_DATE,
  ROLE_TIME,
  ROLE_PATH,
  ROLE_GAPS,
  ROLE_COUNT
};

// How a chunk's last row ended in the file. Unless it is ENDING_WHOLE, that row is the only one.
enum { ENDING_WHOLE, ENDING_BARE, ENDING_OVERLONG };

enum {
  FAULT_NONE,
  FAULT_OVERLONG,
  FAULT_STRAY_QUOTE,
  FAULT_OPEN_QUOTE,
  FAULT_FEW_CELLS,
  FAULT_MANY_CELLS,
  FAULT_NUMBER,
  FAULT_LONG_NUMBER,
  FAULT_THOUSANDS,
  FAULT_RANGE,
  FAULT_NAME,
  FAULT_DATE,
  FAULT_NO_SUCH_DAY,
  FAULT_AMBIGUOUS,
  FAULT_CLOCK,
  FAULT_SHORT_CLOCK,
  FAULT_EPOCH,
  FAULT_PATH
};

enum {
  TRACK_ABSENT = -1,
  TRACK_PADDING = 64,
  TRACK_MOST_NAME = 255,
  TRACK_MOST_DIGITS = 64,
  TRACK_MOST_EXPONENT = 24,
};

// An input chunk is this head, whole rows of which the last ends with CR or LF, and TRACK_PADDING zeros. All offsets
// count from the head's start.
typedef struct track_head {
  levada_u8 name[TRACK_MOST_NAME + 1]; // The track of a table with no column for it, with its quotes doubled.
  levada_u64 first_line;
  levada_u32 name_bytes, end, ending;
  levada_u32 separator, columns;
  int column_of[ROLE_COUNT];
  levada_u32 geolife; // Altitudes are in feet, and times in UTC.
  levada_u32 order;   // Of dates that do not start with the full year.
  levada_u32 shape;   // What the clock of the file's first row has.
} track_head;

typedef LEVADA_GLOBAL const track_head *track_layout;

typedef struct track_span {
  levada_u32 at, end;
} track_span;

typedef struct track_fault {
  levada_u32 kind, role, row;
  levada_u32 count; // The cells that were found, or the number of a trip's point.
  track_span found;
} track_fault;

// An output chunk is this, and then rows of CSV. After a fault it is followed by a copy of the input chunk instead.
typedef struct track_tally {
  track_fault fault;
  levada_u32 points, guarded_points;
  levada_u32 trips, empty_trips, broken_trips, rounded_trips;
} track_tally;

// Bytes past `room` are counted and not stored, so a sink with no room measures.
typedef struct track_sink {
  LEVADA_LOCAL levada_u8 *to;
  levada_u32 size, room;
} track_sink;

LEVADA_FUNCTION void track_put(track_sink *sink, levada_u32 byte) {
  if (sink->size < sink->room) sink->to[sink->size] = (levada_u8)byte;
  sink->size++;
}

LEVADA_FUNCTION bool track_is_digit(levada_u32 byte) { return byte - '0' < 10; }
LEVADA_FUNCTION bool track_is_blank(levada_u32 byte) { return byte == ' ' || byte == '\t'; }
LEVADA_FUNCTION bool track_ends_line(levada_u32 byte) { return byte == '\n' || byte == '\r'; }

// The first byte of a span, or 0 if it is empty.
LEVADA_FUNCTION levada_u32 track_first(track_text data, track_span span) {
  return span.at < span.end ? data[span.at] : 0;
}

LEVADA_FUNCTION bool track_take(track_text data, track_span *rest, levada_u32 byte) {
  if (track_first(data, *rest) != byte) return false;
  rest->at++;
  return true;
}

// Takes up to `most` digits, and gives how many there were.
LEVADA_FUNCTION int track_take_digits(track_text data, track_span *rest, int most, int *out_value) {
  int count = 0, value = 0;
  for (; count < most && track_is_digit(track_first(data, *rest)); count++) value = value * 10 + data[rest->at++] - '0';
  *out_value = value;
  return count;
}

// The offset of a span's first quote, or its end.
LEVADA_FUNCTION levada_u32 track_find_quote(track_text data, track_span span) {
#ifdef LEVADA_THREAD
  while (span.at < span.end && data[span.at] != '"') span.at++;
  return span.at;
#else
  track_text found = memchr(data + span.at, '"', span.end - span.at);
  return found ? (levada_u32)(found - data) : span.end;
#endif
}

// cell = blanks ('"' {other | '""'} '"' blanks | {other})
//
// Stops at the separator or line end. The content has no blanks at its ends, and its quotes are still doubled.
LEVADA_FUNCTION levada_u32 track_read_cell(track_text data, track_span *rest, levada_u32 separator, track_span *out) {
  while (track_is_blank(track_first(data, *rest)) && data[rest->at] != separator) rest->at++;
  const bool quoted = track_take(data, rest, '"');
  out->at = out->end = rest->at;
  for (bool open = quoted; open; open = track_take(data, rest, '"')) {
    out->end = track_find_quote(data, *rest);
    if (out->end == rest->end) return FAULT_OPEN_QUOTE;
    rest->at = out->end + 1;
  }
  for (; rest->at < rest->end; rest->at++) {
    const levada_u32 byte = data[rest->at];
    if (byte == separator || track_ends_line(byte)) break;
    if (track_is_blank(byte)) continue;
    if (quoted || byte == '"') return FAULT_STRAY_QUOTE;
    out->end = rest->at + 1;
  }
  while (track_is_blank(track_first(data, *out))) out->at++;
  while (out->at < out->end && track_is_blank(data[out->end - 1])) out->end--;
  return FAULT_NONE;
}

typedef struct track_row {
  track_span cells[ROLE_COUNT]; // Empty for a role that has no column.
  levada_u32 next;              // The start of the next row that is not an empty line.
  bool blank;
  track_fault fault;
} track_row;

// Notes a fault of a cell, if there is one, and says whether all is well.
LEVADA_FUNCTION bool track_check(track_row *row, levada_u32 kind, int role) {
  if (kind == FAULT_NONE) return true;
  row->fault.kind = kind;
  row->fault.role = role;
  row->fault.found = row->cells[role];
  return false;
}

// row = cell {separator cell} {CR | LF}
//
// Says whether the row at the start of `rest` has content and no fault. Empty cells may follow the last column.
LEVADA_FUNCTION bool track_read_row(track_text data, track_span rest, track_layout head, track_row *row) {
  const track_span none = {0, 0};
  const track_fault fine = {FAULT_NONE, ROLE_COUNT, rest.at, 0, {rest.at, rest.end}};
  for (int role = 0; role < ROLE_COUNT; role++) row->cells[role] = none;
  row->fault = fine;
  levada_u32 count = 0, filled = 0, kind;
  do {
    track_span cell;
    kind = track_read_cell(data, &rest, head->separator, &cell);
    for (int role = 0; role < ROLE_COUNT; role++)
      if (head->column_of[role] == (int)count) row->cells[role] = cell;
    count++;
    if (cell.at < cell.end) filled = count;
  } while (kind == FAULT_NONE && track_take(data, &rest, head->separator));
  while (track_ends_line(track_first(data, rest))) rest.at++;
  row->next = rest.at;
  row->blank = filled == 0;
  if (head->ending == ENDING_OVERLONG && kind != FAULT_STRAY_QUOTE) kind = FAULT_OVERLONG;
  if (kind == FAULT_NONE && filled > 0 && count < head->columns) kind = FAULT_FEW_CELLS;
  if (kind == FAULT_NONE && filled > head->columns) kind = FAULT_MANY_CELLS;
  row->fault.kind = kind;
  row->fault.count = count;
  return kind == FAULT_NONE && !row->blank;
}

// A decimal number, left in the text.
typedef struct track_number {
  levada_u32 at;     // Of the first digit.
  int digits, whole; // In all, and before the mark.
  int point;         // How many digits stand before the point once the exponent is applied.
  levada_u32 mark;   // '.', ',' or 0.
  bool negative;
} track_number;

// Digit `index` of a number, which has zeros without end on both sides.
LEVADA_FUNCTION levada_u32 track_digit(track_text data, const track_number *number, int index) {
  if (index < 0 || index >= number->digits) return 0;
  return data[number->at + index + (index >= number->whole)] - '0';
}

// number = [sign] {digit} [('.' | ',') {digit}] [('e' | 'E') [sign] digits]
LEVADA_FUNCTION levada_u32 track_read_number(track_text data, track_span rest, track_number *number) {
  number->negative = track_take(data, &rest, '-');
  if (!number->negative) track_take(data, &rest, '+');
  number->at = rest.at;
  while (track_is_digit(track_first(data, rest))) rest.at++;
  number->whole = number->digits = (int)(rest.at - number->at);
  number->mark = track_take(data, &rest, '.') ? '.' : track_take(data, &rest, ',') ? ',' : 0;
  for (; track_is_digit(track_first(data, rest)); rest.at++) number->digits++;
  int exponent = 0;
  bool small = false;
  if (track_take(data, &rest, 'e') || track_take(data, &rest, 'E')) {
    small = track_take(data, &rest, '-');
    if (!small) track_take(data, &rest, '+');
    if (track_take_digits(data, &rest, 4, &exponent) == 0) return FAULT_NUMBER;
  }
  number->point = number->whole + (small ? -exponent : exponent);
  if (number->digits == 0 || rest.at != rest.end) return FAULT_NUMBER;
  return number->digits > TRACK_MOST_DIGITS || exponent > TRACK_MOST_EXPONENT ? FAULT_LONG_NUMBER : FAULT_NONE;
}

// Twice the whole part of a number's size, plus one if it has a fraction: it compares with twice a whole number as the
// number itself would. A whole part above 10^15 counts as some other that is.
LEVADA_FUNCTION levada_u64 track_twice(track_text data, const track_number *number) {
  levada_u64 whole = 0;
  for (int index = 0; index < number->point && whole <= 1000000000000000UL; index++)
    whole = whole * 10 + track_digit(data, number, index);
  for (int index = number->point; index < number->digits; index++)
    if (track_digit(data, number, index) != 0) return 2 * whole + 1;
  return 2 * whole;
}

LEVADA_FUNCTION levada_u32 track_check_range(track_text data, const track_number *number, int role) {
  return track_twice(data, number) > (role == ROLE_LATITUDE ? 2 * 90 : 2 * 180) ? FAULT_RANGE : FAULT_NONE;
}

// Writes a number with a point and no exponent. One in `feet` is multiplied by 0.3048, and loses its trailing zeros.
LEVADA_FUNCTION void track_put_number(track_sink *sink, track_text data, const track_number *number, bool feet) {
  // The product has four more digits, all of them in front.
  levada_u8 digits[TRACK_MOST_DIGITS + 4];
  int first = 0, end = number->digits + 4;
  const int point = number->point + (feet ? 0 : 4);
  levada_u32 carry = 0;
  for (int index = end - 1; index >= 0; index--) {
    carry += track_digit(data, number, index - 4) * (feet ? 3048 : 1);
    digits[index] = (levada_u8)(carry % 10);
    carry /= 10;
  }
  const int count = end;
  while (first < count && digits[first] == 0) first++;
  const bool zero = first == count;
  while (feet && end > first && digits[end - 1] == 0) end--;
  if (end < point || (feet && zero)) end = point;
  if (first >= point || zero) first = point - 1;
  if (number->negative && !(feet && zero)) track_put(sink, '-');
  for (int index = first; index < end; index++) {
    if (index == point) track_put(sink, '.');
    track_put(sink, '0' + (index >= 0 && index < count ? digits[index] : 0));
  }
}

typedef struct track_name {
  track_span span;
  bool quoted;  // It holds something that parts cells or rows, in a spreadsheet of any language.
  bool guarded; // It starts as a formula does.
} track_name;

LEVADA_FUNCTION levada_u32 track_read_name(track_text data, track_span span, levada_u32 most, track_name *name) {
  const levada_u32 first = track_first(data, span);
  name->span = span;
  name->quoted = false;
  name->guarded = first == '=' || first == '+' || first == '-' || first == '@' || first <= ' ';
  if (first == 0xEF && span.end - span.at >= 3 && data[span.at + 1] == 0xBC) { // The same four signs, at full width.
    const levada_u32 sign = data[span.at + 2] - 0x60;
    name->guarded = sign == '=' || sign == '+' || sign == '-' || sign == '@';
  }
  if (span.at == span.end || span.end - span.at > most) return FAULT_NAME;
  for (; span.at < span.end; span.at++) {
    const levada_u32 byte = data[span.at];
    if (byte < ' ' && byte != '\t' && !track_ends_line(byte)) return FAULT_NAME;
    if (byte < ' ' || byte == '"' || byte == ',' || byte == ';') name->quoted = true;
  }
  return FAULT_NONE;
}

LEVADA_FUNCTION void track_put_name(track_sink *sink, track_text data, const track_name *name) {
  if (name->quoted) track_put(sink, '"');
  if (name->guarded) track_put(sink, '\'');
  for (levada_u32 at = name->span.at; at < name->span.end; at++) track_put(sink, data[at]);
  if (name->quoted) track_put(sink, '"');
}
