// Moves the log into the trace, each command once its event has the times.
#include <chrono>
#include <thread>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "common/options/recording_options.h"
#include "common/identity/run_info.h"
#include "common/clock/ticks.h"
#include "record/recorder/names.h"
#include "record/sources/opencl/device_clock.h"
#include "record/sources/opencl/log.h"
#include "record/sources/sources.h"

namespace gpuprof::opencl {
namespace {

using common::NowNs;

struct Finished {
  Command command;
  int64_t queued_ns = 0;
  int64_t start_ns = 0;
  int64_t end_ns = 0;
};

bool ReadTime(cl_event event, cl_profiling_info which, int64_t& ns) {
  return below.clGetEventProfilingInfo(event, which, sizeof(ns), &ns,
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
        below.clReleaseEvent(command->event);
      }
    }
    for (const Command& command : pending_) below.clReleaseEvent(command.event);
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
    // All of them first, so that the offset does not move between them.
    for (const Finished& one : finished) Fit(one);
    for (const Finished& one : finished) Place(one);
    out_.losses().gpu_records += log_.TakeDropped();
  }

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
  struct End {
    int64_t device_ns = 0;
    int64_t host_ns = 0;
  };

  void Write(const Command& command) { pending_.push_back(command); }

  template <typename Record>
  void Write(Record record) {
    if constexpr (requires { record.name; }) {
      record.name = out_.record_chunk().Intern(recorder::NameText(record.name));
    }
    out_.record_chunk().Add(record);
    if (out_.record_chunk().records() % kRecordsBetweenPauses == 0) out_.Pause();
  }

  std::vector<Finished> TakeFinished() {
    std::vector<Finished> finished;
    finished.reserve(pending_.size());
    const size_t done = std::erase_if(pending_, [&](const Command& command) {
      cl_int state = CL_INVALID_EVENT;
      below.clGetEventInfo(command.event, CL_EVENT_COMMAND_EXECUTION_STATUS,
                           sizeof(state), &state, nullptr);
      if (state > CL_COMPLETE) return false;
      if (Finished one = {command}; state == CL_COMPLETE && ReadTimes(one)) {
        finished.push_back(one);
      } else {
        ++out_.losses().invalid_gpu_records;
      }
      below.clReleaseEvent(command.event);
      return true;
    });
    log_.NoteDone(done);
    return finished;
  }

  const DeviceClock& Fit(const Finished& one) {
    const format::Device* device = one.command.queue.device;
    const auto [clock, added] = clocks_.try_emplace(device);
    if (added) out_.SetDevice(*device);
    clock->second.Fit(one.queued_ns, one.command.call);
    return clock->second;
  }

  void Place(const Finished& one) {
    const Command& command = one.command;
    format::Span span = {Fit(one).ToHost(one.start_ns),
                         one.end_ns - one.start_ns, command.call.correlation};
    if (span.start_ns <= 0) {
      ++out_.losses().invalid_gpu_records;
      return;
    }
    // A move of the offset must not make work overlap that did not.
    End& last = ends_[command.queue.place.stream];
    if (one.start_ns >= last.device_ns) {
      span.start_ns = std::max(span.start_ns, last.host_ns);
      last = {one.end_ns, span.end_ns()};
    }
    std::visit(
        [&](auto record) {
          record.span = span;
          record.place = command.queue.place;
          Write(record);
        },
        command.work);
    if (ends_.size() > kMaxQueues) ends_.clear();
  }

  static constexpr uint64_t kRecordsBetweenPauses = 1024;
  static constexpr size_t kMaxQueues = 4096;

  recorder::SourceOutput& out_;
  Log& log_;
  bool in_use_ = false;
  std::vector<Command> pending_;
  absl::flat_hash_map<const format::Device*, DeviceClock> clocks_;
  absl::flat_hash_map<uint32_t, End> ends_;  // Of each queue's latest work.
};

}  // namespace
}  // namespace gpuprof::opencl

gpuprof::sources::Started gpuprof::sources::StartOpenCl(
    const Options& options, recorder::SourceOutput& out) {
  if (!options.gpu || common::RunInfo::OfThisProcess().id == 0 ||
      !common::Traces(options, common::kOpenCl)) {
    return nullptr;
  }
  return std::make_unique<opencl::OpenClSource>(options, out);
}
