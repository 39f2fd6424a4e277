// Parses the input values, types and shapes that torch.profiler records for an
// operator, and converts them to the arguments of gpuprof.torch.
#include "reader/import/chrome/operator_inputs.h"

#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace gpuprof::reader::chrome {
namespace {

constexpr size_t kMaxTextBytes = 512;  // As in gpuprof.torch.

struct ElementType {
  absl::string_view cpp_name;
  absl::string_view dtype;
  double bytes;
};

// Returns null for a type that is not a tensor's, such as "Scalar".
const ElementType* FindType(absl::string_view cpp_name) {
  static constexpr ElementType kTypes[] = {
      {"float", "float32", 4},
      {"c10::BFloat16", "bfloat16", 2},
      {"c10::Half", "float16", 2},
      {"double", "float64", 8},
      {"bool", "bool", 1},
      {"signed char", "int8", 1},
      {"unsigned char", "uint8", 1},
      {"short int", "int16", 2},
      {"int", "int32", 4},
      {"long int", "int64", 8},
      {"long", "int64", 8},
      {"c10::complex<float>", "complex64", 8},
      {"c10::complex<double>", "complex128", 16},
      {"c10::Float8_e4m3fn", "float8_e4m3fn", 1},
      {"c10::Float8_e4m3fnuz", "float8_e4m3fnuz", 1},
      {"c10::Float8_e5m2", "float8_e5m2", 1},
      {"c10::Float8_e5m2fnuz", "float8_e5m2fnuz", 1}};
  static constexpr ElementType kOther = {"", "other", NAN};
  for (const ElementType& type : kTypes) {
    if (type.cpp_name == cpp_name) return &type;
  }
  return absl::StartsWith(cpp_name, "c10::") ? &kOther : nullptr;
}

// Appends `item` to a text such as "[[2, 3], [4", with a comma if needed.
void AppendItem(std::string& list, absl::string_view item) {
  if (list.size() > kMaxTextBytes) return;
  if (!list.empty() && list.back() != '[') list += ", ";
  list.append(item.data(), item.size());
}

// Appends a shape, or a list of shapes, to `text`. Returns the shape's number
// of elements, or NaN for a list.
// NOLINTNEXTLINE(misc-no-recursion): it recurses once.
double ReadShape(JsonScanner& json, std::string& text, bool may_be_list) {
  double elements = 1;
  AppendItem(text, "[");
  json.ReadArray([&] {  // NOLINT(misc-no-recursion)
    if (may_be_list && json.Peek() == '[') {
      ReadShape(json, text, /*may_be_list=*/false);
      elements = NAN;
      return;
    }
    const int64_t size = json.ReadInt().value_or(-1);
    AppendItem(text, absl::AlphaNum(size).Piece());
    elements *= size < 0 ? NAN : static_cast<double>(size);
  });
  text += ']';
  return elements;
}

std::string DtypesText(const std::vector<std::string>& types) {
  if (types.empty()) return "unknown";
  std::string text;
  for (const std::string& name : types) {
    if (const ElementType* type = FindType(name)) AppendItem(text, type->dtype);
  }
  return text.empty() ? "none" : text;
}

// Turns "", "[2, 2]", "0.5" and "True" into "[[], [2, 2], [], [1]]".
std::string ScalarsText(const std::vector<std::string>& values) {
  std::string text = "[";
  for (const std::string& value : values) {
    const std::string numbers = absl::StrReplaceAll(
        value, {{"True", "1"}, {"False", "0"}, {"[", ""}, {"]", ""}});
    const bool are_integers =
        numbers.find_first_not_of("-0123456789, ") == std::string::npos;
    AppendItem(text, absl::StrCat("[", are_integers ? numbers : "", "]"));
  }
  return text + "]";
}

}  // namespace

void OperatorInputs::Clear() {
  values.clear();
  types.clear();
  elements.clear();
  for (std::string& text : texts) text.clear();
}

bool OperatorInputs::Read(JsonScanner& json, absl::string_view key,
                          absl::string_view name) {
  std::string& shapes = texts[0];
  if (key == "Concrete Inputs" &&
      (name.empty() || IsC10dName(name) || format::HasScalars(name))) {
    json.ReadArray([&] { json.ReadText(values.emplace_back()); });
  } else if (key == "Input type") {
    json.ReadArray([&] { json.ReadText(types.emplace_back()); });
  } else if (key == "Input Dims" || key == "Input dims") {
    shapes = "[";
    json.ReadArray([&] {
      elements.push_back(ReadShape(json, shapes, /*may_be_list=*/true));
    });
    shapes += ']';
  } else if (key == "arguments") {  // From `gpuprof export`.
    json.ReadObject([&](absl::string_view inner) {
      const size_t index = absl::c_find(kKeys, inner) - kKeys.begin();
      index < texts.size() ? json.ReadText(texts[index]) : json.Skip();
    });
  } else {
    return false;
  }
  return true;
}

OperatorInputs::Texts OperatorInputs::ToTexts(absl::string_view name) const {
  Texts result = texts;
  auto& [shapes, dtypes, scalars] = result;
  if (dtypes.empty()) dtypes = DtypesText(types);
  if (!values.empty() && format::HasScalars(name)) {
    scalars = ScalarsText(values);
  }
  for (std::string& text : result) {
    if (text.size() > kMaxTextBytes) text = "too long";
  }
  return result;
}

std::optional<uint64_t> OperatorInputs::Bytes() const {
  constexpr double kMaxBytes = 1e15;  // A double counts exactly up to here.
  if (types.empty() || types.size() != elements.size()) return std::nullopt;
  double bytes = 0;
  for (size_t i = 0; i < types.size(); ++i) {
    const ElementType* type = FindType(types[i]);
    bytes += elements[i] * (type == nullptr ? NAN : type->bytes);
  }
  if (std::isnan(bytes) || bytes > kMaxBytes) return std::nullopt;
  return static_cast<uint64_t>(bytes);
}

std::optional<uint32_t> OperatorInputs::NumberAt(size_t index) const {
  uint32_t number = 0;
  if (index >= values.size() || !absl::SimpleAtoi(values[index], &number)) {
    return std::nullopt;
  }
  return number;
}

}  // namespace gpuprof::reader::chrome
