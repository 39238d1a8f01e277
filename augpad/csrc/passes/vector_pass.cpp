// Turns and scales the vectors of a flow field, with the arithmetic of ops/_flow.py.
#include <cmath>
#include <cstring>

#include "passes/pass.h"

namespace augpad {
namespace {

constexpr int kMirrorParameters = 6;  // the fields of `Mirrored`

// One row of pixels: where it is, and the strides to the next pixel and to the next component.
struct Row {
  Byte* data;
  Index pixel, component;
};

class VectorPass : public Pass {
 public:
  explicit VectorPass(const PassSpec& spec)
      : is_double_(spec.target.type == Scalar::float64), letters_(spec.letters) {
    components_ = static_cast<int>(spec.integer("components", 2, 3));
    mirrored_ = spec.integers("mirrored", 0, components_ - 1);
    matrix_ = spec.real_parameters("matrix", components_ * components_);
    mirrors_ = spec.real_parameters("mirrors", kMirrorParameters * mirrored_.size());
    require(spec.source.type == spec.target.type &&
                (is_double_ || spec.target.type == Scalar::float32) && axis_of('C') >= 0 &&
                axis_of('W') >= 0,
            "a bad pass over vectors");
  }

  void run(const Work& work) const override {
    const View &source = work.source, &target = work.target;
    require(source.rank == target.rank && target.rank == static_cast<int>(letters_.size()) &&
                std::equal(target.shape, target.shape + target.rank, source.shape) &&
                target.shape[axis_of('C')] == components_,
            "the vectors keep their shape");
    if (is_double_) return components_ == 2 ? run_as<double, 2>(work) : run_as<double, 3>(work);
    components_ == 2 ? run_as<float, 2>(work) : run_as<float, 3>(work);
  }

 private:
  int axis_of(char letter) const { return static_cast<int>(letters_.find(letter)); }

  template <class T, int N>
  void run_as(const Work& work) const {
    const View &source = work.source, &target = work.target;
    const int w = axis_of('W'), c = axis_of('C');
    T matrix[N][N];
    for (int i = 0; i < N * N; ++i)
      matrix[i / N][i % N] = static_cast<T>(work.parameters.real(matrix_ + i));
    const Index width = target.shape[w];
    Index rows = 1;
    for (int axis = 0; axis < target.rank; ++axis)
      rows *= axis == w || axis == c ? 1 : target.shape[axis];
    std::vector<T> senses(N * width, T(1));  // for each component, -1 where it is mirrored
    for (Index row = 0; row < rows; ++row) {
      Row from{source.data, source.strides[w], source.strides[c]},
          to{target.data, target.strides[w], target.strides[c]};
      Index y = 0, z = 0, rest = row;
      for (int axis = target.rank; axis--;) {
        if (axis == w || axis == c) continue;
        const Index at = rest % target.shape[axis];
        rest /= target.shape[axis];
        from.data += at * source.strides[axis];
        to.data += at * target.strides[axis];
        if (letters_[axis] == 'H') y = at;
        if (letters_[axis] == 'D') z = at;
      }
      for (std::size_t i = 0; i < mirrored_.size(); ++i) {
        find_senses(work.parameters.from(mirrors_ + kMirrorParameters * i), y, z, width,
                    senses.data() + mirrored_[i] * width);
      }
      turn<T, N>(from, to, width, matrix, senses.data());
    }
  }

  template <class T>
  static void find_senses(const Parameters& given, Index y, Index z, Index width, T* senses) {
    const double per_x = given.real(0), half = given.real(4), period = given.real(5);
    const double start = given.real(3) + given.real(2) * z + given.real(1) * y;
    for (Index x = 0; x < width; ++x) {
      const double beyond = std::abs(start + per_x * x) - half;
      const bool is_mirrored =
          beyond > 0 && (beyond <= period || std::fmod(std::ceil(beyond / period), 2) == 1);
      senses[x] = is_mirrored ? T(-1) : T(1);
    }
  }

  template <class T, int N>
  static void turn(Row from, Row to, Index width, const T (&given)[N][N], const T* senses) {
    T matrix[N][N];  // a copy that no store can change
    std::memcpy(matrix, given, sizeof matrix);
    for (Index x = 0; x < width; ++x, from.data += from.pixel, to.data += to.pixel) {
      T vector[N];
      for (int j = 0; j < N; ++j) {
        std::memcpy(&vector[j], from.data + j * from.component, sizeof(T));
        vector[j] *= senses[j * width + x];
      }
      for (int i = 0; i < N; ++i) {
        T total = 0;
        for (int j = 0; j < N; ++j) {
          if (matrix[i][j] != 0) total += vector[j] * matrix[i][j];
        }
        std::memcpy(to.data + i * to.component, &total, sizeof(T));
      }
    }
  }

  bool is_double_;
  std::string letters_;
  int components_;
  int matrix_, mirrors_;  // where their parameters start
  std::vector<Index> mirrored_;
};

[[maybe_unused]] const bool vector_is_registered = register_pass<VectorPass>("vectors");

}  // namespace
}  // namespace augpad
