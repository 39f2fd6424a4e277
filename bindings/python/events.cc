// Converts Python's keyword arguments and frames to a gpuprof_event. A scope
// with only a name takes a shorter path, through a cache of call sites.
#include "events.h"

#include <array>
#include <list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "values.h"

namespace gpuprof::python {
namespace {

namespace nb = nanobind;

std::string Utf8(nb::handle text) {
  return WithUtf8(text, [](const char* bytes, size_t size) {
    return std::string(bytes, size);
  });
}

nb::object CodeOf(PyFrameObject* frame) {
  return frame == nullptr
             ? nb::object()
             : nb::steal(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
}

bool MayAwait(nb::handle code) {
  // inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
  constexpr int kAsyncFlags = 0x80 | 0x200;
  return code && (nb::cast<int>(code.attr("co_flags")) & kAsyncFlags) != 0;
}

// Whether the file only enters a scope on the program's behalf.
bool IsHelper(std::string_view file) {
  const auto contains = [file](std::string_view part) {
    return file.find(part) != std::string_view::npos;
  };
  return contains("/contextlib.py") || contains("/gpuprof/_") ||
         contains("/gpuprof/torch/_");
}

// Returns the id of a request: the low 64 bits of an integer, or the FNV-1a
// hash of a str.
std::optional<int64_t> RequestId(nb::handle value) {
  if (nb::isinstance<nb::int_>(value)) {
    return PyLong_AsUnsignedLongLongMask(value.ptr());
  }
  if (!nb::isinstance<nb::str>(value)) {
    const std::optional<gpuprof_number> number = ToNumber(value);
    return number && number->is_real == 0 ? std::optional(number->integer)
                                          : std::nullopt;
  }
  uint64_t hash = 0xCBF29CE484222325;
  for (const char byte : Utf8(value)) {
    hash = (hash ^ static_cast<uint8_t>(byte)) * 0x100000001B3;
  }
  return static_cast<int64_t>(hash >> 1);
}

// A gpuprof_event, with the strings and lists to which it points.
class Description {
 public:
  Description(const Event& event, PyFrameObject* frame)
      : name_(Utf8(event.name)) {
    if (event.origin) origin_ = nb::cast<const Origin&>(event.origin);
    if (origin_.file.empty() && frame != nullptr) {
      origin_.file = Utf8(CodeOf(frame).attr("co_filename"));
      origin_.line = PyFrame_GetLineNumber(frame);
      if (IsHelper(origin_.file)) origin_.file.clear();
    }
  }

  void AddArguments(const Event& event, bool is_in_coroutine) {
    if (!event.number.is_none()) Add("value", event.number);
    if (!event.arguments) return;
    for (const auto& [key, value] : nb::borrow<nb::dict>(event.arguments)) {
      Add(texts_.emplace_back(Utf8(key)).c_str(), value);
    }
    // These two must not displace the program's own arguments.
    if (is_in_coroutine && has_request_ && args_.size() < GPUPROF_MAX_ARGS) {
      args_.push_back(arg("coroutine", 1));
    }
    if (!request_name_.empty() && args_.size() < GPUPROF_MAX_ARGS) {
      args_.push_back(arg("request_name", request_name_));
    }
  }

  template <typename Function>
  auto PassTo(Function function) const {
    const gpuprof_event event = {name_.data(),           name_.size(),
                                 args_.data(),           args_.size(),
                                 origin_.domain.c_str(), origin_.file.c_str(),
                                 origin_.line,           origin_.level};
    return function(&event);
  }

 private:
  // Returns false if `ids` is not a collection of valid ids. A partial batch
  // would give its requests too large a share.
  bool ReadBatch(nb::handle ids) {
    // The tuple is a copy, because converting an id can run Python code.
    const nb::object items = nb::steal(
        ParkOnShutdown([ids] { return PySequence_Tuple(ids.ptr()); }));
    if (!items) {
      ClearErrorUnlessInterrupt();
      return false;
    }
    for (const nb::handle item : nb::borrow<nb::tuple>(items)) {
      if (const std::optional<int64_t> id = RequestId(item)) {
        batch_.push_back(*id);
      }
    }
    return batch_.size() == nb::len(items);
  }

  void Add(const char* key, nb::handle value) {
    gpuprof_arg out = {};
    const bool is_text = nb::isinstance<nb::str>(value);
    // An iterator has no length. Reading it would take its items from the
    // program.
    if (std::string_view(key) == "requests" && !is_text &&
        nb::hasattr(value.type(), "__len__")) {
      if (!ReadBatch(value)) return;
      out = requests(batch_);
    } else if (std::string_view(key) == "request" &&
               (is_text || nb::isinstance<nb::int_>(value))) {
      out = request(RequestId(value).value_or(0));
      if (is_text) request_name_ = Utf8(value);
      has_request_ = true;
    } else if (is_text) {
      out = arg("", texts_.emplace_back(Utf8(value)));
    } else if (const std::optional<gpuprof_number> number = ToNumber(value)) {
      out = number->is_real != 0 ? arg("", number->real)
                                 : arg("", number->integer);
    } else {
      return;
    }
    out.key = key;
    args_.push_back(out);
  }

  std::string name_;
  Origin origin_;
  std::vector<gpuprof_arg> args_;
  std::list<std::string> texts_;
  std::vector<int64_t> batch_;
  std::string request_name_;
  bool has_request_ = false;
};

template <typename Function>
auto Record(const Event& event, PyFrameObject* frame, Function function,
            bool is_in_coroutine = false) {
  Description description(event, frame);
  description.AddArguments(event, is_in_coroutine);
  return description.PassTo(function);
}

// One `with` statement or decorated function, and the name that it last had.
// `place` is a code object or an Origin. The cache owns both references.
struct Site {
  PyObject* place = nullptr;
  PyObject* name = nullptr;
  int offset = 0;  // Of the instruction in the code object.
  uint32_t id = 0;
  bool may_await = false;
};

// Unlike the line number, this takes no longer in a long function.
int OffsetIn(PyFrameObject* frame) {
#if PY_VERSION_HEX >= 0x030B0000 && !defined(Py_LIMITED_API)
  return PyFrame_GetLasti(frame);
#else
  static PyObject* const kName = PyUnicode_InternFromString("f_lasti");
  return nb::cast<int>(
      nb::handle(reinterpret_cast<PyObject*>(frame)).attr(nb::handle(kName)));
#endif
}

Site SiteOf(const Event& event, PyFrameObject* frame) {
  static std::array<Site, 1024> cache;
  static nb::ft_mutex mutex;
  const nb::object code = CodeOf(frame);
  Site site = {event.origin ? event.origin.ptr() : code.ptr(), event.name.ptr(),
               event.origin || frame == nullptr ? 0 : OffsetIn(frame)};
  Site& entry =
      cache[(reinterpret_cast<uintptr_t>(site.place) / 16 +
             reinterpret_cast<uintptr_t>(site.name) / 16 * 31 + site.offset) %
            cache.size()];
  {
    const nb::ft_lock_guard lock(mutex);
    if (entry.place == site.place && entry.name == site.name &&
        entry.offset == site.offset) {
      return entry;
    }
  }
  site.id = Description(event, frame).PassTo(gpuprof_detail_name);
  site.may_await = MayAwait(code);
  if (site.id == 0) return site;
  Py_XINCREF(site.place);
  Py_INCREF(site.name);
  const Site old = [&] {
    const nb::ft_lock_guard lock(mutex);
    return std::exchange(entry, site);
  }();
  Py_XDECREF(old.place);
  Py_XDECREF(old.name);
  return site;
}

}  // namespace

void Event::Check() const {
  if (!nb::isinstance<nb::str>(name) && !name.is_none()) {
    throw nb::type_error(
        "a scope's name must be a str; to name it after a function, write "
        "@gpuprof.scope()");
  }
  if (arguments &&
      nb::len(arguments) + (number.is_none() ? 0 : 1) > GPUPROF_MAX_ARGS) {
    throw nb::type_error("a scope, range or mark can have at most 8 arguments");
  }
}

Begun BeginScope(const Event& event, PyFrameObject* frame) {
  if (event.arguments ||
      (event.origin && !nb::cast<const Origin&>(event.origin).domain.empty())) {
    return MayAwait(CodeOf(frame))
               ? Begun{Record(event, frame, gpuprof_range_begin_event,
                              /*is_in_coroutine=*/true),
                       true}
               : Begun{Record(event, frame, gpuprof_span_begin_event)};
  }
  const std::optional<gpuprof_number> number =
      event.number.is_none() ? std::nullopt : ToNumber(event.number);
  const Site site = SiteOf(event, frame);
  return {(site.may_await ? gpuprof_detail_range : gpuprof_detail_span)(
              site.id, number ? &*number : nullptr),
          site.may_await};
}

Begun BeginRange(const Event& event, PyFrameObject* frame) {
  return {Record(event, frame, gpuprof_range_begin_event), true};
}

void Mark(const Event& event, PyFrameObject* frame) {
  Record(event, frame, gpuprof_mark_event);
}

}  // namespace gpuprof::python
