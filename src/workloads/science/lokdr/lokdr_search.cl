// The course of LoKDR's search, shared by the host and the devices.
//
// A trial is a feature: the set with that feature added, or removed if it is a member. An exponent is a squared
// distance over 2 sigma^2. Densities and scores are held as logarithms, so nothing underflows.

// The columns of the result.
enum { LOKDR_SIZE, LOKDR_SCORE, LOKDR_LOG_SCORE, LOKDR_MEMBERS };

// A sample's density is the sum of its k largest terms. For any threshold t, the sum over all terms of
// max(term - exp(-t), 0), plus k exp(-t), is at least the density, and equals it if just k exponents lie below t. If t
// is within w of such a place and c lie below it, the relative excess is at most |c - k| w / k. So t is found by
// halving, until that is below the slack, or until t lies so far above the least exponent that the rest cannot matter.
#define LOKDR_ROUGH_SLACK 1e-6f
#define LOKDR_ROUGH_REACH 24.0f
#define LOKDR_EXACT_SLACK 1e-14
#define LOKDR_EXACT_REACH 48.0

typedef struct lokdr_progress {
  int again; // Whether there is another round.
  int removing;
  int size;   // Of the set, whose members are kept in rising order.
  int trials; // Those that this round scores in double precision.
  levada_u32 rounds, rescored;
} lokdr_progress;

// Logarithms of scores that are closer than this count as equal.
LEVADA_FUNCTION double lokdr_tie(double log_score) { return 1e-9 * fmax(1.0, fabs(log_score)); }

// The most that single precision can change the logarithm of a score. `radius` is the largest value of the trial's
// feature, once centred and scaled.
LEVADA_FUNCTION double lokdr_doubt(double log_normal, double log_outlier, double radius, int samples) {
  double unit = 1.2e-7, exponent = fmax(fabs(log_normal), fabs(log_outlier)) + 48, shift = unit * radius;
  return 2 * shift * (2 * sqrt(exponent) + 3 * shift) + unit * (4 * exponent + 2.0 * samples);
}

LEVADA_FUNCTION void lokdr_record(LEVADA_GLOBAL double *row, LEVADA_GLOBAL const int *set, int size, int wanted,
                                  double log_score) {
  row[LOKDR_SIZE] = size;
  row[LOKDR_SCORE] = log_score < 709.782712893 ? exp(log_score) : 1.7976931348623157e308;
  row[LOKDR_LOG_SCORE] = log_score;
  for (int i = 0; i < wanted; i++) row[LOKDR_MEMBERS + i] = i < size ? set[i] : -1;
}

// Ends a round, whose best trial was `feature`. `table` starts as zeros.
LEVADA_FUNCTION void lokdr_advance(LEVADA_GLOBAL lokdr_progress *progress, LEVADA_GLOBAL int *set,
                                   LEVADA_GLOBAL double *table, int wanted, int floating, int feature,
                                   double log_score) {
  int removing = progress->removing, size = progress->size + (removing ? -1 : 1);
  LEVADA_GLOBAL double *row = table + (levada_i64)(size - 1) * (LOKDR_MEMBERS + wanted);
  int better = row[LOKDR_SIZE] == 0 || log_score > row[LOKDR_LOG_SCORE] + lokdr_tie(log_score);
  if (!removing) {
    int at = size - 1;
    for (; at > 0 && set[at - 1] > feature; at--) set[at] = set[at - 1];
    set[at] = feature;
  } else if (better) {
    for (int at = 0; at < size; at++)
      if (set[at] >= feature) set[at] = set[at + 1];
  }
  if (better) lokdr_record(row, set, size, wanted, log_score);
  int moved = !removing || better;
  if (moved) progress->size = size;
  progress->removing = floating && moved && size > 2;
  progress->again = progress->removing || progress->size < wanted;
  progress->rounds++;
  progress->rescored += (levada_u32)progress->trials;
}

LEVADA_FUNCTION int lokdr_is_member(LEVADA_GLOBAL const int *set, int size, int feature) {
  int found = 0;
  for (int i = 0; i < size; i++) found |= set[i] == feature;
  return found;
}
