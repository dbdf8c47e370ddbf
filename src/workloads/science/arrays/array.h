// Dense arrays, and the files that hold them: .npy, PNG, TIFF, CSV and WAV.
#ifndef LEVADA_SCIENCE_ARRAY_H
#define LEVADA_SCIENCE_ARRAY_H

#include <levada/tensors.h>

#include <stdatomic.h>

typedef struct array_form {
  levada_shape shape;
  bool colour;                // The last axis holds a picture's red, green and blue.
  bool complex_pairs;         // The last axis holds a real and an imaginary part.
  double rate;                // Of sound: rows of the first axis in a second. Otherwise 0.
  const char *const *columns; // Null, or names along the last axis, for the first line of a CSV file.
} array_form;

typedef struct array {
  array_form form;
  void *data;
} array;

// Elements from `first` on. Only 64-bit integers may be rounded.
void array_widen(levada_dtype dtype, const void *data, size_t first, size_t count, double *to);

typedef struct array_reader array_reader;

// Tells the format by the file's first bytes. "-" is standard input, and a folder is a stack of its pictures. With
// `indices`, a picture that has a palette gives its indices and not their colours.
levada_status array_reader_open(const char *path, bool indices, array_reader **out_reader, levada_error *error);
void array_reader_close(void *reader);
const array_form *array_reader_form(const array_reader *reader);
// From now on, a wait for a pipe ends with LEVADA_INTERRUPTED once `*stop` is set.
void array_reader_watch(array_reader *reader, const atomic_bool *stop);

// Gives the next `count` elements in row-major order, in the form's dtype and this machine's byte order.
levada_status array_reader_next(array_reader *reader, void *to, size_t count, levada_error *error);

typedef struct array_writer array_writer;

// Refuses a name whose ending is no known format, or one that cannot hold such an array. It opens nothing.
levada_status array_writer_check(const char *path, const array_form *form, levada_error *error);

// "-" is standard output, which gets CSV. `stop` is as for output_open_watched.
levada_status array_writer_open(const char *path, const array_form *form, const atomic_bool *stop,
                                array_writer **out_writer, levada_error *error);
// Without a commit, leaves the path as it was.
void array_writer_close(array_writer *writer);

// Takes the next `count` elements, which are whole rows of the first axis. Refuses a value that the format would
// change.
levada_status array_writer_append(array_writer *writer, const void *data, size_t count, levada_error *error);

// After the last element: the first does what work is left, and the second makes the file appear.
levada_status array_writer_flush(array_writer *writer, levada_error *error);
levada_status array_writer_commit(array_writer *writer, levada_error *error);

#endif
