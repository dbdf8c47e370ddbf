// The last launch of a loop's lap. The driver supplies the function when it loads the module, from CUDA 12.4 on.
extern "C" __device__ __cudart_builtin__ void cudaGraphSetConditional(unsigned long long handle, unsigned int value);

LEVADA_KERNEL void repeat_if(LEVADA_BUFFER(const levada_u32, condition), levada_u64 handle) {
  cudaGraphSetConditional(handle, *condition != 0);
}
