// Natives for a transmitter. packets.in has a number a line: each packet's length, and then its bytes.
#include <stdio.h>
#include <stdlib.h>

static FILE *packets, *samples;

static int next_number(void) {
  char line[32];
  if (!fgets(line, sizeof line, packets)) exit(0);
  return (int)strtol(line, NULL, 0);
}

void source_init(void) {
  packets = fopen("packets.in", "r");
  samples = fopen("samples.out", "w");
  if (!packets || !samples) exit(1);
}

int source_sizeOfFile(void) { return next_number(); }
unsigned char source_readByte(void) { return (unsigned char)next_number(); }
void throw_away(int sample) { fprintf(samples, "%d\n", sample); }
void print_cyclecount(void) { puts("packet sent"); }
