// A file that appears whole or not at all, or a pipe.
#ifndef LEVADA_FLOW_OUTPUT_H
#define LEVADA_FLOW_OUTPUT_H

#include <levada/status.h>

#include <stdatomic.h>

typedef struct output output;

// "-" is standard output. If the writer `seeks`, what is meant for a pipe waits in a nameless file until the commit.
levada_status output_open(const char *path, bool seeks, output **out_output, levada_error *error);
// As output_open. A wait for a pipe's reader ends with LEVADA_INTERRUPTED once `*stop` is set; `stop` may be null.
levada_status output_open_watched(const char *path, bool seeks, const atomic_bool *stop, output **out_output,
                                  levada_error *error);
// Without a commit, leaves the path as it was.
void output_close(output *self);
levada_status output_commit(output *self, levada_error *error);

// A nameless file for a writer's own use, on the file system of `beside`, or in $TMPDIR if that is null or a pipe. It
// seeks, and is never committed.
levada_status output_open_scratch(const output *beside, output **out_output, levada_error *error);

// Whether `path` names something that is written in place, and cannot be taken back.
bool output_is_pipe(const char *path);

// Words for what the cost of writing to `path` depends on.
typedef struct output_words {
  char text[64];
} output_words;
output_words output_kind(const char *path);

// For messages: the path, or "standard output".
const char *output_name(const output *self);
// The bytes appended so far.
uint64_t output_offset(const output *self);

// Appends a copy. Small pieces are gathered.
levada_status output_write(output *self, const void *data, size_t size_bytes, levada_error *error);
// Appends without a copy: `data` must stay as it is until output_drain, which a writer's actor calls after each span.
levada_status output_lend(output *self, const void *data, size_t size_bytes, levada_error *error);
// Hands all that was appended to the system.
levada_status output_drain(output *self, levada_error *error);

// Says that appending will reach about this size, so that its room can be found now. It is only a hint.
void output_expect(output *self, uint64_t size_bytes);

// The rest is for an output that seeks.

// These two drain first, and leave the place of appending alone. Once it is drained, several threads may call them.
levada_status output_write_at(output *self, const void *data, size_t size_bytes, uint64_t offset, levada_error *error);
levada_status output_read_at(output *self, void *to, size_t size_bytes, uint64_t offset, levada_error *error);

// Appends a range of `from`, within the kernel where it can. Only `from` need seek.
levada_status output_copy(output *self, output *from, uint64_t offset, uint64_t size_bytes, levada_error *error);

// For a library that does its own writing, in place of all the calls that append. `self` still owns it.
int output_descriptor(const output *self);

#endif
