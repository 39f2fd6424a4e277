// Measures how much of a thread's stack a function takes. For C and C++.
#ifndef GPUPROF_TESTS_SUPPORT_STACK_USE_H_
#define GPUPROF_TESTS_SUPPORT_STACK_USE_H_

// NOLINTBEGIN(modernize-*,google-readability-casting)
#include <pthread.h>
#include <stddef.h>
#include <string.h>

enum { kStackBytes = 1 << 18, kPaint = 0xA5 };

struct StackTrial {
  void (*function)(void);
  unsigned char* stack;
  size_t bytes;
};

static void* RunStackTrial(void* argument) {
  struct StackTrial* trial = (struct StackTrial*)argument;
  const unsigned char* top = (unsigned char*)__builtin_frame_address(0);
  trial->function();
  const volatile unsigned char* deepest = trial->stack;
  while (*deepest == kPaint) ++deepest;
  trial->bytes = (size_t)(top - deepest);
  return NULL;
}

// Calls it on a new thread, and returns the bytes that it wrote to.
static size_t StackUseOf(void (*function)(void)) {
  static unsigned char stack[kStackBytes] __attribute__((aligned(4096)));
  memset(stack, kPaint, sizeof(stack));
  struct StackTrial trial = {function, stack, 0};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstack(&attributes, stack, sizeof(stack));
  pthread_t thread;
  pthread_create(&thread, &attributes, RunStackTrial, &trial);
  pthread_join(thread, NULL);
  return trial.bytes;
}
// NOLINTEND(modernize-*,google-readability-casting)

#endif  // GPUPROF_TESTS_SUPPORT_STACK_USE_H_
