// Lists the arguments of a slice (one event of the timeline), and the key that
// each output format gives them. The arguments are a numeric value, the bytes
// of a copy, or the launch configuration of a kernel. To export a new argument,
// add one row to ForEachArg. SQLite also needs a column for it.
#ifndef GPUPROF_LIB_OUTPUT_EXPORT_SLICE_ARGS_H_
#define GPUPROF_LIB_OUTPUT_EXPORT_SLICE_ARGS_H_

#include <algorithm>
#include <string>
#include <vector>

#include "absl/algorithm/container.h"
#include "analysis/timeline/slice.h"
#include "common/format/stable_hash.h"
#include "output/text/json.h"

namespace gpuprof::output {

// The columns of the table in ForEachArg. kFlat is JSON Lines and SQLite, and
// kPage is the timeline of the HTML report.
enum class ArgFormat { kPerfetto, kChrome, kFlat, kPage };

using Dim3 = std::array<uint32_t, 3>;

// Calls visit(key, value) for each argument that `slice` has and that `kFormat`
// shows. The key is a string_view. The value is an integer, a double or a Dim3.
template <ArgFormat kFormat>
void ForEachArg(const analysis::Slice& slice, auto visit) {
  using analysis::Slice;
  // Each row has the keys for Perfetto, Chrome, the flat formats and the page.
  // A format whose key is empty omits the argument.
  const auto row = [&](std::array<absl::string_view, 4> keys, auto value) {
    const absl::string_view key = keys[static_cast<size_t>(kFormat)];
    if (!key.empty()) visit(key, value);
  };
  if (const auto* integer = std::get_if<int64_t>(&slice.detail)) {
    if (slice.kind == Slice::kGraph) {
      return row({"value", "graph id", "value", ""}, *integer);
    }
    row({"value", "value", "value", "value"}, *integer);
  } else if (const auto* real = std::get_if<double>(&slice.detail)) {
    row({"value", "value", "value", "value"}, *real);
  } else if (const auto* copy = std::get_if<Slice::Copy>(&slice.detail)) {
    if (copy->bytes) row({"bytes", "bytes", "bytes", "bytes"}, *copy->bytes);
  } else if (const auto* launch = std::get_if<Slice::Launch>(&slice.detail)) {
    // A grid or block size of zero means unknown. Chrome's format can be
    // imported again, so it keeps the configuration even if only the block size
    // is known.
    const bool keep = kFormat == ArgFormat::kChrome && launch->block[0] != 0;
    if (launch->grid[0] == 0 && !keep) return;
    row({"grid", "grid", "grid", "grid"}, launch->grid);
    row({"block", "block", "block", "block"}, launch->block);
    row({"registers per thread", "registers per thread", "registers",
         "registers"},
        launch->registers_per_thread);
    row({"shared bytes", "shared memory", "bytes", ""}, launch->shared_bytes);
  }
}

// Calls visit(key, value) for each named argument that the program gave the
// slice. The value is an int64_t, a double, a std::string or a vector of
// int64_t.
void ForEachNamedArg(const analysis::Slice& slice,
                     const reader::NameTable& names, auto visit) {
  for (const format::Argument& argument : slice.arguments) {
    format::VisitValue(argument.value, [&](const auto& value) {
      visit(names[argument.key], value);
    });
  }
}

// Returns the named arguments as a JSON object.
inline json::Encoded NamedArgsAsJson(const analysis::Slice& slice,
                                     const reader::NameTable& names) {
  json::Object object;
  ForEachNamedArg(slice, names, [&](const std::string& key, const auto& value) {
    object.Add(key, value);
  });
  return object.Finish();
}

// Returns the ids of the requests to which the slice belongs.
inline std::vector<int64_t> RequestsOf(const analysis::Slice& slice,
                                       const reader::NameTable& names) {
  std::vector<int64_t> requests;
  for (const auto& [key, value] : slice.arguments) {
    absl::c_copy(format::RequestsOf(names[key], value),
                 std::back_inserter(requests));
  }
  absl::c_sort(requests);
  requests.erase(std::ranges::unique(requests).begin(), requests.end());
  return requests;
}

// Calls visit(id) for each MPI message that the call of `rank` sends, if `kind`
// is kSend, or receives, if it is kReceived. The id is a hash of (communicator,
// sequence number, tag, sender, receiver), so both ranks compute the same id.
void ForEachMessageId(analysis::CommEvents comm_events,
                      format::CommEvent::Kind kind, uint32_t rank, auto visit) {
  for (const format::CommEvent& message : comm_events) {
    if (message.kind != kind || message.nccl || message.sequence == 0) continue;
    const bool is_send = kind == format::CommEvent::Kind::kSend;
    const uint64_t parts[] = {message.sequence, message.tag,
                              is_send ? rank : message.peer,
                              is_send ? message.peer : rank};
    visit(absl::c_accumulate(parts, message.communicator, format::MixIds));
  }
}

}  // namespace gpuprof::output

#endif  // GPUPROF_LIB_OUTPUT_EXPORT_SLICE_ARGS_H_
