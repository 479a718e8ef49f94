// Stands for the header that a clang for GPUs puts in front of a source: the C library's headers,
// and the built-ins that our kernels use. Without __CUDA_ARCH__, they take the code that mcc sees.
#undef __CUDA_ARCH__
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __forceinline__ __inline__ __attribute__((always_inline))
#define __launch_bounds__(...) __attribute__((launch_bounds(__VA_ARGS__)))

// clang-format off
#include <__clang_cuda_math_forward_declares.h>
#include <__clang_cuda_builtin_vars.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
// clang-format on

__device__ float __uint_as_float(unsigned);
__device__ unsigned __float_as_uint(float);
__device__ unsigned __umulhi(unsigned, unsigned);
__device__ unsigned long long __umul64hi(unsigned long long, unsigned long long);
__device__ unsigned __shfl_xor_sync(unsigned, unsigned, int);
__device__ int __clz(int);
__device__ int __popc(unsigned);
__device__ float fmaf(float, float, float);
