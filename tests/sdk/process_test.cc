// Tests recording in a process that is killed, signalled, forked or exited, or
// that calls the API from many threads. The process must end as it would
// without gpuprof, and the trace must be readable.
//
// A window is one period of recording, from start() to stop(). WorkSize(a, b)
// is a in an ordinary run, and b in a soak run (./dev soak).
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <filesystem>
#include <random>
#include <thread>
#include <utility>

#include "common/format/control.h"
#include "sdk/faulty_disk.h"
#include "sdk/sdk_test.h"

namespace gpuprof::test {
namespace {

using std::chrono_literals::operator""ms;
using Survives = SdkTest;

// Starts a thread that records scopes and ranges until it is asked to stop.
std::jthread StartRecordingThread() {
  return std::jthread([](const std::stop_token& done) {
    while (!done.stop_requested()) {
      GPUPROF_SCOPE("background");
      const Range range("background range");
      std::this_thread::yield();
    }
  });
}

// Returns the count of `scope` in a trace that is still being written, or zero
// if the trace cannot be read yet.
int64_t CountSoFar(const std::string& path, const std::string& scope) {
  if (!analysis::ComputeStats({{.paths = {path}}}).ok()) return 0;
  const auto scopes = RowsByName(path, "scopes");
  return scopes.contains(scope) ? scopes.at(scope)["count"] : 0;
}

// Sends a request to this process's control socket, as `gpuprof ctl` does.
void SendControlRequest(const std::string& request) {
  const int server = socket(AF_UNIX, SOCK_STREAM, 0);
  if (server < 0) FAIL();
  const format::ControlAddress address(getpid());
  std::string reply;
  EXPECT_EQ(connect(server, address.get(), address.size), 0);
  EXPECT_EQ(format::SendAll(server, request), 0);
  EXPECT_EQ(format::ReceiveAll(server, kMiB, reply), 0);
  close(server);
}

TEST_F(Survives, KillsAtRandomMoments) {
  options_.flush_interval = 5ms;
  options_.on_full = OnFull::kBlock;
  std::mt19937 random(1);
  for (int64_t round = 0; round < WorkSize(20, 100); ++round) {
    const pid_t child = Fork([this] {
      Start();
      GPUPROF_SCOPE("main");
      for (int i = 0;; ++i) {
        GPUPROF_SCOPE("scope", i);
        if (i % 100 == 0) usleep(10);
      }
    });
    // The child never calls flush(), so this reads what the periodic flush
    // wrote.
    int64_t seen = 0;
    EXPECT_TRUE(
        Eventually([&] { return (seen = CountSoFar(kTrace, "scope")) > 0; }));
    usleep(random() % 20'000);
    kill(child, SIGKILL);
    EXPECT_EQ(WaitForChild(child), SIGKILL);

    const auto scopes = RowsByName(kTrace, "scopes");
    const Row& scope = scopes.at("scope");
    EXPECT_GE(scope["count"], seen);
    // The scopes carry the values 0, 1, 2 and so on, so this means that none is
    // missing before the last one that was written.
    EXPECT_EQ(scope["count"] + scope["open"], scope["max_value"] + 1);
    EXPECT_EQ(scopes.at("main")["open"], 1);
    EXPECT_GE(scopes.at("main")["open_ns"], scope["total_ns"]);
    EXPECT_FALSE(Overview(kTrace).Get<bool>("finished"));
    std::filesystem::remove(kTrace);
  }
}

TEST_F(Survives, AKillRightAfterStart) {
  const int status = RunInChild([this] {
    Start();
    raise(SIGKILL);
  });
  EXPECT_EQ(status, SIGKILL);
  EXPECT_FALSE(Overview(kTrace).Get<bool>("finished"));
}

TEST_F(Survives, AHandlerThatRaisesItsSignalAgain) {
  for (const int signal_number : {SIGTERM, SIGINT, SIGHUP}) {
    const int status = RunInChild([&] {
      const sighandler_t handler = [](int number) {
        signal(number, SIG_DFL);
        raise(number);
      };
      signal(signal_number, handler);
      Start();
      EXPECT_EQ(signal(signal_number, handler), handler);
      // With a hung disk, a signal handler of gpuprof's that tried to save the
      // trace would block.
      SetDisk(Disk::kHung);
      RecordScopes(100'000);
      kill(getpid(), signal_number);
      while (!HasFailure()) usleep(1000);
    });
    EXPECT_EQ(status, signal_number);
  }
}

TEST_F(Survives, ASignalThatTheProgramTakesWithSigwait) {
  options_.control = true;
  Start();
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGUSR1);
  pthread_sigmask(SIG_BLOCK, &wanted, nullptr);
  // Delivered to any other thread, this would end the process.
  kill(getpid(), SIGUSR1);
  std::this_thread::sleep_for(20ms);
  EXPECT_EQ(sigwaitinfo(&wanted, nullptr), SIGUSR1);
}

// gpuprof's threads must not read the environment, because the program may be
// changing it. Here they start after a delay, expand %q{PART} to the value of
// the variable PART, and serve control requests while any such read would
// crash.
TEST_F(Survives, AProgramThatIsInsideSetenv) {
  options_.control = true;
  options_.delay = 200ms;
  options_.output = "%q{PART}.gpuprof";
  options_.telemetry = Telemetry::kOff;
  setenv("PART", "copied", 1);
  Start();
  // Make `environ` unreadable, as it is when setenv has just freed the array.
  char** const usual = std::exchange(
      environ, static_cast<char**>(mmap(nullptr, 1, PROT_NONE,
                                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)));
  const bool began = Eventually(is_recording);
  RecordScopes(1);
  for (const char* request : {"status", "stop", "start", "snapshot "}) {
    SendControlRequest(request);
  }
  environ = usual;
  EXPECT_TRUE(began);
  // The trace is copied.gpuprof, so the snapshot gets the next free name.
  EXPECT_EQ(ScopesIn("copied.2.gpuprof"), 1);
}

TEST_F(Survives, AProgramThatTrapsFloatingPointExceptions) {
  // Parsing 1.1 raises FE_INEXACT.
  setenv("GPUPROF_FLUSH_INTERVAL", "1.1s", 1);
  std::feclearexcept(FE_ALL_EXCEPT);
  feenableexcept(FE_ALL_EXCEPT);
  const int traps = fegetexcept();
  Start();
  RecordScopes(1);
  stop();
  const int flags = std::fetestexcept(FE_ALL_EXCEPT);
  const int traps_after = fegetexcept();
  fedisableexcept(FE_ALL_EXCEPT);
  EXPECT_EQ(flags, 0);
  EXPECT_EQ(traps_after, traps);
  EXPECT_EQ(ScopesIn(kTrace), 1);
}

TEST_F(Survives, AHandlerThatExitsInsideStop) {
  if (kSanitized) GTEST_SKIP() << "exit() is not safe in a signal handler";
  options_.disk_wait = std::chrono::hours(1);
  const int status = RunInChild([this] {
    signal(SIGALRM, [](int /*number*/) { std::exit(5); });  // NOLINT
    Start();
    SetDisk(Disk::kHung);
    std::thread([main = pthread_self()] {
      Eventually([] { return !is_recording(); });
      pthread_kill(main, SIGALRM);
    }).detach();
    stop();
  });
  EXPECT_EQ(status, W_EXITCODE(5, 0));
}

TEST_F(Survives, ExitsWithThreadsStillRecording) {
  const int64_t count = WorkSize(100, 1000);
  options_.output = "out";
  for (int64_t round = 0; round < count; ++round) {
    const int status = RunInChild([&] {
      Start();
      for (int i = 0; i < 3; ++i) StartRecordingThread().detach();
      usleep(round % 10 * 200);
      std::exit(7);
    });
    ASSERT_EQ(status, W_EXITCODE(7, 0));
  }
  const std::vector<Row> processes = ReportRows("out", "overview");
  EXPECT_EQ(processes.size(), count);
  for (const Row& process : processes) {
    EXPECT_TRUE(process.Get<bool>("finished"));
  }
}

TEST_F(Survives, ForksUnderLoad) {
  if (kSanitized) {
    GTEST_SKIP() << "a sanitizer's own locks do not survive fork()";
  }
  const int64_t count = WorkSize(100, 1000);
  options_.on_full = OnFull::kBlock;
  Start();
  {
    const std::jthread load = StartRecordingThread();
    const std::jthread flusher([](const std::stop_token& done) {
      while (!done.stop_requested()) flush();
    });
    options_.output = "children";
    for (int64_t round = 0; round < count; ++round) {
      GPUPROF_SCOPE("around the fork");
      const int status = RunInChild([&] {
        RecordScopes(
            1000);  // Not recorded: a child does not inherit the recording.
        if (round % 2 == 0) Start();
        RecordScopes(3);
        std::exit(0);
      });
      ASSERT_EQ(status, 0);
    }
  }
  const auto parent = StopAndRead();
  EXPECT_EQ(parent.at("around the fork")["count"], count);
  EXPECT_FALSE(parent.contains("scope"));
  EXPECT_EQ(Overview(kTrace)["missing_chunks"], 0);
  EXPECT_EQ(RowsByName("children", "scopes").size(), 1);
  // Every second child recorded three scopes.
  EXPECT_EQ(ScopesIn("children"), 3 * count / 2);
}

TEST_F(Survives, RestartsInParentAndChildAfterAFork) {
  const int64_t count = WorkSize(100, 1000);
  options_.output = "out";
  const auto window = [this] {
    Start();
    RecordScopes(1);
    EXPECT_TRUE(stop().ok());
  };
  for (int64_t round = 0; round < count; ++round) {
    window();
    const pid_t child = Fork(window);
    window();
    ASSERT_EQ(WaitForChild(child), 0);
  }
  // Each round records two scopes in the parent's trace and one in a child's.
  EXPECT_EQ(ScopesIn("out"), 3 * count);
  EXPECT_EQ(ScopesIn(output_path()), 2 * count);
}

TEST_F(Survives, ConcurrentCallsOfEveryFunction) {
  options_.quiet = true;
  std::atomic<int> windows = 0;
  {
    const std::jthread load = StartRecordingThread();
    std::vector<std::jthread> threads(3);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int64_t i = 0; i < WorkSize(200, 10'000); ++i) {
          if (start(options_).ok()) ++windows;
          RecordScopes(10);
          flush();
          if (i % 100 == 0) snapshot("snapshots");
          output_path();
          EXPECT_TRUE(stop().ok());
        }
      });
    }
  }
  EXPECT_EQ(Overview(kTrace)["windows"], windows);
  EXPECT_EQ(Overview(kTrace)["missing_chunks"], 0);
  EXPECT_TRUE(Overview(kTrace).Get<bool>("finished"));
}

TEST_F(Survives, StopWithoutLeavingThreadsRunning) {
  // A sanitizer starts a thread of its own along with the first thread.
  std::thread([] {}).join();
  const auto threads = [] { return CountEntries("/proc/self/task"); };
  const int64_t before = threads();
  Start();
  stop();
  EXPECT_TRUE(Eventually([&] { return threads() <= before; }));
}

}  // namespace
}  // namespace gpuprof::test
