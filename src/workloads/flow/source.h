// The bytes of a file or pipe, with gzip and compress unpacked. It is the layer under input.h, which explains the
// calls.
#ifndef LEVADA_FLOW_SOURCE_H
#define LEVADA_FLOW_SOURCE_H

#include <levada/status.h>

enum { SOURCE_MAGIC_BYTES = 10 };

typedef struct source {
  char *name;
  int descriptor;
  bool regular;                  // It is read by offset, and so can be read again.
  uint64_t first, size, fetched; // Of the descriptor's own bytes: where they start, how many there are, and were read.
  uint64_t likely_size;          // Unpacked.
  uint8_t magic[SOURCE_MAGIC_BYTES];
  size_t magic_bytes;        // The first bytes, which a pipe cannot give again.
  struct unpacker *unpacker; // Null unless it is packed.
  bool (*stopping)(const void *context);
  const void *context;
} source;

// Call source_deinit also after a failure.
levada_status source_init(source *self, const char *path, bool unpack, levada_error *error);
void source_deinit(source *self);

// Gives at least one byte, or none at the end.
levada_status source_read(source *self, void *to, size_t wanted, size_t *out_size, levada_error *error);

// For a regular one.
void source_rewind(source *self);

// Goes on as the regular file `descriptor`, which it takes over.
void source_replace(source *self, int descriptor, uint64_t size_bytes);

#endif
