// The options of a recording. docs/options.md describes each one.
#ifndef GPUPROF_OPTIONS_HPP_
#define GPUPROF_OPTIONS_HPP_

#include <chrono>
#include <cstdint>
#include <string>

// Programs hold these types by value, so a release that changes their layout
// takes a new inline namespace; the library itself sees only text.
namespace gpuprof {
inline namespace v2 {

enum class OnFull { kDrop, kBlock };
enum class GpuDetail { kKernels, kStandard, kFull };
enum class Graphs { kNodes, kWhole };
enum class Clock { kAuto, kSystem };
enum class Telemetry { kAuto, kAll, kOff };

// The variable GPUPROF_<FIELD>, where set, wins over the field.
struct Options {
  // A file if it ends in ".gpuprof", else a folder. Empty: a new name here.
  std::string output;
  // Replace an earlier run's file, instead of taking the next free name.
  bool overwrite = false;
  // Ceiling in bytes for what is recorded and not yet written.
  std::uint64_t buffer = 64U << 20U;
  OnFull on_full = OnFull::kDrop;
  // The most that a killed process loses.
  std::chrono::nanoseconds flush_interval = std::chrono::seconds(1);
  // How long stop() and flush() wait for a disk that does not answer.
  std::chrono::nanoseconds disk_wait = std::chrono::seconds(10);
  // Begin a new file after so many bytes.
  std::uint64_t rotate = 0;
  // Delete the oldest rotated files or triggered snapshots beyond this total.
  std::uint64_t keep = 0;
  // Keep only so many of the newest bytes, in memory, until a snapshot.
  std::uint64_t ring = 0;
  // Save the ring when a scope is slow: "request>200ms,step>2s".
  std::string snapshot_on;
  // The least time between two such snapshots.
  std::chrono::nanoseconds snapshot_interval = std::chrono::minutes(1);
  // Let this user's `gpuprof ctl` reach the process.
  bool control = false;
  Clock clock = Clock::kAuto;
  // Print nothing on standard error.
  bool quiet = false;

  // What to record besides the program's own events: "cuda,nvtx". Empty: all
  // but "os".
  std::string trace;
  // Record only from so long after the start, and only for so long.
  std::chrono::nanoseconds delay = {};
  std::chrono::nanoseconds duration = {};
  // Record only these steps: "100:110".
  std::string steps;
  // Record only within "range:NAME", "cuda-profiler" or "api".
  std::string capture;
  // What reports call the process. It may hold the placeholders of `output`.
  std::string process_name;
  // The ranks that keep every event: "0-7". The others keep totals. Empty: all.
  std::string detail_ranks;

  bool gpu = true;
  // kKernels records GPU work alone, kStandard adds the CUDA calls that the
  // analyses need, and kFull adds all calls, allocations and synchronization.
  GpuDetail gpu_detail = GpuDetail::kStandard;
  // Ceiling in bytes for CUPTI's buffers.
  std::uint64_t gpu_buffer = 64U << 20U;
  // How long stop() waits for GPU work that is still running.
  std::chrono::nanoseconds gpu_wait = std::chrono::seconds(1);
  Graphs graphs = Graphs::kNodes;
  bool unified_memory = true;
  // Path of the libcupti to load. Empty: search for one.
  std::string cupti_library;
  // How long start() and stop() wait for a CUPTI call that does not return.
  std::chrono::nanoseconds cupti_wait = std::chrono::seconds(20);

  // Sample power, clocks and more: of the GPUs that get work, or of all.
  Telemetry telemetry = Telemetry::kAuto;
  std::chrono::nanoseconds telemetry_interval = std::chrono::milliseconds(100);

  // Sample the stacks of the running threads.
  bool sample_cpu = false;
  // Sample how busy each GPU's SMs, tensor cores and memory are.
  bool sample_gpu = false;
  // Sample where in the kernels the warps stall, and why.
  bool sample_pc = false;
  // Of sample_cpu and sample_gpu.
  std::chrono::nanoseconds sample_interval = std::chrono::milliseconds(1);
  // With "os" in `trace`: the shortest call that is recorded.
  std::chrono::nanoseconds os_threshold = std::chrono::microseconds(10);
  // Note from which line each copy, allocation and wait of CUDA is called.
  bool source_lines = false;
  // Hardware counters to read for each kernel: "memory,occupancy".
  std::string metrics;
  // Only for these launches: NAME, or CONTEXT:STREAM:NAME:INVOCATION.
  std::string kernels;
  // Let a kernel run several times, where its metrics need that.
  bool replay = false;
};

}  // namespace v2

namespace detail {

// The one table of options: calls visit(name, field) for each.
template <typename MaybeConstOptions, typename Visitor>
void ForEachOption(MaybeConstOptions& options, Visitor&& visit) {
  visit("output", options.output);
  visit("overwrite", options.overwrite);
  visit("buffer", options.buffer);
  visit("on_full", options.on_full);
  visit("flush_interval", options.flush_interval);
  visit("disk_wait", options.disk_wait);
  visit("rotate", options.rotate);
  visit("keep", options.keep);
  visit("ring", options.ring);
  visit("snapshot_on", options.snapshot_on);
  visit("snapshot_interval", options.snapshot_interval);
  visit("control", options.control);
  visit("clock", options.clock);
  visit("quiet", options.quiet);
  visit("trace", options.trace);
  visit("delay", options.delay);
  visit("duration", options.duration);
  visit("steps", options.steps);
  visit("capture", options.capture);
  visit("process_name", options.process_name);
  visit("detail_ranks", options.detail_ranks);
  visit("gpu", options.gpu);
  visit("gpu_detail", options.gpu_detail);
  visit("gpu_buffer", options.gpu_buffer);
  visit("gpu_wait", options.gpu_wait);
  visit("graphs", options.graphs);
  visit("unified_memory", options.unified_memory);
  visit("cupti_library", options.cupti_library);
  visit("cupti_wait", options.cupti_wait);
  visit("telemetry", options.telemetry);
  visit("telemetry_interval", options.telemetry_interval);
  visit("sample_cpu", options.sample_cpu);
  visit("sample_gpu", options.sample_gpu);
  visit("sample_pc", options.sample_pc);
  visit("sample_interval", options.sample_interval);
  visit("os_threshold", options.os_threshold);
  visit("source_lines", options.source_lines);
  visit("metrics", options.metrics);
  visit("kernels", options.kernels);
  visit("replay", options.replay);
}

inline std::string OptionText(const std::string& value) { return value; }
inline std::string OptionText(bool value) { return value ? "on" : "off"; }
inline std::string OptionText(std::uint64_t value) {
  return std::to_string(value);
}
inline std::string OptionText(std::chrono::nanoseconds value) {
  return std::to_string(value.count()) + "ns";
}
inline std::string OptionText(OnFull value) {
  return value == OnFull::kDrop ? "drop" : "block";
}
inline std::string OptionText(GpuDetail value) {
  if (value == GpuDetail::kKernels) return "kernels";
  return value == GpuDetail::kStandard ? "standard" : "full";
}
inline std::string OptionText(Graphs value) {
  return value == Graphs::kNodes ? "nodes" : "whole";
}
inline std::string OptionText(Clock value) {
  return value == Clock::kAuto ? "auto" : "system";
}
inline std::string OptionText(Telemetry value) {
  if (value == Telemetry::kAuto) return "auto";
  return value == Telemetry::kAll ? "all" : "off";
}

}  // namespace detail
}  // namespace gpuprof

#endif  // GPUPROF_OPTIONS_HPP_
