// Dates and times, read as programs and spreadsheets write them, and written as ISO 8601. Follows track_cells.cl.

enum { ORDER_UNKNOWN, ORDER_DMY, ORDER_MDY, ORDER_YMD };
enum { SHAPE_SECONDS = 1, SHAPE_HALF_DAY = 2, SHAPE_ZONE = 4 };
enum { TRACK_MOST_FRACTION = 9, TRACK_DATE_BYTES = 10, TRACK_MOST_TIME_BYTES = 19 + 1 + TRACK_MOST_FRACTION + 6 };

typedef struct track_moment {
  int year, month, day;
  int second;          // Of the day.
  track_span fraction; // The digits of a part of a second.
  levada_u32 zone;     // 'Z', '+', '-' or 0.
  int zone_minutes;
  levada_u32 shape; // What the clock had.
  levada_u32 order; // The order that the date proves, if it does not start with the full year.
} track_moment;

LEVADA_FUNCTION int track_days_in(int year, int month) {
  if (month == 2) return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0) ? 29 : 28;
  return 30 + (month + month / 8) % 2;
}

#define TRACK_WORD(a, b, c) ((a) << 16 | (b) << 8 | (c))

// Takes a run of letters, and gives the first three in lower case, as TRACK_WORD does.
LEVADA_FUNCTION levada_u32 track_take_word(track_text data, track_span *rest) {
  levada_u32 word = 0;
  for (; (track_first(data, *rest) | 0x20) - 'a' < 26; rest->at++)
    if (word < 1 << 16) word = word << 8 | data[rest->at] | 0x20;
  return word;
}

LEVADA_FUNCTION int track_month_of(levada_u32 word) {
  switch (word) {
  case TRACK_WORD('j', 'a', 'n'): return 1;
  case TRACK_WORD('f', 'e', 'b'): return 2;
  case TRACK_WORD('m', 'a', 'r'): return 3;
  case TRACK_WORD('a', 'p', 'r'): return 4;
  case TRACK_WORD('m', 'a', 'y'): return 5;
  case TRACK_WORD('j', 'u', 'n'): return 6;
  case TRACK_WORD('j', 'u', 'l'): return 7;
  case TRACK_WORD('a', 'u', 'g'): return 8;
  case TRACK_WORD('s', 'e', 'p'): return 9;
  case TRACK_WORD('o', 'c', 't'): return 10;
  case TRACK_WORD('n', 'o', 'v'): return 11;
  case TRACK_WORD('d', 'e', 'c'): return 12;
  default: return 0;
  }
}

// Takes an English month's name, in full or in three letters, and gives its number or 0.
LEVADA_FUNCTION int track_take_month(track_text data, track_span *rest) {
  const levada_u32 start = rest->at;
  const int month = track_month_of(track_take_word(data, rest));
  // A digit for each name's length, January's last but one. They keep out the Finnish November, marraskuu.
  const levada_u32 letters = rest->at - start, full = (levada_u32)(0x8879644355870UL >> 4 * month & 15);
  return letters == 3 || letters == full || (letters == 4 && month == 9) ? month : 0;
}

// The order of a date whose parts have these values and counts of digits, which are 0 for a month's name.
LEVADA_FUNCTION levada_u32 track_order_of(const int *value, const int *digits, levada_u32 given,
                                          levada_u32 *out_proven) {
  if (digits[0] == 4) return ORDER_YMD;
  if (digits[0] == 0) return ORDER_MDY;
  if (given == ORDER_YMD && digits[2] != 4) return ORDER_YMD;
  if (digits[1] == 0) return ORDER_DMY;
  if (given == ORDER_DMY || given == ORDER_MDY) return given;
  if (value[1] > 12) return *out_proven = ORDER_MDY;
  if (digits[2] != 4) return ORDER_UNKNOWN; // 13/09/14 may as well start with the year.
  if (value[0] > 12) return *out_proven = ORDER_DMY;
  return value[0] == value[1] ? ORDER_DMY : ORDER_UNKNOWN;
}

// date = part gap part gap part;  part = digits | month;  gap = ('-' | '/' | '.' | ',' | ' ') {' '}
LEVADA_FUNCTION levada_u32 track_read_date(track_text data, track_span *rest, levada_u32 given, track_moment *moment) {
  int value[3], digits[3];
  moment->order = ORDER_UNKNOWN;
  for (int part = 0; part < 3; part++) {
    if (part > 0) {
      const levada_u32 gap = track_first(data, *rest);
      if (gap != '-' && gap != '/' && gap != '.' && gap != ',' && gap != ' ') return FAULT_DATE;
      do rest->at++;
      while (track_first(data, *rest) == ' ');
    }
    digits[part] = track_take_digits(data, rest, 5, &value[part]);
    if (digits[part] == 0) value[part] = track_take_month(data, rest);
    if (digits[part] == 3 || digits[part] == 5 || digits[part] + value[part] == 0) return FAULT_DATE;
  }
  const levada_u32 order = track_order_of(value, digits, given, &moment->order);
  const int year = order == ORDER_YMD ? 0 : 2, day = order == ORDER_YMD ? 2 : order == ORDER_MDY ? 1 : 0;
  if (digits[year] < 2 || digits[day] == 0) return FAULT_DATE;
  if (order == ORDER_UNKNOWN) return FAULT_AMBIGUOUS;
  // Two digits are a year from 1969 to 2068, as in POSIX.
  moment->year = value[year] + (digits[year] == 4 ? 0 : value[year] < 69 ? 2000 : 1900);
  moment->month = value[3 - year - day];
  moment->day = value[day];
  if (moment->year < 1 || moment->month < 1 || moment->month > 12 || moment->day < 1) return FAULT_NO_SUCH_DAY;
  return moment->day > track_days_in(moment->year, moment->month) ? FAULT_NO_SUCH_DAY : FAULT_NONE;
}

// zone = ['Z' | 'UTC' | 'GMT'] [sign hours [[':'] minutes]]
LEVADA_FUNCTION bool track_read_zone(track_text data, track_span rest, levada_u32 word, track_moment *moment) {
  if (word != 0 && word != 'z' && word != TRACK_WORD('u', 't', 'c') && word != TRACK_WORD('g', 'm', 't')) return false;
  moment->zone = word ? 'Z' : 0;
  moment->zone_minutes = 0;
  const levada_u32 sign = track_first(data, rest);
  if (sign == '+' || sign == '-') {
    int hours, minutes = 0;
    rest.at++;
    if (track_take_digits(data, &rest, 2, &hours) != 2) return false;
    if (track_take(data, &rest, ':') || rest.at < rest.end)
      if (track_take_digits(data, &rest, 2, &minutes) != 2) return false;
    if (hours > 23 || minutes > 59) return false;
    moment->zone_minutes = hours * 60 + minutes;
    moment->zone = moment->zone_minutes ? sign : 'Z';
  }
  if (moment->zone) moment->shape |= SHAPE_ZONE;
  return rest.at == rest.end;
}

// clock = hours ':' minutes [':' seconds [('.' | ',') digits]] [' '] ['AM' | 'PM'] [' '] zone
LEVADA_FUNCTION levada_u32 track_read_clock(track_text data, track_span rest, track_moment *moment) {
  int hours, minutes, seconds = 0, ignored;
  moment->shape = 0;
  moment->fraction.at = moment->fraction.end = 0;
  if (track_take_digits(data, &rest, 2, &hours) == 0 || !track_take(data, &rest, ':')) return FAULT_CLOCK;
  if (track_take_digits(data, &rest, 2, &minutes) != 2) return FAULT_CLOCK;
  if (track_take(data, &rest, ':')) {
    moment->shape = SHAPE_SECONDS;
    if (track_take_digits(data, &rest, 2, &seconds) != 2) return FAULT_CLOCK;
    if (track_take(data, &rest, '.') || track_take(data, &rest, ',')) {
      moment->fraction.at = rest.at;
      if (track_take_digits(data, &rest, TRACK_MOST_FRACTION, &ignored) == 0) return FAULT_CLOCK;
      moment->fraction.end = rest.at;
    }
  }
  track_take(data, &rest, ' ');
  levada_u32 word = track_take_word(data, &rest);
  if (word == TRACK_WORD(0, 'a', 'm') || word == TRACK_WORD(0, 'p', 'm')) {
    if (hours < 1 || hours > 12) return FAULT_CLOCK;
    moment->shape |= SHAPE_HALF_DAY;
    hours = hours % 12 + (word == TRACK_WORD(0, 'p', 'm') ? 12 : 0);
    track_take(data, &rest, ' ');
    word = track_take_word(data, &rest);
  }
  moment->second = (hours * 60 + minutes) * 60 + seconds;
  if (hours > 23 || minutes > 59 || seconds > 59) return FAULT_CLOCK;
  return track_read_zone(data, rest, word, moment) ? FAULT_NONE : FAULT_CLOCK;
}

// time = date ('T' | [','] ' ' {' '}) clock, unless the date has a column of its own.
LEVADA_FUNCTION bool track_read_time(track_text data, track_layout head, track_row *row, track_moment *moment) {
  const int date_role = head->column_of[ROLE_DATE] == TRACK_ABSENT ? ROLE_TIME : ROLE_DATE;
  track_span rest = row->cells[date_role];
  if (!track_check(row, track_read_date(data, &rest, head->order, moment), date_role)) return false;
  if (date_role == ROLE_DATE) {
    if (rest.at != rest.end) return track_check(row, FAULT_DATE, ROLE_DATE);
    rest = row->cells[ROLE_TIME];
  } else if (!track_take(data, &rest, 'T')) {
    track_take(data, &rest, ',');
    while (track_first(data, rest) == ' ') rest.at++;
  }
  if (!track_check(row, track_read_clock(data, rest, moment), ROLE_TIME)) return false;
  if (head->geolife && !moment->zone) moment->zone = 'Z';
  // 07:24 is a time too, but not at the very end of a file whose first row has 07:24:32.
  const bool last = head->ending == ENDING_BARE && head->column_of[ROLE_TIME] + 1 == (int)head->columns;
  return track_check(row, last && (head->shape & ~moment->shape) ? FAULT_SHORT_CLOCK : FAULT_NONE, ROLE_TIME);
}

// Writes two digits, after `lead` unless that is 0.
LEVADA_FUNCTION void track_put_pair(track_sink *sink, levada_u32 lead, levada_u32 value) {
  if (lead) track_put(sink, lead);
  track_put(sink, '0' + value / 10);
  track_put(sink, '0' + value % 10);
}

LEVADA_FUNCTION void track_put_date(track_sink *sink, const track_moment *moment) {
  track_put_pair(sink, 0, moment->year / 100);
  track_put_pair(sink, 0, moment->year % 100);
  track_put_pair(sink, '-', moment->month);
  track_put_pair(sink, '-', moment->day);
}

// Starts with the T.
LEVADA_FUNCTION void track_put_clock(track_sink *sink, track_text data, const track_moment *moment) {
  track_put_pair(sink, 'T', moment->second / 3600);
  track_put_pair(sink, ':', moment->second / 60 % 60);
  track_put_pair(sink, ':', moment->second % 60);
  if (moment->fraction.at < moment->fraction.end) track_put(sink, '.');
  for (levada_u32 at = moment->fraction.at; at < moment->fraction.end; at++) track_put(sink, data[at]);
  if (moment->zone) track_put(sink, moment->zone);
  if (moment->zone_minutes) {
    track_put_pair(sink, 0, moment->zone_minutes / 60);
    track_put_pair(sink, ':', moment->zone_minutes % 60);
  }
}
