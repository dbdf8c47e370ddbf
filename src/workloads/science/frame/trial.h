// Timing one application on arrays in memory, in a real job.
#ifndef LEVADA_SCIENCE_TRIAL_H
#define LEVADA_SCIENCE_TRIAL_H

#include "workloads/science/science.h"

enum { TRIAL_MOST_COPIES = 16, TRIAL_MOST_REPEATS = 99 };

typedef struct trial_request {
  const science_app *app;
  const science_sample *sample;
  const levada_settings *options; // As for levada_job_create.
  size_t copies;                  // So many independent actors take the same input.
  size_t repeats;
  bool unjudged; // For input that the application's `judge` does not know.
} trial_request;

// The times are medians for one pass of the whole input.
typedef struct trial_result {
  double startup_seconds; // Creating the job.
  double seconds;         // From the host's memory to the host's memory, for all the copies.
  double actor_seconds;   // The first copy's firings alone. On an accelerator, between events on its queue.
  double error;           // The judge's, on the first pass.
  actor_work work;        // These two are one copy's.
  double items;
  char device[24]; // Where it ran.
} trial_result;

// Runs one pass, and fails with LEVADA_FAILED if any copy's result is beyond the tolerance. Then times `repeats` more.
levada_status science_trial(const trial_request *request, trial_result *out_result, levada_error *error);

// Calls `app->sample`. Call science_sample_deinit also after a failure.
levada_status science_sample_init(science_sample *sample, const science_app *app, double scale, uint64_t seed,
                                  levada_error *error);
void science_sample_deinit(science_sample *sample);

#endif
