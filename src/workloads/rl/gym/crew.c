#include "workloads/rl/gym/crew.h"

#include "engine/base/error.h"
#include "engine/base/settings.h"
#include "engine/base/sizes.h"
#include "engine/device/cpu/cpu.h"
#include "engine/run/spin.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

enum { TIGHT_SPIN_NS = 200000, ROOMY_SPIN_NS = 1200000, MOST_MISSES = 6, NAP_NS = 50000000 };
enum { PAUSES_A_LOOK = 8 }; // The worker may be on the other thread of this core.
enum { STARTING_SECONDS = 10, STOPPING_SECONDS = 3 };

static size_t first_copy(const gym_crew *crew, size_t worker) { return worker * crew->copies / crew->count; }

// Spinning in vain keeps a core from others, so then the next few waits sleep at once.
static bool spin_for(gym_crew *crew, sem_t *done) {
  if (sem_trywait(done) == 0) return true;
  if (crew->spin_ns == 0) return false;
  if (crew->rests > 0) {
    crew->rests--;
    return false;
  }
  for (spin state = {.limit_ns = crew->spin_ns}; spin_again(&state);) {
    if (state.turns % PAUSES_A_LOOK || sem_trywait(done) != 0) continue;
    crew->misses = 0;
    return true;
  }
  crew->misses += crew->misses < MOST_MISSES;
  crew->rests = (1U << crew->misses) - 2;
  return false;
}

// Time is counted in naps, so a job that was suspended is not taken for hung.
static levada_status sleep_for(const gym_crew *crew, size_t worker, double spare_seconds, levada_error *error) {
  const rl_gym *gym = crew->gym;
  sem_t *done = &crew->controls[worker].done;
  double limit = gym->timeout_seconds * (double)(first_copy(crew, worker + 1) - first_copy(crew, worker));
  for (double waited = 0, stopping = 0;;) {
    uint64_t until = clock_ns() + NAP_NS;
    if (sem_clockwait(done, CLOCK_MONOTONIC,
                      &(struct timespec){(time_t)(until / 1000000000), (long)(until % 1000000000)}) == 0)
      return LEVADA_OK;
    if (errno == ETIMEDOUT) waited += NAP_NS / 1e9;
    if (gym->stop && atomic_load(gym->stop)) stopping += NAP_NS / 1e9;
    if (gym_process_has_ended(&crew->process, 0))
      return sem_trywait(done) == 0
                 ? LEVADA_OK
                 : levada_fail(error, LEVADA_FAILED,
                               "%.300s has ended without a word: it was killed, or is not Python 3.10 or later",
                               crew->process.python.data);
    if (stopping >= STOPPING_SECONDS)
      return levada_fail(error, LEVADA_INTERRUPTED, "interrupted while it did not answer");
    if (limit > 0 && waited >= limit + spare_seconds)
      return levada_fail(error, LEVADA_FAILED,
                         "its Python process hangs: no answer in %g s. If it is only slow, raise env_timeout",
                         limit + spare_seconds);
  }
}

static levada_status report(const gym_control *control, levada_status status, levada_error *error) {
  return levada_fail(error, status, "%.*s", (int)sizeof control->message, control->message);
}

void gym_crew_command(gym_crew *crew, int32_t command) {
  for (gym_control *control = crew->controls; control < crew->controls + crew->heard; control++) {
    control->command = command;
    sem_post(&control->go);
  }
  crew->heard = 0;
}

levada_status gym_crew_await(gym_crew *crew, size_t copy, levada_error *error) {
  for (; first_copy(crew, crew->heard) <= copy; crew->heard++)
    if (!spin_for(crew, &crew->controls[crew->heard].done)) TRY(sleep_for(crew, crew->heard, 0, error));
  const gym_control *control = &crew->controls[crew->heard - 1];
  bool failed = control->failure && copy >= first_copy(crew, crew->heard - 1) + (size_t)control->culprit;
  return failed ? report(control, LEVADA_FAILED, error) : LEVADA_OK;
}

// The fewest workers that are as quick as one a core. They and Levada spin only if each has a core to itself.
static void share_out(gym_crew *crew, const rl_config *config) {
  size_t cores = cpu_cores(), usable = crew->gym->cores ? size_min(crew->gym->cores, cores) : cores;
  crew->copies = config->n_envs;
  crew->count = divide_up(crew->copies, divide_up(crew->copies, usable));
  size_t busy = crew->count + (config->lag > 0 ? 2 : 1);
  if (busy > cores) return;
  crew->worker_spin_ns = busy + 2 <= cores ? ROOMY_SPIN_NS : TIGHT_SPIN_NS;
  crew->spin_ns = config->lag > 0 ? crew->worker_spin_ns : ROOMY_SPIN_NS; // Without a lag, no learner wants the core.
}

static levada_status send_request(gym_crew *crew, const levada_settings *arguments, uint64_t seed,
                                  levada_error *error) {
  const rl_gym *gym = crew->gym;
  json_t *request = json_pack("{ss ss s{} sI sI sI sI}", "id", gym->type.name, "wrappers",
                              gym->wrappers.data ? gym->wrappers.data : "[]", "arguments", "copies",
                              (json_int_t)crew->copies, "processes", (json_int_t)crew->count, "seed", (json_int_t)seed,
                              "spin_ns", (json_int_t)crew->worker_spin_ns);
  bool whole = request != NULL;
  const char *key = NULL, *value = NULL;
  for (size_t i = 0; whole && settings_entry(arguments, i, &key, &value); i++)
    whole = json_object_set_new(json_object_get(request, "arguments"), key, json_string(value)) == 0;
  levada_status status = whole ? gym_process_start(&crew->process, request, gym->type.name, error)
                               : fail_memory(error, "Python's request");
  json_decref(request);
  return status;
}

static levada_status await_start(gym_crew *crew, levada_error *error) {
  for (; crew->heard < crew->count; crew->heard++) {
    TRY(sleep_for(crew, crew->heard, STARTING_SECONDS, error));
    const gym_control *control = &crew->controls[crew->heard];
    if (control->failure)
      return report(control, control->failure == GYM_RAISED ? LEVADA_FAILED : LEVADA_INVALID, error);
    if (control->digest != crew->controls->digest)
      return levada_fail(error, LEVADA_INVALID, "its copies have different spaces");
  }
  return LEVADA_OK;
}

// A name that Gymnasium lacks, or could not be asked about, may be a misspelt one of the catalogue.
static levada_status explain(const gym_crew *crew, const levada_error *cause, levada_error *error) {
  const rl_gym *gym = crew->gym;
  int failure = crew->controls->failure;
  bool unasked = !crew->process.id || failure == GYM_NO_GYMNASIUM;
  if (unasked || failure == GYM_UNKNOWN_ID)
    return levada_fail(error, LEVADA_INVALID, "%s\n%s: %s", gym->unknown.message,
                       unasked ? "For an environment of Gymnasium's" : "Gymnasium lacks it too", cause->message);
  return levada_fail(error, cause->status, "%s: %s", gym->type.name, cause->message);
}

levada_status gym_crew_init(gym_crew *crew, const rl_gym *gym, const levada_settings *arguments,
                            const rl_config *config, levada_error *error) {
  *crew = (gym_crew){gym};
  share_out(crew, config);
  size_t size_bytes = crew->count * sizeof *crew->controls;
  TRY(gym_process_init(&crew->process, size_bytes, error));
  void *memory = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, crew->process.shared, 0);
  if (memory == MAP_FAILED) return fail_memory(error, "the workers");
  crew->controls = memory;
  for (gym_control *control = crew->controls; control < crew->controls + crew->count; control++) {
    sem_init(&control->go, true, 0);
    sem_init(&control->done, true, 0);
  }
  levada_error cause;
  if (send_request(crew, arguments, config->seed + config->first_env, &cause) == LEVADA_OK &&
      await_start(crew, &cause) == LEVADA_OK)
    return LEVADA_OK;
  return explain(crew, &cause, error);
}

void gym_crew_deinit(gym_crew *crew) {
  gym_process_deinit(&crew->process);
  if (crew->controls) munmap(crew->controls, crew->count * sizeof *crew->controls);
}
