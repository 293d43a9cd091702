// Pooling of channels-last images of T: the mean if AVERAGE, otherwise the largest element. Padding is left out.
// Each thread makes one pack of channels of one output pixel.

extern "C" __global__ void pool(
    const Pack<T>* x, Pack<T>* y, int count, int packs, int height, int width, int out_height, int out_width,
    int window_height, int window_width, int row_stride, int column_stride, int pad_top, int pad_left) {
  int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  int pack = index % packs, pixel = index / packs, image = pixel / out_width / out_height;
  int top = pixel / out_width % out_height * row_stride - pad_top, left = pixel % out_width * column_stride - pad_left;
  int bottom = min(top + window_height, height), right = min(left + window_width, width);
  top = max(top, 0), left = max(left, 0);

  float results[WIDTH];
  EACH(i, WIDTH) results[i] = AVERAGE ? 0 : LOWEST;
  for (int row = top; row < bottom; ++row) {
    for (int column = left; column < right; ++column) {
      Pack<T> in = x[((image * height + row) * width + column) * packs + pack];
      EACH(i, WIDTH) results[i] = AVERAGE ? results[i] + in.at[i] : maximum(results[i], in.at[i]);
    }
  }
  Pack<T> out;
  EACH(i, WIDTH) out.at[i] = AVERAGE ? results[i] / ((bottom - top) * (right - left)) : results[i];
  y[index] = out;
}
