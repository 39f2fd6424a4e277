// Formats ranks, collectives, awaited operations and signals as English
// phrases, for the messages about crashes and hangs.
#include "analysis/endings/phrases.h"

#include <vector>

#include "absl/strings/str_cat.h"
#include "analysis/endings/end_states.h"
#include "common/format/rank_list.h"

namespace gpuprof::analysis {
namespace {

// Linux's signals, which have the same numbers on x86-64 and Arm.
constexpr const char* kSignalNames[] = {
    "HUP",  "INT",    "QUIT", "ILL",   "TRAP", "ABRT", "BUS",  "FPE",
    "KILL", "USR1",   "SEGV", "USR2",  "PIPE", "ALRM", "TERM", "STKFLT",
    "CHLD", "CONT",   "STOP", "TSTP",  "TTIN", "TTOU", "URG",  "XCPU",
    "XFSZ", "VTALRM", "PROF", "WINCH", "IO",   "PWR",  "SYS"};

}  // namespace

std::string RanksPhrase(const RankSet& ranks, absl::string_view word) {
  return absl::StrCat(
      word, ranks.size() == 1 ? " " : "s ",
      format::RankList::Format(std::vector(ranks.begin(), ranks.end())));
}

absl::string_view CollectivePhrase(format::Collective collective) {
  switch (collective) {
    using enum format::Collective;
    case kBarrier:
      return "a barrier";
    case kBroadcast:
      return "a broadcast";
    case kReduce:
      return "a reduce";
    case kGather:
      return "a gather";
    case kScatter:
      return "a scatter";
    case kAllReduce:
      return "an all-reduce";
    case kAllGather:
      return "an all-gather";
    case kReduceScatter:
      return "a reduce-scatter";
    case kAllToAll:
      return "an all-to-all";
    case kScan:
      return "a scan";
    case kUneven:
      return "a collective of uneven blocks";
    case kNeighbours:
      return "a neighborhood collective";
    case kSetUp:
      return "a call that sets up a communicator, window or file";
    case kInit:
      return "a call of MPI_Init";
    case kFinalize:
      return "a call of MPI_Finalize";
    default:
      return "a collective";
  }
}

std::string InScopePhrase(const reader::NameTable& names,
                          format::NameId scope) {
  return scope == format::kNoId ? "" : " in " + names[scope];
}

std::string AwaitedPhrase(const EndStates& job,
                          const format::CommEvent& awaited) {
  using Kind = format::CommEvent::Kind;
  if (awaited.kind == Kind::kCollective || awaited.kind == Kind::kReached) {
    return absl::StrCat("collective ", awaited.sequence, " of ",
                        job.membership().RankListOf(awaited) != nullptr
                            ? "ranks " + job.names()[awaited.name]
                            : "its communicator");
  }
  const std::optional<uint32_t> peer = job.membership().PeerOf(awaited);
  return absl::StrCat(
      awaited.kind == Kind::kSend ? "a send to " : "a message from ",
      peer ? absl::StrCat("rank ", *peer) : "any rank",
      awaited.tag == format::kNoId ? "" : absl::StrCat(", tag ", awaited.tag));
}

std::string EndingName(const format::Ending& ending, bool has_code) {
  const int code = ending.code;
  switch (ending.kind) {
    using enum format::Ending::Kind;
    case kSignal:
      return code >= 1 && code <= std::ssize(kSignalNames)
                 ? absl::StrCat("SIG", kSignalNames[code - 1])
                 : absl::StrCat("signal ", code);
    case kExit:
      return absl::StrCat("_exit(", code, ")");
    case kExec:
      return "exec";
    case kAbort:
      return has_code ? absl::StrCat("MPI_Abort(", code, ")") : "MPI_Abort";
    default:
      return "";
  }
}

}  // namespace gpuprof::analysis
