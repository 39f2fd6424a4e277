// Fills the function tables of one binary's NVTX. Each has tables of its own.
#include <pthread.h>
#include <unistd.h>

#include <initializer_list>
#include <type_traits>
#include <utility>

#include "record/recorder/pushed_scopes.h"
#include "record/sources/cupti/cupti_source.h"
#include "record/sources/nvtx/events.h"
#include "record/sources/nvtx/nccl.h"
#include "record/sources/sources.h"

namespace gpuprof::nvtx {
namespace {

using recorder::AliasKey;
using recorder::NameOrigin;
using Domain = nvtxDomainHandle_t;
using Attributes = nvtxEventAttributes_t;

// Of nvToolsExtCuda.h and nvToolsExtCudaRt.h, which need CUDA's headers.
constexpr int32_t kDriverStream = 4 << 16 | 3;
constexpr int32_t kRuntimeStream = 5 << 16 | 1;

uint32_t Intern(absl::string_view text) {
  return recorder::InternName(text, NameOrigin::kComputed);
}

// `What` is char, wchar_t or Attributes.
template <typename What>
void Mark(Domain domain, const What* what) {
  Event::Of(StyleOf(domain), what).Mark();
}

template <typename What>
nvtxRangeId_t Start(Domain domain, const What* what) {
  return Event::Of(StyleOf(domain), what).Start();
}

void End(Domain /*domain*/, nvtxRangeId_t range) { recorder::EndRange(range); }

template <typename What>
int Push(Domain domain, const What* what) {
  const uint32_t style = StyleOf(domain);
  const int depth = Event::Of(style, what).Push(style);
#ifdef GPUPROF_HAVE_NVTX_PAYLOADS
  if constexpr (std::is_same_v<What, Attributes>) {
    // NVTX's own types of payload are all above zero.
    if (what != nullptr && what->size >= sizeof(*what) &&
        what->payloadType < 0) {
      NotePayloadOfPush(domain, *what);
    }
  }
#endif
  return depth;
}

int Pop(Domain domain) { return recorder::PopScope(StyleOf(domain)); }

template <typename Char>
void NameCategory(Domain domain, uint32_t category, const Char* name) {
  recorder::SetAlias(
      {AliasKey::kCategory,
       recorder::StructOf<recorder::Style>(StyleOf(domain)).domain, category},
      WithText(name, Intern));
}

void NameThreadById(uint32_t tid, uint32_t name) {
  // Many programs pass what pthread_self() returns.
  if (std::cmp_equal(tid, gettid()) ||
      tid == static_cast<uint32_t>(pthread_self())) {
    recorder::NameThisThread(name);
  } else {
    recorder::SetAlias({AliasKey::kThread, tid, 0}, name);
  }
}

template <typename Char>
void NameThread(uint32_t tid, const Char* name) {
  NameThreadById(tid, WithText(name, Intern));
}

template <typename Char>
void NameStream(void* stream, const Char* name) {
  cupti::NameStream(stream, WithText(name, Intern));
}

nvtxResourceHandle_t NameResource(Domain /*domain*/,
                                  nvtxResourceAttributes_t* resource) {
  if (resource == nullptr || resource->size < sizeof(*resource)) return nullptr;
  const auto name = [resource] {
    return WithText(resource->messageType, resource->message, Intern);
  };
  const int32_t type = resource->identifierType;
  if (type == NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE ||
      type == NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX) {
    NameThreadById(resource->identifier.ullValue, name());
  } else if (type == kDriverStream || type == kRuntimeStream) {
    cupti::NameStream(const_cast<void*>(resource->identifier.pValue), name());
  }
  return nullptr;
}

template <typename Char>
nvtxStringHandle_t Register(Domain domain, const Char* text) {
  return HandleOf<nvtxStringHandle_t>(
      WithText(text, [domain](absl::string_view all) {
        return recorder::InternName(all, NameOrigin::kComputed,
                                    StyleOf(domain));
      }));
}

template <typename Char>
Domain Create(const Char* name) {
  return WithText(name, CreateDomain);
}

// The same function without its first argument.
template <auto kFunction>
struct Plain;
template <typename Result, typename... Arguments,
          Result (*kFunction)(Domain, Arguments...)>
struct Plain<kFunction> {
  static Result Call(Arguments... arguments) {
    return kFunction(nullptr, arguments...);
  }
};

struct Slot {
  template <typename Function>
  Slot(unsigned at, Function* own)
      : index(at), function(reinterpret_cast<NvtxFunctionPointer>(own)) {}

  unsigned index;
  NvtxFunctionPointer function;
};

void Fill(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module,
          std::initializer_list<Slot> slots) {
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks.GetModuleFunctionTable(module, &table, &size) == 0) return;
  for (const auto& [index, function] : slots) {
    if (index < size && table[index] != nullptr) *table[index] = function;
  }
}

int Inject(NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks = static_cast<const NvtxExportTableCallbacks*>(
      get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr || callbacks->struct_size < sizeof(*callbacks)) {
    return 0;
  }
  Fill(*callbacks, NVTX_CB_MODULE_CORE,
       {{NVTX_CBID_CORE_MarkEx, Plain<Mark<Attributes>>::Call},
        {NVTX_CBID_CORE_MarkA, Plain<Mark<char>>::Call},
        {NVTX_CBID_CORE_MarkW, Plain<Mark<wchar_t>>::Call},
        {NVTX_CBID_CORE_RangeStartEx, Plain<Start<Attributes>>::Call},
        {NVTX_CBID_CORE_RangeStartA, Plain<Start<char>>::Call},
        {NVTX_CBID_CORE_RangeStartW, Plain<Start<wchar_t>>::Call},
        {NVTX_CBID_CORE_RangeEnd, Plain<End>::Call},
        {NVTX_CBID_CORE_RangePushEx, Plain<Push<Attributes>>::Call},
        {NVTX_CBID_CORE_RangePushA, Plain<Push<char>>::Call},
        {NVTX_CBID_CORE_RangePushW, Plain<Push<wchar_t>>::Call},
        {NVTX_CBID_CORE_RangePop, Plain<Pop>::Call},
        {NVTX_CBID_CORE_NameCategoryA, Plain<NameCategory<char>>::Call},
        {NVTX_CBID_CORE_NameCategoryW, Plain<NameCategory<wchar_t>>::Call},
        {NVTX_CBID_CORE_NameOsThreadA, NameThread<char>},
        {NVTX_CBID_CORE_NameOsThreadW, NameThread<wchar_t>}});
  Fill(*callbacks, NVTX_CB_MODULE_CORE2,
       {{NVTX_CBID_CORE2_DomainMarkEx, Mark<Attributes>},
        {NVTX_CBID_CORE2_DomainRangeStartEx, Start<Attributes>},
        {NVTX_CBID_CORE2_DomainRangeEnd, End},
        {NVTX_CBID_CORE2_DomainRangePushEx, Push<Attributes>},
        {NVTX_CBID_CORE2_DomainRangePop, Pop},
        {NVTX_CBID_CORE2_DomainResourceCreate, NameResource},
        {NVTX_CBID_CORE2_DomainNameCategoryA, NameCategory<char>},
        {NVTX_CBID_CORE2_DomainNameCategoryW, NameCategory<wchar_t>},
        {NVTX_CBID_CORE2_DomainRegisterStringA, Register<char>},
        {NVTX_CBID_CORE2_DomainRegisterStringW, Register<wchar_t>},
        {NVTX_CBID_CORE2_DomainCreateA, Create<char>},
        {NVTX_CBID_CORE2_DomainCreateW, Create<wchar_t>}});
  Fill(*callbacks, NVTX_CB_MODULE_CUDA,
       {{NVTX_CBID_CUDA_NameCuStreamA, NameStream<char>},
        {NVTX_CBID_CUDA_NameCuStreamW, NameStream<wchar_t>}});
  Fill(*callbacks, NVTX_CB_MODULE_CUDART,
       {{NVTX_CBID_CUDART_NameCudaStreamA, NameStream<char>},
        {NVTX_CBID_CUDART_NameCudaStreamW, NameStream<wchar_t>}});
  return 1;
}

}  // namespace
}  // namespace gpuprof::nvtx

int gpuprof::sources::InjectIntoNvtx(void* get_table) {
  return nvtx::Inject(reinterpret_cast<NvtxGetExportTableFunc_t>(get_table));
}
