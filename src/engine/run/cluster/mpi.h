// The part of Open MPI's binary interface that is used, opened at run time: only a job under a launcher needs it.
// Versions 3 to 5 share it, under the name libmpi.so.40.
#ifndef LEVADA_RUN_CLUSTER_MPI_H
#define LEVADA_RUN_CLUSTER_MPI_H

#include <levada/status.h>

typedef struct mpi_object *mpi_handle;

typedef struct mpi_status {
  int source, tag, error, cancelled;
  size_t count;
} mpi_status;

enum { MPI_ANY = -1, MPI_SERIALIZED = 2 };

// Each function returns 0 on success.
typedef struct mpi_library {
  int (*init_thread)(int *argc, char ***argv, int required, int *provided);
  int (*finalize)(void);
  int (*rank)(mpi_handle group, int *rank);
  int (*size)(mpi_handle group, int *size);
  int (*set_handler)(mpi_handle group, mpi_handle handler);
  int (*contiguous)(int count, mpi_handle type, mpi_handle *new_type);
  int (*commit)(mpi_handle *type);
  int (*send)(const void *data, int count, mpi_handle type, int to, int tag, mpi_handle group, mpi_handle *request);
  int (*probe)(int from, int tag, mpi_handle group, int *found, mpi_handle *message, mpi_status *status);
  int (*count)(const mpi_status *status, mpi_handle type, int *count);
  int (*receive)(void *data, int count, mpi_handle type, mpi_handle *message, mpi_handle *request);
  int (*test)(mpi_handle *request, int *done, mpi_status *status);
  mpi_handle world, byte, errors_return;
} mpi_library;

// Whether a launcher started this process as one of several ranks, and LEVADA_CLUSTER is not "off".
levada_status mpi_launched(bool *out_several, levada_error *error);

levada_status mpi_open(mpi_library *out_library, levada_error *error);

#endif
