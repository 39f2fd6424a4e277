// Exports Chrome's trace event JSON, with the categories and arguments that
// PyTorch's profiler (Kineto) uses. Writes one file per process, because the
// tools that read PyTorch's traces expect one file per rank.
//
// A slice is one event of the timeline, with its start and duration.
// ExportTracks delivers the slices track by track, where a track is a thread, a
// GPU stream or a plotted value. Slices that overlap without nesting get
// further rows of their track.
#include <cmath>
#include <memory>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "analysis/names/pytorch_names.h"
#include "analysis/warnings/warnings.h"
#include "common/format/pytorch_operators.h"
#include "output/export/export_tracks.h"
#include "output/export/slice_args.h"
#include "output/files/byte_file.h"
#include "output/text/json.h"
#include "reader/import/text/parse.h"

namespace gpuprof::output {
namespace {

using analysis::Slice;
using analysis::Track;
using format::kNoId;

// Chrome's times are in microseconds. Formats the decimal digits directly,
// because a double would lose the nanoseconds of a large timestamp.
json::Encoded Microseconds(int64_t ns) {
  if (ns < 0) return {"-" + Microseconds(-ns).text};
  if (ns % 1000 == 0) return {absl::StrCat(ns / 1000)};
  return {absl::StrCat(ns / 1000, ".", absl::Dec(ns % 1000, absl::kZeroPad3))};
}

int64_t IdOrMinusOne(uint32_t id) { return id == kNoId ? -1 : int64_t{id}; }

// Returns the name that Kineto uses, such as "Memcpy HtoD (Pinned -> Device)".
std::string CopyName(const Slice::Copy& copy) {
  const auto memory = [](format::MemoryKind kind) {
    return reader::kMemoryKindNames[static_cast<size_t>(kind)];
  };
  if (copy.kind == format::CopyKind::kMemset) {
    return absl::StrCat("Memset (", memory(copy.destination_memory), ")");
  }
  return absl::StrCat(
      "Memcpy ", format::kCopyKindNames[static_cast<size_t>(copy.kind)], " (",
      memory(copy.source_memory), " -> ", memory(copy.destination_memory), ")");
}

// Encodes one element of Kineto's "deviceProperties". The extra key "gpuprof
// limits" has the per-SM limits that occupancy is computed from.
json::Encoded DeviceProperties(
    const std::pair<const uint32_t, format::Device>& entry) {
  const format::Device& device = entry.second;
  return json::Object()
      .Add("id", device.id)
      .Add("name", device.name)
      .Add("totalGlobalMem", device.memory_bytes)
      .Add("computeMajor", device.compute_major)
      .Add("computeMinor", device.compute_minor)
      .Add("numSms", device.multiprocessors)
      .Add("gpuprof limits", std::array{device.warps_per_multiprocessor,
                                        device.blocks_per_multiprocessor,
                                        device.registers_per_multiprocessor,
                                        device.shared_bytes_per_multiprocessor})
      .Finish();
}

// The event phases ("ph") are: X complete, b and e the begin and end of an
// async event, i instant, C counter, s and f the start and finish of a flow,
// and M metadata.
class ChromeJsonWriter final : public analysis::TrackSink {
 public:
  ChromeJsonWriter(const analysis::JobAxis& axis, std::filesystem::path path)
      : axis_(axis), path_(std::move(path)) {}

  absl::Status Finish() { return status_; }

  void BeginProcess(const analysis::SlicedProcess& process,
                    const reader::ProcessSummary& summary) override {
    process_ = &process;
    named_threads_.clear();
    file_ = std::make_unique<ByteFile>(PathOf(process));
    const format::Process& info = process.process;
    json::Object header;
    header.Add("schemaVersion", 1);
    if (info.rank) {
      // Holistic Trace Analysis finds the rank with a regular expression that
      // requires white space after the colon.
      json::Object job;
      job.Add("rank", json::Encoded{absl::StrCat(" ", *info.rank)});
      if (info.world_size) job.Add("world_size", *info.world_size);
      header.Add("distributedInfo", job.Finish());
    }
    if (axis_.unix_ns != 0) header.Add("baseTimeNanoseconds", axis_.unix_ns);
    header.Add("displayTimeUnit", "ns")
        .Add("deviceProperties", json::Array(process.devices, DeviceProperties))
        .Add("gpuprof", GpuprofMetadata(summary));
    // The events are streamed into the same object, which EndProcess closes.
    file_->Write(absl::StripSuffix(header.Finish().text, "}"));
    file_->Write(",\n\"traceEvents\": [\n");
    const std::string name =
        info.program.empty() ? process.Title() : info.program;
    file_->Write(NameEvent("process_name", info.pid, 0, name).Finish().text);
  }

  void EndProcess() override {
    file_->Write("\n]}\n");
    status_.Update(file_->Close());
  }

  // Names the track. A stream's GPU appears as a process, and the stream as its
  // thread. A host thread has several tracks, but is named only once.
  void BeginRow(const Track& track, size_t row) override {
    if (row != 0) return;
    if (track.kind == Track::kStream) {
      Write(NameEvent("process_name", IdOrMinusOne(track.device), 0,
                      process_->TitleOf({track.kind, kNoId, track.device})));
      Write(NameEvent("thread_name", IdOrMinusOne(track.device),
                      IdOrMinusOne(track.id), process_->TitleOf(track)));
    } else if (const auto named = process_->threads.find(track.id);
               track.is_thread() && named != process_->threads.end() &&
               named_threads_.insert(track.id).second) {
      Write(NameEvent("thread_name", process_->process.pid, track.id,
                      named->second));
    }
  }

  void Enter(size_t /*row*/, const Slice& slice,
             analysis::CommEvents comm_events) override {
    if (slice.is_gpu_work()) return WriteGpuWork(slice);
    if (slice.kind == Slice::kCall) return WriteApiCall(slice);
    const std::string category = AssignCategory(slice);
    AddSliceArgs(slice);
    if (slice.step != kNoId) args_.Add("step_num", slice.step);
    if (const auto bytes = analysis::BytesOf(comm_events)) {
      args_.Add("bytes", *bytes);
    }
    // A scope (a named, timed block) that never ended is written with the end
    // time at which it was last seen, and with this flag. A begin event alone
    // would last to the end of the trace, and enclose all later scopes.
    if (slice.open) args_.Add("gpuprof unfinished", 1);
    if (slice.kind == Slice::kScope) {
      return Write(Event("X", category, slice).Add("args", args_.Finish()));
    }
    // Ranges need not nest and may end on another thread, so they are async.
    Write(Event("b", category, slice)
              .Add("id", slice.serial)
              .Add("args", args_.Finish()));
    Slice end = slice;
    end.start_ns = slice.end_ns();
    if (!slice.open) end.track.id = slice.end_tid;
    Write(Event("e", category, end).Add("id", slice.serial));
  }

  // Writes a slice that has no duration: a counter's value, a mark (a named
  // instant), or a kStep, the boundary between two iterations of the main loop.
  // Samples of memory use are not exported.
  void AddInstant(const Slice& slice) override {
    if (slice.kind == Slice::kMemory) return;
    if (slice.kind == Slice::kCounter) {
      AddSliceArgs(slice);
      return Write(Event("C", "counter", slice).Add("args", args_.Finish()));
    }
    const std::string category =
        slice.kind == Slice::kMark
            ? AssignCategory(slice)
            : absl::StrCat("gpuprof_", Slice::kKindNames[slice.kind]);
    AddSliceArgs(slice);
    // "s": "t" gives the instant thread scope.
    Write(
        Event("i", category, slice).Add("s", "t").Add("args", args_.Finish()));
  }

 private:
  // Returns the process's file. In a job of several processes, run.json becomes
  // run.rank3.json. It becomes run.process3.json for a process that has no
  // rank, or the same rank as the previous process.
  [[nodiscard]] std::filesystem::path PathOf(
      const analysis::SlicedProcess& process) const {
    if (axis_.processes.size() == 1) return path_;
    const std::optional<uint32_t> rank = process.process.rank;
    const bool by_rank =
        rank && (process.index == 0 ||
                 axis_.processes[process.index - 1].process.rank != rank);
    const bool gzipped = path_.extension() == ".gz";
    const std::filesystem::path base =
        gzipped ? path_.stem() : path_.filename();
    return path_.parent_path() /
           absl::StrCat(base.stem().string(), by_rank ? ".rank" : ".process",
                        by_rank ? *rank : process.index,
                        base.extension().string(), gzipped ? ".gz" : "");
  }

  // Returns what gpuprof needs in order to import the file again, and for which
  // Kineto's format has no field.
  [[nodiscard]] json::Encoded GpuprofMetadata(
      const reader::ProcessSummary& summary) const {
    const int64_t start_ns = process_->process.start_ns + process_->offset_ns;
    json::Object metadata;
    metadata.Add("start_ns", start_ns);
    std::vector<std::string> warnings =
        analysis::WarningsFor({{summary}}, /*all_ranks_wanted=*/false);
    absl::c_copy(analysis::FilterCaveats(axis_.filter),
                 std::back_inserter(warnings));
    // With `gpuprof export --to TIME`, the exported events stop before the
    // recording did, so the recording's end time is left out.
    if (!axis_.filter.to_ns) {
      metadata.Add("end_ns", summary.intervals.empty()
                                 ? start_ns + summary.recorded_ns
                                 : summary.intervals.back().end_ns() +
                                       process_->offset_ns);
    }
    // A window is one period of recording, from a start() to its stop().
    if (summary.windows > 1) {
      warnings.emplace_back(
          "the recording had pauses, which count as idle time in JSON");
    }
    if (!summary.metadata.empty()) {
      metadata.Add(
          "metadata",
          json::Array(summary.metadata, [](const format::Metadata& entry) {
            return json::Object()
                .Add("kind", format::NameOf(entry.kind))
                .Add("key", entry.key)
                .Add("value", entry.value)
                .Finish();
          }));
    }
    return metadata.Add("host", process_->process.host)
        .Add("gpu_recorded", summary.gpu_recorded ? 1 : 0)
        .Add("warnings", warnings)
        .Finish();
  }

  // Fills event_ with a metadata event that names a process or a thread.
  json::Object& NameEvent(absl::string_view type, int64_t pid, int64_t tid,
                          absl::string_view name) {
    return event_.Add("ph", "M")
        .Add("name", type)
        .Add("pid", pid)
        .Add("tid", tid)
        .Add("ts", 0)
        .Add("args", args_.Add("name", name).Finish());
  }

  // Returns the category of a host event, from its domain (the namespace of its
  // name, as in NVTX). Other tools know only PyTorch's categories, so any other
  // domain becomes "user_annotation", and the real domain is added to args_,
  // the arguments of the next event.
  std::string AssignCategory(const Slice& slice) {
    std::string domain = process_->names.DomainOf(slice.name);
    if (!slice.is_instant() &&
        (domain == format::kOperatorDomain ||
         domain == analysis::kPythonDomain || domain == "user_annotation")) {
      return domain;
    }
    args_.Add("gpuprof domain", domain);
    return "user_annotation";
  }

  // Fills event_ with the members that all events have. An empty `name` stands
  // for the slice's name. As in Kineto, the pid of GPU work is its device, and
  // the tid is its stream.
  json::Object& Event(absl::string_view phase, absl::string_view category,
                      const Slice& slice, absl::string_view name = {}) {
    const Track& track = slice.track;
    event_.Add("ph", phase)
        .Add("cat", category)
        .Add("name", name.empty() ? process_->names[slice.name] : name)
        .Add("pid", slice.is_gpu_work() ? IdOrMinusOne(track.device)
                                        : process_->process.pid)
        .Add("tid", slice.is_gpu_work() ? IdOrMinusOne(track.id)
                    : track.is_thread() ? track.id
                                        : slice.end_tid)
        .Add("ts", Microseconds(slice.start_ns));
    if (phase == "X") event_.Add("dur", Microseconds(slice.duration_ns));
    return event_;
  }

  // JSON has no NaN or infinity, so those values are written as strings.
  void AddSliceArgs(const Slice& slice) {
    // The program's keys are nested, so that none is taken for one of Kineto's.
    if (!slice.arguments.empty()) {
      args_.Add("arguments", NamedArgsAsJson(slice, process_->names));
    }
    ForEachArg<ArgFormat::kChrome>(slice, [&]<typename T>(auto key, T value) {
      if constexpr (std::is_same_v<T, double>) {
        args_.Add(key, std::isfinite(value) ? analysis::Cell(value)
                                            : absl::StrCat(value));
      } else {
        args_.Add(key, value);
      }
    });
  }

  // "ac2g" is Kineto's name for the flow from an API call to its GPU work.
  void WriteApiCall(const Slice& slice) {
    const absl::string_view name = process_->names[slice.name];
    // Driver functions start with "cu", and runtime functions with "cuda".
    const bool is_driver =
        name.size() > 2 && name.substr(0, 2) == "cu" && name[2] != 'd';
    Write(
        Event("X", is_driver ? "cuda_driver" : "cuda_runtime", slice)
            .Add("args", args_.Add("correlation", slice.correlation).Finish()));
    if (!slice.launches) return;
    Write(Event("s", "ac2g", slice, "ac2g").Add("id", slice.correlation));
  }

  void WriteGpuWork(const Slice& slice) {
    const auto add_id = [this](absl::string_view key, uint32_t id) {
      if (id != kNoId) args_.Add(key, id);
    };
    add_id("device", slice.track.device);
    add_id("context", slice.track.context);
    add_id("stream", slice.track.id);
    if (slice.correlation != 0) args_.Add("correlation", slice.correlation);
    AddSliceArgs(slice);
    const char* category =
        slice.kind == Slice::kKernel ? "kernel" : "gpu_graph";
    std::string name;
    if (const auto* copy = std::get_if<Slice::Copy>(&slice.detail)) {
      category =
          copy->kind == format::CopyKind::kMemset ? "gpu_memset" : "gpu_memcpy";
      name = CopyName(*copy);
      add_id("fromDevice", copy->source_device);
      add_id("toDevice", copy->destination_device);
      if (copy->bytes) {
        args_.Add("memory bandwidth (GB/s)",
                  analysis::Ratio(*copy->bytes, slice.duration_ns));
      }
    }
    Write(Event("X", category, slice, name).Add("args", args_.Finish()));
    if (slice.correlation == 0) return;
    // "bp": "e" binds the end of the flow to the enclosing slice.
    Write(Event("f", "ac2g", slice, "ac2g")
              .Add("id", slice.correlation)
              .Add("bp", "e"));
  }

  void Write(json::Object& event) {
    file_->Write(",\n");
    file_->Write(event.Finish().text);
  }

  const analysis::JobAxis& axis_;
  std::filesystem::path path_;
  absl::Status status_;
  const analysis::SlicedProcess* process_ = nullptr;
  std::unique_ptr<ByteFile> file_;
  std::set<uint32_t> named_threads_;
  // The event that is being built, and its "args". Both are reused.
  json::Object event_;
  json::Object args_;
};

}  // namespace

ExportResult ExportChromeJson(const ExportRequest& request,
                              const Staging& out) {
  return ExportTracks<ChromeJsonWriter>(request, out);
}

}  // namespace gpuprof::output
