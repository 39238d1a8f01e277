// Picks one foreground pixel of a mask, as ops/_foreground.py defines it. One pass counts the
// foreground of each row, and then only the row that holds the pixel is read again.
#include <cstring>
#include <map>
#include <numeric>
#include <type_traits>

#include "passes/pass.h"

namespace augpad {
namespace {

constexpr Index kBlock = 240;  // elements whose count fits a byte, in whole vectors
constexpr Index kRun = 16;     // elements that are compared at once along a run

// A counter as wide as the element, so that the compiler need not widen its comparisons.
template <class T>
using Counter = std::conditional_t<
    sizeof(T) == 1, std::uint8_t,
    std::conditional_t<sizeof(T) == 2, std::uint16_t,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

template <class T, class Test>
Index count_if(const Byte* line, Index length, Index stride, Test test) {
  Index total = 0;
  if (stride != sizeof(T)) {
    for (Index i = 0; i < length; ++i) total += test(read_element<T>(line + i * stride));
    return total;
  }
  for (; length > 0; length -= kBlock, line += kBlock * sizeof(T)) {
    Counter<T> count = 0;
    for (Index i = 0, end = std::min(length, kBlock); i < end; ++i)
      count += test(read_element<T>(line + i * sizeof(T)));
    total += count;
  }
  return total;
}

// Most rows of most masks are blank, and this is the quickest way to tell for any dtype.
bool is_blank(const Byte* bytes, Index count) {
  return count == 0 || (bytes[0] == 0 && std::memcmp(bytes, bytes + 1, count - 1) == 0);
}

struct RowCount {
  Index row, count;
  bool operator<(const RowCount& other) const { return row < other.row; }
};

// One sample's mask, with its axes in the order that ranks the elements. A row lies along the last.
struct Mask {
  const Byte* data;
  int last;
  Index shape[kMaxRank], strides[kMaxRank];

  // How many rows one step along an axis passes. Axis -1 is the whole.
  Index rows_in(int axis) const {
    Index rows = 1;
    while (++axis < last) rows *= shape[axis];
    return rows;
  }
  const Byte* row(Index number) const {
    const Byte* start = data;
    for (int axis = last; number > 0 && axis--; number /= shape[axis])
      start += number % shape[axis] * strides[axis];
    return start;
  }
};

template <class T>
class Search {
 public:
  Search(const Mask& mask, const std::string& ignored)
      : mask_(mask), width_(mask.shape[mask.last]), step_(mask.strides[mask.last]) {
    for (std::size_t at = 0; at < ignored.size(); at += sizeof(T))
      ignored_.push_back(read_element<T>(reinterpret_cast<const Byte*>(ignored.data()) + at));
  }

  // These give the element's rank among all of the mask's, or -1 if there is no foreground.
  Index of_any_class(double fraction) const {
    std::vector<RowCount> rows;
    count_rows([&](Index row, Index count) { rows.push_back({row, count}); });
    return pick(rows, fraction, [&](T value) { return is_foreground(value); });
  }

  Index by_class(double of_class, double of_element, Index rows_in_plane) const {
    std::map<std::pair<Index, T>, std::vector<RowCount>> classes;
    count_rows([&](Index row, Index) {
      for_each_run(mask_.row(row), [&](T value, Index length) {
        if (!is_foreground(value)) return;
        std::vector<RowCount>& rows = classes[{row / rows_in_plane, value}];
        if (rows.empty() || rows.back().row != row) rows.push_back({row, 0});
        rows.back().count += length;
      });
    });
    if (classes.empty()) return -1;
    auto& [key, rows] = *std::next(classes.begin(), share_of(of_class, classes.size()));
    return pick(rows, of_element, [wanted = key.second](T value) { return value == wanted; });
  }

 private:
  static bool is_zero(T value) { return !((value < T(0)) | (value > T(0))); }  // or NaN

  bool is_foreground(T value) const {
    return !is_zero(value) && std::find(ignored_.begin(), ignored_.end(), value) == ignored_.end();
  }

  static Index share_of(double fraction, Index count) {
    return std::min(static_cast<Index>(fraction * count), count - 1);
  }

  // Calls `found(row, count)` for each row that has foreground, in any order.
  template <class Found>
  void count_rows(Found found) const {
    for (int axis = 0; step_ != sizeof(T) && axis < mask_.last; ++axis) {
      if (mask_.strides[axis] == sizeof(T) && mask_.shape[axis] >= kRun)
        return count_across(axis, found);
    }
    const Index height = mask_.last ? mask_.shape[mask_.last - 1] : 1;
    const Index pitch = mask_.last ? mask_.strides[mask_.last - 1] : 0;
    for (Index top = 0, rows = mask_.rows_in(-1); top < rows; top += height) {
      const Byte* const first = mask_.row(top);
      for (Index y = 0; y < height; ++y) {
        if (const Index count = count_row(first + y * pitch)) found(top + y, count);
      }
    }
  }

  Index count_row(const Byte* row) const {
    if (step_ == sizeof(T) && is_blank(row, width_ * sizeof(T))) return 0;
    Index count = width_ - count_if<T>(row, width_, step_, [](T x) { return is_zero(x); });
    for (const T value : ignored_)
      count -= count_if<T>(row, width_, step_, [value](T x) { return x == value; });
    return count;
  }

  // For memory in which neighbours lie along another axis, as in a NIfTI volume: many rows at once.
  template <class Found>
  void count_across(int axis, Found found) const {
    const Index length = mask_.shape[axis], apart = mask_.rows_in(axis);
    std::vector<Index> counts(length);
    std::vector<Counter<T>> block(length);
    for (Index group = 0, groups = mask_.rows_in(-1) / length; group < groups; ++group) {
      const Index first = group / apart * apart * length + group % apart;
      const Byte* const start = mask_.row(first);
      std::fill(counts.begin(), counts.end(), width_);
      for (Index left = 0; left < width_; left += kBlock) {
        const auto subtract = [&](auto test) {
          Counter<T>* __restrict const sums = block.data();
          const Index count = length;
          std::fill_n(sums, count, 0);
          for (Index x = left; x < std::min(left + kBlock, width_); ++x) {
            const Byte* const line = start + x * step_;
            for (Index i = 0; i < count; ++i)
              sums[i] += test(read_element<T>(line + i * sizeof(T)));
          }
          for (Index i = 0; i < count; ++i) counts[i] -= sums[i];
        };
        subtract([](T x) { return is_zero(x); });
        for (const T value : ignored_) subtract([value](T x) { return x == value; });
      }
      for (Index i = 0; i < length; ++i) {
        if (counts[i]) found(first + i * apart, counts[i]);
      }
    }
  }

  template <class Body>
  void for_each_run(const Byte* row, Body body) const {
    for (Index start = 0, end; start < width_; start = end) {
      const T value = read_element<T>(row + start * step_);
      end = start + 1;
      while (step_ == sizeof(T) && end + kRun <= width_ &&
             std::memcmp(row + (end - 1) * step_, row + end * step_, kRun * sizeof(T)) == 0) {
        end += kRun;
      }
      while (end < width_ && read_element<T>(row + end * step_) == value) ++end;
      body(value, end - start);
    }
  }

  template <class Test>
  Index pick(std::vector<RowCount>& rows, double fraction, Test is_wanted) const {
    Index total = 0;
    for (const RowCount& each : rows) total += each.count;
    if (total <= 0) return -1;
    if (!std::is_sorted(rows.begin(), rows.end())) std::sort(rows.begin(), rows.end());
    Index rank = share_of(fraction, total);
    auto chosen = rows.begin();
    for (; rank >= chosen->count; ++chosen) rank -= chosen->count;
    const Byte* const row = mask_.row(chosen->row);
    for (Index x = 0; x < width_; ++x) {
      if (is_wanted(read_element<T>(row + x * step_)) && rank-- == 0)
        return chosen->row * width_ + x;
    }
    return -1;  // another thread has written to the mask
  }

  const Mask& mask_;
  const Index width_, step_;
  std::vector<T> ignored_;
};

class ForegroundPass : public Pass {
 public:
  explicit ForegroundPass(const PassSpec& spec) : type_(spec.source.type) {
    by_class_ = spec.flag("by_class");
    factors_ = spec.integers("factors", 1, kMaxPosition);
    axes_ = spec.integers("axes", 0, kMaxRank);
    planes_ = static_cast<int>(spec.integer(
        "planes", 0, static_cast<Index>(axes_.size()) - static_cast<Index>(factors_.size())));
    ignored_ = spec.text("ignored");
    searches_ = spec.integer_parameters("searches");
    elements_ = spec.integer_parameters("elements");
    picks_ = spec.real_parameters("picks", 2);
    std::vector<Index> every(axes_.size());
    std::iota(every.begin(), every.end(), 0);
    require(!factors_.empty() && axes_.size() <= kMaxRank &&
                std::is_permutation(every.begin(), every.end(), axes_.begin()) &&
                spec.target.type == Scalar::int64 && type_ != Scalar::other &&
                type_ != Scalar::float16 && type_ != Scalar::bfloat16 &&
                ignored_.size() % size_of(type_) == 0,
            "a bad search");
  }

  void run(const Work& work) const override {
    const Index spatial = static_cast<Index>(factors_.size());
    const double of_class = work.parameters.real(picks_),
                 of_element = work.parameters.real(picks_ + 1);
    require(work.source.rank == static_cast<int>(axes_.size()) && work.target.rank == 1 &&
                work.target.shape[0] == spatial && of_class >= 0 && of_class < 1 &&
                of_element >= 0 && of_element < 1,
            "the search does not suit the mask");
    Mask mask;
    mask.data = work.source.data;
    mask.last = work.source.rank - 1;
    bool searches = work.parameters.integer(searches_);
    for (int axis = 0; axis <= mask.last; ++axis) {
      mask.shape[axis] = work.source.shape[axes_[axis]];
      mask.strides[axis] = work.source.strides[axes_[axis]];
      searches &= mask.shape[axis] > 0;
    }
    Index rest = searches ? find(mask, of_class, of_element) : -1;
    Index* const pixel = reinterpret_cast<Index*>(work.target.data);
    std::fill_n(pixel, spatial, 0);
    for (Index i = spatial, axis = mask.last; rest >= 0 && i--; rest /= mask.shape[axis--])
      pixel[i] = rest % mask.shape[axis] / factors_[i] + 1;
  }

  Index effort_with(const Parameters& parameters, Index) const override {
    return std::clamp<Index>(parameters.integer(elements_), 0, Index{1} << 26) * size_of(type_);
  }

 private:
  Index find(const Mask& mask, double of_class, double of_element) const {
    const auto as = [&](auto value) {
      const Search<decltype(value)> search(mask, ignored_);
      return by_class_ ? search.by_class(of_class, of_element, mask.rows_in(planes_ - 1))
                       : search.of_any_class(of_element);
    };
    switch (type_) {
      case Scalar::int8:
        return as(std::int8_t{});
      case Scalar::uint16:
        return as(std::uint16_t{});
      case Scalar::int16:
        return as(std::int16_t{});
      case Scalar::uint32:
        return as(std::uint32_t{});
      case Scalar::int32:
        return as(std::int32_t{});
      case Scalar::uint64:
        return as(std::uint64_t{});
      case Scalar::int64:
        return as(std::int64_t{});
      case Scalar::float32:
        return as(float{});
      case Scalar::float64:
        return as(double{});
      default:
        return as(std::uint8_t{});
    }
  }

  Scalar type_;
  bool by_class_;
  int planes_;
  std::vector<Index> factors_, axes_;
  int searches_, elements_, picks_;  // where their parameters start
  std::string ignored_;
};

[[maybe_unused]] const bool foreground_is_registered = register_pass<ForegroundPass>("foreground");

}  // namespace
}  // namespace augpad
