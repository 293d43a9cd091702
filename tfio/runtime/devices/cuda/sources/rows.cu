// Kernels that reduce each row of a matrix of T and then rewrite it, reading it only once.
// A group of THREADS threads holds a row in its registers, PACKS packs each. A block is one group, or several warps.

template <typename Combine>
__device__ float across_row(float value, Combine combine) {
  for (int distance = 16; distance; distance /= 2) value = combine(value, __shfl_xor_sync(~0u, value, distance));
  if (THREADS > 32) {
    __shared__ float of_warp[THREADS / 32];
    __syncthreads();  // the last reduction may still be reading
    of_warp[threadIdx.x / 32] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < THREADS / 32; ++warp) value = combine(value, of_warp[warp]);
  }
  return value;
}

__device__ float row_sum(float value) {
  return across_row(value, [](float a, float b) { return a + b; });
}

// Visits this thread's packs: `p` numbers them, and `column` counts packs from the start of the row.
#define EACH_PACK EACH(p, PACKS) if (int column = p * THREADS + threadIdx.x; column < packs)

extern "C" __global__ void __launch_bounds__(BLOCK) softmax(const Pack<T>* x, Pack<T>* y, long long rows, int packs) {
  long long row = (long long)blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  float values[PACKS][WIDTH], largest = -INF, total = 0;
  EACH_PACK {
    Pack<T> in = x[row * packs + column];
    EACH(i, WIDTH) largest = fmaxf(largest, values[p][i] = in.at[i]);
  }
  largest = across_row(largest, [](float a, float b) { return fmaxf(a, b); });
  EACH_PACK EACH(i, WIDTH) total += values[p][i] = expf(values[p][i] - largest);
  float scale = 1 / row_sum(total);
  EACH_PACK {
    Pack<T> out;
    EACH(i, WIDTH) out.at[i] = values[p][i] * scale;
    y[row * packs + column] = out;
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK) layer_norm(
    const Pack<T>* x, Pack<T>* y, long long rows, int packs,
    const Pack<float>* scale, const Pack<float>* offset, float epsilon) {
  long long row = (long long)blockIdx.x * blockDim.y + threadIdx.y;
  if (row >= rows) return;
  float values[PACKS][WIDTH], total = 0, squares = 0;
  EACH_PACK {
    Pack<T> in = x[row * packs + column];
    EACH(i, WIDTH) total += values[p][i] = in.at[i];
  }
  float mean = row_sum(total) / (packs * WIDTH);
  EACH_PACK EACH(i, WIDTH) {
    values[p][i] -= mean;
    squares += values[p][i] * values[p][i];
  }
  float factor = rsqrtf(row_sum(squares) / (packs * WIDTH) + epsilon);
  EACH_PACK {
    Pack<T> out;
    Pack<float> gain = scale[column], shift = offset[column];
    EACH(i, WIDTH) out.at[i] = values[p][i] * factor * gain.at[i] + shift.at[i];
    y[row * packs + column] = out;
  }
}
