// What a rank does for rank 0. On rank 0 itself, a thread does it while a job needs one.
#ifndef LEVADA_RUN_CLUSTER_SERVER_H
#define LEVADA_RUN_CLUSTER_SERVER_H

#include "engine/device/device.h"

#include <levada/catalogue.h>

// The reply to a LETTER_PING is the rank's clock_ns.

// A LETTER_INQUIRY holds a bool: whether to look for an accelerator if the rank's options name no device.
typedef struct server_offer {
  bool named, found; // If neither, the device is the CPU.
  device_address device;
  char name[128];
  size_t cores;
  double device_bytes;
} server_offer;

// Until a LETTER_DISMISS, or the post fails.
levada_status server_run(const levada_catalogue *catalogue, const levada_settings *options, levada_error *error);

typedef struct server_thread server_thread;

// `options` must outlive it. Stopping waits for the letters that came before.
levada_status server_start(const levada_settings *options, server_thread **out_thread, levada_error *error);
void server_stop(server_thread *thread);

#endif
