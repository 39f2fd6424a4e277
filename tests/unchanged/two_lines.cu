// Compiled to a cubin, to find the lines of its instructions.
extern "C" __global__ void TwoLines(float* out, const float* in) {
  const float loaded = in[threadIdx.x];
  out[threadIdx.x] = loaded * loaded + 1;
}
