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
  std::map<RunTimes::Key, double> own_ns;
};

// The first of them in which the runs differ.
absl::StatusOr<std::vector<uint32_t>> CountSizes(
    const std::vector<RunSize>& runs, std::string& unit) {
  for (const auto& [name, count] : {std::pair("ranks", &RunSize::ranks),
                                    {"GPUs", &RunSize::gpus},
                                    {"threads", &RunSize::threads}}) {
    std::vector<uint32_t> sizes;
    sizes.reserve(runs.size());
    for (const RunSize& run : runs) sizes.push_back(run.*count);
    const auto [least, most] = absl::c_minmax_element(sizes);
    unit = name;
    if (*least > 0 && *least != *most) return sizes;
  }
  return absl::InvalidArgumentError(
      "the runs have as many ranks, GPUs and threads; give their sizes with "
      "--sizes");
}

std::vector<Point> PointsOf(const std::vector<RunSize>& runs,
                            const std::vector<uint32_t>& sizes) {
  std::map<uint32_t, Point> by_size;
  for (size_t i = 0; i < runs.size(); ++i) {
    Point& point = by_size[sizes[i]];
    point.size = sizes[i];
    point.runs = absl::c_count(sizes, sizes[i]);
    const auto share_of = [&point](int64_t ns) {
      return static_cast<double>(ns) / static_cast<double>(point.runs);
    };
    point.elapsed_ns += share_of(runs[i].elapsed_ns);
    for (const auto& [key, ns] : runs[i].own_ns) {
      point.own_ns[key] += share_of(ns);
    }
  }
  std::vector<Point> points;
  points.reserve(by_size.size());
  for (auto& [size, point] : by_size) points.push_back(std::move(point));
  return points;
}

// Fits time = serial + parallel / size, by the least relative error. Nothing if
// no such line fits: the time rises, or falls faster than the size grows.
std::optional<double> SerialFraction(absl::Span<const Point> points) {
  double ones = 0;
  double mixed = 0;
  double inverses = 0;
  double times = 0;
  double times_by_size = 0;
  for (const Point& point : points) {
    const double one = points[0].elapsed_ns / point.elapsed_ns;
    const double inverse = one / point.size;
    ones += one * one;
    mixed += one * inverse;
    inverses += inverse * inverse;
    times += one;
    times_by_size += inverse;
  }
  const double serial = times * inverses - times_by_size * mixed;
  const double parallel = times_by_size * ones - times * mixed;
  constexpr double kRounding = 1e-9;
  if (parallel <= 0 || serial < -kRounding * parallel) return std::nullopt;
  return std::max(serial, 0.0) / (serial + parallel);
}

double IdealNs(double first_ns, const Point& first, const Point& point,
               bool weak) {
  return weak ? first_ns : first_ns * first.size / point.size;
}

void TabulateRuns(const std::vector<Point>& points, Scaling& out) {
  const Point& first = points.front();
  Table& table = out.runs;
  table = {.report = "scaling",
           .columns = {{"size", Unit::kCount, "Size"},
                       {"runs", Unit::kCount, "Runs"},
                       {"elapsed_ns", Unit::kNs, "Time"},
                       {"speedup", Unit::kFactor, "Speed-up"},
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
    const bool has_own = !out.weak && &point != &first;
    table.rows.push_back(
        {Number(point.size), point.runs, Rounded(point.elapsed_ns),
         efficiency * ideal, ideal, efficiency,
         Real(has_own ? SerialFraction({{first.size, 1, first.elapsed_ns},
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
        "Amdahl's law does not fit: the time rises with the size, or falls "
        "faster than it grows.");
    return;
  }
  const double serial = *out.serial_fraction;
  table.notes.push_back(absl::StrCat(
      "By Amdahl's law ", Readable(serial, Unit::kShare),
      " of the work is serial",
      serial < 1e-4
          ? ""
          : ", so no size is over " +
                Readable((serial + (1 - serial) / first.size) / serial,
                         Unit::kFactor) +
                " as fast as the first",
      "."));
}

// The size from which on every further one brings under half of the ideal gain,
// or for weak scaling takes over a tenth longer.
std::optional<int64_t> StopOf(const std::vector<Point>& points,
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

void TabulateScopes(const std::vector<Point>& points, Scaling& out) {
  const std::vector<Column> naming = {{"kind", Unit::kText, "Kind"},
                                      {"domain", Unit::kText},
                                      {"name", Unit::kKernelName, "Name"}};
  out.scopes = {
      .report = "scaling-scopes",
      .title =
          "What does not scale, by its own time on the slowest thread or GPU",
      .columns = Join<Column>({{{"lost_share", Unit::kShare, "Lost%"},
                                {"lost_ns", Unit::kNs, "Lost"},
                                {"smallest_ns", Unit::kNs, "Smallest"},
                                {"largest_ns", Unit::kNs, "Largest"},
                                {"efficiency", Unit::kShare, "Efficiency"},
                                {"stops_at", Unit::kCount, "Stops at"}},
                               naming}),
      .notes = {"Lost is the time at the largest size above the ideal; those "
                "under 1% of that run are left out."}};
  out.scope_times = {
      .report = "scaling-times",
      .columns = Join<Column>(
          {naming, {{"size", Unit::kCount}, {"self_ns", Unit::kNs}}})};
  const Point& last = points.back();
  for (const auto& [key, last_ns] : last.own_ns) {
    std::vector<double> ns;
    ns.reserve(points.size());
    for (const Point& point : points) {
      ns.push_back(point.own_ns.contains(key) ? point.own_ns.at(key) : 0);
    }
    const double ideal_ns = IdealNs(ns.front(), points.front(), last, out.weak);
    if (last_ns - ideal_ns < kShareThatMatters * last.elapsed_ns) continue;
    const Row name = {key.kind, TextIfAny(key.domain), key.name};
    out.scopes.rows.push_back(Join<Cell>(
        {{Ratio(last_ns - ideal_ns, last.elapsed_ns),
          Rounded(last_ns - ideal_ns), Rounded(ns.front()), Rounded(last_ns),
          Ratio(ideal_ns, last_ns), Number(StopOf(points, ns, out.weak))},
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
    absl::StatusOr<RunSize> run = RunSize::Of(job, request.filter);
    if (!run.ok()) return run.status();
    for (const std::string& warning : run->warnings) {
      out.warnings.push_back(absl::StrCat(path, ": ", warning));
    }
    runs.push_back(*std::move(run));
  }
  const absl::StatusOr<std::vector<uint32_t>> sizes =
      request.sizes.empty() ? CountSizes(runs, out.unit) : request.sizes;
  if (!sizes.ok()) return sizes.status();
  const std::vector<Point> points = PointsOf(runs, *sizes);
  if (points.size() < 2) {
    return absl::InvalidArgumentError("it takes runs of at least two sizes");
  }
  TabulateRuns(points, out);
  TabulateScopes(points, out);
  const bool mpi = absl::c_any_of(runs, std::mem_fn(&RunSize::uses_mpi));
  out.runs.notes.push_back(absl::StrCat("The time is the slowest process's, ",
                                        !request.filter.scope.empty()
                                            ? "inside " + request.filter.scope
                                        : mpi ? "from MPI_Init to MPI_Finalize"
                                              : "for all that was recorded",
                                        "."));
  return out;
}

}  // namespace gpuprof::analysis
