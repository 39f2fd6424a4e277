#include "analysis/communication/nccl_operations.h"

#include <algorithm>
#include <map>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"

namespace gpuprof::analysis {
namespace {

using format::Collective;
using format::CommEvent;
using format::kNoId;

// A name comes before those that it holds.
constexpr std::pair<absl::string_view, Collective> kNames[] = {
    {"AllReduce", Collective::kAllReduce},
    {"AllGather", Collective::kAllGather},
    {"ReduceScatter", Collective::kReduceScatter},
    {"AllToAll", Collective::kAllToAll},
    {"AllToAll", Collective::kUneven},
    {"Broadcast", Collective::kBroadcast},
    {"Reduce", Collective::kReduce},
    {"Gather", Collective::kGather},
    {"Scatter", Collective::kScatter}};

CommEvent ExchangeNamed(absl::string_view kernel) {
  if (absl::StrContains(kernel, "SendRecv")) return {CommEvent::Kind::kSend};
  for (const auto& [name, collective] : kNames) {
    if (absl::StrContains(kernel, name)) {
      return {CommEvent::Kind::kCollective, collective};
    }
  }
  return {};
}

// Of sends and receives, the larger direction counts.
NcclOperation Together(absl::Span<const CommEvent> exchanges) {
  NcclOperation all = {.exchange = exchanges.front(),
                       .calls = exchanges.size()};
  uint64_t out = 0;
  uint64_t in = 0;
  for (const CommEvent& one : exchanges) {
    (one.kind == CommEvent::Kind::kReceivePosted ? in : out) += one.bytes;
    all.mixed |= one.collective != all.exchange.collective;
    if (one.members != all.exchange.members) all.exchange.members = kNoId;
  }
  all.exchange.bytes = std::max(in, out);
  return all;
}

}  // namespace

absl::string_view NcclOperation::name() const {
  if (mixed) return "Group";
  if (exchange.kind == CommEvent::Kind::kUnknown) return "Unknown";
  for (const auto& [name, collective] : kNames) {
    if (exchange.collective == collective) return name;
  }
  return "SendRecv";
}

std::optional<uint64_t> NcclOperation::size() const {
  if (!described || mixed) return std::nullopt;
  switch (exchange.collective) {
    case Collective::kAllGather:
    case Collective::kReduceScatter:
    case Collective::kAllToAll:
    case Collective::kGather:
    case Collective::kScatter:
      if (exchange.members == kNoId) return std::nullopt;
      return exchange.bytes * exchange.members;
    default:
      return exchange.bytes;
  }
}

std::optional<double> NcclOperation::BusFactor() const {
  if (exchange.kind != CommEvent::Kind::kCollective ||
      exchange.collective == Collective::kBroadcast ||
      exchange.collective == Collective::kReduce) {
    return 1;
  }
  if (exchange.members == kNoId || exchange.members == 0) return std::nullopt;
  const double others = (exchange.members - 1.0) / exchange.members;
  return exchange.collective == Collective::kAllReduce ? 2 * others : others;
}

NcclOperations::NcclOperations(ProcessContext& context)
    : context_(context), calls_(context.Use<CommCalls>()) {
  calls_.SubscribeToCalls([this](const CommCall& call) { Note(call); });
}

void NcclOperations::Note(const CommCall& call) {
  if (!call.nccl) return;
  Group& group = groups_[call.tid];
  if (group.exchanges.empty()) {
    group.scope = call.site.scope;
    group.time_ns = call.begin_ns;
  }
  absl::c_copy(call.exchanges, std::back_inserter(group.exchanges));
  const std::string& name = context_.names()[call.site.call];
  if (name == "ncclGroupStart") ++group.depth;
  if (name == "ncclGroupEnd" && group.depth > 0) --group.depth;
  if (group.depth == 0) Close(group);
}

bool NcclOperations::IsLaunchingFor(uint32_t tid) const {
  const CommCall* call = calls_.CallOf(tid);
  if (call == nullptr || !call->nccl) return false;
  const auto group = groups_.find(tid);
  return !call->exchanges.empty() ||
         (group != groups_.end() && !group->second.exchanges.empty());
}

void NcclOperations::OnApiCall(
    const format::ApiCall& call,
    absl::Span<const reader::LaunchedWork> launched) {
  if (!context_.process().communicates) return;
  const size_t to_come = absl::c_count_if(launched, [&](const auto& work) {
    return work.start_ns >= call.span.start_ns;
  });
  // NCCL also copies, when it connects to a peer.
  if (IsLaunchingFor(call.tid) &&
      absl::StrContains(context_.names()[call.name], "LaunchKernel")) {
    absl::c_copy(launched, std::back_inserter(groups_[call.tid].kernels));
    if (to_come != 0) joined_.insert(call.span.correlation);
  } else if (to_come != 0 && calls_.ScopeOf(call.tid) != kNoId) {
    scopes_[call.span.correlation] = {calls_.ScopeOf(call.tid), to_come};
  }
}

void NcclOperations::OnNcclKernel(const reader::NcclKernel& kernel) {
  described_[{kernel.span.start_ns, kernel.span.correlation}] = kernel.exchange;
}

void NcclOperations::OnGpuWork(const reader::GpuWork& work) {
  NcclOperation operation = {.time_ns = work.span.start_ns,
                             .on_gpu = work.span,
                             .device = work.place.device};
  if (const auto found = scopes_.find(work.span.correlation);
      found != scopes_.end()) {
    operation.scope = found->second.first;
    if (--found->second.second == 0) scopes_.erase(found);
  }
  if (!joined_.empty() && joined_.erase(work.span.correlation) != 0) return;
  if (work.kernel == nullptr ||
      !context_.names().IsNcclKernel(work.kernel->name)) {
    return;
  }
  // A clock's error can put a kernel before its launch.
  if (work.launch != nullptr &&
      work.launch->span.start_ns > work.span.start_ns &&
      IsLaunchingFor(work.launch->tid)) {
    return;
  }
  const auto described =
      described_.extract(std::pair(work.span.start_ns, work.span.correlation));
  operation.described = !described.empty();
  operation.exchange = operation.described
                           ? described.mapped()
                           : ExchangeNamed(context_.names()[work.kernel->name]);
  Dispatch(operation);
}

void NcclOperations::Close(Group& group) {
  const std::vector<CommEvent> exchanges = std::exchange(group.exchanges, {});
  std::map<uint32_t, format::Span> by_device;
  for (const reader::LaunchedWork& kernel : std::exchange(group.kernels, {})) {
    by_device.try_emplace(kernel.device, format::Span{kernel.start_ns})
        .first->second.duration_ns += kernel.duration_ns;
  }
  if (exchanges.empty()) return;
  NcclOperation operation = Together(exchanges);
  operation.scope = group.scope;
  operation.time_ns = group.time_ns;
  if (by_device.empty()) return Dispatch(operation);
  // One thread drives several GPUs, and the calls do not say which is for
  // which.
  if (by_device.size() > 1) {
    operation.described = exchanges.size() % by_device.size() == 0 &&
                          absl::c_all_of(exchanges, [&](const CommEvent& one) {
                            return one.bytes == exchanges[0].bytes;
                          });
    operation.exchange.bytes /= by_device.size();
    operation.calls = std::max<size_t>(exchanges.size() / by_device.size(), 1);
  }
  for (const auto& [device, span] : by_device) {
    operation.device = device;
    operation.on_gpu = span;
    Dispatch(operation);
  }
}

void NcclOperations::OnBreak() {
  for (auto& [tid, group] : groups_) Close(group);
  groups_.clear();
}

void NcclOperations::Dispatch(const NcclOperation& operation) const {
  for (const auto& tell : subscribers_) tell(operation);
}

}  // namespace gpuprof::analysis
