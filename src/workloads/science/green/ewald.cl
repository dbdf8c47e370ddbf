// The two Ewald sums at a point of the unit cell, shared by the host and the devices. Their terms are alike:
//
//   a source, with x = E d and a = -i k / 2E:     exp(2ax) erfc(x + a) + exp(-2ax) erfc(x - a)
//   an order, with x = E |z| and a = gamma / 2E:  exp(2ax) erfc(a + x) + exp(-2ax) erfc(a - x)
//
// Each product is exp(-a^2 - x^2) erfcx(s), which cannot overflow while Re s >= 0. Where the second has Re s < 0,
// erfc(s) = 2 - erfc(-s) turns it into 2 exp(-2ax) less such a product.

#define FAR ((scalar)40) // From here on exp(-x^2) is 0.

// 2 exp(-2ax)
LEVADA_FUNCTION complex_real plain_wave(green_wave wave, real x) {
  complex_real value = complex_of(real_of(2), real_of(0));
  if (wave.a[0] != 0) value.re *= real_exp(x * (-2 * wave.a[0]));
  if (wave.a[1] == 0) return value;
  real cosine, sine;
  real_turn(x * (-wave.a[1] * (scalar)WIDE(0.31830988618379067154)), &cosine, &sine);
  return complex_of(value.re * cosine, value.re * sine);
}

// exp(-a^2) (erfcx(a + x) + sign erfcx(s)), where s is whichever of a - x and x - a has Re s >= 0. Without loss `a` is
// real or imaginary, and either halves the work.
LEVADA_FUNCTION complex_real screened(GREEN_CONSTANT faddeeva_series *series, green_wave wave, real x, real sign) {
  real a = real_of(wave.a[0]), b = real_of(wave.a[1]), gap = real_select(x < a, a - x, x - a);
  if (wave.a[1] == 0) {
    real values[2] = {a + x, gap};
    erfcx_real(series, values);
    return complex_of(real_fma(sign, values[1], values[0]) * wave.gauss[0], real_of(0));
  }
  complex_real values[2] = {{a + x, b}, {gap, real_select(x < a, b, -b)}};
  if (wave.a[0] == 0) {
    erfcx_complex(series, values, 1);
    values[1] = complex_of(values[0].re, -values[0].im);
  } else {
    erfcx_complex(series, values, 2);
  }
  return complex_times(
      complex_of(real_of(wave.gauss[0]), real_of(wave.gauss[1])),
      complex_of(real_fma(sign, values[1].re, values[0].re), real_fma(sign, values[1].im, values[0].im)));
}

// Either term. `fade` is exp(-x^2), and `turned` is where the second product has Re s < 0.
LEVADA_FUNCTION complex_real ewald_term(GREEN_CONSTANT faddeeva_series *series, green_wave wave, real x, real fade,
                                        truth turned) {
  complex_real term = screened(series, wave, real_min(x, real_of(FAR)), real_select(turned, real_of(-1), real_of(1)));
  term = complex_of(term.re * fade, term.im * fade);
  if (!truth_any(turned)) return term;
  complex_real plain = plain_wave(wave, x);
  return complex_of(term.re + real_select(turned, plain.re, real_of(0)),
                    term.im + real_select(turned, plain.im, real_of(0)));
}

LEVADA_FUNCTION complex_real sum_sources(GREEN_CONSTANT faddeeva_series *series, green_space space,
                                         LEVADA_GLOBAL const green_source *sources, int count, real x, real y, real z) {
  complex_real sum = complex_of(real_of(0), real_of(0));
  z = real_min(z, real_of(FAR));
  for (int i = 0; i < count; i++) {
    green_source source = sources[i];
    real dx = x - source.x, dy = y - source.y, square = real_fma(dx, dx, real_fma(dy, dy, z * z));
    truth reached = square < space.reach * space.reach;
    if (!truth_any(reached)) continue;
    real inverse = real_inverse_root(square), distance = square * inverse;
    complex_real term = ewald_term(series, space.wave, distance, real_exp(-square), distance < space.wave.a[0]);
    inverse = real_select(reached, inverse, real_of(0));
    sum = complex_fma(term, complex_of(inverse * source.weight[0], inverse * source.weight[1]), sum);
  }
  return sum;
}

LEVADA_FUNCTION complex_real sum_orders(GREEN_CONSTANT faddeeva_series *series, LEVADA_GLOBAL const green_order *orders,
                                        int count, real x, real y, real z) {
  complex_real sum = complex_of(real_of(0), real_of(0));
  real height = real_min(z, real_of(FAR)), fade = real_exp(-height * height);
  for (int i = 0; i < count; i++) {
    green_order order = orders[i];
    real cosine, sine;
    real_turn(real_fma(x, real_of(order.x), y * order.y), &cosine, &sine);
    complex_real weight = complex_of(real_of(order.weight[0]), real_of(order.weight[1]));
    sum = complex_fma(ewald_term(series, order.wave, z, fade, z >= order.wave.a[0]),
                      complex_times(weight, complex_of(cosine, sine)), sum);
  }
  return sum;
}

// A point as the unit cell sees it.
typedef struct green_place {
  wides x, y, z; // Times E. The last is not negative.
  wides phase;   // Of the source that was taken away.
  wides clear;   // Positive, unless the point lies on a source as far as rounding lets one tell.
} green_place;

LEVADA_FUNCTION green_place green_reduce(green_cell cell, wides x, wides y, wides z) {
  wides blur = WIDE(1e-15) * cell.side + WIDE_BLUR * (wides_abs(x) + wides_abs(y));
  wides m = wides_round(x * cell.dual[0][0] + y * cell.dual[0][1]);
  wides n = wides_round(x * cell.dual[1][0] + y * cell.dual[1][1]);
  x = x - m * cell.basis[0][0] - n * cell.basis[1][0];
  y = y - m * cell.basis[0][1] - n * cell.basis[1][1];
  // No phase has a digit left at this height, and nothing overflows yet.
  z = wides_min(wides_abs(z), wides_of(WIDE(1e18) * cell.side));
  wides phase = m * cell.phase[0] + n * cell.phase[1];
  green_place place = {x * cell.split, y * cell.split, z * cell.split, phase - wides_round(phase),
                       wides_min(wides_abs(x) + wides_abs(y) + z - blur, cell.side - blur)};
  return place;
}

// The function, divided by E.
LEVADA_FUNCTION complex_real green_sum(GREEN_CONSTANT faddeeva_series *series, green_space space,
                                       LEVADA_GLOBAL const green_source *sources, int source_count,
                                       LEVADA_GLOBAL const green_order *orders, int order_count, green_place place) {
  real x = (real)place.x, y = (real)place.y, z = (real)place.z, cosine, sine;
  complex_real near_part = sum_sources(series, space, sources, source_count, x, y, z);
  complex_real far_part = sum_orders(series, orders, order_count, x, y, z);
  real_turn((real)place.phase, &cosine, &sine);
  return complex_times(complex_of(near_part.re + far_part.re, near_part.im + far_part.im), complex_of(cosine, sine));
}
