// Which conversion a user means.
#ifndef LEVADA_CONVERT_GUESS_H
#define LEVADA_CONVERT_GUESS_H

#include "workloads/convert/task.h"

// Goes by the settings `from` and `to`, then by the start of `in`, which it leaves unread, and then by the two names.
levada_status convert_guess(input *in, const char *out, const levada_settings *settings, const convert_task **out_task,
                            levada_error *error);

#endif
