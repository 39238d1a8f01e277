// The pass that warps. It mirrors ops/_warp.py.
#include <cstring>
#include <optional>

#include "gather/recipe.h"
#include "loops/cast_loops.h"
#include "loops/colour_loops.h"
#include "passes/field.h"
#include "passes/outline.h"
#include "pool.h"

namespace augpad {
namespace {

constexpr Index kTaskPixels = 32768;  // enough to be worth waking a thread for
constexpr Index kSlab = 16, kSlabRows = 16;
constexpr Index kMostCopiedBytes = 4 << 20;
constexpr Index kMaxProjected = 1 << 30;  // so that sums of positions fit 32 bits

template <class Real>
Line<Real> line_at(const Parameters& matrix, int first) {
  const auto entry = [&](int i) { return static_cast<Real>(matrix.real(first + i)); };
  return {entry(0), entry(1), entry(2)};
}

// Writes `picture` as packed floats, with the colours multiplied by the alpha that follows them.
Picture premultiplied(const Picture& picture, Byte* memory) {
  const Index channels = picture.channels, pixel_bytes = channels * size_of(Scalar::float32);
  float* to = reinterpret_cast<float*>(memory);
  for (Index row = 0; row < picture.height; ++row) {
    for (Index column = 0; column < picture.width; ++column) {
      const Byte* pixel = picture.data + row * picture.row_stride + column * picture.pixel_stride;
      const float alpha = pixel[(channels - 1) * picture.channel_stride];
      for (Index c = 0; c < channels - 1; ++c) *to++ = pixel[c * picture.channel_stride] * alpha;
      *to++ = alpha;
    }
  }
  return {memory,        Scalar::float32, picture.height,
          picture.width, channels,        picture.width * pixel_bytes,
          pixel_bytes,   sizeof(float)};
}

// The reverse. It overwrites the floats.
void unpremultiply(const Picture& picture, Byte* memory) {
  const Index channels = picture.channels, count = picture.width * channels;
  const Narrow narrow = pick_cast_loops().narrower(Arithmetic::float32, Scalar::uint8);
  std::vector<Byte> bytes(count);
  for (Index row = 0; row < picture.height; ++row) {
    float* const values = reinterpret_cast<float*>(memory) + row * count;
    for (float* pixel = values; pixel < values + count; pixel += channels) {
      const float alpha = pixel[channels - 1];
      for (Index c = 0; c < channels - 1; ++c) pixel[c] = alpha > 0.5f ? pixel[c] / alpha : 0;
    }
    narrow(bytes.data(), reinterpret_cast<Byte*>(values), count);
    for (Index column = 0; column < picture.width; ++column) {
      Byte* const pixel = picture.data + row * picture.row_stride + column * picture.pixel_stride;
      for (Index c = 0; c < channels; ++c)
        pixel[c * picture.channel_stride] = bytes[column * channels + c];
    }
  }
}

void warp_on_threads(const Picture& from, const Picture& to, const Warp& warp, int threads) {
  if (threads == 1 || to.height * to.width < 2 * kTaskPixels)
    return warp_rows(from, to, warp, 0, to.height);
  const Index rows = (kTaskPixels / to.width / 16 + 1) * 16;  // whole bands of the tuned loops
  run_in_parallel((to.height + rows - 1) / rows, threads, [&](Index task) {
    warp_rows(from, to, warp, task * rows, std::min(to.height, (task + 1) * rows));
  });
}

// The tuned loops are several times faster if the source's channels lie as the destination's do.
// So a source that is neither very large nor mostly unused is first copied into that form.
Picture arranged_like(const Picture& to, const Picture& from, Buffer& buffer) {
  const Index size = size_of(from.type), pixel = from.channels * size;
  const bool has_planes = to.pixel_stride == size;
  const bool suits = has_planes ? from.pixel_stride == size
                                : from.channel_stride == size && from.pixel_stride >= pixel &&
                                      from.pixel_stride <= pixel + size;
  const double pixels = static_cast<double>(from.height) * static_cast<double>(from.width);
  if (suits || size == 0 || from.channels != 3 || pixels * pixel > kMostCopiedBytes ||
      pixels > 2.0 * to.height * to.width) {
    return from;
  }
  const Index plane = from.height * from.width * size, step = has_planes ? size : pixel;
  const Picture copy{
      buffer.reserve(3 * plane), from.type, from.height, from.width, 3, from.width * step, step,
      has_planes ? plane : size};
  pick_filter_loops().copy(copy, from);
  return copy;
}

// Likewise a volume's rows must be dense, which those of a NIfTI file are not.
Volume in_planes(const Volume& from, double output_voxels, Buffer& buffer) {
  const Index size = size_of(from.type);
  const double voxels = static_cast<double>(from.depth) * static_cast<double>(from.height) *
                        static_cast<double>(from.width);
  if (from.pixel_stride == size || size == 0 || voxels > 16 * output_voxels) return from;
  Volume copy = from;
  copy.pixel_stride = size, copy.row_stride = from.width * size;
  copy.slice_stride = from.height * copy.row_stride;
  copy.channel_stride = from.depth * copy.slice_stride;
  copy.data = buffer.reserve(checked_product(from.channels, copy.channel_stride));
  // A row of every slice at a time, as those lie close together where D is the innermost axis.
  const auto rows_at = [](const Volume& volume, Index y) {
    Picture rows = volume;
    rows.data += y * volume.row_stride, rows.height = volume.depth;
    rows.row_stride = volume.slice_stride;
    return rows;
  };
  for (Index y = 0; y < from.height; ++y)
    pick_filter_loops().copy(rows_at(copy, y), rows_at(from, y));
  return copy;
}

class WarpPass final : public Pass {
 public:
  explicit WarpPass(const PassSpec& spec)
      : axes_(spec),
        item_size_(spec.source.size),
        taps_(static_cast<int>(spec.integer("taps", 1, 4))),
        mode_(named<Mode>(spec.text("mode"), kModeNames)),
        premultiplies_(spec.flag("premultiplies")),
        outline_(named<Outline>(spec.text("outline"), {"blended", "cut", "faded"})),
        kind_(named<MapKind>(spec.text("map"), {"affine", "projective", "field"})),
        dimensions_(
            static_cast<int>(spec.integer("dimensions", 2, kind_ == MapKind::projective ? 2 : 3))),
        depth_axis_(static_cast<int>(spec.letters.find('D'))),
        width_axis_(static_cast<int>(spec.letters.find('W'))),
        height_axis_(static_cast<int>(spec.letters.find('H'))),
        numbers_(spec.real_parameters("numbers", kind_ == MapKind::field ? Field::kParameters
                                                 : kind_ == MapKind::projective
                                                     ? 9
                                                     : dimensions_ * (dimensions_ + 1))),
        corners_(kind_ == MapKind::affine ? 0
                                          : spec.integer_parameters("corners", 2 * dimensions_)),
        fill_(spec.text("fill")) {
    const Scalar type = spec.source.type;
    require(taps_ != 3 && type == spec.target.type && item_size_ == spec.target.size &&
                item_size_ > 0 && (taps_ == 1 || item_size_ == size_of(type)),
            "a warp keeps the type, and blends only numbers");
    require(!premultiplies_ || (type == Scalar::uint8 && item_size_ == 1),
            "only bytes have an alpha");
    require(width_axis_ >= 0 && height_axis_ >= 0 && (dimensions_ == 2 || depth_axis_ >= 0),
            "a warp lacks an axis");
    require(outline_ == Outline::blended ||
                (taps_ > 1 && dimensions_ == 2 && kind_ != MapKind::field && !premultiplies_),
            "this warp has no outline");
    if (kind_ == MapKind::field) quantiles_ = quantiles_in(spec.text("quantiles"));
  }

  void run(const Work& work) const override {
    const Parameters numbers = work.parameters.from(numbers_);
    Index corners[6] = {};  // x, y and z of the output's window, and then of the source's
    for (int i = 0; kind_ != MapKind::affine && i < 2 * dimensions_; ++i) {
      const Index place = corners[i / dimensions_ * 3 + i % dimensions_] =
          work.parameters.integer(corners_ + i);
      require(std::abs(place) <= kMaxProjected, "the image is too large for this warp");
    }
    std::optional<FieldWindow> field;
    if (kind_ == MapKind::field) {
      const Index* const shape = work.target.shape;
      const Index size[] = {shape[width_axis_], shape[height_axis_],
                            dimensions_ == 3 ? shape[depth_axis_] : 1};
      field.emplace(Field(numbers, dimensions_, quantiles_), corners, size);
    }
    const auto warp_of_slice = [&](Index z, std::vector<float>& memory) {
      Warp warp{{taps_, mode_, nullptr, item_size_}, kind_, {}, {}, {}};
      if (kind_ == MapKind::affine) warp.affine = affine_map(numbers, z);
      if (kind_ == MapKind::projective) warp.projective = projective_map(numbers, corners);
      if (kind_ == MapKind::field) warp.field = field->slice(z, memory);
      return warp;
    };
    if (dimensions_ == 3) return warp_volumes(work, warp_of_slice);
    std::vector<float> unused;
    Warp warp = warp_of_slice(0, unused);
    axes_.for_each(work, [&](const Picture& from, const Picture& to) {
      Buffer copy;
      warp.fill = spread_fill(work, from, to);
      if (premultiplies_) return warp_with_alpha(from, to, warp, work.threads);
      Warp inside = warp;
      if (outline_ != Outline::blended) inside.mode = Mode::constant;
      const std::vector<Byte> zeros(outline_ == Outline::faded ? to.channels * item_size_ : 0);
      if (!zeros.empty()) inside.fill = zeros.data();
      Buffer margin;
      Picture read = arranged_like(to, from, copy);
      if (outline_ == Outline::cut) read = with_margin(read, inside, margin);
      warp_on_threads(read, to, inside, work.threads);
      if (outline_ != Outline::blended) draw_outline(from, to, warp, outline_);
    });
  }

  Index effort(Index target_bytes) const override { return 8 * taps_ * target_bytes; }

 private:
  AffineMap affine_map(const Parameters& matrix, Index z) const {
    if (dimensions_ == 2) return {line_at<double>(matrix, 0), line_at<double>(matrix, 3), {}};
    const auto line = [&](int first) -> Line<double> {
      const double per_slice = round_to_grid(matrix.real(first + 2));
      return {matrix.real(first), matrix.real(first + 1),
              per_slice * static_cast<double>(z) + round_to_grid(matrix.real(first + 3))};
    };
    return {line(0), line(4), line(8)};
  }

  static ProjectiveMap projective_map(const Parameters& matrix, const Index* corners) {
    const auto corner = [&](int i) { return static_cast<int>(corners[i]); };
    return {line_at<float>(matrix, 0),
            line_at<float>(matrix, 3),
            line_at<float>(matrix, 6),
            corner(0),
            corner(1),
            corner(3),
            corner(4)};
  }

  template <class WarpOfSlice>
  void warp_volumes(const Work& work, WarpOfSlice warp_of_slice) const {
    require(work.source.rank == work.target.rank, "a warp keeps the rank");
    Index shapes[2][kMaxRank];
    const auto first_slice = [&](View view, Index* shape) {
      view.shape = std::copy_n(view.shape, view.rank, shape) - view.rank;
      shape[depth_axis_] = 1;
      return view;
    };
    const View &source = work.source, &target = work.target;
    const auto warp_frame = [&](const Picture& from, const Picture& to) {
      const Byte* const fill = spread_fill(work, from, to);
      const Index depth = target.shape[depth_axis_];
      Buffer copy;
      const Volume given{from, source.shape[depth_axis_], source.strides[depth_axis_]};
      const Volume volume =
          taps_ == 2 ? in_planes(given, static_cast<double>(depth * to.height * to.width), copy)
                     : given;
      const int threads = depth * to.height * to.width < 2 * kTaskPixels ? 1 : work.threads;
      // A slab's slices take turns, a band of rows each, and so find their source in the cache.
      run_in_parallel((depth + kSlab - 1) / kSlab, threads, [&](Index slab) {
        const Index first = slab * kSlab, count = std::min(kSlab, depth - first);
        std::vector<float> memories[kSlab];
        Warp warps[kSlab];
        for (Index z = 0; z < count; ++z)
          warps[z] = warp_of_slice(first + z, memories[z]), warps[z].fill = fill;
        for (Index row = 0; row < to.height; row += kSlabRows) {
          for (Index z = 0; z < count; ++z) {
            Picture slice = to;
            slice.data += (first + z) * target.strides[depth_axis_];
            warp_slice(volume, slice, warps[z], row, std::min(row + kSlabRows, to.height));
          }
        }
      });
    };
    axes_.for_each(first_slice(source, shapes[0]), first_slice(target, shapes[1]), warp_frame);
  }

  // With an element for each channel.
  const Byte* spread_fill(const Work& work, const Picture& from, const Picture& to) const {
    const Index given = static_cast<Index>(fill_.size()), bytes = to.channels * item_size_;
    require(from.channels == to.channels, "a warp keeps the channels");
    require(given == item_size_ || given == bytes, "the fill does not match");
    Byte* const fill = work.workspace.scratch.reserve(bytes);
    for (Index at = 0; at < bytes; at += given) std::memcpy(fill + at, fill_.data(), given);
    return fill;
  }

  static void warp_with_alpha(const Picture& from, const Picture& to, Warp warp, int threads) {
    const Index pixel_bytes = to.channels * size_of(Scalar::float32);
    const auto floats_for = [&](Buffer& buffer, const Picture& picture) {
      return buffer.reserve(
          checked_product(checked_product(picture.height, picture.width), pixel_bytes));
    };
    Buffer source, fill, target;
    const Picture given_fill{const_cast<Byte*>(warp.fill), to.type, 1, 1, to.channels, 0, 0, 1};
    warp.fill = premultiplied(given_fill, floats_for(fill, given_fill)).data;
    warp.item_size = sizeof(float);
    const Picture warped{
        floats_for(target, to), Scalar::float32, to.height,    to.width, to.channels,
        to.width * pixel_bytes, pixel_bytes,     sizeof(float)};
    warp_on_threads(premultiplied(from, floats_for(source, from)), warped, warp, threads);
    unpremultiply(to, warped.data);
  }

  PictureAxes axes_;
  Index item_size_;
  int taps_;
  Mode mode_;
  bool premultiplies_;
  Outline outline_;
  MapKind kind_;
  int dimensions_, depth_axis_, width_axis_, height_axis_;
  int numbers_, corners_;  // where these parameters start
  std::string fill_;       // one element, or one for each channel
  std::vector<float> quantiles_;
};

[[maybe_unused]] const bool warp_is_registered = register_pass<WarpPass>("warp");

}  // namespace
}  // namespace augpad
