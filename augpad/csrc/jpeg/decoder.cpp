// Works on one row of units at a time. A few units are decoded to coefficients, and transformed
// into the planes Y, Cb and Cr. When the row is done, the planes are converted to rows of RGB.
#include "jpeg/decoder.h"

#include <cstring>

namespace augpad::jpeg {
namespace {

const PixelLoops& pixel = pick_pixel_loops();

// A plane is a ring of two rows of units, as a pixel's chroma may lie in both.
constexpr Index kRingRows = 32;

struct Workspace {
  CodeSpace code;
  Buffer planes;
};

// Where the file's pixels go in an output that is turned.
struct Placement {
  Region stored;  // the output's window, before it is turned
  Index origin, row_step, pixel_step;

  Placement(const Header& header, const Output& output) : stored(output.window), origin(0) {
    const int turn = output.orientation;
    pixel_step = output.channels;
    row_step = stored.width() * pixel_step;
    if (turn >= 5) {
      stored = {stored.left, stored.right, stored.top, stored.bottom};
      std::swap(row_step, pixel_step);
    }
    const auto reverse = [&](Index& first, Index& end, Index length, Index& step) {
      first = length - std::exchange(end, length - first);
      origin += (end - first - 1) * step;
      step = -step;
    };
    if (turn == 3 || turn == 4 || turn == 6 || turn == 7)
      reverse(stored.top, stored.bottom, header.height, row_step);
    if (turn == 2 || turn == 3 || turn == 7 || turn == 8)
      reverse(stored.left, stored.right, header.width, pixel_step);
  }
};

// The units that hold the window's pixels, and the chroma samples next to those.
Region units_for(const Header& header, const Region& window) {
  if (window.height() == 0 || window.width() == 0) return {};
  const auto first = [](Index start, int blocks) {
    return std::max<Index>(start - (blocks - 1), 0) / (8 * blocks);
  };
  const auto end = [](Index stop, Index length, int blocks) {
    return (std::min(stop + (blocks - 1), length) - 1) / (8 * blocks) + 1;
  };
  return {first(window.top, header.down), end(window.bottom, header.height, header.down),
          first(window.left, header.across), end(window.right, header.width, header.across)};
}

class WindowDecoder {
 public:
  WindowDecoder(const Header& header, const Output& output, Buffer& memory)
      : header_(header),
        output_(output),
        placement_(header, output),
        window_(placement_.stored),
        units_(units_for(header, window_)),
        // An odd count of cache lines, so that a block's rows do not compete for one set of them.
        stride_((units_.width() * 8 * header.across + 2 * kRowSlack + 63) / 64 * 64 | 64),
        next_row_(window_.top) {
    planes_ = memory.reserve((6 * kRingRows + 2) * stride_) + kRowSlack;
    wide_ = planes_ + 3 * kRingRows * stride_;
    unturned_ = wide_ + 2 * stride_;
    std::memset(wide_, 128, 2 * stride_);  // which stays the chroma of a grey file
    for (int component = 0; component < header.components; ++component) {
      for (int i = 0; i < 64; ++i) {
        const int place = kZigzag.places[i];
        std::uint16_t* const own = quantisers_[component] + place / 8 * kPairRow + place % 8;
        own[0] = own[8] = header.component[component].quantisers[i];
      }
    }
  }

  // Without an index, the reader goes through all units up to the window's last.
  void run(UnitReader& reader, const MarkIndex* index) {
    for (Index row = units_.top; row < units_.bottom; ++row) {
      if (index) reader.jump_near(*index, row, units_.left);
      reader.skip_to(row, units_.left);
      for (Index column = 0; column < units_.width(); column += kRunUnits) {
        const Index count = std::min(kRunUnits, units_.width() - column);
        reader.decode(count, coefficients_);
        transform(row, column, count);
      }
      if (header_.across == 2) extend_chroma(row);
      // In 4:2:0, the last row of pixels needs chroma from the next row of units.
      const Index ready = (row + 1) * 8 * header_.down - (header_.down - 1);
      write_rows(row + 1 == units_.bottom ? window_.bottom : std::min(ready, window_.bottom));
    }
  }

 private:
  Byte* plane_row(int component, Index row) const {
    return planes_ + (component * kRingRows + row % kRingRows) * stride_;
  }
  Index chroma_width() const { return (header_.width + 1) / 2; }

  void transform(Index row, Index column, Index count) {
    for (int i = 0; i < header_.down; ++i) {
      pixel.transform(plane_row(0, 8 * (row * header_.down + i)) + 8 * column * header_.across,
                      stride_, coefficients_ + i * kRunValues, quantisers_[0],
                      (count * header_.across + 1) / 2);
    }
    for (int i = 1; i < header_.components; ++i) {
      pixel.transform(plane_row(i, 8 * row) + 8 * column, stride_,
                      coefficients_ + (i + 1) * kRunValues, quantisers_[i], (count + 1) / 2);
    }
  }

  // At the picture's edges a sample is its own neighbour.
  void extend_chroma(Index unit_row) {
    const Index end = std::min(chroma_width(), 8 * units_.right) - 8 * units_.left;
    for (int i = 0; i < 2 * 8; ++i) {
      Byte* const row = plane_row(1 + i / 8, 8 * unit_row + i % 8);
      row[-1] = row[0];
      row[end] = row[end - 1];
    }
  }

  // From the window's left edge on, with a sample for each pixel.
  const Byte* chroma(int component, Index row) const {
    if (header_.components == 1) return wide_;
    if (header_.across == 1) return plane_row(component, row) + (window_.left - 8 * units_.left);
    const bool is_420 = header_.down == 2;
    const Index near = row / header_.down, first = window_.left / 2 - 8 * units_.left;
    const Index far =
        is_420 ? std::clamp<Index>(near + (row % 2 ? 1 : -1), 0, (header_.height - 1) / 2) : near;
    const Byte* const samples = plane_row(component, near) + first;
    Byte* const wide = wide_ + (component - 1) * stride_;
    if (chroma_width() <= 2) {  // libjpeg does not smooth so narrow a picture
      for (int i = 0; i < 4; ++i) wide[i] = samples[i / 2];
    } else {
      pixel.upsample(wide, samples, plane_row(component, far) + first, window_.width() / 2 + 1,
                     is_420);
    }
    return wide + window_.left % 2;
  }

  void write_rows(Index end) {
    if (end <= next_row_) return;
    const Index first = std::exchange(next_row_, end), row_step = placement_.row_step;
    Byte* const target = output_.pixels + placement_.origin + (first - window_.top) * row_step;
    const bool is_direct = placement_.pixel_step == output_.channels;
    for (Index row = first; row < end; ++row) {
      Byte* const to =
          is_direct ? target + (row - first) * row_step : unturned_ + (row - first) * 3 * stride_;
      const Byte* const luma =
          plane_row(0, row) + (window_.left - 8 * header_.across * units_.left);
      if (output_.channels == 1) {
        std::memcpy(to, luma, window_.width());
      } else {
        pixel.to_rgb(to, luma, chroma(1, row), chroma(2, row), window_.width());
      }
    }
    if (!is_direct)
      output_.channels == 1 ? turn<1>(target, end - first) : turn<3>(target, end - first);
  }

  // Column by column, which after a quarter turn writes neighbouring pixels.
  template <int Channels>
  void turn(Byte* target, Index rows) const {
    const Index row_step = placement_.row_step, pixel_step = placement_.pixel_step;
    const Index width = window_.width(), stride = 3 * stride_;
    const Byte* source = unturned_;
    for (Index x = 0; x < width; ++x, source += Channels) {
      for (Index y = 0; y < rows; ++y)
        std::memcpy(target + (x * pixel_step + y * row_step), source + y * stride, Channels);
    }
  }

  const Header& header_;
  const Output& output_;
  const Placement placement_;
  const Region window_, units_;
  const Index stride_;
  Index next_row_;  // of the file, that is not written yet
  Byte *planes_, *wide_, *unturned_;
  alignas(64) std::uint16_t coefficients_[kBlockRows * kRunValues] = {};
  alignas(64) std::uint16_t quantisers_[3][8 * kPairRow];
};

Workspace& workspace() {
  thread_local const std::unique_ptr<Workspace> own = std::make_unique<Workspace>();
  return *own;
}

}  // namespace

std::vector<Byte> decode_and_index(const Header& header, Bytes file, const Output& output,
                                   Index bytes_per_mark) {
  Workspace& space = workspace();
  MarkIndex index(header, bytes_per_mark);
  UnitReader reader(header, space.code, &index);
  WindowDecoder(header, output, space.planes).run(reader, nullptr);
  reader.skip_to(header.unit_rows(), 0);
  return std::move(index).finish(file);
}

void decode(const Header& header, const MarkIndex& index, const Output& output) {
  Workspace& space = workspace();
  UnitReader reader(header, space.code, nullptr);
  WindowDecoder(header, output, space.planes).run(reader, &index);
}

}  // namespace augpad::jpeg
