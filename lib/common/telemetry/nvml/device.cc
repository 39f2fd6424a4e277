// Handles the results of NVML queries on one GPU: remembers which queries are
// unsupported, so that they are not repeated, and detects a GPU that has fallen
// off the bus or needs a reset. Also reads batches of NVML field values.
#include "common/telemetry/nvml/device.h"

#include <vector>

namespace gpuprof::telemetry {
namespace {

std::optional<uint64_t> ValueOf(const nvmlFieldValue_t& field) {
  const auto if_non_negative = [](auto number) {
    return number >= 0 ? std::optional(static_cast<uint64_t>(number))
                       : std::nullopt;
  };
  switch (field.valueType) {
    case NVML_VALUE_TYPE_UNSIGNED_SHORT:
      return field.value.usVal;
    case NVML_VALUE_TYPE_UNSIGNED_INT:
      return field.value.uiVal;
    case NVML_VALUE_TYPE_UNSIGNED_LONG:
      return field.value.ulVal;
    case NVML_VALUE_TYPE_UNSIGNED_LONG_LONG:
      return field.value.ullVal;
    case NVML_VALUE_TYPE_SIGNED_INT:
      return if_non_negative(field.value.siVal);
    case NVML_VALUE_TYPE_SIGNED_LONG_LONG:
      return if_non_negative(field.value.sllVal);
    default:
      return std::nullopt;
  }
}

}  // namespace

bool Device::CheckResult(const QueryKey& key, nvmlReturn_t result) {
  switch (result) {
    case NVML_ERROR_GPU_IS_LOST:
    case NVML_ERROR_RESET_REQUIRED:
      lost_ = true;
      break;
    case NVML_ERROR_NOT_SUPPORTED:
    case NVML_ERROR_NO_PERMISSION:
    case NVML_ERROR_FUNCTION_NOT_FOUND:
    case NVML_ERROR_INVALID_ARGUMENT:
    case NVML_ERROR_ARGUMENT_VERSION_MISMATCH:
    case NVML_ERROR_DEPRECATED:
      unsupported_.insert(key);
      break;
    default:
      break;
  }
  return result == NVML_SUCCESS;
}

void Device::Read(absl::Span<Field> fields) {
  const auto key = [](const Field& field) {
    return QueryKey(nullptr, uint64_t{field.id} << 32 | field.scope);
  };
  std::vector<nvmlFieldValue_t> requests;
  std::vector<Field*> targets;
  for (Field& field : fields) {
    field.value.reset();
    if (unsupported_.contains(key(field))) continue;
    requests.push_back({.fieldId = field.id, .scopeId = field.scope});
    targets.push_back(&field);
  }
  if (lost_ || requests.empty()) return;
  // The whole call may fail if the GPU supports none of these fields. It may
  // still support others, so the failure is recorded for each field and not for
  // the function.
  const nvmlReturn_t call_result = nvml_.DeviceGetFieldValues(
      handle_, static_cast<int>(requests.size()), requests.data());
  for (size_t i = 0; i < requests.size(); ++i) {
    if (CheckResult(key(*targets[i]), call_result == NVML_SUCCESS
                                          ? requests[i].nvmlReturn
                                          : call_result)) {
      targets[i]->value = ValueOf(requests[i]);
    }
  }
}

}  // namespace gpuprof::telemetry
