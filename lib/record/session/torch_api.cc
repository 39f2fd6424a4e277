// The functions of gpuprof/detail/torch.h, which record torch.distributed's
// operations as scopes with CommEvents, in the same way as MPI calls.
#include <exception>

#include "absl/types/span.h"
#include "common/format/comm_event.h"
#include "common/format/rank_list.h"
#include "common/identity/process_info.h"
#include "gpuprof/detail/torch.h"
#include "record/recorder/comm_events.h"
#include "record/recorder/styles.h"
#include "record/recorder/watchers.h"

namespace gpuprof::session {
namespace {

format::CommEvent ToCommEvent(const gpuprof_detail_torch_event& event) {
  return {.kind = static_cast<format::CommEvent::Kind>(event.kind),
          .collective = static_cast<format::Collective>(event.collective),
          .nccl = event.nccl != 0,
          .name = event.name,
          .peer = event.peer,
          .tag = event.tag,
          .member = event.member,
          .members = event.members,
          .request = event.request,
          .communicator = event.communicator,
          .sequence = event.sequence,
          .bytes = event.bytes};
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

uint32_t gpuprof_detail_torch_name(const char* name, size_t length) {
  constexpr auto kOrigin = recorder::NameOrigin::kSource;
  const uint32_t style = recorder::InternStyle(
      {.domain = recorder::InternName(format::kTorchDomain, kOrigin)});
  return recorder::InternName({name, length}, kOrigin, style);
}

uint32_t gpuprof_detail_torch_ranks(const uint32_t* ranks, size_t count) {
  common::SetCommunicates();
  try {
    return recorder::InternName(format::RankList::Format({ranks, count}),
                                recorder::NameOrigin::kComputed);
  } catch (const std::exception&) {
    return format::kNoId;
  }
}

uint64_t gpuprof_detail_torch_begin(uint32_t name) {
  return recorder::WantsEvents() ? recorder::BeginScope(name) : 0;
}

void gpuprof_detail_torch_end(uint64_t scope,
                              const gpuprof_detail_torch_event* events,
                              size_t count) {
  // The handle of an unrecorded scope is zero, apart from kWatcherBits, which
  // only say which observers (recorder/watchers.h) need the scope's end.
  const bool is_recorded = (scope & ~recorder::kWatcherBits) != 0;
  for (const auto& event : absl::MakeConstSpan(events, count)) {
    if (is_recorded) {
      recorder::RecordCommEvent(ToCommEvent(event));
    } else if (recorder::WantsEvents()) {
      recorder::CountDroppedCommEvent();
    }
  }
  recorder::EndScope(scope);
}

}  // extern "C"
#pragma GCC visibility pop
}  // namespace gpuprof::session
