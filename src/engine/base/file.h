// Reading files with a limit, and writing them whole or not at all.
#ifndef LEVADA_BASE_FILE_H
#define LEVADA_BASE_FILE_H

#include <levada/status.h>

#include <stdio.h>

// The caller frees `*out_data`, which has a null byte after its `*out_size` bytes. A longer file is refused.
levada_status file_read(const char *path, size_t limit_bytes, char **out_data, size_t *out_size, levada_error *error);

// Writes go to a temporary file beside `path`, which takes its place on commit.
typedef struct file_writer {
  FILE *stream;
  char *path, *temporary;
} file_writer;

levada_status file_writer_open(file_writer *writer, const char *path, levada_error *error);
// Reports any write that failed. Closes the writer either way.
levada_status file_writer_commit(file_writer *writer, levada_error *error);
// Leaves `path` as it was. Accepts a zeroed or closed writer.
void file_writer_discard(file_writer *writer);

levada_status file_write(const char *path, const void *data, size_t size_bytes, levada_error *error);

// Makes `path` and any missing parents.
levada_status file_make_folders(const char *path, levada_error *error);

#endif
