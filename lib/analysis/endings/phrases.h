// Formats ranks, collectives, awaited operations and signals as English
// phrases, for the messages about crashes and hangs.
#ifndef GPUPROF_LIB_ANALYSIS_ENDINGS_PHRASES_H_
#define GPUPROF_LIB_ANALYSIS_ENDINGS_PHRASES_H_

#include <cstdint>
#include <set>
#include <string>

#include "absl/strings/string_view.h"
#include "common/format/comm_event.h"

namespace gpuprof::reader {
class NameTable;
}  // namespace gpuprof::reader

namespace gpuprof::analysis {

class EndStates;
using RankSet = std::set<uint32_t>;

// Returns text such as "Rank 3" or "Ranks 0-2,4".
std::string RanksPhrase(const RankSet& ranks, absl::string_view word = "Rank");
// Returns text such as "a barrier" or "an all-reduce".
absl::string_view CollectivePhrase(format::Collective collective);
// Returns text such as " in remesh", or nothing for kNoId.
std::string InScopePhrase(const reader::NameTable& names, format::NameId scope);
// Returns text such as "a message from rank 3, tag 7" or "collective 4 of
// ranks 0-3".
std::string AwaitedPhrase(const EndStates& job,
                          const format::CommEvent& awaited);
// Returns text such as "SIGSEGV", "MPI_Abort(7)", "_exit(1)" or "exec". It is
// empty for an unknown kind.
std::string EndingName(const format::Ending& ending, bool has_code = true);

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_ENDINGS_PHRASES_H_
