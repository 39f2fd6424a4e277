// A kernel for the PC sampling test, which expects statements on lines 3 and 4.
extern "C" __global__ void TwoLines(float* out, const float* in) {
  const float loaded = in[threadIdx.x];
  out[threadIdx.x] = loaded * loaded + 1;
}
