// One formula for each family of operators, and a table that says where each
// operator has its inputs. A multiply-add is two FLOPs; a bias and the softmax
// count as none.
#include "analysis/totals/product.h"

#include <cmath>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"

namespace gpuprof::analysis {
namespace {

using Sizes = std::vector<double>;

// A text such as "[[2, 3], [], [4]]", which has one list for each input.
class Lists {
 public:
  explicit Lists(absl::string_view text) {
    int depth = 0;
    bool is_in_number = false;
    for (const char c : text) {
      if (c == '[' && ++depth == 2) lists_.emplace_back();
      if (c == ']' && --depth <= 0) break;
      if (depth == 2 && (absl::ascii_isdigit(c) || c == '-')) {
        if (!is_in_number) lists_.back().push_back(0);
        double& number = lists_.back().back();
        number = c == '-' ? NAN : 10 * number + (c - '0');
      }
      is_in_number = absl::ascii_isdigit(c) || c == '-';
    }
  }

  // Returns an empty list for an input that the text lacks.
  Sizes operator[](size_t input) const {
    return input < lists_.size() ? lists_[input] : Sizes();
  }

 private:
  std::vector<Sizes> lists_;
};

// The product of the sizes from `first` on, without the last `omitted`.
double CountElements(const Sizes& shape, size_t first = 0, size_t omitted = 0) {
  double elements = 1;
  for (size_t i = first; i + omitted < shape.size(); ++i) elements *= shape[i];
  return elements;
}

// What a formula reads, and the numbers of elements that it finds.
struct FormulaState {
  Lists shapes;
  Lists scalars;
  size_t first_input;
  size_t causal_input;
  Product product = {};
  double input_elements = 0;
  double output_elements = 0;
};

bool CountMatrixProduct(FormulaState& call) {
  const Sizes a = call.shapes[call.first_input];
  const Sizes b = call.shapes[call.first_input + 1];
  if (a.size() < 2 || a.size() != b.size() || a.back() != b[b.size() - 2]) {
    return false;
  }
  Product& product = call.product;
  product.m = a[a.size() - 2];
  product.k = a.back();
  product.n = b.back();
  product.flops = 2 * CountElements(a) * product.n;
  call.input_elements = CountElements(a) + CountElements(b);
  if (call.first_input == 1) {
    call.input_elements += CountElements(call.shapes[0]);
  }
  call.output_elements = CountElements(a, 0, 1) * product.n;
  return true;
}

// A list of one value applies to all axes.
double AlongAxis(const Sizes& values, size_t axis) {
  if (values.size() == 1) return values[0];
  return axis < values.size() ? values[axis] : NAN;
}

// The inputs are: input, weight, bias, stride, padding, dilation, transposed,
// output_padding, groups.
bool Convolution(FormulaState& call) {
  const Sizes input = call.shapes[0];
  const Sizes weight = call.shapes[1];
  const double transposed = AlongAxis(call.scalars[6], 0);
  if (input.size() < 3 || input.size() != weight.size() ||
      std::isnan(transposed)) {
    return false;
  }
  double positions = input[0];  // Of the output.
  for (size_t axis = 0; axis + 2 < input.size(); ++axis) {
    const double size = input[axis + 2];
    const double stride = AlongAxis(call.scalars[3], axis);
    const double padding = 2 * AlongAxis(call.scalars[4], axis);
    const double reach =
        AlongAxis(call.scalars[5], axis) * (weight[axis + 2] - 1);
    if (stride == 0) return false;
    positions *= transposed == 0
                     ? std::floor((size + padding - reach - 1) / stride) + 1
                     : (size - 1) * stride - padding + reach + 1 +
                           AlongAxis(call.scalars[7], axis);
  }
  call.product.flops =
      2 * CountElements(weight) *
      (transposed == 0 ? positions : input[0] * CountElements(input, 2));
  call.input_elements = CountElements(input) + CountElements(weight);
  call.output_elements =
      positions *
      (transposed == 0 ? weight[0] : weight[1] * AlongAxis(call.scalars[8], 0));
  return true;
}

// The inputs are: grad_output, input, weight, bias_sizes, stride, padding,
// dilation, transposed, output_padding, groups, output_mask. The gradients of
// the input and of the weight each cost as much as the forward pass.
bool ConvolutionBackward(FormulaState& call) {
  const Sizes gradient = call.shapes[0];
  const Sizes input = call.shapes[1];
  const Sizes weight = call.shapes[2];
  const Sizes transposed = call.scalars[7];
  const Sizes mask = call.scalars[10];
  if (weight.size() < 3 || gradient.size() != weight.size() ||
      input.size() != weight.size() || transposed.empty() || mask.size() < 2) {
    return false;
  }
  const double positions =
      input[0] * CountElements(transposed[0] == 0 ? gradient : input, 2);
  // FlopCounterMode ignores the groups in the weight's gradient, and so counts
  // that of a grouped convolution `groups` times. This does not.
  const double gradients = mask[0] + mask[1];
  call.product.flops = 2 * CountElements(weight) * positions * gradients;
  call.input_elements = CountElements(gradient) +
                        mask[0] * CountElements(weight) +
                        mask[1] * CountElements(input);
  call.output_elements =
      mask[0] * CountElements(input) + mask[1] * CountElements(weight);
  return true;
}

// The query, key and value have the shape [..., heads, tokens, features]. The
// backward pass begins with the output's gradient. It computes the scores
// again, and then four gradients.
bool Attention(FormulaState& call) {
  const bool is_backward = call.first_input == 1;
  const Sizes query = call.shapes[call.first_input];
  const Sizes key = call.shapes[call.first_input + 1];
  const Sizes value = call.shapes[call.first_input + 2];
  if (query.size() < 3 || key.size() != query.size() ||
      value.size() != query.size() || key.back() != query.back()) {
    return false;
  }
  const double rows = CountElements(query, 0, 1);
  const double keys = key[key.size() - 2];
  call.product.flops = 2 * rows * keys *
                       (is_backward ? 3 * query.back() + 2 * value.back()
                                    : query.back() + value.back());
  // With other lengths, the kernels disagree on which part is masked.
  if (call.scalars[call.causal_input] == Sizes{1} &&
      keys == query[query.size() - 2]) {
    call.product.masked_flops = call.product.flops / 2;
  }
  const double operands =
      CountElements(query) + CountElements(key) + CountElements(value);
  const double result = rows * value.back();
  call.input_elements = is_backward ? operands + 2 * result : operands;
  call.output_elements = is_backward ? operands : result;
  return true;
}

struct Formula {
  absl::string_view op;  // Without "aten::".
  bool (*count)(FormulaState&);
  size_t first_input = 0;
  size_t causal_input = 0;
};

constexpr Formula kFormulas[] = {
    {"mm", CountMatrixProduct},
    {"bmm", CountMatrixProduct},
    {"_scaled_mm", CountMatrixProduct},
    {"_int_mm", CountMatrixProduct},
    {"addmm", CountMatrixProduct, 1},
    {"addmm_", CountMatrixProduct, 1},
    {"_addmm_activation", CountMatrixProduct, 1},
    {"baddbmm", CountMatrixProduct, 1},
    {"baddbmm_", CountMatrixProduct, 1},
    {"convolution", Convolution},
    {"convolution_backward", ConvolutionBackward},
    {"_scaled_dot_product_flash_attention", Attention, 0, 4},
    {"_scaled_dot_product_flash_attention_backward", Attention, 1, 11},
    {"_scaled_dot_product_flash_attention_for_cpu", Attention, 0, 4},
    {"_scaled_dot_product_flash_attention_for_cpu_backward", Attention, 1, 7},
    {"_scaled_dot_product_efficient_attention", Attention, 0, 6},
    {"_scaled_dot_product_efficient_attention_backward", Attention, 1, 11},
    {"_scaled_dot_product_cudnn_attention", Attention, 0, 6},
    {"_scaled_dot_product_cudnn_attention_backward", Attention, 1, 14}};

const Formula* FindFormula(absl::string_view op) {
  if (!absl::ConsumePrefix(&op, "aten::")) return nullptr;
  const auto* const found = absl::c_find_if(
      kFormulas, [op](const Formula& formula) { return formula.op == op; });
  return found == std::end(kFormulas) ? nullptr : found;
}

struct ElementType {
  absl::string_view dtype;  // A prefix of its name.
  Precision precision;
  double input_bytes;
  double output_bytes;
};

constexpr ElementType kElementTypes[] = {
    {"float64", Precision::kFp64, 8, 8}, {"float32", Precision::kFp32, 4, 4},
    {"float16", Precision::kFp16, 2, 2}, {"bfloat16", Precision::kBf16, 2, 2},
    {"float8", Precision::kFp8, 1, 2},   {"int8", Precision::kInt8, 1, 4}};

}  // namespace

bool Product::HasFormula(absl::string_view op) {
  return FindFormula(op) != nullptr;
}

std::optional<Product> Product::Of(absl::string_view op,
                                   const OperatorInputs& inputs) {
  constexpr double kMaxCount = 1e24;
  const Formula* formula = FindFormula(op);
  if (formula == nullptr) return std::nullopt;
  FormulaState call = {Lists(inputs.shapes), Lists(inputs.scalars),
                       formula->first_input, formula->causal_input};
  // The comparison also fails for NaN, which stands for a missing number.
  const auto is_valid = [](double count) {
    return count > 0 && count < kMaxCount;
  };
  if (!formula->count(call) || !is_valid(call.product.flops) ||
      !is_valid(call.input_elements) || !is_valid(call.output_elements)) {
    return std::nullopt;
  }
  for (const ElementType& type : kElementTypes) {
    if (!absl::StartsWith(inputs.dtypes, type.dtype)) continue;
    call.product.precision = type.precision;
    call.product.bytes = call.input_elements * type.input_bytes +
                         call.output_elements * type.output_bytes;
  }
  return call.product;
}

}  // namespace gpuprof::analysis
