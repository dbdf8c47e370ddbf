// A Chrome trace, streamed to a file that appears on commit. Any thread may add to it.
#ifndef LEVADA_RUN_TRACE_H
#define LEVADA_RUN_TRACE_H

#include <levada/status.h>

// About 100 MB, which viewers still open. Later events are counted and left out.
#define TRACE_MAX_EVENTS 1000000

typedef struct trace trace;

levada_status trace_create(const char *path, uint64_t most_events, trace **out_trace, levada_error *error);
// Without a commit, leaves no file.
void trace_destroy(trace *log);

// Adds a track and returns its number. They are numbered in a row.
size_t trace_track(trace *log, const char *name);

// Times are as from clock_ns.
void trace_event(trace *log, size_t track, const char *name, uint64_t begin_ns, uint64_t end_ns, size_t firings);

// Later calls, and later events, do nothing.
levada_status trace_commit(trace *log, levada_error *error);

#endif
