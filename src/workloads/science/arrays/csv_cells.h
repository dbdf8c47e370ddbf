// Cuts the text of a table into rows and cells.
#ifndef LEVADA_SCIENCE_ARRAYS_CSV_CELLS_H
#define LEVADA_SCIENCE_ARRAYS_CSV_CELLS_H

#include <levada/status.h>

// Without its quotes and the blanks around it.
typedef struct csv_cell {
  const char *start, *end;
} csv_cell;

typedef struct csv_row {
  size_t line; // From 1.
  csv_cell *cells;
  size_t count, capacity;
  size_t first, end; // The cells outside this range are empty. Both are 0 for a blank row or a comment.
  bool lone_quotes;  // The row is "", which is how a table of one column shows an empty cell.
} csv_row;

typedef struct csv_scanner {
  const char *name;
  const char *at; // The text ends with a line end and a null byte, and has no other null byte.
  size_t lines_done;
  char separator; // A space for any run of blanks, and a line feed if there is one column.
} csv_scanner;

// The separator that most of the first lines of numbers have.
char csv_find_separator(const char *words);

// While `*self->at` is not null. The caller frees `row->cells`.
levada_status csv_scan(csv_scanner *self, csv_row *row, levada_error *error);

// Whether a cell starts as a number does, or is one of the usual words for a missing one.
bool csv_resembles_number(csv_cell cell);

#endif
