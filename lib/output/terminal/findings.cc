#include "output/terminal/findings.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "analysis/advice/advice.h"
#include "analysis/util/format_units.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::Cell;

constexpr size_t kMinWidth = 40;
constexpr size_t kMaxWidth = 100;  // Longer lines of prose are hard to read.

// Writes `prefix` and then `text`, wrapped at `width` columns. Continuation
// lines are indented by the length of the prefix.
void WriteWrapped(absl::string_view prefix, absl::string_view text,
                  size_t width, std::ostream& out) {
  out << prefix;
  size_t used = prefix.size();
  for (const absl::string_view word : absl::StrSplit(text, ' ')) {
    if (used > prefix.size()) {
      const bool fits = used + 1 + DisplayWidth(word) <= width;
      out << (fits ? " " : "\n" + std::string(prefix.size(), ' '));
      used = fits ? used + 1 : prefix.size();
    }
    out << word;
    used += DisplayWidth(word);
  }
  out << '\n';
}

}  // namespace

void WriteFindings(const analysis::Table& findings, const TerminalStyle& style,
                   std::ostream& out) {
  const size_t width = std::clamp(style.width == 0 ? kMaxWidth : style.width,
                                  kMinWidth, kMaxWidth);
  const size_t name_width = style.width == 0 ? SIZE_MAX : width - 20;
  WriteWrapped("", findings.title, width, out);
  std::vector<std::string> minor;
  size_t shown = 0;
  for (const analysis::Row& row : findings.rows) {
    const auto cell = [&](absl::string_view key) -> const Cell& {
      return row[findings.Find(key).value()];
    };
    const auto text = [&](absl::string_view key) {
      const size_t column = findings.Find(key).value();
      return Printable(
          analysis::Readable(row[column], findings.columns[column].unit));
    };
    // A hang or an ending is always shown in full, whatever its share.
    constexpr absl::string_view kAlwaysShown[] = {
        "hang",       "stuck-kernel", "crash",        "abort",
        "early-exit", "terminated",   "still-running"};
    const bool is_always_shown =
        absl::c_linear_search(kAlwaysShown, text("rule"));
    if (style.top_rows != 0 && !is_always_shown &&
        (shown == style.top_rows ||
         cell("share") < Cell(analysis::kMinSignificantShare))) {
      if (cell("cost_ns") != analysis::Number(0)) {
        minor.push_back(absl::StrCat(text("rule"), " (", text("cost_ns"), ")"));
      }
      continue;
    }
    out << '\n' << ++shown << ". " << text("rule");
    if (!is_always_shown || cell("cost_ns") != analysis::Number(0)) {
      out << ": potential saving of up to " << text("cost_ns")
          << (cell("share") == Cell() ? "" : " (" + text("share") + ")");
    }
    out << '\n';
    WriteWrapped("   ", text("message"), width, out);
    if (cell("kernel") != Cell()) {
      out << "   Kernel: " << ShortenSignature(text("kernel"), name_width)
          << '\n';
    }
    if (cell("scope") != Cell()) {
      out << "   Where:  " << TruncateMiddle(text("scope"), name_width);
      if (cell("scope_share") != Cell()) {
        out << " (" << text("scope_share") << ')';
      }
      out << '\n';
    }
    WriteWrapped("   Remedy: ", text("remedy"), width, out);
  }
  if (shown == 0) out << "No rule finds anything worth fixing.\n";
  if (minor.empty()) return;
  out << '\n';
  WriteWrapped("",
               absl::StrCat("Minor findings: ", absl::StrJoin(minor, ", "),
                            ". ", style.show_all_hint, " shows all."),
               width, out);
}

}  // namespace gpuprof::output
