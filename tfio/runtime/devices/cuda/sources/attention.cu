// softmax(query @ key.T * scale + bias) @ value on tensor cores, without the scores ever reaching memory.
// Each warp takes 16 queries through the keys, a tile at a time, and rescales its sums whenever it meets a larger score.

struct Strides {
  long long example, head, row, column;
};

// TF32 holds any 16-bit float. With SPLIT, a float32 is the sum of two of them, and each product becomes three.
struct Operand {
  unsigned high, low;
  __device__ Operand(float x) {
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(high) : "f"(x));
    low = __float_as_uint(x - __uint_as_float(high));
  }
};

__device__ inline void mma(float (&c)[4], unsigned a0, unsigned a1, unsigned a2, unsigned a3, unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

// c += a @ b, for a 16x8 `a` and an 8x8 `b` that are spread over a warp. A thread holds the columns `pair` and
// `pair + 1` of the rows `group` and `group + 8` of `a` and `c`, and those two rows of the column `group` of `b`.
// The instruction numbers the inner axis otherwise, which is all one to a sum.
__device__ inline void multiply(float (&c)[4], const float (&a)[4], Operand b0, Operand b1) {
  Operand a0 = a[0], a1 = a[2], a2 = a[1], a3 = a[3];
  if (SPLIT) {
    mma(c, a0.low, a1.low, a2.low, a3.low, b0.high, b1.high);
    mma(c, a0.high, a1.high, a2.high, a3.high, b0.low, b1.low);
  }
  mma(c, a0.high, a1.high, a2.high, a3.high, b0.high, b1.high);
}

template <typename Combine>
__device__ float across_group(float value, Combine combine) {
  value = combine(value, __shfl_xor_sync(~0u, value, 1));
  return combine(value, __shfl_xor_sync(~0u, value, 2));
}

// Rows past the end are zeros.
template <int DEPTH, int PITCH>
__device__ void load_tile(float (&tile)[TILE][PITCH], const T* from, long long stride, int rows) {
  constexpr int packs = DEPTH / WIDTH;
  EACH(turn, (TILE * packs + BLOCK - 1) / BLOCK) {
    int index = turn * BLOCK + threadIdx.x, row = index / packs, column = index % packs * WIDTH;
    Pack<T> in = *(const Pack<T>*)(from + min(row, rows - 1) * stride + column);
    Pack<float> out;
    EACH(i, WIDTH) out.at[i] = row < rows ? (float)in.at[i] : 0;
    if (row < TILE) *(Pack<float>*)&tile[row][column] = out;
  }
}

extern "C" __global__ void __launch_bounds__(BLOCK) attention(
    const T* query, Strides q, const T* key, Strides k, const T* value, Strides v, const BIAS* bias, Strides b,
    T* output, Strides y, int heads, int queries, int keys, float scale) {
  // The padding keeps a warp's reads in different banks.
  __shared__ __align__(16) float key_tile[TILE][KEY_DEPTH + 8], value_tile[TILE][VALUE_DEPTH + 4];
  int blocks = (queries + BLOCK / 2 - 1) / (BLOCK / 2), example = blockIdx.x / blocks / heads;
  int head = blockIdx.x / blocks % heads, group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4 * 2;
  int top = blockIdx.x % blocks * (BLOCK / 2) + threadIdx.x / 32 * 16 + group;
  auto start = [&](Strides s, int row) { return example * s.example + head * s.head + row * s.row; };
  auto row_of = [&](int i) { return min(top + i / 2 * 8, queries - 1); };

  float own[KEY_DEPTH / 8][4], sums[VALUE_DEPTH / 8][4] = {}, largest[2] = {-INF, -INF}, totals[2] = {};
  EACH(d, KEY_DEPTH / 8) EACH(i, 4) own[d][i] = query[start(q, row_of(i)) + d * 8 + pair + i % 2];

  for (int first = 0; first < keys; first += TILE) {
    __syncthreads();  // other warps may still be reading the last tiles
    load_tile<KEY_DEPTH>(key_tile, key + start(k, first), k.row, keys - first);
    load_tile<VALUE_DEPTH>(value_tile, value + start(v, first), v.row, keys - first);
    __syncthreads();

    float scores[TILE / 8][4] = {}, raised[2] = {largest[0], largest[1]}, shifts[2], decays[2];
    EACH(d, KEY_DEPTH / 8) EACH(n, TILE / 8) {
      float2 both = *(const float2*)&key_tile[n * 8 + group][d * 8 + pair];
      multiply(scores[n], own[d], both.x, both.y);
    }
    EACH(n, TILE / 8) EACH(i, 4) {
      int column = first + n * 8 + pair + i % 2;
      float added = BIASED ? (float)bias[start(b, row_of(i)) + min(column, keys - 1) * b.column] : 0;
      scores[n][i] = column < keys ? scores[n][i] * scale + added : -INF;
      raised[i / 2] = fmaxf(raised[i / 2], scores[n][i]);
    }
    EACH(r, 2) {
      raised[r] = across_group(raised[r], [](float a, float b) { return fmaxf(a, b); });
      shifts[r] = raised[r] == -INF ? 0 : raised[r];  // every key so far may be masked
      decays[r] = expf(largest[r] - shifts[r]);
      largest[r] = raised[r];
      totals[r] *= decays[r];
    }
    EACH(n, TILE / 8) EACH(i, 4) totals[i / 2] += scores[n][i] = expf(scores[n][i] - shifts[i / 2]);

    float parts[VALUE_DEPTH / 8][4] = {};  // tensor cores round towards zero, so they make only short sums
    EACH(n, TILE / 8) EACH(d, VALUE_DEPTH / 8) {
      multiply(parts[d], scores[n], value_tile[n * 8 + pair][d * 8 + group], value_tile[n * 8 + pair + 1][d * 8 + group]);
    }
    EACH(d, VALUE_DEPTH / 8) EACH(i, 4) sums[d][i] = sums[d][i] * decays[i / 2] + parts[d][i];
  }

  EACH(r, 2) totals[r] = 1 / across_group(totals[r], [](float a, float b) { return a + b; });
  EACH(d, VALUE_DEPTH / 8) EACH(i, 4) {
    if (top + i / 2 * 8 < queries) output[start(y, row_of(i)) + d * 8 + pair + i % 2] = sums[d][i] * totals[i / 2];
  }
}
