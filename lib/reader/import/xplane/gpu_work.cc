#include "reader/import/xplane/gpu_work.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "reader/import/text/spellings.h"

namespace gpuprof::reader::xplane {
namespace {

absl::string_view Value(const Details& details, absl::string_view key) {
  for (absl::string_view word :
       absl::StrSplit(details.text, absl::ByAnyChar(" \n"))) {
    if (absl::ConsumePrefix(&word, key) && absl::ConsumePrefix(&word, ":")) {
      return word;
    }
  }
  return "";
}

std::array<uint32_t, 3> ExtentIn(absl::string_view text) {
  std::array<uint32_t, 3> extent = {};
  size_t axis = 0;
  for (const absl::string_view size : absl::StrSplit(text, ',')) {
    if (axis < extent.size()) extent[axis++] = IntegerIn(size).value_or(0);
  }
  return extent;
}

format::Kernel KernelOf(const Details& details) {
  const auto number = [&](absl::string_view key) {
    return static_cast<uint32_t>(IntegerIn(Value(details, key)).value_or(0));
  };
  return {.grid = ExtentIn(Value(details, "grid")),
          .block = ExtentIn(Value(details, "block")),
          .registers_per_thread = number("regs"),
          .static_shared_bytes = number("static_shared") + number("shm"),
          .dynamic_shared_bytes = number("dynamic_shared")};
}

format::MemoryKind MemoryOf(const Details& details, absl::string_view key) {
  return MemoryKindNamed(Value(details, key));
}

// The name reads "MemcpyH2D".
format::Copy CopyOf(absl::string_view name, const Details& details) {
  std::optional<int64_t> bytes = IntegerIn(Value(details, "size"));
  if (!bytes) bytes = IntegerIn(Value(details, "num_bytes"));
  format::Copy copy = {.bytes = static_cast<uint64_t>(bytes.value_or(0)),
                       .source_memory = MemoryOf(details, "kind_src"),
                       .destination_memory = MemoryOf(details, "kind_dst"),
                       .doubts = format::Copy::DoubtsOf(bytes)};
  if (details.kind == Details::kMemset) {
    copy.kind = format::CopyKind::kMemset;
  } else if (absl::ConsumePrefix(&name, "Memcpy")) {
    copy.kind = CopyKindNamed(absl::StrReplaceAll(name, {{"2", "to"}}));
  }
  return copy;
}

}  // namespace

std::optional<uint32_t> GpuNamed(absl::string_view plane) {
  // Those are of TensorFlow 1, whose lanes mean something else.
  if (absl::EndsWith(plane, " Compute") || absl::EndsWith(plane, " Tensors")) {
    return std::nullopt;
  }
  return NumberAfter(plane, "/device:GPU:");
}

std::optional<uint32_t> StreamNamed(absl::string_view line) {
  return absl::StartsWith(line, "Stream #") ? NumberAfter(line, "#")
                                            : std::nullopt;
}

absl::string_view CallNamed(absl::string_view event) {
  for (const absl::string_view prefix : {"cuda", "cu", "hip"}) {
    absl::string_view rest = event;
    if (absl::ConsumePrefix(&rest, prefix) && !rest.empty() &&
        absl::ascii_isupper(rest[0])) {
      return event;
    }
  }
  return absl::StartsWith(event, "Mem") ? event : "(kernel launch)";
}

void AddWork(const std::optional<format::Span>& span,
             const format::StreamId& place, absl::string_view name,
             const Details& details, NameTable& names, loaded::Trace& out) {
  if (!span) {
    ++out.summary.losses.invalid_gpu_records;
  } else if (details.kind == Details::kKernel) {
    format::Kernel& kernel = out.kernels.emplace_back(KernelOf(details));
    kernel.span = *span;
    kernel.place = place;
    kernel.name = names.InternKernel(name);
  } else {
    format::Copy& copy = out.copies.emplace_back(CopyOf(name, details));
    copy.span = *span;
    copy.place = place;
    if (copy.kind == format::CopyKind::kPtoP) {
      copy.source_device = place.device;
      copy.destination_device =
          IntegerIn(Value(details, "dest")).value_or(format::kNoId);
    }
    SettleEnds(copy);
  }
}

}  // namespace gpuprof::reader::xplane
