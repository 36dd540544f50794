#include "host/profile/profile.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

namespace hexkiln::host {
namespace {

using Json = nlohmann::json;
using Group = Profile::Group;
using Task = Profile::Task;

// The length of a union of intervals, which must come by when they begin.
class Coverage {
 public:
  // Gives the time that this one adds.
  double Add(const Task& task) {
    const double from_us = std::max(end_us_, task.begin_us);
    end_us_ = std::max(from_us, task.end_us);
    return end_us_ - from_us;
  }

 private:
  double end_us_ = 0;
};

class Tally {
 public:
  void Add(const Task& task, Profile::Unit unit, Group& group) {
    group.time_us += any_unit_.Add(task);
    group.busy_us[unit] += each_unit_[unit].Add(task);
    group.floor_us[unit] += task.floor_us;
    group.hmx_tiles += task.hmx_tiles;
    group.ddr_bytes += task.ddr_bytes;
    ++group.tasks;
  }

 private:
  Coverage any_unit_;
  std::array<Coverage, Profile::kUnitCount> each_unit_;
};

// Sorts tasks into groups by a key.
class Grouping {
 public:
  explicit Grouping(std::vector<Group>& groups) : groups_(groups) {}

  // Gives the index of the group, which begins as `empty` if the key is new.
  size_t Add(const std::string& key, Group empty, const Task& task, Profile::Unit unit) {
    const auto [entry, is_new] = entries_.try_emplace(key, groups_.size(), Tally());
    if (is_new) groups_.push_back(std::move(empty));
    auto& [index, tally] = entry->second;
    tally.Add(task, unit, groups_[index]);
    return index;
  }

 private:
  std::vector<Group>& groups_;
  std::map<std::string, std::pair<size_t, Tally>> entries_;
};

// DMA and HMX have one track each, and are shown even if idle.
size_t FindTrack(const Json& task, std::vector<Profile::Track>& tracks) {
  if (task.at("unit") != "HVX") return task.at("unit") == "DMA" ? 0 : 1;
  constexpr size_t kFirstHvx = 2;
  const size_t index = kFirstHvx + task.at("thread").get<size_t>();
  while (tracks.size() <= index) {
    tracks.push_back({fmt::format("HVX {}", tracks.size() - kFirstHvx), Profile::kHvx});
  }
  return index;
}

std::string TextOr(const Json& text, std::string_view fallback) {
  const std::string& value = text.get_ref<const std::string&>();
  return std::string(value.empty() ? fallback : value);
}

}  // namespace

std::string_view Group::Bound() const {
  constexpr std::string_view kNames[kUnitCount] = {"HMX", "HVX", "DDR"};
  return kNames[std::ranges::max_element(busy_us) - busy_us.begin()];
}

std::optional<double> Group::RooflineShare() const {
  const double least_us = std::ranges::max(floor_us);
  if (least_us == 0 || time_us == 0) return std::nullopt;
  return least_us / time_us;
}

Profile Profile::FromReport(std::string_view report) {
  Json figures = Json::parse(report);
  Json::array_t sources;
  if (figures.contains("tasks")) sources = std::move(figures["tasks"].get_ref<Json::array_t&>());
  figures.erase("tasks");
  std::ranges::stable_sort(sources, {},
                           [](const Json& task) { return task.at("begin_us").get<double>(); });

  Profile profile{.figures = figures.dump(),
                  .device = figures.at("device"),
                  .timing = figures.at("timing"),
                  .tracks = {{"DMA", kDdr}, {"HMX", kHmx}}};
  Tally whole;
  Grouping nodes(profile.nodes), steps(profile.steps), kernels(profile.kernels);
  for (const Json& source : sources) {
    Task task{.track = FindTrack(source, profile.tracks),
              .begin_us = source.at("begin_us"),
              .end_us = source.at("end_us"),
              .floor_us = source.at("floor_us"),
              .hmx_tiles = source.at("hmx_tiles"),
              .ddr_bytes = source.at("ddr_bytes"),
              .vtcm_bytes = source.at("vtcm_bytes")};
    Track& track = profile.tracks[task.track];
    track.busy_us += task.end_us - task.begin_us;
    whole.Add(task, track.unit, profile.whole);

    // Names may be missing, or repeat.
    const int64_t index = source.at("node");
    const std::string place = fmt::format("{}.{}", source.at("partition").get<size_t>(), index);
    const std::string name = TextOr(source.at("node_name"), index < 0 ? "(outputs)" : "#" + place);
    const std::string step = TextOr(source.at("step"), "(outputs)");
    const std::string kernel =
        TextOr(source.at("kernel"), track.unit == kDdr ? "(transfer)" : "(scalar code)");
    task.node = nodes.Add(place, {name, source.at("op")}, task, track.unit);
    task.step = steps.Add(step, {step}, task, track.unit);
    task.kernel = kernels.Add(kernel, {kernel}, task, track.unit);
    profile.tasks.push_back(task);
  }
  profile.whole.time_us = figures.at("dsp_us");
  return profile;
}

}  // namespace hexkiln::host
