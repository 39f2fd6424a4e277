// Tests recording to a slow, hung or full disk, which faulty_disk.h simulates.
// The program must not block, memory must stay bounded, and every scope must be
// either in the trace or counted as dropped.
//
// A window is one period of recording, from start() to stop(). WorkSize(a, b)
// is a in an ordinary run, and b in a soak run (./dev soak). With the option
// `ring`, the trace stays in memory until a snapshot saves it; snapshot("")
// saves it to the file kTrace. The option `disk_wait` limits how long flush(),
// stop() and exit wait for the disk.
#include <cstdio>
#include <filesystem>
#include <thread>

#include "sdk/faulty_disk.h"
#include "sdk/sdk_test.h"

namespace gpuprof::test {
namespace {

using std::chrono_literals::operator""ms;
using testing::HasSubstr;

class SurvivesDisk : public SdkTest {
 protected:
  void TearDown() override {
    SetDisk(Disk::kHealthy);
    SetDiskSize(0);
    SdkTest::TearDown();
  }

  // Makes the disk hang, and returns once gpuprof's writer thread is blocked in
  // write().
  static void HangTheDisk() {
    SetDisk(Disk::kHung);
    ASSERT_TRUE(Eventually([] {
      GPUPROF_MARK("something to write");
      return BlockedWrites() == 1;
    }));
  }

  // Expects a finished trace in which kept + dropped scopes = `emitted`.
  static void ExpectAllAccountedFor(int64_t emitted) {
    const Row overview = Overview(kTrace);
    EXPECT_TRUE(overview.Get<bool>("finished"));
    EXPECT_EQ(ScopesIn(kTrace) + overview["dropped_scopes"], emitted);
  }
};

// If the program's thread waited for the disk, this test would never end.
TEST_F(SurvivesDisk, AHangKeepsMemoryBoundedAndCountsDrops) {
  const int64_t count = 5'000'000 + WorkSize(15'000'000, 500'000'000);
  options_.buffer = 16 * kMiB;
  Start();
  stop();  // Pages in the library's code before memory is measured.
  const MemoryGrowth memory;
  Start();
  RecordScopes(1);
  HangTheDisk();
  RecordNumberedScopes(count);
  SetDisk(Disk::kHealthy);
  EXPECT_THAT(stop().message(), HasSubstr("the disk is too slow"));
  EXPECT_LE(memory.peak_growth(), options_.buffer);
  EXPECT_LE(memory.growth(), 2 * kMiB);
  EXPECT_GT(Overview(kTrace)["dropped_scopes"], 0);
  ExpectAllAccountedFor(1 + count);
}

TEST_F(SurvivesDisk, RecordingResumesAfterTheDiskWasSlowAndFull) {
  Start();
  SetDisk(Disk::kSlow);
  RecordScopes(100'000);
  ASSERT_TRUE(flush().ok());
  SetDisk(Disk::kFull);
  RecordScopes(200'000);
  EXPECT_THAT(flush().message(), HasSubstr("No space left"));
  SetDisk(Disk::kHealthy);
  RecordScopes(7);
  stop();
  // Only the 200,000 scopes that met the full disk are dropped.
  EXPECT_EQ(ScopesIn(kTrace), 100'007);
  ExpectAllAccountedFor(300'007);
  EXPECT_THAT(Warnings(kTrace), testing::Not(HasSubstr("damaged bytes")));
}

TEST_F(SurvivesDisk, ADiskThatStaysFullLeavesAReadableUnfinishedTrace) {
  Start();
  RecordScopes(5);
  flush();
  SetDisk(Disk::kFull);
  RecordScopes(1000);
  EXPECT_THAT(stop().message(), HasSubstr("No space left"));
  EXPECT_EQ(ScopesIn(kTrace), 5);
  EXPECT_FALSE(Overview(kTrace).Get<bool>("finished"));
}

TEST_F(SurvivesDisk, ASmallDiskKeepsFreeSpaceForTheProgram) {
  constexpr int64_t kSize = 400'000;
  constexpr int64_t kBurst = 20'000;
  SetDiskSize(kSize);
  Start();
  int64_t emitted = 0;
  for (bool has_room = true; has_room && FreeBytes() > 0; emitted += kBurst) {
    RecordNumberedScopes(kBurst);
    has_room = flush().ok();
  }
  RecordNumberedScopes(kBurst);
  EXPECT_THAT(snapshot("copy.gpuprof").message(), HasSubstr("nearly full"));
  EXPECT_THAT(stop().message(), HasSubstr("nearly full"));
  // gpuprof leaves a quarter of a small disk free. Only metadata, such as the
  // end of the trace, may use 1/16 of that reserve.
  EXPECT_GE(FreeBytes(), kSize / 4 * 15 / 16);
  EXPECT_GT(ScopesIn(kTrace), 0);
  ExpectAllAccountedFor(emitted + kBurst);
  EXPECT_THAT(Warnings(kTrace), HasSubstr("they could not be written to disk"));
}

TEST_F(SurvivesDisk, AHangAcrossSeveralWindowsLosesNothing) {
  options_.disk_wait = 50ms;
  Start();
  HangTheDisk();
  EXPECT_THAT(flush().message(), HasSubstr("GPUPROF_DISK_WAIT"));
  for (int window = 0; window < 3; ++window) {
    if (window > 0) Start();
    RecordScopes(10);
    EXPECT_THAT(stop().message(), HasSubstr("gave up waiting"));
  }
  SetDisk(Disk::kHealthy);
  EXPECT_TRUE(Eventually([] {
    return Overview(kTrace)["windows"] == 3 &&
           Overview(kTrace).Get<bool>("finished");
  }));
  EXPECT_EQ(ScopesIn(kTrace), 30);
}

TEST_F(SurvivesDisk, AHangDoesNotBlockExit) {
  options_.disk_wait = 50ms;
  for (const OnFull on_full : {OnFull::kDrop, OnFull::kBlock}) {
    options_.on_full = on_full;
    const int status = RunInChild([this] {
      // Make gpuprof's messages go to the hung disk too.
      ASSERT_NE(std::freopen("log.gpuprof", "w", stderr), nullptr);
      options_.output = "out";
      Start();
      HangTheDisk();
      RecordScopes(1'000'000);
      std::exit(3);
    });
    EXPECT_EQ(status, W_EXITCODE(3, 0));
  }
}

TEST_F(SurvivesDisk, ExitWaitsForASnapshotOnASlowDisk) {
  options_.ring = kMiB;
  const int status = RunInChild([this] {
    Start();
    SetDisk(Disk::kSlow);
    std::thread([] { snapshot(""); }).detach();
    Eventually([] { return std::filesystem::exists(kTrace); });
    std::exit(0);
  });
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(Overview(kTrace).Get<bool>("finished"));
}

TEST_F(SurvivesDisk, ATemporaryHangLosesNothingInBlockingMode) {
  options_.on_full = OnFull::kBlock;
  options_.buffer = kMiB;
  Start();
  HangTheDisk();
  const std::jthread repairer([] {
    std::this_thread::sleep_for(1000ms);
    SetDisk(Disk::kHealthy);
  });
  RecordNumberedScopes(2'000'000);
  EXPECT_EQ(StopAndRead().at("scope")["count"], 2'000'000);
}

TEST_F(SurvivesDisk, AFullOrHungDiskDuringASnapshotIsReported) {
  options_.ring = kMiB;
  options_.snapshot_on = "slow>1ms";
  options_.disk_wait = 50ms;
  Start();
  SetDisk(Disk::kFull);
  EXPECT_THAT(snapshot("").message(), HasSubstr("No space left"));
  EXPECT_TRUE(std::filesystem::is_empty("."));

  SetDisk(Disk::kHung);
  // Exceeds the limit in snapshot_on, which triggers a snapshot.
  RecordSlowScope("slow", 2ms);
  ASSERT_TRUE(Eventually([] { return BlockedWrites() == 1; }));
  RecordScopes(10);
  EXPECT_TRUE(flush().ok());
  EXPECT_THAT(stop().message(), HasSubstr("gave up waiting"));
  SetDisk(Disk::kHealthy);
  EXPECT_TRUE(Eventually([] { return !output_path().empty(); }));
}

}  // namespace
}  // namespace gpuprof::test
