// A GPU that is slower than others of its model: by the same kernels' times,
// or, where there are none, by its clock.
#include <tuple>

#include "absl/strings/str_cat.h"
#include "analysis/framework/report.h"
#include "analysis/rules/all.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

constexpr size_t kMaxShapes = 4096;
constexpr size_t kMaxCompared = 32;
constexpr uint64_t kMinRuns = 5;
constexpr double kMinMeanNs = 20'000;
constexpr double kSlower = 1.05;
// One slow kernel is more likely to have had more work.
constexpr size_t kMinKernels = 3;
constexpr double kNearlyAll = 0.8;

// Of two, the first in that order.
template <typename Order = std::less<>>
double MiddleOne(std::vector<double> values, Order order = {}) {
  absl::c_sort(values, order);
  return values[(values.size() - 1) / 2];
}

class SlowGpuRule final : public Rule {
 public:
  explicit SlowGpuRule(ProcessContext& context)
      : Rule(context), boards_(context.Use<PhysicalGpus>()) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kind != reader::GpuWork::kCompute || work.kernel == nullptr ||
        !Wants(work)) {
      return;
    }
    auto& shapes = by_device_[work.place.device];
    const Shape shape = {work.kernel->name, work.kernel->grid,
                         work.kernel->block};
    if (shapes.size() == kMaxShapes && !shapes.contains(shape)) return;
    Runs& runs = shapes[shape];
    ++runs.count;
    runs.total_ns += static_cast<double>(work.span.duration_ns);
  }

  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [id, shapes] : std::exchange(by_device_, {})) {
      const format::Device* device = context().DeviceOf(id);
      if (device == nullptr) continue;
      Gpu gpu = {NameOfGpu(process(), id), process().rank, device->name,
                 device->uuid};
      for (const auto& [shape, runs] : shapes) {
        if (runs.count >= kMinRuns && runs.mean_ns() >= kMinMeanNs) {
          gpu.kernels.emplace_back(shape, runs);
        }
      }
      absl::c_sort(gpu.kernels, [](const auto& a, const auto& b) {
        return std::tie(a.second.total_ns, a.first) >
               std::tie(b.second.total_ns, b.first);
      });
      gpu.kernels.resize(std::min(gpu.kernels.size(), kMaxCompared));
      gpu.kernels.shrink_to_fit();
      gpus_.push_back(std::move(gpu));
    }
  }

  void Merge(SlowGpuRule& later) {
    absl::c_move(later.gpus_, std::back_inserter(gpus_));
  }

  std::vector<Finding> Finish() override {
    Finding finding = {
        .rule = "slow-gpu",
        .remedy =
            "Unless it has more work than they, have it looked at: gpuprof "
            "doctor --health on its node, and nvidia-smi for other programs "
            "on it. Until then, keep the job off it."};
    gpus_.empty() ? CompareClocks(finding) : CompareKernels(finding);
    return {finding};
  }

 private:
  using Shape = std::tuple<format::NameId, std::array<uint32_t, 3>,
                           std::array<uint32_t, 3>>;
  struct Runs {
    [[nodiscard]] double mean_ns() const {
      return total_ns / static_cast<double>(count);
    }

    uint64_t count = 0;
    double total_ns = 0;
  };
  struct Gpu {
    std::string title;
    std::optional<uint32_t> rank;
    std::string model;
    std::string uuid;
    std::vector<std::pair<Shape, Runs>> kernels;
  };

  // Returns whether it is the worst so far.
  bool Count(double lost_ns, Finding& finding) {
    ++finding.tally.count;
    finding.tally.cost_ns += NearestInt(lost_ns);
    return std::exchange(worst_ns_, std::max(worst_ns_, lost_ns)) < lost_ns;
  }

  void CompareKernels(Finding& finding) {
    // Processes that share a GPU slow each other down.
    std::map<std::string, int> users;
    for (const Gpu& gpu : gpus_) ++users[gpu.uuid];
    std::erase_if(gpus_, [&](const Gpu& gpu) {
      return !gpu.uuid.empty() && users[gpu.uuid] > 1;
    });
    std::map<std::pair<std::string, Shape>, std::vector<double>> means;
    for (const Gpu& gpu : gpus_) {
      for (const auto& [shape, runs] : gpu.kernels) {
        means[{gpu.model, shape}].push_back(runs.mean_ns());
      }
    }
    std::erase_if(means,
                  [](const auto& entry) { return entry.second.size() < 2; });
    for (auto& [key, all] : means) all = {MiddleOne(all)};
    for (const Gpu& gpu : gpus_) {
      double own_ns = 0;
      double usual_ns = 0;
      double slow_ns = 0;
      std::set<format::NameId> slow;
      for (const auto& [shape, runs] : gpu.kernels) {
        const auto usual = means.find({gpu.model, shape});
        if (usual == means.end()) continue;
        own_ns += runs.total_ns;
        usual_ns += usual->second[0] * static_cast<double>(runs.count);
        if (runs.mean_ns() < kSlower * usual->second[0]) continue;
        slow_ns += runs.total_ns;
        slow.insert(std::get<0>(shape));
      }
      if (slow.size() < kMinKernels || slow_ns < kNearlyAll * own_ns ||
          own_ns <= usual_ns || !Count(own_ns - usual_ns, finding)) {
        continue;
      }
      finding.place = gpu.title;
      finding.rank = gpu.rank;
      finding.evidence = absl::StrCat(
          "The same kernels, of the same sizes, took ",
          Readable(own_ns / usual_ns - 1, Unit::kShare), " longer on ",
          gpu.title, " than on the other GPUs of its model.",
          ClockOf(gpu.uuid));
    }
  }

  [[nodiscard]] std::map<std::string, double> UsualClocks() const {
    std::map<std::string, std::vector<double>> clocks;
    for (const PhysicalGpuTotals* gpu : boards_.Gpus()) {
      const RunningStats& clock = gpu->busy_clock;
      if (clock.count >= kMinRuns) {
        clocks[gpu->board.name].push_back(clock.sum / clock.count);
      }
    }
    std::map<std::string, double> usual;
    for (const auto& [model, all] : clocks) {
      usual[model] = MiddleOne(all, std::greater<>());
    }
    return usual;
  }

  static std::string ClocksText(const RunningStats& own, double usual) {
    return absl::StrCat(
        " worked at ", Readable(own.sum / own.count, Unit::kMegahertz),
        ", and the others at ", Readable(usual, Unit::kMegahertz), ".");
  }

  [[nodiscard]] std::string ClockOf(const std::string& uuid) const {
    for (const PhysicalGpuTotals* gpu : boards_.Gpus()) {
      if (uuid.empty() || gpu->board.uuid != uuid ||
          gpu->busy_clock.count < kMinRuns) {
        continue;
      }
      return " It" +
             ClocksText(gpu->busy_clock, UsualClocks()[gpu->board.name]);
    }
    return "";
  }

  void CompareClocks(Finding& finding) {
    std::map<std::string, double> usual = UsualClocks();
    double whole_ns = 0;
    for (const PhysicalGpuTotals* gpu : boards_.Gpus()) {
      const RunningStats& clock = gpu->busy_clock;
      const double sampled_ns = gpu->Whole().sampled_ns;
      whole_ns += sampled_ns;
      const double others = usual[gpu->board.name];
      if (clock.count < kMinRuns || others <= 0 || clock.sum < 0) continue;
      const double part = clock.sum / clock.count / others;
      if (part * kSlower < 1 &&
          Count(sampled_ns * clock.count / gpu->samples * (1 - part),
                finding)) {
        finding.place = gpu->Title();
        finding.evidence = gpu->Title() + ClocksText(clock, others);
      }
    }
    finding.whole_ns = NearestInt(whole_ns);
  }

  const PhysicalGpus& boards_;
  std::map<uint32_t, absl::flat_hash_map<Shape, Runs>> by_device_;
  std::vector<Gpu> gpus_;
  double worst_ns_ = -1;
};

}  // namespace

const RuleKind kSlowGpuRule = {FactoryOf<SlowGpuRule>()};

}  // namespace gpuprof::analysis
