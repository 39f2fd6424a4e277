// Prints the findings of `gpuprof advise` as numbered, word-wrapped paragraphs.
// A finding is a problem that one rule found, with its potential saving, its
// location and a remedy.
#include "output/terminal/findings.h"

#include <algorithm>
#include <string>
#include <vector>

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
    // A finding without a wall-clock saving is a fault such as a hang, which is
    // always shown in full.
    const bool has_saving = cell("saving_ns") != Cell();
    if (style.top_rows != 0 && has_saving &&
        (shown == style.top_rows ||
         cell("saving_share") < Cell(analysis::kMinSignificantShare))) {
      if (cell("cost_ns") != analysis::Number(0)) {
        minor.push_back(
            absl::StrCat(text("rule"), " (", text("saving_ns"), ")"));
      }
      continue;
    }
    out << '\n' << ++shown << ". " << text("rule");
    if (has_saving) {
      out << ": potential saving of up to " << text("saving_ns") << " ("
          << text("saving_share") << ')';
    }
    out << '\n';
    WriteWrapped("   ", text("message"), width, out);
    if (cell("kernel") != Cell()) {
      out << "   Kernel: " << ShortenSignature(text("kernel"), name_width)
          << '\n';
    }
    const auto share = [&](absl::string_view key) {
      return cell(key) == Cell() ? "" : " (" + text(key) + ")";
    };
    if (cell("scope") != Cell()) {
      out << "   Where:  " << TruncateMiddle(text("scope"), name_width)
          << share("scope_share") << '\n';
    }
    if (cell("python_line") != Cell()) {
      WriteWrapped(
          "   Python: ", text("python_line") + share("python_line_share"),
          width, out);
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
