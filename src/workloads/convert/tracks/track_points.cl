// A row that holds one point, in every form that is accepted. Follows track_times.cl.

// These two are large, and a device's compiler is slow to copy them into a kernel that has barriers.
#if defined(LEVADA_CUDA)
#define TRACK_OUTLINED static __device__ __noinline__
#elif defined(LEVADA_THREAD)
#define TRACK_OUTLINED __attribute__((noinline))
#else
#define TRACK_OUTLINED static inline
#endif

// A row's output is never longer than the row by more than this, apart from a name that the head gives: zeros for three
// exponents, the digits that feet gain, a date and clock in full, quotes and commas.
enum { TRACK_MOST_GROWTH = 3 * TRACK_MOST_EXPONENT + 24 };

typedef struct track_point {
  track_name name;
  track_moment moment;
  track_number numbers[ROLE_DAYS + 1];
  bool has_altitude;
} track_point;

// Whether an altitude such as 1,234 may be over a thousand: its mark is not the one that the row's other numbers have.
LEVADA_FUNCTION bool track_may_be_thousands(const track_point *point) {
  const track_number *altitude = &point->numbers[ROLE_ALTITUDE];
  levada_u32 mark = point->numbers[ROLE_LATITUDE].mark;
  if (!mark) mark = point->numbers[ROLE_LONGITUDE].mark;
  if (!mark) mark = point->numbers[ROLE_DAYS].mark;
  return altitude->digits - altitude->whole == 3 && altitude->mark != (mark ? mark : '.');
}

// Says whether the row at `at` is a point. If not, it is blank or has a fault.
TRACK_OUTLINED bool track_read_point(track_text data, levada_u32 at, track_row *row, track_point *point) {
  const track_layout head = (track_layout)data;
  const track_span rest = {at, head->end}, given = {0, head->name_bytes};
  if (!track_read_row(data, rest, head, row)) return false;
  for (int role = 0; role <= ROLE_DAYS; role++) {
    const track_span cell = row->cells[role];
    levada_u32 kind = track_read_number(data, cell, &point->numbers[role]);
    if (role > ROLE_LONGITUDE && cell.at == cell.end) continue;
    if (role <= ROLE_LONGITUDE && kind == FAULT_NONE) kind = track_check_range(data, &point->numbers[role], role);
    if (!track_check(row, kind, role)) return false;
  }
  const track_number *altitude = &point->numbers[ROLE_ALTITUDE];
  if (track_may_be_thousands(point)) return track_check(row, FAULT_THOUSANDS, ROLE_ALTITUDE);
  const bool unknown = head->geolife && altitude->negative && track_twice(data, altitude) == 2 * 777;
  point->has_altitude = altitude->digits > 0 && !unknown;
  const track_span name = head->column_of[ROLE_TRACK] == TRACK_ABSENT ? given : row->cells[ROLE_TRACK];
  if (!track_check(row, track_read_name(data, name, TRACK_MOST_NAME, &point->name), ROLE_TRACK)) return false;
  return track_read_time(data, head, row, &point->moment);
}

TRACK_OUTLINED void track_put_point(track_sink *sink, track_text data, const track_point *point) {
  track_put_name(sink, data, &point->name);
  track_put(sink, ',');
  track_put_date(sink, &point->moment);
  track_put_clock(sink, data, &point->moment);
  for (int role = ROLE_LATITUDE; role <= ROLE_ALTITUDE; role++) {
    track_put(sink, ',');
    if (role < ROLE_ALTITUDE || point->has_altitude)
      track_put_number(sink, data, &point->numbers[role], role == ROLE_ALTITUDE && ((track_layout)data)->geolife);
  }
  track_put(sink, '\n');
}
