// Hides gpuprof from the LeakSanitizer and ThreadSanitizer of an instrumented
// program. The sanitizers cannot see the atomics of the uninstrumented
// libgpuprof.so, nor that a forked child leaks its state on purpose, and their
// false reports would change the program's exit status.
#ifndef GPUPROF_LIB_RECORD_RECORDER_IGNORE_SANITIZERS_H_
#define GPUPROF_LIB_RECORD_RECORDER_IGNORE_SANITIZERS_H_

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __lsan_disable();
[[gnu::weak]] void __lsan_enable();
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace gpuprof::recorder {

// While an instance exists, the sanitizers ignore the calling thread's
// allocations and writes.
class ScopedIgnoreSanitizers {
 public:
  ScopedIgnoreSanitizers() {
    if (kIsEnabled && __lsan_disable != nullptr) __lsan_disable();
    if (kIsEnabled && AnnotateIgnoreWritesBegin != nullptr) {
      AnnotateIgnoreWritesBegin("", 0);
    }
  }
  ScopedIgnoreSanitizers(const ScopedIgnoreSanitizers&) = delete;
  ScopedIgnoreSanitizers& operator=(const ScopedIgnoreSanitizers&) = delete;
  ~ScopedIgnoreSanitizers() {
    if (kIsEnabled && AnnotateIgnoreWritesEnd != nullptr) {
      AnnotateIgnoreWritesEnd("", 0);
    }
    if (kIsEnabled && __lsan_enable != nullptr) __lsan_enable();
  }

 private:
#ifdef GPUPROF_SANITIZED
  // In a sanitizer build of gpuprof itself, nothing is hidden.
  static constexpr bool kIsEnabled = false;
#else
  static constexpr bool kIsEnabled = true;
#endif
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_IGNORE_SANITIZERS_H_
