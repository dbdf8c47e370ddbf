// A file or pipe that is read from start to end. Gzip is unpacked on the way, and offsets count unpacked bytes.
#ifndef LEVADA_FLOW_INPUT_H
#define LEVADA_FLOW_INPUT_H

#include <levada/status.h>

#define INPUT_UNKNOWN UINT64_MAX
enum { INPUT_MOST_PEEK = 1 << 20 };

typedef struct input input;

// "-" is standard input. With `unpack`, gzip and compress are told by their first bytes, and others refused by name.
levada_status input_open(const char *path, bool unpack, input **out_input, levada_error *error);
void input_close(input *self);

// From now on, a wait for a pipe ends with LEVADA_INTERRUPTED once `stopping` says so.
void input_watch(input *self, bool (*stopping)(const void *context), const void *context);

// Goes back to the start, unless it is a pipe.
bool input_rewind(input *self);

// For messages: the path, or "standard input".
const char *input_name(const input *self);
// Of the next byte.
uint64_t input_offset(const input *self);
// INPUT_UNKNOWN for a pipe or gzip.
uint64_t input_size(const input *self);
// The size, or for gzip a guess at it; 0 for a pipe, which cannot be opened again.
uint64_t input_likely_size(const input *self);
bool input_is_packed(const input *self);
bool input_is_pipe(const input *self);
// Roughly the bytes that were read, by any of the calls below.
uint64_t input_progress(const input *self);

// Shows the next `wanted` bytes, at most INPUT_MOST_PEEK, and leaves them. Fewer are shown only at the end. They last
// until the next call that peeks or reads; skipping bytes that are shown does not move the rest.
levada_status input_peek(input *self, size_t wanted, const uint8_t **out_data, size_t *out_size, levada_error *error);

// Reads `wanted` bytes, or fewer only at the end. Large reads go straight to `to`.
levada_status input_read(input *self, void *to, size_t wanted, size_t *out_size, levada_error *error);

// These refuse a file that ends too soon, as "NAME is cut off at byte N, in WHAT".
levada_status input_exact(input *self, void *to, size_t size_bytes, const char *what, levada_error *error);
levada_status input_skip(input *self, uint64_t size_bytes, const char *what, levada_error *error);

// Puts back the last bytes that were read, at most INPUT_MOST_PEEK.
void input_unread(input *self, const void *data, size_t size_bytes);

// For text, before anything is read: passes over a UTF-8 byte order mark. After a UTF-16 one, all that follows is given
// as UTF-8, and the size is unknown.
levada_status input_begin_text(input *self, levada_error *error);

// Reads as many whole lines as fit in `wanted` bytes, or else one line, into `to`, which has `room` bytes, more than
// `wanted`. The last of them ends with LF even if the file's does not. `*out_size` is 0 at the end. A line that does
// not fit, or is over INPUT_MOST_PEEK, is refused with its offset.
levada_status input_lines(input *self, uint8_t *to, size_t wanted, size_t room, size_t *out_size, levada_error *error);

// For a format that must seek, before anything is read: gives a descriptor of the unpacked bytes, which `self` owns.
// Those of a pipe or gzip are first copied to a nameless file in $TMPDIR. The size is then known. Called later, it
// copies only what is left, and offsets then count from there.
levada_status input_file(input *self, int *out_descriptor, levada_error *error);

// After input_file. Refuses a range that passes the end, as input_exact does.
levada_status input_read_at(input *self, void *to, size_t size_bytes, uint64_t offset, const char *what,
                            levada_error *error);

#endif
