// Compiled to a cubin. test_counters.py expects its statements on lines 3, 4.
extern "C" __global__ void TwoLines(float* out, const float* in) {
  const float loaded = in[threadIdx.x];
  out[threadIdx.x] = loaded * loaded + 1;
}
