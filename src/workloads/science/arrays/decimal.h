// Numbers to and from decimal text, quickly and whatever the locale.
#ifndef LEVADA_SCIENCE_ARRAYS_DECIMAL_H
#define LEVADA_SCIENCE_ARRAYS_DECIMAL_H

#include <stdbool.h>
#include <stdint.h>

enum { DECIMAL_MOST_BYTES = 32 };

// True when all of [at, end) is one number, which is rounded correctly and may overflow to infinity. Its decimal mark
// may be a point or a comma, and `*out_mark` is where that is, or null.
bool decimal_parse(const char *at, const char *end, double *out_value, const char **out_mark);

// Each returns the end of what it wrote, with no null byte.
char *decimal_put_whole(char *to, uint64_t value);
// Digits that read back as `value`, or as the float that it holds if it is `single`. They are the fewest, unless fewer
// would lie almost midway to the next number.
char *decimal_put_real(char *to, double value, bool single);

#endif
