// The fixture for the tests of the public API in this folder. They record
// through libgpuprof.so in the test's own process, and read the trace back.
//
// Each test runs in a temporary folder. Start() records to the file kTrace with
// the options in options_; both come from FolderTest.
#ifndef GPUPROF_TESTS_SDK_SDK_TEST_H_
#define GPUPROF_TESTS_SDK_SDK_TEST_H_

#include <sys/wait.h>

#include <chrono>
#include <thread>

#include "gpuprof/gpuprof.hpp"
#include "support/process.h"
#include "support/read_back.h"

namespace gpuprof::test {

// Records host events only, even on a machine with a GPU.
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

  // Stops recording, and returns the rows of a report by name.
  static std::map<std::string, Row> StopAndRead(
      const std::string& report = "scopes") {
    EXPECT_TRUE(stop().ok());
    return RowsByName(kTrace, report);
  }

  // Records `count` empty scopes named "scope".
  static void RecordScopes(int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      GPUPROF_SCOPE("scope");
    }
  }

  // Records scopes named "scope" with the values 0 to count - 1. The values
  // compress poorly, so they fill a ring buffer or a disk quickly. If a trace
  // keeps only the newest of these scopes, and has no hole, then in the report
  // "scopes" row["min_value"] + row["count"] == count.
  static void RecordNumberedScopes(int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      GPUPROF_SCOPE("scope", i);
    }
  }

  // Records one scope that sleeps for `time`.
  static void RecordSlowScope(const char* name,
                              std::chrono::milliseconds time) {
    GPUPROF_SCOPE_DYNAMIC(name);
    std::this_thread::sleep_for(time);
  }

  // Returns how many completed scopes named "scope" the trace has.
  static int64_t ScopesIn(const std::string& path) {
    return RowsByName(path, "scopes").at("scope")["count"];
  }
};

}  // namespace gpuprof::test

#endif  // GPUPROF_TESTS_SDK_SDK_TEST_H_
