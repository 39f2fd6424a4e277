// Converts the parsed events of a Chrome-format trace into the records of an
// in_memory::Trace. Add() chooses the kind of record from an event's phase and
// category. Finish() does the work that needs the whole file, such as naming
// the threads and finding the processes of a merged trace.
#include "reader/import/chrome/event_converter.h"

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
#include "reader/import/chrome/device_tracks.h"
#include "reader/import/text/parse.h"
#include "reader/import/xplane/gpu_work.h"
#include "reader/model/interval_player.h"

namespace gpuprof::reader::chrome {
namespace {

using format::kNoId;
using HostEvent = in_memory::Trace::HostEvent;

bool IsOneOf(absl::string_view word,
             std::initializer_list<absl::string_view> words) {
  return absl::c_linear_search(words, word);
}

// Parses a pid or tid such as "7" or "stream 7". Files spell the same id both
// signed and unsigned; truncating to 32 bits makes the two equal.
std::optional<uint32_t> ParseId(absl::string_view text) {
  return ParseInteger(absl::StripPrefix(text, "stream "));
}

// Returns one canonical spelling for all spellings of a numeric id.
std::string Normalize(const std::string& id) {
  const std::optional<uint32_t> number = ParseId(id);
  return number ? std::to_string(*number) : id;
}

// Without explicit arguments, the pid is the device and the tid is the stream.
format::StreamId StreamOf(const Event& event) {
  const Event::Arguments& args = event.arguments;
  return {args.device ? *args.device : ParseId(event.pid).value_or(kNoId),
          args.context.value_or(kNoId),
          args.stream ? *args.stream : ParseId(event.tid).value_or(kNoId)};
}

// Parses the arguments and the name of a copy. The name is like "Memcpy HtoD
// (Pageable -> Device)" or "Memset (Device)".
format::Copy ParseCopy(const Event& event) {
  using Halves = std::pair<absl::string_view, absl::string_view>;
  const Halves name =
      absl::StrSplit(absl::StripPrefix(event.name, "Memcpy "), " (");
  const Halves memory =
      absl::StrSplit(absl::StripSuffix(name.second, ")"), " -> ");
  const Event::Arguments& args = event.arguments;
  format::Copy copy = {
      .stream_id = StreamOf(event),
      .kind = ParseCopyKind(name.first.substr(0, name.first.find(' '))),
      .bytes = args.bytes.value_or(0),
      .source_memory = ParseMemoryKind(memory.first),
      .destination_memory = ParseMemoryKind(memory.second),
      .source_device = args.from_device.value_or(kNoId),
      .destination_device = args.to_device.value_or(kNoId),
      .doubts = format::Copy::MissingInfoFor(args.bytes)};
  // The one memory kind in a memset's name was parsed as the source, but it is
  // the destination.
  if (absl::EndsWith(event.category, "memset")) {
    copy.kind = format::CopyKind::kMemset;
    std::swap(copy.source_memory, copy.destination_memory);
  }
  const auto fill_in = [](auto& kind, auto from_arguments) {
    if (kind == decltype(from_arguments)::kUnknown) kind = from_arguments;
  };
  fill_in(copy.kind, args.copy_kind);
  fill_in(copy.source_memory, args.source_memory);
  fill_in(copy.destination_memory, args.destination_memory);
  InferCopyDevices(copy);
  return copy;
}

// Whether the category is that of API calls. PyTorch has "cuda_runtime",
// "cuda_driver", "xpu_runtime", "mtia_runtime" and others.
bool IsApiCategory(absl::string_view category) {
  return absl::EndsWith(category, "runtime") ||
         absl::EndsWith(category, "_driver");
}

bool IsKernel(const Event& event) {
  const Event::Arguments& args = event.arguments;
  // Kernels of other accelerators have their own categories, but can be
  // recognized by their stream and correlation arguments.
  return event.category == "kernel" ||
         (args.stream && args.correlation != 0 && !args.from_xla &&
          !IsApiCategory(event.category) &&
          !absl::StartsWith(event.category, "cuda_") &&
          !absl::StrContains(event.category, "mem") &&
          !absl::StartsWith(event.category, "gpu_"));
}

absl::string_view DomainOf(const Event& event) {
  if (event.domain) return *event.domain;
  if (event.category == "operator") return "cpu_op";
  return event.category.empty() ? absl::string_view("trace") : event.category;
}

// Interns the event's name. A scope's name is qualified by its domain, which is
// the category unless gpuprof's export stored the real domain. Two kinds of
// name get no domain: that of a mark (an instant event) without a stored
// domain, and one whose stored domain is kDefaultDomain.
NameId InternName(const Event& event, bool is_mark, NameTable& names) {
  const bool plain = event.domain ? *event.domain == kDefaultDomain : is_mark;
  return plain ? names.Intern(event.name)
               : names.InternInDomain(DomainOf(event), event.name);
}

}  // namespace

// The phases are X (complete event), B and E (begin and end), i and I
// (instant), b and e (async begin and end), C (counter) and M (metadata).
void EventConverter::Add(const Event& event) {
  const absl::string_view phase = event.phase;
  const absl::string_view category = event.category;
  if (IsOneOf(phase, {"s", "t", "f"})) return;  // Flow events.
  if (phase == "M") return AddMetadata(event);
  if (phase == "C") return AddCounter(event);
  if (phase == "b" || phase == "e") return AddAsyncEvent(event);
  if (!IsOneOf(phase, {"X", "B", "E", "i", "I"})) {
    ++out_.summary.unread_events;
  } else if (phase == "X" &&
             (IsKernel(event) ||
              IsOneOf(category, {"gpu_memcpy", "memcpy", "gpu_memset", "memset",
                                 "gpu_graph"}))) {
    AddGpuWork(event);
  } else if (category == "cuda_profiler_range") {
    AddHwCounters(event);
  } else if (category == "cuda_sync") {
    AddSync(event);
  } else if (category == "overhead") {
    AddOverhead(event);
  } else if (phase != "X" && absl::string_view(event.name) == "[memory]") {
    AddAllocation(event);
  } else if (!IsOneOf(category,
                      {"trace", "gpu_user_annotation", "cpu_instant_event"}) &&
             !AddXlaWork(event)) {
    // The three categories that are ignored hold Kineto's span for the whole
    // trace, copies of host scopes on GPU tracks, and Kineto's internal
    // instants.
    AddHostEvent(event);
  }
}

void EventConverter::AddMetadata(const Event& event) {
  if (event.name == "thread_name") {
    thread_names_[KeyOf(event)] = event.name_arg;
  }
  if (event.name != "process_name") return;
  process_names_[Normalize(event.pid)] = event.name_arg;
  if (const auto gpu = xplane::ParseGpuIndex(event.name_arg)) {
    xla_gpus_[Normalize(event.pid)] = *gpu;
  }
}

std::optional<format::Span> EventConverter::MakeSpan(const Event& event) {
  if (!event.time_ns) return std::nullopt;
  return out_.Include(
      *event.time_ns,
      event.phase[0] == 'X' ? event.duration_ns.value_or(-1) : 0,
      event.arguments.correlation);
}

bool EventConverter::AddXlaWork(const Event& event) {
  if (xla_gpus_.empty()) return false;
  const TrackKey key = KeyOf(event);
  const auto gpu = xla_gpus_.find(key.first);
  if (gpu == xla_gpus_.end()) return false;
  if (const std::optional<uint32_t> stream =
          xplane::ParseStreamId(thread_names_[key])) {
    xplane::AddWork(MakeSpan(event), {gpu->second, kNoId, *stream}, event.name,
                    event.xla_details, names_, out_);
  } else if (skipped_xla_gpu_.empty()) {
    skipped_xla_gpu_ = process_names_[key.first];
  }
  return true;
}

void EventConverter::AddGpuWork(const Event& event) {
  // CUPTI reports zero timestamps for work that had not finished.
  const bool unfinished = event.time_ns == 0 && event.duration_ns == 0;
  const std::optional<format::Span> span =
      unfinished ? std::nullopt : MakeSpan(event);
  if (!span) {
    ++out_.summary.losses.invalid_gpu_records;
  } else if (IsKernel(event)) {
    merged_.calls_before_kernel.push_back(out_.calls.size());
    const Event::Arguments& args = event.arguments;
    out_.kernels.push_back({*span, StreamOf(event),
                            names_.InternKernel(event.name), args.grid,
                            args.block, args.registers, args.shared_bytes});
    if (const auto comm = event.nccl.ToCommEvent(groups_);
        comm && names_.IsNcclKernel(out_.kernels.back().name)) {
      out_.nccl_kernels.push_back({*span, StreamOf(event).device, *comm});
    }
  } else if (event.category == "gpu_graph") {
    merged_.calls_before_graph.push_back(out_.calls.size());
    out_.graphs.push_back({*span, StreamOf(event), event.arguments.graph});
  } else {
    merged_.calls_before_copy.push_back(out_.calls.size());
    out_.copies.emplace_back(ParseCopy(event)).span = *span;
  }
}

// Adds the hardware counters of one kernel launch. PyTorch spreads these events
// evenly over the trace, so their durations are meaningless.
void EventConverter::AddHwCounters(const Event& event) {
  const std::optional<format::Span> span =
      event.time_ns ? out_.Include(*event.time_ns, 0) : std::nullopt;
  if (!span) {
    ++out_.summary.losses.invalid_gpu_records;
    return;
  }
  format::HwCounterSample sample = {
      *span, StreamOf(event).device,
      names_.InternKernel(event.name == "__missing__" ? "(unnamed kernel)"
                                                      : event.name)};
  for (const auto& [metric, value] : event.series) {
    if (!format::IsMetric(metric) || !std::isfinite(value)) continue;
    sample.values.emplace_back(names_.Intern(metric), value);
  }
  out_.measurements.push_back(std::move(sample));
}

void EventConverter::AddSync(const Event& event) {
  if (event.name != "Stream Sync") return;
  if (const std::optional<format::Span> span = MakeSpan(event)) {
    out_.syncs.push_back(
        {*span, StreamOf(event), format::SyncKind::kStreamSynchronize});
  }
}

// Adds one of CUPTI's overhead records. The four names below are time that
// CUPTI itself took. Any other overhead is attributed to the program.
void EventConverter::AddOverhead(const Event& event) {
  if (const std::optional<format::Span> span = MakeSpan(event)) {
    out_.overheads.push_back(
        {.span = *span,
         .name = names_.Intern(event.name),
         .from_profiling =
             IsOneOf(event.name, {"Activity Buffer Request", "Buffer Flush",
                                  "Resource", "Instrumentation"})});
  }
}

void EventConverter::AddAllocation(const Event& event) {
  const Event::Arguments& args = event.arguments;
  // c10::DeviceType::CUDA, which PyTorch also uses for AMD GPUs.
  constexpr uint32_t kCuda = 1;
  if (args.device_type != kCuda) return;
  const std::optional<format::Span> span = MakeSpan(event);
  // Old versions of PyTorch give no address, so a free cannot be matched to its
  // allocation.
  if (!span || args.address == 0) {
    ++out_.summary.unread_events;
    return;
  }
  const auto bytes = static_cast<uint64_t>(args.allocated);
  out_.allocations.push_back(
      {.span = *span,
       .stream_id = {.device = args.device.value_or(kNoId)},
       .is_free = args.allocated < 0,
       .memory = format::MemoryKind::kDevice,
       .address = args.address,
       .bytes = args.allocated < 0 ? -bytes : bytes,
       .tid = TrackOf(event).tid,
       .in_use = args.in_use,
       .reserved = args.reserved});
}

// Adds an event of a CPU thread. "E" ends the thread's innermost open "B". An
// "X" with a correlation id is an API call if its category says so or it is
// from XLA. Any other "X" or "B" is a scope, and an instant is a mark or, in
// gpuprof's own export, the boundary between two steps.
void EventConverter::AddHostEvent(const Event& event) {
  const std::optional<format::Span> span = MakeSpan(event);
  const char phase = event.phase[0];
  Track& track = TrackOf(event);
  if (phase == 'E' && span && !track.open.empty() &&
      out_.host[track.open.back()].begin_ns <= span->start_ns) {
    out_.host[track.open.back()].end_ns = span->start_ns;
    track.open.pop_back();
    return;
  }
  if (!span || phase == 'E') {
    ++out_.summary.invalid_host_records;
    return;
  }
  if (out_.summary.process.pid == 0) {
    out_.summary.process.pid = ParseId(event.pid).value_or(0);
  }
  const bool from_xla = event.arguments.from_xla;
  if (phase == 'X' && span->correlation != 0 &&
      (from_xla || IsApiCategory(event.category))) {
    track.has_calls = true;
    if (!event.kernel_arg.empty()) {
      out_.kernels_of_calls[span->correlation] =
          names_.InternKernel(event.kernel_arg);
    }
    out_.calls.push_back(
        {*span,
         names_.InternCall(from_xla ? xplane::ApiCallName(event.name)
                                    : event.name),
         track.tid});
    return;
  }
  track.is_gpuprof |= event.domain.has_value();
  if (phase == 'X') gloo_.Add(event, *span, track.tid);
  const bool is_mark = phase != 'X' && phase != 'B';
  const HostEvent::Kind instant =
      event.category == "gpuprof_step"       ? HostEvent::kStep
      : event.category == "gpuprof_step_end" ? HostEvent::kStepEnd
                                             : HostEvent::kMark;
  if (phase == 'B') track.open.push_back(out_.host.size());
  out_.host.push_back(
      {span->start_ns, phase == 'B' ? HostEvent::kNever : span->end_ns(),
       InternName(event, is_mark, names_), track.tid,
       event.arguments.step.value_or(ParseStepNumber(event.name)),
       is_mark ? instant : HostEvent::kScope, true,
       event.arguments.unfinished});
  if (event.inputs.has_shapes() && !is_mark &&
      names_.IsOperator(out_.host.back().name)) {
    out_.host.back().arguments = InternInputs(event);
  }
}

uint32_t EventConverter::InternInputs(const Event& event) {
  const auto [entry, added] = argument_lists_.try_emplace(
      event.inputs.ToTexts(event.name), out_.argument_lists->size());
  if (!added) return entry->second;
  format::Arguments& arguments = out_.argument_lists->emplace_back();
  for (size_t i = 0; i < OperatorInputs::kKeys.size(); ++i) {
    if (entry->first[i].empty()) continue;
    arguments.push_back({names_.Intern(OperatorInputs::kKeys[i]),
                         std::make_shared<const std::string>(entry->first[i])});
  }
  return entry->second;
}

void EventConverter::AddCounter(const Event& event) {
  const std::optional<format::Span> span =
      event.series.empty() ? std::nullopt : MakeSpan(event);
  if (!span) {
    ++out_.summary.unread_events;
    return;
  }
  for (const auto& [series, value] : event.series) {
    const std::string name =
        absl::StrCat(event.name, event.id.empty() ? "" : " ", event.id,
                     series == "value" ? "" : "." + series);
    out_.counters.push_back(
        {*span, names_.Intern(name), TrackOf(event).tid, value});
  }
}

void EventConverter::AddAsyncEvent(const Event& event) {
  const std::optional<format::Span> span = MakeSpan(event);
  const uint32_t tid = TrackOf(event).tid;
  const auto entry =
      open_ranges_.try_emplace({event.pid, event.category, event.id}).first;
  std::vector<size_t>& open = entry->second;
  if (span && event.phase == "b") {
    open.push_back(out_.host.size());
    out_.host.push_back({span->start_ns, HostEvent::kNever,
                         InternName(event, /*is_mark=*/false, names_), tid, tid,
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

EventConverter::TrackKey EventConverter::KeyOf(const Event& event) {
  return {Normalize(event.pid), Normalize(event.tid)};
}

EventConverter::Track& EventConverter::TrackOf(const Event& event) {
  if (last_track_ == nullptr || event.tid != last_key_.second ||
      event.pid != last_key_.first) {
    const auto [it, added] = tracks_.try_emplace(KeyOf(event));
    if (added) it->second.tid = out_.NewThread(ParseId(event.tid).value_or(0));
    last_key_ = {event.pid, event.tid};
    last_track_ = &it->second;
  }
  return *last_track_;
}

void EventConverter::FindProcesses() {
  // Index in merged_.processes, by pid.
  std::map<std::string, size_t> indices;
  for (const auto& [key, track] : tracks_) {
    if (track.has_calls) indices[key.first] = 0;
  }
  if (indices.size() < 2) return;
  for (auto& [pid, index] : indices) {
    index = merged_.processes.size();
    const std::string& name = process_names_[pid];
    // Finds the rank in a process name such as "Rank 3" or "rank_3".
    const std::string compact = absl::StrReplaceAll(absl::AsciiStrToLower(name),
                                                    {{" ", ""}, {"_", ""}});
    merged_.processes.push_back({.pid = ParseId(pid).value_or(0),
                                 .program = name,
                                 .rank = NumberAfter(compact, "rank")});
  }
  for (const auto& [key, track] : tracks_) {
    if (const auto found = indices.find(key.first); found != indices.end()) {
      merged_.process_of_thread[track.tid] = found->second;
    }
  }
}

void EventConverter::Finish() {
  // The process names of the tracks that may belong to a device, by thread id.
  absl::flat_hash_map<uint32_t, std::string> candidates;
  for (const auto& [key, track] : tracks_) {
    const std::string& name = thread_names_[key];
    const std::string& process = process_names_[key.first];
    out_.thread_names[track.tid] = name.empty() ? process : name;
    if (!track.is_gpuprof && !track.has_calls) {
      candidates[track.tid] = process.empty() ? key.first : process;
    }
  }
  format::Process& process = out_.summary.process;
  process.program = process_names_[std::to_string(process.pid)];
  ConvertDeviceTracks(candidates, names_, out_);
  if (!skipped_xla_gpu_.empty() && out_.kernels.empty() &&
      out_.copies.empty()) {
    WarnUnreadTracks(skipped_xla_gpu_, out_);
  }
  groups_.Resolve(process.world_size, names_, out_.nccl_kernels);
  FindProcesses();
  if (merged_.processes.empty()) gloo_.Finish(groups_, names_, out_);
}

}  // namespace gpuprof::reader::chrome
