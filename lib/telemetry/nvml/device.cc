#include "telemetry/nvml/device.h"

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
  lost_ |= result == NVML_ERROR_GPU_IS_LOST;
  if (result == NVML_ERROR_NOT_SUPPORTED ||
      result == NVML_ERROR_NO_PERMISSION ||
      result == NVML_ERROR_FUNCTION_NOT_FOUND ||
      result == NVML_ERROR_INVALID_ARGUMENT) {
    refused_.insert(question);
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
  if (asked.empty() || !Ask(nvml_.DeviceGetFieldValues,
                            static_cast<int>(asked.size()), asked.data())) {
    return;
  }
  for (size_t i = 0; i < asked.size(); ++i) {
    if (Note(question(*askers[i]), asked[i].nvmlReturn)) {
      askers[i]->value = ValueOf(asked[i]);
    }
  }
}

}  // namespace gpuprof::telemetry
