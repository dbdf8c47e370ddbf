#include "engine/run/background.h"

#include "engine/base/error.h"
#include "engine/run/spin.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

struct background {
  levada_job *job;
  pthread_t thread;
  sem_t begun, finished;
  bool running, quitting;
  size_t mode;
  uint64_t iterations;
  levada_status status;
  levada_error error;
};

static void await(sem_t *signal) {
  for (spin state = {.limit_ns = SPIN_FOR_TILES_NS}; spin_again(&state);)
    if (sem_trywait(signal) == 0) return;
  while (sem_wait(signal) != 0 && errno == EINTR) continue;
}

static void *serve(void *context) {
  background *self = context;
  for (await(&self->begun); !self->quitting; await(&self->begun)) {
    self->status = levada_job_run(self->job, self->mode, self->iterations, &self->error);
    sem_post(&self->finished);
  }
  return NULL;
}

levada_status background_create(levada_job *job, background **out_background, levada_error *error) {
  background *self = *out_background = calloc(1, sizeof *self);
  if (!self) return fail_memory(error, "a thread");
  self->job = job;
  sem_init(&self->begun, 0, 0);
  sem_init(&self->finished, 0, 0);
  int cause = thread_start(&self->thread, serve, self);
  if (!cause) return LEVADA_OK;
  free(self);
  *out_background = NULL;
  return levada_fail(error, LEVADA_NO_MEMORY, "cannot start a thread: %s", strerror(cause));
}

void background_destroy(background *self) {
  if (!self) return;
  background_finish(self, NULL);
  self->quitting = true;
  sem_post(&self->begun);
  pthread_join(self->thread, NULL);
  sem_destroy(&self->begun);
  sem_destroy(&self->finished);
  free(self);
}

void background_begin(background *self, size_t mode, uint64_t iterations) {
  self->mode = mode;
  self->iterations = iterations;
  self->running = true;
  sem_post(&self->begun);
}

levada_status background_finish(background *self, levada_error *error) {
  if (!self->running) return LEVADA_OK;
  await(&self->finished);
  self->running = false;
  return self->status == LEVADA_OK ? LEVADA_OK : levada_fail(error, self->status, "%s", self->error.message);
}
