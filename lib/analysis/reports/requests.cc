// The reports `requests`, `requests-tail` and `requests-slowest`: the latencies
// of requests, what the slowest 1% spent more time on, and the slowest ones.
#include "analysis/trackers/requests.h"

#include <algorithm>

#include "analysis/reports/all.h"

namespace gpuprof::analysis {
namespace {

Cell MeanOf(WideInt ns, uint64_t count) {
  return count == 0 ? Cell() : Number((ns + count / 2) / count);
}

class RequestReport : public JobReport {
 public:
  explicit RequestReport(ProcessContext& context)
      : JobReport(context), requests_(context.Use<Requests>()) {}

 protected:
  [[nodiscard]] const Requests& requests() const { return requests_; }

  static std::vector<Column> PartColumns() {
    return {{"waiting_ns", Unit::kNs, "Waiting"},
            {"own_ns", Unit::kNs, "Own"},
            {"batch_ns", Unit::kNs, "In batches", true},
            {"gpu_ns", Unit::kNs, "GPU share"}};
  }
  // Returns the means per request.
  [[nodiscard]] Row PartCells(const Requests::Sums& sums) const {
    Row cells;
    for (const WideInt ns : sums.ByActivity()) {
      cells.push_back(MeanOf(ns, sums.count));
    }
    cells.push_back(requests_.gpu_recorded() && sums.count != 0
                        ? Rounded(sums.gpu_ns / static_cast<double>(sums.count))
                        : Cell());
    return cells;
  }

 private:
  const Requests& requests_;
};

class RequestLatencies final : public RequestReport {
 public:
  using RequestReport::RequestReport;

  Table Finish() override {
    Table table = {
        .title = "Requests",
        .columns = Join<Column>({{{"domain", Unit::kText},
                                  {"name", Unit::kName, "Name"},
                                  {"count", Unit::kCount, "Count"},
                                  {"open", Unit::kCount, "Open", true},
                                  {"median_ns", Unit::kNs, "Median"},
                                  {"p90_ns", Unit::kNs, "90%"},
                                  {"p99_ns", Unit::kNs, "99%"},
                                  {"max_ns", Unit::kNs, "Max"},
                                  {"mean_ns", Unit::kNs, "Mean"}},
                                 PartColumns()}),
        .warnings = requests().warnings()};
    for (const auto& [name, type] : requests().types()) {
      const DurationHistogram& latencies = type.latencies;
      Requests::Sums all;
      for (const auto& [bucket, sums] : type.by_latency) all += sums;
      const Row percentiles =
          all.count == 0
              ? Row(4)
              : Row{Number(latencies.Median()),
                    Number(latencies.Percentile(90)),
                    Number(latencies.Percentile(99)), Number(latencies.max())};
      table.rows.push_back(Join<Cell>({{names().DomainOf(name), names()[name],
                                        Number(all.count), Number(type.open)},
                                       percentiles,
                                       {MeanOf(latencies.total(), all.count)},
                                       PartCells(all)}));
    }
    table.SortBy("count");
    return table;
  }
};

class RequestTail final : public RequestReport {
 public:
  using RequestReport::RequestReport;

  Table Finish() override {
    Table table = {.title = "The slowest 1% of requests, against the others",
                   .columns = {{"request", Unit::kText, "Request"},
                               {"slow_count", Unit::kCount},
                               {"other_count", Unit::kCount},
                               {"share", Unit::kShare, "Of extra"},
                               {"extra_ns", Unit::kNs, "Extra"},
                               {"slow_ns", Unit::kNs, "Slowest 1%"},
                               {"other_ns", Unit::kNs, "Others"},
                               {"activity", Unit::kText, "Activity"},
                               {"name", Unit::kName, "Name"}},
                   .warnings = requests().warnings()};
    for (const auto& [name, type] : requests().types()) {
      AddRows(names()[name], type, table);
    }
    table.SortBy("extra_ns");
    return table;
  }

 private:
  void AddRows(const std::string& request, const Requests::Type& type,
               Table& table) const {
    // Latencies in one bucket differ by less than 1.6%, and stay together.
    Requests::Sums slow;
    Requests::Sums others;
    for (auto bucket = type.by_latency.rbegin();
         bucket != type.by_latency.rend(); ++bucket) {
      (100 * slow.count < type.latencies.count() ? slow : others) +=
          bucket->second;
    }
    if (others.count == 0) return;
    const auto mean = [](WideInt ns, uint64_t count) {
      return static_cast<double>(ns) / static_cast<double>(count);
    };
    double all_extra_ns = 0;
    for (const auto& [part, ns] : others.parts) slow.parts.try_emplace(part);
    for (const auto& [part, ns] : slow.parts) {
      all_extra_ns += std::max(
          mean(ns, slow.count) - mean(others.parts[part], others.count), 0.0);
    }
    constexpr const char* kActivities[] = {"queued before", "waiting in",
                                           "running", "in batch"};
    for (const auto& [part, ns] : slow.parts) {
      const double extra_ns =
          mean(ns, slow.count) - mean(others.parts[part], others.count);
      table.rows.push_back(
          {request, Number(slow.count), Number(others.count),
           Ratio(std::max(extra_ns, 0.0), all_extra_ns), Rounded(extra_ns),
           MeanOf(ns, slow.count), MeanOf(others.parts[part], others.count),
           std::string(kActivities[part.first]),
           part.second == format::kNoId ? "(its end)" : names()[part.second]});
    }
  }
};

class SlowestRequests final : public RequestReport {
 public:
  using RequestReport::RequestReport;

  Table Finish() override {
    Table table = {
        .title = "The slowest requests",
        .columns = Join<Column>({{{"rank", Unit::kId, "Rank"},
                                  {"pid", Unit::kId},
                                  {"id", Unit::kId, "Id"},
                                  {"name", Unit::kName, "Name"},
                                  {"start_ns", Unit::kNs, "At"},
                                  {"latency_ns", Unit::kNs, "Latency"}},
                                 PartColumns()}),
        .warnings = requests().warnings()};
    for (const Requests::Request& request : requests().slowest()) {
      table.rows.push_back(
          Join<Cell>({{Number(request.rank), Number(request.pid),
                       Number(request.id), names()[request.name],
                       Number(request.start_ns), Number(request.latency_ns)},
                      PartCells(request.sums)}));
    }
    return table;
  }
};

}  // namespace

const ReportKind kRequests = {
    .name = "requests",
    .summary = "the latency of requests, and what it consists of",
    .factory = FactoryOf<RequestLatencies>(),
    .companions = {"requests-tail"}};
const ReportKind kRequestsTail = {
    "requests-tail", "what the slowest 1% of requests spent more time on",
    FactoryOf<RequestTail>()};
const ReportKind kRequestsSlowest = {
    "requests-slowest", "the 100 slowest requests, with their ids",
    FactoryOf<SlowestRequests>(), /*by_default=*/false};

}  // namespace gpuprof::analysis
