// The OpenCL source, the part of the recorder that collects OpenCL activity. On
// the drain thread (gpuprof's background thread, which writes the trace), it
// moves records from the log (log.h), which gpuprof's OpenCL layer fills, into
// the trace. A command is written once its event has completed.
#include <chrono>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "common/clock/ticks.h"
#include "common/identity/run_info.h"
#include "common/options/recording_options.h"
#include "record/recorder/names.h"
#include "record/sources/opencl/device_clock.h"
#include "record/sources/opencl/log.h"
#include "record/sources/sources.h"

namespace gpuprof::opencl {
namespace {

using common::NowNs;

// A completed command, with its times on the device's clock.
struct Finished {
  Command command;
  int64_t queued_ns = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

// Returns false if the time is unavailable or implausible.
bool ReadTime(cl_event event, cl_profiling_info which, int64_t& ns) {
  return next_layer.clGetEventProfilingInfo(event, which, sizeof(ns), &ns,
                                            nullptr) == CL_SUCCESS &&
         ns > 0 && ns < int64_t{1} << 62;
}

bool ReadTimes(Finished& out) {
  cl_event event = out.command.event;
  return ReadTime(event, CL_PROFILING_COMMAND_QUEUED, out.queued_ns) &&
         ReadTime(event, CL_PROFILING_COMMAND_START, out.start_ns) &&
         ReadTime(event, CL_PROFILING_COMMAND_END, out.end_ns) &&
         out.queued_ns <= out.end_ns && out.start_ns <= out.end_ns;
}

class OpenClSource final : public recorder::Source {
 public:
  OpenClSource(const Options& options, recorder::SourceOutput& out)
      : out_(out), log_(Log::Open(options)) {}
  OpenClSource(const OpenClSource&) = delete;
  OpenClSource& operator=(const OpenClSource&) = delete;
  ~OpenClSource() override {
    log_.Close();
    for (const Entry& entry : log_.Take(0)) {
      if (const auto* command = std::get_if<Command>(&entry)) {
        next_layer.clReleaseEvent(command->event);
      }
    }
    for (const Command& item : pending_) next_layer.clReleaseEvent(item.event);
  }

  void Collect(bool /*flush*/) override {
    for (const Entry& entry : log_.Take(pending_.size())) {
      if (!std::exchange(in_use_, true)) {
        out_.SetStatus(
            {format::kOpenClSource, format::SourceState::kRecording, ""});
      }
      std::visit([this](const auto& record) { Write(record); }, entry);
    }
    const std::vector<Finished> finished = TakeFinished();
    // Fit the clock to all commands before writing any, so that the offset does
    // not move between them.
    for (const Finished& item : finished) Fit(item);
    for (const Finished& item : finished) WriteCommand(item);
    out_.losses().gpu_records += log_.TakeDropped();
  }

  // Waits up to the option gpu_wait for unfinished commands, and counts the
  // rest as lost.
  void Finish() override {
    log_.Close();
    const int64_t deadline_ns = log_.DeadlineForCommands();
    for (Collect(true); !pending_.empty() && NowNs() < deadline_ns;
         Collect(true)) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    out_.losses().invalid_gpu_records += pending_.size();
  }

 private:
  // When the latest command on a queue ended, on both clocks.
  struct QueueEnd {
    int64_t device_ns = 0;
    int64_t host_ns = 0;
  };

  // A command has no times yet, so it waits in `pending_`.
  void Write(const Command& command) { pending_.push_back(command); }

  template <typename Record>
  void Write(Record record) {
    format::RecordChunk& chunk = out_.record_chunk();
    // The chunk, the block of the trace that is being filled, has its own
    // string table. Convert the process-wide name id to an id in that table.
    if constexpr (requires { record.name; }) {
      record.name = chunk.Intern(recorder::NameText(record.name.index()));
    }
    chunk.Add(record);
    if (chunk.records() % kRecordsBetweenPauses == 0) out_.Yield();
  }

  // Removes the commands that have ended from `pending_`, and returns those
  // with valid times.
  std::vector<Finished> TakeFinished() {
    std::vector<Finished> finished;
    finished.reserve(pending_.size());
    const size_t done = std::erase_if(pending_, [&](const Command& command) {
      cl_int state = CL_INVALID_EVENT;
      next_layer.clGetEventInfo(command.event,
                                CL_EVENT_COMMAND_EXECUTION_STATUS,
                                sizeof(state), &state, nullptr);
      // Positive states are queued, submitted and running. Negative ones are
      // errors.
      if (state > CL_COMPLETE) return false;
      if (Finished item = {command}; state == CL_COMPLETE && ReadTimes(item)) {
        finished.push_back(item);
      } else {
        ++out_.losses().invalid_gpu_records;
      }
      next_layer.clReleaseEvent(command.event);
      return true;
    });
    log_.OnCommandsEnded(done);
    return finished;
  }

  // Adjusts the clock of the command's device, and returns that clock.
  const DeviceClock& Fit(const Finished& item) {
    const format::Device* device = item.command.queue.device;
    const auto [clock, added] = clocks_.try_emplace(device);
    if (added) out_.SetDevice(*device);
    clock->second.Fit(item.queued_ns, item.command.call);
    return clock->second;
  }

  void WriteCommand(const Finished& item) {
    const Command& command = item.command;
    format::Span span = {Fit(item).ToHost(item.start_ns),
                         item.end_ns - item.start_ns, command.call.correlation};
    if (span.start_ns <= 0) {
      ++out_.losses().invalid_gpu_records;
      return;
    }
    // A change of the clock offset must not make commands overlap that did not
    // overlap on the device.
    QueueEnd& last = ends_[command.queue.place.stream];
    if (item.start_ns >= last.device_ns) {
      span.start_ns = std::max(span.start_ns, last.host_ns);
      last = {item.end_ns, span.end_ns()};
    }
    std::visit(
        [&](auto record) {
          record.span = span;
          record.stream_id = command.queue.place;
          Write(record);
        },
        command.work);
    if (ends_.size() > kMaxQueues) ends_.clear();
  }

  // How often to call Yield, which writes the chunk if it is full and lets the
  // drain thread empty the event queues of the program's threads.
  static constexpr uint64_t kRecordsBetweenPauses = 1024;
  // Bounds `ends_`, whose entries are not removed when a queue is released.
  static constexpr size_t kMaxQueues = 4096;

  recorder::SourceOutput& out_;
  Log& log_;
  // Set at the first entry. A program that never uses OpenCL gets no status for
  // this source.
  bool in_use_ = false;
  std::vector<Command> pending_;  // Commands that have not ended yet.
  absl::flat_hash_map<const format::Device*, DeviceClock> clocks_;
  absl::flat_hash_map<uint32_t, QueueEnd> ends_;  // By stream id.
};

}  // namespace
}  // namespace gpuprof::opencl

gpuprof::sources::SourcePtr gpuprof::sources::StartOpenCl(
    const Options& options, recorder::SourceOutput& out) {
  // Only `gpuprof run` installs the layer, through OPENCL_LAYERS. The run id,
  // which `gpuprof run` gives to the processes that it starts, is zero in any
  // other process.
  if (!options.gpu || common::RunInfo::OfThisProcess().id == 0 ||
      !common::IsTraced(options, common::kOpenCl)) {
    return nullptr;
  }
  return std::make_unique<opencl::OpenClSource>(options, out);
}
