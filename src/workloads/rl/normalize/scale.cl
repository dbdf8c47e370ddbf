// How one value is normalised, on every device and in every export. No sum follows a product, so nothing can be fused.

// The mean is `mean + residue`, which keeps a small spread around a large mean.
typedef struct rl_scale {
  float mean, residue, factor, limit;
} rl_scale;

LEVADA_FUNCTION float rl_scale_apply(rl_scale scale, float value) {
  value = (value - scale.mean - scale.residue) * scale.factor;
  return value < -scale.limit ? -scale.limit : value > scale.limit ? scale.limit : value;
}
