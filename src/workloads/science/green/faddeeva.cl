// erfcx(s) = exp(s^2) erfc(s) = w(i s) for Re s >= 0, where w is Faddeeva's function, by Weideman's series (SIAM J.
// Numer. Anal. 31, 1994): with r = 1 / (L + s), it is r / sqrt(pi) + r^2 p(2 L r - 1) for a real polynomial p.
//
// A `real` is a `scalar` in a kernel, and a vector of them on the host. Its functions come before this.

typedef struct complex_real {
  real re, im;
} complex_real;

LEVADA_FUNCTION complex_real complex_of(real re, real im) {
  complex_real value = {re, im};
  return value;
}

// a b + c
LEVADA_FUNCTION complex_real complex_fma(complex_real a, complex_real b, complex_real c) {
  return complex_of(real_fma(a.re, b.re, real_fma(-a.im, b.im, c.re)),
                    real_fma(a.re, b.im, real_fma(a.im, b.re, c.im)));
}

LEVADA_FUNCTION complex_real complex_times(complex_real a, complex_real b) {
  return complex_of(real_fma(a.re, b.re, -a.im * b.im), real_fma(a.re, b.im, a.im * b.re));
}

#define OVER_ROOT_PI ((scalar)WIDE(0.56418958354775628695))

// Replaces each of one or two values by its erfcx. Two at once fill each other's waits. Dividing p by the real
// quadratic that has the argument as a root takes two products for a term, where Horner's rule takes four.
LEVADA_FUNCTION void erfcx_complex(GREEN_CONSTANT faddeeva_series *series, complex_real *values, int count) {
  complex_real r[2], z[2];
  real trace[2], norm[2], high[2], low[2];
  for (int i = 0; i < count; i++) {
    real re = values[i].re + series->scale, im = values[i].im, inverse = real_inverse(real_fma(re, re, im * im));
    r[i] = complex_of(re * inverse, -im * inverse);
    z[i] = complex_of(r[i].re * (2 * series->scale) - 1, r[i].im * (2 * series->scale));
    trace[i] = 2 * z[i].re;
    norm[i] = -real_fma(z[i].re, z[i].re, z[i].im * z[i].im);
    high[i] = real_of(series->terms[0]);
    low[i] = real_of(series->terms[1]);
  }
  GREEN_UNROLL
  for (int term = 2; term < series->count; term++)
    for (int i = 0; i < count; i++) {
      real next = real_fma(trace[i], high[i], low[i]);
      low[i] = real_fma(norm[i], high[i], real_of(series->terms[term]));
      high[i] = next;
    }
  for (int i = 0; i < count; i++) {
    complex_real p = complex_of(real_fma(z[i].re, high[i], low[i]), z[i].im * high[i]);
    values[i] = complex_times(r[i], complex_fma(r[i], p, complex_of(real_of(OVER_ROOT_PI), real_of(0))));
  }
}

// The same for two real values.
LEVADA_FUNCTION void erfcx_real(GREEN_CONSTANT faddeeva_series *series, real values[2]) {
  real r[2], z[2], square[2], odd[2], even[2];
  for (int i = 0; i < 2; i++) {
    r[i] = real_inverse(values[i] + series->scale);
    z[i] = r[i] * (2 * series->scale) - 1;
    square[i] = z[i] * z[i];
    odd[i] = real_of(series->terms[0]);
    even[i] = real_of(series->terms[1]);
  }
  GREEN_UNROLL
  for (int term = 2; term < series->count; term += 2)
    for (int i = 0; i < 2; i++) {
      odd[i] = real_fma(odd[i], square[i], real_of(series->terms[term]));
      even[i] = real_fma(even[i], square[i], real_of(series->terms[term + 1]));
    }
  for (int i = 0; i < 2; i++) values[i] = r[i] * real_fma(r[i], real_fma(odd[i], z[i], even[i]), real_of(OVER_ROOT_PI));
}
