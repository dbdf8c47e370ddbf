// Limits that acting and learning share.

// Keeps a NaN, as PyTorch's clamp does.
LEVADA_FUNCTION float rl_clamp(float x, float low, float high) { return x < low ? low : x > high ? high : x; }

// The logarithm of the standard deviation of SAC's actions, from its actor's output.
LEVADA_FUNCTION float rl_log_std(float output) { return rl_clamp(output, -20.0f, 2.0f); }
