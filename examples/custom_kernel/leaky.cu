// The kernel of leaky.cc for a GPU, on float32 or float64.
template <typename T>
__global__ void Leaky(const T* x, const T* dy, T* y, int64_t size) {
  const int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < size) y[i] = x[i] > 0 ? dy[i] : dy[i] / 10;
}
