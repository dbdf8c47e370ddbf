// What the host tells the layers' kernels. This file is also C. Every count and offset fits an int.
enum { GPU_THREADS = 128, GPU_RANK = 8, GPU_ROWS = 4 };

typedef struct gpu_curve {
  int kind;
  float a, b;
} gpu_curve;

typedef struct gpu_window {
  int channels, size[2], out[2], kernel_size[2], stride[2], dilation[2], before[2], after[2];
} gpu_window;

// Matrices [stack[0]][stack[1]][depth][columns], with any steps.
typedef struct gpu_matrices {
  int stack[2], steps[2], depth, depth_step, columns, column_step;
} gpu_matrices;

// A stack of convolutions of `rows` output pixels each. A product is one whose window is a single cell.
typedef struct gpu_sums {
  gpu_window window; // Its channels are those that one output reads.
  int stack[2], rows, columns;
  int input_steps[2], pixel_step, channel_step;
  int panel_steps[2]; // Between the matrices of weights.
  int output_step, row_step, bias_step;
  float scale;
  gpu_curve curve;
} gpu_sums;

// A walk over `count` elements in three arrays.
typedef struct gpu_walk {
  int count, rank, sizes[GPU_RANK], starts[3], steps[3][GPU_RANK];
} gpu_walk;

// `count` lines of `length` elements, `inner` apart. A block takes GPU_THREADS / parts of them.
typedef struct gpu_lines {
  int count, length, inner, parts;
} gpu_lines;
