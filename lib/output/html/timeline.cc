// Builds the data of the HTML report's timeline. Each slice (timeline event)
// becomes an item in a row. When there are too many items, short ones that
// start in the same time bucket are merged. The rows are then encoded as JSON.
#include "output/html/timeline.h"

#include <algorithm>
#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "output/export/slice_args.h"
#include "output/html/page.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::Slice;

constexpr int64_t kMaxBucketNs = int64_t{1} << 61;

// Returns the peers of an MPI call, as in "to rank 1, from rank 3".
std::string DescribePeers(analysis::CommEvents comm_events) {
  std::vector<std::string> peers;
  constexpr size_t kMaxPeers = 6;
  for (const format::CommEvent& event : comm_events) {
    const bool is_send = event.kind == format::CommEvent::Kind::kSend;
    if (event.nccl || event.peer == format::kNoId ||
        (!is_send && event.kind != format::CommEvent::Kind::kReceived)) {
      continue;
    }
    if (peers.size() == kMaxPeers) {
      return absl::StrJoin(peers, ", ") + " and more";
    }
    peers.push_back(
        absl::StrCat(is_send ? "to" : "from", " rank ", event.peer));
  }
  return absl::StrJoin(peers, ", ");
}

// Returns text such as "level 2, solver cg".
std::string DescribeArguments(const Slice& slice,
                              const reader::NameTable& names) {
  constexpr size_t kMaxValueWidth = 80;
  std::vector<std::string> parts;
  ForEachNamedArg(
      slice, names, [&]<typename T>(const std::string& key, const T& value) {
        std::string text;
        if constexpr (std::is_same_v<T, std::vector<int64_t>>) {
          text = absl::StrJoin(value, " ");
        } else {
          text = absl::StrCat(value);
        }
        parts.push_back(
            absl::StrCat(PageText(key), " ",
                         TruncateMiddle(Printable(text), kMaxValueWidth)));
      });
  return absl::StrJoin(parts, ", ");
}

bool IsCommunicationCall(format::NameId name, const reader::NameTable& names) {
  const std::string domain = names.DomainOf(name);
  return domain == format::kMpiDomain || domain == format::kNcclDomain;
}

}  // namespace

void Timeline::Add(const analysis::SlicedProcess& process, const Slice& slice,
                   analysis::CommEvents comm_events) {
  auto& rows = processes_[process.index].rows;
  const std::pair key(slice.track,
                      slice.is_instant() ? format::kNoId : slice.depth);
  auto row = rows.find(key);
  if (row == rows.end()) {
    if (row_count_ == kMaxRows) {
      ++omitted_slices_;
      return;
    }
    ++row_count_;
    row = rows.try_emplace(key).first;
  }
  ++slice_count_;
  if (slice.communicates) communication_kernels_.insert(slice.name);
  Item item = {slice.start_ns - first_ns_,
               slice.end_ns() - first_ns_,
               1,
               slice.duration_ns,
               slice.duration_ns,
               slice.name,
               slice.kind,
               slice.open,
               slice.launches || slice.is_gpu_work() ? slice.correlation : 0};
  if (const auto bytes = analysis::BytesOf(comm_events)) {
    item.bytes = static_cast<int64_t>(*bytes);
  }
  ForEachArg<ArgFormat::kPage>(slice, [&]<typename T>(auto label, T value) {
    const char* comma = item.detail.empty() ? "" : ", ";
    if constexpr (std::is_same_v<T, Dim3>) {
      absl::StrAppend(&item.detail, comma, label, " ",
                      absl::StrJoin(value, "x"));
    } else if (label == "bytes") {
      item.bytes = static_cast<int64_t>(value);  // The script adds the unit.
    } else {
      absl::StrAppend(&item.detail, comma, label, " ", value);
    }
  });
  if (!slice.arguments.empty()) {
    item.detail = DescribeArguments(slice, process.names);
    item.requests = absl::StrJoin(RequestsOf(slice, process.names), " ");
  }
  if (item.detail.empty()) item.detail = DescribePeers(comm_events);
  Append(std::move(item), row->second);
  // Reduce to well below the limit, so that the next slices do not cause
  // another reduction.
  if (item_count_ > kMaxItems) ReduceTo(kMaxItems * 3 / 4);
}

void Timeline::Append(Item item, Row& row) {
  // While bucket_ns_ is zero, longest_ns >= bucket_ns_ always holds, so nothing
  // is merged and the division by zero is not reached.
  if (row.empty() || item.longest_ns >= bucket_ns_ ||
      row.back().longest_ns >= bucket_ns_ ||
      item.start_ns / bucket_ns_ != row.back().start_ns / bucket_ns_) {
    row.push_back(std::move(item));
    ++item_count_;
    return;
  }
  Item& merged = row.back();
  // The merged item takes its name and details from the longest slice.
  if (item.longest_ns > merged.longest_ns) std::swap(item, merged);
  merged.start_ns = std::min(merged.start_ns, item.start_ns);
  merged.end_ns = std::max(merged.end_ns, item.end_ns);
  merged.count += item.count;
  merged.busy_ns += item.busy_ns;
}

void Timeline::ReduceTo(size_t max_items) {
  while (item_count_ > max_items && bucket_ns_ < kMaxBucketNs) {
    // Starting at 125 ns, the doubling reaches round lengths such as 1 us.
    bucket_ns_ = std::max<int64_t>(2 * bucket_ns_, 125);
    item_count_ = 0;
    for (auto& [index, process] : processes_) {
      for (auto& [key, row] : process.rows) {
        Row old_items = std::exchange(row, {});
        const auto by_start = [](const Item& a, const Item& b) {
          return a.start_ns < b.start_ns;
        };
        if (!absl::c_is_sorted(old_items, by_start)) {
          absl::c_stable_sort(old_items, by_start);
        }
        for (Item& item : old_items) Append(std::move(item), row);
      }
    }
  }
}

void Timeline::EndProcess(const analysis::SlicedProcess& process) {
  const auto found = processes_.find(process.index);
  if (found == processes_.end()) return;
  found->second.title = process.Title();
  for (const auto& [key, row] : found->second.rows) {
    found->second.track_titles.try_emplace(key.first,
                                           process.TitleOf(key.first));
    for (const Item& item : row) {
      const auto [entry, added] = names_.try_emplace(item.name);
      if (!added) continue;
      const std::string& name = process.names[item.name];
      const std::string short_name = item.kind == Slice::kKernel
                                         ? ShortenSignature(Printable(name), 70)
                                         : "";
      const bool communicates = communication_kernels_.contains(item.name) ||
                                IsCommunicationCall(item.name, process.names);
      entry->second = {PageText(name), short_name,
                       communicates ? "communication" : ""};
    }
  }
}

// A row is stored as one array per field, with start times and correlation ids
// delta-encoded, because that compresses best.
json::Encoded Timeline::EncodeRow(
    const Row& row, absl::flat_hash_map<format::NameId, size_t>& name_indexes,
    std::vector<Name>& names) const {
  json::Object columns;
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
        name_indexes.try_emplace(item.name, names.size());
    if (added) names.push_back(names_.at(item.name));
    return index->second;
  });
  // The lowest bit is set if the slice never ended.
  add_column("kind", [](const Item& item) {
    return 2 * item.kind + (item.open && item.count == 1 ? 1 : 0);
  });
  // Ids are reduced to 52 bits, so that JavaScript's numbers hold them exactly.
  int64_t previous_id = 0;
  add_column("correlation", [&](const Item& item) {
    const int64_t id = item.count == 1 ? item.correlation % (1LL << 52) : 0;
    return id - std::exchange(previous_id, id);
  });
  add_column("bytes", [](const Item& item) {
    return item.count == 1 ? item.bytes : kNoBytes;
  });
  add_column("detail", [](const Item& item) {
    return item.count == 1 ? item.detail : "";
  });
  if (absl::c_any_of(row,
                     [](const Item& item) { return !item.requests.empty(); })) {
    add_column("requests", [](const Item& item) {
      return item.count == 1 ? item.requests : "";
    });
  }
  return columns.Finish();
}

json::Encoded Timeline::Encode() const {
  absl::flat_hash_map<format::NameId, size_t> name_indexes;
  std::vector<Name> names;
  std::vector<json::Encoded> processes;
  json::Object object;
  for (const auto& [index, process] : processes_) {
    std::vector<json::Encoded> tracks;
    for (const auto& [track, title] : process.track_titles) {
      std::vector<json::Encoded> rows;
      for (auto row = process.rows.lower_bound({track, 0});
           row != process.rows.end() && row->first.first == track; ++row) {
        rows.push_back(EncodeRow(row->second, name_indexes, names));
      }
      object.Add("title", PageText(title)).Add("isGpu", !track.is_thread());
      tracks.push_back(object.Add("rows", rows).Finish());
    }
    object.Add("title", PageText(process.title)).Add("tracks", tracks);
    processes.push_back(object.Finish());
  }
  return object.Add("processes", processes)
      .Add("names", names)
      .Add("kinds", Slice::kKindNames)
      .Add("events", slice_count_)
      .Add("items", item_count_)
      .Add("bucketNs", bucket_ns_)
      .Add("omittedEvents", omitted_slices_)
      .Finish();
}

}  // namespace gpuprof::output
