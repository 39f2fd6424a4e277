// Joins the scopes, ranges and marks that carry one request's id, on any
// thread, and divides the request's latency into parts. docs/reports.md defines
// them.
#ifndef GPUPROF_LIB_ANALYSIS_TRACKERS_REQUESTS_H_
#define GPUPROF_LIB_ANALYSIS_TRACKERS_REQUESTS_H_

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "analysis/trackers/annotated_scopes.h"
#include "analysis/util/duration_histogram.h"
#include "analysis/util/external_sorter.h"

namespace gpuprof::analysis {

class Requests final : public JobTracker {
 public:
  enum Activity : uint8_t { kQueued, kWaiting, kOwn, kBatch, kActivities };
  // What a request did, and in which scope or range. For kQueued, the name is
  // that of the next scope, range or mark, or kNoId at the request's end.
  using Part = std::pair<Activity, format::NameId>;

  // The sums over some requests.
  struct Sums {
    void Serialize(auto& archive) { archive(count, parts, gpu_ns); }
    Sums& operator+=(const Sums& other);
    // The time in no scope or batch, in the request's own scopes, and in
    // batches.
    [[nodiscard]] std::array<WideInt, 3> ByActivity() const;

    uint64_t count = 0;
    std::map<Part, WideInt> parts;
    double gpu_ns = 0;
  };
  // The requests whose first scope, range or mark has one name.
  struct Type {
    void Serialize(auto& archive) { archive(latencies, by_latency, open); }
    Type& operator+=(const Type& other);

    DurationHistogram latencies;
    std::map<size_t, Sums> by_latency;  // By DurationBuckets::BucketOf().
    uint64_t open = 0;  // Requests with a scope or range that did not end.
  };
  struct Request {
    void Serialize(auto& archive) {
      archive(latency_ns, rank, pid, id, start_ns, name, sums);
    }

    int64_t latency_ns = 0;
    std::optional<uint32_t> rank;
    uint32_t pid = 0;
    int64_t id = 0;
    int64_t start_ns = 0;  // Since the process started recording.
    format::NameId name = 0;
    Sums sums;
  };
  static constexpr size_t kMaxSlowest = 100;

  explicit Requests(ProcessContext& context);

  // These are valid after EndProcess.
  [[nodiscard]] const std::map<format::NameId, Type>& types() const {
    return types_;
  }
  // The slowest first.
  [[nodiscard]] const std::vector<Request>& slowest() const { return slowest_; }
  [[nodiscard]] bool gpu_recorded() const { return gpu_recorded_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const {
    return warnings_;
  }

  void EndProcess(const reader::ProcessSummary& summary) override;
  void Merge(Requests& later);
  void Serialize(reader::Archive& archive) override {
    archive(types_, slowest_, gpu_recorded_, warnings_);
  }

 private:
  // One request's part in a scope, range or mark.
  struct Piece {
    // Of two pieces that begin together, the longer encloses the other.
    bool operator<(const Piece& other) const {
      return std::tie(request, begin_ns, other.end_ns, activity) <
             std::tie(other.request, other.begin_ns, end_ns, other.activity);
    }

    int64_t request;
    int64_t begin_ns;
    int64_t end_ns;
    double gpu_ns;
    format::NameId name;
    Activity activity;
    bool has_ended;
  };
  class Builder;

  void Add(const Builder& request);
  void KeepSlowest();

  const ProcessContext& context_;
  ExternalSorter<Piece> pieces_;
  std::map<format::NameId, Type> types_;
  std::vector<Request> slowest_;
  bool gpu_recorded_ = false;
  std::vector<std::string> warnings_;
};

}  // namespace gpuprof::analysis

#endif  // GPUPROF_LIB_ANALYSIS_TRACKERS_REQUESTS_H_
