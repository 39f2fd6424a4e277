// A call is complete when its scope ends, because each launch call comes with
// its GPU work. A replay is complete at the launch of its graph.
#include "analysis/trackers/products.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "common/format/pytorch_operators.h"

namespace gpuprof::analysis {

using format::kNoId;
using format::NameId;

bool UsesTf32(absl::string_view kernel) {
  constexpr absl::string_view kParts[] = {
      "tf32", "xf32", "tensorop", "s1688", "s16816", "nvjet", "_s_mx_"};
  const std::string lower = absl::AsciiStrToLower(kernel);
  return absl::c_any_of(kParts, [&](absl::string_view part) {
    return absl::StrContains(lower, part);
  });
}

std::optional<double> ProductCall::IdealNs() const {
  const std::optional<double> peak =
      peaks == nullptr ? std::nullopt : peaks->flops_per_s(precision);
  if (!peak) return std::nullopt;
  return 1e9 * product->needed_flops() / *peak;
}

Products::Products(ProcessContext& context)
    : context_(context),
      names_(context.names()),
      classes_(context.Use<KernelClasses>()),
      has_formula_([this](NameId id) {
        return names_.IsOperator(id) &&
               Product::HasFormula(format::WithoutShapes(names_[id]));
      }),
      uses_tf32_(names_, UsesTf32),
      is_launch_(names_, [](absl::string_view call) {
        return absl::StrContains(call, "Launch");
      }) {}

const format::Device* Products::DeviceOf(uint32_t id) const {
  if (const format::Device* device = context_.DeviceOf(id)) return device;
  if (context_.devices().empty()) return nullptr;
  const format::Device& first = context_.devices().begin()->second;
  const bool are_alike =
      absl::c_all_of(context_.devices(), [&](const auto& entry) {
        return entry.second.name == first.name &&
               entry.second.multiprocessors == first.multiprocessors;
      });
  return are_alike && first.vendor == format::Vendor::kAmd ? &first : nullptr;
}

const PeakRates& Products::PeaksOf(uint32_t device) {
  const auto [entry, added] = peaks_.try_emplace(device);
  if (added) {
    if (const format::Device* properties = DeviceOf(device)) {
      entry->second = PeakRates::Of(*properties);
    }
    entry->second.Override(context_.selection().filter.peaks);
  }
  return entry->second;
}

const ShapedProduct* Products::Find(
    NameId name, absl::Span<const format::Argument> arguments) {
  if (!has_formula_[name]) return nullptr;
  const absl::string_view text = names_[name];
  const absl::string_view op = format::WithoutShapes(text);
  // An operator from NVTX has its shapes in its name.
  const absl::string_view shapes =
      format::TextOf(arguments, format::kShapesKey, names_);
  const OperatorInputs inputs = {
      shapes.empty() ? absl::StripLeadingAsciiWhitespace(text.substr(op.size()))
                     : shapes,
      format::TextOf(arguments, format::kDtypesKey, names_),
      format::TextOf(arguments, format::kScalarsKey, names_)};
  key_.clear();
  absl::StrAppend(&key_, op, inputs.shapes, inputs.dtypes, inputs.scalars);
  const auto [entry, added] = products_.try_emplace(key_);
  if (const auto product = added ? Product::Of(op, inputs) : std::nullopt) {
    entry->second = {*product, names_.Intern(op), names_.Intern(inputs.shapes),
                     names_.Intern(inputs.scalars)};
  }
  return entry->second ? &*entry->second : nullptr;
}

std::pair<const reader::LaunchScope*, const ShapedProduct*>
Products::FindAround(const reader::LaunchScope* innermost) {
  std::pair<const reader::LaunchScope*, const ShapedProduct*> found;
  for (const auto* scope = innermost; scope != nullptr && scope->op != kNoId;
       scope = scope->parent.get()) {
    if (const ShapedProduct* product = Find(scope->name, scope->arguments)) {
      found = {scope, product};
    }
  }
  return found;
}

const ShapedProduct* Products::Of(const reader::GpuWork& work) {
  return FindAround(work.captured != nullptr ? work.captured : work.scope)
      .second;
}

bool Products::IsUncounted(const reader::GpuWork& work) {
  if (work.kernel == nullptr) return false;
  const KernelClass kernel_class = classes_.Of(work);
  return (kernel_class == KernelClass::kGemm ||
          kernel_class == KernelClass::kConvolution ||
          kernel_class == KernelClass::kAttention) &&
         Of(work) == nullptr;
}

void Products::AddWork(const reader::LaunchedWork& work, ProductCall& call) {
  call.gpu_ns += work.duration_ns;
  call.device = work.device;
  call.peaks = &PeaksOf(work.device);
  if (call.precision == Precision::kFp32 && work.kernel != kNoId &&
      uses_tf32_[work.kernel]) {
    call.precision = Precision::kTf32;
  }
}

void Products::Publish(const ProductCall& call) const {
  const Selection& selection = context_.selection();
  if (!selection.WantsTime(call.time_ns) ||
      !selection.WantsDevice(call.device)) {
    return;
  }
  for (const auto& subscriber : subscribers_) subscriber(call);
}

void Products::OnThreadEvents(uint32_t tid,
                              absl::Span<const reader::ThreadEvent> events) {
  if (!names_.has_operators() || subscribers_.empty()) return;
  Thread& thread = threads_[tid];
  ProductCall& call = thread.call;
  for (const reader::ThreadEvent& event : events) {
    if (event.begins_scope()) {
      if (call.product == nullptr && has_formula_[event.name]) {
        call = {Find(event.name, event.arguments()), event.time_ns};
        if (call.product != nullptr) call.precision = call.product->precision;
        thread.depth = thread.scopes.size();
        thread.has_empty_launch = false;
      }
      thread.scopes.push_back(event.name);
    } else if (event.ends_scope() && !thread.scopes.empty()) {
      thread.scopes.pop_back();
      if (call.product == nullptr || thread.scopes.size() > thread.depth) {
        continue;
      }
      call.scopes = thread.scopes;
      if (event.kind == reader::ThreadEvent::Kind::kScopeEnd &&
          !thread.has_empty_launch) {
        Publish(call);
      }
      call = {};
    }
  }
}

void Products::PublishReplay(const format::ApiCall& launch,
                             absl::Span<const reader::LaunchedWork> launched) {
  // In the order of their first work.
  std::vector<std::pair<const reader::LaunchScope*, ProductCall>> calls;
  absl::flat_hash_map<const reader::LaunchScope*, size_t> indices;
  for (const reader::LaunchedWork& work : launched) {
    const auto [scope, product] = FindAround(work.captured);
    if (product == nullptr) continue;
    const auto [entry, added] = indices.try_emplace(scope, calls.size());
    if (added) {
      calls.emplace_back(scope, ProductCall{product, launch.span.start_ns,
                                            product->precision});
    }
    AddWork(work, calls[entry->second].second);
  }
  std::vector<NameId> scopes;
  for (auto& [scope, call] : calls) {
    scopes = threads_[launch.tid].scopes;
    for (const auto* outer : reader::OutermostFirst(scope->parent.get())) {
      scopes.push_back(outer->name);
    }
    call.scopes = scopes;
    Publish(call);
  }
}

void Products::OnApiCall(const format::ApiCall& call,
                         absl::Span<const reader::LaunchedWork> launched) {
  if (!names_.has_operators() || subscribers_.empty()) return;
  Thread& thread = threads_[call.tid];
  if (thread.call.product == nullptr) return PublishReplay(call, launched);
  thread.has_empty_launch |= launched.empty() && is_launch_[call.name];
  for (const reader::LaunchedWork& work : launched) AddWork(work, thread.call);
}

}  // namespace gpuprof::analysis
