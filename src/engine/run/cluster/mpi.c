#include "engine/run/cluster/mpi.h"

#include "engine/base/error.h"
#include "engine/device/library.h"

#include <stdlib.h>
#include <string.h>

static long number_in(const char *variable) {
  const char *value = getenv(variable);
  return value ? strtol(value, NULL, 10) : 0;
}

levada_status mpi_launched(bool *out_several, levada_error *error) {
  const char *choice = getenv("LEVADA_CLUSTER");
  *out_several = false;
  if (choice && strcmp(choice, "off") == 0) return LEVADA_OK;
  if (choice && *choice)
    return levada_fail(error, LEVADA_INVALID, "LEVADA_CLUSTER is '%.40s': expected off, or nothing", choice);
  // Slurm's `srun --mpi=pmix` sets none of Open MPI's variables.
  *out_several = getenv("OMPI_COMM_WORLD_SIZE") ? number_in("OMPI_COMM_WORLD_SIZE") > 1
                                                : getenv("PMIX_RANK") && number_in("SLURM_NTASKS") > 1;
  if (*out_several || number_in("PMI_SIZE") <= 1) return LEVADA_OK;
  return levada_fail(error, LEVADA_INVALID,
                     "this launcher is not Open MPI's: use its mpirun, or set LEVADA_CLUSTER=off for separate jobs");
}

#define SYMBOL(name, member)                                                                                           \
  { name, offsetof(mpi_library, member) }

levada_status mpi_open(mpi_library *out_library, levada_error *error) {
  static const library_symbol symbols[] = {SYMBOL("MPI_Init_thread", init_thread),
                                           SYMBOL("MPI_Finalize", finalize),
                                           SYMBOL("MPI_Comm_rank", rank),
                                           SYMBOL("MPI_Comm_size", size),
                                           SYMBOL("MPI_Comm_set_errhandler", set_handler),
                                           SYMBOL("MPI_Type_contiguous", contiguous),
                                           SYMBOL("MPI_Type_commit", commit),
                                           SYMBOL("MPI_Isend", send),
                                           SYMBOL("MPI_Improbe", probe),
                                           SYMBOL("MPI_Get_count", count),
                                           SYMBOL("MPI_Imrecv", receive),
                                           SYMBOL("MPI_Test", test),
                                           SYMBOL("ompi_mpi_comm_world", world),
                                           SYMBOL("ompi_mpi_byte", byte),
                                           SYMBOL("ompi_mpi_errors_return", errors_return)};
  void *handle = NULL;
  return library_open("Open MPI", (const char *[]){"libmpi.so.40", NULL}, symbols, COUNT_OF(symbols), out_library,
                      &handle, error);
}
