// Blurs a series of images on an OpenCL device. The host prepares each image
// only after the previous one is done, so the device is often idle, and gpuprof
// shows why.
//
//   gpuprof run -- ./opencl_blur
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <gpuprof/gpuprof.hpp>
#include <vector>

namespace {

constexpr int kImages = 30;
constexpr size_t kSide = 768;
constexpr size_t kBytes = kSide * kSide * sizeof(float);

constexpr char kKernels[] = R"(
kernel void blur(global const float* in, global float* out) {
  const int x = get_global_id(0), y = get_global_id(1), side = get_global_size(0);
  float sum = 0;
  for (int dy = -2; dy <= 2; ++dy) {
    for (int dx = -2; dx <= 2; ++dx) {
      sum += in[clamp(y + dy, 0, side - 1) * side + clamp(x + dx, 0, side - 1)];
    }
  }
  out[y * side + x] = sum / 25;
}

kernel void threshold(global float* image) {
  const int place = get_global_id(1) * get_global_size(0) + get_global_id(0);
  image[place] = step(0.5f, image[place]);
})";

void Check(cl_int error, const char* doing) {
  if (error == CL_SUCCESS) return;
  std::fprintf(stderr, "opencl_blur: cannot %s (OpenCL error %d)\n", doing,
               error);
  std::exit(1);
}

struct Device {
  cl_command_queue queue = nullptr;
  cl_kernel blur = nullptr;
  cl_kernel threshold = nullptr;
  cl_mem in = nullptr;
  cl_mem out = nullptr;
};

void SetArgument(cl_kernel kernel, cl_uint index, cl_mem buffer) {
  Check(clSetKernelArg(kernel, index, sizeof(cl_mem),
                       static_cast<const void*>(&buffer)),
        "set a kernel's argument");
}

Device SetUp() {
  GPUPROF_SCOPE("set up");
  cl_platform_id platform = nullptr;
  cl_device_id id = nullptr;
  Check(clGetPlatformIDs(1, &platform, nullptr), "find a platform");
  Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &id, nullptr),
        "find a device");
  std::array<char, 256> name = {};
  clGetDeviceInfo(id, CL_DEVICE_NAME, name.size() - 1, name.data(), nullptr);
  std::printf("OpenCL device: %s\n", name.data());

  cl_int error = CL_SUCCESS;
  cl_context context =
      clCreateContext(nullptr, 1, &id, nullptr, nullptr, &error);
  Check(error, "create a context");
  const char* source = kKernels;
  cl_program program =
      clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  Check(clBuildProgram(program, 1, &id, "", nullptr, nullptr),
        "build the kernels");
  const Device device = {
      clCreateCommandQueue(context, id, 0, nullptr),
      clCreateKernel(program, "blur", nullptr),
      clCreateKernel(program, "threshold", nullptr),
      clCreateBuffer(context, CL_MEM_READ_ONLY, kBytes, nullptr, nullptr),
      clCreateBuffer(context, CL_MEM_READ_WRITE, kBytes, nullptr, nullptr)};
  SetArgument(device.blur, 0, device.in);
  SetArgument(device.blur, 1, device.out);
  SetArgument(device.threshold, 0, device.out);
  return device;
}

void Prepare(int number, std::vector<float>& image) {
  GPUPROF_SCOPE("prepare image");
  for (size_t pixel = 0; pixel < image.size(); ++pixel) {
    const size_t row = pixel / kSide;
    const double radius = std::hypot(pixel % kSide, row);
    image[pixel] =
        static_cast<float>(std::pow(std::sin(radius / (number + 5)), 2) *
                               std::exp(-radius / 2000) +
                           std::cos(std::sqrt(radius)) / 10);
  }
}

void Run(const Device& device, cl_kernel kernel) {
  const std::array<size_t, 2> size = {kSide, kSide};
  Check(clEnqueueNDRangeKernel(device.queue, kernel, 2, nullptr, size.data(),
                               nullptr, 0, nullptr, nullptr),
        "run a kernel");
}

void Process(const Device& device, std::vector<float>& image) {
  {
    GPUPROF_SCOPE("upload");
    Check(clEnqueueWriteBuffer(device.queue, device.in, CL_FALSE, 0, kBytes,
                               image.data(), 0, nullptr, nullptr),
          "upload an image");
  }
  {
    GPUPROF_SCOPE("filter");
    Run(device, device.blur);
    Run(device, device.threshold);
  }
  GPUPROF_SCOPE("download");
  Check(clEnqueueReadBuffer(device.queue, device.out, CL_TRUE, 0, kBytes,
                            image.data(), 0, nullptr, nullptr),
        "download an image");
}

}  // namespace

int main() {
  const Device device = SetUp();
  std::vector<float> image(kSide * kSide);
  for (int number = 0; number < kImages; ++number) {
    GPUPROF_STEP();
    Prepare(number, image);
    Process(device, image);
  }
  GPUPROF_STEP();
}
