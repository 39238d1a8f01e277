// What saving as a JPEG and opening that does to an image, without the file. It mirrors
// ops/_blocks.py.
#include <cstring>

#include "loops/colour_loops.h"
#include "loops/jpeg_encoder_loops.h"
#include "passes/pass.h"

namespace augpad::jpeg {
namespace {

// Samples of one component, with room to fill whole pairs of blocks.
struct Plane {
  Byte* data;
  Index height, width, stride;

  Byte* row(Index y) const { return data + y * stride; }
  // An encoder repeats the last column and the last row up to the end of their block.
  void extend_row(Index y) const { std::memset(row(y) + width, row(y)[width - 1], -width & 15); }
};

class RoundTrip {
 public:
  RoundTrip(const Picture& from, const Quantisers (&quantisers)[2], Buffer& scratch)
      : quantisers_(quantisers) {
    const Index height = from.height, width = from.width, rows = (height + 15) / 16 * 16;
    // An odd count of cache lines, so that a block's rows do not compete for one set of them.
    const auto stride_for = [](Index count) { return (count + 2 * kRowSlack + 63) / 64 * 64 | 64; };
    const Index stride = stride_for(width), narrow = stride_for((width + 1) / 2);
    const Index bytes = checked_product(rows + 7, stride) + checked_product(rows, narrow);
    spare_ = scratch.reserve(bytes + kRowSlack) + kRowSlack;
    luma_ = {spare_ + 7 * stride, height, width, stride};
    for (int i = 0; i < 2; ++i)
      chroma_[i] = {luma_.row(rows) + i * rows / 2 * narrow, (height + 1) / 2, (width + 1) / 2,
                    narrow};
  }

  void grey(const Picture& from, const Picture& to) const {
    const Picture plane{luma_.data, Scalar::uint8, luma_.height, luma_.width, 1, luma_.stride, 1,
                        1};
    copy_(plane, from);
    for (Index y = 0; y < luma_.height; ++y) luma_.extend_row(y);
    quantise(luma_, quantisers_[0]);
    copy_(to, plane);
  }

  // With a sample of chroma for each 2x2 pixels.
  void colour(const Picture& from, const Picture& to) const {
    for (Index y = 0; y < chroma_[0].height; ++y) split_rows(from, y);
    quantise(luma_, quantisers_[0]);
    for (const Plane& plane : chroma_) {
      quantise(plane, quantisers_[1]);
      for (Index y = 0; y < plane.height; ++y)  // at the edges a sample is its own neighbour
        plane.row(y)[-1] = plane.row(y)[0],
        plane.row(y)[plane.width] = plane.row(y)[plane.width - 1];
    }
    const bool is_packed = to.pixel_stride == 3 && to.channel_stride == 1;
    Byte* const rgb = spare_ + 2 * luma_.stride;
    for (Index y = 0; y < to.height; ++y) {
      const Picture row = row_of(to, y, 0, 0, 3);
      decoder_.to_rgb(is_packed ? row.data : rgb, luma_.row(y), upsampled(0, y), upsampled(1, y),
                      to.width);
      if (!is_packed) copy_(row, {rgb, Scalar::uint8, 1, to.width, 3, 0, 3, 1});
    }
  }

 private:
  // Makes one row of chroma, and the two of luma beside it.
  void split_rows(const Picture& from, Index chroma_row) const {
    const Plane planes{spare_, 6, luma_.width, luma_.stride};
    for (Index i = 0; i < 2; ++i) {
      const Picture row = row_of(from, std::min(2 * chroma_row + i, from.height - 1), 0, 0, 3);
      copy_({planes.row(3 * i), Scalar::uint8, 1, from.width, 3, 0, 1, planes.stride}, row);
      encoder_.to_luma_and_chroma(planes.row(3 * i), planes.row(3 * i + 1), planes.row(3 * i + 2),
                                  from.width);
      for (Index c = 0; c < 3; ++c) planes.extend_row(3 * i + c);
      std::memcpy(luma_.row(2 * chroma_row + i), planes.row(3 * i), (from.width + 15) / 16 * 16);
    }
    for (Index i = 0; i < 2; ++i)
      encoder_.downsample(chroma_[i].row(chroma_row), planes.row(1 + i), planes.row(4 + i),
                          (from.width + 15) / 16 * 8);
  }

  // Through the transform and back, in place.
  void quantise(const Plane& plane, const Quantisers& quantisers) const {
    const Index pairs = (plane.width + 15) / 16;
    for (Index y = plane.height; y % 8 != 0; ++y)
      std::memcpy(plane.row(y), plane.row(y - 1), 16 * pairs);
    alignas(64) std::uint16_t coefficients[kRunValues];
    for (Index y = 0; y < plane.height; y += 8) {
      for (Index pair = 0; pair < pairs; pair += kRunUnits) {
        const Index count = std::min(kRunUnits, pairs - pair);
        Byte* const samples = plane.row(y) + 16 * pair;
        encoder_.transform(coefficients, samples, plane.stride, quantisers, count);
        decoder_.transform(samples, plane.stride, coefficients, quantisers.steps, count);
      }
    }
  }

  const Byte* upsampled(Index component, Index y) const {
    const Plane& plane = chroma_[component];
    Byte* const wide = spare_ + component * luma_.stride;
    const Index far = std::clamp<Index>(y / 2 + (y % 2 ? 1 : -1), 0, plane.height - 1);
    if (plane.width > 2) {
      decoder_.upsample(wide, plane.row(y / 2), plane.row(far), plane.width, true);
    } else {  // libjpeg does not smooth so narrow a picture
      for (int i = 0; i < 4; ++i) wide[i] = plane.row(y / 2)[i / 2];
    }
    return wide;
  }

  const Quantisers (&quantisers_)[2];
  Byte* spare_;  // seven rows as long as the luma's
  Plane luma_, chroma_[2];
  const EncoderLoops& encoder_ = pick_encoder_loops();
  const PixelLoops& decoder_ = pick_pixel_loops();
  const decltype(FilterLoops::copy) copy_ = pick_filter_loops().copy;
};

class JpegPass : public Pass {
 public:
  explicit JpegPass(const PassSpec& spec)
      : axes_(spec),
        tables_(spec.integers("tables", 1, 255)),
        percent_(spec.integer_parameters("percent")) {
    require(spec.source.type == Scalar::uint8 && spec.target.type == Scalar::uint8 &&
                tables_.size() == 128,
            "a bad round trip");
  }

  void run(const Work& work) const override {
    const Index percent = work.parameters.integer(percent_);
    require(percent >= 0 && percent <= 5000, "the quality is out of range");
    Quantisers quantisers[2];
    for (Index i = 0; i < 2 * 8 * kPairRow; ++i) {
      const Index table = i / (8 * kPairRow), place = i % (8 * kPairRow);
      const Index base = tables_[64 * table + place / kPairRow * 8 + place % 8];
      const Index step = std::clamp<Index>((base * percent + 50) / 100, 1, 255);
      quantisers[table].steps[place] = static_cast<std::uint16_t>(step);
      quantisers[table].reciprocals[place] = 1 / static_cast<float>(8 * step);
    }
    axes_.for_each(work, [&](const Picture& from, const Picture& to) {
      require_same_shape(from, to);
      const RoundTrip trip(from, quantisers, work.workspace.scratch);
      if (to.channels == 3) return trip.colour(from, to);
      for (Index c = 0; c < to.channels; ++c)
        trip.grey(channels_of(from, c, 1), channels_of(to, c, 1));
    });
  }

  Index effort(Index target_bytes) const override { return 24 * target_bytes; }

 private:
  const PictureAxes axes_;
  const std::vector<Index> tables_;  // of luma and of chroma, row by row
  const int percent_;                // of those steps
};

[[maybe_unused]] const bool jpeg_is_registered = register_pass<JpegPass>("jpeg");

}  // namespace
}  // namespace augpad::jpeg
