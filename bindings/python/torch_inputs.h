// Reads the shapes and types of the inputs of a PyTorch operator.
#ifndef GPUPROF_BINDINGS_PYTHON_TORCH_INPUTS_H_
#define GPUPROF_BINDINGS_PYTHON_TORCH_INPUTS_H_

#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace gpuprof::python {

template <typename T>
T ReadField(const void* object, size_t offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(object) + offset, sizeof(value));
  return value;
}

// c10::IValue, a tagged union.
struct TorchValue {
  const void* payload;
  uint32_t tag;
};

// Where the installed PyTorch keeps what InputWalker reads. Offsets are in
// bytes.
struct TensorLayout {
  uint32_t tensor_tag = 0;
  uint32_t list_tag = 0;
  uint32_t int_tag = 0;
  uint32_t bool_tag = 0;
  size_t list_items = 0;  // The std::vector<IValue> in c10::detail::ListImpl.
  size_t sizes = 0;       // The c10::impl::SizesAndStrides in c10::TensorImpl.
  size_t dtype = 0;       // The caffe2::TypeMeta in c10::TensorImpl.
  const void* undefined_tensor = nullptr;
  std::vector<std::string> dtype_names;  // By the TypeMeta's index.
};

// Whether an operator's FLOPs depend on inputs that are not tensors, such as a
// stride. lib/common/format/pytorch_operators.h has the same test.
inline bool HasScalars(std::string_view name) {
  return name.starts_with("aten::convolution") ||
         name.starts_with("aten::_scaled_dot_product");
}

// Walks over an operator's inputs, and describes them to a `Writer`, which has
// the methods Open, Close, Size and Type.
template <typename Writer>
class InputWalker {
 public:
  InputWalker(const TensorLayout& layout, Writer& writer)
      : layout_(layout), writer_(writer) {}

  void Walk(std::span<const TorchValue> inputs) {
    writer_.Open();
    for (const TorchValue& input : inputs) {
      writer_.Open();
      if (input.tag == layout_.list_tag) {
        WalkList(input.payload);
      } else if (IsTensor(input)) {
        WriteSizes(input.payload);
        WriteType(input.payload);
      }
      writer_.Close();
    }
    writer_.Close();
  }

  // Describes the integers and booleans of each input as if they were its
  // shape.
  void WalkScalars(std::span<const TorchValue> inputs) {
    writer_.Open();
    for (const TorchValue& input : inputs) {
      writer_.Open();
      if (input.tag == layout_.list_tag) {
        for (const TorchValue& item : ItemsOf(input.payload)) WriteScalar(item);
      } else {
        WriteScalar(input);
      }
      writer_.Close();
    }
    writer_.Close();
  }

 private:
  [[nodiscard]] std::span<const TorchValue> ItemsOf(const void* list) const {
    return {
        ReadField<const TorchValue*>(list, layout_.list_items),
        ReadField<const TorchValue*>(list, layout_.list_items + sizeof(void*))};
  }

  void WriteScalar(const TorchValue& value) {
    if (value.tag == layout_.int_tag) {
      writer_.Size(ReadField<int64_t>(&value, 0));
    } else if (value.tag == layout_.bool_tag) {
      writer_.Size(ReadField<uint8_t>(&value, 0));
    }
  }

  [[nodiscard]] bool IsTensor(const TorchValue& value) const {
    return value.tag == layout_.tensor_tag &&
           value.payload != layout_.undefined_tensor;
  }

  void WriteSizes(const void* tensor) {
    // C10_SIZES_AND_STRIDES_MAX_INLINE_SIZE. More sizes are on the heap.
    constexpr size_t kMaxInline = 5;
    const auto count = ReadField<size_t>(tensor, layout_.sizes);
    const size_t storage = layout_.sizes + sizeof(size_t);
    const auto* sizes =
        count > kMaxInline
            ? ReadField<const int64_t*>(tensor, storage)
            : static_cast<const int64_t*>(tensor) + storage / sizeof(int64_t);
    // Nested tensors, and those with symbolic sizes, keep their real sizes
    // elsewhere and have the shape [0] here.
    if (count == 1 && sizes[0] == 0) return;
    for (const int64_t size : std::span(sizes, count)) writer_.Size(size);
  }

  void WriteType(const void* tensor) {
    writer_.Type(ReadField<uint16_t>(tensor, layout_.dtype));
  }

  // A long list, such as all parameters of a model, gets no shapes.
  void WalkList(const void* list) {
    constexpr size_t kMaxTensors = 16;
    const std::span<const TorchValue> items = ItemsOf(list);
    if (items.empty() || !IsTensor(items.front())) return;
    WriteType(items.front().payload);
    if (items.size() > kMaxTensors) return;
    for (const TorchValue& item : items) {
      writer_.Open();
      if (IsTensor(item)) WriteSizes(item.payload);
      writer_.Close();
    }
  }

  const TensorLayout& layout_;
  Writer& writer_;
};

// A Writer that computes a 64-bit hash.
struct InputHash {
  void Add(uint64_t word) {
    const __uint128_t product = __uint128_t{value ^ word} * 0x9E3779B97F4A7C15;
    value = static_cast<uint64_t>(product ^ product >> 64);
  }
  void Open() { value += 0x632BE59BD9B4E019; }
  void Close() { Add(~uint64_t{0}); }
  void Size(int64_t size) { Add(size); }
  void Type(uint16_t index) { Add(uint64_t{index + 1U} << 47); }

  uint64_t value;
};

// A Writer that formats the shapes as torch.profiler does: "[[8, 4], [4, 2],
// []]", where "[]" is an input without a shape. The types are those of the
// tensors alone, and of the first tensor of a list: "float32, float32".
struct InputText {
  void Separate() {
    if (!shapes.empty() && shapes.back() != '[') shapes += ", ";
  }
  void Open() {
    Separate();
    shapes += '[';
  }
  void Close() { shapes += ']'; }
  void Size(int64_t size) {
    Separate();
    shapes += std::to_string(size);
  }
  void Type(uint16_t index) {
    if (!dtypes.empty()) dtypes += ", ";
    dtypes += index < dtype_names.size() ? dtype_names[index] : "other";
  }

  const std::vector<std::string>& dtype_names;
  std::string shapes = {};
  std::string dtypes = {};
};

}  // namespace gpuprof::python

#endif  // GPUPROF_BINDINGS_PYTHON_TORCH_INPUTS_H_
