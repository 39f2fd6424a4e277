// Encodes CommEvents, the descriptions of MPI and NCCL operations, as the
// Exchanges table of proto/trace.proto, with one packed column of varints for
// each field.
#include "common/format/comm_event.h"

#include <functional>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::format {

Message Encode(absl::Span<const CommEvent> rows,
               absl::FunctionRef<NameId(NameId)> map_name) {
  Message out;
  if (rows.empty()) return out;
  // A std::vector would first fill the buffer with zeros.
  const std::unique_ptr<char[]> buffer(new char[rows.size() * kMaxVarintBytes]);
  int field = 0;
  // Encodes the next column, so the calls below are in the order of the
  // schema's field numbers. Going column by column keeps the loop's state in
  // registers.
  const auto column = [&](auto value_of) {
    char* end = buffer.get();
    for (const CommEvent& row : rows) {
      end = PutVarint(static_cast<uint64_t>(value_of(row)), end);
    }
    out.Bytes(++field, {buffer.get(), static_cast<size_t>(end - buffer.get())});
  };
  const auto id_column = [&](uint32_t CommEvent::*id) {
    column([id](const CommEvent& row) { return IdOrMinusOne(row.*id); });
  };
  const auto delta_column = [&](auto CommEvent::*number) {
    column([number, last = uint64_t{0}](const CommEvent& row) mutable {
      const uint64_t value = row.*number;
      return ZigZag(static_cast<int64_t>(value - std::exchange(last, value)));
    });
  };
  column([](const CommEvent& row) { return row.kind; });
  // MPI point-to-point messages, which are the most common rows, do not need
  // the columns collective, nccl, member and members. Skipping a pair of
  // columns advances `field` past their numbers.
  const bool only_mpi_p2p = absl::c_all_of(rows, [](const CommEvent& row) {
    return row.collective == Collective::kUnknown && !row.nccl &&
           (row.member & row.members) == kNoId;
  });
  if (only_mpi_p2p) {
    field += 2;
  } else {
    column([](const CommEvent& row) { return row.collective; });
    column([](const CommEvent& row) { return row.nccl; });
  }
  // The name column. Consecutive rows often have the same name, so the latest
  // translation is reused.
  column([map_name, name = NameId(kNoId),
          translated = NameId()](const CommEvent& row) mutable {
    if (row.name == kNoId) return IdOrMinusOne(kNoId);
    if (std::exchange(name, row.name) != row.name) translated = map_name(name);
    return IdOrMinusOne(translated.index());
  });
  id_column(&CommEvent::peer);
  id_column(&CommEvent::tag);
  if (only_mpi_p2p) {
    field += 2;
  } else {
    id_column(&CommEvent::member);
    id_column(&CommEvent::members);
  }
  delta_column(&CommEvent::request);
  delta_column(&CommEvent::communicator);
  delta_column(&CommEvent::sequence);
  column([](const CommEvent& row) { return row.bytes; });
  // The last column, bytes_unknown, is written only if some row needs it.
  if (!absl::c_all_of(rows, std::mem_fn(&CommEvent::bytes_known))) {
    column([](const CommEvent& row) { return !row.bytes_known; });
  }
  return out;
}

}  // namespace gpuprof::format
