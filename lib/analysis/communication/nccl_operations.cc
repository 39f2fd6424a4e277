// Pairs NCCL calls with the kernels that they launched. Each thread's calls are
// collected up to the outermost ncclGroupEnd, and then reported as one
// operation per GPU. For an NCCL kernel without a recorded call, the kind of
// operation is guessed from the kernel's name unless the trace gives details.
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

// Kernel names are searched for these in order, so a name such as "AllReduce"
// must precede any name that it contains, such as "Reduce".
constexpr std::pair<absl::string_view, Collective> kCollectiveNames[] = {
    {"AllReduce", Collective::kAllReduce},
    {"AllGather", Collective::kAllGather},
    {"ReduceScatter", Collective::kReduceScatter},
    {"AllToAll", Collective::kAllToAll},
    {"AllToAll", Collective::kUneven},
    {"Broadcast", Collective::kBroadcast},
    {"Reduce", Collective::kReduce},
    {"Gather", Collective::kGather},
    {"Scatter", Collective::kScatter}};

// Guesses the kind of operation of an NCCL kernel whose call was not recorded.
CommEvent EventFromKernelName(absl::string_view kernel) {
  if (absl::StrContains(kernel, "SendRecv")) return {CommEvent::Kind::kSend};
  for (const auto& [name, collective] : kCollectiveNames) {
    if (absl::StrContains(kernel, name)) {
      return {CommEvent::Kind::kCollective, collective};
    }
  }
  return {};
}

// Combines the events of a group. Its bytes are max(sent, received).
NcclOperation Combine(absl::Span<const CommEvent> events) {
  NcclOperation group = {.event = events.front(), .calls = events.size()};
  uint64_t sent = 0;
  uint64_t received = 0;
  for (const CommEvent& event : events) {
    (event.kind == CommEvent::Kind::kReceivePosted ? received : sent) +=
        event.bytes;
    group.is_mixed |= event.collective != group.event.collective;
    if (event.members != group.event.members) group.event.members = kNoId;
  }
  group.event.bytes = std::max(received, sent);
  return group;
}

}  // namespace

absl::string_view NcclOperation::name() const {
  if (is_mixed) return "Group";
  if (event.kind == CommEvent::Kind::kUnknown) return "Unknown";
  for (const auto& [name, collective] : kCollectiveNames) {
    if (event.collective == collective) return name;
  }
  return "SendRecv";
}

std::optional<uint64_t> NcclOperation::size() const {
  if (!has_details || is_mixed) return std::nullopt;
  // These collectives record the size of one member's block.
  switch (event.collective) {
    case Collective::kAllGather:
    case Collective::kReduceScatter:
    case Collective::kAllToAll:
    case Collective::kGather:
    case Collective::kScatter:
      if (event.members == kNoId) return std::nullopt;
      return event.bytes * event.members;
    default:
      return event.bytes;
  }
}

std::optional<double> NcclOperation::BusFactor() const {
  if (event.kind != CommEvent::Kind::kCollective ||
      event.collective == Collective::kBroadcast ||
      event.collective == Collective::kReduce) {
    return 1;
  }
  if (event.members == kNoId || event.members == 0) return std::nullopt;
  const double fraction = (event.members - 1.0) / event.members;
  return event.collective == Collective::kAllReduce ? 2 * fraction : fraction;
}

NcclOperations::NcclOperations(ProcessContext& context)
    : context_(context), calls_(context.Use<CommCalls>()) {
  calls_.SubscribeToCalls([this](const CommCall& call) { OnCall(call); });
}

void NcclOperations::OnCall(const CommCall& call) {
  if (!call.is_nccl()) return;
  Group& group = groups_[call.tid];
  if (group.events.empty()) {
    group.scope = call.site.scope;
    group.time_ns = call.begin_ns;
  }
  absl::c_copy(call.events, std::back_inserter(group.events));
  const std::string& name = context_.names()[call.site.call];
  if (name == "ncclGroupStart") ++group.depth;
  if (name == "ncclGroupEnd" && group.depth > 0) --group.depth;
  if (group.depth == 0) FlushGroup(group);
}

bool NcclOperations::IsInNcclLaunch(uint32_t tid) const {
  const CommCall* call = calls_.CurrentCall(tid);
  if (call == nullptr || !call->is_nccl()) return false;
  const auto group = groups_.find(tid);
  return !call->events.empty() ||
         (group != groups_.end() && !group->second.events.empty());
}

void NcclOperations::OnApiCall(
    const format::ApiCall& call,
    absl::Span<const reader::LaunchedWork> launched) {
  if (!context_.process().communicates) return;
  // The launched work that OnGpuWork() has yet to see. Records arrive in order
  // of their start, and clock error can put work before its launch call.
  const size_t upcoming = absl::c_count_if(launched, [&](const auto& work) {
    return work.start_ns >= call.span.start_ns;
  });
  // Take only kernel launches. NCCL also makes copies when it connects to a
  // peer. For a launch outside NCCL, such as that of a CUDA graph, remember the
  // scope in case the work turns out to include an NCCL kernel.
  if (IsInNcclLaunch(call.tid) &&
      absl::StrContains(context_.names()[call.name], "LaunchKernel")) {
    absl::c_copy(launched, std::back_inserter(groups_[call.tid].kernels));
    if (upcoming != 0) grouped_.insert(call.span.correlation);
  } else if (upcoming != 0 && calls_.CurrentScope(call.tid) != kNoId) {
    launch_scopes_[call.span.correlation] = {calls_.CurrentScope(call.tid),
                                             upcoming};
  }
}

void NcclOperations::OnGraphNode(const format::GraphNode& node) {
  if (const auto found = captured_.find(node.original);
      found != captured_.end()) {
    const NcclOperation operation = found->second;
    captured_[node.node] = operation;
  } else if (node.original == 0 && IsInNcclLaunch(node.tid)) {
    groups_[node.tid].graph_nodes.push_back(node.node);
  }
}

void NcclOperations::OnNcclKernel(const reader::NcclKernel& kernel) {
  kernel_events_[{kernel.span.start_ns, kernel.span.correlation}] =
      kernel.comm_event;
}

void NcclOperations::OnGpuWork(const reader::GpuWork& work) {
  NcclOperation operation = {.time_ns = work.span.start_ns,
                             .on_gpu = work.span,
                             .device = work.stream_id.device,
                             .stream = work.stream_id.stream};
  if (const auto found = launch_scopes_.find(work.span.correlation);
      found != launch_scopes_.end()) {
    operation.scope = found->second.first;
    if (--found->second.second == 0) launch_scopes_.erase(found);
  }
  // FlushGroup() reports the kernels of recorded calls.
  if (!grouped_.empty() && grouped_.erase(work.span.correlation) != 0) return;
  if (work.kernel == nullptr ||
      !context_.names().IsNcclKernel(work.kernel->name)) {
    return;
  }
  // Clock error can put a kernel before its launch call. OnApiCall() will then
  // add the kernel to its group.
  if (work.launch != nullptr &&
      work.launch->span.start_ns > work.span.start_ns &&
      IsInNcclLaunch(work.launch->tid)) {
    return;
  }
  if (const auto found = captured_.find(work.kernel->graph_node);
      found != captured_.end()) {
    const NcclOperation& captured = found->second;
    operation.event = captured.event;
    operation.is_mixed = captured.is_mixed;
    operation.calls = captured.calls;
    operation.is_replay = true;
    if (captured.scope != kNoId) operation.scope = captured.scope;
    return Dispatch(operation);
  }
  const auto details = kernel_events_.extract(
      std::pair(work.span.start_ns, work.span.correlation));
  operation.has_details = !details.empty();
  operation.event =
      operation.has_details
          ? details.mapped()
          : EventFromKernelName(context_.names()[work.kernel->name]);
  if (operation.has_details) operation.call_events = {&details.mapped(), 1};
  Dispatch(operation);
}

void NcclOperations::FlushGroup(Group& group) {
  const std::vector<CommEvent> events = std::exchange(group.events, {});
  // Each GPU's first kernel, with the duration of all its kernels.
  std::map<uint32_t, reader::LaunchedWork> by_device;
  for (const reader::LaunchedWork& kernel : std::exchange(group.kernels, {})) {
    const auto [first, is_new] = by_device.try_emplace(kernel.device, kernel);
    if (!is_new) first->second.duration_ns += kernel.duration_ns;
  }
  const std::vector<uint64_t> nodes = std::exchange(group.graph_nodes, {});
  if (events.empty()) return;
  NcclOperation operation = Combine(events);
  operation.scope = group.scope;
  // Captured calls run nothing until their graph is launched.
  if (!nodes.empty() && by_device.empty()) {
    for (const uint64_t node : nodes) captured_[node] = operation;
    return;
  }
  operation.time_ns = group.time_ns;
  if (by_device.size() <= 1) operation.call_events = events;
  if (by_device.empty()) return Dispatch(operation);
  // One thread drives several GPUs, and the calls do not say which GPU they are
  // for. The size per GPU is known only if the calls are equal and divide
  // evenly.
  if (by_device.size() > 1) {
    operation.has_details = events.size() % by_device.size() == 0 &&
                            absl::c_all_of(events, [&](const CommEvent& event) {
                              return event.bytes == events[0].bytes;
                            });
    operation.event.bytes /= by_device.size();
    operation.calls = std::max<size_t>(events.size() / by_device.size(), 1);
  }
  for (const auto& [device, kernel] : by_device) {
    operation.device = device;
    operation.stream = kernel.stream;
    operation.on_gpu = {kernel.start_ns, kernel.duration_ns};
    Dispatch(operation);
  }
}

void NcclOperations::OnBreak() {
  for (auto& [tid, group] : groups_) FlushGroup(group);
  groups_.clear();
}

void NcclOperations::Dispatch(const NcclOperation& operation) const {
  for (const auto& subscriber : subscribers_) subscriber(operation);
}

}  // namespace gpuprof::analysis
