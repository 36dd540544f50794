#include "target/soc.h"

#include <algorithm>

#include "base/text.h"

namespace hexkiln::target {
namespace {

using enum Support;

// The generation does not tell whether a chip has fp16 HMX: several v73 parts lack it.
constexpr Soc kSocs[] = {
    {"SM8250", "Snapdragon 865", Arch::kV66, 0, kNo, {21}, {356}, kNo},
    {"QRB5165", "Robotics RB5", Arch::kV66, 0, kNo, {21}, {455}, kNo},
    {"QRB2210", "Dragonwing QRB2210", Arch::kUnknown, 0, kNo, {}, {524}, kNo},
    {"QCM2290", "QCM2290", Arch::kUnknown, 0, kNo, {83}, {441}, kNo},
    {"SM8350", "Snapdragon 888", Arch::kV68, 4, kNo, {30}, {439}},
    {"SM7325", "Snapdragon 778G", Arch::kV68, 0, kUnknown, {35}, {}},
    {"QCS6490", "Dragonwing QCS6490", Arch::kV68, 2, kNo, {35, 93}, {498}},
    {"QCM6490", "Dragonwing QCM6490", Arch::kV68, 2, kNo, {93, 35}, {497}},
    {"SC8280XP", "Snapdragon 8cx Gen 3", Arch::kV68, 0, kUnknown, {37}, {449}},
    {"SA8295P", "SA8295P automotive", Arch::kV68, 8, kUnknown, {39}, {460}},
    {"SM8450", "Snapdragon 8 Gen 1", Arch::kV69, 8, kPartial, {36}, {457, 480, 482}},
    {"SM8475", "Snapdragon 8+ Gen 1", Arch::kV69, 8, kPartial, {42}, {530, 531, 540}},
    {"SM7450", "Snapdragon 7 Gen 1", Arch::kV69, 0, kUnknown, {41}, {547}},
    {"SM7475", "Snapdragon 7+ Gen 2", Arch::kV69, 0, kUnknown, {54}, {}},
    {"SXR2230P", "Snapdragon XR2 Gen 2", Arch::kV69, 8, kPartial, {53}, {}},
    {"SM8550", "Snapdragon 8 Gen 2", Arch::kV73, 8, kYes, {43}, {519}},
    {"QCS8550", "Dragonwing QCS8550", Arch::kV73, 8, kYes, {66}, {603}},
    {"QCM8550", "Dragonwing QCM8550", Arch::kV73, 8, kYes, {66}, {604}},
    {"SC8380XP", "Snapdragon X Elite / X Plus", Arch::kV73, 8, kYes, {60}, {555}},
    {"SM8635", "Snapdragon 8s Gen 3", Arch::kV73, 0, kUnknown, {68}, {}},
    {"SM7675", "Snapdragon 7+ Gen 3", Arch::kV73, 4, kUnknown, {70}, {}},
    {"SM7635", "Snapdragon 7s Gen 3", Arch::kV73, 0, kUnknown, {73}, {636}},
    {"SM7550", "Snapdragon 7 Gen 3", Arch::kV73, 0, kUnknown, {64}, {}},
    {"SM7750", "Snapdragon 7 Gen 4", Arch::kV73, 0, kNo, {86}, {659}},
    {"SM8735", "Snapdragon 8s Gen 4", Arch::kV73, 0, kNo, {85}, {}},
    {"SM6450", "Snapdragon 6 Gen 1", Arch::kV73, 0, kUnknown, {50}, {}},
    {"SM6650", "Snapdragon 6 Gen 4", Arch::kV73, 0, kNo, {74}, {640, 641}},
    {"QCM6690", "Dragonwing QCM6690", Arch::kV73, 0, kUnknown, {78}, {657}},
    {"QCS6690", "Dragonwing QCS6690", Arch::kV73, 0, kUnknown, {78}, {658}},
    {"SA8255P", "SA8255P automotive", Arch::kV73, 8, kUnknown, {52}, {532}},
    {"SA8650P", "SA8650P automotive", Arch::kV73, 0, kUnknown, {52}, {533}},
    {"SA8775P", "SA8775P automotive", Arch::kV73, 0, kUnknown, {52}, {534}},
    {"QCS9100", "Dragonwing IQ-9100", Arch::kV73, 8, kUnknown, {77}, {667}},
    {"QCS9075", "Dragonwing IQ-9075", Arch::kV73, 8, kUnknown, {77}, {676}},
    {"SSG2115P", "Snapdragon AR family", Arch::kV73, 2, kUnknown, {46}, {}},
    {"SSG2125P", "Snapdragon AR family", Arch::kV73, 2, kNo, {58}, {}},
    {"SXR1230P", "Snapdragon XR family", Arch::kV73, 2, kUnknown, {45}, {}},
    {"SM8650", "Snapdragon 8 Gen 3", Arch::kV75, 8, kYes, {57}, {557}},
    {"QCS8300", "Dragonwing IQ-8300", Arch::kV75, 0, kUnknown, {82}, {674}},
    {"QCS8275", "Dragonwing IQ-8275", Arch::kV75, 0, kUnknown, {82}, {675}},
    {"SA7255P", "SA7255P / SA8620P automotive", Arch::kV75, 0, kUnknown, {67}, {}},
    {"SM8750", "Snapdragon 8 Elite", Arch::kV79, 8, kYes, {69}, {618, 639}},
    {"SXR2330P", "Snapdragon XR family", Arch::kV79, 8, kUnknown, {75}, {}},
    {"SM8850", "Snapdragon 8 Elite Gen 5", Arch::kV81, 8, kYes, {87}, {660}},
    {"SM8845", "Snapdragon 8 Gen 5", Arch::kV81, 8, kUnknown, {97}, {}},
    {"SC8480XP", "Snapdragon X2 Elite", Arch::kV81, 0, kUnknown, {88}, {}},
    {"SA8797P", "SA8797P automotive", Arch::kV81, 16, kUnknown, {72}, {690}},
    {"SAR2230P", "Snapdragon AR family", Arch::kV81, 4, kUnknown, {95}, {}},
    {"SW6100", "Snapdragon wearable platform", Arch::kV81, 4, kUnknown, {96}, {}},
};

}  // namespace

std::string ArchName(Arch arch) {
  return arch == Arch::kUnknown ? "unknown" : fmt::format("v{:x}", static_cast<int>(arch));
}

std::span<const Soc> AllSocs() { return kSocs; }

Result<const Soc*> FindSoc(std::string_view part) {
  for (const Soc& soc : kSocs) {
    if (EqualsIgnoringCase(soc.part, Trim(part))) return &soc;
  }
  return BadInput("unknown SoC '{}'; give a part number such as SM8550", part);
}

const Soc* FindSocByLinuxId(int id) {
  for (const Soc& soc : kSocs) {
    if (id != 0 && std::ranges::count(soc.linux_ids, id) > 0) return &soc;
  }
  return nullptr;
}

}  // namespace hexkiln::target
