// Builds the data of the HTML report's timeline. Each slice (timeline event)
// becomes an item in a row. When there are too many items, short ones that
// start in the same time bucket are merged. The rows are then encoded as JSON.
#include "output/html/timeline.h"

#include <algorithm>
#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "output/html/page.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::Slice;

constexpr int64_t kMaxBucketNs = int64_t{1} << 61;

bool IsCommunicationCall(format::NameId name, const reader::NameTable& names) {
  const std::string domain = names.DomainOf(name);
  return domain == format::kMpiDomain || domain == format::kNcclDomain;
}

}  // namespace

Timeline::Row* Timeline::RowOf(const analysis::SlicedProcess& process,
                               const Slice& slice) {
  const analysis::Track& track = slice.track;
  const uint32_t depth = slice.is_instant() ? format::kNoId : slice.depth;
  RecentRow& recent = recent_rows_[(track.id * 31 + track.kind * 8 + depth) %
                                   recent_rows_.size()];
  if (recent.row != nullptr && recent.key == RowKey(track, depth)) {
    return recent.row;
  }
  auto& rows = processes_[process.index].rows;
  auto row = rows.find({track, depth});
  if (row == rows.end()) {
    if (row_count_ == kMaxRows) return nullptr;
    row = rows.try_emplace({track, depth}, Row{row_count_++}).first;
  }
  recent = {row->first, &row->second};
  return recent.row;
}

void Timeline::Add(const analysis::SlicedProcess& process, const Slice& slice,
                   analysis::CommEvents comm_events,
                   const analysis::Site& launch_site) {
  Row* const row = RowOf(process, slice);
  if (row == nullptr) {
    ++omitted_slices_;
    return;
  }
  ++slice_count_;
  if (slice.name.index() >= names_.size() || !names_[slice.name.index()]) {
    AddName(process.names, slice);
  }
  if (slice.communicates) (*names_[slice.name.index()])[2] = "communication";
  TimelineItem item = TimelineItem::Of(slice, first_ns_);
  const bool merges =
      !row->items.empty() && row->items.back().CanMerge(item, bucket_ns_);
  if (index_ || !merges) {
    item.AddDetails(process, slice, comm_events,
                    DescribeSite(launch_site, process.names));
  }
  if (index_) index_->Add(row->id, item);
  if (merges) return row->items.back().Merge(item);
  row->items.push_back(std::move(item));
  // Reduce to well below the limit, so that the next slices do not cause
  // another reduction.
  if (++item_count_ > kMaxItems) ReduceTo(kMaxItems * 3 / 4);
}

void Timeline::AddName(const reader::NameTable& names, const Slice& slice) {
  if (slice.name.index() >= names_.size()) {
    names_.resize(slice.name.index() + 1);
  }
  const std::string& name = names[slice.name];
  names_[slice.name.index()] = std::make_unique<Name>(Name{
      PageText(name),
      slice.kind == Slice::kKernel ? ShortenSignature(Printable(name), 70) : "",
      IsCommunicationCall(slice.name, names) ? "communication" : ""});
}

const std::string& Timeline::DescribeSite(const analysis::Site& site,
                                          const reader::NameTable& names) {
  static const std::string kNone;
  if (site.scope == format::kNoId && site.op == format::kNoId) return kNone;
  const auto [entry, added] = sites_.try_emplace(site);
  if (added) entry->second = PageText(site.Describe(names));
  return entry->second;
}

void Timeline::ReduceTo(size_t max_items) {
  while (item_count_ > max_items && bucket_ns_ < kMaxBucketNs) {
    // Starting at 125 ns, the doubling reaches round lengths such as 1 us.
    bucket_ns_ = std::max<int64_t>(2 * bucket_ns_, 125);
    item_count_ = 0;
    for (auto& [index, process] : processes_) {
      for (auto& [key, row] : process.rows) {
        Items old_items = std::exchange(row.items, {});
        const auto by_start = [](const TimelineItem& a, const TimelineItem& b) {
          return a.start_ns < b.start_ns;
        };
        if (!absl::c_is_sorted(old_items, by_start)) {
          absl::c_stable_sort(old_items, by_start);
        }
        for (TimelineItem& item : old_items) {
          AppendOrMerge(std::move(item), bucket_ns_, row.items);
        }
        item_count_ += row.items.size();
      }
    }
  }
}

void Timeline::EndProcess(const analysis::SlicedProcess& process) {
  recent_rows_ = {};
  const auto found = processes_.find(process.index);
  if (found == processes_.end()) return;
  found->second.title = process.Title();
  for (const auto& [key, row] : found->second.rows) {
    found->second.track_titles.try_emplace(key.first,
                                           process.TitleOf(key.first));
  }
}

// A row is stored as one array per field, with start times and correlation ids
// delta-encoded, because that compresses best.
json::Encoded Timeline::EncodeRow(size_t id, const Items& row,
                                  UsedNames& used) const {
  using Item = TimelineItem;
  json::Object columns;
  columns.Add("id", id);
  const auto add_column = [&](absl::string_view key, auto value_of) {
    columns.Add(key, json::Array(row, value_of));
  };
  int64_t previous_ns = 0;
  add_column("start", [&](const Item& item) {
    return item.start_ns - std::exchange(previous_ns, item.start_ns);
  });
  add_column("duration",
             [](const Item& item) { return item.end_ns - item.start_ns; });
  add_column("count", [](const Item& item) { return item.count; });
  // For a merged item, max(1, 100 x sum of its slices' durations / its length).
  // Zero for an item with only one slice.
  add_column("busy", [](const Item& item) -> int64_t {
    if (item.count == 1) return 0;
    const int64_t span_ns = std::max<int64_t>(item.end_ns - item.start_ns, 1);
    return std::max(1LL,
                    std::llround(100.0 * static_cast<double>(item.busy_ns) /
                                 static_cast<double>(span_ns)));
  });
  add_column("name", [&](const Item& item) {
    const auto [index, added] =
        used.indexes.try_emplace(item.name, used.names.size());
    if (added) used.names.push_back(*names_[item.name.index()]);
    return index->second;
  });
  // The lowest bit is set if the slice never ended.
  add_column("kind", [](const Item& item) {
    return 2 * item.kind + (item.open ? 1 : 0);
  });
  // Ids are reduced to 52 bits, so that JavaScript's numbers hold them exactly.
  int64_t previous_id = 0;
  add_column("correlation", [&](const Item& item) {
    const int64_t next = item.correlation % (1LL << 52);
    return next - std::exchange(previous_id, next);
  });
  add_column("bytes", [](const Item& item) { return item.bytes; });
  // A column of texts is left out if all of them are empty.
  const auto add_texts = [&](absl::string_view key,
                             std::string Item::Texts::*member) {
    const auto text_of = [member](const Item& item) {
      return item.texts == nullptr ? absl::string_view() : *item.texts.*member;
    };
    if (!absl::c_all_of(
            row, [&](const Item& item) { return text_of(item).empty(); })) {
      add_column(key, text_of);
    }
  };
  add_texts("detail", &Item::Texts::detail);
  add_texts("requests", &Item::Texts::requests);
  add_texts("messages", &Item::Texts::messages);
  return columns.Finish();
}

absl::StatusOr<json::Encoded> Timeline::EncodeRange(
    absl::Span<const size_t> row_ids, const TimelineIndex::Query& query) const {
  UsedNames used;
  std::vector<json::Encoded> rows;
  for (const size_t id : row_ids) {
    if (!index_ || id >= index_->row_count()) {
      return absl::InvalidArgumentError(absl::StrCat("there is no row ", id));
    }
    const absl::StatusOr<Items> items = index_->Find(id, query);
    if (!items.ok()) return items.status();
    rows.push_back(EncodeRow(id, *items, used));
  }
  return json::Object().Add("rows", rows).Add("names", used.names).Finish();
}

json::Encoded Timeline::Encode() const {
  UsedNames used;
  std::vector<json::Encoded> processes;
  json::Object object;
  for (const auto& [index, process] : processes_) {
    std::vector<json::Encoded> tracks;
    for (const auto& [track, title] : process.track_titles) {
      std::vector<json::Encoded> rows;
      for (auto row = process.rows.lower_bound({track, 0});
           row != process.rows.end() && row->first.first == track; ++row) {
        rows.push_back(EncodeRow(row->second.id, row->second.items, used));
      }
      object.Add("title", PageText(title)).Add("isGpu", !track.is_thread());
      tracks.push_back(object.Add("rows", rows).Finish());
    }
    object.Add("title", PageText(process.title)).Add("tracks", tracks);
    processes.push_back(object.Finish());
  }
  return object.Add("processes", processes)
      .Add("names", used.names)
      .Add("kinds", Slice::kKindNames)
      .Add("events", slice_count_)
      .Add("items", item_count_)
      .Add("bucketNs", bucket_ns_)
      .Add("omittedEvents", omitted_slices_)
      .Finish();
}

}  // namespace gpuprof::output
