#include "output/html/timeline.h"

#include <algorithm>
#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "output/html/page.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::Slice;

constexpr int64_t kCoarsestNs = int64_t{1} << 61;

std::string DetailOf(const Slice& slice, analysis::Exchanges exchanges) {
  if (const auto* launch = std::get_if<Slice::Launch>(&slice.detail);
      launch != nullptr && launch->grid[0] != 0) {
    return absl::StrCat("grid ", absl::StrJoin(launch->grid, "x"), ", block ",
                        absl::StrJoin(launch->block, "x"), ", ",
                        launch->registers_per_thread, " registers");
  }
  if (slice.is_gpu_work()) return "";
  if (const auto* integer = std::get_if<int64_t>(&slice.detail)) {
    return absl::StrCat("value ", *integer);
  }
  if (const auto* real = std::get_if<double>(&slice.detail)) {
    return absl::StrCat("value ", *real);
  }
  std::vector<std::string> peers;
  constexpr size_t kMaxPeers = 6;
  for (const format::CommEvent& exchange : exchanges) {
    const bool sends = exchange.kind == format::CommEvent::Kind::kSend;
    if (exchange.nccl || exchange.peer == format::kNoId ||
        (!sends && exchange.kind != format::CommEvent::Kind::kReceived)) {
      continue;
    }
    if (peers.size() == kMaxPeers) {
      return absl::StrJoin(peers, ", ") + " and more";
    }
    peers.push_back(
        absl::StrCat(sends ? "to" : "from", " rank ", exchange.peer));
  }
  return absl::StrJoin(peers, ", ");
}

bool IsCommunicationCall(format::NameId name, const reader::NameTable& names) {
  const std::string domain = names.DomainOf(name);
  return domain == format::kMpiDomain || domain == format::kNcclDomain;
}

}  // namespace

void Timeline::Add(const analysis::SlicedProcess& process, const Slice& slice,
                   analysis::Exchanges exchanges) {
  auto& rows = processes_[process.index].rows;
  const std::pair key(slice.lane,
                      slice.is_instant() ? format::kNoId : slice.depth);
  auto row = rows.find(key);
  if (row == rows.end()) {
    if (rows_ == kMaxRows) {
      ++left_out_;
      return;
    }
    ++rows_;
    row = rows.try_emplace(key).first;
  }
  ++slices_;
  if (slice.communicates) communication_kernels_.insert(slice.name);
  const auto* copy = std::get_if<Slice::Copy>(&slice.detail);
  const std::optional<uint64_t> bytes =
      copy != nullptr ? copy->bytes : analysis::BytesOf(exchanges);
  Append(
      {slice.start_ns - first_ns_, slice.end_ns() - first_ns_, 1,
       slice.duration_ns, slice.duration_ns, slice.name, slice.kind, slice.open,
       slice.launches || slice.is_gpu_work() ? slice.correlation : 0,
       bytes ? static_cast<int64_t>(*bytes) : kNoBytes,
       DetailOf(slice, exchanges)},
      row->second);
  if (items_ > kMaxItems) ReduceTo(kMaxItems * 3 / 4);
}

void Timeline::Append(Item item, std::vector<Item>& row) {
  if (row.empty() || item.longest_ns >= grain_ns_ ||
      row.back().longest_ns >= grain_ns_ ||
      item.start_ns / grain_ns_ != row.back().start_ns / grain_ns_) {
    row.push_back(std::move(item));
    ++items_;
    return;
  }
  Item& block = row.back();
  if (item.longest_ns > block.longest_ns) std::swap(item, block);
  block.start_ns = std::min(block.start_ns, item.start_ns);
  block.end_ns = std::max(block.end_ns, item.end_ns);
  block.count += item.count;
  block.busy_ns += item.busy_ns;
}

void Timeline::ReduceTo(size_t most_items) {
  while (items_ > most_items && grain_ns_ < kCoarsestNs) {
    grain_ns_ = std::max<int64_t>(2 * grain_ns_, 125);
    items_ = 0;
    for (auto& [index, process] : processes_) {
      for (auto& [key, row] : process.rows) {
        std::vector<Item> finer = std::exchange(row, {});
        const auto earlier = [](const Item& a, const Item& b) {
          return a.start_ns < b.start_ns;
        };
        if (!absl::c_is_sorted(finer, earlier)) {
          absl::c_stable_sort(finer, earlier);
        }
        for (Item& item : finer) Append(std::move(item), row);
      }
    }
  }
}

void Timeline::EndProcess(const analysis::SlicedProcess& process) {
  const auto own = processes_.find(process.index);
  if (own == processes_.end()) return;
  own->second.title = process.Title();
  for (const auto& [key, row] : own->second.rows) {
    own->second.titles.try_emplace(key.first, process.TitleOf(key.first));
    for (const Item& item : row) {
      const auto [entry, added] = names_.try_emplace(item.name);
      if (!added) continue;
      const std::string& name = process.names[item.name];
      const std::string brief =
          item.kind == Slice::kKernel ? FitSignature(Printable(name), 70) : "";
      const bool communicates = communication_kernels_.contains(item.name) ||
                                IsCommunicationCall(item.name, process.names);
      entry->second =
          absl::StrCat("[", PageText(name), ",", json::Text(brief), ",",
                       json::Text(communicates ? "communication" : ""), "]");
    }
  }
}

// In columns, and as differences, which pack best.
std::string Timeline::JsonOf(
    const std::vector<Item>& row,
    absl::flat_hash_map<format::NameId, size_t>& numbers,
    std::vector<std::string>& names) const {
  const auto column = [&row](auto value_of) {
    return json::Array(
        row, [&](const Item& item) { return absl::StrCat(value_of(item)); });
  };
  int64_t start_ns = 0;
  int64_t link = 0;
  return json::Object()
      .Add("start", column([&](const Item& item) {
             return item.start_ns - std::exchange(start_ns, item.start_ns);
           }))
      .Add("duration",
           column([](const Item& item) { return item.end_ns - item.start_ns; }))
      .Add("count", column([](const Item& item) { return item.count; }))
      .Add("busy", column([](const Item& item) {
             // In hundredths, and above zero.
             return item.count == 1
                        ? 0
                        : std::max<int64_t>(
                              1, std::llround(
                                     100.0 * static_cast<double>(item.busy_ns) /
                                     static_cast<double>(std::max<int64_t>(
                                         item.end_ns - item.start_ns, 1))));
           }))
      .Add("name", column([&](const Item& item) {
             const auto [number, added] =
                 numbers.try_emplace(item.name, names.size());
             if (added) names.push_back(names_.at(item.name));
             return number->second;
           }))
      .Add("kind", column([](const Item& item) {
             return 2 * item.kind + (item.open && item.count == 1 ? 1 : 0);
           }))
      .Add("link", column([&](const Item& item) {
             const int64_t own =
                 item.count == 1 ? item.link % (int64_t{1} << 52) : 0;
             return own - std::exchange(link, own);
           }))
      .Add("bytes", column([](const Item& item) {
             return item.count == 1 ? item.bytes : kNoBytes;
           }))
      .Add("detail", column([](const Item& item) {
             return json::Text(item.count == 1 ? item.detail : "");
           }))
      .str();
}

std::string Timeline::Json() const {
  absl::flat_hash_map<format::NameId, size_t> numbers;
  std::vector<std::string> names;
  std::vector<std::string> processes;
  for (const auto& [index, process] : processes_) {
    std::vector<std::string> lanes;
    for (const auto& [lane, title] : process.titles) {
      std::vector<std::string> rows;
      for (auto row = process.rows.lower_bound({lane, 0});
           row != process.rows.end() && row->first.first == lane; ++row) {
        rows.push_back(JsonOf(row->second, numbers, names));
      }
      lanes.push_back(json::Object()
                          .Add("title", PageText(title))
                          .Add("gpu", json::Of(!lane.of_thread()))
                          .Add("rows", json::Array(rows))
                          .str());
    }
    processes.push_back(json::Object()
                            .Add("title", PageText(process.title))
                            .Add("lanes", json::Array(lanes))
                            .str());
  }
  return json::Object()
      .Add("processes", json::Array(processes))
      .Add("names", json::Array(names))
      .Add("kinds", json::Array(Slice::kKindNames, json::Text))
      .Add("events", slices_)
      .Add("items", items_)
      .Add("grain", grain_ns_)
      .Add("leftOut", left_out_)
      .str();
}

}  // namespace gpuprof::output
