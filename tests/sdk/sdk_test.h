#ifndef GPUPROF_TESTS_SDK_SDK_TEST_H_
#define GPUPROF_TESTS_SDK_SDK_TEST_H_

#include <sys/wait.h>

#include <chrono>
#include <thread>

#include "gpuprof/gpuprof.hpp"
#include "support/process.h"
#include "support/read_back.h"

namespace gpuprof::test {

// Records scopes only, also on a machine with a GPU.
class SdkTest : public FolderTest {
 protected:
  SdkTest() { options_.gpu = false; }

  void TearDown() override {
    stop();
    FolderTest::TearDown();
  }

  void Start() {
    const Status status = start(options_);
    ASSERT_TRUE(status.ok()) << status.message();
  }

  static std::map<std::string, Row> StopAndRead(
      const std::string& report = "scopes") {
    EXPECT_TRUE(stop().ok());
    return RowsByName(kTrace, report);
  }

  static void Scopes(int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      GPUPROF_SCOPE("scope");
    }
  }

  // Their numbers hardly compress, so they fill a ring or a disk.
  static void NumberedScopes(int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      GPUPROF_SCOPE("scope", i);
    }
  }

  static void SlowScope(const char* name, std::chrono::milliseconds time) {
    GPUPROF_SCOPE_DYNAMIC(name);
    std::this_thread::sleep_for(time);
  }

  static int64_t ScopesIn(const std::string& path) {
    return RowsByName(path, "scopes").at("scope")["count"];
  }
};

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_SDK_SDK_TEST_H_
