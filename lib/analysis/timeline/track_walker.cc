// Sorts a process's slices (timeline events) by track and start time, and
// passes them to an exporter as properly nested Enter() and Leave() calls. Each
// slice goes to the lowest row of its track in which it fits.
#include "analysis/timeline/track_walker.h"

#include <bit>
#include <optional>
#include <tuple>

namespace gpuprof::analysis {

// Orders by track and start. Of two slices that start together, the longer
// comes first, because it encloses the other.
bool TrackWalker::Record::operator<(const Record& other) const {
  const Slice& rhs = other.slice;
  if (slice.track != rhs.track) return slice.track < rhs.track;
  return std::tie(slice.start_ns, rhs.duration_ns, slice.serial, part) <
         std::tie(rhs.start_ns, slice.duration_ns, rhs.serial, other.part);
}

void TrackWalker::Add(const Slice& slice, CommEvents events) {
  Record record = {slice};
  records_.Add(record);
  for (const format::CommEvent& event : events) {
    ++record.part;
    record.attached = event;
    records_.Add(record);
  }
  for (const format::Argument& argument : slice.arguments) {
    absl::string_view bytes;
    format::VisitValue(argument.value, [&bytes]<typename T>(const T& value) {
      if constexpr (std::is_arithmetic_v<T>) {
        bytes = {reinterpret_cast<const char*>(&value), sizeof(value)};
      } else {
        bytes = {reinterpret_cast<const char*>(value.data()),
                 value.size() * sizeof(value[0])};
      }
    });
    ArgumentPiece piece = {argument.key, static_cast<format::ArgumentType>(
                                             argument.value.index())};
    for (; !piece.continues || !bytes.empty(); piece.continues = true) {
      piece.size = bytes.copy(piece.bytes.data(), piece.bytes.size());
      bytes.remove_prefix(piece.size);
      ++record.part;
      record.attached = piece;
      records_.Add(record);
    }
  }
}

void TrackWalker::Item::Attach(const ArgumentPiece& piece) {
  using format::ArgumentType;
  // After a read error, the first piece of an argument can be missing.
  if (piece.continues &&
      (arguments.empty() ||
       arguments.back().value.index() != static_cast<size_t>(piece.type))) {
    return;
  }
  if (!piece.continues) arguments.push_back({piece.key});
  format::ArgumentValue& value = arguments.back().value;
  const auto words = std::bit_cast<std::array<int64_t, 6>>(piece.bytes);
  if (piece.type == ArgumentType::kInteger) {
    value = words[0];
  } else if (piece.type == ArgumentType::kReal) {
    value = std::bit_cast<double>(words[0]);
  } else if (piece.type == ArgumentType::kText) {
    std::string text =
        piece.continues ? *std::get<format::ArgumentText>(value) : "";
    value = std::make_shared<const std::string>(
        std::move(text.append(piece.bytes.data(), piece.size)));
  } else {
    if (!piece.continues) value = std::vector<int64_t>();
    auto& list = std::get<std::vector<int64_t>>(value);
    list.insert(list.end(), words.begin(),
                words.begin() + piece.size / sizeof(int64_t));
  }
}

void TrackWalker::EndProcess(const reader::ProcessSummary& summary) {
  sink_.BeginProcess(*process_, summary);
  std::optional<Item> item;
  records_.ForEach([&](const Record& record) {
    if (item && record.part != 0) {
      return std::visit([&](const auto& part) { item->Attach(part); },
                        record.attached);
    }
    if (item) Walk(*std::move(item));
    item = {record.slice};
  });
  if (item) Walk(*std::move(item));
  EndTrack();
  sink_.EndProcess();
  status_.Update(records_.status());
  records_ = ExternalSorter<Record>();
}

size_t TrackWalker::NewRow(const Track& track) {
  sink_.BeginRow(track, rows_.size());
  rows_.emplace_back();
  return rows_.size() - 1;
}

size_t TrackWalker::RowFor(const Slice& slice) {
  // On a track whose slices nest, a row fits if it is empty or its innermost
  // open slice encloses this one.
  if (track_.kind != Track::kRanges && track_.kind != Track::kStream) {
    for (size_t row = 0; row < rows_.size(); ++row) {
      LeaveUntil(row, slice.start_ns);
      if (rows_[row].empty() ||
          slice.end_ns() <= rows_[row].back().slice.end_ns()) {
        return row;
      }
    }
    return NewRow(track_);
  }
  // A range or GPU operation that lies inside another is not its child, so it
  // needs a row that is free.
  for (; !busy_rows_.empty() && busy_rows_.top().first <= slice.start_ns;
       busy_rows_.pop()) {
    free_rows_.push(busy_rows_.top().second);
  }
  if (free_rows_.empty()) free_rows_.push(NewRow(track_));
  const size_t row = free_rows_.top();
  free_rows_.pop();
  busy_rows_.emplace(slice.end_ns(), row);
  LeaveUntil(row, slice.start_ns);
  return row;
}

void TrackWalker::Walk(Item item) {
  item.slice.arguments = item.arguments;
  const Slice& slice = item.slice;
  if (slice.track != track_) EndTrack();
  track_ = slice.track;
  const size_t row = RowFor(slice);
  if (slice.is_instant()) return sink_.AddInstant(slice);
  sink_.Enter(row, slice, item.events);
  rows_[row].push_back(std::move(item));
}

void TrackWalker::LeaveUntil(size_t row, int64_t time_ns) {
  for (std::vector<Item>& open = rows_[row];
       !open.empty() && open.back().slice.end_ns() <= time_ns;
       open.pop_back()) {
    sink_.Leave(row, open.back().slice, open.back().events);
  }
}

void TrackWalker::EndTrack() {
  if (rows_.empty()) return;
  for (size_t row = 0; row < rows_.size(); ++row) LeaveUntil(row, INT64_MAX);
  sink_.EndTrack();
  rows_.clear();
  busy_rows_ = {};
  free_rows_ = {};
}

}  // namespace gpuprof::analysis
