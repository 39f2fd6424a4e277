#include "reader/native/chunk_limits.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>

#include <cstdint>
#include <functional>

#include "format/chunk.h"
#include "trace.pb.h"

namespace gpuprof::reader::native {
namespace {

using google::protobuf::internal::WireFormatLite;

constexpr size_t kMaxEventBytes = size_t{16} << 20;
constexpr size_t kMaxEntries = size_t{1} << 20;

// Calls visit(number, bytes) for each field that holds text or a message. It
// stops at a malformed one, which the parser will then refuse.
template <typename Visitor>
void ForEachPart(absl::string_view message, const Visitor& visit) {
  google::protobuf::io::CodedInputStream in(
      reinterpret_cast<const uint8_t*>(message.data()),
      static_cast<int>(message.size()));
  while (const uint32_t tag = in.ReadTag()) {
    int size = 0;
    if (WireFormatLite::GetTagWireType(tag) !=
        WireFormatLite::WIRETYPE_LENGTH_DELIMITED) {
      if (!WireFormatLite::SkipField(&in, tag)) return;
    } else if (in.ReadVarintSizeAsInt(&size) && in.Skip(size)) {
      visit(WireFormatLite::GetTagFieldNumber(tag),
            message.substr(in.CurrentPosition() - size, size));
    } else {
      return;
    }
  }
}

}  // namespace

absl::Status CheckLimits(absl::string_view trace) {
  size_t entries = 0;
  size_t name_bytes = 0;
  size_t longest_name = 0;
  using Count = std::function<void(int, absl::string_view)>;
  const Count count = [&](int /*number*/, absl::string_view /*bytes*/) {
    ++entries;
  };
  const Count count_deeper = [&](int number, absl::string_view table) {
    ++entries;
    if (number != proto::GpuEvents::kTelemetryFieldNumber) return;
    ForEachPart(table, [&](int field, absl::string_view part) {
      ++entries;
      if (field == proto::Telemetry::kBoardFieldNumber) {
        ForEachPart(part, count);
      }
    });
  };
  ForEachPart(trace, [&](int /*number*/, absl::string_view chunk) {
    ++entries;
    ForEachPart(chunk, [&](int number, absl::string_view part) {
      ++entries;
      if (number == proto::Chunk::kNamesFieldNumber) {
        name_bytes += part.size();
        longest_name = std::max(longest_name, part.size());
      } else if (number == proto::Chunk::kLabelsFieldNumber) {
        name_bytes += part.size();
      } else if (number == proto::Chunk::kHostFieldNumber ||
                 number == proto::Chunk::kGpuFieldNumber) {
        ForEachPart(part, number == proto::Chunk::kGpuFieldNumber ? count_deeper
                                                                  : count);
      }
    });
  });
  const auto over = absl::DataLossError;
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
