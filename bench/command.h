// Runs a command in a child process, and measures its time and peak memory.
#ifndef GPUPROF_BENCH_COMMAND_H_
#define GPUPROF_BENCH_COMMAND_H_

#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cmath>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"

namespace gpuprof::bench {

struct Cost {
  double seconds = HUGE_VAL;  // Wall-clock time.
  double cpu_seconds = 0;
  double peak_mb = 0;
};

// Runs `command` `runs` times with its output discarded, and returns the cost
// of the fastest run. Skips the benchmark with an error if the command fails.
inline Cost Run(benchmark::State& state, std::vector<std::string> command,
                int runs = 5) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawn_file_actions_t quiet;
  posix_spawn_file_actions_init(&quiet);
  for (const int output : {STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&quiet, output, "/dev/null", O_WRONLY, 0);
  }
  Cost best;
  for (int run = 0; run < runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    pid_t child = 0;
    int status = -1;
    rusage used = {};
    if (posix_spawnp(&child, argv[0], &quiet, nullptr, argv.data(), environ) ==
        0) {
      wait4(child, &status, 0, &used);
    }
    if (status != 0) state.SkipWithError((command[0] + " failed").c_str());
    const std::chrono::duration<double> took =
        std::chrono::steady_clock::now() - start;
    const auto seconds = [](timeval time) {
      return static_cast<double>(time.tv_sec) +
             static_cast<double>(time.tv_usec) / 1e6;
    };
    if (took.count() >= best.seconds) continue;
    best = {took.count(), seconds(used.ru_utime) + seconds(used.ru_stime),
            static_cast<double>(used.ru_maxrss) * 1024 / 1e6};
  }
  posix_spawn_file_actions_destroy(&quiet);
  return best;
}

// A temporary folder that the destructor deletes.
struct TempFolder {
  TempFolder() { std::filesystem::create_directory(path); }
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder() { std::filesystem::remove_all(path); }

  std::filesystem::path path = std::filesystem::temp_directory_path() /
                               absl::StrCat("gpuprof-bench.", getpid());
};

}  // namespace gpuprof::bench

#endif  // GPUPROF_BENCH_COMMAND_H_
