// A program's sanitizers cannot see this library's atomics, nor that a forked
// child abandons its state on purpose. What they report would change the
// program's exit status.
#ifndef GPUPROF_LIB_RECORD_RECORDER_UNSANITIZED_H_
#define GPUPROF_LIB_RECORD_RECORDER_UNSANITIZED_H_

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __lsan_disable();
[[gnu::weak]] void __lsan_enable();
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesEnd(const char* file, int line);
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace gpuprof::recorder {

// While it lives, they overlook this thread.
class Unsanitized {
 public:
  Unsanitized() {
    if (kHides && __lsan_disable != nullptr) __lsan_disable();
    if (kHides && AnnotateIgnoreWritesBegin != nullptr) {
      AnnotateIgnoreWritesBegin("", 0);
    }
  }
  Unsanitized(const Unsanitized&) = delete;
  Unsanitized& operator=(const Unsanitized&) = delete;
  ~Unsanitized() {
    if (kHides && AnnotateIgnoreWritesEnd != nullptr) {
      AnnotateIgnoreWritesEnd("", 0);
    }
    if (kHides && __lsan_enable != nullptr) __lsan_enable();
  }

 private:
#ifdef GPUPROF_SANITIZED
  static constexpr bool kHides =
      false;  // They are there to check this library.
#else
  static constexpr bool kHides = true;
#endif
};

}  // namespace gpuprof::recorder

#endif  // GPUPROF_LIB_RECORD_RECORDER_UNSANITIZED_H_
