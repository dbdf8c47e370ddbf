#include "workloads/flow/source.h"

#include "engine/base/error.h"
#include "engine/base/file.h"
#include "engine/base/sizes.h"
#include "workloads/flow/lzw.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { PACKED_BYTES = 64 << 10, PIPE_BYTES = 1 << 20, PATIENCE_MS = 50, GZIP_WINDOW = 16 + MAX_WBITS, USUAL_RATIO = 4 };

typedef struct unpacker {
  z_stream stream;
  lzw *old;     // For compress, which borrows the stream's cursors.
  bool between; // One member has ended, and another may follow.
  uint8_t packed[PACKED_BYTES];
} unpacker;

static levada_status await_pipe(const source *self, levada_error *error) {
  struct pollfd wait = {self->descriptor, POLLIN};
  while (self->stopping && poll(&wait, 1, PATIENCE_MS) <= 0)
    if (self->stopping(self->context)) return levada_fail(error, LEVADA_INTERRUPTED, "the run was interrupted");
  return LEVADA_OK;
}

static levada_status read_descriptor(source *self, void *to, size_t wanted, size_t *out_size, levada_error *error) {
  for (;;) {
    if (!self->regular) TRY(await_pipe(self, error));
    ssize_t size = self->regular ? pread(self->descriptor, to, wanted, (off_t)(self->first + self->fetched))
                                 : read(self->descriptor, to, wanted);
    if (size >= 0) {
      *out_size = (size_t)size;
      return LEVADA_OK;
    }
    if (errno == EAGAIN) poll(&(struct pollfd){self->descriptor, POLLIN}, 1, PATIENCE_MS);
    if (errno != EINTR && errno != EAGAIN) return fail_io(error, "read", self->name, errno);
  }
}

static levada_status fetch(source *self, void *to, size_t wanted, size_t *out_size, levada_error *error) {
  *out_size = 0;
  if (!self->regular && self->fetched < self->magic_bytes) {
    *out_size = size_min(wanted, self->magic_bytes - self->fetched);
    memcpy(to, self->magic + self->fetched, *out_size);
  } else if (self->regular || self->magic_bytes == SOURCE_MAGIC_BYTES) {
    TRY(read_descriptor(self, to, wanted, out_size, error));
  }
  self->fetched += *out_size;
  return LEVADA_OK;
}

static levada_status read_magic(source *self, levada_error *error) {
  for (size_t size = 1; size && self->magic_bytes < SOURCE_MAGIC_BYTES; self->magic_bytes += size) {
    self->fetched = self->magic_bytes;
    TRY(read_descriptor(self, self->magic + self->magic_bytes, SOURCE_MAGIC_BYTES - self->magic_bytes, &size, error));
  }
  self->fetched = 0;
  return LEVADA_OK;
}

static levada_status refuse_other_packers(const source *self, levada_error *error) {
  static const struct {
    size_t offset, size;
    const char *magic, *name, *command;
  } packers[] = {{4, 6, "1AY&SY", "bzip2", "bzip2 -dc"},
                 {0, 6,
                  "\xfd"
                  "7zXZ\0",
                  "xz", "xz -dc"},
                 {0, 4, "\x28\xb5\x2f\xfd", "Zstandard", "zstd -dc"},
                 {0, 4, "PK\x03\x04", "zip", "unzip -p"}};
  for (size_t i = 0; i < COUNT_OF(packers); i++)
    if (self->magic_bytes >= packers[i].offset + packers[i].size &&
        memcmp(self->magic + packers[i].offset, packers[i].magic, packers[i].size) == 0)
      return levada_fail(error, LEVADA_INVALID,
                         "%s is packed with %s, and only gzip is unpacked: pipe it in from '%s', or set gzip=false if "
                         "it is raw data",
                         self->name, packers[i].name, packers[i].command);
  return LEVADA_OK;
}

// A member ends with its size modulo 2^32. That is no use for a large file, or one of many members.
static uint64_t guess_unpacked_size(const source *self) {
  uint8_t last[4];
  if (self->size < sizeof last ||
      pread(self->descriptor, last, sizeof last, (off_t)(self->first + self->size - sizeof last)) != sizeof last)
    return self->size;
  uint64_t stated = last[0] | last[1] << 8 | last[2] << 16 | (uint64_t)last[3] << 24;
  return stated >= self->size ? stated : USUAL_RATIO * self->size;
}

static levada_status start_unpacking(source *self, levada_error *error) {
  self->unpacker = calloc(1, sizeof *self->unpacker);
  if (!self->unpacker || inflateInit2(&self->unpacker->stream, GZIP_WINDOW) != Z_OK) return fail_memory(error, "gzip");
  bool old = lzw_recognise(self->magic, self->magic_bytes);
  if (self->regular) self->likely_size = old ? USUAL_RATIO * self->size : guess_unpacked_size(self);
  if (!old) return LEVADA_OK;
  self->unpacker->old = calloc(1, sizeof(lzw));
  if (!self->unpacker->old) return fail_memory(error, "unpacking");
  lzw_init(self->unpacker->old, self->magic);
  return LEVADA_OK;
}

levada_status source_init(source *self, const char *path, bool unpack, levada_error *error) {
  bool standard = strcmp(path, "-") == 0;
  *self = (source){strdup(standard ? "standard input" : path), -1};
  if (!self->name) return fail_memory(error, path);
  self->descriptor = standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
  struct stat about;
  if (self->descriptor < 0 || fstat(self->descriptor, &about) != 0) return fail_io(error, "read", self->name, errno);
  if (S_ISDIR(about.st_mode)) return levada_fail(error, LEVADA_IO, "cannot read %s: it is a folder", self->name);
  off_t first = S_ISREG(about.st_mode) ? lseek(self->descriptor, 0, SEEK_CUR) : -1;
  self->regular = first >= 0 && first <= about.st_size;
  if (self->regular) {
    self->first = (uint64_t)first;
    self->likely_size = self->size = (uint64_t)(about.st_size - first);
  } else {
    fcntl(self->descriptor, F_SETPIPE_SZ, PIPE_BYTES); // Fewer waits, where it is allowed.
  }
  TRY(read_magic(self, error));
  if (!unpack) return LEVADA_OK;
  bool gzip = self->magic_bytes >= 3 && memcmp(self->magic, "\x1f\x8b\x08", 3) == 0;
  return gzip || lzw_recognise(self->magic, self->magic_bytes) ? start_unpacking(self, error)
                                                               : refuse_other_packers(self, error);
}

static void stop_unpacking(source *self) {
  if (self->unpacker) inflateEnd(&self->unpacker->stream);
  if (self->unpacker) free(self->unpacker->old);
  free(self->unpacker);
  self->unpacker = NULL;
}

void source_deinit(source *self) {
  stop_unpacking(self);
  if (self->descriptor >= 0) close(self->descriptor);
  free(self->name);
}

static const char *packer_of(const source *self) { return self->unpacker->old ? "compress" : "gzip"; }

static levada_status refuse_damage(const source *self, const char *reason, levada_error *error) {
  return levada_fail(error, LEVADA_INVALID,
                     "%s is damaged before byte %" PRIu64 " of its %s data (%s): copy it again, or set gzip=false if "
                     "it is raw data",
                     self->name, self->fetched - self->unpacker->stream.avail_in, packer_of(self), reason);
}

// Between members, zeros are padding, as tapes and tar leave it.
static levada_status unpack_some(source *self, levada_error *error) {
  z_stream *stream = &self->unpacker->stream;
  for (; self->unpacker->between && stream->avail_in && !*stream->next_in; stream->avail_in--) stream->next_in++;
  if (!stream->avail_in) return LEVADA_OK;
  self->unpacker->between = false;
  int result = inflate(stream, Z_NO_FLUSH);
  if (result == Z_MEM_ERROR) return fail_memory(error, "gzip");
  if (result != Z_OK && result != Z_STREAM_END)
    return refuse_damage(self, stream->msg ? stream->msg : "no reason given", error);
  self->unpacker->between = result == Z_STREAM_END;
  if (result == Z_STREAM_END) inflateReset(stream);
  return LEVADA_OK;
}

static levada_status unpack_old(source *self, levada_error *error) {
  z_stream *stream = &self->unpacker->stream;
  bool sound =
      lzw_unpack(self->unpacker->old, &stream->next_in, &stream->avail_in, &stream->next_out, &stream->avail_out);
  self->unpacker->between = lzw_may_end(self->unpacker->old);
  return sound ? LEVADA_OK : refuse_damage(self, "a code has no string", error);
}

levada_status source_read(source *self, void *to, size_t wanted, size_t *out_size, levada_error *error) {
  wanted = size_min(wanted, 1 << 30);
  if (!self->unpacker) return fetch(self, to, wanted, out_size, error);
  z_stream *stream = &self->unpacker->stream;
  stream->next_out = to;
  stream->avail_out = (uInt)wanted;
  for (*out_size = 0; !*out_size; *out_size = wanted - stream->avail_out) {
    size_t size = stream->avail_in;
    if (!size) TRY(fetch(self, stream->next_in = self->unpacker->packed, PACKED_BYTES, &size, error));
    stream->avail_in = (uInt)size;
    TRY((self->unpacker->old ? unpack_old : unpack_some)(self, error));
    if (size || stream->avail_out < wanted) continue;
    if (self->unpacker->between) return LEVADA_OK;
    return levada_fail(error, LEVADA_INVALID, "%s is cut off at byte %" PRIu64 ", in its %s data", self->name,
                       self->fetched, packer_of(self));
  }
  return LEVADA_OK;
}

void source_rewind(source *self) {
  self->fetched = 0;
  if (!self->unpacker) return;
  inflateReset(&self->unpacker->stream);
  if (self->unpacker->old) lzw_init(self->unpacker->old, self->magic);
  self->unpacker->stream.avail_in = 0;
  self->unpacker->between = false;
}

void source_replace(source *self, int descriptor, uint64_t size_bytes) {
  stop_unpacking(self);
  close(self->descriptor);
  self->descriptor = descriptor;
  self->regular = true;
  self->first = self->fetched = 0;
  self->likely_size = self->size = size_bytes;
}
