// Natives for networks that filter whole numbers: source K reads input_K.in, and the sink writes sink.out.
#include <stdio.h>
#include <stdlib.h>

enum { MOST_SOURCES = 4 };

static FILE *sources[MOST_SOURCES], *sink;

void native_source_init(int tag) {
  char name[32];
  snprintf(name, sizeof name, "input_%d.in", tag);
  if (tag < 0 || tag >= MOST_SOURCES || !(sources[tag] = fopen(name, "r"))) exit(1);
}

// The exit parks only this source, so the samples that are on their way still reach the sink.
int native_source_produce(int tag) {
  char line[32];
  if (!fgets(line, sizeof line, sources[tag])) exit(0);
  return (int)strtol(line, NULL, 10);
}

void native_sink_init(void) {
  if (!(sink = fopen("sink.out", "w"))) exit(1);
}

void native_sink_consume(int sample) { fprintf(sink, "%d\n", (short)sample); }
