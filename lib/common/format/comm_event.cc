#include "common/format/comm_event.h"

#include <functional>
#include <memory>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuprof::format {

Message Encode(absl::Span<const CommEvent> rows,
               absl::FunctionRef<NameId(NameId)> in_chunk) {
  Message out;
  if (rows.empty()) return out;
  // Not a vector, which would first be filled with zeros.
  const std::unique_ptr<char[]> room(new char[rows.size() * kMaxVarintBytes]);
  int field = 0;
  // A column at a time, since that keeps the loop's state in registers.
  const auto column = [&](auto value_of) {
    char* end = room.get();
    for (const CommEvent& row : rows) {
      end = PutVarint(static_cast<uint64_t>(value_of(row)), end);
    }
    out.Bytes(++field, {room.get(), static_cast<size_t>(end - room.get())});
  };
  const auto ids = [&](uint32_t CommEvent::*id) {
    column([id](const CommEvent& row) { return IdOrMinusOne(row.*id); });
  };
  const auto deltas = [&](auto CommEvent::*number) {
    column([number, last = uint64_t{0}](const CommEvent& row) mutable {
      const uint64_t value = row.*number;
      return ZigZag(static_cast<int64_t>(value - std::exchange(last, value)));
    });
  };
  column([](const CommEvent& row) { return row.kind; });
  // Messages of MPI, which are the most, need neither these nor the members.
  const bool only_messages = absl::c_all_of(rows, [](const CommEvent& row) {
    return row.collective == Collective::kUnknown && !row.nccl &&
           (row.member & row.members) == kNoId;
  });
  if (only_messages) {
    field += 2;
  } else {
    column([](const CommEvent& row) { return row.collective; });
    column([](const CommEvent& row) { return row.nccl; });
  }
  column([in_chunk, name = NameId(kNoId),
          translated = NameId()](const CommEvent& row) mutable {
    if (row.name == kNoId) return IdOrMinusOne(kNoId);
    if (std::exchange(name, row.name) != row.name) translated = in_chunk(name);
    return IdOrMinusOne(translated.index());
  });
  ids(&CommEvent::peer);
  ids(&CommEvent::tag);
  if (only_messages) {
    field += 2;
  } else {
    ids(&CommEvent::member);
    ids(&CommEvent::members);
  }
  deltas(&CommEvent::request);
  deltas(&CommEvent::communicator);
  deltas(&CommEvent::sequence);
  column([](const CommEvent& row) { return row.bytes; });
  if (!absl::c_all_of(rows, std::mem_fn(&CommEvent::bytes_known))) {
    column([](const CommEvent& row) { return !row.bytes_known; });
  }
  return out;
}

}  // namespace gpuprof::format
