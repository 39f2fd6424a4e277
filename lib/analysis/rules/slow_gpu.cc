// The finding slow-gpu: a GPU that is slower than the job's other GPUs of the
// same model. The rule compares the durations of identical kernel launches or,
// in a trace without kernels, the SM clocks. Launches are identical if they
// have the same configuration: kernel name, grid size and block size.
#include <tuple>

#include "absl/strings/str_cat.h"
#include "analysis/framework/report.h"
#include "analysis/rules/all.h"
#include "analysis/telemetry/physical_gpus.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

// Per GPU, at most kMaxConfigs launch configurations are tracked. Of those, the
// kMaxCompared with the most time are compared.
constexpr size_t kMaxConfigs = 4096;
constexpr size_t kMaxCompared = 32;
// A mean of fewer launches or clock samples, or of shorter kernels, is too
// noisy to compare.
constexpr uint64_t kMinCount = 5;
constexpr double kMinMeanNs = 20'000;
// A kernel or a clock is slow if it is off the median by this factor.
constexpr double kSlowFactor = 1.05;
// A slow GPU has at least this many slow kernels, with at least this share of
// its compared time. A single slow kernel more likely had more work to do.
constexpr size_t kMinSlowKernels = 3;
constexpr double kMinSlowShare = 0.8;

// Returns the median. Of two middle values it takes the first in `order`: the
// shorter duration or, with std::greater, the higher clock. That way, with two
// GPUs the faster one is the baseline.
template <typename Order = std::less<>>
double LowerMedian(std::vector<double> values, Order order = {}) {
  absl::c_sort(values, order);
  return values[(values.size() - 1) / 2];
}

class SlowGpuRule final : public Rule {
 public:
  explicit SlowGpuRule(ProcessContext& context)
      : Rule(context), telemetry_(context.Use<PhysicalGpus>()) {}

  void OnGpuWork(const reader::GpuWork& work) override {
    if (work.kind != format::kCompute || work.kernel == nullptr ||
        !Wants(work)) {
      return;
    }
    auto& configs = by_device_[work.stream_id.device];
    const Config config = {work.kernel->name, work.kernel->grid,
                           work.kernel->block};
    if (configs.size() == kMaxConfigs && !configs.contains(config)) return;
    Launches& launches = configs[config];
    ++launches.count;
    launches.total_ns += static_cast<double>(work.span.duration_ns);
  }

  // Keeps, for each GPU, the configurations with the most time among those that
  // can be compared.
  void EndProcess(const reader::ProcessSummary& /*summary*/) override {
    for (const auto& [id, configs] : std::exchange(by_device_, {})) {
      const format::Device* device = context().DeviceOf(id);
      if (device == nullptr) continue;
      Gpu gpu = {NameOfGpu(process(), id), process().rank, device->name,
                 device->uuid};
      for (const auto& [config, launches] : configs) {
        if (launches.count >= kMinCount && launches.mean_ns() >= kMinMeanNs) {
          gpu.kernels.emplace_back(config, launches);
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
            "Unless this GPU has more work than the others, run gpuprof doctor "
            "--health on its node, and check nvidia-smi for other processes on "
            "it. Avoid the GPU until then."};
    gpus_.empty() ? CompareClocks(finding) : CompareKernels(finding);
    // The other GPUs wait for the slowest, so the job's saving is the time that
    // the slowest GPU lost.
    if (worst_ns_ > 0) finding.saving_ns = std::llround(worst_ns_);
    return {finding};
  }

 private:
  // A kernel's name, grid size and block size.
  using Config = std::tuple<format::NameId, std::array<uint32_t, 3>,
                            std::array<uint32_t, 3>>;
  struct Launches {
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
    std::vector<std::pair<Config, Launches>> kernels;
  };

  // Adds a slow GPU to `finding`. Returns whether it is the worst so far.
  bool AddSlowGpu(double lost_ns, Finding& finding) {
    ++finding.tally.count;
    finding.tally.cost_ns += NearestInt(lost_ns);
    return std::exchange(worst_ns_, std::max(worst_ns_, lost_ns)) < lost_ns;
  }

  // Compares each GPU's mean duration for a configuration with the median over
  // the GPUs of its model. The cost of a slow GPU is its actual time minus the
  // time at those medians. The finding sums over all slow GPUs, and describes
  // the worst.
  void CompareKernels(Finding& finding) {
    // Leave out shared GPUs, because their processes slow each other down.
    std::map<std::string, int> processes;
    for (const Gpu& gpu : gpus_) ++processes[gpu.uuid];
    std::erase_if(gpus_, [&](const Gpu& gpu) {
      return !gpu.uuid.empty() && processes[gpu.uuid] > 1;
    });
    // For each GPU model and configuration, the GPUs' mean durations, which are
    // then replaced by their median.
    std::map<std::pair<std::string, Config>, std::vector<double>> means;
    for (const Gpu& gpu : gpus_) {
      for (const auto& [config, launches] : gpu.kernels) {
        means[{gpu.model, config}].push_back(launches.mean_ns());
      }
    }
    std::erase_if(means,
                  [](const auto& entry) { return entry.second.size() < 2; });
    for (auto& [key, all] : means) all = {LowerMedian(all)};
    for (const Gpu& gpu : gpus_) {
      // Over this GPU's compared configurations: their time, their time at the
      // median durations, the time of the slow ones, and those kernels' names.
      double actual_ns = 0;
      double expected_ns = 0;
      double slow_ns = 0;
      std::set<format::NameId> slow;
      for (const auto& [config, launches] : gpu.kernels) {
        const auto median = means.find({gpu.model, config});
        if (median == means.end()) continue;
        actual_ns += launches.total_ns;
        expected_ns += median->second[0] * static_cast<double>(launches.count);
        if (launches.mean_ns() < kSlowFactor * median->second[0]) continue;
        slow_ns += launches.total_ns;
        slow.insert(std::get<0>(config));
      }
      if (slow.size() < kMinSlowKernels ||
          slow_ns < kMinSlowShare * actual_ns || actual_ns <= expected_ns ||
          !AddSlowGpu(actual_ns - expected_ns, finding)) {
        continue;
      }
      finding.place = gpu.title;
      finding.rank = gpu.rank;
      finding.evidence = absl::StrCat(
          "The same kernels with the same launch sizes took ",
          Readable(actual_ns / expected_ns - 1, Unit::kShare), " longer on ",
          gpu.title, " than on the other GPUs of the same model.",
          ClockSentence(gpu.uuid));
    }
  }

  // Returns, for each GPU model, the median of the GPUs' mean clocks under
  // load.
  [[nodiscard]] std::map<std::string, double> MedianClocks() const {
    std::map<std::string, std::vector<double>> clocks;
    for (const PhysicalGpuTotals* gpu : telemetry_.Gpus()) {
      const RunningStats& clock = gpu->busy_clock;
      if (clock.count >= kMinCount) {
        clocks[gpu->info.name].push_back(clock.sum / clock.count);
      }
    }
    std::map<std::string, double> median;
    for (const auto& [model, all] : clocks) {
      median[model] = LowerMedian(all, std::greater<>());
    }
    return median;
  }

  static std::string DescribeClocks(const RunningStats& clock, double median) {
    return absl::StrCat(
        " ran at ", Readable(clock.sum / clock.count, Unit::kMegahertz),
        ", and the others at ", Readable(median, Unit::kMegahertz), ".");
  }

  // Returns a sentence that compares the GPU's clock with the others', or an
  // empty string if the GPU has too few samples.
  [[nodiscard]] std::string ClockSentence(const std::string& uuid) const {
    for (const PhysicalGpuTotals* gpu : telemetry_.Gpus()) {
      const RunningStats& clock = gpu->busy_clock;
      if (!uuid.empty() && gpu->info.uuid == uuid && clock.count >= kMinCount) {
        return " It" + DescribeClocks(clock, MedianClocks()[gpu->info.name]);
      }
    }
    return "";
  }

  // Compares each GPU's mean clock under load with the median of its model.
  // `busy_clock` has only the samples with at least 50% utilization, so time
  // under load = sampled time x clock.count / all samples.
  void CompareClocks(Finding& finding) {
    std::map<std::string, double> median = MedianClocks();
    double total_ns = 0;
    for (const PhysicalGpuTotals* gpu : telemetry_.Gpus()) {
      const RunningStats& clock = gpu->busy_clock;
      const double sampled_ns = gpu->Coverage().sampled_ns;
      total_ns += sampled_ns;
      const double baseline = median[gpu->info.name];
      if (clock.count < kMinCount || baseline <= 0 || clock.sum < 0) continue;
      const double ratio = clock.sum / clock.count / baseline;
      // Lost time = time under load x (1 - clock / median clock).
      if (ratio * kSlowFactor < 1 &&
          AddSlowGpu(sampled_ns * clock.count / gpu->samples * (1 - ratio),
                     finding)) {
        finding.place = gpu->Title();
        finding.evidence = gpu->Title() + DescribeClocks(clock, baseline);
      }
    }
    finding.whole_ns = NearestInt(total_ns);
  }

  const PhysicalGpus& telemetry_;
  std::map<uint32_t, absl::flat_hash_map<Config, Launches>> by_device_;
  std::vector<Gpu> gpus_;
  // The cost of the worst slow GPU so far.
  double worst_ns_ = -1;
};

}  // namespace

const RuleKind kSlowGpuRule = {FactoryOf<SlowGpuRule>()};

}  // namespace gpuprof::analysis
