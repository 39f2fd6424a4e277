#include "reader/import/chrome/event_sorter.h"

#include <cmath>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/format/hw_counter_names.h"
#include "reader/import/chrome/device_lanes.h"
#include "reader/import/text/spellings.h"
#include "reader/import/xplane/gpu_work.h"
#include "reader/model/interval_player.h"

namespace gpuprof::reader::chrome {
namespace {

using format::kNoId;
using HostEvent = loaded::Trace::HostEvent;

bool IsAmong(absl::string_view word,
             std::initializer_list<absl::string_view> words) {
  return absl::c_linear_search(words, word);
}

// Thread ids come both signed and unsigned, and end up the same in 32 bits.
std::optional<uint32_t> IdIn(absl::string_view text) {
  return IntegerIn(absl::StripPrefix(text, "stream "));
}

std::string Normalised(const std::string& id) {
  const std::optional<uint32_t> number = IdIn(id);
  return number ? std::to_string(*number) : id;
}

format::StreamId PlaceOf(const Event& event) {
  const Event::Arguments& given = event.arguments;
  return {given.device ? *given.device : IdIn(event.pid).value_or(kNoId),
          given.context.value_or(kNoId),
          given.stream ? *given.stream : IdIn(event.tid).value_or(kNoId)};
}

// The name reads "Memcpy HtoD (Pageable -> Device)" or "Memset (Device)".
format::Copy CopyOf(const Event& event) {
  using Halves = std::pair<absl::string_view, absl::string_view>;
  const Halves name =
      absl::StrSplit(absl::StripPrefix(event.name, "Memcpy "), " (");
  const Halves memory =
      absl::StrSplit(absl::StripSuffix(name.second, ")"), " -> ");
  const Event::Arguments& given = event.arguments;
  format::Copy copy = {
      .place = PlaceOf(event),
      .kind = CopyKindNamed(name.first.substr(0, name.first.find(' '))),
      .bytes = given.bytes.value_or(0),
      .source_memory = MemoryKindNamed(memory.first),
      .destination_memory = MemoryKindNamed(memory.second),
      .source_device = given.from_device.value_or(kNoId),
      .destination_device = given.to_device.value_or(kNoId),
      .doubts = format::Copy::DoubtsOf(given.bytes)};
  if (absl::EndsWith(event.category, "memset")) {
    copy.kind = format::CopyKind::kMemset;
    std::swap(copy.source_memory, copy.destination_memory);
  }
  const auto fill_in = [](auto& kind, auto from_arguments) {
    if (kind == decltype(from_arguments)::kUnknown) kind = from_arguments;
  };
  fill_in(copy.kind, given.copy_kind);
  fill_in(copy.source_memory, given.source_memory);
  fill_in(copy.destination_memory, given.destination_memory);
  SettleEnds(copy);
  return copy;
}

// PyTorch has "cuda_runtime", "xpu_runtime", "mtia_runtime" and their like.
bool IsOfCalls(absl::string_view category) {
  return absl::EndsWith(category, "runtime") ||
         absl::EndsWith(category, "_driver");
}

bool IsKernel(const Event& event) {
  const Event::Arguments& given = event.arguments;
  // Another accelerator has a category of its own, but the same arguments.
  return event.category == "kernel" ||
         (given.stream && given.correlation != 0 && !given.from_xla &&
          !IsOfCalls(event.category) &&
          !absl::StartsWith(event.category, "cuda_") &&
          !absl::StrContains(event.category, "mem") &&
          !absl::StartsWith(event.category, "gpu_"));
}

absl::string_view DomainOf(const Event& event) {
  if (event.domain) return *event.domain;
  if (event.category == "operator") return "cpu_op";
  return event.category.empty() ? absl::string_view("trace") : event.category;
}

NameId NameOf(const Event& event, bool is_mark, NameTable& names) {
  const bool plain = event.domain ? *event.domain == kOwnDomain : is_mark;
  return plain ? names.Intern(event.name)
               : names.InternInDomain(DomainOf(event), event.name);
}

}  // namespace

void EventSorter::Add(const Event& event) {
  const absl::string_view phase = event.phase;
  const absl::string_view category = event.category;
  if (IsAmong(phase, {"s", "t", "f"})) return;  // Arrows between events.
  if (phase == "M") return AddMetadata(event);
  if (phase == "C") return AddSamples(event);
  if (phase == "b" || phase == "e") return AddEndOfRange(event);
  if (!IsAmong(phase, {"X", "B", "E", "i", "I"})) {
    ++out_.summary.unread_events;
  } else if (phase == "X" &&
             (IsKernel(event) ||
              IsAmong(category, {"gpu_memcpy", "memcpy", "gpu_memset", "memset",
                                 "gpu_graph"}))) {
    AddGpuWork(event);
  } else if (category == "cuda_profiler_range") {
    AddMeasurement(event);
  } else if (category == "cuda_sync") {
    AddSync(event);
  } else if (category == "overhead") {
    AddOverhead(event);
  } else if (phase != "X" && absl::string_view(event.name) == "[memory]") {
    AddAllocation(event);
  } else if (!IsAmong(category,
                      {"trace", "gpu_user_annotation", "cpu_instant_event"}) &&
             !AddXlaWork(event)) {
    AddHostEvent(event);
  }
}

void EventSorter::AddMetadata(const Event& event) {
  if (event.name == "thread_name") {
    thread_names_[KeyOfLane(event)] = event.given_name;
  }
  if (event.name != "process_name") return;
  process_names_[Normalised(event.pid)] = event.given_name;
  if (const std::optional<uint32_t> gpu = xplane::GpuNamed(event.given_name)) {
    xla_gpus_[Normalised(event.pid)] = *gpu;
  }
}

std::optional<format::Span> EventSorter::TakeSpan(const Event& event) {
  if (!event.time_ns) return std::nullopt;
  return out_.Cover(*event.time_ns,
                    event.phase[0] == 'X' ? event.duration_ns.value_or(-1) : 0,
                    event.arguments.correlation);
}

bool EventSorter::AddXlaWork(const Event& event) {
  if (xla_gpus_.empty()) return false;
  const LaneKey key = KeyOfLane(event);
  const auto gpu = xla_gpus_.find(key.first);
  if (gpu == xla_gpus_.end()) return false;
  if (const std::optional<uint32_t> stream =
          xplane::StreamNamed(thread_names_[key])) {
    xplane::AddWork(TakeSpan(event), {gpu->second, kNoId, *stream}, event.name,
                    event.xla_details, names_, out_);
  } else if (skipped_xla_gpu_.empty()) {
    skipped_xla_gpu_ = process_names_[key.first];
  }
  return true;
}

void EventSorter::AddGpuWork(const Event& event) {
  // CUPTI gives work that had not finished no times at all.
  const bool unfinished = event.time_ns == 0 && event.duration_ns == 0;
  const std::optional<format::Span> span =
      unfinished ? std::nullopt : TakeSpan(event);
  if (!span) {
    ++out_.summary.losses.invalid_gpu_records;
  } else if (IsKernel(event)) {
    merged_.calls_before_kernel.push_back(out_.calls.size());
    const Event::Arguments& given = event.arguments;
    out_.kernels.push_back({*span, PlaceOf(event),
                            names_.InternKernel(event.name), given.grid,
                            given.block, given.registers, given.shared_bytes});
    if (const auto exchange = event.nccl.ToExchange(groups_);
        exchange && names_.IsNcclKernel(out_.kernels.back().name)) {
      out_.nccl_kernels.push_back({*span, PlaceOf(event).device, *exchange});
    }
  } else if (event.category == "gpu_graph") {
    merged_.calls_before_graph.push_back(out_.calls.size());
    out_.graphs.push_back({*span, PlaceOf(event), event.arguments.graph});
  } else {
    merged_.calls_before_copy.push_back(out_.calls.size());
    out_.copies.emplace_back(CopyOf(event)).span = *span;
  }
}

// PyTorch spreads these evenly over the trace, so their durations say nothing.
void EventSorter::AddMeasurement(const Event& event) {
  const std::optional<format::Span> span =
      event.time_ns ? out_.Cover(*event.time_ns, 0) : std::nullopt;
  if (!span) {
    ++out_.summary.losses.invalid_gpu_records;
    return;
  }
  format::HwCounterSample measurement = {
      *span, PlaceOf(event).device,
      names_.InternKernel(event.name == "__missing__" ? "(unnamed kernel)"
                                                      : event.name)};
  for (const auto& [metric, value] : event.series) {
    if (!format::IsMetric(metric) || !std::isfinite(value)) continue;
    measurement.values.emplace_back(names_.Intern(metric), value);
  }
  out_.measurements.push_back(std::move(measurement));
}

void EventSorter::AddSync(const Event& event) {
  if (event.name != "Stream Sync") return;
  if (const std::optional<format::Span> span = TakeSpan(event)) {
    out_.syncs.push_back(
        {*span, PlaceOf(event), format::SyncKind::kStreamSynchronize});
  }
}

void EventSorter::AddOverhead(const Event& event) {
  if (const std::optional<format::Span> span = TakeSpan(event)) {
    out_.overheads.push_back(
        {.span = *span,
         .name = names_.Intern(event.name),
         .from_profiling =
             IsAmong(event.name, {"Activity Buffer Request", "Buffer Flush",
                                  "Resource", "Instrumentation"})});
  }
}

void EventSorter::AddAllocation(const Event& event) {
  const Event::Arguments& given = event.arguments;
  constexpr uint32_t kCuda = 1;  // PyTorch's type for AMD's GPUs too.
  if (given.device_type != kCuda) return;
  const std::optional<format::Span> span = TakeSpan(event);
  // Old versions do not say which block is freed.
  if (!span || given.address == 0) {
    ++out_.summary.unread_events;
    return;
  }
  const auto bytes = static_cast<uint64_t>(given.allocated);
  out_.allocations.push_back({.span = *span,
                              .place = {.device = given.device.value_or(kNoId)},
                              .is_free = given.allocated < 0,
                              .memory = format::MemoryKind::kDevice,
                              .address = given.address,
                              .bytes = given.allocated < 0 ? -bytes : bytes,
                              .tid = LaneOf(event).tid,
                              .in_use = given.in_use});
}

void EventSorter::AddHostEvent(const Event& event) {
  const std::optional<format::Span> span = TakeSpan(event);
  const char phase = event.phase[0];
  Lane& lane = LaneOf(event);
  if (phase == 'E' && span && !lane.open.empty() &&
      out_.host[lane.open.back()].begin_ns <= span->start_ns) {
    out_.host[lane.open.back()].end_ns = span->start_ns;
    lane.open.pop_back();
    return;
  }
  if (!span || phase == 'E') {
    ++out_.summary.invalid_host_records;
    return;
  }
  if (out_.summary.process.pid == 0) {
    out_.summary.process.pid = IdIn(event.pid).value_or(0);
  }
  const bool from_xla = event.arguments.from_xla;
  if (phase == 'X' && span->correlation != 0 &&
      (from_xla || IsOfCalls(event.category))) {
    lane.has_calls = true;
    out_.calls.push_back(
        {*span,
         names_.InternCall(from_xla ? xplane::CallNamed(event.name)
                                    : event.name),
         lane.tid});
    return;
  }
  lane.is_own |= event.domain.has_value();
  const bool is_mark = phase != 'X' && phase != 'B';
  const HostEvent::Kind instant =
      event.category == "gpuprof_step" ? HostEvent::kStep : HostEvent::kMark;
  if (phase == 'B') lane.open.push_back(out_.host.size());
  out_.host.push_back({span->start_ns,
                       phase == 'B' ? HostEvent::kNever : span->end_ns(),
                       NameOf(event, is_mark, names_), lane.tid,
                       event.arguments.step.value_or(StepNumberIn(event.name)),
                       is_mark ? instant : HostEvent::kScope, true,
                       event.arguments.unfinished});
}

void EventSorter::AddSamples(const Event& event) {
  const std::optional<format::Span> span =
      event.series.empty() ? std::nullopt : TakeSpan(event);
  if (!span) {
    ++out_.summary.unread_events;
    return;
  }
  for (const auto& [series, value] : event.series) {
    const std::string name =
        absl::StrCat(event.name, event.id.empty() ? "" : " ", event.id,
                     series == "value" ? "" : "." + series);
    out_.samples.push_back(
        {*span, names_.Intern(name), LaneOf(event).tid, value});
  }
}

void EventSorter::AddEndOfRange(const Event& event) {
  const std::optional<format::Span> span = TakeSpan(event);
  const uint32_t tid = LaneOf(event).tid;
  const auto entry =
      open_ranges_.try_emplace({event.pid, event.category, event.id}).first;
  std::vector<size_t>& open = entry->second;
  if (span && event.phase == "b") {
    open.push_back(out_.host.size());
    out_.host.push_back({span->start_ns, HostEvent::kNever,
                         NameOf(event, /*is_mark=*/false, names_), tid, tid,
                         HostEvent::kRange, false, event.arguments.unfinished});
  } else if (span && !open.empty() &&
             out_.host[open.back()].begin_ns <= span->start_ns) {
    out_.host[open.back()].end_ns = span->start_ns;
    out_.host[open.back()].detail = tid;
    open.pop_back();
  } else {
    ++out_.summary.invalid_host_records;
  }
  if (open.empty()) open_ranges_.erase(entry);
}

EventSorter::LaneKey EventSorter::KeyOfLane(const Event& event) {
  return {Normalised(event.pid), Normalised(event.tid)};
}

EventSorter::Lane& EventSorter::LaneOf(const Event& event) {
  if (last_lane_ == nullptr || event.tid != last_key_.second ||
      event.pid != last_key_.first) {
    const auto [entry, added] = lanes_.try_emplace(KeyOfLane(event));
    if (added) entry->second.tid = out_.NewThread(IdIn(event.tid).value_or(0));
    last_key_ = {event.pid, event.tid};
    last_lane_ = &entry->second;
  }
  return *last_lane_;
}

void EventSorter::FindProcesses() {
  std::map<std::string, size_t> places;  // By pid.
  for (const auto& [key, lane] : lanes_) {
    if (lane.has_calls) places[key.first] = 0;
  }
  if (places.size() < 2) return;
  for (auto& [pid, place] : places) {
    place = merged_.processes.size();
    const std::string& name = process_names_[pid];
    const std::string plain = absl::StrReplaceAll(absl::AsciiStrToLower(name),
                                                  {{" ", ""}, {"_", ""}});
    merged_.processes.push_back({.pid = IdIn(pid).value_or(0),
                                 .program = name,
                                 .rank = NumberAfter(plain, "rank")});
  }
  for (const auto& [key, lane] : lanes_) {
    if (const auto found = places.find(key.first); found != places.end()) {
      merged_.process_of_thread[lane.tid] = found->second;
    }
  }
}

void EventSorter::Finish() {
  absl::flat_hash_map<uint32_t, std::string> foreign_lanes;
  for (const auto& [key, lane] : lanes_) {
    const std::string& name = thread_names_[key];
    const std::string& process = process_names_[key.first];
    out_.thread_names[lane.tid] = name.empty() ? process : name;
    if (!lane.is_own && !lane.has_calls) {
      foreign_lanes[lane.tid] = process.empty() ? key.first : process;
    }
  }
  format::Process& process = out_.summary.process;
  process.program = process_names_[std::to_string(process.pid)];
  ConvertDeviceLanes(foreign_lanes, names_, out_);
  if (!skipped_xla_gpu_.empty() && out_.kernels.empty() &&
      out_.copies.empty()) {
    NoteUnreadLanes(skipped_xla_gpu_, out_);
  }
  groups_.Resolve(process.world_size, names_, out_.nccl_kernels);
  FindProcesses();
}

}  // namespace gpuprof::reader::chrome
