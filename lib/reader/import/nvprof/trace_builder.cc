// Converts the rows of `nvprof --print-gpu-trace` into kernels, copies,
// unified-memory events and API calls. The Name cell determines the kind of
// record.
#include "reader/import/nvprof/trace_builder.h"

#include <array>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "reader/import/text/parse.h"

namespace gpuprof::reader::nvprof {
namespace {

using format::CopyKind;
using format::kNoId;
using format::PageEventKind;

// If nvprof truncated a device's name and with it the id, the device gets a
// provisional id until AssignDeviceIds() runs. Provisional ids start above any
// real id.
constexpr uint32_t kFirstProvisional = 1U << 31;

// Removes a trailing number between `open` and `close` from `text`, and returns
// it: 427 from "name [427]", or 0 from "model (0)".
std::optional<uint32_t> ConsumeNumber(absl::string_view& text,
                                      absl::string_view open,
                                      absl::string_view close) {
  const size_t at = text.rfind(open);
  uint32_t number = 0;
  if (at == absl::string_view::npos || !absl::EndsWith(text, close) ||
      !absl::SimpleAtoi(absl::StripSuffix(text.substr(at + open.size()), close),
                        &number)) {
    return std::nullopt;
  }
  text = text.substr(0, at);
  return number;
}

// Reads the dimensions of the grid or the block; `prefix` is "Grid" or "Block".
// They are either in one column, as "(4 1 1)" under "Grid Size", or in three,
// "Grid X", "Grid Y" and "Grid Z".
std::array<uint32_t, 3> ReadDimensions(const TextTable& table,
                                       const char* prefix) {
  constexpr const char* kAxes[] = {" X", " Y", " Z"};
  const std::vector<absl::string_view> sizes =
      absl::StrSplit(table.Text(absl::StrCat(prefix, " Size")),
                     absl::ByAnyChar("( )"), absl::SkipEmpty());
  std::array<uint32_t, 3> dimensions = {};
  for (size_t i = 0; i < dimensions.size(); ++i) {
    const absl::string_view cell = table.Text(absl::StrCat(prefix, kAxes[i]));
    dimensions[i] =
        ParseInteger(sizes.size() == 3 ? sizes[i] : cell).value_or(0);
  }
  return dimensions;
}

}  // namespace

uint32_t TraceBuilder::ParseDevice(absl::string_view cell,
                                   absl::string_view context) {
  if (cell.empty()) return kNoId;
  if (const std::optional<uint32_t> number = ConsumeNumber(cell, "(", ")")) {
    return *number;
  }
  if (const std::optional<uint32_t> number = ParseInteger(cell)) return *number;
  const uint32_t provisional = kFirstProvisional + provisional_ids_.size();
  return provisional_ids_
      .try_emplace(ParseInteger(context).value_or(kNoId), provisional)
      .first->second;
}

// Context ids follow the order of creation, which is usually GPU by GPU, so the
// nth context is taken as GPU n. A row without a context belongs to GPU 0
// unless there are several contexts.
void TraceBuilder::AssignDeviceIds() {
  const size_t contexts =
      provisional_ids_.size() - provisional_ids_.count(kNoId);
  std::map<uint32_t, uint32_t> numbers;
  for (const auto& [context, provisional] : provisional_ids_) {
    const uint32_t next = numbers.size();
    numbers[provisional] = context != kNoId ? next : contexts <= 1 ? 0 : kNoId;
  }
  const auto replace = [&](uint32_t& device) {
    const auto found = numbers.find(device);
    if (found != numbers.end()) device = found->second;
  };
  for (format::Kernel& kernel : trace_->kernels) {
    replace(kernel.stream_id.device);
  }
  for (format::PageEvent& event : trace_->page_events) replace(event.device);
  for (format::Copy& copy : trace_->copies) {
    replace(copy.stream_id.device);
    replace(copy.source_device);
    replace(copy.destination_device);
    InferCopyDevices(copy);
  }
  if (contexts > 1) {
    trace_->summary.warnings.emplace_back(
        "nvprof truncated the device ids, so each context counts as a GPU, in "
        "order of creation; nvprof --csv keeps the ids");
  }
}

void TraceBuilder::ParseLine(absl::string_view line) {
  const TextTable::LineKind kind = table_.ParseLine(line);
  if (kind == TextTable::LineKind::kOther) return;
  absl::string_view name = table_.Text("Name");
  // Without a column of its own, the correlation id follows the name, as in
  // "name [427]".
  const std::optional<uint32_t> correlation =
      table_.is_csv() && table_.Has("Correlation_ID")
          ? std::optional<uint32_t>(table_.Integer("Correlation_ID"))
          : ConsumeNumber(name, " [", "]");
  const std::optional<int64_t> start = table_.Quantity("Start");
  // Only page faults and other instant events have an empty Duration cell. A
  // cell that cannot be parsed gives -1, for which Include rejects the row.
  const int64_t duration = table_.Text("Duration").empty()
                               ? 0
                               : table_.Quantity("Duration").value_or(-1);
  // A name such as "[CUDA memc" shows that the line was truncated.
  const bool is_complete = kind == TextTable::LineKind::kRow && !name.empty() &&
                           (name[0] != '[' || absl::StrContains(name, "]"));
  const std::optional<format::Span> span =
      is_complete && start
          ? trace_->Include(*start, duration, correlation.value_or(0))
          : std::nullopt;
  if (!span) {
    ++trace_->summary.losses.invalid_gpu_records;
    return;
  }
  const format::StreamId stream = {
      ParseDevice(table_.Text("Device"), table_.Text("Context")),
      static_cast<uint32_t>(table_.Integer("Context").value_or(kNoId)),
      static_cast<uint32_t>(table_.Integer("Stream").value_or(kNoId))};
  if (absl::ConsumePrefix(&name, "[Unified Memory ")) {
    AddUvmEvent(*span, stream, absl::StripSuffix(name, "]"));
  } else if (absl::ConsumePrefix(&name, "[CUDA memcpy ")) {
    AddCopy(*span, stream, ParseCopyKind(absl::StripSuffix(name, "]")));
  } else if (name == "[CUDA memset]") {
    AddCopy(*span, stream, CopyKind::kMemset);
  } else if (name[0] == '[') {
    ++trace_->summary.unread_events;
  } else if (table_.Text("Device").empty()) {
    // A row without a device is a CUDA API call.
    trace_->calls.push_back(
        {*span, names_.InternCall(name.substr(0, name.find(' ')))});
  } else {
    AddKernel(*span, stream, name);
  }
}

void TraceBuilder::AddKernel(const format::Span& span,
                             const format::StreamId& stream,
                             absl::string_view name) {
  const bool csv = table_.is_csv();
  const auto bytes = [this](absl::string_view column) {
    return static_cast<uint32_t>(table_.Quantity(column).value_or(0));
  };
  trace_->kernels.push_back(
      {span, stream, names_.InternKernel(name), ReadDimensions(table_, "Grid"),
       ReadDimensions(table_, "Block"),
       static_cast<uint32_t>(
           table_.Integer(csv ? "Registers Per Thread" : "Regs*").value_or(0)),
       bytes(csv ? "Static SMem" : "SSMem*"),
       bytes(csv ? "Dynamic SMem" : "DSMem*")});
}

void TraceBuilder::AddCopy(const format::Span& span,
                           const format::StreamId& stream, CopyKind kind) {
  const std::optional<int64_t> bytes = table_.Quantity("Size");
  format::Copy copy = {
      .span = span,
      .stream_id = stream,
      .kind = kind,
      .bytes = static_cast<uint64_t>(bytes.value_or(0)),
      .source_memory = ParseMemoryKind(table_.Text("SrcMemType")),
      .destination_memory = ParseMemoryKind(table_.Text("DstMemType")),
      .source_device =
          ParseDevice(table_.Text("Src Dev"), table_.Text("Src Ctx")),
      .destination_device =
          ParseDevice(table_.Text("Dst Dev"), table_.Text("Dst Ctx")),
      .doubts = format::Copy::MissingInfoFor(bytes)};
  // nvprof lists the memory that a memset writes under SrcMemType.
  if (kind == CopyKind::kMemset) {
    std::swap(copy.source_memory, copy.destination_memory);
  }
  trace_->copies.push_back(copy);
}

void TraceBuilder::AddUvmEvent(const format::Span& span,
                               const format::StreamId& stream,
                               absl::string_view name) {
  constexpr char kValueColumn[] = "Unified Memory";
  uint64_t address = 0;
  const absl::string_view hex = table_.Text("Virtual Address");
  if (!absl::SimpleHexAtoi(hex, &address)) address = 0;
  if (absl::ConsumePrefix(&name, "Memcpy ")) {
    const std::optional<int64_t> bytes = table_.Quantity(kValueColumn);
    format::Copy copy = {.span = span,
                         .stream_id = stream,
                         .kind = ParseCopyKind(absl::StrCat("UVM_", name)),
                         .bytes = static_cast<uint64_t>(bytes.value_or(0)),
                         .address = address,
                         .doubts = format::Copy::MissingInfoFor(bytes)};
    if (copy.kind == CopyKind::kUvmDtoD) {
      const std::pair<absl::string_view, absl::string_view> ends =
          absl::StrSplit(table_.Text("Device"), ',');
      copy.stream_id.device = copy.source_device = ParseDevice(ends.first, "");
      copy.destination_device = ParseDevice(ends.second, "");
    }
    trace_->copies.push_back(copy);
    return;
  }
  // Substrings of the event's name. "emote map" matches either capitalization.
  constexpr std::pair<absl::string_view, PageEventKind> kKinds[] = {
      {"CPU page faults", PageEventKind::kCpuFault},
      {"GPU page faults", PageEventKind::kGpuFault},
      {"thrash", PageEventKind::kThrashing},
      {"throttl", PageEventKind::kThrottling},
      {"emote map", PageEventKind::kRemoteMap}};
  for (const auto& [substring, kind] : kKinds) {
    if (!absl::StrContains(name, substring)) continue;
    trace_->page_events.push_back(
        {span, kind, stream.device, address,
         static_cast<uint64_t>(table_.Integer(kValueColumn).value_or(0))});
    return;
  }
  ++trace_->summary.unread_events;
}

absl::StatusOr<std::unique_ptr<in_memory::Trace>> TraceBuilder::Finish() {
  for (const char* column : {"Start", "Name"}) {
    if (table_.Has(column)) continue;
    return absl::InvalidArgumentError(
        absl::StrCat("its GPU trace lacks the column ", column));
  }
  if (table_.lacks_units()) {
    return absl::InvalidArgumentError(
        "a time has no unit; keep the row of units that nvprof prints "
        "under the header");
  }
  AssignDeviceIds();
  trace_->summary.gpu_recorded = table_.Has("Stream");
  if (!table_.is_csv() && !trace_->empty()) {
    trace_->summary.warnings.emplace_back(
        "nvprof rounded the times and sizes that it printed, so short gaps are "
        "inexact; nvprof -o FILE keeps full precision");
  }
  return std::move(trace_);
}

}  // namespace gpuprof::reader::nvprof
