// Reconstructs the communication of torch.distributed's Gloo backend from a
// trace of torch.profiler. Each "c10d::" operator, which issues an operation,
// is paired with its "work": the "gloo:" event in which Gloo executes the
// operation. The operations are then numbered, so that they can be matched
// across ranks, and added to the trace with the waits inferred for them.
#include "reader/import/chrome/gloo_operations.h"

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/strip.h"
#include "common/format/rank_list.h"
#include "common/format/stable_hash.h"
#include "reader/import/in_memory/order.h"

namespace gpuprof::reader::chrome {

using format::Collective;
using format::CommEvent;
using format::kNoId;

// How one kind of operation appears in the trace. A "message" in this file is a
// point-to-point send or receive.
struct GlooOperations::Pattern {
  static constexpr size_t kNone = SIZE_MAX;

  absl::string_view op;     // The operator, without "c10d::".
  absl::string_view work;   // Gloo's work, without "gloo:".
  absl::string_view scope;  // The scope to add.
  Collective collective = Collective::kUnknown;  // kUnknown for a message.
  // The positions of the root or peer, and of the tag, in the operator's
  // inputs.
  size_t peer_input = kNone;
  size_t tag_input = kNone;
};

const GlooOperations::Pattern* GlooOperations::FindPattern(
    absl::string_view Pattern::*field, absl::string_view name) {
  using enum Collective;
  static constexpr Pattern kPatterns[] = {
      {"allreduce_", "all_reduce", "all_reduce", kAllReduce},
      {"allreduce_coalesced_", "all_reduce", "all_reduce", kAllReduce},
      {"barrier", "barrier", "barrier", kBarrier},
      {"monitored_barrier_", "", "monitored_barrier", kBarrier},
      {"broadcast_", "broadcast", "broadcast", kBroadcast, 2},
      {"reduce_", "reduce", "reduce", kReduce, 3},
      {"gather_", "gather", "gather", kGather, 3},
      {"scatter_", "scatter", "scatter", kScatter, 3},
      {"allgather_", "all_gather", "all_gather", kAllGather},
      {"_allgather_base_", "all_gather", "all_gather", kAllGather},
      {"allgather_coalesced_", "all_gather", "all_gather", kAllGather},
      {"allgather_into_tensor_coalesced_", "all_gather", "all_gather",
       kAllGather},
      // Gloo implements a reduce-scatter with all-reduces.
      {"reduce_scatter_", "all_reduce", "reduce_scatter", kReduceScatter},
      {"_reduce_scatter_base_", "all_reduce", "reduce_scatter", kReduceScatter},
      {"reduce_scatter_tensor_coalesced_", "all_reduce", "reduce_scatter",
       kReduceScatter},
      {"alltoall_", "all_to_all", "all_to_all", kUneven},
      {"alltoall_base_", "all_to_all", "all_to_all", kUneven},
      {"send", "send", "send", kUnknown, 2, 3},
      {"recv_", "recv", "recv", kUnknown, 2, 3},
      {"recv_any_source_", "recvAnySource", "recv", kUnknown, Pattern::kNone,
       2}};
  const Pattern* found = absl::c_find_if(
      kPatterns,
      [&](const Pattern& pattern) { return pattern.*field == name; });
  return found == std::end(kPatterns) || name.empty() ? nullptr : found;
}

void GlooOperations::Add(const Event& event, const format::Span& span,
                         uint32_t tid) {
  absl::string_view name = event.name;
  const OperatorInputs& arguments = event.inputs;
  if (event.domain == format::kTorchDomain) {
    has_scopes_ = true;
  } else if (absl::ConsumePrefix(&name, "gloo:")) {
    // A sparse tensor is smaller than its dimensions say.
    const bool is_sparse = absl::ConsumePrefix(&name, "sparse_");
    work_.push_back({std::string(name), span, tid,
                     is_sparse ? std::nullopt : arguments.Bytes()});
  } else if (absl::ConsumePrefix(&name, "c10d::")) {
    const Pattern* pattern = FindPattern(&Pattern::op, name);
    if (pattern == nullptr) return;
    CommEvent comm = {
        .collective = pattern->collective,
        .peer = arguments.NumberAt(pattern->peer_input).value_or(kNoId),
        .tag = arguments.NumberAt(pattern->tag_input).value_or(kNoId)};
    // The two lists of split sizes are empty if all blocks are equal.
    if (name == "alltoall_base_" &&
        absl::c_count(arguments.values, "[]") == 2) {
      comm.collective = Collective::kAllToAll;
    }
    operations_.push_back({pattern, span, tid, comm});
  } else if (name == "record_param_comms" || absl::StartsWith(name, "nccl:")) {
    other_backends_.emplace_back(tid, span.start_ns);
  }
}

void GlooOperations::KeepOnlyGloo() {
  absl::c_sort(other_backends_);
  std::erase_if(operations_, [&](const Operation& op) {
    const auto inner = absl::c_lower_bound(other_backends_,
                                           std::pair(op.tid, op.span.start_ns));
    return inner != other_backends_.end() &&
           *inner < std::pair(op.tid, op.span.end_ns());
  });
}

void GlooOperations::AddOperationsForWork() {
  for (const Work& work : work_) {
    if (const Pattern* pattern = FindPattern(&Pattern::work, work.name)) {
      operations_.push_back({pattern,
                             {work.span.start_ns},
                             work.tid,
                             {.collective = pattern->collective}});
    }
  }
}

// Gloo starts its work in the order in which the operations were issued.
void GlooOperations::PairWithWork(uint32_t members) {
  // The operations that have not been paired yet, by the name of their work
  // event. Each comes with the number of work events that it still expects.
  std::map<absl::string_view, std::deque<std::pair<Operation*, uint32_t>>>
      queues;
  auto next = operations_.begin();
  for (const Work& work : work_) {
    for (;
         next != operations_.end() && next->span.start_ns <= work.span.start_ns;
         ++next) {
      // The reduce-scatter of a list has one all-reduce for each member.
      const bool is_list = next->pattern->op == "reduce_scatter_";
      queues[next->pattern->work].emplace_back(
          &*next, is_list ? std::max(members, 1U) : 1);
    }
    auto& queue = queues[work.name];
    if (queue.empty()) continue;
    Operation& op = *queue.front().first;
    if (--queue.front().second == 0) queue.pop_front();
    op.event.bytes += work.bytes.value_or(0);
    op.event.bytes_known &= work.bytes.has_value();
    op.done_ns = std::max(op.done_ns.value_or(INT64_MIN), work.span.end_ns());
  }
  for (Operation& op : operations_) {
    if (op.pattern->work.empty()) op.done_ns = op.span.end_ns();
    op.event.bytes_known = op.event.collective == Collective::kBarrier ||
                           (op.event.bytes_known && op.done_ns.has_value());
  }
}

size_t GlooOperations::CountWorkerThreads() const {
  std::set<uint32_t> threads;
  for (const Work& work : work_) threads.insert(work.tid);
  for (const Operation& op : operations_) threads.erase(op.tid);
  return threads.size();
}

void GlooOperations::SetMembers(const std::vector<uint32_t>& ranks,
                                uint32_t rank, NameTable& names) {
  const auto self = absl::c_find(ranks, rank);
  const bool is_known = self != ranks.end();
  const NameId list =
      is_known ? names.Intern(format::RankList::Format(ranks)) : NameId(kNoId);
  for (Operation& op : operations_) {
    CommEvent& event = op.event;
    if (event.collective == Collective::kUnknown) {
      event.kind = op.pattern->op == "send" ? CommEvent::Kind::kSend
                                            : CommEvent::Kind::kReceivePosted;
      event.peer = event.peer < ranks.size() ? ranks[event.peer] : kNoId;
      continue;
    }
    event.kind = CommEvent::Kind::kCollective;
    if (is_known) {
      event.name = list;
      event.member = self - ranks.begin();
      event.members = ranks.size();
    }
    // The input of these collectives has one block for each member, but
    // CommEvent::bytes is the size of one block.
    if (event.collective == Collective::kReduceScatter ||
        event.collective == Collective::kScatter ||
        event.collective == Collective::kAllToAll) {
      event.bytes_known &= is_known;
      event.bytes /= std::max<size_t>(ranks.size(), 1);
    }
    if (!event.bytes_known) event.bytes = 0;
  }
}

// Assigns the communicator ids and sequence numbers by which operations are
// matched across ranks.
//
// Collectives are numbered within each profiler step, so that ranks agree even
// if they have recorded different steps. The communicator id is a hash of the
// kinds of all collectives in the step. So if two ranks have different
// collectives in a step, as when one began to record later in the step, none of
// that step's collectives are matched. Messages may cross the end of a step, so
// they are numbered from the trace's first step.
void GlooOperations::SetSequences(const in_memory::Trace& trace) {
  // Maps the begin time of each step to its step number + 1. The value 0 stands
  // for the time before the first step.
  std::map<int64_t, uint64_t> steps = {{INT64_MIN, 0}};
  for (const in_memory::Trace::HostEvent& event : trace.host) {
    if (event.kind == in_memory::Trace::HostEvent::kScope &&
        event.detail != kNoId) {
      steps[event.begin_ns] = uint64_t{event.detail} + 1;
    }
  }
  const uint64_t first_step =
      steps.size() > 1 ? std::next(steps.begin())->second : 0;
  const bool has_wildcard = absl::c_any_of(operations_, [](const auto& op) {
    return op.event.kind == CommEvent::Kind::kReceivePosted &&
           op.event.peer == kNoId;
  });
  std::map<uint64_t, std::vector<CommEvent*>> collectives;  // By step.
  std::map<std::tuple<CommEvent::Kind, uint32_t, uint32_t>, uint64_t> messages;
  for (Operation& op : operations_) {
    CommEvent& event = op.event;
    if (event.kind == CommEvent::Kind::kCollective) {
      collectives[std::prev(steps.upper_bound(op.span.start_ns))->second]
          .push_back(&event);
    } else if (event.peer != kNoId && event.tag != kNoId &&
               (event.kind == CommEvent::Kind::kSend || !has_wildcard)) {
      event.communicator = format::MixIds(1, first_step);
      event.sequence = ++messages[{event.kind, event.peer, event.tag}];
    }
  }
  constexpr uint64_t kNumbersPerStep = 1'000'000'000;
  for (const auto& [step, events] : collectives) {
    uint64_t communicator = 0;
    for (const CommEvent* event : events) {
      communicator = format::MixIds(communicator,
                                    static_cast<uint64_t>(event->collective));
    }
    uint64_t sequence = step * kNumbersPerStep;
    for (CommEvent* event : events) {
      event->communicator = communicator;
      event->sequence = ++sequence;
    }
  }
}

void GlooOperations::AddScopes(bool infer_waits, NameTable& names,
                               in_memory::Trace& trace) {
  std::map<uint32_t, ThreadGaps> gaps;
  if (infer_waits) gaps = FindGaps(names, trace);
  const auto name_of = [&](absl::string_view text) {
    return names.InternInDomain(format::kTorchDomain, text);
  };
  const auto add_scope = [&](absl::string_view name, uint32_t tid,
                             ThreadGaps::Wait times,
                             std::vector<CommEvent> events) {
    trace.AddCall(name_of(name), tid, times.begin_ns, times.end_ns,
                  std::move(events));
  };
  // Maps the thread and begin time of each wait to its end time and the
  // completion events of the operations that it waited for.
  std::map<std::pair<uint32_t, int64_t>,
           std::pair<int64_t, std::vector<CommEvent>>>
      waits;
  uint32_t request = 0;
  for (Operation& op : operations_) {
    const int64_t issued_ns = op.span.start_ns;
    op.event.request = ++request;
    add_scope(op.pattern->scope, op.tid, {issued_ns, issued_ns}, {op.event});
    if (!op.done_ns) continue;
    ThreadGaps::Wait wait = {*op.done_ns, *op.done_ns};
    if (const auto found = gaps.find(op.tid); found != gaps.end()) {
      wait = found->second.FindWait(issued_ns, *op.done_ns).value_or(wait);
    }
    CommEvent completion = {.kind = CommEvent::Kind::kCompleted,
                            .request = request};
    if (op.event.kind == CommEvent::Kind::kReceivePosted) {
      completion = op.event;
      completion.kind = CommEvent::Kind::kReceived;
      completion.name = name_of("recv");
    }
    auto& [end_ns, events] = waits[{op.tid, wait.begin_ns}];
    end_ns = events.empty() ? wait.end_ns : std::max(end_ns, wait.end_ns);
    events.push_back(completion);
  }
  for (auto& [start, wait] : waits) {
    add_scope("wait", start.first, {start.second, wait.first},
              std::move(wait.second));
  }
}

std::map<uint32_t, ThreadGaps> GlooOperations::FindGaps(
    const NameTable& names, const in_memory::Trace& trace) const {
  std::map<uint32_t, std::vector<const in_memory::Trace::HostEvent*>> scopes;
  for (const Operation& op : operations_) scopes.try_emplace(op.tid);
  for (const uint32_t index :
       in_memory::SortedIndices(trace.host, in_memory::HostSortKey)) {
    const in_memory::Trace::HostEvent& event = trace.host[index];
    const auto found = scopes.find(event.tid);
    if (found != scopes.end() &&
        event.kind == in_memory::Trace::HostEvent::kScope) {
      found->second.push_back(&event);
    }
  }
  std::map<uint32_t, ThreadGaps> gaps;
  for (const auto& [tid, list] : scopes) gaps.try_emplace(tid, list, names);
  return gaps;
}

void GlooOperations::Finish(const ProcessGroups& groups, NameTable& names,
                            in_memory::Trace& trace) {
  if (work_.empty() || has_scopes_) return;
  const auto start_of = [](const auto& item) { return item.span.start_ns; };
  std::ranges::stable_sort(work_, {}, start_of);
  KeepOnlyGloo();
  const bool has_operators = !operations_.empty();
  if (!has_operators) AddOperationsForWork();
  std::ranges::stable_sort(operations_, {}, start_of);
  // The metadata lists only the groups that existed when recording began. A
  // group has two worker threads, so more threads reveal a later group.
  const std::vector<std::vector<uint32_t>>& candidates = groups.gloo_groups();
  const bool members_are_known =
      !candidates.empty() && CountWorkerThreads() <= 2 * candidates.size() &&
      std::ranges::count(candidates, candidates[0]) == std::ssize(candidates);
  const std::vector<uint32_t> ranks =
      members_are_known ? candidates[0] : std::vector<uint32_t>();
  PairWithWork(ranks.size());
  SetMembers(ranks, trace.summary.process.rank.value_or(kNoId), names);
  // Without the operators, the order in which they were issued is unknown.
  if (has_operators && members_are_known && candidates.size() == 1) {
    SetSequences(trace);
  }
  AddScopes(has_operators, names, trace);
}

}  // namespace gpuprof::reader::chrome
