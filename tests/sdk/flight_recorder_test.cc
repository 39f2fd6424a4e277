// Tests the flight recorder: recording into a ring buffer, and saving a
// snapshot when a scope exceeds its time limit (the option snapshot_on). The
// tests sleep past the limits that they set, and read the snapshots back.
//
// The ring buffer keeps the newest events in memory, and a snapshot is a copy
// of it in a file. A window is one period of recording, from start() to stop().
// An open scope has begun and not ended. The drain thread is the background
// thread that empties the event queues and checks the limits. The first
// snapshot is named kTrace (run.gpuprof), and later ones run.2.gpuprof and so
// on. The option snapshot_interval is the rate limit: the minimum time between
// two triggered snapshots.
#include <filesystem>
#include <thread>

#include "sdk/sdk_test.h"

namespace gpuprof::test {
namespace {

namespace fs = std::filesystem;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""h;
using testing::HasSubstr;

class FlightRecorder : public SdkTest {
 protected:
  FlightRecorder() {
    options_.ring = 256 << 10;
    options_.on_full = OnFull::kBlock;
    // The second limit is never exceeded. It checks that a name may contain
    // '>'.
    options_.snapshot_on = "request>10ms, a<b>>1h";
    options_.snapshot_interval = 0ms;
  }

  // Waits until the latest snapshot has this file name. Returns false on
  // timeout.
  static bool WaitForSnapshot(const std::string& name) {
    return Eventually(
        [&] { return fs::path(output_path()).filename() == name; });
  }
  // Returns the message that says why the snapshot at `path` was taken.
  static std::string Reason(const std::string& path) {
    return Overview(path).Get<std::string>("snapshot_reason");
  }
};

TEST_F(FlightRecorder, WritesNothingWhileNoLimitIsExceeded) {
  options_.snapshot_on = "request>1h,idle>1ms";
  Start();
  RecordSlowScope("request", 5ms);
  RecordSlowScope("another", 5ms);
  stop();
  EXPECT_TRUE(fs::is_empty("."));
}

TEST_F(FlightRecorder, ASlowScopeSavesThePrecedingEventsOncePerInterval) {
  const int64_t count = WorkSize(5'000'000, 2'000'000'000);
  options_.snapshot_interval = 1h;
  Start();
  RecordNumberedScopes(count);
  RecordSlowScope("request", 11ms);
  ASSERT_TRUE(WaitForSnapshot(kTrace));
  for (int i = 0; i < 3; ++i) RecordSlowScope("request", 11ms);
  stop();
  Start();  // The rate limit carries over to the next window.
  RecordSlowScope("request", 11ms);
  stop();
  EXPECT_EQ(CountEntries("."), 1);
  EXPECT_LE(fs::file_size(kTrace), options_.ring);

  const auto scopes = RowsByName(kTrace, "scopes");
  const Row& scope = scopes.at("scope");
  // The scopes carry the values 0 to count - 1. The oldest are gone, and the
  // rest are complete.
  EXPECT_GT(scope["min_value"], 0);
  EXPECT_EQ(scope["min_value"] + scope["count"], count);
  EXPECT_GT(scopes.at("request")["total_ns"] + scopes.at("request")["open_ns"],
            10'000'000);
  EXPECT_THAT(
      Reason(kTrace),
      testing::ContainsRegex("^\"request\" .* ms, over its limit of 10ms$"));
  EXPECT_TRUE(Overview(kTrace).Get<bool>("finished"));
  EXPECT_GT(Overview(kTrace)["kept_from_ns"], 0);
}

TEST_F(FlightRecorder, AScopeThatHangsIsSavedOpenAndOnlyOnce) {
  Start();
  {
    GPUPROF_SCOPE("request");
    GPUPROF_SCOPE("stuck here");
    ASSERT_TRUE(WaitForSnapshot(kTrace));
    std::this_thread::sleep_for(300ms);
  }
  stop();
  EXPECT_EQ(CountEntries("."), 1);
  const auto tree = RowsByName(kTrace, "tree");
  EXPECT_EQ(tree.at("stuck here")["open"], 1);
  EXPECT_GT(tree.at("request")["open_ns"], 10'000'000);
  EXPECT_THAT(Reason(kTrace), HasSubstr("was still open after"));
}

TEST_F(FlightRecorder, AHangIsSavedOnceTheRateLimitAllows) {
  options_.snapshot_interval = 300ms;
  Start();
  RecordSlowScope("request", 11ms);
  ASSERT_TRUE(WaitForSnapshot(kTrace));
  const Range hung("request");
  ASSERT_TRUE(WaitForSnapshot("run.2.gpuprof"));
  EXPECT_GT(RowsByName("run.2.gpuprof", "scopes").at("request")["open_ns"],
            10'000'000);
}

// A scope that is still open gets a grace period, so the scope "step" triggers
// a snapshot only after 1 s, twice its limit. The snapshot for "request" comes
// before that, and must not count as the one for "step".
TEST_F(FlightRecorder, ASnapshotForOneScopeDoesNotHideAHangInAnother) {
  options_.snapshot_on = "request>10ms,step>500ms";
  Start();
  GPUPROF_SCOPE("step");
  std::this_thread::sleep_for(550ms);
  RecordSlowScope("request", 11ms);
  // On a stalled machine, a single snapshot may cover both scopes.
  EXPECT_TRUE(Eventually([] {
    return !output_path().empty() &&
           RowsByName(output_path(), "scopes").at("step")["open_ns"] >
               1'000'000'000;
  }));
}

TEST_F(FlightRecorder,
       GapsBetweenSnapshotsAreNotDamageAndSmallSnapshotsAreKept) {
  Start();
  for (int i = 0; i < 2; ++i) {
    RecordNumberedScopes(500'000);
    snapshot("apart");
  }
  stop();
  EXPECT_EQ(Overview("apart")["missing_chunks"], 0);

  // `keep` limits the total size of the snapshots. It has room for only one
  // full ring buffer, but these three snapshots are far smaller.
  options_.keep = options_.ring = kMiB;
  options_.output = "small";
  for (int i = 0; i < 3; ++i) {
    Start();
    RecordSlowScope("request", 11ms);
    stop();
  }
  EXPECT_EQ(CountEntries("small"), 3);
}

TEST_F(FlightRecorder, ASlowRangeThatEndsOnAnotherThreadJustBeforeStopIsSaved) {
  Start();
  Range range("request");
  std::thread([&] {
    std::this_thread::sleep_for(11ms);
    range.end();
  }).join();
  stop();
  EXPECT_THAT(Reason(kTrace), HasSubstr("\"request\""));
}

// The drain thread has a fast path for names that it has just seen, which must
// check the limit too.
TEST_F(FlightRecorder, OneSlowScopeAmongManyQuickOnesIsFound) {
  options_.snapshot_on = "scope>500us";
  options_.snapshot_interval = 1h;
  Start();
  RecordScopes(10);
  RecordSlowScope("scope", 1ms);
  RecordScopes(10);
  stop();
  EXPECT_THAT(Reason(kTrace), HasSubstr("\"scope\""));
}

TEST_F(FlightRecorder, OldSnapshotsAreDeletedButOtherFilesAreNot) {
  WriteFile(kTrace, "an earlier run's");
  options_.keep = 2 * options_.ring;
  Start();
  RecordNumberedScopes(300'000);
  for (const char* name :
       {"run.2.gpuprof", "run.3.gpuprof", "run.4.gpuprof", "run.5.gpuprof"}) {
    RecordSlowScope("request", 11ms);
    ASSERT_TRUE(WaitForSnapshot(name));
    std::this_thread::sleep_for(50ms);
  }
  stop();
  // `keep`, the limit on the snapshots' total size, has room for two full
  // snapshots. The third file in the folder is the earlier run's.
  EXPECT_EQ(ReadFile(kTrace), "an earlier run's");
  EXPECT_FALSE(fs::exists("run.2.gpuprof"));
  EXPECT_TRUE(fs::exists("run.4.gpuprof"));
  EXPECT_EQ(CountEntries("."), 3);
}

TEST_F(FlightRecorder, AnUnusableOutputPathFailsAtStart) {
  options_.output = "no/folder.gpuprof";
  EXPECT_THAT(start(options_).message(), HasSubstr("No such file"));
}

}  // namespace
}  // namespace gpuprof::test
