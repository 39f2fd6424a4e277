// Checks each request's host and token, and then answers it from the last
// reading of the job. No request names a file.
#include "tools/view/viewer.h"

#include <algorithm>
#include <filesystem>
#include <random>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "analysis/framework/stats.h"
#include "analysis/util/spill_file.h"
#include "output/html/page.h"

namespace gpuprof::view {
namespace {

namespace fs = std::filesystem;
namespace json = output::json;

constexpr size_t kMaxRowsPerRequest = 100;
constexpr size_t kMaxTableRows = 200;
constexpr int64_t kMaxRequestedNs = int64_t{1} << 60;

std::string NewToken() {
  std::random_device source;
  std::string token;
  for (int i = 0; i < 4; ++i) {
    absl::StrAppend(&token, absl::Hex(source(), absl::kZeroPad8));
  }
  return token;
}

// Takes the same time wherever the two differ.
bool IsSameSecret(absl::string_view given, absl::string_view secret) {
  if (given.size() != secret.size()) return false;
  int difference = 0;
  for (size_t i = 0; i < secret.size(); ++i) difference |= given[i] ^ secret[i];
  return difference == 0;
}

// A page from another site can point its own host name at 127.0.0.1. Any port
// is allowed, because `ssh -L` may forward a different one.
bool IsLoopbackHost(absl::string_view host) {
  const size_t colon = host.rfind(':');
  if (uint32_t port = 0; colon != absl::string_view::npos &&
                         absl::SimpleAtoi(host.substr(colon + 1), &port)) {
    host = host.substr(0, colon);
  }
  return host == "localhost" || host == "127.0.0.1" || host == "[::1]";
}

// Returns a hash of the names and sizes of the .gpuprof files that `paths` may
// lead to. Other formats are written once, and do not grow.
size_t HashOfFiles(const std::vector<std::string>& paths) {
  size_t hash = 0;
  std::error_code error;
  for (const fs::path path : paths) {
    const bool is_folder = fs::is_directory(path, error);
    const std::string prefix = is_folder ? "" : path.stem().string();
    fs::recursive_directory_iterator entry(
        is_folder ? path : fs::absolute(path, error).parent_path(), error);
    for (; entry != fs::recursive_directory_iterator();
         entry.increment(error)) {
      if (!is_folder) entry.disable_recursion_pending();
      const std::string name = entry->path().filename();
      if (absl::StartsWith(name, prefix) &&
          absl::StrContains(name, ".gpuprof")) {
        hash += absl::HashOf(name, entry->file_size(error));
      }
    }
  }
  return hash;
}

absl::StatusOr<int64_t> TimeIn(const Request& request, const char* parameter) {
  int64_t ns = 0;
  if (absl::SimpleAtoi(request.parameter(parameter), &ns) &&
      ns >= -kMaxRequestedNs && ns <= kMaxRequestedNs) {
    return ns;
  }
  return absl::InvalidArgumentError(
      absl::StrCat(parameter, " must be a whole number of nanoseconds"));
}

Response JsonResponse(const absl::StatusOr<std::string>& body) {
  if (body.ok()) return {200, "application/json", *body};
  return {absl::IsInvalidArgument(body.status()) ? 400 : 500, "text/plain",
          std::string(body.status().message())};
}

}  // namespace

Viewer::Viewer(reader::JobRequest job, analysis::Filter filter,
               std::string step_scope)
    : job_(std::move(job)),
      filter_(std::move(filter)),
      step_scope_(std::move(step_scope)),
      token_(NewToken()) {}

absl::Status Viewer::Read() {
  const absl::Time start = absl::Now();
  const size_t files_hash = HashOfFiles(job_.paths);
  const uint64_t spilled = analysis::SpilledBytes();
  absl::StatusOr<output::JobPage> page =
      output::BuildJobPage(job_, filter_, step_scope_, version_ + 1);
  // The progress line is shown only for the first reading.
  job_.on_progress = nullptr;
  // A page that follows the job keeps the server busy for at most a quarter of
  // the time.
  next_read_ = absl::Now() + 3 * (absl::Now() - start);
  if (!page.ok()) return page.status();
  page_ = *std::move(page);
  ++version_;
  files_hash_ = files_hash;
  analysis::DiscardSpilledBefore(spilled);
  return absl::OkStatus();
}

absl::StatusOr<std::string> Viewer::Follow() {
  if (absl::Now() >= next_read_ && HashOfFiles(job_.paths) != files_hash_) {
    if (absl::Status status = Read(); !status.ok()) return status;
  }
  return json::Object().Add("version", version_).Finish().text;
}

absl::StatusOr<std::string> Viewer::Rows(const Request& request) const {
  const absl::StatusOr<int64_t> times[] = {TimeIn(request, "from"),
                                           TimeIn(request, "to"),
                                           TimeIn(request, "bucket")};
  for (const absl::StatusOr<int64_t>& time : times) {
    if (!time.ok()) return time.status();
  }
  std::vector<size_t> rows;
  for (const absl::string_view text :
       absl::StrSplit(request.parameter("rows"), ',')) {
    if (!absl::SimpleAtoi(text, &rows.emplace_back()) ||
        rows.size() > kMaxRowsPerRequest) {
      return absl::InvalidArgumentError("rows must list 1 to 100 numbers");
    }
  }
  const absl::StatusOr<json::Encoded> encoded = page_.timeline->EncodeRange(
      rows, {*times[0], *times[1], std::max<int64_t>(*times[2], 0)});
  if (!encoded.ok()) return encoded.status();
  return encoded->text;
}

absl::StatusOr<std::string> Viewer::Tables(const Request& request) const {
  const absl::StatusOr<int64_t> from_ns = TimeIn(request, "from");
  if (!from_ns.ok()) return from_ns.status();
  const absl::StatusOr<int64_t> to_ns = TimeIn(request, "to");
  if (!to_ns.ok()) return to_ns.status();
  const analysis::JobAxis& axis = page_.axis;
  const absl::StatusOr<analysis::Stats> stats = analysis::ComputeStats(
      {job_,
       axis.Narrow(axis.first_ns + *from_ns, axis.first_ns + *to_ns),
       {"scopes", "kernels", "copies", "api"}});
  if (!stats.ok()) return stats.status();
  std::vector<json::Encoded> tables;
  for (const analysis::Table& table : stats->tables) {
    if (table.rows.empty()) continue;
    tables.push_back(output::PageTable(table, kMaxTableRows));
  }
  return json::Object().Add("tables", tables).Finish().text;
}

Response Viewer::Answer(const Request& request) {
  if (!IsLoopbackHost(request.host)) {
    return {403, "text/plain", "The host must be localhost or 127.0.0.1."};
  }
  if (!IsSameSecret(request.parameter("token"), token_)) {
    return {403, "text/plain",
            "Open the address that gpuprof view printed, with its token."};
  }
  if (request.method != "GET") return {405, "text/plain", "Use GET."};
  const std::scoped_lock lock(mutex_);
  if (request.path == "/") return {200, "text/html", page_.html};
  if (request.path == "/follow") return JsonResponse(Follow());
  if (request.path != "/rows" && request.path != "/tables") {
    return {404, "text/plain", "There is no such address."};
  }
  if (request.parameter("version") != absl::StrCat(version_)) {
    return {409, "text/plain",
            "The trace has been read again. Reload the page."};
  }
  return JsonResponse(request.path == "/rows" ? Rows(request)
                                              : Tables(request));
}

}  // namespace gpuprof::view
