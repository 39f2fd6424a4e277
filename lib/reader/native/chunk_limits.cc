#include "reader/native/chunk_limits.h"

#include <google/protobuf/io/coded_stream.h>

#include <cstdint>
#include <functional>

#include "common/format/chunk.h"
#include "trace.pb.h"

namespace gpuprof::reader::native {
namespace {

enum WireType : uint32_t {
  kVarint = 0,
  kFixed64 = 1,
  kBytes = 2,
  kFixed32 = 5
};

constexpr size_t kMaxEventBytes = size_t{16} << 20;
constexpr size_t kMaxEntries = size_t{1} << 20;

// Calls visit(number, bytes) for each field that holds text or a message. It
// returns false at a malformed one, or at a group, which the schema never has.
template <typename Visitor>
bool VisitParts(absl::string_view message, const Visitor& visit) {
  google::protobuf::io::CodedInputStream in(
      reinterpret_cast<const uint8_t*>(message.data()),
      static_cast<int>(message.size()));
  while (const uint32_t tag = in.ReadTag()) {
    const uint32_t type = tag & 7;
    uint64_t number = 0;
    int size = 0;
    if (type == kBytes && in.ReadVarintSizeAsInt(&size) && in.Skip(size)) {
      visit(static_cast<int>(tag >> 3),
            message.substr(in.CurrentPosition() - size, size));
      continue;
    }
    const bool skipped = (type == kVarint && in.ReadVarint64(&number)) ||
                         (type == kFixed64 && in.Skip(8)) ||
                         (type == kFixed32 && in.Skip(4));
    if (!skipped) return false;
  }
  return true;
}

}  // namespace

absl::Status CheckLimits(absl::string_view trace) {
  size_t entries = 0;
  size_t name_bytes = 0;
  size_t longest_name = 0;
  bool is_well_formed = true;
  const auto for_each_part = [&](absl::string_view message, const auto& visit) {
    if (!VisitParts(message, visit)) is_well_formed = false;
  };
  using Count = std::function<void(int, absl::string_view)>;
  const Count count = [&](int /*number*/, absl::string_view /*bytes*/) {
    ++entries;
  };
  const Count count_deeper = [&](int number, absl::string_view table) {
    ++entries;
    if (number != proto::GpuEvents::kTelemetryFieldNumber) return;
    for_each_part(table, [&](int field, absl::string_view part) {
      ++entries;
      if (field == proto::Telemetry::kBoardFieldNumber) {
        for_each_part(part, count);
      }
    });
  };
  for_each_part(trace, [&](int /*number*/, absl::string_view chunk) {
    ++entries;
    for_each_part(chunk, [&](int number, absl::string_view part) {
      ++entries;
      if (number == proto::Chunk::kNamesFieldNumber) {
        name_bytes += part.size();
        longest_name = std::max(longest_name, part.size());
      } else if (number == proto::Chunk::kLabelsFieldNumber) {
        name_bytes += part.size();
      } else if (number == proto::Chunk::kHostFieldNumber ||
                 number == proto::Chunk::kGpuFieldNumber) {
        for_each_part(part, number == proto::Chunk::kGpuFieldNumber
                                ? count_deeper
                                : count);
      }
    });
  });
  const auto over = absl::DataLossError;
  if (!is_well_formed) return over("it is not a valid message");
  if (longest_name > format::kMaxNameBytes) {
    return over("a name is over the limit of 64 KiB");
  }
  if (trace.size() - name_bytes > kMaxEventBytes) {
    return over("its events are over the limit of 16 MiB");
  }
  if (entries > kMaxEntries) {
    return over("it is over the limit of 1,048,576 names, types and threads");
  }
  return absl::OkStatus();
}

}  // namespace gpuprof::reader::native
