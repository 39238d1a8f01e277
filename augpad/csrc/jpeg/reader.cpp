#include "jpeg/reader.h"

namespace augpad::jpeg {
namespace {

// A mark takes 10 bytes. Closer ones spare a reading more of the code to the left of its window.
constexpr Index kBytesPerKeptMark = 2048, kBytesPerStoredMark = 384;

Index size_of(const std::vector<Byte>* index) {
  constexpr Index kOverhead = 64;  // of two allocations
  return index ? static_cast<Index>(index->size()) + kOverhead : 0;
}

}  // namespace

void IndexSlot::put(Contents index) {
  if (total + size_of(index.get()) <= limit) exchange(std::move(index));
}

IndexSlot::Contents IndexSlot::exchange(Contents index) {
  total += size_of(index.get());
  Contents before(index_.exchange(index.release()));
  total -= size_of(before.get());
  return before;
}

void JpegReader::read(const Region& window, Byte* target) const {
  const Output output{window, own_.orientation, own_.channels, target};
  try {
    if (own_.stored_index.size == 0) return read_with_slot(output);
    // It may be the photo that has changed, so making a new index would hide the damage.
    const auto index = MarkIndex::opened(own_.header, own_.file, own_.stored_index);
    if (!index) throw Damaged("it does not match its checksum, so the pack is damaged");
    decode(own_.header, *index, output);
  } catch (const Damaged& cause) {
    throw unreadable(cause);
  }
}

void JpegReader::read_with_slot(const Output& output) const {
  IndexSlot& slot = own_.slot ? *own_.slot : own_slot_;
  IndexSlot::Contents kept = slot.take();
  const Bytes bytes = kept ? Bytes{kept->data(), static_cast<Index>(kept->size())} : Bytes{};
  if (const auto index = MarkIndex::opened(own_.header, own_.file, bytes)) {
    decode(own_.header, *index, output);
  } else {
    kept = std::make_unique<std::vector<Byte>>(
        decode_and_index(own_.header, own_.file, output, kBytesPerKeptMark));
  }
  slot.put(std::move(kept));
}

Index JpegReader::effort(const Region& window) const {
  return 16 * (own_.file.size + window.height() * row_stride(window));
}

std::vector<Byte> JpegReader::index_to_store() const {
  try {
    return decode_and_index(own_.header, own_.file, {{}, 1, 3, nullptr}, kBytesPerStoredMark);
  } catch (const Damaged& cause) {
    throw unreadable(cause);
  }
}

Unreadable JpegReader::unreadable(const Damaged& cause) const {
  return Unreadable("Cannot read " + own_.name + " as an image: " + cause.what() + ".");
}

}  // namespace augpad::jpeg
