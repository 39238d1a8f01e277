#include "jpeg/index.h"

#include <algorithm>

namespace augpad::jpeg {
namespace {

using Word = std::uint64_t;

constexpr Index kSpacingBytes = 2, kMarkBytes = 10, kChecksumBytes = 8;
constexpr Word kPrimes[] = {0x9E3779B185EBCA87, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9,
                            0x85EBCA77C2B2AE63, 0x27D4EB2F165667C5};

// Little-endian. Compilers make each of these one load.
std::uint16_t read16(const Byte* at) { return static_cast<std::uint16_t>(at[0] | at[1] << 8); }
std::uint32_t read32(const Byte* at) { return read16(at) | std::uint32_t{read16(at + 2)} << 16; }
Word read64(const Byte* at) { return read32(at) | Word{read32(at + 4)} << 32; }

Word rotated(Word word, int bits) { return word << bits | word >> (64 - bits); }
Word mixed(Word sum, Word word) { return rotated(sum + word * kPrimes[1], 31) * kPrimes[0]; }

}  // namespace

Word checksum(Bytes bytes, Word seed) {
  const Byte *at = bytes.data, *const end = at + bytes.size;
  Word hash = seed + kPrimes[4];
  if (bytes.size >= 32) {
    Word a = seed + kPrimes[0] + kPrimes[1], b = seed + kPrimes[1], c = seed, d = seed - kPrimes[0];
    for (; end - at >= 32; at += 32) {
      a = mixed(a, read64(at)), b = mixed(b, read64(at + 8));
      c = mixed(c, read64(at + 16)), d = mixed(d, read64(at + 24));
    }
    hash = rotated(a, 1) + rotated(b, 7) + rotated(c, 12) + rotated(d, 18);
    for (Word sum : {a, b, c, d}) hash = (hash ^ mixed(0, sum)) * kPrimes[0] + kPrimes[3];
  }
  hash += bytes.size;
  for (; end - at >= 8; at += 8)
    hash = rotated(hash ^ mixed(0, read64(at)), 27) * kPrimes[0] + kPrimes[3];
  for (; end - at >= 4; at += 4)
    hash = rotated(hash ^ read32(at) * kPrimes[0], 23) * kPrimes[1] + kPrimes[2];
  for (; at < end; ++at) hash = rotated(hash ^ *at * kPrimes[4], 11) * kPrimes[0];
  hash = (hash ^ hash >> 33) * kPrimes[1];
  hash = (hash ^ hash >> 29) * kPrimes[2];
  return hash ^ hash >> 32;
}

MarkIndex::MarkIndex(const Header& header, Index bytes_per_mark) {
  const Index wanted = std::max<Index>(header.scan.size / header.unit_rows() / bytes_per_mark, 1);
  set_spacing(header, (header.unit_columns() - 1) / wanted + 1);
  made_.reserve(kSpacingBytes + header.unit_rows() * marks_per_row_ * kMarkBytes + kChecksumBytes);
  append(spacing_, kSpacingBytes);
}

std::optional<MarkIndex> MarkIndex::opened(const Header& header, Bytes file, Bytes stored) {
  if (stored.size < kSpacingBytes || read16(stored.data) == 0) return {};
  MarkIndex index;
  index.set_spacing(header, read16(stored.data));
  index.stored_ = stored.data;
  const Index covered = kSpacingBytes + header.unit_rows() * index.marks_per_row_ * kMarkBytes;
  if (stored.size != covered + kChecksumBytes ||
      read64(stored.data + covered) != checksum({stored.data, covered}, checksum(file, 0))) {
    return {};
  }
  return index;
}

void MarkIndex::set_spacing(const Header& header, Index spacing) {
  spacing_ = spacing;
  marks_per_row_ = (header.unit_columns() - 1) / spacing + 1;
}

Mark MarkIndex::at(Index row, Index column) const {
  const Byte* const own =
      stored_ + kSpacingBytes + (row * marks_per_row_ + column / spacing_) * kMarkBytes;
  return {read32(own), {read16(own + 4), read16(own + 6), read16(own + 8)}};
}

void MarkIndex::add(const Mark& mark) {
  append(mark.position, 4);
  for (std::uint16_t dc : mark.dc) append(dc, 2);
}

std::vector<Byte> MarkIndex::finish(Bytes file) && {
  append(checksum({made_.data(), static_cast<Index>(made_.size())}, checksum(file, 0)),
         kChecksumBytes);
  return std::move(made_);
}

void MarkIndex::append(Word number, int bytes) {
  for (int i = 0; i < bytes; ++i) made_.push_back(static_cast<Byte>(number >> 8 * i));
}

}  // namespace augpad::jpeg
