#include "jpeg/header.h"

#include <string_view>

namespace augpad::jpeg {
namespace {

using namespace std::string_view_literals;

enum Marker : Byte {
  kBaselineFrame = 0xC0,
  kCodes = 0xC4,
  kScan = 0xDA,
  kQuantisers = 0xDB,
  kRestartInterval = 0xDD,
  kFirstApplication = 0xE0,
  kMetadata = 0xE1,
  kAdobe = 0xEE,
  kLastApplication = 0xEF,
  kComment = 0xFE,
};

constexpr Index kMaxSide = 65500;                // libjpeg's limit
constexpr Index kMaxFileBytes = Index{1} << 28;  // so that a position in bits fits 32 of them

Index word_at(Bytes bytes, Index at) { return bytes.data[at] << 8 | bytes.data[at + 1]; }

std::string_view text_of(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data), static_cast<std::size_t>(bytes.size)};
}

bool starts_with(Bytes bytes, std::string_view start) {
  return text_of(bytes).substr(0, start.size()) == start;
}

// Whether an orientation from 2 to 8 stands in XMP, as an attribute or as an element. Most photos
// that have one are upright, and need not pay for Pillow's reading of their header.
bool names_a_turn(std::string_view xmp) {
  constexpr std::string_view kName = "tiff:Orientation";
  for (std::size_t at; (at = xmp.find(kName)) != xmp.npos;) {
    xmp.remove_prefix(at + kName.size());
    if (xmp.substr(0, 3).find_first_of("2345678") != xmp.npos) return true;
  }
  return false;
}

// Each `read_` method returns false for a segment that makes the file Pillow's.
class Segments {
 public:
  bool read(Byte marker, Bytes segment) {
    if (marker == kBaselineFrame) return read_frame(segment);
    if (marker == kCodes) return read_codes(segment);
    if (marker == kQuantisers) return read_quantisers(segment);
    if (marker == kRestartInterval && segment.size == 2) {
      header_.restart_interval = word_at(segment, 0);
      return true;
    }
    note_application(marker, segment);
    return marker == kComment || (marker >= kFirstApplication && marker <= kLastApplication);
  }

  std::optional<Header> finish(Bytes segment, Bytes scan) {
    const int count = header_.components;
    if (count == 0 || segment.size != 4 + 2 * count || segment.data[0] != count ||
        text_of(segment.from(1 + 2 * count)) != "\0\x3f\0"sv || (count == 3 && !is_ycbcr())) {
      return {};
    }
    for (int i = 0; i < count; ++i) {
      const int id = segment.data[1 + 2 * i], quantisers = frame_[3 * i + 2];
      const int dc = segment.data[2 + 2 * i] >> 4, ac = segment.data[2 + 2 * i] & 15;
      if (id != frame_[3 * i] || (quantisers | dc | ac) > 3) return {};
      const Component own{quantisers_[quantisers], codes_[0][dc], codes_[1][ac]};
      if (!own.quantisers || !own.dc_code || !own.ac_code) return {};
      header_.component[i] = own;
    }
    header_.scan = scan;
    header_.orientation = orientation_ != kNoOrientation ? orientation_
                          : xmp_may_turn_                ? kUnclear
                                                         : 1;
    return header_;
  }

 private:
  bool read_frame(Bytes segment) {
    if (frame_ || segment.size < 9) return false;
    const int count = segment.data[5];
    if (segment.data[0] != 8 || (count != 1 && count != 3) || segment.size != 6 + 3 * count)
      return false;
    frame_ = segment.data + 6;
    const int sampling = frame_[1];
    if (sampling != 0x11 && sampling != 0x21 && sampling != 0x22) return false;
    if (count == 3 && (frame_[4] != 0x11 || frame_[7] != 0x11 || frame_[0] == frame_[3] ||
                       frame_[0] == frame_[6] || frame_[3] == frame_[6])) {
      return false;
    }
    header_.height = word_at(segment, 1);
    header_.width = word_at(segment, 3);
    header_.components = count;
    header_.across = count == 1 ? 1 : sampling >> 4;  // a lone component comes block by block
    header_.down = count == 1 ? 1 : sampling & 15;
    return header_.height > 0 && header_.height <= kMaxSide && header_.width > 0 &&
           header_.width <= kMaxSide;
  }

  bool read_quantisers(Bytes segment) {
    for (; segment.size >= 65 && segment.data[0] < 4; segment = segment.from(65))
      quantisers_[segment.data[0]] = segment.data + 1;
    return segment.size == 0;
  }

  bool read_codes(Bytes segment) {
    while (segment.size >= 17) {
      const int is_ac = segment.data[0] >> 4, slot = segment.data[0] & 15;
      Index symbols = 0, next_code = 0;
      for (int length = 1; length <= 16; ++length) {
        symbols += segment.data[length];
        next_code = 2 * next_code + segment.data[length];
        if (next_code >= Index{1} << length) return false;  // a code of all ones is not allowed
      }
      if (is_ac > 1 || slot > 3 || symbols > 256 || segment.size < 17 + symbols) return false;
      for (Index i = 0; i < symbols; ++i) {
        if (!is_ac && segment.data[17 + i] > 15) return false;
      }
      codes_[is_ac][slot] = segment.data + 1;
      segment = segment.from(17 + symbols);
    }
    return segment.size == 0;
  }

  void note_application(Byte marker, Bytes segment) {
    if (marker == kFirstApplication && segment.size >= 14 && starts_with(segment, "JFIF\0"sv)) {
      is_jfif_ = true;
    } else if (marker == kAdobe && segment.size >= 12 && starts_with(segment, "Adobe")) {
      adobe_transform_ = segment.data[11];
    } else if (marker == kMetadata && starts_with(segment, "Exif\0\0"sv)) {
      orientation_ = has_exif_ ? kUnclear : read_orientation(segment.from(6));
      has_exif_ = true;
    } else if (marker == kMetadata) {
      xmp_may_turn_ |= names_a_turn(text_of(segment));
    }
  }

  // The standard does not say what the components mean. This is how libjpeg tells.
  bool is_ycbcr() const {
    if (is_jfif_) return true;
    if (adobe_transform_) return adobe_transform_ == 1;
    return frame_[0] == 1 && frame_[3] == 2 && frame_[6] == 3;
  }

  Header header_{};
  const Byte* frame_ =
      nullptr;  // for each component: its id, its sampling, and its quantisers' slot
  const Byte *quantisers_[4] = {}, *codes_[2][4] = {};
  std::optional<int> adobe_transform_;
  int orientation_ = kNoOrientation;
  bool is_jfif_ = false, has_exif_ = false, xmp_may_turn_ = false;
};

}  // namespace

std::optional<Header> read_header(Bytes file) {
  if (!starts_with(file, "\xff\xd8") || file.size > kMaxFileBytes) return {};
  Segments segments;
  for (Bytes rest = file.from(2); rest.size >= 4 && rest.data[0] == 0xff;) {
    const Byte marker = rest.data[1];
    if (marker == 0xff) {  // any marker may be padded
      rest = rest.from(1);
      continue;
    }
    const Index length = word_at(rest, 2);
    if (length < 2 || length > rest.size - 2) break;
    const Bytes segment{rest.data + 4, length - 2};
    rest = rest.from(2 + length);
    if (marker == kScan) return segments.finish(segment, rest);
    if (!segments.read(marker, segment)) break;
  }
  return {};
}

int read_orientation(Bytes tiff) {
  constexpr int kOrientationTag = 0x112, kShort = 3, kEntryBytes = 12;
  constexpr int kTypeBytes[] = {0, 1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8};
  const bool is_big_endian = starts_with(tiff, "MM\0*"sv);
  if (tiff.size < 8 || !(is_big_endian || starts_with(tiff, "II*\0"sv))) return kUnclear;
  const auto number = [&](Index at, int bytes) {
    Index value = 0;
    for (int i = 0; i < bytes; ++i)
      value = value << 8 | tiff.data[at + (is_big_endian ? i : bytes - 1 - i)];
    return value;
  };
  const Index start = number(4, 4) + 2;
  if (start > tiff.size) return kUnclear;
  const Index end = start + number(start - 2, 2) * kEntryBytes;
  if (end > tiff.size) return kUnclear;
  int orientation = kNoOrientation;
  for (Index at = start; at < end; at += kEntryBytes) {
    const Index type = number(at + 2, 2), count = number(at + 4, 4);
    if (type > 12) return kUnclear;
    const Index bytes = count * kTypeBytes[type];
    if (bytes > 4 && number(at + 8, 4) + bytes > tiff.size) return kUnclear;
    if (number(at, 2) != kOrientationTag) continue;
    if (type != kShort || count != 1) return kUnclear;
    const Index value = number(at + 8, 2);
    orientation = value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return orientation;
}

}  // namespace augpad::jpeg
