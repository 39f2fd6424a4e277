// Finds a run's traces by the run id in their headers, and reads the call tree
// from the last chunk of each.
#include "record/recorder/other_ranks.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "common/clock/ticks.h"
#include "common/format/chunk.h"
#include "common/format/file_names.h"

namespace gpuprof::recorder {
namespace {

constexpr int64_t kWaitNs = 5'000'000'000;
constexpr int64_t kPollNs = 20'000'000;

// Returns up to the last `bytes` of the file.
std::string ReadTail(const std::string& path, off_t bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return "";
  const absl::Cleanup close_file = [file] { close(file); };
  const off_t size = std::max<off_t>(lseek(file, 0, SEEK_END), 0);
  std::string tail(std::min(size, bytes), '\0');
  tail.resize(std::max<ssize_t>(
      pread(file, tail.data(), tail.size(), size - std::ssize(tail)), 0));
  return tail;
}

std::optional<CallTree> ReadCallTree(const std::string& path) {
  // Nearly always, the last chunk is small.
  for (const off_t bytes : {off_t{64} << 10, off_t{16} << 20}) {
    const std::string tail = ReadTail(path, bytes);
    format::Header header;
    absl::string_view last;
    format::ForEachChunkIn(
        tail, [&](const format::Header& its_header, absl::string_view frames) {
          header = its_header;
          last = frames.substr(header.header_bytes);
        });
    if (last.empty()) continue;
    format::FrameUnpacker unpacker;
    const absl::StatusOr<absl::string_view> chunk =
        unpacker.Unpack(header, last);
    return chunk.ok() ? CallTree::Decode(format::CallTreeIn(*chunk))
                      : std::nullopt;
  }
  return std::nullopt;
}

// Returns the files of each of the run's traces, by trace id. A rotated trace
// has several.
std::multimap<uint64_t, std::string> FindTraces(
    const std::filesystem::path& folder, uint64_t run) {
  std::multimap<uint64_t, std::string> traces;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end;
       !error && entry != end; entry.increment(error)) {
    const std::string path = entry->path();
    if (absl::EndsWith(path, format::kFileEnding) &&
        format::RunIdOfFile(path) == run) {
      traces.emplace(format::TraceIdOfFile(path), path);
    }
  }
  return traces;
}

}  // namespace

std::vector<CallTree> ReadCallTreesOfOtherRanks(const std::string& own_trace,
                                                const format::Process& process,
                                                uint32_t windows) {
  if (own_trace.empty() || process.run == 0) return {};
  const std::filesystem::path folder =
      std::filesystem::absolute(own_trace).parent_path();
  std::map<uint32_t, CallTree> by_rank;
  std::set<uint32_t> finished_ranks = {0};
  std::set<uint64_t> finished = {format::TraceIdOfFile(own_trace)};
  for (const int64_t deadline_ns = common::NowNs() + kWaitNs;;
       common::SleepNs(kPollNs)) {
    const std::multimap<uint64_t, std::string> traces =
        FindTraces(folder, process.run);
    for (const auto& [id, path] : traces) {
      std::optional<CallTree> tree =
          finished.contains(id) ? std::nullopt : ReadCallTree(path);
      if (!tree) continue;
      if (tree->windows >= windows) finished.insert(id);
      // A wrapper script has the rank too, but no scopes.
      if (tree->windows >= windows && !tree->nodes.empty()) {
        finished_ranks.insert(tree->rank);
      }
      CallTree& kept = by_rank[tree->rank];
      if (tree->nodes.size() >= kept.nodes.size()) kept = *std::move(tree);
    }
    const bool all_finished = std::ranges::all_of(
        traces,
        [&](const auto& trace) { return finished.contains(trace.first); });
    if (all_finished ||
        finished_ranks.size() >= process.world_size.value_or(1) ||
        common::NowNs() >= deadline_ns) {
      break;
    }
  }
  std::vector<CallTree> trees;
  trees.reserve(by_rank.size());
  for (auto& [rank, tree] : by_rank) trees.push_back(std::move(tree));
  return trees;
}

}  // namespace gpuprof::recorder
