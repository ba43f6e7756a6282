#include "common/fabric/shorthand.h"

#include "common/fabric/name_range.h"

namespace weir {
namespace {

using Names = std::vector<std::string>;

constexpr int64_t kMaxFatTreeK = 64;

size_t read_size(const TomlSection& section, std::string_view key) {
  size_t size = 0;
  section.require(key);
  section.read_integer(key, size, 1, kMaxFabricNodes);
  return size;
}

void check_size(const TomlSection& section, size_t nodes, size_t links) {
  if (nodes <= kMaxFabricNodes && links <= kMaxFabricLinks) return;
  section.fail(
      {}, fmt::format("this makes {} nodes and {} links, but a fabric has at most {} and {}", nodes,
                      links, kMaxFabricNodes, kMaxFabricLinks));
}

Names numbered(std::string_view prefix, size_t count) {
  Names names;
  names.reserve(count);
  for (size_t number = 0; number < count; ++number) {
    names.push_back(fmt::format("{}{}", prefix, number));
  }
  return names;
}

// Links each lower switch to `width` consecutive upper ones. `run_of` picks the run.
template <class RunOf>
std::vector<LinkEnds> link_up(const Names& lower, const Names& upper, size_t width, RunOf run_of) {
  std::vector<LinkEnds> links;
  for (size_t index = 0; index < lower.size(); ++index) {
    for (size_t step = 0; step < width; ++step) {
      links.push_back({lower[index], upper[run_of(index) * width + step]});
    }
  }
  return links;
}

struct Pods {
  size_t count = 1;
  size_t leaves = 0;  // per pod, like `spines`
  size_t spines = 0;
  size_t hosts_per_leaf = 0;

  size_t hosts() const { return count * leaves * hosts_per_leaf; }
  size_t nodes() const { return hosts() + count * (leaves + spines); }
  size_t links() const { return hosts() + count * leaves * spines; }
};

// Within a pod, every leaf is linked to every spine.
Shorthand make_pods(const TomlSection& section, const Pods& pods) {
  const Names spines = numbered("spine", pods.count * pods.spines);
  const Names leaves = numbered("leaf", pods.count * pods.leaves);
  const Names hosts = numbered("h", pods.hosts());
  const auto pod_of = [&](size_t leaf) { return leaf / pods.leaves; };
  return {.switches = {{section.table("spine"), spines}, {section.table("leaf"), leaves}},
          .hosts = {section.table("host"), hosts},
          .tiers = {{section.table("host_link"), pair_names(hosts, leaves)},
                    {section.table("spine_link"), link_up(leaves, spines, pods.spines, pod_of)}}};
}

Shorthand read_leaf_spine(const TomlSection& section) {
  section.allow_only(
      {"leaves", "spines", "hosts_per_leaf", "host", "leaf", "spine", "host_link", "spine_link"});
  const Pods pod{.leaves = read_size(section, "leaves"),
                 .spines = read_size(section, "spines"),
                 .hosts_per_leaf = read_size(section, "hosts_per_leaf")};
  check_size(section, pod.nodes(), pod.links());
  return make_pods(section, pod);
}

size_t read_k(const TomlSection& section) {
  size_t k = 0;
  section.require("k");
  section.read_integer("k", k, 2, kMaxFatTreeK);
  if (k % 2 != 0) section.fail("k", "`k` must be even: half of a switch's ports lead up");
  return k;
}

// The nth spine of every pod is linked to the nth run of k/2 core switches.
Shorthand read_fat_tree(const TomlSection& section) {
  section.allow_only({"k", "pods", "hosts_per_leaf", "host", "leaf", "spine", "core", "host_link",
                      "spine_link", "core_link"});
  const size_t k = read_k(section);
  const size_t half = k / 2;
  Pods pods{.count = k, .leaves = half, .spines = half, .hosts_per_leaf = half};
  section.read_integer("pods", pods.count, 1, static_cast<int64_t>(k));
  section.read_integer("hosts_per_leaf", pods.hosts_per_leaf, 1, kMaxFabricNodes);
  check_size(section, pods.nodes() + half * half, pods.links() + pods.count * half * half);

  Shorthand shorthand = make_pods(section, pods);
  const Names cores = numbered("core", half * half);
  const auto place_in_pod = [&](size_t spine) { return spine % half; };
  shorthand.tiers.push_back({section.table("core_link"),
                             link_up(shorthand.switches.front().names, cores, half, place_in_pod)});
  shorthand.switches.insert(shorthand.switches.begin(), {section.table("core"), cores});
  return shorthand;
}

}  // namespace

std::optional<Shorthand> read_shorthand(const TomlSection& root) {
  if (root.has("leaf_spine") && root.has("fat_tree")) {
    root.fail("fat_tree", "a fabric is a [leaf_spine] or a [fat_tree], not both");
  }
  if (root.has("leaf_spine")) return read_leaf_spine(root.table("leaf_spine"));
  if (root.has("fat_tree")) return read_fat_tree(root.table("fat_tree"));
  return {};
}

}  // namespace weir
