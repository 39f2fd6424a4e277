// Encodes the blocks of a TimelineIndex as varints, and searches their trees.
#include "output/html/timeline_index.h"

#include <algorithm>
#include <utility>

#include "analysis/util/spill_file.h"
#include "common/format/wire.h"

namespace gpuprof::output {
namespace {

using format::AppendVarint;
using format::TakeVarint;

constexpr uint32_t kEntriesPerBlock = 32;
constexpr size_t kSegmentBytes = size_t{1} << 20;
constexpr size_t kMaxNumberedDetails = size_t{1} << 16;
constexpr size_t kMaxFoundItems = 12'000;

// The bits of an entry's first number. The slice's kind is above them.
enum EntryFlag { kIsOpen = 1, kIsMerged = 2, kHasDetails = 4, kKindUnit = 8 };

void AppendText(const std::string& text, std::string& block) {
  AppendVarint(text.size(), block);
  block += text;
}

std::string TakeText(absl::string_view& block) {
  const uint64_t size = TakeVarint(block);
  std::string text(block.substr(0, size));
  block.remove_prefix(text.size());
  return text;
}

int64_t TakeInteger(absl::string_view& block) {
  return static_cast<int64_t>(TakeVarint(block));
}

}  // namespace

bool AppendOrMerge(TimelineItem item, int64_t bucket_ns,
                   std::vector<TimelineItem>& items) {
  if (!items.empty() && items.back().CanMerge(item, bucket_ns)) {
    items.back().Merge(item);
    return false;
  }
  items.push_back(std::move(item));
  return true;
}

void TimelineIndex::Encode(const Entry& entry, Level& level) {
  const TimelineItem& item = entry.item;
  std::string& block = level.block;
  const bool has_details = item.correlation != 0 || item.texts != nullptr ||
                           item.bytes != TimelineItem::kNoBytes;
  AppendVarint(int{item.kind} * kKindUnit + (item.open ? kIsOpen : 0) +
                   (entry.block_bytes != 0 ? kIsMerged : 0) +
                   (has_details ? kHasDetails : 0),
               block);
  AppendVarint(format::ZigZag(item.start_ns -
                              std::exchange(level.previous_ns, item.start_ns)),
               block);
  AppendVarint(item.end_ns - item.start_ns, block);
  AppendVarint(item.name.index(), block);
  if (entry.block_bytes != 0) {
    for (const uint64_t number :
         {item.count, static_cast<uint64_t>(item.busy_ns),
          static_cast<uint64_t>(item.longest_ns), entry.block_position,
          entry.block_bytes}) {
      AppendVarint(number, block);
    }
  }
  if (!has_details) return;
  AppendVarint(item.correlation, block);
  AppendVarint(item.bytes + 1, block);
  const TimelineItem::Texts none;
  const TimelineItem::Texts& texts = item.texts == nullptr ? none : *item.texts;
  auto numbered = detail_numbers_.find(texts.detail);
  if (numbered == detail_numbers_.end() &&
      details_.size() < kMaxNumberedDetails) {
    details_.push_back(texts.detail);
    numbered = detail_numbers_.emplace(texts.detail, details_.size()).first;
  }
  // Numbers count from 1, and zero means that the text follows.
  AppendVarint(numbered == detail_numbers_.end() ? 0 : numbered->second, block);
  if (numbered == detail_numbers_.end()) AppendText(texts.detail, block);
  AppendText(texts.requests, block);
  AppendText(texts.messages, block);
}

TimelineIndex::Entry TimelineIndex::Decode(absl::string_view& block,
                                           int64_t& previous_ns) const {
  Entry entry;
  TimelineItem& item = entry.item;
  const uint64_t flags = TakeVarint(block);
  item.kind = static_cast<analysis::Slice::Kind>(flags / kKindUnit);
  item.open = (flags & kIsOpen) != 0;
  const uint64_t zigzag = TakeVarint(block);
  item.start_ns = previous_ns +=
      static_cast<int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
  item.busy_ns = item.longest_ns = TakeInteger(block);
  item.end_ns = item.start_ns + item.busy_ns;
  item.name = static_cast<uint32_t>(TakeVarint(block));
  item.count = 1;
  if ((flags & kIsMerged) != 0) {
    item.count = TakeVarint(block);
    item.busy_ns = TakeInteger(block);
    item.longest_ns = TakeInteger(block);
    entry.block_position = TakeVarint(block);
    entry.block_bytes = TakeVarint(block);
  }
  if ((flags & kHasDetails) == 0) return entry;
  item.correlation = TakeInteger(block);
  item.bytes = TakeInteger(block) - 1;
  const uint64_t number = TakeVarint(block);
  item.texts = std::make_shared<TimelineItem::Texts>(
      TimelineItem::Texts{number == 0 ? TakeText(block) : details_[number - 1],
                          TakeText(block), TakeText(block)});
  return entry;
}

uint64_t TimelineIndex::Store(const std::string& block) {
  if (unwritten_.size() >= kSegmentBytes) {
    const absl::StatusOr<uint64_t> offset =
        analysis::Spill(unwritten_.data(), unwritten_.size());
    status_.Update(offset.status());
    segments_.push_back({written_, offset.value_or(0)});
    written_ += unwritten_.size();
    unwritten_.clear();
  }
  const uint64_t position = written_ + unwritten_.size();
  unwritten_ += block;
  return position;
}

absl::StatusOr<std::string> TimelineIndex::Load(const Entry& entry) const {
  const uint64_t position = entry.block_position;
  if (position >= written_) {
    return unwritten_.substr(position - written_, entry.block_bytes);
  }
  const Segment& segment = *std::prev(
      std::ranges::upper_bound(segments_, position, {}, &Segment::position));
  std::string block(entry.block_bytes, '\0');
  absl::Status status =
      analysis::ReadSpilled(segment.file_offset + position - segment.position,
                            block.data(), block.size());
  if (!status.ok()) return status;
  return block;
}

void TimelineIndex::Add(size_t row, const TimelineItem& item) {
  if (row >= rows_.size()) rows_.resize(row + 1);
  std::vector<Level>& levels = rows_[row];
  Entry entry = {item};
  for (size_t height = 0;; ++height) {
    if (height == levels.size()) levels.emplace_back();
    Level& level = levels[height];
    Encode(entry, level);
    if (level.entries++ == 0) {
      level.merged = entry.item;
    } else {
      level.merged.Merge(entry.item);
    }
    if (level.entries < kEntriesPerBlock) return;
    entry = {level.merged, Store(level.block), level.block.size()};
    level.block.clear();
    level.entries = 0;
    level.previous_ns = 0;
  }
}

absl::StatusOr<bool> TimelineIndex::Collect(
    absl::string_view block, const Query& query,
    std::vector<TimelineItem>& items) const {
  for (int64_t previous_ns = 0; !block.empty();) {
    Entry entry = Decode(block, previous_ns);
    TimelineItem& item = entry.item;
    if (item.end_ns < query.from_ns || item.start_ns > query.to_ns) continue;
    if (entry.block_bytes == 0 ||
        item.end_ns - item.start_ns < query.bucket_ns) {
      AppendOrMerge(std::move(item), query.bucket_ns, items);
      if (items.size() > kMaxFoundItems) return false;
      continue;
    }
    const absl::StatusOr<std::string> lower = Load(entry);
    if (!lower.ok()) return lower.status();
    absl::StatusOr<bool> fits = Collect(*lower, query, items);
    if (!fits.value_or(false)) return fits;
  }
  return true;
}

absl::StatusOr<std::vector<TimelineItem>> TimelineIndex::Find(
    size_t row, Query query) const {
  const std::vector<Level>& levels = rows_[row];
  for (;; query.bucket_ns = std::max<int64_t>(4 * query.bucket_ns, 1)) {
    std::vector<TimelineItem> items;
    absl::StatusOr<bool> fits = true;
    // The higher a level is, the earlier are the events of its unfinished
    // block.
    for (size_t height = levels.size(); height-- > 0 && fits.value_or(false);) {
      fits = Collect(levels[height].block, query, items);
    }
    if (!fits.ok()) return fits.status();
    if (*fits) return items;
  }
}

}  // namespace gpuprof::output
