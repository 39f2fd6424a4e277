// Measures how much stack a function uses, by filling a thread's stack with a
// known byte and finding the deepest byte that changed. For C and C++.
#ifndef GPUPROF_TESTS_SUPPORT_STACK_USE_H_
#define GPUPROF_TESTS_SUPPORT_STACK_USE_H_

// NOLINTBEGIN(modernize-*,google-readability-casting)
#include <pthread.h>
#include <stddef.h>
#include <string.h>

enum { kStackBytes = 1 << 18, kFillByte = 0xA5 };

struct StackMeasurement {
  void (*function)(void);
  unsigned char* stack;
  size_t bytes;
};

static void* MeasureOnThread(void* argument) {
  struct StackMeasurement* measurement = (struct StackMeasurement*)argument;
  const unsigned char* top = (unsigned char*)__builtin_frame_address(0);
  measurement->function();
  const volatile unsigned char* deepest = measurement->stack;
  while (*deepest == kFillByte) ++deepest;
  measurement->bytes = (size_t)(top - deepest);
  return NULL;
}

// Calls `function` on a new thread, and returns how many bytes of stack it
// used.
static size_t StackUseOf(void (*function)(void)) {
  static unsigned char stack[kStackBytes] __attribute__((aligned(4096)));
  memset(stack, kFillByte, sizeof(stack));
  struct StackMeasurement measurement = {function, stack, 0};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, sizeof(stack));
  pthread_t thread;
  pthread_create(&thread, &attributes, MeasureOnThread, &measurement);
  pthread_join(thread, NULL);
  return measurement.bytes;
}
// NOLINTEND(modernize-*,google-readability-casting)

#endif  // GPUPROF_TESTS_SUPPORT_STACK_USE_H_
