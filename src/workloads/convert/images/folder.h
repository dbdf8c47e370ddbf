// New files for a folder, which appear together or not at all. Until then they wait in a hidden folder.
#ifndef LEVADA_IMAGES_FOLDER_H
#define LEVADA_IMAGES_FOLDER_H

#include <levada/status.h>

#include <sys/uio.h>

typedef struct folder folder;

// The folder need not exist, but its parent must.
levada_status folder_open(const char *path, folder **out_folder, levada_error *error);
// Without a commit, leaves the path as it was.
void folder_close(folder *self);

// Starts a file, whose name has no slash. The last one must have ended.
levada_status folder_begin_file(folder *self, const char *name, levada_error *error);
// Appends to it, and uses up `pieces`.
levada_status folder_write(folder *self, struct iovec *pieces, int count, levada_error *error);
levada_status folder_end_file(folder *self, levada_error *error);

// Never replaces a file: one of the same name is refused, unless its bytes are the same too.
levada_status folder_commit(folder *self, levada_error *error);

#endif
