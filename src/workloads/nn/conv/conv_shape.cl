// A layer as the kernels of conv.cl take it.
typedef struct conv_shape {
  int height, width, channels, filters, kernel_height, kernel_width, stride, activation;
  int down, across, depth;
} conv_shape;

// What differs between the launches of one layer.
typedef struct conv_launch {
  int rows, columns; // Of the result.
  int depth;         // The length of a sum,
  int share;         // and the part of it that one block adds up. Each part has a result of its own.
  int activates;     // Whether the bias and the activation follow.
} conv_launch;

#define CONV_SIDE 32 // Of a block's tile.
#define CONV_THREADS 256
#define CONV_GATE_ROWS 64
