// CAL dataflow networks (docs/cal.md). A path that ends in ".cal" is an actor or a unit, and any other an XDF network.
//
// `roots` are searched in order, before those that the file's place suggests. Unless `out_messages` is null, it gets
// the compiler's errors and warnings, each with its place, its line and a caret; the caller frees them. They are null
// if there are none, and after a failure that is not the compiler's. `error` has room only for the first errors.
#ifndef LEVADA_CAL_H
#define LEVADA_CAL_H

#include <levada/flow.h>

// Prepares to run a network. `natives` are C files with native functions. `settings` may be null, or hold the
// network's parameters and:
//   input, reference, output, folder, frames, loops   as -i, -o, -w, -d, -f and -l of `levada run`
//   prints                                            where `print` goes: stdout (the default), stderr or none
//   bounds                                            on (the default) or off: whether the CPU checks indices
//   fuse                                              on (the default) or off: whether neighbours may become one actor
//   slack                                             on (the default) or off: whether channels may exceed their size
LEVADA_API levada_status levada_cal_load(const char *path, const char *const *roots, size_t root_count,
                                         const char *const *natives, size_t native_count,
                                         const levada_settings *settings, levada_flow **out_flow, char **out_messages,
                                         levada_error *error);

// Parses and types a file and what it uses. A parameter may lack a value. `settings` may be null, or hold a network's.
LEVADA_API levada_status levada_cal_check(const char *path, const char *const *roots, size_t root_count,
                                          const levada_settings *settings, char **out_messages, levada_error *error);

#endif
