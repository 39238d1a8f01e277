#include "python/images.h"

#include "files.h"
#include "jpeg/reader.h"

namespace augpad {
namespace {

// As `os.fsencode`, so that any file's name survives.
std::string encoded(nb::handle text) {
  const nb::object bytes = checked(PyUnicode_EncodeFSDefault(text.ptr()));
  return {PyBytes_AS_STRING(bytes.ptr()), static_cast<std::size_t>(PyBytes_GET_SIZE(bytes.ptr()))};
}

// Of `bytes`, or of a read-only memoryview, as nothing may change them after they are checked.
jpeg::Bytes memory_of(nb::handle content) {
  if (PyBytes_Check(content.ptr())) {
    return {reinterpret_cast<const Byte*>(PyBytes_AS_STRING(content.ptr())),
            PyBytes_GET_SIZE(content.ptr())};
  }
  if (!PyMemoryView_Check(content.ptr())) throw nb::type_error("expected bytes");
  const Py_buffer* const view = PyMemoryView_GET_BUFFER(content.ptr());
  require(view->readonly && PyBuffer_IsContiguous(view, 'C'), "expected read-only bytes");
  return {static_cast<const Byte*>(view->buf), view->len};
}

// An object of our own that holds the same memory, as the caller may release a memoryview.
nb::object held(nb::handle content) {
  return PyMemoryView_Check(content.ptr()) ? checked(PyMemoryView_FromObject(content.ptr()))
                                           : nb::borrow(content);
}

nb::object uint8() {
  return checked(reinterpret_cast<PyObject*>(PyArray_DescrFromType(NPY_UINT8)));
}

Stamp stamp_of(nb::handle pair) { return {integer_of(item(pair, 0)), integer_of(item(pair, 1))}; }

// Reading bytes ------------------------------------------------------------------------------

// As in data/_files.py.
class Request {
 public:
  explicit Request(nb::handle given) : path_(encoded(item(given, 0))) {
    require(path_.find('\0') == std::string::npos, "embedded null byte");
    if (item(given, 1).is_none()) return;
    stamp_ = stamp_of(item(given, 1));
    for (nb::handle part : item(given, 2)) {
      const Index first = integer_of(item(part, 0)), second = integer_of(item(part, 1));
      parts_.push_back(length_of(part) == 2 ? Part{first, second, -1}
                                            : Part{first, second, integer_of(item(part, 2))});
    }
  }

  // Returns how many bytes it has read.
  Index read() {
    const File file(path_);
    const std::optional<Stamp> found = stamp_ ? stamp_ : file.stamp();
    if (!found || found->size > kMaxPosition) return 0;
    if (!stamp_) parts_ = {{0, found->size, -1}};
    for (Part& part : parts_) {
      if (!part.locate(file, found->size)) return 0;
      size_ += part.stop - part.start;
    }
    std::unique_ptr<Byte[]> bytes(allocate<Byte>(size_));
    Byte* next = bytes.get();
    for (const Part& part : parts_) {
      if (!file.read(part.start, part.stop - part.start, next)) return 0;
      next += part.stop - part.start;
    }
    if (!stamp_ || file.stamp() == stamp_) memory_ = std::move(bytes);
    return size_;
  }

  // A view of each part, or None if the reading has failed.
  nb::object take_parts() {
    if (!memory_) return nb::none();
    Byte* const bytes = memory_.release();
    nb::capsule owner(bytes, [](void* own) noexcept { delete[] static_cast<Byte*>(own); });
    const npy_intp length = size_;
    const nb::object array = new_array(uint8(), 1, &length, nullptr, bytes);
    if (PyArray_SetBaseObject(as_array(array), owner.release().ptr()) < 0) throw nb::python_error();
    const nb::object whole = checked(PyMemoryView_FromObject(array.ptr()));
    nb::list views;
    Index start = 0;
    for (const Part& part : parts_) {
      const Index stop = start + (part.stop - part.start);
      views.append(parts_.size() == 1 ? whole
                                      : checked(PySequence_GetSlice(whole.ptr(), start, stop)));
      start = stop;
    }
    return views;
  }

 private:
  struct Part {
    Index start, stop;  // of a cell, at first where its column's values and offsets start
    Index row;          // of a cell, or -1

    bool locate(const File& file, Index size) {
      if (start < 0 || stop < 0 || start > size || stop > size || row > size) return false;
      if (row >= 0) {
        Byte offsets[8];
        if (!file.read(stop + 4 * row, sizeof offsets, offsets)) return false;
        const auto offset = [](const Byte* at) {
          return at[0] | at[1] << 8 | at[2] << 16 | Index{at[3]} << 24;
        };
        stop = start + offset(offsets + 4);
        start += offset(offsets);
      }
      return start <= stop && stop <= size;
    }
  };

  std::string path_;
  std::optional<Stamp> stamp_;
  std::vector<Part> parts_;
  std::unique_ptr<Byte[]> memory_;
  Index size_ = 0;
};

nb::list read_files(nb::tuple given, Index most_bytes) {
  std::vector<Request> requests;
  requests.reserve(given.size());
  for (nb::handle own : given) requests.emplace_back(own);
  std::size_t done = 0;
  without_gil([&] {
    for (Index bytes = 0; done < requests.size() && bytes < most_bytes; ++done)
      bytes += requests[done].read();
  });
  nb::list results;
  for (std::size_t i = 0; i < done; ++i) results.append(requests[i].take_parts());
  return results;
}

// Reading windows ----------------------------------------------------------------------------

nb::object describe_jpeg(nb::handle content) {
  const auto header = jpeg::read_header(memory_of(held(content)));
  if (!header) return nb::none();
  return nb::make_tuple(header->height, header->width, header->components, header->orientation);
}

NativeReader jpeg_reader(nb::handle content, nb::handle name, int orientation, int channels,
                         nb::handle given_index) {
  const nb::object bytes = held(content), index = held(given_index);
  const jpeg::Bytes file = memory_of(bytes);
  const auto header = jpeg::read_header(file);
  require(header && orientation >= 1 && orientation <= 8 &&
              (channels == 3 || (header->components == 1 && (channels == 0 || channels == 1))),
          "the window decoder cannot give this");
  jpeg::JpegReader::Description own{encoded(name),         file, *header, orientation,
                                    std::max(channels, 1), {},   nullptr};
  if (nb::isinstance<jpeg::IndexSlot>(index)) {
    own.slot = nb::cast<jpeg::IndexSlot*>(index);
  } else if (!index.is_none()) {
    own.stored_index = memory_of(index);
  }
  const bool is_upright = orientation < 5;
  return {std::make_unique<jpeg::JpegReader>(std::move(own)),
          is_upright ? header->height : header->width,
          is_upright ? header->width : header->height,
          channels,
          uint8(),
          nb::make_tuple(bytes, index)};
}

nb::bytes jpeg_index(nb::handle content, nb::handle name) {
  const NativeReader native = jpeg_reader(content, name, 1, 3, nb::none());
  std::vector<Byte> index;
  without_gil([&] { index = static_cast<jpeg::JpegReader&>(*native.reader).index_to_store(); });
  return nb::bytes(index.data(), index.size());
}

std::uint64_t checksum_of(nb::handle bytes) {
  PyArrayObject* const array = as_array(bytes);
  require(PyArray_IS_C_CONTIGUOUS(array), "expected dense memory");
  const jpeg::Bytes memory{bytes_of(array), PyArray_NBYTES(array)};
  std::uint64_t sum;
  without_gil([&] { sum = jpeg::checksum(memory, 0); });
  return sum;
}

NativeReader raw_reader(nb::handle path, nb::handle stamp, Index offset, nb::handle shape,
                        nb::object dtype) {
  const Index height = integer_of(item(shape, 0)), width = integer_of(item(shape, 1));
  const Index channels = length_of(shape) > 2 ? integer_of(item(shape, 2)) : 1;
  const Index pixel = checked_product(channels, PyDataType_ELSIZE(as_dtype(dtype)));
  const Index bytes = checked_product(height, checked_product(width, pixel));
  const Stamp expected = stamp_of(stamp);
  require(length_of(shape) <= 3 && bytes > 0 && offset >= 0 && expected.size >= bytes &&
              offset <= expected.size - bytes,
          "the pixels lie outside their file");
  return {std::make_unique<RawReader>(encoded(path), expected, offset, width, pixel),
          height,
          width,
          length_of(shape) > 2 ? channels : 0,
          dtype,
          nb::none()};
}

nb::object read_window(const NativeReader& native, nb::handle given) {
  const Region window{integer_of(item(given, 0)), integer_of(item(given, 1)),
                      integer_of(item(given, 2)), integer_of(item(given, 3))};
  Index shape[3], strides[3];
  native.describe(window, shape, strides);
  // It is as wide as the rows that are read, and then cut down to the window.
  const npy_intp lengths[] = {shape[0], strides[0] / strides[1], shape[2]};
  const nb::object pixels = new_array(native.dtype, native.rank(), lengths, nullptr);
  Byte* const target = bytes_of(as_array(pixels));
  without_gil([&] { native.reader->read(window, target); });
  if (lengths[1] == shape[1]) return pixels;
  return pixels[nb::make_tuple(nb::slice(shape[0]), nb::slice(shape[1]))];
}

}  // namespace

void NativeReader::describe(const Region& window, Index* shape, Index* strides) const {
  require(0 <= window.top && window.top <= window.bottom && window.bottom <= height &&
              0 <= window.left && window.left <= window.right && window.right <= width,
          "the window lies outside its picture");
  shape[0] = window.height(), shape[1] = window.width(), shape[2] = std::max<Index>(channels, 1);
  strides[2] = PyDataType_ELSIZE(as_dtype(dtype));
  strides[1] = shape[2] * strides[2];
  strides[0] = reader->row_stride(window);
}

void raise_os_error(const Unreadable& error) {
  if (const nb::object message = nb::steal(PyUnicode_DecodeFSDefault(error.what())))
    PyErr_SetObject(PyExc_OSError, message.ptr());
}

void add_image_files(nb::module_& module) {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void*) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Unreadable& error) {
      raise_os_error(error);
    }
  });
  nb::class_<NativeReader>(module, "NativeReader").def("read", read_window);
  nb::class_<jpeg::IndexSlot>(module, "IndexSlot")
      .def(nb::init<>())
      .def_static("total_bytes", [] { return jpeg::IndexSlot::total.load(); })
      .def_static("set_limit", [](Index bytes) { return jpeg::IndexSlot::limit.exchange(bytes); });
  module.attr("reads_files") = kReadsFiles;
  module.def("read_files", read_files);
  module.def("describe_jpeg", describe_jpeg);
  module.def("jpeg_reader", jpeg_reader, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
             nb::arg().none());
  module.def("jpeg_index", jpeg_index);
  module.def("checksum", checksum_of);
  module.def("raw_reader", raw_reader);
}

}  // namespace augpad
