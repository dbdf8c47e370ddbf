// Turns a game's RGB frames into small grey squares, by averaging areas, with the arithmetic of OpenCV's cvtColor and
// resize. It works again only on the rows that have changed since the frame before.
#ifndef LEVADA_RL_GYM_SCREEN_H
#define LEVADA_RL_GYM_SCREEN_H

#include <levada/status.h>

typedef struct gym_screen gym_screen;

// `side` is at most the height and the width. Null when memory runs out.
gym_screen *gym_screen_create(size_t height, size_t width, size_t side);
void gym_screen_destroy(gym_screen *screen);

void gym_screen_shrink(gym_screen *screen, const uint8_t *frame, uint8_t *out_picture);

#endif
