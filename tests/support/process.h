// Test helpers for processes: forking and waiting, polling with a timeout,
// measuring memory, and scaling a test's size to the kind of run.
#ifndef GPUPROF_TESTS_SUPPORT_PROCESS_H_
#define GPUPROF_TESTS_SUPPORT_PROCESS_H_

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <string>

namespace gpuprof::test {

#ifdef GPUPROF_SANITIZED
// Sanitizers keep freed memory and slow everything down, so tests skip their
// memory bounds and do less work.
inline constexpr bool kSanitized = true;
#else
inline constexpr bool kSanitized = false;
#endif

inline constexpr int64_t kMiB = 1 << 20;

// Returns how much work a test should do: `soak` under ./dev soak (the long
// form of the tests), `usual` / 10 under a sanitizer, and `usual` otherwise.
int64_t WorkSize(int64_t usual, int64_t soak);

// Reads the steady clock, which traces use too.
int64_t NowNs();
// The allowed difference between a time in a trace and NowNs() at that moment.
inline constexpr int64_t kClockErrorNs = 20'000;

// Polls until `condition` is true. Returns false after a timeout of one minute.
bool Eventually(const std::function<bool()>& condition);

// Measures how many bytes the process's resident memory has grown since
// construction, now and at its peak. Both are zero under a sanitizer.
class MemoryGrowth {
 public:
  MemoryGrowth();
  [[nodiscard]] int64_t growth() const;
  [[nodiscard]] int64_t peak_growth() const;

 private:
  int64_t start_;
};

// Turns LeakSanitizer off for this process.
void IgnoreLeaks();

// Returns the number of entries in a folder, such as /proc/self/fd.
int64_t CountEntries(const std::string& folder);

// Runs `body` in a forked child. If `body` returns, the child exits with 0, or
// with 1 if an expectation failed.
pid_t Fork(const std::function<void()>& body);
// Returns the child's waitpid status. After a minute, kills the child and fails
// the test.
int WaitForChild(pid_t child);
inline int RunInChild(const std::function<void()>& body) {
  return WaitForChild(Fork(body));
}

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_SUPPORT_PROCESS_H_
