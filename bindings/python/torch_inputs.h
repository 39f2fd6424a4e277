// Formats the shapes and types of the inputs of a PyTorch operator.
#ifndef GPUPROF_BINDINGS_PYTHON_TORCH_INPUTS_H_
#define GPUPROF_BINDINGS_PYTHON_TORCH_INPUTS_H_

#include <array>
#include <charconv>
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

// Where the installed PyTorch keeps what InputText reads. Offsets are in bytes.
struct TensorLayout {
  uint32_t tensor_tag = 0;
  uint32_t list_tag = 0;
  size_t list_items = 0;  // The std::vector<IValue> in c10::detail::ListImpl.
  size_t sizes = 0;       // The c10::impl::SizesAndStrides in c10::TensorImpl.
  size_t dtype = 0;       // The caffe2::TypeMeta in c10::TensorImpl.
  const void* undefined_tensor = nullptr;
  std::vector<std::string> dtype_names;  // By the TypeMeta's index.
};

// The shapes are written as torch.profiler writes them: "[[8, 4], [4, 2], []]",
// where "[]" is an input that has no shape. The types are those of the tensors
// alone, and of the first tensor of a list: "float32, float32".
class InputText {
 public:
  InputText(const TensorLayout& layout, std::span<const TorchValue> inputs)
      : layout_(layout) {
    shapes_.Add("[");
    for (const TorchValue& input : inputs) {
      if (&input != inputs.data()) shapes_.Add(", ");
      if (input.tag == layout.list_tag) {
        AddList(input.payload);
      } else {
        AddShape(input);
        AddType(input);
      }
    }
    shapes_.Add("]");
  }

  // False if no input is a tensor, or if the text is too long for an argument.
  [[nodiscard]] bool is_valid() const {
    return dtypes_.size != 0 && !shapes_.is_full() && !dtypes_.is_full();
  }
  [[nodiscard]] std::string_view shapes() const { return shapes_.view(); }
  [[nodiscard]] std::string_view dtypes() const { return dtypes_.view(); }

 private:
  // NOLINTNEXTLINE(*-member-init): zeroing would slow down every operator.
  struct Text {
    static constexpr size_t kMaxBytes = 512;
    // No single piece is longer.
    static constexpr size_t kMaxPieceBytes = 32;

    [[nodiscard]] bool is_full() const { return size > kMaxBytes; }
    [[nodiscard]] std::string_view view() const { return {bytes.data(), size}; }
    void Add(std::string_view piece) {
      if (!is_full()) size += piece.copy(&bytes[size], kMaxPieceBytes);
    }
    void Add(int64_t number) {
      if (is_full()) return;
      char* const at = &bytes[size];
      size += std::to_chars(at, at + kMaxPieceBytes, number).ptr - at;
    }

    std::array<char, kMaxBytes + kMaxPieceBytes> bytes;
    size_t size = 0;
  };

  [[nodiscard]] bool IsTensor(const TorchValue& value) const {
    return value.tag == layout_.tensor_tag &&
           value.payload != layout_.undefined_tensor;
  }

  [[nodiscard]] std::span<const int64_t> SizesOf(const void* tensor) const {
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
    return {sizes, count == 1 && sizes[0] == 0 ? 0 : count};
  }

  void AddShape(const TorchValue& value) {
    shapes_.Add("[");
    if (IsTensor(value)) {
      const std::span<const int64_t> sizes = SizesOf(value.payload);
      for (const int64_t& size : sizes) {
        if (&size != sizes.data()) shapes_.Add(", ");
        shapes_.Add(size);
      }
    }
    shapes_.Add("]");
  }

  void AddType(const TorchValue& value) {
    if (!IsTensor(value)) return;
    const auto index = ReadField<uint16_t>(value.payload, layout_.dtype);
    if (dtypes_.size != 0) dtypes_.Add(", ");
    dtypes_.Add(index < layout_.dtype_names.size()
                    ? std::string_view(layout_.dtype_names[index])
                    : "other");
  }

  // A long list, such as all parameters of a model, is written as "[]".
  void AddList(const void* list) {
    constexpr size_t kMaxTensors = 16;
    const std::span<const TorchValue> items(
        ReadField<const TorchValue*>(list, layout_.list_items),
        ReadField<const TorchValue*>(list, layout_.list_items + sizeof(void*)));
    shapes_.Add("[");
    if (!items.empty() && IsTensor(items.front())) {
      AddType(items.front());
      for (const TorchValue& item : items) {
        if (items.size() > kMaxTensors) break;
        if (&item != items.data()) shapes_.Add(", ");
        AddShape(item);
      }
    }
    shapes_.Add("]");
  }

  const TensorLayout& layout_;
  Text shapes_;
  Text dtypes_;
};

}  // namespace gpuprof::python

#endif  // GPUPROF_BINDINGS_PYTHON_TORCH_INPUTS_H_
