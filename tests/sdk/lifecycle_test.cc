// Tests start(), stop(), flush() and snapshot(), the handling of the trace
// file, and fork. A "window" is one period from start() to stop(). Each test
// records a known number of scopes and reads the trace back.
//
// A chunk is the unit in which a trace is written, and can be decoded on its
// own. An open scope has begun and not ended. A step is the interval between
// two GPUPROF_STEP calls. If kTrace (run.gpuprof) exists, a new trace gets a
// number: run.2.gpuprof and so on.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <thread>

#include "sdk/sdk_test.h"

namespace gpuprof::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using Lifecycle = SdkTest;

TEST_F(Lifecycle, EachStartAddsAWindow) {
  for (int window = 0; window < 3; ++window) {
    RecordScopes(100);
    Start();
    RecordScopes(2);
    stop();
  }
  EXPECT_EQ(ScopesIn(kTrace), 6);
  EXPECT_EQ(Overview(kTrace)["windows"], 3);
  EXPECT_TRUE(Overview(kTrace).Get<bool>("finished"));
  EXPECT_EQ(std::distance(fs::directory_iterator("."), {}), 1);
}

TEST_F(Lifecycle, StepsKeepTheirNumbersWhenADelaySkipsTheFirstSteps) {
  // Record from step 1 on. The delay lets steps 0 to 4 pass unrecorded.
  options_.steps = "1:";
  options_.delay = std::chrono::seconds(1);
  Start();
  for (int step = 0; step < 5; ++step) GPUPROF_STEP();
  ASSERT_TRUE(Eventually(is_recording));
  for (int step = 5; step < 7; ++step) GPUPROF_STEP();
  stop();
  EXPECT_EQ(ReportRows(kTrace, "steps").at(0)["step"], 5);
}

TEST_F(Lifecycle, AScopeBelongsToTheWindowItBeganIn) {
  {
    GPUPROF_SCOPE("before");
    Start();
    GPUPROF_SCOPE("across");
    const Range range("range across");
    stop();
    Start();
    RecordScopes(1);
  }
  const auto tree = StopAndRead("tree");
  EXPECT_FALSE(tree.contains("before"));
  EXPECT_EQ(tree.at("scope")["depth"], 0);
  for (const char* name : {"across", "range across"}) {
    EXPECT_EQ(tree.at(name)["count"], 0);
    EXPECT_EQ(tree.at(name)["open"], 1);
  }
}

TEST_F(Lifecycle, StartAndStopMayRaceWithScopes) {
  std::vector<std::jthread> threads(3);
  for (std::jthread& thread : threads) {
    thread = std::jthread([](const std::stop_token& done) {
      while (!done.stop_requested()) {
        GPUPROF_SCOPE("outer");
        RecordScopes(3);
        std::this_thread::yield();
      }
    });
  }
  for (int window = 0; window < 100; ++window) {
    Start();
    GPUPROF_MARK("window");
    stop();
  }
  EXPECT_EQ(RowsByName(kTrace, "marks").at("window")["count"], 100);
  EXPECT_EQ(Overview(kTrace)["missing_chunks"], 0);
}

TEST_F(Lifecycle, CallsInTheWrongStateReturnAStatus) {
  EXPECT_TRUE(stop().ok());
  EXPECT_TRUE(flush().ok());
  EXPECT_EQ(snapshot("early.gpuprof").code(), GPUPROF_WRONG_STATE);
  Start();
  EXPECT_THAT(start(options_).message(), HasSubstr("already recording"));
  EXPECT_TRUE(Session(options_).status().ok());
  EXPECT_TRUE(is_recording());
}

TEST_F(Lifecycle, TheNextFileNumberIsFoundWithoutALinearSearch) {
  WriteFile(kTrace, "earlier");
  for (int number = 2; number <= 300; ++number) {
    // Leaves the number 3 free. Only a linear search would find and use it.
    if (number == 3) continue;
    WriteFile("run." + std::to_string(number) + ".gpuprof", "earlier");
  }
  Start();
  stop();
  EXPECT_EQ(fs::path(output_path()).filename(), "run.301.gpuprof");
}

TEST_F(Lifecycle, AnEarlierTraceIsKeptUnlessOverwriteIsSet) {
  WriteFile(kTrace, "earlier");
  Start();
  RecordScopes(1);
  stop();
  EXPECT_EQ(ReadFile(kTrace), "earlier");
  EXPECT_EQ(fs::path(output_path()).filename(), "run.2.gpuprof");
  EXPECT_EQ(ScopesIn(output_path()), 1);

  WriteFile("other.gpuprof", "earlier");
  options_.output = "other.gpuprof";
  options_.overwrite = true;
  Start();
  RecordScopes(2);
  stop();
  EXPECT_EQ(ScopesIn("other.gpuprof"), 2);
}

TEST_F(Lifecycle, ATraceThatWasMovedIsCreatedAgain) {
  for (const char* moved : {"first.gpuprof", "second.gpuprof"}) {
    Start();
    RecordScopes(1);
    stop();
    fs::rename(kTrace, moved);
    EXPECT_EQ(ScopesIn(moved), 1);
    EXPECT_EQ(Overview(moved)["missing_chunks"], 0);
  }
}

TEST_F(Lifecycle, TheErrorForALongPathStillIncludesTheCause) {
  options_.output = std::string(3000, 'x') + ".gpuprof";
  options_.quiet = true;
  EXPECT_THAT(start(options_).message(), HasSubstr("File name too long"));
  EXPECT_FALSE(is_recording());
}

TEST_F(Lifecycle, FlushMakesAGrowingFileReadable) {
  Start();
  GPUPROF_SCOPE("running");
  RecordScopes(5);
  ASSERT_TRUE(flush().ok());
  EXPECT_EQ(ScopesIn(kTrace), 5);
  EXPECT_EQ(RowsByName(kTrace, "scopes").at("running")["open"], 1);
  EXPECT_FALSE(Overview(kTrace).Get<bool>("finished"));
}

TEST_F(Lifecycle, ASnapshotIsACompleteTrace) {
  Start();
  RecordScopes(5);
  ASSERT_TRUE(snapshot("snapshot.gpuprof").ok());
  RecordScopes(2);
  stop();
  EXPECT_EQ(ScopesIn("snapshot.gpuprof"), 5);
  EXPECT_TRUE(Overview("snapshot.gpuprof").Get<bool>("finished"));
  // The folder has the trace and its snapshot, whose five scopes count once.
  EXPECT_EQ(ScopesIn("."), 7);
  EXPECT_THAT(snapshot("no/such/folder.gpuprof").message(),
              HasSubstr("No such file"));
}

TEST_F(Lifecycle, TheRingBufferKeepsTheNewestAndWritesOnlyOnRequest) {
  options_.ring = 256 << 10;
  options_.on_full = OnFull::kBlock;
  Start();
  {
    GPUPROF_SCOPE("all along");
    const Range range("range all along");
    GPUPROF_MARK("oldest");
    RecordNumberedScopes(1'000'000);
    GPUPROF_MARK("newest");
  }
  stop();
  EXPECT_TRUE(fs::is_empty("."));

  ASSERT_TRUE(snapshot("").ok());
  EXPECT_LE(fs::file_size(kTrace), options_.ring + 100);
  EXPECT_GE(fs::file_size(kTrace), options_.ring / 2);
  EXPECT_THAT(RowsByName(kTrace, "marks"),
              testing::ElementsAre(testing::Key("newest")));
  const auto tree = RowsByName(kTrace, "tree");
  EXPECT_EQ(tree.at("all along")["count"], 1);
  EXPECT_EQ(tree.at("range all along")["count"], 1);
  EXPECT_EQ(tree.at("scope")["depth"], 1);
  // The scopes carry the values 0 to 999,999, so this means that none is
  // missing after the oldest one that was kept.
  EXPECT_EQ(tree.at("scope")["count"],
            1'000'000 - tree.at("scope")["min_value"]);
  EXPECT_THAT(Warnings(kTrace), HasSubstr("only what was kept"));
}

TEST_F(Lifecycle, AFailedWriteIsReportedAndCounted) {
  Start();
  RecordScopes(1);
  flush();
  rlimit limit = {};
  getrlimit(RLIMIT_FSIZE, &limit);
  const rlimit tight = {fs::file_size(kTrace) + 10, limit.rlim_max};
  setrlimit(RLIMIT_FSIZE, &tight);
  RecordScopes(1000);
  const Status status = flush();
  setrlimit(RLIMIT_FSIZE, &limit);
  EXPECT_THAT(status.message(), HasSubstr("File too large"));
  RecordScopes(2);
  EXPECT_FALSE(stop().ok());
  EXPECT_EQ(ScopesIn(kTrace), 3);
  EXPECT_EQ(Overview(kTrace)["dropped_scopes"], 1000);
}

TEST_F(Lifecycle, AFileDescriptorThatTheProgramReusedIsNotWritten) {
  Start();
  flush();
  const int own = open("own.txt", O_WRONLY | O_CREAT, 0600);
  for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    if (fs::read_symlink(entry, ignored).filename() == kTrace) {
      dup2(own, std::stoi(entry.path().filename()));
    }
  }
  RecordScopes(4);
  EXPECT_EQ(StopAndRead().at("scope")["count"], 4);
  EXPECT_EQ(ReadFile("own.txt"), "");
}

TEST_F(Lifecycle, AFileThatReusesTheTracesDescriptorAndInodeIsNotWritten) {
  Start();
  closefrom(STDERR_FILENO + 1);
  fs::remove(kTrace);
  const int own = open("own.txt", O_WRONLY | O_CREAT, 0600);
  RecordScopes(4);
  EXPECT_EQ(StopAndRead().at("scope")["count"], 4);
  EXPECT_EQ(write(own, "mine", 4), 4);
  EXPECT_EQ(ReadFile("own.txt"), "mine");
}

TEST_F(Lifecycle, ATraceThatIsDeletedWhileRecordingIsCreatedAgain) {
  Start();
  RecordScopes(1);
  flush();
  fs::remove(kTrace);
  RecordScopes(4);
  EXPECT_EQ(StopAndRead().at("scope")["count"], 4);
  EXPECT_GT(Overview(kTrace)["missing_chunks"], 0);
}

TEST_F(Lifecycle, NoMessageGoesToAFileThatReusedStandardError) {
  RunInChild([this] {
    Start();
    close(STDERR_FILENO);
    open("own.txt", O_WRONLY | O_CREAT, 0600);
    snapshot("no/such/folder.gpuprof");
  });
  ASSERT_TRUE(fs::exists("own.txt"));
  EXPECT_EQ(ReadFile("own.txt"), "");
}

TEST_F(Lifecycle, ErrnoIsPreserved) {
  errno = EDOM;
  const bool started = start(options_).ok();
  RecordScopes(100'000);
  stop();
  EXPECT_EQ(errno, EDOM);
  EXPECT_TRUE(started);
}

// The child exits with 1 if it inherited the recording or cannot record, and
// with 2 if it still has the parent's trace open.
TEST_F(Lifecycle, AForkedChildHasItsOwnTrace) {
  Start();
  RecordScopes(1);
  pid_t child = 0;
  {
    GPUPROF_SCOPE("around the fork");
    child = fork();
    if (child == 0 && (is_recording() || !start(options_).ok())) _exit(1);
  }
  if (child == 0) {
    RecordScopes(7);
    for (const auto& entry : fs::directory_iterator("/proc/self/fd")) {
      std::error_code ignored;
      if (fs::read_symlink(entry, ignored).filename() == kTrace) _exit(2);
    }
    _exit(stop().ok() ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  const auto scopes = StopAndRead();
  EXPECT_EQ(scopes.at("scope")["count"], 1);
  EXPECT_EQ(scopes.at("around the fork")["count"], 1);
  EXPECT_EQ(Overview("run.2.gpuprof")["scopes"], 7);
  EXPECT_EQ(Overview("run.2.gpuprof")["pid"], child);
}

}  // namespace
}  // namespace gpuprof::test
