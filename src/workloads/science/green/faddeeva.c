// The coefficients of the series in faddeeva.cl.
#include "workloads/science/green/green.h"

// They are the cosine series of (L^2 + t^2) exp(-t^2) in the angle with t = L tan(angle / 2).
faddeeva_series faddeeva_series_for(double error) {
  // The largest relative errors in the half plane, with 16, 24 and 32 terms.
  static const double errors[] = {5e-7, 5e-10, 4e-13};
  faddeeva_series series = {16};
  for (int i = 0; i < 3 && errors[i] > error; i++) series.count += 8;
  series.scale = sqrt(series.count / M_SQRT2);

  int nodes = 2 * series.count; // In half a turn.
  long double samples[2 * FADDEEVA_MOST_TERMS], cosines[4 * FADDEEVA_MOST_TERMS], scale = series.scale;
  for (int i = 0; i < 2 * nodes; i++) cosines[i] = cosl(M_PIl * i / nodes);
  for (int i = 0; i < nodes; i++) {
    long double t = scale * tanl(M_PIl * i / (2 * nodes));
    samples[i] = (scale * scale + t * t) * expl(-t * t);
  }
  for (int n = 1; n <= series.count; n++) {
    long double sum = samples[0];
    for (int i = 1; i < nodes; i++) sum += 2 * samples[i] * cosines[n * i % (2 * nodes)];
    series.terms[series.count - n] = (double)(sum / nodes);
  }
  return series;
}
