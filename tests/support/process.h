// What tests use to watch their own process, and others.
#ifndef GPUPROF_TESTS_SUPPORT_PROCESS_H_
#define GPUPROF_TESTS_SUPPORT_PROCESS_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>

namespace gpuprof::test {

#ifdef GPUPROF_SANITIZED
// Sanitizers hold memory back and make everything slow.
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

inline constexpr int64_t kMiB = 1 << 20;

// `soak` under ./dev soak, else `usual`, or a tenth of it under a sanitizer.
int64_t Sized(int64_t usual, int64_t soak);

int64_t NowNs();
// How far a time in a trace may lie from what NowNs() gave at that moment.
inline constexpr int64_t kClockErrorNs = 20'000;

// Polls until it holds. Returns false after a minute, which means never.
bool Eventually(const std::function<bool()>& holds);

// How far the process's resident memory has grown since this was made. Both
// are zero under a sanitizer.
class MemoryGauge {
 public:
  MemoryGauge();
  [[nodiscard]] int64_t growth() const;
  [[nodiscard]] int64_t peak_growth() const;

 private:
  int64_t start_;
};

// Turns LeakSanitizer off for this process.
void IgnoreLeaks();

// Entries of a folder, such as /proc/self/fd.
int64_t CountEntries(const std::string& folder);

// The child ends with _exit(0) if `body` returns and no expectation failed.
pid_t Fork(const std::function<void()>& body);
// Returns the status as waitpid gives it. Kills a child that never ends.
int Await(pid_t child);
inline int InChild(const std::function<void()>& body) {
  return Await(Fork(body));
}

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_SUPPORT_PROCESS_H_
