// Implements `gpuprof scaling`. Averages the runs of each size (number of
// ranks, GPUs or threads), computes speedup and efficiency, fits Amdahl's law,
// and lists the scopes, kernels, copies and calls that do not scale.
#include "analysis/compare/scaling.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "analysis/advice/advice.h"
#include "analysis/compare/run_size.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// The mean of the runs of one size.
struct Point {
  double size = 0;
  int64_t runs = 0;
  double elapsed_ns = 0;
  std::map<RunTimes::Key, double> self_ns;
};

// Returns the size of each run, counted in the first of ranks, GPUs and threads
// that differs between the runs. Sets `unit` to the name of that count.
absl::StatusOr<std::vector<uint32_t>> DetectSizes(
    const std::vector<RunSize>& runs, std::string& unit) {
  for (const auto& [name, count] : {std::pair("ranks", &RunSize::ranks),
                                    {"GPUs", &RunSize::gpus},
                                    {"threads", &RunSize::threads}}) {
    std::vector<uint32_t> sizes;
    sizes.reserve(runs.size());
    for (const RunSize& run : runs) sizes.push_back(run.*count);
    const auto [min, max] = absl::c_minmax_element(sizes);
    unit = name;
    if (*min > 0 && *min != *max) return sizes;
  }
  return absl::InvalidArgumentError(
      "all runs have the same number of ranks, GPUs and threads; give their "
      "sizes with --sizes");
}

// Returns one point for each distinct size, smallest first.
std::vector<Point> AverageBySize(const std::vector<RunSize>& runs,
                                 const std::vector<uint32_t>& sizes) {
  std::map<uint32_t, Point> by_size;
  for (size_t i = 0; i < runs.size(); ++i) {
    Point& point = by_size[sizes[i]];
    point.size = sizes[i];
    point.runs = absl::c_count(sizes, sizes[i]);
    const auto per_run = [&point](int64_t ns) {
      return static_cast<double>(ns) / static_cast<double>(point.runs);
    };
    point.elapsed_ns += per_run(runs[i].elapsed_ns);
    for (const auto& [key, ns] : runs[i].self_ns) {
      point.self_ns[key] += per_run(ns);
    }
  }
  std::vector<Point> points;
  points.reserve(by_size.size());
  for (auto& [size, point] : by_size) points.push_back(std::move(point));
  return points;
}

// Fits Amdahl's law, time = serial + parallel / size, and returns the fraction
// serial / (serial + parallel). Returns nullopt if the law does not fit: the
// time rises with the size, or the speedup is superlinear.
//
// The fit minimizes the relative error. It is the least-squares solution of
//   serial * x + parallel * y = 1, where x = first time / time, y = x / size.
std::optional<double> SerialFraction(absl::Span<const Point> points) {
  double sum_xx = 0;
  double sum_xy = 0;
  double sum_yy = 0;
  double sum_x = 0;
  double sum_y = 0;
  for (const Point& point : points) {
    const double x = points[0].elapsed_ns / point.elapsed_ns;
    const double y = x / point.size;
    sum_xx += x * x;
    sum_xy += x * y;
    sum_yy += y * y;
    sum_x += x;
    sum_y += y;
  }
  // Cramer's rule. The determinant cancels out of the result.
  const double serial = sum_x * sum_yy - sum_y * sum_xy;
  const double parallel = sum_y * sum_xx - sum_x * sum_xy;
  constexpr double kRounding = 1e-9;
  if (parallel <= 0 || serial < -kRounding * parallel) return std::nullopt;
  return std::max(serial, 0.0) / (serial + parallel);
}

// Returns what `first_ns`, measured at `first`, would be at `point` with
// perfect scaling: unchanged for weak scaling, and otherwise inversely
// proportional to the size.
double IdealNs(double first_ns, const Point& first, const Point& point,
               bool weak) {
  return weak ? first_ns : first_ns * first.size / point.size;
}

// Fills Scaling::runs. Speedups are relative to the smallest size. A row's own
// serial fraction is Amdahl's law fitted to just that size and the smallest.
void BuildRunsTable(const std::vector<Point>& points, Scaling& out) {
  const Point& first = points.front();
  Table& table = out.runs;
  table = {.report = "scaling",
           .columns = {{"size", Unit::kCount, "Size"},
                       {"runs", Unit::kCount, "Runs"},
                       {"elapsed_ns", Unit::kNs, "Time"},
                       {"speedup", Unit::kFactor, "Speedup"},
                       {"ideal_speedup", Unit::kFactor, "Ideal"},
                       {"efficiency", Unit::kShare, "Efficiency"},
                       {"serial_fraction", Unit::kShare, "Serial"},
                       {"fitted_serial_fraction", Unit::kShare},
                       {"unit", Unit::kText}}};
  if (!out.weak) out.serial_fraction = SerialFraction(points);
  double efficiency = 1;
  for (const Point& point : points) {
    efficiency =
        IdealNs(first.elapsed_ns, first, point, out.weak) / point.elapsed_ns;
    const double ideal = point.size / first.size;
    const bool has_fraction = !out.weak && &point != &first;
    table.rows.push_back(
        {Number(point.size), point.runs, Rounded(point.elapsed_ns),
         efficiency * ideal, ideal, efficiency,
         Real(has_fraction ? SerialFraction({{first.size, 1, first.elapsed_ns},
                                             {point.size, 1, point.elapsed_ns}})
                           : std::nullopt),
         Real(out.serial_fraction), out.unit});
  }
  table.title = absl::StrCat(out.weak ? "Weak" : "Strong", " scaling from ",
                             Readable(Number(first.size), Unit::kCount), " to ",
                             Readable(Number(points.back().size), Unit::kCount),
                             " ", out.unit, ": an efficiency of ",
                             Readable(efficiency, Unit::kShare));
  if (out.weak) return;
  if (!out.serial_fraction) {
    table.notes.emplace_back(
        "Amdahl's law does not fit: the time rises with the size, or the "
        "speedup is superlinear.");
    return;
  }
  const double serial = *out.serial_fraction;
  table.notes.push_back(absl::StrCat(
      "By Amdahl's law ", Readable(serial, Unit::kShare),
      " of the work is serial",
      serial < 1e-4
          ? ""
          : ", so the speedup cannot exceed " +
                Readable((serial + (1 - serial) / first.size) / serial,
                         Unit::kFactor),
      "."));
}

// Returns the size at which scaling stops: the smallest for which every larger
// size gains less than half of the ideal time saving or, for weak scaling,
// takes over 10% longer. `ns` has the time at each point.
std::optional<int64_t> ScalingLimit(const std::vector<Point>& points,
                                    const std::vector<double>& ns, bool weak) {
  for (size_t from = 0; from + 1 < points.size(); ++from) {
    bool stopped = true;
    for (size_t later = from + 1; later < points.size(); ++later) {
      const double ideal_ns =
          IdealNs(ns[from], points[from], points[later], weak);
      stopped &=
          ns[later] > (weak ? 1.1 * ns[from] : (ns[from] + ideal_ns) / 2);
    }
    if (stopped) return std::llround(points[from].size);
  }
  return std::nullopt;
}

// Fills Scaling::scopes and Scaling::scope_times with the scopes, kernels,
// copies and calls that take significantly longer at the largest size than
// perfect scaling from the smallest would give.
void BuildScopeTables(const std::vector<Point>& points, Scaling& out) {
  const std::vector<Column> key_columns = {{"kind", Unit::kText, "Kind"},
                                           {"domain", Unit::kText},
                                           {"name", Unit::kKernelName, "Name"}};
  out.scopes = {
      .report = "scaling-scopes",
      .title = "What does not scale, by self time on the slowest thread or GPU",
      .columns = Join<Column>({{{"lost_share", Unit::kShare, "Lost%"},
                                {"lost_ns", Unit::kNs, "Lost"},
                                {"smallest_ns", Unit::kNs, "Smallest"},
                                {"largest_ns", Unit::kNs, "Largest"},
                                {"efficiency", Unit::kShare, "Efficiency"},
                                {"stops_at", Unit::kCount, "Stops at"}},
                               key_columns}),
      .notes = {"Lost = time at the largest size - ideal time. Rows that lose "
                "under 1% of that run are left out."}};
  out.scope_times = {
      .report = "scaling-times",
      .columns = Join<Column>(
          {key_columns, {{"size", Unit::kCount}, {"self_ns", Unit::kNs}}})};
  const Point& last = points.back();
  for (const auto& [key, last_ns] : last.self_ns) {
    std::vector<double> ns;
    ns.reserve(points.size());
    for (const Point& point : points) {
      ns.push_back(point.self_ns.contains(key) ? point.self_ns.at(key) : 0);
    }
    const double ideal_ns = IdealNs(ns.front(), points.front(), last, out.weak);
    if (last_ns - ideal_ns < kMinSignificantShare * last.elapsed_ns) continue;
    const Row name = {key.kind, TextIfAny(key.domain), key.name};
    out.scopes.rows.push_back(Join<Cell>(
        {{Ratio(last_ns - ideal_ns, last.elapsed_ns),
          Rounded(last_ns - ideal_ns), Rounded(ns.front()), Rounded(last_ns),
          Ratio(ideal_ns, last_ns), Number(ScalingLimit(points, ns, out.weak))},
         name}));
    for (size_t i = 0; i < points.size(); ++i) {
      out.scope_times.rows.push_back(
          Join<Cell>({name, {Number(points[i].size), Rounded(ns[i])}}));
    }
  }
  out.scopes.SortBy("lost_ns");
}

}  // namespace

absl::StatusOr<Scaling> ComputeScaling(const ScalingRequest& request) {
  Scaling out = {.unit = "units", .weak = request.weak};
  std::vector<RunSize> runs;
  for (const std::string& path : request.job.paths) {
    reader::JobRequest job = request.job;
    job.paths = {path};
    absl::StatusOr<RunSize> run = RunSize::Read(job, request.filter);
    if (!run.ok()) return run.status();
    for (const std::string& warning : run->warnings) {
      out.warnings.push_back(absl::StrCat(path, ": ", warning));
    }
    runs.push_back(*std::move(run));
  }
  const absl::StatusOr<std::vector<uint32_t>> sizes =
      request.sizes.empty() ? DetectSizes(runs, out.unit) : request.sizes;
  if (!sizes.ok()) return sizes.status();
  const std::vector<Point> points = AverageBySize(runs, *sizes);
  if (points.size() < 2) {
    return absl::InvalidArgumentError("give runs of at least two sizes");
  }
  BuildRunsTable(points, out);
  BuildScopeTables(points, out);
  const bool uses_mpi = absl::c_any_of(runs, std::mem_fn(&RunSize::uses_mpi));
  out.runs.notes.push_back(absl::StrCat(
      "The time is the slowest process's, ",
      !request.filter.scope.empty() ? "inside " + request.filter.scope
      : uses_mpi                    ? "from MPI_Init to MPI_Finalize"
                                    : "over the whole recording",
      "."));
  return out;
}

}  // namespace gpuprof::analysis
