// Runs a command as a user would, and measures it.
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
  double seconds = HUGE_VAL;
  double cpu_seconds = 0;
  double peak_mb = 0;
};

// The fastest of some runs.
inline Cost Run(benchmark::State& state, std::vector<std::string> command,
                int runs = 5) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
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
    if (posix_spawnp(&child, words[0], &quiet, nullptr, words.data(),
                     environ) == 0) {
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

// A folder that goes with it.
struct Scratch {
  Scratch() { std::filesystem::create_directory(path); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(path); }

  std::filesystem::path path = std::filesystem::temp_directory_path() /
                               absl::StrCat("gpuprof-bench.", getpid());
};

}  // namespace gpuprof::bench

#endif  // GPUPROF_BENCH_COMMAND_H_
