// Describes a slice for the tooltip and the arrows of the page's timeline.
#include "output/html/timeline_item.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "output/export/slice_args.h"
#include "output/html/page.h"
#include "output/text/escape.h"

namespace gpuprof::output {
namespace {

using analysis::Slice;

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

std::string DescribeMessages(analysis::CommEvents comm_events, uint32_t rank) {
  using Kind = format::CommEvent::Kind;
  std::string messages;
  for (const Kind kind : {Kind::kSend, Kind::kReceived}) {
    ForEachMessageId(comm_events, kind, rank, [&](uint64_t id) {
      absl::StrAppend(&messages, messages.empty() ? "" : " ",
                      kind == Kind::kSend ? "s" : "r", absl::Hex(id));
    });
  }
  return messages;
}

}  // namespace

void TimelineItem::AddDetails(const analysis::SlicedProcess& process,
                              const Slice& slice,
                              analysis::CommEvents comm_events,
                              const std::string& site) {
  if (comm_events.empty() && slice.arguments.empty() && site.empty() &&
      std::holds_alternative<std::monostate>(slice.detail)) {
    return;
  }
  if (const auto moved = analysis::BytesOf(comm_events)) {
    bytes = static_cast<int64_t>(*moved);
  }
  Texts added;
  ForEachArg<ArgFormat::kPage>(slice, [&]<typename T>(auto label, T value) {
    const char* comma = added.detail.empty() ? "" : ", ";
    if constexpr (std::is_same_v<T, Dim3>) {
      absl::StrAppend(&added.detail, comma, label, " ", value[0], "x", value[1],
                      "x", value[2]);
    } else if (label == "bytes") {
      bytes = static_cast<int64_t>(value);  // The script adds the unit.
    } else {
      absl::StrAppend(&added.detail, comma, label, " ", value);
    }
  });
  if (!slice.arguments.empty()) {
    added.detail = DescribeArguments(slice, process.names);
    added.requests = absl::StrJoin(RequestsOf(slice, process.names), " ");
  }
  if (added.detail.empty()) added.detail = DescribePeers(comm_events);
  if (!site.empty()) {
    absl::StrAppend(&added.detail, added.detail.empty() ? "" : "\n", "in ",
                    site);
  }
  added.messages =
      DescribeMessages(comm_events, process.process.rank.value_or(0));
  texts = std::make_shared<const Texts>(std::move(added));
}

}  // namespace gpuprof::output
