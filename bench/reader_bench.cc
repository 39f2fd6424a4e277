// Measures the time and memory that the gpuprof command takes to read large
// traces. The real recordings come from the folder GPUPROF_TEST_TRACES. For a
// comparison, GPUPROF_BENCH_HTA may name a Python interpreter that has
// HolisticTraceAnalysis.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "command.h"
#include "reader/io/decompressing_input.h"
#include "recording.h"
#include "workload.h"

namespace gpuprof::bench {
namespace {

namespace fs = std::filesystem;

// Returns the path of a large PyTorch trace. If the recordings are not
// available, skips the benchmark and returns an empty string.
std::string LargePyTorchTrace(benchmark::State& state) {
  const char* traces = std::getenv("GPUPROF_TEST_TRACES");
  if (traces != nullptr) {
    return absl::StrCat(traces, "/kineto/v100_nccl_large_rank1_of2.json.gz");
  }
  state.SkipWithError("GPUPROF_TEST_TRACES is not set");
  return "";
}

// Records a trace with this many scopes, and returns the cost of `gpuprof
// stats` on it.
Cost StatsOfScopes(benchmark::State& state, int64_t scopes) {
  Recording recording(state);
  recording.options.on_full = OnFull::kBlock;
  recording.Start();
  // Spin for a small fraction of each duration, so that recording is quick and
  // the durations still vary.
  RunWorkload(scopes, /*shuffled=*/false, [](int64_t ns) {
    for (int64_t i = 0; i < ns / 64; ++i) benchmark::DoNotOptimize(i);
  });
  stop();
  const Cost cost =
      Run(state, {GPUPROF_COMMAND, "stats", recording.options.output});
  recording.ExpectCount("scopes", scopes);
  return cost;
}

// Measures `gpuprof stats` on gpuprof's own traces of 10^7 and 10^8 scopes.
void OwnFormat(benchmark::State& state) {
  constexpr int64_t kScopes = 10'000'000;
  for ([[maybe_unused]] auto once : state) {
    const Cost brief = StatsOfScopes(state, kScopes);
    const Cost longer = StatsOfScopes(state, 10 * kScopes);
    // 1e8 / kScopes = 1e9 ns per second / (10 x kScopes) scopes.
    state.counters["ns_a_scope"] = longer.seconds * 1e8 / kScopes;
    state.counters["cpu_ns_a_scope"] = longer.cpu_seconds * 1e8 / kScopes;
    state.counters["peak_mb"] = longer.peak_mb;
    state.counters["x_memory_at_10x"] = longer.peak_mb / brief.peak_mb;
  }
}

// Compares the time to read a gzipped PyTorch trace with the time that gzip
// takes just to decompress it. A counter "x_gzip" is a multiple of gzip's time.
void PyTorch(benchmark::State& state) {
  const std::string trace = LargePyTorchTrace(state);
  for ([[maybe_unused]] auto once : state) {
    const Cost stats = Run(state, {GPUPROF_COMMAND, "stats", trace});
    const Cost gzip = Run(state, {"gzip", "-t", trace});
    state.counters["seconds"] = stats.seconds;
    state.counters["x_gzip"] = stats.seconds / gzip.seconds;
    state.counters["cpu_x_gzip"] = stats.cpu_seconds / gzip.cpu_seconds;
    state.counters["advise_x_gzip"] =
        Run(state, {GPUPROF_COMMAND, "advise", trace}).seconds / gzip.seconds;
    if (const char* python = std::getenv("GPUPROF_BENCH_HTA")) {
      const TempFolder folder;
      fs::copy(trace, folder.path);
      constexpr char kScript[] =
          "import sys; from hta.trace_analysis import TraceAnalysis as T; "
          "T(trace_dir=sys.argv[1]).get_temporal_breakdown(visualize=False)";
      state.counters["hta_x"] =
          Run(state, {python, "-c", kScript, folder.path}, 3).seconds /
          stats.seconds;
    }
  }
}

// Copies the JSON `text` to `out`, adding `shift` to each "ts" and
// "correlation" value.
void WriteShifted(absl::string_view text, int64_t shift, std::ostream& out) {
  for (size_t at = 0; (at = text.find("\": ")) != absl::string_view::npos;) {
    const absl::string_view head = text.substr(0, at + 3);
    text.remove_prefix(head.size());
    out << head;
    const absl::string_view digits =
        text.substr(0, text.find_first_not_of("0123456789"));
    int64_t number = 0;
    if ((absl::EndsWith(head, "\"ts\": ") ||
         absl::EndsWith(head, "\"correlation\": ")) &&
        absl::SimpleAtoi(digits, &number)) {
      out << number + shift;
      text.remove_prefix(digits.size());
    }
  }
  out << text;
}

// Writes the events of `trace` to `path` repeatedly, shifted in time, until the
// file has at least `bytes` bytes.
void WriteRepeated(const std::string& trace, const std::string& path,
                   int64_t bytes) {
  // Larger than the trace's duration in microseconds and its correlation ids.
  constexpr int64_t kShift = 2'000'000;
  reader::DecompressingInput input(trace);
  absl::string_view events = input.Read(size_t{64} << 20);
  events = events.substr(events.find('[', events.find("\"traceEvents\"")) + 1);
  events = events.substr(0, events.rfind(']'));
  std::ofstream out(path);
  for (int64_t copy = 0; out && out.tellp() < bytes; ++copy) {
    out << (copy == 0 ? '[' : ',');
    WriteShifted(events, copy * kShift, out);
  }
  out << ']';
}

// Measures the time and peak memory for a 2 GB PyTorch trace.
void TwoGigabytes(benchmark::State& state) {
  const std::string trace = LargePyTorchTrace(state);
  for ([[maybe_unused]] auto once : state) {
    const TempFolder folder;
    WriteRepeated(trace, folder.path / "long.json", 2'000'000'000);
    const Cost stats = Run(state, {GPUPROF_COMMAND, "stats", folder.path}, 1);
    state.counters["seconds"] = stats.seconds;
    state.counters["peak_mb"] = stats.peak_mb;
    state.counters["advise_peak_mb"] =
        Run(state, {GPUPROF_COMMAND, "advise", folder.path}, 1).peak_mb;
  }
}

// Measures the speedup from reading eight trace files in parallel.
void EightFiles(benchmark::State& state) {
  const std::string trace = LargePyTorchTrace(state);
  for ([[maybe_unused]] auto once : state) {
    const TempFolder folder;
    for (int file = 0; file < 8; ++file) {
      WriteRepeated(trace, folder.path / absl::StrCat(file, ".json"), 1);
    }
    state.counters["x_faster_than_one_at_a_time"] =
        Run(state, {GPUPROF_COMMAND, "stats", "-j", "1", folder.path}).seconds /
        Run(state, {GPUPROF_COMMAND, "stats", folder.path}).seconds;
  }
}

BENCHMARK(OwnFormat)->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK(PyTorch)->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK(TwoGigabytes)->Iterations(1)->Unit(benchmark::kSecond);
BENCHMARK(EightFiles)->Iterations(1)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace gpuprof::bench
