// Exports folded stacks, the input of flamegraph.pl: one line "outer;inner NS"
// per path of nested scopes. NS is the self time in nanoseconds, which is the
// scope's time minus that of its children.
#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "analysis/framework/stats.h"
#include "output/export/formats.h"
#include "output/files/byte_file.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::WideInt;

// Returns the self time of each row of the report "tree", which has a row per
// path of nested scopes. That is CPU time or, with `by_gpu_time` (--weight
// gpu), the time of the GPU work that the scope launched. The column gpu_ns
// includes the children, so self GPU time = gpu_ns - the gpu_ns of the
// children.
std::vector<WideInt> SelfTimes(const analysis::Table& tree, bool by_gpu_time) {
  std::vector<WideInt> self_ns;
  for (const analysis::Row& row : tree.rows) {
    self_ns.push_back(
        tree.IntegerIn(row, by_gpu_time ? "gpu_ns" : "self_ns").value_or(0));
    if (by_gpu_time && tree.IndexIn(row, "depth") > 0) {
      self_ns[tree.IndexIn(row, "parent")] -= self_ns.back();
    }
  }
  return self_ns;
}

}  // namespace

ExportResult ExportFolded(const ExportRequest& request, const Staging& out) {
  absl::StatusOr<analysis::Stats> stats =
      analysis::ComputeStats({request.job, request.filter, {"tree"}});
  if (!stats.ok()) return stats.status();
  const analysis::Table& tree = stats->tables[0];
  const std::vector<WideInt> self_ns = SelfTimes(tree, request.by_gpu_time);
  if (absl::c_none_of(self_ns, [](WideInt ns) { return ns > 0; })) {
    return absl::NotFoundError(request.by_gpu_time
                                   ? "no GPU work was launched inside a scope"
                                   : "there are no scopes that ended");
  }
  ByteFile file(out.path());
  // The rows are in depth-first order, so the first `depth` names of the
  // previous path are the ancestors. A ";" in a name is escaped, since it
  // separates frames.
  std::vector<std::string> path;
  for (size_t i = 0; i < tree.rows.size(); ++i) {
    path.resize(tree.IndexIn(tree.rows[i], "depth"));
    path.push_back(absl::StrReplaceAll(
        Printable(tree.TextIn(tree.rows[i], "name")), {{";", "\\x3b"}}));
    if (self_ns[i] > 0) {
      file.Write(absl::StrCat(absl::StrJoin(path, ";"), " ",
                              analysis::DecimalText(self_ns[i]), "\n"));
    }
  }
  if (absl::Status status = file.Close(); !status.ok()) return status;
  return stats->warnings;
}

}  // namespace gpuprof::output
