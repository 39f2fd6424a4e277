// The reports on the FLOPs of PyTorch's products (trackers/products.h). A row
// of `flops` is one operator with one set of inputs, on one model of GPU. A row
// of `flops-scopes` is one module or scope, and of `flops-steps` one step.
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/str_cat.h"
#include "analysis/names/pytorch_names.h"
#include "analysis/reports/all.h"
#include "analysis/trackers/step_work.h"
#include "analysis/util/format_units.h"

namespace gpuprof::analysis {
namespace {

using format::kNoId;
using format::NameId;

constexpr char kNeedsShapes[] =
    "FLOPs come from the shapes of PyTorch's operators. Record with "
    "gpuprof.torch, or with torch.profiler and record_shapes=True.";
constexpr char kWhyNoUtilization[] =
    "MFU is missing where the GPU's peak is unknown (see --peak), or where "
    "over "
    "5% of the products' time is in kernels whose FLOPs are not counted.";

class Flops final : public Report {
 public:
  explicit Flops(ProcessContext& context)
      : Report(context), products_(context.Use<Products>()) {
    products_.Subscribe([this](const ProductCall& call) { Add(call); });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (names().has_operators() && Wants(work) && products_.IsUncounted(work)) {
      uncounted_ns_ += work.span.duration_ns;
    }
  }

  void Merge(Flops& later) {
    AddByKey(rows_, later.rows_);
    uncounted_ns_ += later.uncounted_ns_;
  }
  void Serialize(reader::Archive& archive) override {
    archive(rows_, uncounted_ns_);
  }

  Table Finish() override {
    Table table = {.title = "FLOPs of PyTorch operators",
                   .columns = {{"name", Unit::kName, "Name"},
                               {"shapes", Unit::kText, "Shapes"},
                               {"scalars", Unit::kText},
                               {"precision", Unit::kText, "Type"},
                               {"gpu", Unit::kText},
                               {"count", Unit::kCount, "Count"},
                               {"flops", Unit::kPrefixed, "FLOPs"},
                               {"masked_flops", Unit::kPrefixed},
                               {"bytes", Unit::kBytes},
                               {"gpu_ns", Unit::kNs, "GPU time"},
                               {"flops_per_s", Unit::kFlopsPerSecond, "Rate"},
                               {"peak_share", Unit::kShare, "Of peak"},
                               {"bytes_per_s", Unit::kBytesPerSecond},
                               {"bandwidth_share", Unit::kShare, "Of DRAM"}}};
    bool lacks_peak = false;
    for (const auto& [key, sums] : rows_) {
      const auto [op, shapes, scalars, precision, gpu] = key;
      const FlopTotals& totals = sums.totals;
      const bool on_gpu = gpu != kNoId;
      const bool has_bytes = sums.bytes > 0;
      lacks_peak |= totals.unrated_ns > 0;
      table.rows.push_back(
          {names()[op], WithoutEmptyEnd(names()[shapes]),
           TextIfAny(names()[scalars]), std::string(NameOf(precision)),
           on_gpu ? TextIfAny(names()[gpu]) : Cell(), Number(totals.calls),
           totals.flops, sums.masked_flops, NumberIf(has_bytes, sums.bytes),
           NumberIf(on_gpu, totals.gpu_ns), totals.Rate(totals.gpu_ns),
           totals.Utilization(totals.gpu_ns),
           has_bytes ? Ratio(sums.bytes * 1'000'000'000, totals.gpu_ns)
                     : Cell(),
           sums.transfer_ns > 0 ? Ratio(sums.transfer_ns, totals.gpu_ns)
                                : Cell()});
    }
    table.SortBy(table.SumOf("gpu_ns") > 0 ? "gpu_ns" : "flops");
    if (table.rows.empty()) table.notes.emplace_back(kNeedsShapes);
    if (table.SumOf("masked_flops") > 0) {
      table.notes.emplace_back(
          "The rates leave out the half of attention that a causal mask "
          "skips.");
    }
    if (lacks_peak) {
      table.notes.emplace_back(
          "The peak of a GPU or type is unknown; give it as in --peak "
          "bf16=989T.");
    }
    if (uncounted_ns_ > 0 && !table.rows.empty()) {
      table.notes.push_back(absl::StrCat(
          "Not counted: ", Time(uncounted_ns_),
          " of gemm, convolution and attention kernels whose operator, shapes "
          "or launch are unknown."));
    }
    return table;
  }

 private:
  struct Sums {
    void Serialize(auto& archive) {
      archive(totals, masked_flops, bytes, transfer_ns);
    }
    Sums& operator+=(const Sums& other) {
      totals += other.totals;
      masked_flops += other.masked_flops;
      bytes += other.bytes;
      transfer_ns += other.transfer_ns;
      return *this;
    }

    FlopTotals totals;
    WideInt masked_flops = 0;
    WideInt bytes = 0;
    double transfer_ns = 0;  // The time that `bytes` take at the peak.
  };

  // Drops the inputs after the last tensor: "[[2], [], []]" becomes "[[2]]".
  static std::string WithoutEmptyEnd(absl::string_view shapes) {
    while (absl::EndsWith(shapes, ", []]") || absl::EndsWith(shapes, ", []")) {
      shapes = shapes.substr(0, shapes.rfind(','));
    }
    return absl::StrCat(shapes, absl::EndsWith(shapes, "]]") ? "" : "]");
  }

  // Returns the model of the call's GPU, or kNoId if it used none.
  NameId GpuOf(const ProductCall& call) {
    if (call.peaks == nullptr) return kNoId;
    const auto [entry, added] = gpus_.try_emplace(call.device);
    if (added) {
      const format::Device* device = products_.DeviceOf(call.device);
      entry->second =
          context().names().Intern(device == nullptr ? "" : device->name);
    }
    return entry->second;
  }

  void Add(const ProductCall& call) {
    const ShapedProduct& product = *call.product;
    Sums& sums = rows_[{product.op, product.shapes, product.scalars,
                        call.precision, GpuOf(call)}];
    sums.totals.Add(call);
    sums.masked_flops += NearestInt(product.masked_flops);
    if (!product.bytes) return;
    sums.bytes += NearestInt(*product.bytes);
    if (call.peaks == nullptr) return;
    if (const std::optional<double> bytes_per_s = call.peaks->bytes_per_s()) {
      sums.transfer_ns += 1e9 * *product.bytes / *bytes_per_s;
    }
  }

  Products& products_;
  // By operator, shapes, scalars, precision and model of GPU.
  absl::flat_hash_map<std::tuple<NameId, NameId, NameId, Precision, NameId>,
                      Sums>
      rows_;
  absl::flat_hash_map<uint32_t, NameId> gpus_;
  WideInt uncounted_ns_ = 0;
};

// The last columns of `flops-scopes` and `flops-steps`.
std::vector<Column> UtilizationColumns() {
  return {{"flops", Unit::kPrefixed, "FLOPs"},
          {"product_ns", Unit::kNs, "In products"},
          {"uncounted_ns", Unit::kNs, "Not counted", true},
          {"flops_per_s", Unit::kFlopsPerSecond, "Rate"},
          {"mfu", Unit::kShare, "MFU"}};
}

// `ns` is the time in which `gpus` GPUs did the work.
Row UtilizationCells(const FlopTotals& totals, WideInt ns, size_t gpus) {
  return {totals.flops, NumberIf(totals.gpu_ns > 0, totals.gpu_ns),
          totals.uncounted_ns, totals.Rate(ns), totals.Utilization(ns * gpus)};
}

void AddUtilizationNotes(Table& table) {
  if (table.rows.empty()) table.notes.emplace_back(kNeedsShapes);
  if (absl::c_any_of(table.rows, [&](const Row& row) {
        return table.IntegerIn(row, "product_ns") &&
               table.CellIn(row, "mfu") == Cell();
      })) {
    table.notes.emplace_back(kWhyNoUtilization);
  }
}

class FlopsScopes final : public Report {
 public:
  explicit FlopsScopes(ProcessContext& context)
      : Report(context),
        products_(context.Use<Products>()),
        labels_([this](NameId id) { return LabelOf(id); }) {
    products_.Subscribe([this](const ProductCall& call) {
      for (const NameId label : Labels(call.scopes)) {
        by_scope_[label].products.Add(call);
      }
    });
  }

  void OnGpuWork(const reader::GpuWork& work) override {
    if (!names().has_operators() || work.launch == nullptr ||
        !WantsTime(work.launch->span.start_ns) ||
        !WantsDevice(work.stream_id.device)) {
      return;
    }
    Names scopes;
    for (const reader::LaunchScope* innermost : {work.scope, work.captured}) {
      for (const auto* scope : reader::OutermostFirst(innermost)) {
        scopes.push_back(scope->name);
      }
    }
    const bool is_uncounted = products_.IsUncounted(work);
    for (const NameId label : Labels(scopes)) {
      Sums& sums = by_scope_[label];
      sums.gpu_ns += work.span.duration_ns;
      if (is_uncounted) sums.products.uncounted_ns += work.span.duration_ns;
    }
  }

  void Merge(FlopsScopes& later) { AddByKey(by_scope_, later.by_scope_); }
  void Serialize(reader::Archive& archive) override { archive(by_scope_); }

  Table Finish() override {
    Table table = {.title = "FLOPs by module and scope",
                   .columns = Join<Column>({{{"name", Unit::kName, "Name"},
                                             {"gpu_ns", Unit::kNs, "GPU time"}},
                                            UtilizationColumns()})};
    for (const auto& [name, sums] : by_scope_) {
      if (sums.products.calls == 0) continue;
      table.rows.push_back(
          Join<Cell>({{names()[name], NumberIf(sums.gpu_ns > 0, sums.gpu_ns)},
                      UtilizationCells(sums.products, sums.gpu_ns, 1)}));
    }
    table.SortBy(table.SumOf("gpu_ns") > 0 ? "gpu_ns" : "flops");
    AddUtilizationNotes(table);
    return table;
  }

 private:
  using Names = absl::InlinedVector<NameId, 16>;
  struct Sums {
    void Serialize(auto& archive) { archive(products, gpu_ns); }
    Sums& operator+=(const Sums& other) {
      products += other.products;
      gpu_ns += other.gpu_ns;
      return *this;
    }

    FlopTotals products;
    WideInt gpu_ns = 0;  // Of all work, and not only of the products.
  };

  // Returns kNoId for an operator or a Python function.
  [[nodiscard]] NameId LabelOf(NameId id) const {
    const std::string& name = names()[id];
    if ((names().IsOperator(id) && !absl::StrContains(name, "#")) ||
        (names().DomainOf(id) == kPythonDomain && !IsModuleCall(name))) {
      return kNoId;
    }
    return context().names().Intern(WithoutStepNumber(name));
  }

  // A scope that is open several times is listed once.
  Names Labels(absl::Span<const NameId> scopes) {
    Names labels;
    for (const NameId scope : scopes) {
      if (labels_[scope] != kNoId) labels.push_back(labels_[scope]);
    }
    absl::c_sort(labels);
    labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
    return labels;
  }

  Products& products_;
  NameCache<NameId> labels_;
  absl::flat_hash_map<NameId, Sums> by_scope_;
};

class FlopsSteps final : public ProcessReport {
 public:
  explicit FlopsSteps(ProcessContext& context) : ProcessReport(context) {
    auto& steps = context.Use<StepWork>();
    steps.CountProducts(context.Use<Products>());
    steps.Subscribe([this](const CompletedStep& step) { Add(step); });
  }

  Table Finish() override {
    Table table = TakeTable(
        "FLOPs by step", Join<Column>({{{"step", Unit::kId, "Step"},
                                        {"elapsed_ns", Unit::kNs, "Elapsed"}},
                                       UtilizationColumns()}));
    AddUtilizationNotes(table);
    return table;
  }

 private:
  void Add(const CompletedStep& step) {
    constexpr size_t kMaxSteps = 100'000;  // Per process, to bound memory.
    if (step.products.calls == 0) return;
    if (++count_ > kMaxSteps) {
      return AddWarning(
          "flops-steps shows only a process's first 100,000 steps; see --from");
    }
    AddRow(Join<Cell>({{step.step.number, step.elapsed_ns},
                       UtilizationCells(step.products, step.elapsed_ns,
                                        step.devices.count())}));
  }

  size_t count_ = 0;
};

}  // namespace

const ReportKind kFlops = {"flops",
                           "the FLOP/s of PyTorch operators, by input shapes",
                           FactoryOf<Flops>(),
                           /*by_default=*/true,
                           {"flops-scopes", "flops-steps"}};
const ReportKind kFlopsScopes = {
    "flops-scopes", "model FLOP utilization by module and scope",
    FactoryOf<FlopsScopes>(), /*by_default=*/false};
const ReportKind kFlopsSteps = {"flops-steps", "model FLOP utilization by step",
                                FactoryOf<FlopsSteps>(), /*by_default=*/false};

}  // namespace gpuprof::analysis
