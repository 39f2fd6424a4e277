// Converts the GPU events of XLA's profiler (JAX and TensorFlow) into kernels
// and copies. Their launch dimensions and sizes are parsed from a details
// string, such as "regs:38 grid:160,1,1".
#include "reader/import/xplane/gpu_work.h"

#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "reader/import/text/parse.h"

namespace gpuprof::reader::xplane {
namespace {

// Returns the value of "key:value" in the details, or "" if there is none.
absl::string_view Value(const Details& details, absl::string_view key) {
  for (absl::string_view word :
       absl::StrSplit(details.text, absl::ByAnyChar(" \n"))) {
    if (absl::ConsumePrefix(&word, key) && absl::ConsumePrefix(&word, ":")) {
      return word;
    }
  }
  return "";
}

// Parses grid or block dimensions such as "160,1,1".
std::array<uint32_t, 3> ParseDim3(absl::string_view text) {
  std::array<uint32_t, 3> dims = {};
  size_t axis = 0;
  for (const absl::string_view size : absl::StrSplit(text, ',')) {
    if (axis < dims.size()) dims[axis++] = ParseInteger(size).value_or(0);
  }
  return dims;
}

format::Kernel ParseKernel(const Details& details) {
  const auto number = [&](absl::string_view key) {
    return static_cast<uint32_t>(ParseInteger(Value(details, key)).value_or(0));
  };
  return {.grid = ParseDim3(Value(details, "grid")),
          .block = ParseDim3(Value(details, "block")),
          .registers_per_thread = number("regs"),
          .static_shared_bytes = number("static_shared") + number("shm"),
          .dynamic_shared_bytes = number("dynamic_shared")};
}

// `name` is the name of the event, such as "MemcpyH2D".
format::Copy ParseCopy(absl::string_view name, const Details& details) {
  std::optional<int64_t> bytes = ParseInteger(Value(details, "size"));
  if (!bytes) bytes = ParseInteger(Value(details, "num_bytes"));
  format::Copy copy = {
      .bytes = static_cast<uint64_t>(bytes.value_or(0)),
      .source_memory = ParseMemoryKind(Value(details, "kind_src")),
      .destination_memory = ParseMemoryKind(Value(details, "kind_dst")),
      .doubts = format::Copy::MissingInfoFor(bytes)};
  if (details.kind == Details::kMemset) {
    copy.kind = format::CopyKind::kMemset;
  } else if (absl::ConsumePrefix(&name, "Memcpy")) {
    copy.kind = ParseCopyKind(absl::StrReplaceAll(name, {{"2", "to"}}));
  }
  return copy;
}

}  // namespace

std::optional<uint32_t> ParseGpuIndex(absl::string_view plane) {
  // Names with these suffixes come from TensorFlow 1, which lays out its GPU
  // streams differently (see chrome/device_tracks.cc).
  if (absl::EndsWith(plane, " Compute") || absl::EndsWith(plane, " Tensors")) {
    return std::nullopt;
  }
  return NumberAfter(plane, "/device:GPU:");
}

std::optional<uint32_t> ParseStreamId(absl::string_view line) {
  return absl::StartsWith(line, "Stream #") ? NumberAfter(line, "#")
                                            : std::nullopt;
}

absl::string_view ApiCallName(absl::string_view event) {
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
             const format::StreamId& stream, absl::string_view name,
             const Details& details, NameTable& names, in_memory::Trace& out) {
  if (!span) {
    ++out.summary.losses.invalid_gpu_records;
  } else if (details.kind == Details::kKernel) {
    format::Kernel& kernel = out.kernels.emplace_back(ParseKernel(details));
    kernel.span = *span;
    kernel.stream_id = stream;
    kernel.name = names.InternKernel(name);
  } else {
    format::Copy& copy = out.copies.emplace_back(ParseCopy(name, details));
    copy.span = *span;
    copy.stream_id = stream;
    if (copy.kind == format::CopyKind::kPtoP) {
      copy.source_device = stream.device;
      copy.destination_device =
          ParseInteger(Value(details, "dest")).value_or(format::kNoId);
    }
    InferCopyDevices(copy);
  }
}

}  // namespace gpuprof::reader::xplane
