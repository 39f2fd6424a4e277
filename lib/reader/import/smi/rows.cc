#include "reader/import/smi/rows.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "reader/import/text/spellings.h"

namespace gpuprof::reader::smi {
namespace {

using format::kNoId;
using format::Metric;

constexpr int64_t kMaxGpus = 4096;

void SetFlag(format::Sample& sample, Metric metric, double share) {
  for (format::Sample::Value& value : sample.values) {
    if (value.metric != metric) continue;
    value.number = std::max(value.number, share);
    return;
  }
  sample.Set(metric, share);
}

// Returns whether the cell makes sense there.
bool ReadFigure(const Column& column, absl::string_view cell, Row& row) {
  const std::optional<double> number = column.NumberIn(cell);
  if (!number) return false;
  if (column.role == Column::kEnergyCount) {
    row.millijoules = number;
  } else if (column.role == Column::kReasons) {
    format::Sample reasons;
    reasons.SetThrottling(static_cast<uint64_t>(*number));
    for (const auto& value : reasons.values) {
      SetFlag(row.sample, value.metric, value.number);
    }
  } else if (column.role == Column::kFlag) {
    SetFlag(row.sample, column.metric, *number);
    SetFlag(row.sample, Metric::kThrottled, *number);
  } else {
    row.sample.Set(column.metric, *number);
  }
  return true;
}

bool SaysGpuIsLost(absl::string_view cell) {
  return absl::StrContains(cell, "GPU is lost") ||
         absl::StrContains(cell, "GPU requires reset");
}

bool ReadIdentity(Column::Role role, absl::string_view cell,
                  format::PhysicalGpu& board) {
  if (role == Column::kUuid) board.uuid = std::string(cell);
  if (role == Column::kBusId) board.bus_id = std::string(cell);
  if (role == Column::kName) board.name = std::string(cell);
  if (role == Column::kDriver) board.driver = std::string(cell);
  if (role > Column::kEntity) return true;
  const std::optional<int64_t> index =
      IntegerIn(absl::StripPrefix(cell, "GPU "));
  board.index = static_cast<uint32_t>(index.value_or(0));
  return index >= 0 && index < kMaxGpus;
}

}  // namespace

Cells Rows::CellsOf(absl::string_view line) const {
  const Layout& layout = layout_.value();
  Cells cells = SplitCells(
      line, layout.separator != 0 ? layout.separator : SeparatorOf(line));
  if (layout.aligned) std::erase(cells, "");
  const size_t width = layout.columns.size();
  if (layout.Has(Column::kEntity) && cells.size() > 1 &&
      absl::StartsWith(cells[0], "GPU") && !absl::StrContains(cells[0], ' ')) {
    absl::StrAppend(cells.data(), " ", cells[1]);
    cells.erase(cells.begin() + 1);
  }
  while (cells.size() > width && cells.back().empty()) cells.pop_back();
  return cells;
}

void Rows::Take(absl::string_view line) {
  if (absl::StripAsciiWhitespace(line).empty()) return;
  const size_t first = line.find_first_not_of(" \t\",;");
  if (first == absl::string_view::npos) return;
  if (!absl::ascii_isdigit(line[first])) {
    if (std::optional<Layout> header = Layout::OfHeader(line)) {
      layout_ = std::move(header);
      return;
    }
  }
  if (TakeLossOfGpu(line)) return;
  // Lines of units, titles and the like.
  if (!layout_ || line[first] == '#' ||
      !absl::c_any_of(line, absl::ascii_isdigit)) {
    return;
  }
  const Cells cells = CellsOf(line);
  if (layout_->Has(Column::kEntity) && !cells.empty()) {
    if (absl::EqualsIgnoreCase(cells[0], "ID")) return;
    if (absl::StartsWith(cells[0], "GPU-")) {
      ++of_instances;
      return;
    }
  }
  const absl::Status status = Add(cells);
  if (status.ok()) return;
  if (invalid++ == 0) {
    constexpr size_t kMaxShown = 60;
    first_fault = absl::StrCat(
        "the line \"", absl::StripAsciiWhitespace(line).substr(0, kMaxShown),
        "\" ", status.message());
  }
}

// It names the GPU as "GPU1: 0000:41:00.0:", or in old drivers by the bus
// alone.
bool Rows::TakeLossOfGpu(absl::string_view line) {
  // A spreadsheet may have put quotes or separators before it.
  constexpr absl::string_view kMessage =
      "Unable to determine the device handle for GPU";
  const size_t start = line.find(kMessage);
  if (start == absl::string_view::npos) return false;
  line.remove_prefix(start + kMessage.size());
  std::optional<int64_t> index;
  if (line.find(": ") < line.find('.')) {
    index = IntegerIn(line.substr(0, line.find(':')));
  }
  for (const auto& [number, board] : boards) {
    // The log's bus id has more leading zeros.
    const absl::string_view bus =
        absl::ClippedSubstr(board.bus_id, board.bus_id.find(':'));
    if (!bus.empty() && absl::StrContains(line, bus)) index = number;
  }
  if (!index || *index < 0 || *index >= kMaxGpus || !names_gpus_) {
    has_unnamed_loss = true;
    return true;
  }
  Row row = {.stamp = rows.back().stamp};
  row.sample.board = *index;
  row.sample.Set(Metric::kLost, 1);
  boards.try_emplace(*index, format::PhysicalGpu{.index = row.sample.board});
  rows.push_back(std::move(row));
  return true;
}

absl::Status Rows::Add(const Cells& cells) {
  const std::vector<Column>& columns = layout_.value().columns;
  if (cells.size() != columns.size()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "has ", cells.size(), " cells for ", columns.size(), " columns"));
  }
  const bool has_unit =
      !cells.back().empty() && !absl::ascii_isdigit(cells.back().back());
  if (columns.back().role == Column::kValue && !IsMissing(cells.back()) &&
      std::exchange(last_had_unit_, has_unit) && !has_unit) {
    return absl::InvalidArgumentError("is cut short");
  }
  Row row;
  format::PhysicalGpu board = {.index = kNoId};
  std::string date;
  for (size_t i = 0; i < cells.size(); ++i) {
    const Column::Role role = columns[i].role;
    const std::string& cell = cells[i];
    bool ok = true;
    if (role == Column::kDate) {
      date = cell + " ";
    } else if (role == Column::kTime) {
      row.stamp = Stamp::Of(date + cell);
      ok = row.stamp.has_value();
    } else if (role == Column::kIndex || role == Column::kEntity) {
      ok = ReadIdentity(role, cell, board);
    } else if (role != Column::kOther && !IsMissing(cell)) {
      ok = role < Column::kDate ? ReadFigure(columns[i], cell, row)
                                : ReadIdentity(role, cell, board);
    }
    if (!ok) {
      return absl::InvalidArgumentError(absl::StrCat(
          "has \"", cell.substr(0, 40), "\" for ", columns[i].heading));
    }
  }
  // DCGM's share of time in which the graphics engine was active.
  if (const auto active = row.sample[Metric::kGraphicsActive];
      active && !row.sample[Metric::kUtilization]) {
    row.sample.Set(Metric::kUtilization, *active);
  }
  if (absl::c_any_of(cells, SaysGpuIsLost)) row.sample.Set(Metric::kLost, 1);
  absl::Status status = Place(std::move(board), row);
  if (status.ok()) rows.push_back(std::move(row));
  return status;
}

absl::Status Rows::Place(format::PhysicalGpu board, Row& row) {
  names_gpus_ |=
      board.index != kNoId || !board.uuid.empty() || !board.bus_id.empty();
  if (board.index == kNoId) {
    // nvidia-smi lists them in the order of their indices.
    const std::string key =
        absl::StrCat(board.uuid, " ", board.bus_id, " ", board.name);
    if (std::ssize(indices_) == kMaxGpus && !indices_.contains(key)) {
      return absl::InvalidArgumentError("is of more GPUs than 4,096");
    }
    board.index = indices_.try_emplace(key, indices_.size()).first->second;
  }
  row.sample.board = board.index;
  boards.try_emplace(board.index, std::move(board));
  return absl::OkStatus();
}

}  // namespace gpuprof::reader::smi
