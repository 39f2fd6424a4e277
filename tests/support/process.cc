// Test helpers that fork and wait for children, poll with a timeout, and
// measure the process's resident memory through /proc/self/status.
#include "support/process.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <thread>

namespace gpuprof::test {
namespace {

bool ignore_leaks = false;

// Returns a field of /proc/self/status in bytes, or zero under a sanitizer.
int64_t StatusBytes(const std::string& key) {
  if (kSanitized) return 0;
  std::ifstream status("/proc/self/status");
  std::string word;
  while (status >> word && word != key) {
  }
  int64_t kib = 0;
  EXPECT_TRUE(status >> kib) << key;
  return kib * 1024;
}

}  // namespace

int64_t WorkSize(int64_t usual, int64_t soak) {
  if (std::getenv("GPUPROF_TEST_SOAK") != nullptr) return soak;
  return kSanitized ? std::max<int64_t>(usual / 10, 1) : usual;
}

int64_t NowNs() {
  return std::chrono::steady_clock::now().time_since_epoch().count();
}

bool Eventually(const std::function<bool()>& condition) {
  const int64_t deadline = NowNs() + 60'000'000'000;
  while (!condition()) {
    if (NowNs() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

MemoryGrowth::MemoryGrowth() : start_(StatusBytes("VmRSS:")) {
  std::ofstream("/proc/self/clear_refs") << 5;  // Resets the peak.
}

int64_t MemoryGrowth::growth() const { return StatusBytes("VmRSS:") - start_; }

int64_t MemoryGrowth::peak_growth() const {
  return StatusBytes("VmHWM:") - start_;
}

void IgnoreLeaks() { ignore_leaks = true; }

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __lsan_is_turned_off() { return ignore_leaks ? 1 : 0; }

int64_t CountEntries(const std::string& folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

pid_t Fork(const std::function<void()>& body) {
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) {
    // Returning -1 would be dangerous: kill(-1, ...) ends all of the user's
    // processes.
    std::perror("fork");
    std::abort();
  }
  if (child != 0) return child;
  body();
  std::fflush(nullptr);
  _exit(testing::Test::HasFailure() ? 1 : 0);
}

int WaitForChild(pid_t child) {
  int status = -1;
  if (!Eventually([&] { return waitpid(child, &status, WNOHANG) != 0; })) {
    ADD_FAILURE() << "the child hangs";
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
  }
  return status;
}

}  // namespace gpuprof::test
