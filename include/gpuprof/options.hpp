// The options of a recording, for gpuprof::start(). docs/options.md has the
// details and the valid range of each.
#ifndef GPUPROF_OPTIONS_HPP_
#define GPUPROF_OPTIONS_HPP_

#include <chrono>
#include <cstdint>
#include <string>

// Programs hold these types by value, so a release that changes their layout
// uses a new inline namespace. The library itself receives options only as
// text.
namespace gpuprof {
inline namespace v2 {

// What a thread does with an event when Options::buffer is full: drop and count
// it, or block until there is room.
enum class OnFull { kDrop, kBlock };

// kFull stores every event. kSummary stores only counts, sums and histograms
// for each Options::summary_interval, which is small enough to keep for months.
enum class Detail { kFull, kSummary };

// kKernels records only GPU work. kStandard adds the CUDA API calls that the
// analyses need. kFull adds all calls, allocations and synchronization.
enum class GpuDetail { kKernels, kStandard, kFull };

// Whether to record each node of a CUDA graph, or one interval per launch.
enum class Graphs { kNodes, kWhole };

// kAuto takes timestamps from the CPU's cycle counter if Linux trusts that
// counter. kSystem always uses the system clock, which is slower.
enum class Clock { kAuto, kSystem };

// Which GPUs to sample: those that get work from the process, all, or none.
enum class Telemetry { kAuto, kAll, kOff };

// A plain value type. The environment variable GPUPROF_<FIELD>, if set and not
// empty, overrides the field. Sizes are in bytes.
struct Options {
  // Where to write: a file if the path ends in ".gpuprof", and otherwise a
  // directory. If empty, a generated name in the current directory. May contain
  // %h (host), %p (process id), %r (rank), %q{VAR} (environment variable) and
  // %%.
  std::string output;
  // Delete the files of an earlier run of the same name, instead of keeping
  // them under another name.
  bool overwrite = false;
  // The memory limit for events that are recorded but not yet written.
  std::uint64_t buffer = 64U << 20U;
  OnFull on_full = OnFull::kDrop;
  // How often events are written. A killed process loses up to two intervals of
  // GPU work, and one of host events if they cannot be recovered.
  std::chrono::nanoseconds flush_interval = std::chrono::seconds(1);
  // How long stop(), flush() and process exit wait for a write that hangs.
  std::chrono::nanoseconds disk_wait = std::chrono::seconds(10);
  // Start a new file after this many bytes. Zero disables rotation.
  std::uint64_t rotate = 0;
  // Delete the oldest rotated files or triggered snapshots when their total
  // size exceeds this. Zero keeps all.
  std::uint64_t keep = 0;
  // If non-zero, keep the newest data in an in-memory ring buffer of this size,
  // and write a file only for a snapshot.
  std::uint64_t ring = 0;
  // Save a snapshot of the ring buffer when a scope exceeds a time limit, as in
  // "request>200ms,step>2s".
  std::string snapshot_on;
  // The minimum time between two snapshots that `snapshot_on` triggers.
  std::chrono::nanoseconds snapshot_interval = std::chrono::minutes(1);
  // Let the same user control the process with `gpuprof ctl`.
  bool control = false;
  Clock clock = Clock::kAuto;
  // Print nothing on standard error.
  bool quiet = false;

  // The APIs to record besides the program's own events, as in "cuda,nvtx". If
  // empty, all except "os".
  std::string trace;
  // Start recording only this long after start().
  std::chrono::nanoseconds delay = {};
  // Stop recording after this long. Zero means no limit.
  std::chrono::nanoseconds duration = {};
  // Record only these steps, the iterations that GPUPROF_STEP() separates:
  // "100:110" is steps 100 to 109. If empty, all.
  std::string steps;
  // Record only inside a range or scope ("range:NAME"), between
  // cudaProfilerStart and cudaProfilerStop ("cuda-profiler") or, under `gpuprof
  // run`, between start() and stop() ("api").
  std::string capture;
  // The name of the process in reports. May contain the placeholders of
  // `output`.
  std::string process_name;
  // The ranks that record every event, as in "0-7". The other ranks record a
  // summary. If empty, `detail` decides for all ranks.
  std::string detail_ranks;

  // Record GPU activity.
  bool gpu = true;
  GpuDetail gpu_detail = GpuDetail::kStandard;
  // The memory limit for CUPTI's buffers, and for OpenCL records.
  std::uint64_t gpu_buffer = 64U << 20U;
  // How long stop() waits for GPU work that is still running.
  std::chrono::nanoseconds gpu_wait = std::chrono::seconds(1);
  Graphs graphs = Graphs::kNodes;
  // Record Unified Memory migrations and page faults, as far as `gpu_detail`
  // includes them.
  bool unified_memory = true;
  // The path of the libcupti to load. If empty, gpuprof searches for one.
  std::string cupti_library;
  // How long start() and stop() wait for a CUPTI call that does not return.
  std::chrono::nanoseconds cupti_wait = std::chrono::seconds(20);

  // Sample the GPUs' power, clocks and other telemetry at this interval.
  Telemetry telemetry = Telemetry::kAuto;
  std::chrono::nanoseconds telemetry_interval = std::chrono::milliseconds(100);

  // Sample the call stacks of the running CPU threads.
  bool sample_cpu = false;
  // Sample the utilization of each GPU's SMs, tensor cores and memory.
  // Experimental.
  bool sample_gpu = false;
  // PC sampling: where in the kernels warps stall, and why. Experimental.
  bool sample_pc = false;
  // The sampling interval of `sample_cpu` and `sample_gpu`.
  std::chrono::nanoseconds sample_interval = std::chrono::milliseconds(1);
  // With "os" in `trace`, the minimum duration of a recorded blocking call.
  std::chrono::nanoseconds os_threshold = std::chrono::microseconds(10);
  // Record the source line of each CUDA copy, allocation and synchronization.
  bool source_lines = false;
  // The hardware counters to collect for each kernel, as in "memory,occupancy".
  // Experimental.
  std::string metrics;
  // The launches to collect `metrics` for: a kernel name or, as in nvprof,
  // CONTEXT:STREAM:NAME:INVOCATION, where each field is a regular expression.
  // If empty, all.
  std::string kernels;
  // Allow a kernel to be run several times, if one run cannot collect all the
  // `metrics`.
  bool replay = false;

  // With kSummary and a `ring`, the file gets the summary and the ring buffer
  // gets every event.
  Detail detail = Detail::kFull;
  // With Detail::kSummary, the time that each set of totals covers.
  std::chrono::nanoseconds summary_interval = std::chrono::minutes(2);
  // Keep the unwritten host events in /dev/shm, so that the gpuprof command can
  // recover them if the process is killed.
  bool journal = true;

  // The level to record in each domain (GPUPROF_DOMAIN), as in
  // "solver=3,io=off". The other domains are recorded at level 1.
  std::string domains;
  // Describes the run, as in "commit=9f37045,deck=sedov.in".
  std::string metadata;
  // Print the call tree on standard error when the process exits.
  bool summary = false;
};

}  // namespace v2

namespace detail {

// The single list of all options. Calls visit(name, field) for each.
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
  visit("detail", options.detail);
  visit("summary_interval", options.summary_interval);
  visit("journal", options.journal);
  visit("domains", options.domains);
  visit("metadata", options.metadata);
  visit("summary", options.summary);
}

// These overloads format a field as the text that gpuprof_start parses.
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
inline std::string OptionText(Detail value) {
  return value == Detail::kFull ? "full" : "summary";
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
