// An OpenCL program that does not link gpuprof: eight rounds of two kernels and
// their transfers, on two queues. It prints its results, and the total time of
// the kernel "twice" by its own profiling events, which the tests compare with
// the trace.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { kCount = 1 << 16, kBytes = kCount * sizeof(int) };

static const char* source =
    "kernel void add(global int* v) { v[get_global_id(0)] += 1; }"
    "kernel void twice(global int* v) { v[get_global_id(0)] *= 2; }";
static int host[kCount];

static void Check(cl_int result) {
  if (result == CL_SUCCESS) return;
  printf("OpenCL error %d\n", result);
  exit(1);
}

static cl_ulong TimeOf(cl_event event, cl_profiling_info which) {
  cl_ulong ns = 0;
  Check(clGetEventProfilingInfo(event, which, sizeof(ns), &ns, NULL));
  return ns;
}

static void UseImage(cl_context context, cl_command_queue queue,
                     cl_mem buffer) {
  const cl_image_format format = {CL_RGBA, CL_UNSIGNED_INT8};
  const cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D,
                               .image_width = 16,
                               .image_height = 8};
  cl_mem image = clCreateImage(context, 0, &format, &shape, NULL, NULL);
  const size_t origin[] = {0, 0, 0};
  const size_t region[] = {16, 8, 1};
  Check(clEnqueueWriteImage(queue, image, CL_TRUE, origin, region, 0, 0, host,
                            0, NULL, NULL));
  Check(clEnqueueCopyImageToBuffer(queue, image, buffer, origin, region, 0, 0,
                                   NULL, NULL));
  Check(clFinish(queue));
  Check(clReleaseMemObject(image));
  Check(clReleaseMemObject(clCreateImageWithProperties(
      context, NULL, 0, &format, &shape, NULL, NULL)));
}

int main(int argc, char** argv) {
  (void)argv;
  cl_platform_id platform = NULL;
  cl_device_id device = NULL;
  Check(clGetPlatformIDs(1, &platform, NULL));
  Check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue plain =
      clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_command_queue timed =
      clCreateCommandQueue(context, device, CL_QUEUE_PROFILING_ENABLE, NULL);
  cl_program program =
      clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  Check(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
  cl_kernel add = clCreateKernel(program, "add", NULL);
  cl_kernel twice = clCreateKernel(program, "twice", NULL);
  cl_mem kept = clCreateBuffer(context, 0, kBytes, NULL, NULL);

  const size_t global = kCount;
  const size_t local = 64;
  cl_ulong twice_ns = 0;
  for (int round = 0; round < 8; ++round) {
    cl_mem buffer = clCreateBuffer(context, 0, kBytes, NULL, NULL);
    Check(clSetKernelArg(add, 0, sizeof(cl_mem), (void*)&buffer));
    Check(clSetKernelArg(twice, 0, sizeof(cl_mem), (void*)&buffer));
    Check(clEnqueueWriteBuffer(plain, buffer, CL_FALSE, 0, kBytes, host, 0,
                               NULL, NULL));
    Check(clEnqueueNDRangeKernel(plain, add, 1, NULL, &global, NULL, 0, NULL,
                                 NULL));
    Check(clFinish(plain));
    cl_event event = NULL;
    Check(clEnqueueNDRangeKernel(timed, twice, 1, NULL, &global, &local, 0,
                                 NULL, &event));
    Check(clEnqueueCopyBuffer(timed, buffer, kept, 0, 0, 1000, 0, NULL, NULL));
    Check(clEnqueueReadBuffer(timed, buffer, CL_TRUE, 0, kBytes, host, 0, NULL,
                              NULL));
    twice_ns += TimeOf(event, CL_PROFILING_COMMAND_END) -
                TimeOf(event, CL_PROFILING_COMMAND_START);
    Check(clReleaseEvent(event));
    Check(clReleaseMemObject(buffer));
  }
  const int result = host[0];
  UseImage(context, plain, kept);
  void* mapped = clEnqueueMapBuffer(plain, kept, CL_TRUE, CL_MAP_READ, 0, 2048,
                                    0, NULL, NULL, NULL);
  Check(clEnqueueUnmapMemObject(plain, kept, mapped, 0, NULL, NULL));
  const cl_int refused =
      clEnqueueReadBuffer(plain, kept, CL_TRUE, 1, kBytes, host, 0, NULL, NULL);
  // Without an argument, the next two commands are still queued when the
  // program ends.
  Check(clEnqueueFillBuffer(plain, kept, &result, sizeof(result), 0, 4096, 0,
                            NULL, NULL));
  // For a new work-group size, PoCL first compiles the kernel on one of its own
  // threads.
  const size_t other = 32;
  Check(clSetKernelArg(add, 0, sizeof(cl_mem), (void*)&kept));
  Check(clEnqueueNDRangeKernel(plain, add, 1, NULL, &global, &other, 0, NULL,
                               NULL));
  Check(clFlush(plain));
  if (argc > 1) Check(clFinish(plain));

  cl_command_queue_properties properties = 0;
  Check(clGetCommandQueueInfo(plain, CL_QUEUE_PROPERTIES, sizeof(properties),
                              &properties, NULL));
  printf("%d %d %lu %lu\n", result, refused, properties, twice_ns);
  return 0;
}
