// probe_faddeeva ERROR: turns the complex doubles s on standard input into erfcx(s), by the series for that error.
#include "workloads/science/green/green.h"
#include "workloads/science/simd.h"

#include <stdio.h>
#include <stdlib.h>

SIMD_DECLARE(green_routines, green_routines);

int main(int count, char **arguments) {
  if (count != 2) return 2;
  faddeeva_series series = faddeeva_series_for(strtod(arguments[1], NULL));
  double value[2];
  while (fread(value, sizeof value, 1, stdin) == 1) {
    green_routines_plain.erfcx(&series, value);
    if (fwrite(value, sizeof value, 1, stdout) != 1) return 1;
  }
  return 0;
}
