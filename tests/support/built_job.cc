#include "support/built_job.h"

#include <cmath>
#include <fstream>

#include "absl/hash/hash.h"
#include "absl/strings/str_cat.h"

namespace gpuprof::test {
namespace {

using format::CommEvent;
using format::EventKind;

// So that a clock that is behind still shows a time above zero.
constexpr int64_t kUptimeNs = 1'000'000'000'000;

}  // namespace

BuiltRank::BuiltRank(uint32_t rank, uint32_t ranks, std::string host)
    : process_{.pid = rank + 1,
               .host = std::move(host),
               .rank = rank,
               .world_size = ranks,
               .communicates = true} {}

int64_t BuiltRank::OnOwnClock(int64_t time_ns) const {
  return kUptimeNs + time_ns + offset_ns_ +
         std::llround(static_cast<double>(time_ns) * ppm_ / 1e6);
}

void BuiltRank::Add(EventKind kind, format::NameId name, int64_t time_ns) {
  const auto [type, added] = types_.try_emplace({kind, name});
  if (added) type->second = chunk_.AddType(kind, name);
  const int64_t own_ns = OnOwnClock(time_ns);
  if (first_ns_ < 0) first_ns_ = own_ns;
  format::AppendVarint(type->second, thread_.types);
  format::AppendVarint(own_ns - std::exchange(last_ns_, own_ns),
                       thread_.time_deltas);
}

void BuiltRank::Begin(const std::string& scope, int64_t time_ns) {
  Add(EventKind::kScopeBegin, chunk_.names().Intern(scope), time_ns);
}

void BuiltRank::End(int64_t time_ns) { Add(EventKind::kScopeEnd, 0, time_ns); }

void BuiltRank::Call(const std::string& name, int64_t begin_ns, int64_t end_ns,
                     std::initializer_list<CommEvent> exchanges) {
  const auto [call, added] = calls_.try_emplace(name);
  if (added) {
    call->second = chunk_.names().Add(
        name, {format::LabelOrigin::kMpi, format::kMpiDomain});
  }
  Add(EventKind::kScopeBegin, call->second, begin_ns);
  for (const CommEvent& exchange : exchanges) {
    Add(EventKind::kCommEvent, 0, begin_ns);
    exchanges_.push_back(exchange);
  }
  End(end_ns);
}

CommEvent BuiltRank::Send(uint32_t to, uint64_t bytes, uint32_t request) {
  return {.kind = CommEvent::Kind::kSend,
          .peer = to,
          .tag = 0,
          .request = request,
          .communicator = 1,
          .sequence = ++messages_[{true, to}],
          .bytes = bytes};
}

CommEvent BuiltRank::Received(uint32_t from, uint64_t bytes, uint32_t request) {
  return {.kind = CommEvent::Kind::kReceived,
          .peer = from,
          .tag = 0,
          .request = request,
          .communicator = 1,
          .sequence = ++messages_[{false, from}],
          .bytes = bytes};
}

CommEvent BuiltRank::Collective(format::Collective kind, uint64_t bytes,
                                uint32_t root) {
  const uint32_t ranks = process_.world_size.value();
  return {.kind = CommEvent::Kind::kCollective,
          .collective = kind,
          .name = chunk_.names().Intern(absl::StrCat("0-", ranks - 1)),
          .peer = root,
          .member = process_.rank.value(),
          .members = ranks,
          .communicator = 1,
          .sequence = ++collectives_,
          .bytes = bytes};
}

void BuiltRank::Save(const std::string& folder) && {
  thread_.exchanges =
      format::Encode(exchanges_, [](format::NameId name) { return name; });
  chunk_.AddThread(thread_);
  process_.start_ns = first_ns_;
  const format::Bounds bounds = {first_ns_, last_ns_};
  std::string bytes;
  format::EncodeChunk({.process = process_,
                       .window = {.start_ns = first_ns_, .closed = true},
                       .clock = {last_ns_, last_ns_}},
                      std::move(chunk_).Finish(bounds), bytes);
  static format::FramePacker packer;
  std::ofstream(absl::StrCat(folder, "/", process_.pid, ".gpuprof"),
                std::ios::binary)
      << packer
             .Pack({.trace_id = absl::HashOf(process_.host, process_.pid),
                    .bounds = bounds},
                   bytes)
             .value();
}

}  // namespace gpuprof::test
