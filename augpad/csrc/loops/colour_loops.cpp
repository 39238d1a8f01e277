// Compiled once per instruction set. Each formula takes the same steps, in the same precision, as
// its portable form in ops/_colour_formulas.py.
#include "loops/colour_loops.h"

#include <type_traits>

#include "loops/byte_tables.h"
#include "loops/pixel_runs.h"

namespace augpad {
namespace {

template <class F>
struct Adjustments {
  using Stored = typename F::Stored;
  using Real = typename F::Real;
  using Vector = typename F::Vector;
  using Block = typename F::Block;

  static constexpr Index kRunLength = PixelRuns<F::kSize>::kLength;
  // A hue or a bin is scaled by this much before it is truncated, so that white stays white.
  static constexpr Real kNearlyOne = F::kSize == 1 ? Real(0.999) : Real(0.99);

  static Vector luma(Vector r, Vector g, Vector b) {
    return r * Vector(Real(0.2989)) + g * Vector(Real(0.587)) + b * Vector(Real(0.114));
  }

  static Vector grey_of(Vector r, Vector g, Vector b) {
    if constexpr (F::kIsInteger) return truncated(luma(r, g, b));
    return luma(r, g, b);
  }

  static Vector away_from(Vector base, Vector value, Vector factor) {
    return F::clamped((value - base) * factor + base);
  }

  static void copy(const Picture& dst, const Picture& src) {
    map_values<F>(dst, src, on_values<F>([](Stored value) { return value; }));
  }

  static void brightness(const Picture& dst, const Picture& src, Vector factor) {
    map_values<F>(dst, src,
                  on_vectors<F>([=](Vector value) { return F::clamped(value * factor); }));
  }

  static Real mean_grey(const Picture& src) {
    double total = 0;
    read_runs<F>(src, [&](const Byte* from, Index pitch, Index bytes) {
      // Each takes at most 64 values, so a float is exact for integers.
      std::conditional_t<F::kIsInteger, float, double> sums[kBlock] = {};
      for (Index at = 0; at < bytes; at += kBlock * F::kSize) {
        Block grey = F::load(from + at);
        if (src.channels == 3) {
          grey = each([](Vector r, Vector g, Vector b) { return grey_of(r, g, b); }, grey,
                      F::load(from + pitch + at), F::load(from + 2 * pitch + at));
        }
        if constexpr (F::kIsInteger) {
          each([](Vector a, Vector b) { return a + b; }, Block::at(sums), grey).put(sums);
        } else {
          Real values[kBlock];
          grey.put(values);
          for (Index i = 0; i < kBlock; ++i) sums[i] += values[i];
        }
      }
      for (const double part : sums) total += part;
    });
    return static_cast<Real>(total / static_cast<double>(src.height * src.width));
  }

  static void contrast(const Picture& dst, const Picture& src, Vector factor) {
    const Vector mean = mean_grey(src);
    map_values<F>(dst, src, on_vectors<F>([=](Vector v) { return away_from(mean, v, factor); }));
  }

  static void saturation(const Picture& dst, const Picture& src, Vector factor) {
    map_pixels<F>(dst, src, [=](Vector& r, Vector& g, Vector& b) {
      const Vector grey = grey_of(r, g, b);
      r = away_from(grey, r, factor);
      g = away_from(grey, g, factor);
      b = away_from(grey, b, factor);
    });
  }

  // HSV's turn of the hue, without a division: hues are measured in units of the chroma, of which
  // six make a turn. A channel is at its highest within one unit of its own hue, and at its lowest
  // from two on.
  static void hue(const Picture& dst, const Picture& src, double turns) {
    const Vector shift = static_cast<Real>(6 * turns);
    const Vector stretch = F::kIsInteger ? (F::kTop + kNearlyOne) / F::kTop : Real{1};
    map_pixels<F>(dst, src, [=](Vector& r, Vector& g, Vector& b) {
      const Vector high = most(most(r, g), b), low = least(least(r, g), b), chroma = high - low;
      const Vector two = chroma + chroma, three = two + chroma;
      const Vector old = if_equal(high, r, g - b, if_equal(high, g, (b - r) + two, (r - g) - two));
      const Vector hue = old + shift * chroma;
      const auto channel = [&](Vector from_own) {
        const Vector from_opposite = magnitude(magnitude(from_own) - three);
        // The shorter way round the circle counts.
        const Vector level = (low - chroma) + least(from_opposite, (three + three) - from_opposite);
        const Vector value = most(low, least(high, level));
        if constexpr (F::kIsInteger) return value * stretch;
        return F::clamped(value);
      };
      r = channel(hue);
      g = channel(hue - two);
      b = channel(hue + two);
    });
  }

  static void grey(const Picture& dst, const Picture& src) {
    const bool is_rgb = src.channels == 3;
    write_runs<F>(
        dst, src, [&](Byte* to, Index to_pitch, const Byte* from, Index pitch, Index bytes) {
          if (!is_rgb) std::memmove(to, from, bytes);
          for (Index at = 0; is_rgb && at < bytes; at += kBlock * F::kSize) {
            F::store(to + at, each([](Vector r, Vector g, Vector b) { return luma(r, g, b); },
                                   F::load(from + at), F::load(from + pitch + at),
                                   F::load(from + 2 * pitch + at)));
          }
          for (Index c = 1; c < dst.channels; ++c) std::memcpy(to + c * to_pitch, to, bytes);
        });
  }

  static Stored inverse(Stored value) {
    if constexpr (F::kIsInteger) return static_cast<Stored>(~value);
    return F::narrow(F::kTop - F::widen(value));
  }

  static void invert(const Picture& dst, const Picture& src) {
    map_values<F>(dst, src, on_values<F>([](Stored value) { return inverse(value); }));
  }

  static void solarize(const Picture& dst, const Picture& src, Real threshold) {
    if constexpr (F::kIsInteger) {
      if (!(threshold <= F::kTop)) return copy(dst, src);
      const Stored below = F::narrow(threshold), first = below + (below < threshold);
      map_values<F>(dst, src, on_values<F>([=](Stored v) { return v >= first ? inverse(v) : v; }));
    } else {
      const Vector first = threshold, top = F::kTop;
      const auto formula = [=](Vector v) { return if_equal(most(first, v), v, top - v, v); };
      map_values<F>(dst, src, on_vectors<F>(formula));
    }
  }

  static void posterize(const Picture& dst, const Picture& src, int bits) {
    if constexpr (F::kIsInteger) {
      const auto kept = static_cast<Stored>(~0u << (8 * F::kSize - bits));
      map_values<F>(dst, src,
                    on_values<F>([=](Stored v) { return static_cast<Stored>(v & kept); }));
    } else {
      const Real count = static_cast<Real>(1 << bits);
      const Vector levels = count, last = count - 1, step = 1 / count, zero = Real{0};
      map_values<F>(dst, src, on_vectors<F>([=](Vector value) {
                      const Vector level = truncated(least(most(value * levels, zero), last));
                      return if_equal(value, value, level * step, value);  // NaN stays
                    }));
    }
  }

  // Integers that are ordered as the stored values are, with NaNs at both ends. Its own inverse.
  template <class Key>
  static Key ordered(Key bits) {
    if constexpr (F::kIsInteger) return bits;
    constexpr auto kSizeBits = static_cast<Key>(~0ull >> (65 - 8 * F::kSize));
    return static_cast<Key>(bits < 0 ? bits ^ kSizeBits : bits);
  }

  static void autocontrast(const Picture& dst, const Picture& src) {
    using Key = typename F::Key;
    Key lows[3], highs[3];
    for (Index c = 0; c < src.channels; ++c) {
      lows[c] = highs[c] = ordered(read<Key>(src.data + c * src.channel_stride));
    }
    read_runs<F>(src, [&](const Byte* from, Index pitch, Index bytes) {
      for (Index c = 0; c < src.channels; ++c) {
        Key low = lows[c], high = highs[c];
        for (Index at = 0; at < bytes; at += F::kSize) {
          const Key key = ordered(read<Key>(from + c * pitch + at));
          low = least(low, key), high = most(high, key);
        }
        lows[c] = low, highs[c] = high;
      }
    });
    map_channels<F>(dst, src, [&](Byte* to, const Byte* from, Index bytes, Index c) {
      const Key keys[] = {ordered(lows[c]), ordered(highs[c])};
      const Real lowest = F::widen(read<Stored>(keys)), highest = F::widen(read<Stored>(keys + 1));
      const Real span = lowest == highest ? F::kTop : highest - lowest;
      const Vector low = lowest == highest ? Real{0} : lowest, scale = F::kTop / span;
      on_vectors<F>([=](Vector value) {
        // The small addition keeps a whole result from being truncated to the one below.
        if constexpr (F::kIsInteger) return (value - low) * scale + Vector(F::kTop * 0x1p-21f);
        return F::clamped((value - low) / Vector(span));
      })(to, from, bytes);
    });
  }

  static Byte bin_of(Stored value) {
    if constexpr (F::kIsInteger) return static_cast<Byte>(value >> (8 * F::kSize - 8));
    return static_cast<Byte>(least(most(F::widen(value) * Real(255.999), Real{0}), Real{255}));
  }

  // The bins of a run of one plane: in `spare`, unless the values are their own.
  static const Byte* find_bins(Byte* __restrict spare, const Byte* from, Index count) {
    if constexpr (F::kSize == 1) return from;
    for (Index at = 0; at < count; at += kBlock) {
      if constexpr (!F::kIsInteger && std::is_same_v<Block, Uint8::Block>) {
        const auto scaled = [](Vector v) {
          return least(most(v * Vector(255.999f), Vector(0.f)), Vector(255.f));
        };
        Uint8::store(spare + at, each(scaled, F::load(from + at * F::kSize)));
      } else {
        for (Index i = at; i < at + kBlock; ++i)
          spare[i] = bin_of(read<Stored>(from + i * F::kSize));
      }
    }
    return spare;
  }

  // Pillow's rule. False if the channel has too few pixels below its highest bin, and so stays.
  static bool equalizing_table(Stored* table, const Index* counts, Index pixels) {
    int highest = 255;
    while (counts[highest] == 0) --highest;
    const Index step = (pixels - counts[highest]) / 255;
    if (step == 0) return false;
    // Twice the count and one more, so that the rounded reciprocal gives the exact quotient.
    const double reciprocal = 0.5 / static_cast<double>(step);
    Index below = step / 2 * 2 + 1;
    Index sums[256];
    for (int bin = 0; bin < 256; below += 2 * counts[bin++]) sums[bin] = below;
    for (int bin = 0; bin < 256; ++bin) {
      // A count as the last bits of 2^52 is a conversion that every level has for vectors.
      const double sum = bit_cast<double>(sums[bin] | bit_cast<Index>(0x1p52)) - 0x1p52;
      const auto level = least(static_cast<int>(sum * reciprocal), 255);
      if constexpr (F::kIsInteger) {
        table[bin] = static_cast<Stored>(level << (8 * F::kSize - 8));
      } else {
        table[bin] = F::narrow(static_cast<Real>(level) * Real(1.0 / 255));
      }
    }
    return true;
  }

  static void equalize(const Picture& dst, const Picture& src) {
    Index counts[3][256] = {};
    read_runs<F>(src, [&](const Byte* from, Index pitch, Index bytes) {
      const Index pixels = bytes / F::kSize;
      Byte spare[3][kRunLength];
      const Byte* bins[3];
      for (Index c = 0; c < src.channels; ++c)
        bins[c] = find_bins(spare[c], from + c * pitch, pixels);
      const auto count = [&](Index c, Index i) { ++counts[c][bins[c][i]]; };
      if (src.channels == 1) {
        for (Index i = 0; i < pixels; ++i) count(0, i);
      } else {  // in turns, because neighbours often share a bin and would wait for each other
        for (Index i = 0; i < pixels; ++i) count(0, i), count(1, i), count(2, i);
      }
    });
    Stored tables[3][256];
    bool changes[3];
    for (Index c = 0; c < src.channels; ++c) {
      changes[c] = equalizing_table(tables[c], counts[c], src.height * src.width);
    }
    map_channels<F>(dst, src, [&](Byte* to, const Byte* from, Index bytes, Index c) {
      if (!changes[c]) return void(std::memmove(to, from, bytes));
      const Stored* const table = tables[c];
      if constexpr (F::kSize == 1) return look_up_bytes(to, from, bytes, table);
      Byte spare[kRunLength];
      const Byte* const bins = find_bins(spare, from, bytes / F::kSize);
      for (Index i = 0; i < bytes / F::kSize; ++i) write(to + i * F::kSize, table[bins[i]]);
    });
  }

  static void run(const Picture& dst, const Picture& src, Adjustment adjustment, double amount) {
    const Real real = static_cast<Real>(amount);
    const bool is_rgb = src.channels == 3;
    switch (adjustment) {
      case Adjustment::none:
        return copy(dst, src);
      case Adjustment::brightness:
        return brightness(dst, src, real);
      case Adjustment::contrast:
        return contrast(dst, src, real);
      case Adjustment::saturation:
        return is_rgb ? saturation(dst, src, real) : copy(dst, src);
      case Adjustment::hue:
        return is_rgb ? hue(dst, src, amount) : copy(dst, src);
      case Adjustment::grey:
        return grey(dst, src);
      case Adjustment::invert:
        return invert(dst, src);
      case Adjustment::solarize:
        return solarize(dst, src, real);
      case Adjustment::posterize:
        return posterize(dst, src, static_cast<int>(amount));
      case Adjustment::autocontrast:
        return autocontrast(dst, src);
      case Adjustment::equalize:
        return equalize(dst, src);
    }
  }
};

void adjust(const Picture& dst, const Picture& src, Adjustment adjustment, double amount) {
  if (src.height == 0 || src.width == 0) return;
  with_format(src.type, [&](auto format) {
    Adjustments<decltype(format)>::run(dst, src, adjustment, amount);
  });
}

}  // namespace

const ColourLoops AUGPAD_LEVEL::colour_loops{adjust};

}  // namespace augpad
