// Starts every kernel. 16-bit floats are only stored: arithmetic is in float. They are defined here because
// CUDA's own headers for them take ten times as long to compile as a kernel does.

typedef float float32;

struct float16 {
  unsigned short bits;
  float16() = default;
  __device__ float16(float x) { asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x)); }
  __device__ operator float() const {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
    return x;
  }
};

struct bfloat16 {
  unsigned short bits;
  bfloat16() = default;
  __device__ bfloat16(float x) {
    unsigned wide = __float_as_uint(x);
    bits = x != x ? 0x7fc0 : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;  // to nearest, ties to even
  }
  __device__ operator float() const { return __uint_as_float((unsigned)bits << 16); }
};

// WIDTH neighbouring elements, which are loaded and stored 16 bytes at a time.
template <typename T>
struct alignas(sizeof(T) * WIDTH < 16 ? sizeof(T) * WIDTH : 16) Pack {
  T at[WIDTH];
};

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); ++i)
#define INF __int_as_float(0x7f800000)

// Unlike fmaxf and fminf, these keep NaN.
__device__ inline float maximum(float a, float b) { return a > b || a != a ? a : b; }
__device__ inline float minimum(float a, float b) { return a < b || a != a ? a : b; }
