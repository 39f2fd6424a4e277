#include "common/telemetry/nvml/device.h"

#include <vector>

namespace gpuprof::telemetry {
namespace {

std::optional<uint64_t> ValueOf(const nvmlFieldValue_t& field) {
  const auto unless_negative = [](auto number) {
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
      return unless_negative(field.value.siVal);
    case NVML_VALUE_TYPE_SIGNED_LONG_LONG:
      return unless_negative(field.value.sllVal);
    default:
      return std::nullopt;
  }
}

}  // namespace

bool Device::Note(const Question& question, nvmlReturn_t result) {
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
      refused_.insert(question);
      break;
    default:
      break;
  }
  return result == NVML_SUCCESS;
}

void Device::Read(absl::Span<Field> fields) {
  const auto question = [](const Field& field) {
    return Question(nullptr, uint64_t{field.id} << 32 | field.scope);
  };
  std::vector<nvmlFieldValue_t> asked;
  std::vector<Field*> askers;
  for (Field& field : fields) {
    field.value.reset();
    if (refused_.contains(question(field))) continue;
    asked.push_back({.fieldId = field.id, .scopeId = field.scope});
    askers.push_back(&field);
  }
  if (lost_ || asked.empty()) return;
  // It may fail as a whole if it has none of them, and still have others.
  const nvmlReturn_t whole = nvml_.DeviceGetFieldValues(
      handle_, static_cast<int>(asked.size()), asked.data());
  for (size_t i = 0; i < asked.size(); ++i) {
    if (Note(question(*askers[i]),
             whole == NVML_SUCCESS ? asked[i].nvmlReturn : whole)) {
      askers[i]->value = ValueOf(asked[i]);
    }
  }
}

}  // namespace gpuprof::telemetry
