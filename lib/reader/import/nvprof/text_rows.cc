#include "reader/import/nvprof/text_rows.h"

#include <array>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "reader/import/text/spellings.h"

namespace gpuprof::reader::nvprof {
namespace {

using format::CopyKind;
using format::kNoId;
using format::PageEventKind;

constexpr uint32_t kFirstProvisional = 1U << 31;

// Takes the 427 off "name [427]", or the 0 off "model (0)".
std::optional<uint32_t> TakeNumber(absl::string_view& text,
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

// From "Grid Size" as "(4 1 1)", or from "Grid X" and its like.
std::array<uint32_t, 3> ExtentOf(const TextTable& table, const char* what) {
  std::vector<absl::string_view> sizes =
      absl::StrSplit(table.Text(absl::StrCat(what, " Size")),
                     absl::ByAnyChar("( )"), absl::SkipEmpty());
  if (sizes.size() != 3) {
    sizes.clear();
    for (const char* axis : {" X", " Y", " Z"}) {
      sizes.push_back(table.Text(absl::StrCat(what, axis)));
    }
  }
  std::array<uint32_t, 3> extent = {};
  for (size_t axis = 0; axis < extent.size(); ++axis) {
    extent[axis] = IntegerIn(sizes[axis]).value_or(0);
  }
  return extent;
}

}  // namespace

uint32_t TextRows::DeviceIn(absl::string_view cell, absl::string_view context) {
  if (cell.empty()) return kNoId;
  if (const std::optional<uint32_t> number = TakeNumber(cell, "(", ")")) {
    return *number;
  }
  if (const std::optional<uint32_t> number = IntegerIn(cell)) return *number;
  const uint32_t provisional = kFirstProvisional + unnumbered_.size();
  return unnumbered_
      .try_emplace(IntegerIn(context).value_or(kNoId), provisional)
      .first->second;
}

// Contexts are numbered as they are made, which is usually GPU by GPU.
void TextRows::NumberDevices() {
  const size_t contexts = unnumbered_.size() - unnumbered_.count(kNoId);
  std::map<uint32_t, uint32_t> numbers;
  for (const auto& [context, provisional] : unnumbered_) {
    const uint32_t next = numbers.size();
    numbers[provisional] = context != kNoId ? next : contexts <= 1 ? 0 : kNoId;
  }
  const auto settle = [&](uint32_t& device) {
    const auto found = numbers.find(device);
    if (found != numbers.end()) device = found->second;
  };
  for (format::Kernel& kernel : trace_->kernels) settle(kernel.place.device);
  for (format::PageEvent& event : trace_->page_events) settle(event.device);
  for (format::Copy& copy : trace_->copies) {
    settle(copy.place.device);
    settle(copy.source_device);
    settle(copy.destination_device);
    SettleEnds(copy);
  }
  if (contexts > 1) {
    trace_->summary.caveats.emplace_back(
        "nvprof cut the GPUs' numbers off, so each context counts as a GPU, in "
        "the order they were made; --csv keeps the numbers");
  }
}

void TextRows::Take(absl::string_view line) {
  const TextTable::Line kind = table_.Take(line);
  if (kind == TextTable::Line::kOther) return;
  absl::string_view name = table_.Text("Name");
  const std::optional<uint32_t> correlation =
      table_.is_csv() && table_.Has("Correlation_ID")
          ? std::optional<uint32_t>(table_.Integer("Correlation_ID"))
          : TakeNumber(name, " [", "]");
  const std::optional<int64_t> start = table_.Quantity("Start");
  // Only page faults and marks have no duration.
  const int64_t duration = table_.Text("Duration").empty()
                               ? 0
                               : table_.Quantity("Duration").value_or(-1);
  const bool whole = kind == TextTable::Line::kRow && !name.empty() &&
                     (name[0] != '[' || absl::StrContains(name, "]"));
  const std::optional<format::Span> span =
      whole && start ? trace_->Cover(*start, duration, correlation.value_or(0))
                     : std::nullopt;
  if (!span) {
    ++trace_->summary.losses.invalid_gpu_records;
    return;
  }
  const format::StreamId place = {
      DeviceIn(table_.Text("Device"), table_.Text("Context")),
      static_cast<uint32_t>(table_.Integer("Context").value_or(kNoId)),
      static_cast<uint32_t>(table_.Integer("Stream").value_or(kNoId))};
  if (absl::ConsumePrefix(&name, "[Unified Memory ")) {
    AddPaging(*span, place, absl::StripSuffix(name, "]"));
  } else if (absl::ConsumePrefix(&name, "[CUDA memcpy ")) {
    AddCopy(*span, place, CopyKindNamed(absl::StripSuffix(name, "]")));
  } else if (name == "[CUDA memset]") {
    AddCopy(*span, place, CopyKind::kMemset);
  } else if (name[0] == '[') {
    ++trace_->summary.unread_events;
  } else if (table_.Text("Device").empty()) {
    trace_->calls.push_back(
        {*span, names_.InternCall(name.substr(0, name.find(' ')))});
  } else {
    AddKernel(*span, place, name);
  }
}

void TextRows::AddKernel(const format::Span& span,
                         const format::StreamId& place,
                         absl::string_view name) {
  const bool csv = table_.is_csv();
  const auto bytes = [this](absl::string_view column) {
    return static_cast<uint32_t>(table_.Quantity(column).value_or(0));
  };
  trace_->kernels.push_back(
      {span, place, names_.InternKernel(name), ExtentOf(table_, "Grid"),
       ExtentOf(table_, "Block"),
       static_cast<uint32_t>(
           table_.Integer(csv ? "Registers Per Thread" : "Regs*").value_or(0)),
       bytes(csv ? "Static SMem" : "SSMem*"),
       bytes(csv ? "Dynamic SMem" : "DSMem*")});
}

void TextRows::AddCopy(const format::Span& span, const format::StreamId& place,
                       CopyKind kind) {
  const std::optional<int64_t> bytes = table_.Quantity("Size");
  format::Copy copy = {
      .span = span,
      .place = place,
      .kind = kind,
      .bytes = static_cast<uint64_t>(bytes.value_or(0)),
      .source_memory = MemoryKindNamed(table_.Text("SrcMemType")),
      .destination_memory = MemoryKindNamed(table_.Text("DstMemType")),
      .source_device = DeviceIn(table_.Text("Src Dev"), table_.Text("Src Ctx")),
      .destination_device =
          DeviceIn(table_.Text("Dst Dev"), table_.Text("Dst Ctx")),
      .doubts = format::Copy::DoubtsOf(bytes)};
  if (kind == CopyKind::kMemset) {
    std::swap(copy.source_memory, copy.destination_memory);
  }
  trace_->copies.push_back(copy);
}

void TextRows::AddPaging(const format::Span& span,
                         const format::StreamId& place,
                         absl::string_view what) {
  constexpr char kValue[] = "Unified Memory";
  uint64_t address = 0;
  if (!absl::SimpleHexAtoi(table_.Text("Virtual Address"), &address)) {
    address = 0;
  }
  if (absl::ConsumePrefix(&what, "Memcpy ")) {
    const std::optional<int64_t> bytes = table_.Quantity(kValue);
    format::Copy copy = {.span = span,
                         .place = place,
                         .kind = CopyKindNamed(absl::StrCat("UVM_", what)),
                         .bytes = static_cast<uint64_t>(bytes.value_or(0)),
                         .address = address,
                         .doubts = format::Copy::DoubtsOf(bytes)};
    if (copy.kind == CopyKind::kUvmDtoD) {
      const std::pair<absl::string_view, absl::string_view> ends =
          absl::StrSplit(table_.Text("Device"), ',');
      copy.place.device = copy.source_device = DeviceIn(ends.first, "");
      copy.destination_device = DeviceIn(ends.second, "");
    }
    trace_->copies.push_back(copy);
    return;
  }
  constexpr std::pair<absl::string_view, PageEventKind> kKinds[] = {
      {"CPU page faults", PageEventKind::kCpuFault},
      {"GPU page faults", PageEventKind::kGpuFault},
      {"thrash", PageEventKind::kThrashing},
      {"throttl", PageEventKind::kThrottling},
      {"emote map", PageEventKind::kRemoteMap}};
  for (const auto& [part, kind] : kKinds) {
    if (!absl::StrContains(what, part)) continue;
    trace_->page_events.push_back(
        {span, kind, place.device, address,
         static_cast<uint64_t>(table_.Integer(kValue).value_or(0))});
    return;
  }
  ++trace_->summary.unread_events;
}

absl::StatusOr<std::unique_ptr<loaded::Trace>> TextRows::Finish() {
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
  NumberDevices();
  trace_->summary.gpu_recorded = table_.Has("Stream");
  if (!table_.is_csv() && !trace_->empty()) {
    trace_->summary.caveats.emplace_back(
        "nvprof rounded the times and sizes that it printed, so short gaps are "
        "inexact; -o FILE keeps them whole");
  }
  return std::move(trace_);
}

}  // namespace gpuprof::reader::nvprof
