// Chrome's JSON with the categories and arguments of PyTorch's profiler, whose
// readers take one file for each rank.
#include <cmath>
#include <memory>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "analysis/names/pytorch_names.h"
#include "analysis/warnings/warnings.h"
#include "common/format/pytorch_operators.h"
#include "output/export/tracks.h"
#include "output/files/byte_file.h"
#include "output/text/json.h"
#include "reader/import/text/spellings.h"

namespace gpuprof::output {
namespace {

using analysis::Slice;
using analysis::Track;
using format::kNoId;

std::string Microseconds(int64_t ns) {
  if (ns < 0) return "-" + Microseconds(-ns);
  return ns % 1000 == 0 ? absl::StrCat(ns / 1000)
                        : absl::StrCat(ns / 1000, ".",
                                       absl::Dec(ns % 1000, absl::kZeroPad3));
}

int64_t IdOrMinusOne(uint32_t id) { return id == kNoId ? -1 : int64_t{id}; }

std::string NumberOf(const Slice& slice) {
  if (const auto* integer = std::get_if<int64_t>(&slice.detail)) {
    return absl::StrCat(*integer);
  }
  const auto* real = std::get_if<double>(&slice.detail);
  if (real == nullptr) return "";
  return std::isfinite(*real) ? json::Of(*real)
                              : json::Text(absl::StrCat(*real));
}

std::string NameOf(const Slice::Copy& copy) {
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

std::string Described(const std::pair<const uint32_t, format::Device>& entry) {
  const format::Device& device = entry.second;
  json::Object out;
  out.Add("id", device.id)
      .AddText("name", device.name)
      .Add("totalGlobalMem", device.memory_bytes)
      .Add("computeMajor", device.compute_major)
      .Add("computeMinor", device.compute_minor)
      .Add("numSms", device.multiprocessors);
  out.Add("gpuprof limits",
          json::Array(std::array{device.warps_per_multiprocessor,
                                 device.blocks_per_multiprocessor,
                                 device.registers_per_multiprocessor,
                                 device.shared_bytes_per_multiprocessor}));
  return out.str();
}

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
    const format::Process& who = process.process;
    json::Object head;
    head.Add("schemaVersion", 1);
    if (who.rank) {
      json::Object job;
      job.Add("rank", *who.rank);
      if (who.world_size) job.Add("world_size", *who.world_size);
      head.Add("distributedInfo", job.str());
    }
    if (axis_.unix_ns != 0) head.Add("baseTimeNanoseconds", axis_.unix_ns);
    head.AddText("displayTimeUnit", "ns")
        .Add("deviceProperties", json::Array(process.devices, Described))
        .Add("gpuprof", OwnFacts(summary));
    file_->Write(absl::StrCat("{", head.members(), ",\n\"traceEvents\": [\n"));
    file_->Write(Naming("process_name", who.pid, 0,
                        who.program.empty() ? process.Title() : who.program));
  }

  void EndProcess() override {
    file_->Write("\n]}\n");
    status_.Update(file_->Close());
  }

  void BeginRow(const Track& lane, size_t row) override {
    if (row != 0) return;
    if (lane.kind == Track::kStream) {
      Write(Naming("process_name", IdOrMinusOne(lane.device), 0,
                   process_->TitleOf({lane.kind, kNoId, lane.device})));
      Write(Naming("thread_name", IdOrMinusOne(lane.device),
                   IdOrMinusOne(lane.id), process_->TitleOf(lane)));
    } else if (const auto named = process_->threads.find(lane.id);
               lane.of_thread() && named != process_->threads.end() &&
               named_threads_.insert(lane.id).second) {
      Write(
          Naming("thread_name", process_->process.pid, lane.id, named->second));
    }
  }

  void Enter(size_t /*row*/, const Slice& slice,
             analysis::Exchanges exchanges) override {
    if (slice.is_gpu_work()) return AddWork(slice);
    if (slice.kind == Slice::kCall) return AddCall(slice);
    json::Object arguments;
    const std::string category = CategoryOf(slice, arguments);
    if (const std::string value = NumberOf(slice); !value.empty()) {
      arguments.Add("value", value);
    }
    if (slice.step != kNoId) arguments.Add("step_num", slice.step);
    if (const auto bytes = analysis::BytesOf(exchanges)) {
      arguments.Add("bytes", *bytes);
    }
    // A begin alone would last to the trace's end, and hold all later scopes.
    if (slice.open) arguments.Add("gpuprof unfinished", 1);
    if (slice.kind == Slice::kScope) {
      return Write(
          Event("X", category, slice).Add("args", arguments.str()).str());
    }
    Write(Event("b", category, slice)
              .Add("id", slice.serial)
              .Add("args", arguments.str())
              .str());
    Slice end = slice;
    end.start_ns = slice.end_ns();
    if (!slice.open) end.lane.id = slice.end_tid;
    Write(Event("e", category, end).Add("id", slice.serial).str());
  }

  void AddInstant(const Slice& slice) override {
    if (slice.kind == Slice::kMemory) return;
    json::Object arguments;
    if (slice.kind == Slice::kCounter) {
      return Write(
          Event("C", "counter", slice)
              .Add("args", arguments.Add("value", NumberOf(slice)).str())
              .str());
    }
    const std::string category = slice.kind == Slice::kStep
                                     ? "gpuprof_step"
                                     : CategoryOf(slice, arguments);
    Write(Event("i", category, slice)
              .AddText("s", "t")
              .Add("args", arguments.str())
              .str());
  }

 private:
  // run.json becomes run.rank3.json.
  [[nodiscard]] std::filesystem::path PathOf(
      const analysis::SlicedProcess& process) const {
    if (axis_.processes.size() == 1) return path_;
    const std::optional<uint32_t> rank = process.process.rank;
    const bool by_rank =
        rank && (process.index == 0 ||
                 axis_.processes[process.index - 1].process.rank != rank);
    const bool gzipped = path_.extension() == ".gz";
    const std::filesystem::path plain =
        gzipped ? path_.stem() : path_.filename();
    return path_.parent_path() /
           absl::StrCat(plain.stem().string(), by_rank ? ".rank" : ".process",
                        by_rank ? *rank : process.index,
                        plain.extension().string(), gzipped ? ".gz" : "");
  }

  [[nodiscard]] std::string OwnFacts(
      const reader::ProcessSummary& summary) const {
    const int64_t start_ns = process_->process.start_ns + process_->offset_ns;
    json::Object facts;
    facts.Add("start_ns", start_ns);
    std::vector<std::string> warnings =
        analysis::WarningsFor({{summary}}, /*all_ranks_wanted=*/false);
    absl::c_copy(analysis::CaveatsOfCut(axis_.filter),
                 std::back_inserter(warnings));
    if (!axis_.filter.to_ns) {
      facts.Add("end_ns",
                summary.stretches.empty()
                    ? start_ns + summary.recorded_ns
                    : summary.stretches.back().end_ns() + process_->offset_ns);
    }
    if (summary.windows > 1) {
      warnings.emplace_back(
          "the recording had pauses, which count as idle time in JSON");
    }
    return facts.AddText("host", process_->process.host)
        .Add("gpu_recorded", summary.gpu_recorded ? 1 : 0)
        .Add("warnings", json::Array(warnings, json::Text))
        .str();
  }

  static std::string Naming(absl::string_view what, int64_t pid, int64_t tid,
                            absl::string_view name) {
    return json::Object()
        .AddText("ph", "M")
        .AddText("name", what)
        .Add("pid", pid)
        .Add("tid", tid)
        .Add("ts", 0)
        .Add("args", json::Object().AddText("name", name).str())
        .str();
  }

  // Other tools know only PyTorch's categories.
  std::string CategoryOf(const Slice& slice, json::Object& arguments) const {
    std::string domain = process_->names.DomainOf(slice.name);
    if (!slice.is_instant() &&
        (domain == format::kOperatorDomain ||
         domain == analysis::kPythonDomain || domain == "user_annotation")) {
      return domain;
    }
    arguments.AddText("gpuprof domain", domain);
    return "user_annotation";
  }

  [[nodiscard]] json::Object Event(absl::string_view phase,
                                   absl::string_view category,
                                   const Slice& slice,
                                   absl::string_view other_name = {}) const {
    const Track& lane = slice.lane;
    json::Object event;
    event.AddText("ph", phase)
        .AddText("cat", category)
        .AddText("name",
                 other_name.empty() ? process_->names[slice.name] : other_name)
        .Add("pid", slice.is_gpu_work() ? IdOrMinusOne(lane.device)
                                        : process_->process.pid)
        .Add("tid", slice.is_gpu_work() ? IdOrMinusOne(lane.id)
                    : lane.of_thread()  ? lane.id
                                        : slice.end_tid)
        .Add("ts", Microseconds(slice.start_ns));
    if (phase == "X") event.Add("dur", Microseconds(slice.duration_ns));
    return event;
  }

  void AddCall(const Slice& slice) {
    const absl::string_view name = process_->names[slice.name];
    const bool of_driver =
        name.size() > 2 && name.substr(0, 2) == "cu" && name[2] != 'd';
    Write(Event("X", of_driver ? "cuda_driver" : "cuda_runtime", slice)
              .Add("args",
                   json::Object().Add("correlation", slice.correlation).str())
              .str());
    if (slice.launches) {
      Write(
          Event("s", "ac2g", slice, "ac2g").Add("id", slice.correlation).str());
    }
  }

  void AddWork(const Slice& slice) {
    json::Object arguments;
    const auto add_id = [&arguments](absl::string_view key, uint32_t id) {
      if (id != kNoId) arguments.Add(key, id);
    };
    add_id("device", slice.lane.device);
    add_id("context", slice.lane.context);
    add_id("stream", slice.lane.id);
    if (slice.correlation != 0) arguments.Add("correlation", slice.correlation);
    absl::string_view category = "gpu_graph";
    std::string name;
    if (const auto* launch = std::get_if<Slice::Launch>(&slice.detail)) {
      category = "kernel";
      if (launch->grid[0] != 0 || launch->block[0] != 0) {
        arguments.Add("registers per thread", launch->registers_per_thread)
            .Add("shared memory", launch->shared_bytes)
            .Add("grid", json::Array(launch->grid))
            .Add("block", json::Array(launch->block));
      }
    } else if (const auto* copy = std::get_if<Slice::Copy>(&slice.detail)) {
      category =
          copy->kind == format::CopyKind::kMemset ? "gpu_memset" : "gpu_memcpy";
      name = NameOf(*copy);
      add_id("fromDevice", copy->source_device);
      add_id("toDevice", copy->destination_device);
      if (copy->bytes) {
        arguments.Add("bytes", *copy->bytes)
            .Add("memory bandwidth (GB/s)",
                 json::Of(analysis::Ratio(*copy->bytes, slice.duration_ns)));
      }
    } else {
      arguments.Add("graph id", NumberOf(slice));
    }
    Write(Event("X", category, slice, name).Add("args", arguments.str()).str());
    if (slice.correlation == 0) return;
    Write(Event("f", "ac2g", slice, "ac2g")
              .Add("id", slice.correlation)
              .AddText("bp", "e")
              .str());
  }

  void Write(absl::string_view event) {
    file_->Write(",\n");
    file_->Write(event);
  }

  const analysis::JobAxis& axis_;
  std::filesystem::path path_;
  absl::Status status_;
  const analysis::SlicedProcess* process_ = nullptr;
  std::unique_ptr<ByteFile> file_;
  std::set<uint32_t> named_threads_;
};

}  // namespace

Exported ExportChromeJson(const ExportRequest& request, const Staging& out) {
  return ExportTracks<ChromeJsonWriter>(request, out);
}

}  // namespace gpuprof::output
