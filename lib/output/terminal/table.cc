// Lays out report tables for a terminal: aligns the columns, shortens names to
// the available width, and draws charts as sparklines (lines of block
// characters).
#include "output/terminal/table.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "analysis/util/format_units.h"
#include "output/table/visible_cells.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::Cell;
using analysis::Row;
using analysis::Table;
using analysis::Unit;

constexpr absl::string_view kGap = "  ";
constexpr size_t kMinNameWidth = 24;
constexpr size_t kMaxTextWidth = 48;

// A formatted column: `lines` has the heading, and then one cell per visible
// row.
struct TextColumn {
  [[nodiscard]] size_t width() const {
    size_t widest = 0;
    for (const std::string& line : lines) {
      widest = std::max(widest, DisplayWidth(line));
    }
    return widest;
  }

  std::vector<std::string> lines;
  bool left_aligned = false;
};

TextColumn ValueColumn(const Table& table, size_t index,
                       const std::vector<size_t>& rows) {
  const analysis::Column& column = table.columns[index];
  TextColumn text = {{std::string(column.heading)}, column.unit == Unit::kText};
  for (const size_t row : rows) {
    text.lines.push_back(
        Truncate(Printable(Readable(table.rows[row][index], column.unit)),
                 kMaxTextWidth));
  }
  return text;
}

// Formats the column of names. Each name is indented by its depth in the tree,
// and is shortened to fit in `width`.
TextColumn NameColumn(const Table& table, size_t index,
                      const std::vector<size_t>& rows, size_t width) {
  const analysis::Column& column = table.columns[index];
  TextColumn text = {{std::string(column.heading)}, true};
  for (const size_t row : rows) {
    const size_t depth =
        table.is_tree ? table.IndexIn(table.rows[row], "depth") : 0;
    const std::string name =
        Printable(Readable(table.rows[row][index], column.unit));
    const size_t available =
        std::max(width - std::min(width, 2 * depth), size_t{12});
    text.lines.push_back(std::string(2 * depth, ' ') +
                         (column.unit == Unit::kKernelName
                              ? ShortenSignature(name, available)
                              : Truncate(name, available)));
  }
  return text;
}

// Formats the visible columns. The name column goes last, where it can use all
// of the remaining width.
std::vector<TextColumn> LayOut(const Table& table,
                               const std::vector<size_t>& rows, size_t width) {
  std::vector<TextColumn> columns;
  const std::optional<size_t> name = table.NameColumn();
  size_t used = kGap.size();
  for (size_t i = 0; i < table.columns.size(); ++i) {
    if (i == name || !IsColumnVisible(table, i)) continue;
    used +=
        columns.emplace_back(ValueColumn(table, i, rows)).width() + kGap.size();
  }
  if (name) {
    const size_t remaining =
        width == 0 ? SIZE_MAX : width - std::min(width, used);
    columns.push_back(
        NameColumn(table, *name, rows, std::max(remaining, kMinNameWidth)));
  }
  return columns;
}

// Returns the block character for a height from 0 to 1. Zero is "_", and a
// missing value is a space.
absl::string_view SparklineGlyph(const Cell& height) {
  constexpr absl::string_view kBlocks[] = {"_", "▁", "▂", "▃", "▄",
                                           "▅", "▆", "▇", "█"};
  const auto* fraction = std::get_if<double>(&height);
  if (fraction == nullptr) return " ";
  return kBlocks[*fraction <= 0
                     ? 0
                     : std::clamp<int64_t>(std::lround(*fraction * 8), 1, 8)];
}

// Writes each chart as a labelled sparkline, wrapped at the terminal's width.
// Returns the number of charts that were omitted.
size_t WriteCharts(const Table& table, const TerminalStyle& style,
                   std::ostream& out) {
  const auto charts =
      absl::MakeConstSpan(table.charts)
          .subspan(0, style.top_rows == 0 ? SIZE_MAX : style.top_rows);
  size_t indent = 0;
  for (const analysis::Chart& chart : charts) {
    indent = std::max(indent, chart.label.size());
  }
  indent += 2 * kGap.size();
  const size_t available =
      style.width == 0 ? SIZE_MAX
                       : std::max(style.width, indent + kMinNameWidth) - indent;
  for (const analysis::Chart& chart : charts) {
    const std::string next_line = "\n" + std::string(indent, ' ');
    out << kGap << chart.label
        << std::string(indent - kGap.size() - chart.label.size(), ' ');
    size_t used = 0;
    for (const Cell& height : chart.heights) {
      if (used == available) out << next_line;
      used = used == available ? 1 : used + 1;
      out << SparklineGlyph(height);
    }
    if (!chart.caption.empty()) {
      out << (used + kGap.size() + chart.caption.size() <= available
                  ? kGap
                  : next_line)
          << chart.caption;
    }
    out << '\n';
  }
  return table.charts.size() - charts.size();
}

// Writes the headings and rows. Returns the number of rows that were omitted.
size_t WriteRows(const Table& table, const TerminalStyle& style,
                 std::ostream& out) {
  const std::vector<size_t> rows = RowsToShow(table, style.top_rows);
  std::vector<std::string> lines(rows.size() + 1);
  for (const TextColumn& column : LayOut(table, rows, style.width)) {
    const size_t width = column.width();
    for (size_t i = 0; i < lines.size(); ++i) {
      const std::string& text = column.lines[i];
      const std::string padding(width - DisplayWidth(text), ' ');
      lines[i].append(kGap.data(), kGap.size());
      lines[i] += column.left_aligned ? text + padding : padding + text;
    }
  }
  if (rows.empty()) lines = {"  None in this trace."};
  for (const std::string& line : lines) {
    out << absl::StripTrailingAsciiWhitespace(line) << '\n';
  }
  return table.rows.size() - rows.size();
}

void WriteTable(const Table& table, const TerminalStyle& style,
                std::ostream& out) {
  out << Printable(table.title) << '\n';
  const size_t omitted = table.charts.empty() ? WriteRows(table, style, out)
                                              : WriteCharts(table, style, out);
  if (omitted > 0) {
    out << kGap << "... and " << omitted << " more; " << style.show_all_hint
        << " shows all.\n";
  }
  for (const std::string& note : table.notes) {
    out << kGap << Printable(note) << '\n';
  }
}

}  // namespace

size_t TerminalWidth(int fd) {
  winsize size = {};
  return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col != 0
             ? size.ws_col
             : TerminalStyle().width;
}

void WriteForTerminal(absl::Span<const Table> tables,
                      const TerminalStyle& style, std::ostream& out) {
  for (const Table& table : tables) {
    if (&table != tables.data()) out << '\n';
    WriteTable(table, style, out);
  }
}

}  // namespace gpuprof::output
