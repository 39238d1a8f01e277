// Tables of boxes or points: their formats, and their rows as dense numbers.
#pragma once

#include <cstring>

#include "passes/pass.h"

namespace augpad {

enum class Format { xyxy, xywh, cxcywh, yolo, keypoints, coco_keypoints };
constexpr const char* kFormatNames[] = {"bboxes", "xywh",      "cxcywh",
                                        "yolo",   "keypoints", "coco_keypoints"};

template <class T>
struct Rows {
  T *first, *end;
  Index width;

  template <class Body>
  void each(Body body) const {
    for (T* row = first; row < end; row += width) body(row);
  }
};

// For a table that is not empty. With `MustBeExact`, an integer that a double would round throws.
template <class From, class T, bool MustBeExact = false>
void read_table(const View& source, T* values) {
  [[maybe_unused]] constexpr Index kLargestExact = Index{1} << 53;
  const int rank = source.rank;
  const Index last = source.shape[rank - 1], count = count_elements(source);
  for (Index row = 0; row < count / last; ++row) {
    const Byte* from = source.data;
    for (Index axis = rank - 1, rest = row; rest > 0 && axis--; rest /= source.shape[axis]) {
      from += rest % source.shape[axis] * source.strides[axis];
    }
    for (Index column = 0; column < last; ++column) {
      From value;
      std::memcpy(&value, from + column * source.strides[rank - 1], sizeof value);
      if constexpr (MustBeExact) {
        require(value >= -kLargestExact && value <= kLargestExact,
                "A table of coordinates holds an integer past 2**53, which would change as the "
                "table becomes float64. Pass such ids beside the table, and not in a column.");
      }
      values[row * last + column] = static_cast<T>(value);
    }
  }
}

inline bool is_table_type(Scalar type) {
  return type == Scalar::int32 || type == Scalar::int64 || type == Scalar::float32 ||
         type == Scalar::float64;
}

inline Rows<double> read_rows(const View& source, Scalar type, Arena& arena,
                              bool must_be_exact = false) {
  const Index count = count_elements(source);
  if (count == 0) return {nullptr, nullptr, 4};
  require(source.rank > 0 && source.shape[source.rank - 1] >= 4, "expected boxes");
  double* const values = arena.take<double>(count);
  type == Scalar::int64&& must_be_exact ? read_table<Index, double, true>(source, values)
  : type == Scalar::float64             ? read_table<double>(source, values)
  : type == Scalar::float32             ? read_table<float>(source, values)
  : type == Scalar::int64               ? read_table<Index>(source, values)
                                        : read_table<std::int32_t>(source, values);
  return {values, values + count, source.shape[source.rank - 1]};
}

// For a pass that writes one value for each box of its source.
inline Rows<double> read_boxes(const Work& work, Scalar type, Arena& arena) {
  require(
      work.source.rank == work.target.rank + 1 &&
          std::equal(work.target.shape, work.target.shape + work.target.rank, work.source.shape),
      "expected a value for each box");
  return read_rows(work.source, type, arena);
}

// Makes boxes of any format x1, y1, x2, y2 in pixels. `size` is the image's width and height.
template <class T>
void to_edges(const Rows<T>& rows, Format format, const Parameters& size) {
  if (format == Format::xyxy || format >= Format::keypoints) return;
  for (int axis : {0, 1}) {
    rows.each([&](T* box) {
      T &low = box[axis], &high = box[axis + 2];
      if (format == Format::yolo)
        low = low * T(size.integer(axis)), high = high * T(size.integer(axis));
      if (format != Format::xywh) low = low - high / T(2);
      high = low + high;
    });
  }
}

template <class T>
bool has_centre_in(const T* box, const T* window) {
  const auto holds = [&](int axis) {
    const T twice = box[axis] + box[axis + 2];
    return T(2) * window[axis] < twice && twice < T(2) * window[axis + 2];
  };
  return holds(0) && holds(1);
}

template <class T>
T clipped(T edge, T size) {
  return edge <= T(0) ? T(0) : size < edge ? size : edge;
}

}  // namespace augpad
