#include "workloads/convert/images/folder.h"

#include "engine/base/clock.h"
#include "engine/base/error.h"
#include "engine/base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct folder {
  char *path;    // With no slash at its end, so the root is empty.
  char *waiting; // Inside the folder if that exists, since it may be a file system of its own, or else beside it.
  DIR *listing;  // Of `waiting`.
  int target;    // The folder, or -1 if it is new.
  int file;      // The one being written, or -1.
};

static levada_status fail_folder(const folder *self, levada_error *error) {
  levada_fail(error, LEVADA_IO, "cannot write in the folder %s/: %s", self->path, strerror(errno));
  return LEVADA_IO;
}

static levada_status make_waiting(folder *self, const char *path, levada_error *error) {
  self->target = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
  if (self->target < 0 && errno != ENOENT) return fail_folder(self, error);
  const char *slash = strrchr(self->path, '/');
  size_t kept = self->target >= 0 ? strlen(self->path) + 1 : slash ? (size_t)(slash - self->path) + 1 : 0;
  char *waiting = NULL;
  if (asprintf(&waiting, "%.*s.levada.%x-%" PRIx64 ".part", (int)kept, path, (unsigned)getpid(), clock_ns()) < 0)
    return fail_memory(error, path);
  if (mkdir(waiting, 0777) != 0) {
    levada_status status = fail_folder(self, error);
    free(waiting);
    return status;
  }
  self->waiting = waiting;
  self->listing = opendir(waiting);
  return self->listing ? LEVADA_OK : fail_folder(self, error);
}

levada_status folder_open(const char *path, folder **out_folder, levada_error *error) {
  *out_folder = NULL;
  size_t length = strlen(path);
  while (length > 0 && path[length - 1] == '/') length--;
  folder *self = malloc(sizeof *self);
  if (!self) return fail_memory(error, path);
  *self = (folder){strndup(path, length), .target = -1, .file = -1};
  levada_status status = self->path ? make_waiting(self, path, error) : fail_memory(error, path);
  if (status == LEVADA_OK)
    *out_folder = self;
  else
    folder_close(self);
  return status;
}

static const char *next_name(folder *self) {
  for (const struct dirent *entry = NULL; (entry = readdir(self->listing));)
    if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0) return entry->d_name;
  return NULL;
}

void folder_close(folder *self) {
  if (!self) return;
  if (self->file >= 0) close(self->file);
  if (self->target >= 0) close(self->target);
  if (self->listing && self->waiting) {
    rewinddir(self->listing);
    for (const char *name = NULL; (name = next_name(self));) unlinkat(dirfd(self->listing), name, 0);
  }
  if (self->listing) closedir(self->listing);
  if (self->waiting) rmdir(self->waiting);
  free(self->waiting);
  free(self->path);
  free(self);
}

levada_status folder_begin_file(folder *self, const char *name, levada_error *error) {
  self->file = openat(dirfd(self->listing), name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  return self->file >= 0 ? LEVADA_OK : fail_folder(self, error);
}

levada_status folder_write(folder *self, struct iovec *pieces, int count, levada_error *error) {
  while (count > 0) {
    ssize_t written = writev(self->file, pieces, count);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) return fail_folder(self, error);
    for (; count > 0 && (size_t)written >= pieces->iov_len; pieces++, count--) written -= pieces->iov_len;
    if (count > 0) *pieces = (struct iovec){(char *)pieces->iov_base + written, pieces->iov_len - written};
  }
  return LEVADA_OK;
}

levada_status folder_end_file(folder *self, levada_error *error) {
  int result = close(self->file);
  self->file = -1;
  return result == 0 ? LEVADA_OK : fail_folder(self, error);
}

static bool same_bytes(const folder *self, const char *name) {
  int old = openat(self->target, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  int fresh = openat(dirfd(self->listing), name, O_RDONLY | O_CLOEXEC);
  bool same = old >= 0 && fresh >= 0;
  for (ssize_t size = 1; same && size > 0;) {
    char ours[16384], theirs[sizeof ours];
    size = read(fresh, ours, sizeof ours);
    same = size >= 0 && read(old, theirs, sizeof theirs) == size && memcmp(ours, theirs, size) == 0;
  }
  if (old >= 0) close(old);
  if (fresh >= 0) close(fresh);
  return same;
}

// Lists the files that the folder lacks, each followed by a slash.
static levada_status list_missing(folder *self, text *names, levada_error *error) {
  rewinddir(self->listing);
  for (const char *name = NULL; (name = next_name(self));) {
    struct stat existing;
    if (fstatat(self->target, name, &existing, AT_SYMLINK_NOFOLLOW) != 0) {
      if (errno != ENOENT) return fail_folder(self, error);
      text_append(names, "%s/", name);
    } else if (!S_ISREG(existing.st_mode) || !same_bytes(self, name)) {
      return levada_fail(error, LEVADA_IO, "%s/%s exists and has other content; remove it, or name another folder",
                         self->path, name);
    }
  }
  return names->failed ? fail_memory(error, self->path) : LEVADA_OK;
}

static levada_status move_all(folder *self, text *names, levada_error *error) {
  for (size_t at = 0; at < names->length; at += strlen(names->data + at) + 1) {
    char *name = names->data + at;
    *strchr(name, '/') = '\0';
    if (renameat(dirfd(self->listing), name, self->target, name) == 0) continue;
    levada_status status = fail_folder(self, error);
    for (const char *moved = names->data; moved < name; moved += strlen(moved) + 1) unlinkat(self->target, moved, 0);
    return status;
  }
  return LEVADA_OK;
}

levada_status folder_commit(folder *self, levada_error *error) {
  if (self->target < 0) {
    if (rename(self->waiting, self->path) != 0) return fail_folder(self, error);
    free(self->waiting);
    self->waiting = NULL;
    return LEVADA_OK;
  }
  text names = {0};
  levada_status status = list_missing(self, &names, error);
  if (status == LEVADA_OK) status = move_all(self, &names, error);
  text_deinit(&names);
  return status;
}
