#include "gather/converter.h"

#include <cstring>

namespace augpad {
namespace {

constexpr Index kPrefetchStep = 1024;  // elements converted between two requests
constexpr Index kMinChannelRun = 32;
constexpr Index kMinPatternLength = 512;

// Calls `body` with a null pointer to the C++ type of an integer dtype, or else returns false.
template <class Body>
bool with_integer(Scalar type, Body body) {
  const auto call = [&](auto value) { return body(static_cast<decltype(value)*>(nullptr)), true; };
  switch (type) {
    case Scalar::uint8:
      return call(std::uint8_t{});
    case Scalar::int8:
      return call(std::int8_t{});
    case Scalar::uint16:
      return call(std::uint16_t{});
    case Scalar::int16:
      return call(std::int16_t{});
    case Scalar::uint32:
      return call(std::uint32_t{});
    case Scalar::int32:
      return call(std::int32_t{});
    case Scalar::uint64:
      return call(std::uint64_t{});
    case Scalar::int64:
      return call(std::int64_t{});
    default:
      return false;
  }
}

template <class Word>
void swap_bytes(Byte* bytes, Index count) {
  Word* const words = reinterpret_cast<Word*>(bytes);
  for (Index i = 0; i < count; ++i) {
    Word swapped = 0;
    for (unsigned at = 0; at < 8 * sizeof(Word); at += 8) {
      swapped = static_cast<Word>(swapped << 8 | (words[i] >> at & 0xff));
    }
    words[i] = swapped;
  }
}

// Each channel's shift, `run` times, over and over until there are `length`; then the scales.
template <class Real>
void spell_out(const Conversion& conversion, Index run, Index length, std::vector<Real>& out) {
  out.resize(2 * length);
  Real* next = out.data();
  for (const std::vector<double>* values : {&conversion.shift, &conversion.scale}) {
    for (const Real* const end = next + length; next < end;) {
      for (double value : *values) next = std::fill_n(next, run, static_cast<Real>(value));
    }
  }
}

}  // namespace

Converter::Converter(const Recipe& recipe, const Axes& axes)
    : conversion_(*recipe.conversion),
      source_size_(recipe.source_size),
      target_size_(recipe.target_size),
      channel_run_(kMaxPosition) {
  const Scalar from = conversion_.from, to = conversion_.to;
  const Index channels = static_cast<Index>(conversion_.shift.size());
  const auto is_integer = [](Scalar type) { return with_integer(type, [](auto) {}); };
  if (channels > 0) to_narrow_ = loops.converter(from, to);
  const bool exists = channels > 0 ? to_narrow_ || to == Scalar::float64
                                   : from == to || (is_integer(to) &&
                                                    (is_integer(from) || from == Scalar::boolean));
  require(exists && from != Scalar::other && size_of(from) == source_size_ &&
              size_of(to) == target_size_ && conversion_.scale.size() == conversion_.shift.size(),
          "there is no such conversion");
  coefficients_ = std::max<Index>(channels, 1);
  if (channels == 0) return;

  Index run = 1;
  if (channels > 1) {
    require(conversion_.axis >= 0 && axes[conversion_.axis].size == channels,
            "the conversion needs one coefficient per channel");
    for (std::size_t i = conversion_.axis + 1; i < axes.size(); ++i) run *= axes[i].size;
    channel_run_ = run >= kMinChannelRun ? std::exchange(run, 1) : 0;
  }
  if (channel_run_ == 0) {
    // Channels change too often for a loop each, so spell the coefficients out for a stretch.
    const Index period = run * channels;
    coefficients_ = (kMinPatternLength + period - 1) / period * period;
  }
  to_narrow_ ? spell_out(conversion_, run, coefficients_, narrow_)
             : spell_out(conversion_, run, coefficients_, wide_);
}

void Converter::run(Byte* dst, Byte* src, Index first, Index count, Footprint& ahead) const {
  if (conversion_.is_swapped && source_size_ > 1) {
    (source_size_ == 2   ? swap_bytes<std::uint16_t>
     : source_size_ == 4 ? swap_bytes<std::uint32_t>
                         : swap_bytes<std::uint64_t>)(src, count);
  }
  const bool per_element = channel_run_ == 0;
  const Index stretch = per_element ? coefficients_ : channel_run_;
  Index into = 0, channel = 0;
  if (first > 0) into = first % stretch, channel = first / stretch % coefficients_;
  while (count > 0) {
    const Index now = std::min({count, stretch - into, ahead.bytes > 0 ? kPrefetchStep : count});
    ahead.prefetch(now * source_size_);
    convert(dst, src, now, per_element ? into : channel);
    dst += now * target_size_;
    src += now * source_size_;
    count -= now;
    if ((into += now) < stretch) continue;
    into = 0;
    if (++channel == coefficients_) channel = 0;
  }
}

void Converter::convert(Byte* dst, const Byte* src, Index count, Index at) const {
  const bool per_element = channel_run_ == 0;
  const Scalar from = conversion_.from;
  if (to_narrow_)
    return to_narrow_(dst, src, count, &narrow_[at], &narrow_[coefficients_ + at], per_element);
  if (!wide_.empty()) {
    return loops.wide_converter(from)(dst, src, count, &wide_[at], &wide_[coefficients_ + at],
                                      per_element);
  }
  if (from == conversion_.to) return static_cast<void>(std::memcpy(dst, src, count * source_size_));
  with_integer(from == Scalar::boolean ? Scalar::uint8 : from, [&](auto* source) {
    with_integer(conversion_.to, [&](auto* target) {
      using To = std::remove_pointer_t<decltype(target)>;
      const auto* const in = reinterpret_cast<const std::remove_pointer_t<decltype(source)>*>(src);
      To* const out = reinterpret_cast<To*>(dst);
      for (Index i = 0; i < count; ++i)
        out[i] = static_cast<To>(from == Scalar::boolean ? in[i] != 0 : in[i]);
    });
  });
}

}  // namespace augpad
