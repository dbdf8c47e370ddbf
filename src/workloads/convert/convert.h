// A conversion as a flow.
#ifndef LEVADA_CONVERT_CONVERT_H
#define LEVADA_CONVERT_CONVERT_H

#include "workloads/convert/task.h"
#include "workloads/flow/flow.h"

// Adds and joins the actors `read`, `transform` and `write`. Each setting goes to all of them that declare it, and
// `from` and `to` to none.
levada_status convert_build(levada_flow *flow, const convert_task *task, const char *in, const char *out,
                            const levada_settings *settings, levada_error *error);

#endif
